"""Macro averages, quantiles and gaps, from the plan to the grade."""

import json

import pytest

from support import cards, evidence
from support.cards import AT_LEAST, AT_MOST, indicator, ladder, rows
from support.commands import read_json, ts, ts_json, write, write_rows

MANIFEST = {
    "outcomes": [{"name": "correct", "higher_is_better": True}],
    "scores": [{"name": "wait", "min": 0}],
    "strata": [{"name": "lang", "values": ["en", "sw"]}],
}
COPY = """
import json, os, shutil, sys
name = json.loads(sys.argv[sys.argv.index("--test-params") + 1])["file"]
shutil.copyfile(f"{os.environ['TS_INPUT_DIR']}/data/{name}", f"{os.environ['TS_OUTPUT_DIR']}/items.jsonl")
"""
EN, SW = {"lang": "en"}, {"lang": "sw"}


def pack(en, sw):
    items = rows(en, 100 - en, **EN) + rows(sw, 50 - sw, **SW)
    waits = [None, *range(1, 150)]
    items = [row | {"score": {"wait": wait}} for row, wait in zip(items, waits, strict=True)]
    return {"manifest": MANIFEST, "files": {"items.jsonl": items}}


def card(**metrics):
    return cards.card({name: indicator(metric, rules) for name, (metric, rules) in metrics.items()})


def two(source, **keys):
    return {"source": source, "name": "correct", "pack_id": "one", "stratum": SW, "versus": EN, **keys}


def test_a_frozen_plan_grades_each_by_its_printed_name_and_the_report_shows_it():
    analysis = {
        "macro": ["lang", {"by": "pack", "weights": {"one": 3, "two": 1}}],
        "quantile": [{"score": "wait", "q": 0.95}],
        "gap": [{"by": "lang", "min_n": 50}],
    }
    pinned = card(
        packs=({"name": "macro(correct by pack)"}, ladder(AT_LEAST, 0.65)),
        langs=({"name": "macro(correct by lang)", "pack_id": "one"}, ladder(AT_LEAST, 0.7)),
        change=(
            {
                "source": "paired_difference",
                "name": "macro(correct by lang)",
                "pack_id": "one",
                "against": "two",
            },
            ladder(AT_LEAST, 0.1),
        ),
        slow=({"name": "p95(wait)", "pack_id": "one"}, ladder(AT_MOST, 149)),
        slowest=(
            {"source": "worst_stratum", "name": "p95(wait)", "pack_id": "one", "higher_is_better": False},
            ladder(AT_MOST, 500),
        ),
        largest=({"name": "largest_gap(correct by lang)", "pack_id": "one"}, ladder(AT_MOST, 0.3)),
        smallest=({"name": "smallest_ratio(correct by lang)", "pack_id": "one"}, ladder(AT_LEAST, 0.8)),
        gap=(two("gap"), ladder(AT_LEAST, -0.3)),
        ratio=(two("ratio"), ladder(AT_LEAST, 0.7)),
    )
    run = cards.finished_run("project", {"one": pack(90, 40), "two": pack(60, 15)}, pinned, analysis=analysis)
    graded = {each["id"]: each for each in ts_json("ts-grade", run)["indicators"]}
    # Fifty items give no upper limit for the 95th percentile.
    open_ones = {"smallest": ("A", "D"), "slowest": ("A", "D")}
    assert cards.outcomes(graded) == dict.fromkeys(graded, "A") | open_ones
    found = {name: (each["value"], each["low"], each["high"]) for name, each in graded.items()}
    assert found["packs"][0] == pytest.approx(0.75 * 130 / 150 + 0.25 * 0.5)
    assert (found["langs"][0], found["change"][0]) == pytest.approx((0.85, 0.4))
    assert found["ratio"] == pytest.approx((0.888889, 0.739432, 1.017475), abs=6e-7)
    assert found["smallest"] == pytest.approx((0.888889, 0.739432, 1), abs=6e-7)
    assert found["gap"][:2] == pytest.approx((-0.1, -found["largest"][2]))
    assert read_json(run / "plan.lock.json")["analysis"]["macro"] == analysis["macro"]
    ts("ts-bundle", run)
    ts("ts-recompute", run)
    ts("ts-report", run, "-o", "report.html")
    with open("report.html", encoding="utf-8") as page:
        assert "correct, averaged by pack" in page.read()


def test_lost_rows_that_name_no_stratum_keep_a_gap_open():
    lost = [{"item_id": f"lost{number}", "error": "timed out"} for number in range(100)]
    gap = indicator(two("gap", pack_id=None), ladder(AT_LEAST, -0.1))
    alike = rows(900, 100, **EN) + rows(900, 100, **SW)
    runs = [cards.estimated(f"run{len(items)}", items, "--by", "lang") for items in (alike, alike + lost)]
    assert [cards.outcome(cards.grades(run, {"gap": gap})["gap"]) for run in runs] == ["A", ("A", "D")]


