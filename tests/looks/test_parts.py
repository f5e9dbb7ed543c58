"""A pack does a stated part of its items, in a seeded order."""

import json

import pytest

from support.chat import ChatEndpoint
from support.commands import read_json, read_rows, ts, write
from support.qa import freeze_qa
from ts_core import files
from ts_format import parts, rundir


def test_the_order_of_five_names():
    names = "abcde"
    groups = parts.groups_in_order(parts.order_of(7, "qa"), [(name, None) for name in names])
    assert "".join(names[place] for (place,) in groups) == "baced"


@pytest.mark.parametrize("shards", [1, 3])
def test_an_item_stays_in_its_shard_as_the_part_grows(shards):
    items = [(f"q{number}", f"c{number % 37}" if number % 5 else None) for number in range(200)]
    for shard in range(shards):
        shares = [parts.Part(order="1:p", share=share) for share in (1 / 16, 1 / 2, 1)]
        (own, few), (same, more), (_, every) = (parts.of_shard(it, items, shard, shards) for it in shares)
        assert set() < few < more < every == own == same


def sample(run, size):
    lock = files.canonical_json(read_json(run / "plan.lock.json") | {"sample": size})
    (run / "plan.lock.json").write_bytes(lock)
    (run / "PLAN.sha256").write_bytes(rundir.plan_hash_line(files.sha256(lock)))
    ts("ts-run", run)
    return read_rows(run / "items.jsonl"), read_rows(run / "not-due.jsonl")


def test_a_sample_has_one_item_from_each_of_the_first_clusters(sandbox):
    data = [{"id": f"{c}{n}", "text": f"{c}{n}", "target": "x", "of": c} for c in "abcde" for n in range(3)]
    with ChatEndpoint() as endpoint:
        run = freeze_qa("run", endpoint, data, {"cluster_column": "of"}, shards=3)
        rows, others = sample(run, 2)
    first = sorted("abcde", key=lambda name: files.sha256(f"0:qa:{name}".encode()))[:2]
    wanted = [
        min((f"{c}{n}" for n in range(3)), key=lambda i: files.sha256(f"0:qa:{i}".encode())) for c in first
    ]
    assert [row["item_id"] for row in rows] == sorted(wanted) == sorted(it.prompt for it in endpoint.requests)
    assert len(others) == 13 and not any("error" in row for row in rows)


def test_a_due_item_without_a_row_is_missing_and_a_row_beyond_the_part_is_not_counted(sandbox, tmp_path):
    run = sandbox.freeze("expect(range(40)); rows(20)", manifest={"parts": True})
    rows, others = sample(run.path, 10)
    assert (len(rows), len(others)) == (10, 30)
    run.recompute()
    assert (
        {row["item_id"] for row in rows if "error" in row}
        == {row["item_id"] for row in rows if row["item_id"] >= "q020"}
        != set()
    )

    entry = {"id": "example_pack", "systems": {"system_under_test": "bot"}, "params": {"max_items": 50}}
    plan = {"plan_name": "p", "access_tier": "x", "systems": {"bot": {"type": "llm_api"}}, "packs": [entry]}
    ts("ts-freeze", write("example.yaml", json.dumps(plan)), "-o", "example")
    rows, others = sample(tmp_path / "example", 7)
    assert (len(rows), len(others)) == (7, 43) and not any("error" in row for row in rows)
