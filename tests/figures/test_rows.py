"""Rows as people and packs write them, and what ts-estimate makes of them."""

import json
from pathlib import Path

import numpy as np
import pytest

from support.commands import ts, ts_json, write, write_rows
from support.figures import (
    estimate,
    figure,
    flags,
    in_clusters,
    near,
    numbers,
    outcomes,
    refusal,
    replicated,
    scores,
)
from ts_rows.ids import Ids
from ts_stats import limits


def table(rows, *options):
    return ts("ts-estimate", write_rows("rows.jsonl", rows), *options).stdout


def words(text, first):
    (line,) = [line for line in text.splitlines() if line.startswith(first)]
    return " ".join(line.split())


def test_errors_are_shown_and_widen_the_interval():
    rows = [*outcomes(flags(6, 8)), {"item_id": "x", "error": "429"}, {"item_id": "y", "error": "500"}]
    found = figure(estimate(rows))
    assert numbers(found) == near(0.75, limits.proportion(0.6, 10).low, limits.proportion(0.8, 10).high)
    shown = table(rows)
    assert words(shown, "metric") == "metric estimate 95% interval n true missing"
    assert words(shown, "correct") == "correct 75.0% 31.3% to 94.3% 10 6/8 2"


def test_an_errored_row_with_a_latency_has_a_missing_outcome():
    found = estimate(outcomes([True]) + scores([30], "e", "latency", error="timed out"))
    assert (figure(found)["n"], figure(found)["missing"]) == (2, 1)
    assert (figure(found, "latency")["n"], figure(found, "latency")["missing"]) == (1, 0)


def test_rows_with_no_values_are_missing():
    found = figure(
        estimate([*outcomes([True]), {"item_id": "x"}, {"item_id": "y", "score": {"other": None}}])
    )
    assert (found["n"], found["missing"]) == (3, 2)


def test_a_name_that_a_sound_row_lacks_does_not_apply():
    found = figure(estimate(outcomes([True]) + outcomes([False], "x", "polite")))
    assert (found["n"], found["missing"]) == (1, 0)


def test_with_every_value_missing_the_interval_is_the_whole_range():
    found = estimate(
        [{"item_id": "x", "outcome": {"correct": None}, "score": {"s": None}}], "--range", "s=0:"
    )
    assert numbers(figure(found))[:2] == (None, 0)
    assert figure(found)["high"] == 1
    assert numbers(figure(found, "s")) == (None, 0, None)


def test_a_missing_replicate_counts_within_its_item():
    rows = outcomes([True, True]) + outcomes([None, False], replicate=1)
    found = figure(estimate(rows))
    assert (found["point"], found["parameters"]["p_low"], found["parameters"]["p_high"]) == (0.75, 0.5, 0.75)


def test_none_of_nineteen_has_a_positive_width():
    assert numbers(figure(estimate(outcomes(flags(0, 19))))) == near(0, 0, 1.96**2 / (19 + 1.96**2))


def test_questions_on_one_passage_count_about_once():
    rows = in_clusters([(5, 5), (0, 5)] * 5)
    assert numbers(figure(estimate(rows))) == near(0.5, *limits.proportion(0.5, 10))
    assert words(table(rows), "metric") == "metric estimate 95% interval n clusters true"
    assert words(table(rows), "correct") == "correct 50.0% 23.7% to 76.3% 50 10 25/50"


def test_an_item_keeps_its_cluster_in_a_row_that_names_none():
    rows = outcomes([True] * 4, cluster="c") + outcomes([None] * 5, replicate=1)
    assert figure(estimate(rows))["clusters"] == 2


def test_clusters_of_a_score_without_a_range_are_its_units():
    rows = [
        row for mean in range(1, 6) for row in scores([mean - 9, mean + 9], f"c{mean}-", cluster=f"c{mean}")
    ]
    assert numbers(figure(estimate(rows), "rating")) == near(3, 1.0367568385, 4.9632431615)


def test_a_constant_score_without_a_range_has_no_limits_and_says_so():
    found = estimate(scores([0.1] * 20_000))
    assert numbers(figure(found, "rating")) == (pytest.approx(0.1, rel=1e-15), None, None)
    assert "without a range" in found["not_covered"][-1]


def test_missing_values_without_a_range_are_said_to_be_unbounded():
    found = estimate(scores([1, 2, 3, 4, 5, None]))
    assert numbers(figure(found, "rating")) == near(3, 1.0367568385, 4.9632431615)
    assert "completed rows only" in found["not_covered"][-1]


def test_a_latency_is_never_a_percentage():
    assert (
        words(table(scores([1.020, 1.021, 1.022], name="latency")), "latency")
        == "latency 1.0210 1.0185 to 1.0235 3"
    )


def test_cells_are_each_key_and_their_crossing():
    rows = outcomes([True], "a", stratum={"x": "1", "y": "2"}) + outcomes([False], "b", stratum={"x": "1"})
    assert [(each["stratum"], each["n"]) for each in estimate(rows, "-b", "y", "-b", "x")["estimates"]] == [
        ({}, 2),
        ({"x": "1"}, 2),
        ({"y": "(unset)"}, 1),
        ({"y": "2"}, 1),
        ({"x": "1", "y": "(unset)"}, 1),
        ({"x": "1", "y": "2"}, 1),
    ]