def test_a_few_missing_values_leave_the_worst_median_of_a_score_without_a_range_gradable():
    waits = [None, *range(99)]
    items = [
        row | {"score": {"wait": waits[i % 100]}} for i, row in enumerate(rows(100, **EN) + rows(100, **SW))
    ]
    run = cards.estimated("run", items, "--by", "lang", "--quantile", "wait=0.5")
    worst = {"source": "worst_stratum", "name": "p50(wait)", "higher_is_better": False}
    assert cards.outcome(cards.grades(run, {"slow": indicator(worst, ladder(AT_MOST, 70))})["slow"]) == "A"


def test_validation_names_each_mistake_without_loading_numpy():
    analysis = {
        "macro": [
            "lng",
            {"by": "lang", "weights": {"eng": 1}},
            {"by": "pack", "weights": {"one": 1, "to": 1}},
        ],
        "quantile": [{"score": "wat", "q": 0.95}],
        "gap": ["lang", "lang"],
    }
    mistaken = card(
        a=({"name": "largest_gap(correct by lang)", "pack_id": "one", "stratum": EN}, ladder(AT_MOST, 0.3)),
        b=(two("gap", versus={}), ladder(AT_MOST, 0.3)),
        c=(two("ratio", versus={"lang": "enn"}), ladder(AT_LEAST, 0.8)),
        d=({"name": "p99(wait)", "pack_id": "one"}, ladder(AT_MOST, 3)),
        e=({"name": "smallest_ratio(correct by lang)", "pack_id": "one"}, ladder(AT_LEAST, 80)),
    )
    plan = cards.write_plan("project", {"one": pack(1, 1), "two": pack(1, 1)}, mistaken, analysis=analysis)
    done = ts("ts-validate", plan, env={"PYTHONPROFILEIMPORTTIME": "1"}, status=1)
    assert "ts_figures.kinds.gaps" in done.stderr and "numpy" not in done.stderr
    for words in (
        "no pack has the stratum 'lng'; did you mean 'lang'?",
        "no pack has the lang 'eng'; did you mean 'en'?",
        "no pack has the id 'to'; did you mean 'two'?",
        "no pack has the score 'wat'; did you mean 'wait'?",
        "'lang' is listed twice",
        "is of the whole sample, and has no strata",
        "a gap needs 'stratum' and 'versus'",
        "one has no lang 'enn'",
        "one has no figure 'p99(wait)'",
        "for 80% write 0.8",
    ):
        assert words in done.stdout


def test_each_systems_packs_are_a_pool_and_pools_pair_by_the_data_that_they_ask():
    """Each pack hands back the file of its system, from an input that is the same for both."""
    entries = []
    for task, size in (("easy", 100), ("hard", 400)):
        for system, share in (("old", 0.5), ("new", 0.7)):
            right = round(size * share) + (20 if task == "easy" else 0)
            write_rows(f"project/{task}/{system}.jsonl", rows(right, size - right))
            entry = {"pack": "copy", "inputs": {"data": task}, "systems": {"bot": system}}
            entries.append(entry | {"id": f"{task}_{system}", "params": {"file": f"{system}.jsonl"}})
    manifest = {"name": "copy", "version": "1", "outcomes": ["correct"]}
    manifest |= {
        "input_systems": [{"name": "bot", "type": "x"}],
        "input_schema": [{"name": "file", "type": "string"}],
    }
    write("project/packs/copy/manifest.yaml", json.dumps(manifest))
    write("project/packs/copy/entrypoint.py", COPY)
    better = {"source": "paired_difference", "name": "macro(correct by pack)", "pack_id": "all-of-new"}
    run = evidence.freeze(
        "project",
        entries,
        card(better=(better | {"against": "all-of-old"}, ladder(AT_LEAST, 0.1))),
        analysis={
            "macro": [
                {"by": "pack", "weights": {each["id"]: 3 if "easy" in each["id"] else 1 for each in entries}}
            ]
        },
        systems={"old": {"type": "x"}, "new": {"type": "x"}},
    )
    evidence.run_to_the_end(run)
    assert "all-of-old: the average over packs" in ts("ts-estimate", run).stdout
    (grade,) = ts_json("ts-grade", run)["indicators"]
    assert (grade["level"], grade["value"], grade["measured"][0]["n"]) == ("A", pytest.approx(0.2), 500)
    ts("ts-bundle", run)
    ts("ts-recompute", run)
    ranking = ts_json("ts-rank", run, "--macro", "pack")
    assert [(each["system"], each["worst_rank"]) for each in ranking["systems"]] == [("new", 1), ("old", 2)]
    assert [each["point"] for each in ranking["systems"]] == pytest.approx([0.85, 0.65])


def test_a_quantile_written_as_a_percentage_is_refused():
    analysis = {"quantile": [{"score": "wait", "q": 95}, {"score": "wait", "q": 1}]}
    sound = card(a=({"name": "correct"}, ladder(AT_LEAST, 0.8)))
    plan = cards.write_plan("project", {"one": pack(1, 1)}, sound, analysis=analysis)
    assert ts("ts-validate", plan, status=1).stdout.count("'q' must be below 1") == 2
