"""Losing a value or a row never raises a lower limit, nor lowers an upper one."""

from collections import Counter
from itertools import combinations_with_replacement, pairwise

import pytest

from support.classes import changes, figures, ranked
from support.losses import Design, steps
from ts_figures.kinds import figure_of
from ts_format.records.estimates import Options
from ts_stats.arithmetic import between

ROUNDING = 1e-9
CLASSES = Options(classes=["x"])
EVERY_FIGURE = {
    *("precision", "recall", "f1", "macro_f1", "balanced_accuracy", "kappa", "auroc"),
    *("outcome", "score", "brier", "macro", "quantile", "largest_gap", "smallest_ratio"),
}
DESIGNS = [
    Design(4),
    Design(12),
    Design(80),
    Design(8, replicates=3),
    Design(12, clusters=3),
    Design(80, clusters=20),
    Design(20, replicates=2, clusters=5),
]


def holds(outer, inner):
    return outer.low <= inner.low + ROUNDING and outer.high >= inner.high - ROUNDING


def limits(figure):
    return between(figure.low, figure.high)


def assert_each_holds_the_last(intervals):
    assert len(set(intervals)) > 1
    assert all(holds(after, before) for before, after in pairwise(intervals)), intervals


@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_no_loss_moves_a_limit_of_any_figure_or_difference_inwards(design):
    found = [step for seed in range(8) for step in steps(seed, design)]
    assert {figure for (figure, _, _), _, _ in found} >= EVERY_FIGURE
    assert [step for step in found if not holds(step[2], step[1])] == []
    assert sum(before != after for _, before, after in found) > 0.3 * len(found)


def spelled(words):
    """A word is a target and an answer. `-` is missing, so `--` is a lost row."""
    return [
        {"item_id": f"q{i}", "error": "lost"}
        if target == "-"
        else {"item_id": f"q{i}", "label": {"x": {"target": target, "answer": answer.strip("-") or None}}}
        for i, (target, answer) in enumerate(words)
    ]


def test_nor_in_any_sample_of_three_rows():
    words = sorted([target + answer for target in "ab" for answer in "ab?-"] + ["--"])
    samples = list(combinations_with_replacement(words, 3))[1:]
    found = {sample: figures(spelled(sample), CLASSES) for sample in samples}
    pairs = [
        (sample, word, before[name], after[name])
        for sample, before in found.items()
        for place, word in enumerate(sample)
        for worse in (word[0] + "-", "--")
        for after in [found.get(tuple(sorted([*sample[:place], worse, *sample[place + 1 :]])), {})]
        for name in before.keys() & after.keys()
    ]
    assert len(pairs) > 5000
    assert [pair for pair in pairs if not holds(limits(pair[3]), limits(pair[2]))] == []


@pytest.mark.parametrize(
    ("metric", "kept", "losses"),
    [
        ("kappa(x)", "b? ", ["bb", "b-"]),
        ("kappa(x)", "ab " * 5, ["ba", "b-", "--"]),
        ("kappa(x)", "aa " * 400 + "ba " * 10, ["bb", "b-"]),
        ("macro_f1(x)", "aa bb cc " * 100, ["z? az", "z? a-", "z- a-", "-- a-"]),
    ],
    ids=[
        "two rows",
        "a class vanishes below chance",
        "the one right answer of a class",
        "a class of one row",
    ],
)
def test_nor_where_a_class_is_nearly_or_wholly_lost(metric, kept, losses):
    samples = (spelled((kept + lost).split()) for lost in losses)
    assert_each_holds_the_last([limits(figures(rows, CLASSES)[metric]) for rows in samples])


def test_nor_when_the_one_high_score_among_low_ones_is_lost():
    rows = [ranked([(True, 0.05)] * 200 + [(True, last)]) for last in (1.0, None)]
    found = [figures(each, Options(ranges={"s": (0, 1)}))["s"] for each in rows]
    assert_each_holds_the_last([*map(limits, found)])


@pytest.mark.parametrize(
    ("counts", "lost"),
    [
        ({(True, 3): 38, (False, 1): 26, (False, 2): 1249, (False, 3): 188, (False, 5): 4}, 1),
        ({(True, 1): 1317, (True, 3): 1215, (False, 1): 66, (False, 4): 2}, 2),
    ],
    ids=["is the lost score", "is of the other kind"],
)
def test_nor_in_an_auroc_whose_outlier(counts, lost):
    kept = [*Counter(counts).elements()]
    found = [figures(ranked([*kept, (True, last)]))["auroc(s)"] for last in (lost, None)]
    assert_each_holds_the_last([*map(limits, found)])


def test_nor_for_many_statements_at_once():
    kept = ["aa"] * 20 + ["ab"] + ["bb"] * 20 + ["ba"] * 255
    found = [figures(spelled([last, *kept]), CLASSES)["kappa(x)"] for last in ("ab", "a-")]
    assert_each_holds_the_last([figure_of(each).limits(each, 1225) for each in found])


def test_nor_when_a_term_of_a_difference_becomes_unknown():
    kept = ["aa"] * 50 + ["bb", "bb"]
    found = (changes(spelled(kept), spelled([*kept[:-1], last]), CLASSES) for last in ("bb", "b-"))
    assert_each_holds_the_last([limits(each["precision(x=b)"]) for each in found])


def test_a_lost_score_does_not_blur_a_small_stratum_that_stands_apart():
    def gap(last):
        scores = {"p": [0.9] * 40, "q": [0.9] * 40, "small": [0.1] * 19 + [last]}
        rows = [
            {"item_id": f"{group}{i}", "stratum": {"group": group}, "score": {"s": score}}
            for group, each in scores.items()
            for i, score in enumerate(each)
        ]
        return figures(rows, Options(ranges={"s": (0, 1)}, gap=["group"]))["largest_gap(s by group)"]

    assert gap(None).high >= gap(0.0).high > 0.5
