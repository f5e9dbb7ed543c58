import json

import jsonschema
import pytest

from support.commands import ROOT, read_json, ts, ts_json, write_rows
from support.figures import (
    differences,
    finished_run,
    flags,
    in_clusters,
    in_strata,
    near,
    numbers,
    outcomes,
    replicated,
    scores,
    sides,
)
from ts_figures.differences import Pair
from ts_format.records.estimates import Options
from ts_rows import samples
from ts_stats import limits

POOR, GOOD, NEARLY_GOOD = (outcomes(flags(passes, 200)) for passes in (120, 180, 179))
UP = ("--higher-is-better", "correct")


def compare(a, b, *options, status=0):
    done = ts("ts-compare", *sides(a, b), *options, status=status)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("a", "b", "options", "verdict"),
    [
        (POOR, GOOD, (), "higher"),
        (GOOD, POOR, (), "lower"),
        (POOR, GOOD, UP, "better"),
        (GOOD, POOR, UP, "worse"),
        (POOR, GOOD, ("--lower-is-better", "correct"), "worse"),
        (NEARLY_GOOD, GOOD, UP, "not separated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_verdicts(a, b, options, verdict):
    assert differences(a, b, *options)[0]["verdict"] == verdict


def test_the_table():
    header, row = (" ".join(line.split()) for line in compare(POOR, GOOD, *UP).splitlines()[1:3])
    assert header == "metric A B B - A 95% interval n gained lost unpaired verdict"
    assert row == "correct 60.0% 90.0% +30.0% +23.1% to +36.3% 200 60 0 0 better"


def test_items_pair_by_id_and_not_by_line():
    assert differences(POOR, GOOD[::-1]) == differences(POOR, GOOD)


def test_items_without_a_partner_are_counted_and_left_out():
    (found,) = differences(POOR[:150], GOOD[100:])
    assert (found["n"], found["only_a"], found["only_b"], found["a"], found["b"]) == (50, 100, 50, 0.4, 1)
    assert "leave out 150 unpaired items" in compare(POOR[:150], GOOD[100:])


def test_the_unpaired_method_is_announced():
    assert "share no item, so the unpaired method is used" in compare(POOR[:100], GOOD[100:])


def test_replicates_are_averaged_before_pairing():
    (found,) = differences(outcomes([True, False]), replicated([4, 1], 4))
    assert (found["n"], found["point"], found["gained"]) == (2, 0.125, 1)


def test_rounding_in_a_mean_is_no_change():
    values = [0.1 * 2**power for power in range(30)]
    a, b = scores(values), [row for replicate in range(3) for row in scores(values, replicate=replicate)]
    (found,) = differences(a, b)
    assert (found["point"], found["gained"], found["verdict"]) == (0, 0, "not separated")
    assert "too few or too alike" in compare(a, b)


def test_clusters_named_by_either_side_widen_the_interval():
    before, after = in_clusters([(0, 10), (10, 10)] * 3), in_clusters([(10, 10)] * 6)
    bare = [{key: row[key] for key in ("item_id", "outcome")} for row in before + after]
    (clustered,), (plain,) = differences(before, after), differences(bare[:60], bare[60:])
    assert clustered["low"] < 0 < plain["low"]
    assert differences(before, bare[60:]) == differences(bare[:60], after) == [clustered]


def test_different_items_of_the_same_clusters_are_not_independent():
    rows = in_clusters([(2, 2), (0, 2)] * 5)
    (found,) = differences(rows[::2], rows[1::2])
    low, high = limits.proportion(0.5, 10)
    assert (found["method"], numbers(found)) == ("shared_clusters", near(0, low - high, high - low))


def test_errors_cannot_make_b_look_better():
    b = [row if row["outcome"]["correct"] else {"item_id": row["item_id"], "error": "x"} for row in POOR]
    for a in (GOOD, outcomes(flags(180, 200), "other")):
        (found,) = differences(a, b)
        assert (found["missing"], found["filled_low"], found["filled_high"]) == near(80, -0.3, 0.1)
        assert found["low"] < -0.3 and found["verdict"] == "not separated"


def test_missing_values_without_a_range_rule_out_a_verdict():
    a, b = scores(range(100, 130)), scores([None, *(i % 3 for i in range(29))])
    options = ("--lower-is-better", "rating", "--no-worse", "rating")
    shown = compare(a, b, *options, status=1)
    assert "not separated" in shown and "No range bounds the missing values of rating" in shown
    assert "better" in compare(a, b, *options, "--range", "rating=0:200")


def test_each_stratum_that_both_sides_have():
    found = differences(
        in_strata([(10, 50), (40, 50), (1, 1)]), in_strata([(40, 50), (10, 50)]), "--by", "group"
    )
    assert [(each["stratum"], each["verdict"]) for each in found] == [
        ({}, "not separated"),
        ({"group": "g0"}, "higher"),
        ({"group": "g1"}, "lower"),
    ]


def test_an_item_pairs_only_within_a_cell():
    a = outcomes([True, True], stratum={"x": "1"}) + outcomes([False], stratum={"x": "2"}, replicate=1)
    b = outcomes([True, True], stratum={"x": "2"})
    found = differences(a, b, "--by", "x")[1]
    assert (found["stratum"], found["n"], found["only_b"], found["point"]) == ({"x": "2"}, 1, 1, 1)


def test_a_cell_without_rows_could_differ_by_anything():
    a, b = (samples.load(path, Options()).pack("items") for path in sides(POOR, GOOD))
    found = Pair(a, b).difference("correct", {"language": "en"}, m=2)
    assert (found.n, found.point, found.low, found.high) == (0, None, -1, 1)


def test_several_comparisons_as_one_claim():
    a, b = in_strata([(20, 50)] * 2), in_strata([(27, 50), (20, 50)])
    alone, together = differences(a, b, "-b", "group"), differences(a, b, "-b", "group", "--together")
    assert [each["m"] for each in alone + together] == [1, 1, 1, 3, 3, 3]
    assert (alone[1]["verdict"], together[1]["verdict"]) == ("higher", "not separated")
    assert together == differences(a, b, "-b", "group", "--comparisons", "3")
    assert "add --together" in compare(a, b, "-b", "group")


def test_derived_figures_take_their_direction_from_their_meaning():
    a, b = ([row | {"confidence": 0.95} for row in replicated([passes] * 40, 2)] for passes in (0, 2))
    found = differences(a, b, *UP, "--calibrate", "correct", "--pass-at", "2")
    assert [each["verdict"] for each in found] == ["better"] * 5
    assert [each["metric"] for each in differences(a, b, "--pass-at", "2", "-m", "pass^2(correct)")] == [
        "pass^2(correct)"
    ]


@pytest.mark.parametrize(
    ("a", "b", "gate", "status"),
    [
        (GOOD, NEARLY_GOOD, "correct=0.05", 0),
        (GOOD, GOOD, "correct", 1),
        (POOR, GOOD, "correct", 0),
        (GOOD, POOR, "correct=0.05", 1),
    ],
    ids=["within the margin", "equal but not shown to be", "better", "worse"],
)
def test_the_gate(a, b, gate, status):
    assert ("pass:", "fail:")[status] in compare(a, b, *UP, "--no-worse", gate, status=status)
    result = ts_json("ts-compare", "a.jsonl", "b.jsonl", *UP, "--no-worse", gate, status=status)
    jsonschema.validate(result, read_json(ROOT / "schemas/comparison.schema.json"))
    assert result["pairs"][0]["gates"][0]["met"] == (status == 0)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--no-worse", "correct"], "needs the direction"),
        (["--no-worse", "corect", *UP], "did you mean 'correct'"),
        (["--no-worse", "correct=2", *UP], "did you mean 0.02"),
        (["--no-worse", "correct=-0.1", *UP], "0 or more"),
        (["--lower-is-better", "correct", *UP], "both higher and lower"),
        (["--by", "group"], "only one side has"),
    ],
)
def test_a_question_that_has_no_answer_is_refused(options, cause):
    assert cause in compare(POOR, in_strata([(1, 2)]), *options, status=2)


