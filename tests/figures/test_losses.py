"""What losing a value or a row can gain. The bounds are those of docs/reference/methods.md."""

from itertools import combinations_with_replacement, pairwise

import pytest

from support.classes import changes, figures
from support.losses import Design, moves
from ts_format.records.estimates import Options

ROUNDING = 1e-9
CLASSES = Options(classes=["x"])
NOT_MEANS = {"precision", "recall", "f1", "macro_f1", "balanced_accuracy", "kappa", "auroc"}
DESIGNS = [
    Design(4),
    Design(12),
    Design(70),
    Design(8, replicates=3),
    Design(12, clusters=3),
    Design(70, clusters=20),
    Design(20, replicates=2, clusters=5),
]


def most_gain(move, design):
    plain = design.replicates == 1 and not design.clusters
    if move.figure in NOT_MEANS:
        return 0 if plain and not move.paired and move.figure in ("precision", "recall", "f1") else 0.04
    if move.figure == "quantile":
        return 0 if plain else 0.05
    return 0 if plain and not move.paired and move.figure == "outcome" else 0.01


@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_a_loss_seldom_gains_and_never_much(design):
    found = [move for seed in range(6) for move in moves(seed, design)]
    assert NOT_MEANS | {"quantile", "macro", "largest_gap", "score"} <= {move.figure for move in found}
    for move in found:
        assert move.inwards <= most_gain(move, design) + ROUNDING, move
    assert sum(move.inwards > ROUNDING for move in found) < 0.03 * len(found)
    assert sum(move.inwards < -ROUNDING for move in found) > 0.3 * len(found)


def spelled(words):
    """A word is a target and an answer. `-` is missing, so `--` is a lost row."""
    return [
        {"item_id": f"q{i}", "error": "lost"}
        if target == "-"
        else {"item_id": f"q{i}", "label": {"x": {"target": target, "answer": answer.strip("-") or None}}}
        for i, (target, answer) in enumerate(words)
    ]


def test_in_every_sample_of_three_rows_no_loss_improves_the_points_that_a_grade_reads():
    words = sorted([target + answer for target in "ab" for answer in "ab?-"] + ["--"])
    samples = list(combinations_with_replacement(words, 3))[1:]
    found = {sample: figures(spelled(sample), CLASSES) for sample in samples}
    for sample, before in found.items():
        for place, word in enumerate(sample):
            for worse in (word[0] + "-", "--"):
                after = found.get(tuple(sorted([*sample[:place], worse, *sample[place + 1 :]])), {})
                for name in before.keys() & after.keys():
                    was, now = before[name].parameters.items, after[name].parameters.items
                    assert now.p_low <= was.p_low + ROUNDING, (sample, word, worse, name)
                    assert now.p_high >= was.p_high - ROUNDING, (sample, word, worse, name)


@pytest.mark.parametrize(
    ("metric", "kept", "steps"),
    [
        ("kappa(x)", "aa " * 9, ["aa", "a-"]),
        ("kappa(x)", "ab " * 5, ["ba", "b-", "--"]),
        ("macro_f1(x)", "aa bb cc " * 100, ["z? az", "z? a-", "z- a-", "-- a-"]),
    ],
    ids=["kappa would become known", "a class vanishes below chance", "a class of one row"],
)
def test_a_loss_that_changes_what_is_known_gains_next_to_nothing(metric, kept, steps):
    lows = [figures(spelled((kept + step).split()), CLASSES)[metric].low for step in steps]
    assert all(now <= was + 0.001 for was, now in pairwise(lows)), lows


def test_a_term_that_becomes_unknown_keeps_its_reach_in_a_difference():
    kept = ["aa"] * 50 + ["bb", "bb"]
    before, after = (
        changes(spelled(kept), spelled([*kept[:-1], last]), CLASSES)["precision(x=b)"]
        for last in ("bb", "b-")
    )
    assert after.high >= before.high


def test_the_smallest_sample_in_which_a_loss_gains():
    lows = [figures(spelled(["b?", last]), CLASSES)["kappa(x)"].low for last in ("bb", "b-")]
    assert lows == pytest.approx([-0.8686, -0.8680], abs=5e-5)
