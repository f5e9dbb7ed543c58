"""`stop_early: true`, through the commands."""

import json
import sys
import textwrap

import pytest

from support.chat import ChatEndpoint
from support.commands import read_json, read_rows, ts, ts_json, write
from support.looks import at_least, finish, freeze, pack, write_card
from support.qa import freeze_qa, many


def test_the_worked_example_passes_at_500_of_2000(runtime):
    # 107 of the first 125 in the order, 214 of 250 and 430 of 500.
    place = "names.index(f'q{n:03}')"
    correct = f"not any(a <= {place} < b for a, b in [(0, 18), (125, 143), (250, 284)])"
    run = freeze(runtime, [pack(runtime, 2000, correct)], at_least(0.8))
    assert "stopped early" in run.run().stdout
    assert "probe: stopped at 500 of 2,000 items" in ts("ts-estimate", run.path).stdout
    assert "stopped at 500 of 2,000 items" in ts("ts-grade", run.path).stdout
    looks, grade = finish(run)
    assert [(look["items"]["probe"], look["m"], look["settled"]) for look in looks] == [
        (125, 25, False),
        (250, 25, False),
        (500, 25, True),
    ]
    assert [grade[key] for key in ("value", "low", "high")] == pytest.approx(
        [0.86, 0.806252, 0.903892], abs=1e-6
    )
    assert (grade["level"], grade["measured"][0]["missing"]) == ("pass", 0)
    assert (looks[-1]["grades"][0]["low"], run.ledger()[-1]["attempts"]) == (grade["low"], 3)
    assert run.leftovers() == []
    ts("ts-recompute", run.path)


def test_a_close_case_runs_to_the_end_with_clusters_replicates_and_shards(sandbox):
    entry = pack(sandbox, 130, "n % 5 > 0", item="{'cluster': f'c{n // 2}'}", replicates=2, shards=2)
    run = freeze(sandbox, [entry], at_least(0.8))
    looks, grade = finish(run)
    assert [(look["share"], look["m"], look["items"]["probe"]) for look in looks] == [
        (0.5, 25, 66),
        (0.75, 25, 98),
        (1, 1.25, 130),
    ]
    assert (grade["verdict"], grade["measured"][0]["m"], len(run.rows())) == ("indeterminate", 1.25, 260)
    assert sum(line.get("rows", 0) for line in run.ledger()[:-1]) == 260
    assert not (run.path / "not-due.jsonl").exists()
    ts("ts-recompute", run.path)


def test_units_run_one_by_one_do_one_look_and_nothing_can_be_graded_or_sealed_before_the_stop(sandbox):
    run = freeze(sandbox, [pack(sandbox, 960, "n % 10 > 0")], at_least(0.8))
    run.run("--unit", "probe-0")
    assert run.attempt()["share"] == 1 / 16
    assert ts_json("ts-run", run.path, "--list")["units"][0]["state"] == "new"
    for tool in ("ts-estimate", "ts-grade", "ts-bundle"):
        ts(tool, run.path, status=2)
    run.run("--unit", "probe-0")
    assert (run.attempt(2)["share"], run.attempt(2)["rows"], run.attempt(2)["retry_errors"]) == (
        1 / 8,
        60,
        False,
    )
    looks, grade = finish(run)
    assert grade["level"] == "pass" and 1 / 8 < looks[-1]["share"] < 1


def test_a_run_that_is_merged_before_a_settled_look_fails_the_checker(sandbox):
    run = freeze(sandbox, [pack(sandbox, 960, "n % 10 > 0")], at_least(0.8))
    cheat = """
        import sys
        from msgspec.structs import replace
        from ts_grading import looks
        from ts_run.main import main
        take = looks.take
        looks.take = lambda *given: replace(take(*given), settled=True)
        main()
    """
    ts(sys.executable, "-c", textwrap.dedent(cheat), run.path)
    for tool in ("ts-estimate", "ts-grade", "ts-bundle"):
        ts(tool, run.path)
    assert len(run.rows()) == 60
    assert "look" in ts("ts-recompute", run.path, status=1).stdout


def test_a_unit_that_fails_between_looks_goes_on_from_its_rows(sandbox):
    entry = pack(sandbox, 960, "n % 10 > 0")
    entry["params"]["code"] += "sys.exit(len(done) == 60 and len(left) == 60)"
    run = freeze(sandbox, [entry], at_least(0.8))
    run.run(status=1)
    assert not run.merged()
    looks, grade = finish(run)
    attempts = [(line["share"], line["ending"], line["rows"]) for line in run.ledger()[:3]]
    assert attempts == [(1 / 16, "succeeded", 60), (1 / 8, "exit_code", 60), (1 / 8, "succeeded", 0)]
    assert (grade["level"], grade["measured"][0]["n"]) == ("pass", looks[-1]["items"]["probe"])
    ts("ts-recompute", run.path)