def test_sides_that_share_no_metric_are_refused():
    assert "share no outcome and no score" in compare(POOR, scores([1], name="correct"), status=2)


def test_packs_are_chosen_after_a_colon():
    rows = [row | {"pack_id": name} for name, rows in (("old:7b", POOR), ("new", GOOD)) for row in rows]
    path = write_rows("12:30.jsonl", rows)
    (pair,) = ts_json("ts-compare", "12:30.jsonl:old:7b", "12:30.jsonl:new")["pairs"]
    assert (pair["a"], pair["b"], pair["differences"][0]["gained"]) == ("old:7b", "new", 60)
    assert json.loads(ts("ts-compare", "--json", "--", "-:old:7b", "-:new", stdin=path.read_text()).stdout)[
        "pairs"
    ] == [pair]
    assert "name two packs" in ts("ts-compare", path, path, status=2).stderr
    assert "did you mean 'new'" in ts("ts-compare", path, f"{path}:neww", status=2).stderr


def test_otherwise_they_pair_by_id_and_a_lost_pack_fails_the_gate():
    a, b = ([row | {"pack_id": name} for name in names for row in GOOD] for names in ("xyz", "xy"))
    result = ts_json("ts-compare", *sides(a, b))
    assert [(pair["a"], pair["b"]) for pair in result["pairs"]] == [("x", "x"), ("y", "y")]
    assert "z in A" in result["notes"][0]
    assert "B has no pack z" in compare(a, b, *UP, "--no-worse", "correct=0.1", status=2)


