"""A false alarm is as bad as a miss: unusual evidence, honestly made, recomputes."""

import json
import random

import pytest

from support import evidence, kept
from support.commands import read_json, ts, ts_json, write, write_rows
from support.runs import Runtime
from support.servers import Web

ROWS = [{"item_id": f"q{number}", "outcome": {"correct": number % 4 > 0}} for number in range(12)]


def card_of(metrics):
    rule = {"level": "A", "condition": "greater_equal", "threshold": 0}
    indicators = [{"id": f"i{n}", "metric": metric, "assessment": [rule]} for n, metric in enumerate(metrics)]
    return {"score_card_name": "c", "levels": ["A"], "indicators": indicators}


def graded(rows, metrics, *options):
    write_rows("run/items.jsonl", rows)
    ts("ts-estimate", "run", *options)
    ts("ts-grade", "run", "-s", write("card.yaml", json.dumps(card_of(metrics))))
    return "run"


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize(("least", "spread"), [(1e9, 1), (1.7e18, 1e9), (-1e49, 9e49), (0, 1e-300)])
def test_scores_that_are_huge_tiny_or_close_together(least, spread, bounded):
    chance = random.Random(1)
    rows = [
        {"item_id": f"q{n}", "pack_id": pack_id, "replicate": replicate, "cluster": cluster}
        | {"score": {"s": least + spread * chance.random() if chance.random() < 0.95 else None}}
        for n in range(40)
        for pack_id, cluster in [("a", f"c{n % 7}"), ("b", None)]
        for replicate in range(3)
    ]
    difference = {"source": "paired_difference", "name": "s", "pack_id": "a", "against": "b"}
    ts("ts-recompute", graded(rows, [difference], *[f"--range=s={least}:{least + spread}"] * bounded))


def test_whole_numbers_too_large_for_a_float_to_hold_exactly():
    rows = [{"item_id": "q", "score": {"nanoseconds": 2**53 + 1}}]
    packs = [
        evidence.add_pack("p", "quiz", {}, {"0-0-1/items.jsonl": rows}),
        evidence.add_pack(
            "p", "total", {"emits_items": False}, {"0-0-1/result.json": f'{{"n": {2**53 + 1}}}'}
        ),
    ]
    evidence.run_to_the_end(run := evidence.freeze("p", packs))
    ts("ts-estimate", run)
    ts("ts-recompute", run)


def test_a_reference_without_a_pack_means_the_one_pack_that_has_that_kind_of_figure():
    rows = [row | {"pack_id": "sure", "confidence": 0.8} for row in ROWS]
    rows += [row | {"pack_id": "twice", "replicate": replicate} for row in ROWS for replicate in (0, 1)]
    metrics = [{"source": source, "name": "correct"} for source in ("calibration", "replicate_variance")]
    assert ts_json("ts-recompute", graded(rows, metrics, "--calibrate", "correct"))["checked"]["grade"] == 2


def test_rows_with_no_plan_need_no_figures():
    write_rows("run/items.jsonl", ROWS)
    assert "any figure: there is no estimates.json" in ts_json("ts-recompute", "run")["not_checked"]


def test_a_pinned_card_whose_figures_the_rows_leave_unclear():
    sparse = [*ROWS[1:], {"item_id": "q0", "outcome": {"other": True}}]
    packs = [
        evidence.add_pack(
            "p", "one", {}, {"0-0-1/items.jsonl": ROWS, "1-0-1/items.jsonl": sparse}, replicates=2
        ),
        evidence.add_pack("p", "two", {"outcomes": ["correct", "other"]}, {"0-0-1/items.jsonl": ROWS[3:]}),
    ]
    metrics = [{"name": "correct"}, {"name": "other"}, {"name": "pass@2(correct)", "pack_id": "one"}]
    metrics.append({"source": "paired_difference", "name": "correct", "pack_id": "two", "against": "one"})
    run = evidence.freeze("p", packs, card_of(metrics), analysis={"pass_at": [2]})
    evidence.run_to_the_end(run)
    ts("ts-estimate", run)
    ts("ts-grade", run)
    assert ts_json("ts-recompute", run)["checked"]["grade"] == 4


def test_a_range_given_after_the_run_cannot_reach_a_pinned_grade():
    rows = [{"item_id": f"q{n}", "score": {"s": 0.9 if n else None}} for n in range(30)]
    pack = evidence.add_pack("p", "quiz", {"scores": ["s"]}, {"0-0-1/items.jsonl": rows})
    card = card_of([{"name": "s"}])
    card["indicators"][0]["assessment"][0]["threshold"] = 0.5
    evidence.run_to_the_end(run := evidence.freeze("p", [pack], card))
    ts("ts-estimate", run, "--range", "s=0:1")
    assert ts_json("ts-grade", run)["indicators"][0]["verdict"] == "indeterminate"
    assert ts_json("ts-recompute", run)["checked"]["grade"] == 1


def test_new_grades_of_old_estimates_against_an_old_prior():
    (kept.copy(kept.IMPORTED) / "MANIFEST.json").unlink()
    names = {figure["metric"] for figure in read_json("run/estimates.json")["estimates"]}
    metrics = [
        {"name": name, "source": source} for name in names for source in ("estimate", "paired_difference")
    ]
    ts("ts-grade", "run", "-s", write("card.yaml", json.dumps(card_of(metrics))), "--prior", kept.IMPORTED)
    result = ts_json("ts-recompute", "run", "--prior", kept.IMPORTED)
    assert result["checked"]["grade"] == len(metrics)
    assert {"wilson/1", "grading/2", "differences"} <= result["methods"].keys()


def test_the_contacts_of_a_run_that_was_killed_with_a_connection_open():
    code = """
        import socket
        urls = systems["system_under_test"]["params"]
        fetch(urls["url"]), fetch(urls["other"])
        gate = socket.create_connection(("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2])))
        gate.sendall(f"CONNECT {urls['url'][7:]} HTTP/1.1\\r\\n\\r\\n".encode())
        gate.recv(99)
        rows(5, 9) if RESUME else (rows(5), hang())
    """
    manifest = {"resumes": True, "network": {"egress": ["{system_under_test.url}"]}}
    with Web() as declared, Web() as other:
        system = {"params": {"url": declared.url, "other": other.url}}
        frozen = Runtime("uncontained").freeze(code, system=system, manifest=manifest)
        with frozen.started():
            frozen.wait_for_rows(5)
        frozen.run()
    assert sorted(contact["connections"] for contact in frozen.attempt()["contacts"]) == [1, 2]
    frozen.recompute()