def test_an_error_is_asked_once_and_retrying_it_can_move_the_stop_back(sandbox):
    # These fail unless the attempt is a retry, which is told of earlier errors.
    down = "n % 3 == 0 and not (RESUME and os.path.getsize(f'{RESUME}/errors.jsonl'))"
    run = freeze(sandbox, [pack(sandbox, 480, "True", error=down)], at_least(0.55))
    run.run()
    first = read_json(run.path / "looks.json")["looks"]
    assert len(first) > 2 and first[-1]["settled"]
    assert sum(line.get("rows", 0) for line in run.ledger()[:-1]) == first[-1]["items"]["probe"]
    looks, grade = finish(run, "--retry-errors")
    assert ([look["share"] for look in looks], grade["level"], len(run.rows())) == ([1 / 16], "pass", 30)
    ts("ts-recompute", run.path)


@pytest.mark.parametrize(
    ("indicator", "share", "level"),
    [
        (at_least(0.5), 1 / 16, "pass"),
        # The point of the first items is above 0.9, and that of all of them is not.
        (at_least(0.95, "greater_equal"), 1, "fail"),
        # One item in 20 is rare, and wrong. It takes 30 of those to be ranked.
        (at_least(0.5, source="worst_stratum", keys=["kind"]), 1, "fail"),
    ],
)
def test_a_point_needs_its_interval_and_a_worst_stratum_every_stratum(sandbox, indicator, share, level):
    item = "{'stratum': {'kind': 'common' if n % 19 else 'rare'}}"
    run = freeze(sandbox, [pack(sandbox, 570, "n % 19 > 0", item=item, strata=["kind"])], indicator)
    looks, grade = finish(run)
    assert (looks[-1]["share"], grade["level"]) == (share, level)
    ts("ts-recompute", run.path)


def test_two_packs_advance_together_and_what_was_never_due_is_not_dropped(sandbox):
    old, new = pack(sandbox, 1600, "n % 2 > 0", id="old"), pack(sandbox, 1600, "n % 8 > 0", id="new")
    better = {"source": "paired_difference", "pack_id": "new"}
    run = freeze(sandbox, [old, new], at_least(0, **better, against="old"))
    looks, grade = finish(run)
    assert (looks[-1]["items"], grade["level"]) == ({"old": 100, "new": 100}, "pass")
    assert [grade["measured"][0][key] for key in ("m", "n", "missing", "unpaired")] == [25, 100, 0, 0]
    ts("ts-recompute", run.path)

    whole = sandbox.freeze_plan(
        [sandbox.pack("for n in range(1600): row(n, outcome={'correct': n % 2 > 0})", id="new")], into="whole"
    )
    whole.run()
    whole.recompute()
    later = freeze(sandbox, [new], at_least(0, **better), prior="whole", into="later")
    _, against_prior = finish(later)
    assert against_prior["measured"][0] | {"ref": 0} == grade["measured"][0] | {"ref": 0}
    ts("ts-recompute", later.path, "--prior", "whole")

    (pair,) = ts_json("ts-compare", "whole", "later", "--no-worse", "correct")["pairs"]
    assert [pair["differences"][0][key] for key in ("m", "n", "only_a", "low")] == [25, 100, 0, grade["low"]]
    assert (pair["gates"][0]["met"], pair["gates"][0]["dropped"]) == (True, 0)
    ranking = ts_json("ts-rank", "whole", "later")
    assert [(each["n"], each["lacks"]) for each in ranking["systems"]] == [(100, 0)] * 2
    assert ranking["pairs"][0]["low"] == grade["low"]


def test_qa_asks_each_item_of_the_first_look_once_and_no_other(sandbox):
    with ChatEndpoint(lambda request: "yes") as endpoint:
        freeze_qa("unused", endpoint, many(640), shards=3)
        write_card(main=at_least(0.5))
        write(
            "plan.yaml", json.dumps(read_json("plan.yaml") | {"stop_early": True, "score_card": "card.yaml"})
        )
        ts("ts-freeze", "plan.yaml", "-o", "run")
        ts("ts-run", "run")
    rows = read_rows("run/items.jsonl")
    assert sorted(request.prompt for request in endpoint.requests) == [row["item_id"] for row in rows]
    assert (len(rows), len(read_rows("run/not-due.jsonl"))) == (40, 600)
    for tool in ("ts-estimate", "ts-grade", "ts-bundle"):
        ts(tool, "run")
    assert "stopped_early" in ts("ts-audit", "run", status=1).stdout
    ts("ts-audit", "run", "--expect-plan", ts("ts-freeze", "--hash", "plan.yaml").stdout.strip())


def test_a_plan_that_could_never_stop_is_refused(sandbox):
    plain = sandbox.pack("", id="plain", manifest={"resumes": True})
    summary = sandbox.pack("", id="summary", manifest={"emits_items": False})
    plan = {"plan_name": "p", "access_tier": "x", "systems": {"bot": {"type": "llm_api"}}, "stop_early": True}
    said = ts(
        "ts-validate", write("plan.yaml", json.dumps(plan | {"packs": [plain, summary]})), status=1
    ).stdout
    for cause in ("needs a `score_card`", "plain cannot", "lacks `parts: true`\n", "summary is summary-only"):
        assert cause in said
    spread = at_least(0.1, "less_equal", source="replicate_variance")
    write_card(spread=spread, change=at_least(0, source="paired_difference"))
    plan |= {"packs": [pack(sandbox, 9, "True", replicates=2)], "score_card": "card.yaml"}
    said = ts("ts-validate", write("plan.yaml", json.dumps(plan)), status=1).stdout
    assert "spread reads replicate_variance" in said and "change reads an earlier run" in said
