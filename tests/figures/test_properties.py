"""What must hold of any rows. These run the tools' own functions, since a process for each would be slow."""

import json
import random

import pytest

from support.commands import ts, write, write_rows
from support.figures import outcomes
from ts_core import files
from ts_figures import estimates as document
from ts_figures.differences import Pair
from ts_format.records.estimates import Options
from ts_format.records.plan import Judged
from ts_rows import reading, samples

EVERYTHING_ASKED = Options(by=["x", "y"], calibrate="correct", ranges={"rating": (1, 5)}, pass_at=[2])


def load(rows, options):
    return samples.load(write_rows("rows.jsonl", rows), options)


def build(rows, options):
    return document.build(load(rows, options), options)


def figures(rows, options):
    estimates = build(rows, options)
    estimates.inputs.clear()
    return files.pretty_json(estimates)


def awkward_rows(draw, items=40):
    rows = []
    for pack, item, replicate in ((p, i, r) for p in "ab" for i in range(items) for r in range(3)):
        row = {
            "item_id": f"é{item}",
            "pack_id": pack,
            "replicate": replicate,
            "stratum": {"x": f"x{item % 3}"} | ({"y": draw.choice("pq")} if item % 5 else {}),
            "outcome": {"correct": draw.choice([True, True, False, None])},
            "score": {"rating": draw.uniform(1, 5), "latency": draw.lognormvariate(0, 4)},
            "confidence": draw.random(),
            "cost": {"usd": draw.random() / 7},
        }
        if pack == "b" and item % 7:
            row["cluster"] = f"c{item % 6}"
        rows.append(row | {"score": {}, "error": "lost"} if draw.random() < 0.1 else row)
    return rows


def reordered(draw, rows):
    def keys_shuffled(value):
        if not isinstance(value, dict):
            return value
        return {key: keys_shuffled(value[key]) for key in draw.sample(list(value), len(value))}

    return [keys_shuffled(row) for row in draw.sample(rows, len(rows))]


@pytest.mark.parametrize("seed", range(10))
def test_the_order_of_rows_and_keys_changes_no_byte(seed):
    draw = random.Random(seed)
    rows = awkward_rows(draw)

    def compared(rows):
        return files.pretty_json(Pair(*load(rows, EVERYTHING_ASKED).packs.values()).differences())

    assert figures(rows, EVERYTHING_ASKED) == figures(reordered(draw, rows), EVERYTHING_ASKED)
    assert compared(rows) == compared(reordered(draw, rows))


def test_nor_does_a_name_that_first_appears_many_batches_in():
    draw = random.Random(0)
    rows = awkward_rows(draw, items=2 * reading.BATCH_ROWS)
    rows += outcomes([True, False], "late", name="rare", pack_id="a", cluster="only", replicate=1)
    options = Options(by=["x"], calibrate="correct")
    assert figures(rows, options) == figures(rows[::-1], options) == figures(reordered(draw, rows), options)


@pytest.mark.parametrize("seed", range(5))
def test_swapping_the_sides_negates_a_difference(seed):
    a, b = load(awkward_rows(random.Random(seed)), EVERYTHING_ASKED).packs.values()
    for there, back in zip(Pair(a, b).differences(m=3), Pair(b, a).differences(m=3), strict=True):
        negated = [None if each is None else -each for each in (back.point, back.high, back.low)]
        assert [there.point, there.low, there.high] == pytest.approx(negated, abs=1e-9)
        assert (there.gained, there.only_a) == (back.lost, back.only_b)


def random_outcomes(draw):
    rate, clusters = draw.choice([0, 0.5, 0.9, 1]), draw.choice([0, 0, 4])
    rows = outcomes([draw.random() < rate for _ in range(draw.randint(1, 60))])
    for row in rows if clusters else []:
        row["cluster"] = str(draw.randrange(clusters))
    return rows


def test_a_second_replicate_like_the_first_does_not_narrow_a_rate():
    draw = random.Random(1)
    for _ in range(100):
        rows = random_outcomes(draw)
        (once,) = build(rows, Options()).estimates
        (twice,) = build(rows + [row | {"replicate": 1} for row in rows], Options()).estimates
        assert (twice.n, twice.low, twice.high) == (once.n, once.low, once.high)


def test_losing_an_outcome_never_narrows_an_interval():
    draw = random.Random(2)
    options = Options(calibrate="correct")
    for _ in range(150):
        rows = random_outcomes(draw)
        for row in rows:
            row["confidence"] = draw.random()
        for row in draw.sample(rows, min(len(rows), 2)):
            before = build(rows, options)
            row["outcome"]["correct"] = None
            after = build(rows, options)
            for was, now in zip(
                *(each.estimates + each.calibration for each in (before, after)), strict=True
            ):
                assert now.low <= was.low + 1e-12 and now.high >= was.high - 1e-12


@pytest.mark.parametrize("clusters", [0, 2, 8])
def test_losing_a_verdict_a_label_or_a_whole_row_never_narrows_a_corrected_rate(clusters):
    draw = random.Random(3)
    options = Options(judged=[Judged(judge="judge", human="human")])

    def corrected(rows):
        return next(each for each in build(rows, options).estimates if each.figure == "corrected")

    for _ in range(30):
        share, *agreement = (draw.choice([0, 0.1, 0.5, 0.9, 1]) for _ in range(3))
        rows = outcomes([draw.random() < share for _ in range(draw.choice([5, 30, 100]))], name="judge")
        for row in rows[: draw.randint(4, len(rows))]:
            row["outcome"]["human"] = draw.random() < agreement[row["outcome"]["judge"]]
        for row in rows if clusters else ():
            row["cluster"] = f"c{draw.randrange(clusters)}"
        was = corrected(rows)
        for row in draw.sample(rows, 3):
            if lost := draw.choice([None, *row["outcome"]]):
                row["outcome"][lost] = None
            else:
                row |= {"outcome": {}, "error": "lost"}
            now = corrected(rows)
            assert now.low <= was.low + 1e-12 and now.high >= was.high - 1e-12
            assert now.missing == was.missing + 1
            was = now


@pytest.mark.parametrize("seed", range(3))
def test_losing_an_outcome_never_raises_a_grade(seed):
    draw = random.Random(seed)
    conditions = [
        "greater_equal",
        "greater_than",
        "less_equal",
        "greater_equal_ci_lower",
        "less_equal_ci_upper",
    ]
    levels = ["a", "b", "c"]
    indicators = []
    for number in range(100):
        condition = draw.choice(conditions)
        thresholds = sorted((draw.random() for _ in levels), reverse=condition.startswith("greater"))
        rules = [
            {"level": level, "condition": condition, "threshold": threshold}
            for level, threshold in zip(levels, thresholds, strict=True)
        ]
        indicators.append({"id": f"i{number}", "metric": {"name": "correct"}, "assessment": rules})
    write("card.yaml", json.dumps({"score_card_name": "c", "levels": levels, "indicators": indicators}))

    def worse_ends(rows):
        write_rows("run/items.jsonl", rows)
        ts("ts-estimate", "run")
        grades = json.loads(ts("ts-grade", "run", "-s", "card.yaml", "--tier", "t", "--json").stdout)
        return [
            [*levels, None].index((each["between"] or [each["level"]])[-1]) for each in grades["indicators"]
        ]

    rows = outcomes([draw.random() < 0.6 for _ in range(12)])
    before = worse_ends(rows)
    draw.choice(rows)["outcome"]["correct"] = None
    after = worse_ends(rows)
    assert all(now >= was for was, now in zip(before, after, strict=True))
    assert after != before
