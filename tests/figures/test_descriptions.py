"""A figure says in fields what it is, and nothing is read from its name."""

import subprocess
import sys

import msgspec
import pytest

from support import kept
from support.commands import read_json, ts, ts_json, write_rows
from support.figures import estimate, figure, finished_run, flags, outcomes, replicated, scores
from ts_figures import estimates, kinds
from ts_format import documents, reader
from ts_format.records.estimates import Estimates, Options
from ts_format.records.plan import Judged
from ts_rows import samples
from ts_stats.arithmetic import between


def test_each_kind_describes_itself():
    rows = [row | {"confidence": 0.9, "score": {"brier(x)": 1}} for row in replicated([2, 1, 0], 2)]
    found = estimate(rows, "--calibrate", "correct", "--pass-at", "2")
    keys = ("figure", "of", "arguments", "method", "higher_is_better")
    assert {each["metric"]: tuple(map(each.get, keys)) for each in found["estimates"]} == {
        "brier(correct)": ("brier", "correct", None, "wilson/2", False),
        "brier(x)": ("score", "brier(x)", None, "stretched_t/1", None),
        "confident_and_wrong(correct)": ("confident_and_wrong", "correct", None, "wilson/2", False),
        "correct": ("outcome", "correct", None, "wilson/2", None),
        "pass@2(correct)": ("pass_at", "correct", {"k": 2}, "wilson/2", None),
        "pass^2(correct)": ("pass_all", "correct", {"k": 2}, "wilson/2", None),
    }
    assert found["options"] == {"calibrate": "correct", "pass_at": [2]}
    assert found["caveats"][-1] == {"code": "no_limits", "pack_id": "items", "metric": "brier(x)"}


def test_a_stored_estimate_gives_the_limits_that_its_rows_give_at_a_larger_m():
    rows = [
        row | {"confidence": 0.9, "score": {"time": i % 7}} for i, row in enumerate(outcomes(flags(30, 40)))
    ]
    for row in rows[::3]:
        row["outcome"]["human"] = True
    options = Options(calibrate="correct", judged=[Judged(judge="correct", human="human")])
    sample = samples.load(write_rows("rows.jsonl", rows), options)
    plain, wider = (estimates.build(sample, options, m) for m in (1, 1.25))
    assert (wider.m, len(wider.estimates)) == (1.25, 7)
    for stored, again in zip(plain.estimates, wider.estimates, strict=True):
        assert kinds.figure_of(stored).limits(stored, 1.25) == between(again.low, again.high)
        assert again.high - again.low > stored.high - stored.low
    assert wider.calibration[0].high > plain.calibration[0].high


@pytest.mark.parametrize("bundle", kept.SEALED, ids=lambda path: path.name)
def test_an_old_estimate_is_described_as_a_new_one_and_keeps_its_limits(bundle):
    run = reader.open_run(bundle)
    old = run.estimates
    new = estimates.build(samples.of_run(run, old.options), old.options)
    described = [[(e.metric, e.figure, e.of, e.stratum) for e in each.estimates] for each in (old, new)]
    assert described[0] == described[1]
    assert old.caveats == [each for each in new.caveats if each.code != "uneven_replicates"]
    for each in old.estimates:
        limits = kinds.figure_of(each).limits(each, old.m)
        assert (limits.written() if limits else (None, None)) == pytest.approx((each.low, each.high))


def test_an_old_corrected_rate_keeps_its_method_and_an_old_outcome_its_odd_name():
    def rate(p, n):
        return {"method": "proportion", "range": [0, 1], "p_low": p, "n_low": n, "p_high": p, "n_high": n}

    old = read_json(kept.IMPORTED / "estimates.json")
    outcome = next(each for each in old["estimates"] if each["k"] is not None)
    parts = {"judge": rate(0.8, 2000), "passed": rate(0.95, 80), "failed": rate(0.15, 20), "unjudged": None}
    corrected = {"metric": "corrected(a (b))", "estimator": "judge_corrected", "k": None}
    old["estimates"] = [
        outcome | {"metric": "pass@2(x)"},
        outcome | corrected | {"parameters": {"method": "corrected", **parts}},
    ]
    odd, judged = documents.decode(msgspec.json.encode(old), Estimates, "old").estimates
    assert (odd.figure, odd.of, judged.of, judged.method) == (
        "outcome",
        "pass@2(x)",
        "a (b)",
        "judge_corrected/1",
    )
    assert kinds.figure_of(judged).limits(judged, 1) == pytest.approx((0.7277572099, 0.8404569316))


def test_cards_are_checked_without_numpy():
    code = "import sys, ts_plan.card_checks; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("lost", ["judge", "human"])
def test_losing_the_disagreements_does_not_raise_a_corrected_rate(lost):
    rows = outcomes(flags(900, 1000), name="judge")
    for row, label in zip(rows[:36] + rows[-4:], flags(30, 36) + flags(0, 4), strict=True):
        row["outcome"]["human"] = label
    before = figure(estimate(rows, "--judged", "judge=human"), "corrected(judge)")
    for row in rows[30:36]:
        row["outcome"][lost] = None
    after = figure(estimate(rows, "--judged", "judge=human"), "corrected(judge)")
    assert after["point"] > 0.89 and after["missing"] == 6
    assert before["low"] - 0.05 < after["low"] <= before["low"] < 0.65


def test_replicates_that_do_not_share_their_items_are_not_compared():
    rows = outcomes(flags(16, 19)) + outcomes([False], replicate=1)
    found = estimate(rows)
    assert found["replicate_variance"] == []
    assert {"code": "uneven_replicates", "pack_id": "items"} in found["caveats"]
    assert ts("ts-estimate", "rows.jsonl").stdout.startswith("items: 19 items, 20 rows\n")


def test_a_score_that_depends_on_load_has_a_difference_but_no_verdict(tmp_path):
    manifest = {"scores": [{"name": "wait", "min": 0, "higher_is_better": False, "depends_on_load": True}]}
    a = finished_run(tmp_path / "a", manifest, scores([1 + i / 100 for i in range(30)], name="wait"))
    b = write_rows("b.jsonl", scores([0.9 + i / 99 for i in range(30)], name="wait"))
    (pair,) = ts_json("ts-compare", a, b)["pairs"]
    (found,) = pair["differences"]
    assert found["high"] < 0 and found["verdict"] == "depends on load"
    assert pair["caveats"] == [{"code": "depends_on_load", "names": ["wait"]}]
    assert "--no-worse wait=0.1" in ts("ts-compare", a, b, "--no-worse", "wait", status=2).stderr
    ts("ts-compare", b, a, "--no-worse", "wait=0.2")
    ts("ts-compare", b, a, "--no-worse", "wait=0.05", status=1)


def test_latency_in_bare_rows_gets_no_verdict():
    a, b = (
        write_rows(f"{s}.jsonl", scores([s + i / 99 for i in range(30)], name="latency_s")) for s in (1, 2)
    )
    (pair,) = ts_json("ts-compare", a, b)["pairs"]
    assert [found["verdict"] for found in pair["differences"]] == ["depends on load"]
