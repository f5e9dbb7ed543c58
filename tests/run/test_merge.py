"""The merged rows, shards, and many ts-run processes at one directory."""

import contextlib

import pytest

from support.commands import program, read_json, ts, ts_json, write
from support.runs import not_on_a_cluster

SHARDED = """
    import random
    mine = [n for n in range(7) if n % params.get("shards", 1) == params.get("shard", 0)]
    expect(mine)
    for number in reversed(mine):
        row(number, score={"draw": random.Random(params["seed"] + number).random()})
"""


def unreported(run):
    return [row for row in run.rows() if row.get("error") == "not reported"]


def test_a_pack_is_given_its_systems_and_parameters(sandbox):
    system = {"params": {"model": "m"}, "secrets": ["BOT_KEY"]}
    code = "report(systems=systems, params=params, count=len(sys.argv))"
    run = sandbox.freeze(code, system=system, replicates=2, shards=2, manifest={"shards": True})
    run.run("--unit", "probe-1-0", env={"BOT_KEY": "none"})
    facts = run.facts(unit="probe-1-0")
    seed = read_json(run.path / "plan.lock.json")["packs"][0]["seeds"][1]
    assert facts["systems"] == {"system_under_test": {"type": "llm_api", **system}}
    assert list(facts["params"].items())[2:] == [
        ("seed", seed),
        ("replicate", 1),
        ("shard", 0),
        ("shards", 2),
    ]
    assert facts["count"] == 5


def test_stopping_early_with_status_0_leaves_missing_rows_in_the_interval(sandbox):
    run = sandbox.freeze("rows(50)", items=100)
    assert "50 of them never reported" in run.run().stdout
    assert len({row["item_id"] for row in unreported(run)}) == 50
    (figure,) = ts_json("ts-estimate", run.path)["estimates"]
    assert figure["missing"] == 50
    assert figure["low"] < 0.5


def test_an_item_that_was_promised_or_that_another_replicate_has_is_missing_with_its_stratum(sandbox):
    code = """
        row(0)
        if params["replicate"]:
            row(1, stratum={"topic": "tax"}, cluster="a")
        else:
            expect([0, 2], stratum={"topic": "rent"})
    """
    run = sandbox.freeze(code, replicates=2)
    run.run()
    found = [
        (row["replicate"], row["item_id"], row["stratum"], row.get("cluster")) for row in unreported(run)
    ]
    assert found == [
        (0, "q001", {"topic": "tax"}, "a"),
        (0, "q002", {"topic": "rent"}, None),
        (1, "q002", {"topic": "rent"}, None),
    ]
    (pack,) = run.environment()["packs"]
    assert (pack["rows"], pack["unreported"], pack["completeness"]) == (6, 3, "unchecked")
    run.recompute()


def test_rows_are_in_the_order_of_the_plan_then_replicate_then_code_point(sandbox):
    code = "for name in ['\\U0001f600', 'b', '\\uff5e', 'B']:\n    row(0, item_id=name)"
    run = sandbox.freeze_plan([sandbox.pack(code, id="z", replicates=2), sandbox.pack(code, id="a")])
    run.run()
    assert [(row["pack_id"], row["replicate"], row["item_id"]) for row in run.rows()] == [
        (*unit, name)
        for unit in [("z", 0), ("z", 1), ("a", 0)]
        for name in ["B", "b", "\uff5e", "\U0001f600"]
    ]


def test_the_rows_do_not_depend_on_the_number_of_shards(sandbox):
    merged = set()
    for shards in (1, 3, 9):
        run = sandbox.freeze(
            SHARDED, manifest={"shards": True}, shards=shards, replicates=2, into=f"in{shards}"
        )
        run.run()
        assert run.environment()["packs"][0]["completeness"] == "checked"
        merged.add((run.path / "items.jsonl").read_bytes())
    assert len(merged) == 1
    assert len(run.rows()) == 14


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("row(0)", "reported 'q000' in two shards, probe-0-0 and probe-0-1"),
        ("rows(params['shard'], 4, 2)", "reported 4 different items, but the plan says `items: 3`"),
        ("expect([])", "wrote no rows in any shard"),
    ],
)
def test_shards_that_do_not_fit_together_are_not_merged(sandbox, code, words):
    run = sandbox.freeze(code, manifest={"shards": True}, shards=2, items=3)
    assert words in run.run(status=2).stderr
    assert not run.merged()
    assert run.leftovers() == []


def test_only_the_shard_with_a_gap_is_retried(sandbox):
    code = """
        shard = params["shard"]
        expect([shard, shard + 10])
        row(shard)
        if shard != 1 or RESUME:
            row(shard + 10)
    """
    run = sandbox.freeze(code, manifest={"shards": True}, shards=3)
    run.run()
    run.run("--retry-errors")
    assert [line["unit"] for line in run.ledger() if line.get("attempt") == 2] == ["probe-0-1"]
    assert unreported(run) == []
    run.recompute()


@not_on_a_cluster
def test_several_ts_run_on_one_directory_run_no_unit_twice(runtime):
    with contextlib.ExitStack() as stack:
        with runtime.run_with_pause("rows(3)\npause()", "-j", "2", replicates=5) as run:
            run.wait_for_rows(3)
            others = [
                stack.enter_context(run.started(*each)) for each in (["-j", "2"], ["--unit", "probe-0"])
            ]
            assert "waiting for a unit" in others[1].stderr.readline()
            run.wait_for_rows(3, unit="probe-3")
        assert [process.wait() for process in others] == [0, 0]
    assert [line["attempt"] for line in run.ledger()[:-1]] == [1] * 5
    assert len(run.rows()) == 15
    assert run.leftovers() == []


def test_a_unit_whose_ts_run_is_killed_is_taken_over_by_one_that_was_waiting(sandbox):
    run = sandbox.freeze("rows(3)\nRESUME or hang()")
    with run.started() as first:
        run.wait_for_rows(3)
        with run.started() as second:
            assert "waiting" in second.stderr.readline()
            first.kill()
            assert second.wait() == 0
    assert [line.get("ending") for line in run.ledger()] == ["interrupted", "succeeded", None]


def test_units_can_be_run_by_xargs_and_merged_afterwards(sandbox):
    run = sandbox.freeze(SHARDED, manifest={"shards": True}, shards=2, replicates=2)
    assert run.run("--list").stdout == "probe-0-0\nprobe-0-1\nprobe-1-0\nprobe-1-1\n"
    ts("sh", "-c", "ts-run --list run | xargs -P 4 -n 1 ts-run run --unit")
    assert not run.merged()
    assert {unit["state"] for unit in ts_json("ts-run", "--list", run.path)["units"]} == {"done"}
    assert "14 row(s) merged" in run.run().stdout
    assert run.ledger()[-1]["attempts"] == 4


def test_units_can_be_run_by_make(sandbox):
    run = sandbox.freeze(SHARDED, manifest={"shards": True}, shards=3)
    rules = "UNITS := $(shell ts-run --list run)\nmerge: $(UNITS)\n\tts-run run\n"
    write("Makefile", rules + "$(UNITS):\n\tts-run run --unit $@\n.PHONY: merge $(UNITS)\n")
    ts(program("make"), "-j", "3")
    assert (len(run.rows()), run.ledger()[-1]["attempts"]) == (7, 3)
