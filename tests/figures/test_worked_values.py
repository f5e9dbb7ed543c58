"""Values worked out apart from this code, for every method."""

import msgspec
import pytest

from support.figures import (
    differences,
    estimate,
    figure,
    flags,
    in_clusters,
    in_strata,
    near,
    numbers,
    outcomes,
    replicated,
    scores,
)
from ts_figures import worst
from ts_format.records.estimates import Estimate
from ts_stats import arithmetic, limits, planning


def test_a_plain_rate_has_wilsons_limits_to_the_last_digit():
    found = figure(estimate(outcomes(flags(242, 3090))))
    assert (found["low"], found["high"]) == (0.06935898244776396, 0.0883225226428651)
    assert (found["k"], found["n"], found["estimator"]) == (242, 3090, "wilson")


def test_one_of_one():
    assert numbers(figure(estimate(outcomes([True])))) == near(1, 0.2065432915, 1)


def test_twenty_statements_together_take_clopper_and_pearsons_limits():
    assert limits.proportion(28 / 30, 30, 20) == near(0.6848489641, 0.9982774050)


def test_replicates_are_averaged_within_an_item():
    found = figure(estimate(replicated([3] * 12 + [2] * 4 + [1] + [0] * 3, 3)))
    assert (*numbers(found), found["parameters"]["n_low"]) == near(
        0.75, 0.5533215275, 0.8737179947, 24.5454545455
    )
    assert (found["n"], found["rows"], found["k"]) == (20, 60, 45)


def test_unequal_clusters():
    found = figure(estimate(in_clusters([(9, 10), (4, 5), (20, 20), (1, 5), (8, 10)])))
    assert (*numbers(found), found["parameters"]["n_low"]) == near(
        0.84, 0.3826483702, 0.9608096233, 4.3385454107
    )


def test_few_clusters_give_wide_limits_however_alike():
    found = figure(estimate(in_clusters([(40, 50)] * 20)))
    assert (round(found["low"], 2), round(found["high"], 2)) == (0.66, 0.84)


def test_a_high_score_has_further_to_fall_than_to_rise():
    found = figure(estimate(scores([0.95] * 100), "--range", "rating=0:1"), "rating")
    assert numbers(found) == pytest.approx((0.95, 0.913864, 0.951922), abs=1e-6)


def test_ratings():
    found = figure(estimate(scores([5] * 12 + [4] * 5 + [3, 3, 1]), "--range", "rating=1:5"), "rating")
    assert numbers(found) == near(4.35, 3.6350208284, 4.6823440178)


def test_equal_ratings_keep_a_positive_width():
    found = figure(estimate(scores([4] * 20), "--range", "rating=1:5"), "rating")
    assert (*numbers(found), found["parameters"]["n_low"]) == near(
        4, 3.4788434335, 4.1771572238, 53.3333333333
    )


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2, 3, 4, 5], (3, 1.0367568385, 4.9632431615)),
        ([120, 135, 150, 160, 180, 210, 260, 340, 520, 1400], (347.5, 69.0858757875, 1277.2744513039)),
        (
            [-120, -135, -150, -160, -180, -210, -260, -340, -520, -1400],
            (-347.5, -1277.2744513039, -69.0858757875),
        ),
    ],
)
def test_scores_without_a_range(values, expected):
    assert numbers(figure(estimate(scores(values)), "rating")) == near(*expected)


def test_paired_rates():
    (found,) = differences(outcomes([False] * 8 + [True] * 92), outcomes([True] * 98 + [False] * 2))
    assert numbers(found) == near(0.06, -0.0122046726, 0.1294489910)
    assert (found["method"], found["n"], found["gained"], found["lost"]) == ("paired", 100, 8, 2)


def test_pairs_that_never_differ_keep_a_positive_width():
    rows = outcomes(flags(30, 50))
    assert numbers(*differences(rows, rows)) == near(0, -0.0752266716, 0.0752266716)


def test_unpaired_rates():
    (found,) = differences(outcomes(flags(48, 80), "a"), outcomes(flags(56, 70), "b"))
    assert numbers(found) == near(0.2, 0.0524287134, 0.3338749349)
    assert (found["method"], found["only_a"], found["only_b"]) == ("unpaired", 80, 70)


@pytest.mark.parametrize(
    ("counts", "higher_is_better", "expected"),
    [
        ([(90, 100), (40, 50), (170, 200)], True, (0.8, 0.6696262790, 0.9050487215)),
        ([(10, 100), (10, 50), (30, 200)], False, (0.2, 1 - 0.9050487215, 1 - 0.6696262790)),
    ],
)
def test_worst_stratum(counts, higher_is_better, expected):
    cells = msgspec.convert(estimate(in_strata(counts), "--by", "group")["estimates"][1:], list[Estimate])
    found = worst.worst_stratum(cells, higher_is_better)
    assert (found.cell.point, *found.limits) == near(*expected)


def test_calibration():
    rows = outcomes(flags(120, 200), "a", confidence=0.95) + outcomes(flags(60, 100), "b", confidence=0.65)
    found = estimate(rows, "--calibrate", "correct")
    assert numbers(*found["calibration"], point="ece") == near(0.25, 0.1432733735, 0.3209837331)
    assert numbers(figure(found, "brier(correct)")) == near(0.3225, 0.2816826623, 0.3664781537)
    assert numbers(figure(found, "confident_and_wrong(correct)")) == near(
        80 / 300, 0.2198051926, 0.3194284081
    )


def test_pass_at_k_and_all_of_k():
    found = estimate(replicated([5, 5, 5, 5, 3, 3, 3, 1, 1, 0], 5), "--pass-at", "2")
    assert numbers(figure(found, "pass@2(correct)")) == near(0.75, 0.4701809468, 0.8997425885)
    assert numbers(figure(found, "pass^2(correct)")) == near(0.49, 0.2479486635, 0.7373091785)


def test_a_judge_corrected_by_labels():
    rows = outcomes(flags(1600, 2000), name="judge")
    for row, label in zip(rows[:80] + rows[-20:], flags(76, 80) + flags(3, 20), strict=True):
        row["outcome"]["human"] = label
    found = figure(estimate(rows, "--judged", "judge=human"), "corrected(judge)")
    assert numbers(found) == near(0.79, 0.7277572099, 0.8404569316)


def test_planning():
    assert planning.items_for_half_width(0.05) == 381
    assert planning.items_for_half_width(0.02, rate=0.9) == 868
    assert planning.items_to_clear(0.9, rate=0.95) == 259
    assert planning.items_to_clear(0.99, rate=1) == 381
    with pytest.raises(ValueError, match="itself"):
        planning.items_to_clear(0.9, rate=0.9)


def test_expressions():
    def inputs(m):
        return limits.proportion(0.94, 1000, m), limits.proportion(188 / 210, 210, m)

    assert arithmetic.subtract(*inputs(1)) == near(-0.0062657114, 0.1066225171)
    assert arithmetic.minimum(*inputs(2)) == near(0.8382620514, 0.9375793836)


def test_errored_rows():
    rows = outcomes(flags(85, 95)) + [{"item_id": f"e{i}", "error": "timed out"} for i in range(5)]
    assert numbers(figure(estimate(rows))) == near(0.8947368421, 0.7671626667, 0.9447714584)