def test_frozen_runs_bring_their_strata_directions_and_number_of_comparisons():
    manifest = {"strata": [{"name": "group"}], "outcomes": [{"name": "correct", "higher_is_better": True}]}
    a = finished_run("old", manifest, in_strata([(10, 50)]))
    b = finished_run("new", manifest, in_strata([(45, 50)]), analysis={"comparisons": 4})
    (pair,) = ts_json("ts-compare", a, b, "--no-worse", "correct")["pairs"]
    assert [(each["stratum"], each["m"], each["verdict"]) for each in pair["differences"]] == [
        ({}, 4, "better"),
        ({"group": "g0"}, 4, "better"),
    ]
    assert pair["same_data"] is False and "pinned different data" in pair["notes"][0]
    assert "the plan fixed" in ts("ts-compare", a, b, "--comparisons", "2", status=2).stderr
    assert "cannot override" in ts("ts-compare", a, b, "--lower-is-better", "correct", status=2).stderr
    again = finished_run("again", manifest, in_strata([(10, 50)]))
    assert ts_json("ts-compare", a, again)["pairs"][0]["same_data"] is True


def test_dropping_the_hard_items_does_not_pass_the_gate():
    gate, easy = (*UP, "--no-worse", "correct=0.05"), GOOD[:180]
    assert "the 20 items of A that it lacks" in compare(GOOD, easy, *gate, status=1)
    unmarked = easy + outcomes([True] * 200, name="polite")[180:]
    assert "the 20 items of A that it lacks" in compare(GOOD, unmarked, *gate, status=1)
    assert "pass:" in compare(GOOD, easy, *gate, "--shared-only")
    assert "pass:" in compare(easy, GOOD, *gate)
    assert "pass:" in compare(GOOD, GOOD[:199], *gate)


def test_one_dropped_item_fails_the_gate_of_a_score_without_a_range():
    before, after = scores([5, 6, 7] * 20), scores([1, 3, 2] * 20)
    gate = ("--lower-is-better", "rating", "--no-worse", "rating")
    assert "pass:" in compare(before, after, *gate)
    assert "fail:" in compare(before, after[1:], *gate, status=1)
    assert "pass:" in compare(before, after[1:], *gate, "--range", "rating=0:10")


def test_too_many_figures_are_refused():
    names = dict.fromkeys(map(str, range(1000)), True)
    rows = [{"item_id": str(i), "stratum": {"id": str(i)}, "outcome": {"0": True}} for i in range(2001)]
    rows[0]["outcome"] = names
    assert "over the limit of 2,000,000" in compare(rows, rows, "--by", "id", status=2)