def test_an_item_counts_in_each_cell_with_the_rows_it_has_there():
    rows = outcomes([True], stratum={"x": "1"}) + outcomes([False], stratum={"x": "2"}, replicate=1)
    found = estimate(rows, "--by", "x", "--pass-at", "2")
    assert [figure(found, **cell)["point"] for cell in ({}, {"x": "1"}, {"x": "2"})] == [0.5, 1, 0]
    assert figure(found, "pass@2(correct)", x="2")["point"] == 1


def test_packs_are_never_pooled():
    rows = (
        outcomes([True], pack_id="b", cost={"usd": 0.5}) + outcomes([False], pack_id="a") + outcomes([None])
    )
    found = estimate(rows)
    assert [(each["pack_id"], each["point"]) for each in found["estimates"]] == [
        ("a", 0),
        ("b", 1),
        ("items", None),
    ]
    assert [pack["cost"] for pack in found["packs"]] == [{}, {"usd": 0.5}, {}]


def test_variation_between_replicates():
    (found,) = estimate(replicated([3, 2, 1, 0], 3))["replicate_variance"]
    assert [each["rate"] for each in found["rates"]] == [0.75, 0.5, 0.25]
    assert (found["spread"], found["sd"], found["unstable_items"]) == (0.5, 0.25, 2)


def test_confidence_bins_are_closed_on_the_right():
    rows = [
        row for i, c in enumerate([0, 0.1, 0.3, 0.7, 0.9, 1]) for row in outcomes([False], i, confidence=c)
    ]
    found = estimate(rows, "--calibrate", "correct")
    bins = found["calibration"][0]["bins"]
    assert [(each["high"], each["n"]) for each in bins] == [(0.1, 2), (0.3, 1), (0.7, 1), (0.9, 1), (1, 1)]
    assert figure(found, "confident_and_wrong(correct)")["k"] == 2


def test_an_error_without_a_confidence_is_missing_from_calibration():
    rows = [*outcomes([True] * 9, confidence=1), {"item_id": "x", "error": "429"}, *outcomes([True], "mute")]
    (found,) = estimate(rows, "--calibrate", "correct")["calibration"]
    assert (found["n"], found["missing"], found["ece"], found["parameters"]["missing_share"]) == (
        10,
        1,
        0,
        0.1,
    )


def test_a_missing_attempt_may_have_been_the_pass():
    rows = outcomes([False]) + outcomes([None], replicate=1)
    found = figure(estimate(rows, "--pass-at", "2"), "pass@2(correct)")
    assert (found["point"], found["parameters"]["p_low"], found["parameters"]["p_high"]) == (None, 0, 1)


def test_a_verdict_with_no_labels_could_be_wholly_wrong():
    rows = outcomes(flags(50, 100), name="judge")
    for row in rows[:50]:
        row["outcome"]["human"] = True
    found = figure(estimate(rows, "--judged", "judge=human"), "corrected(judge)")
    assert (found["point"], found["high"], found["parameters"]["failed"]["n_low"]) == (0.5, 1, 0)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\n \n" + text.replace("\n", "\n\r\n"),
        lambda text: text.rstrip(),
    ],
    ids=["BOM", "CRLF", "blank lines", "no last line feed"],
)
def test_a_file_as_an_editor_saved_it_reads_as_the_clean_one(saved):
    clean = write_rows("clean.jsonl", outcomes(flags(3, 5)))
    Path("saved.jsonl").write_bytes(saved(clean.read_text()).encode())
    assert ts_json("ts-estimate", "saved.jsonl")["estimates"] == ts_json("ts-estimate", clean)["estimates"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"item_id": "x", "outcome": {"correct": tr', "not one whole JSON object"),
        (b'{"item_id": "x"}{"item_id": "y"}', "not one whole JSON object"),
        (b'{"item_id": "x", "score": {"s": NaN}}', "NaN is not a JSON number; write null"),
        (b'{"item_id": "x"}\r{"item_id": "y"}', "lone carriage return"),
        (b'[{"item_id": "x"}]', "not one whole JSON object"),
        (b'{"outcome": {}}', "required field `item_id`"),
        (b'{"item_id": "x", "outcomes": {}}', "did you mean 'outcome'"),
        (b'{"item_id": "x", "outcome": {"correct": 1}}', "got `int` - in `$.outcome`"),
        (b'{"item_id": "x", "stratum": {"year": 2024}}', "got `int` - in `$.stratum`"),
        (b'{"item_id": "x", "stratum": {"city": "K\xf6ln"}}', "not UTF-8"),
        (b'{"item_id": "x", "confidence": 87}', "<= 1.0"),
        (b'{"item_id": "x", "score": {"s": 1e200}}', "beyond the limit"),
        (b'{"item_id": "x", "replicate": 10000000000000000000}', "replicate"),
        (b'{"item_id": "x", "stratum": ' + b"[" * 1_000_000, "nested too deeply"),
        (b'{"item_id": "q7"}', "item 'q7' is already on line 9"),
        (b'{"item_id": "x", "outcome": {"Correct": true}}', "'correct' and 'Correct'"),
        (json.dumps({"item_id": "x", "cost": {f"c{i}": 1 for i in range(1001)}}).encode(), "limit of 1,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_is_refused_with_its_line(line, cause):
    good = write_rows("rows.jsonl", outcomes([True] * 6000, cluster="c")).read_bytes()
    Path("run").mkdir()
    Path("run/items.jsonl").write_bytes(b"\n" + good + line + b"\n")
    (problem,) = ts_json("ts-estimate", "run", status=2)["problems"]
    assert cause in problem["message"]
    assert (problem["path"], problem["line"]) == ("run/items.jsonl", 6002)
    assert not Path("run/estimates.json").exists()


def test_an_item_in_two_clusters_is_refused():
    message = refusal(outcomes([True], cluster="a") + outcomes([True], cluster="b", replicate=1))
    assert "rows.jsonl:1: item 'q0' is in cluster 'a' here and 'b' on line 2" in message


def test_a_score_outside_its_range_is_refused_with_its_line():
    message = refusal(scores([0.5, 7, 0.1]), "--range", "rating=0:1")
    assert "rows.jsonl:2: score 'rating' is 7, above its maximum of 1" in message


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ("en", "EN", "'EN' here and 'en'"),
        ("en", "en ", "'en ' here and 'en'"),
        ("é", "e\u0301", r"'e\u0301' here"),
    ],
)
def test_strata_that_only_look_different_are_refused(first, second, shown):
    rows = outcomes([True], "a", stratum={"language": first}) + outcomes(
        [True], "b", stratum={"language": second}
    )
    message = refusal(rows, "--by", "language")
    assert "rows.jsonl:2:" in message and shown in message and "on line 1" in message


def test_so_are_stratum_keys():
    rows = outcomes([True], "a", stratum={"language": "en"}) + outcomes(
        [True], "b", stratum={"Language": "en"}
    )
    assert "'Language' and 'language'" in refusal(rows, "--by", "language")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--by", "langauge"], "did you mean 'language'"),
        (["--calibrate", "corect"], "did you mean 'correct'"),
        (["--calibrate", "correct"], "no row states a confidence"),
        (["--range", "correct=0:1"], "no row has the score 'correct'"),
        (["--range", "rating=5:1"], "LO must be below HI"),
        (["--range", "rating=1-5"], "NAME=LO:HI"),
        (["--range", "rating=0:inf"], "NAME=LO:HI"),
        (["--pass-at", "3"], "no pack has an outcome and 3 replicates"),
        (["--pass-at", "2"], "rows.jsonl:2: pass@2 needs 2 replicates"),
        (["--judged", "correct=polite"], "one row for each item"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(options, cause):
    rows = outcomes([True] * 2, stratum={"language": "en"}) + outcomes([True], replicate=1)
    assert cause in refusal(rows + outcomes([True], "p", "polite", replicate=0), *options)


def test_one_name_for_an_outcome_and_a_score_is_refused():
    assert "'correct' names two metrics" in refusal(outcomes([True]) + scores([1], "s", "correct"))


def test_nothing_to_estimate_is_refused():
    assert "has no rows" in ts("ts-estimate", write("empty.jsonl", "\n"), status=2).stderr
    assert "no row has an outcome or a score" in refusal([{"item_id": "x", "error": "429"}])


def test_too_many_figures_are_refused():
    rows = [{"item_id": str(i), "stratum": {"id": str(i)}} for i in range(5000)]
    rows[0]["outcome"] = {f"o{i}": True for i in range(500)}
    assert "limit of 2,000,000" in refusal(rows, "--by", "id")


def test_text_in_rows_cannot_drive_the_terminal():
    rows = outcomes([True], name="a\x1b[2Jb", pack_id="p\x1b[0m", stratum={"k": "v\n\x07"}, cost={"\x1b": 1})
    assert not {"\x1b", "\x07"} & set(table(rows, "--by", "k"))


@pytest.mark.parametrize("power", ["e+21", "e-30"])
def test_a_huge_or_tiny_score_is_shown_with_the_digits_that_it_has(power):
    rows = write_rows("rows.jsonl", scores([float(f"{digit}{power}") for digit in range(1, 6)]))
    assert f"3.00{power}  1.04{power} to 4.96{power}" in ts("ts-estimate", rows).stdout


def test_a_table_is_sent_to_ts_import():
    assert "ts-import" in ts("ts-estimate", "-", stdin="item_id,correct\na,1\n", status=2).stderr


@pytest.mark.parametrize("colliding", [False, True])
def test_very_many_ids_are_grouped_by_hashes_even_if_some_collide(colliding):
    names = [f"q{number * 7 % 100_003}" for number in range(130_000)]
    ids, hashes = Ids(), np.array([hash(name) for name in names])
    ids.extend(names)
    if colliding:
        hashes[hashes == hashes[0]] = hashes[1]
    different, groups = ids.grouped(hashes)
    assert list(different) == names[:100_003]
    assert groups.index.tolist() == [number % 100_003 for number in range(130_000)]
