"""The formulas against other libraries, and against brute force."""

import itertools
import math
import operator
import random

import numpy as np
import pytest
from scipy import special, stats
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from support import simulation
from support.figures import differences, estimate, flags, in_strata, near, outcomes
from ts_figures import replicates, wording, worst
from ts_figures.mean import limits_of
from ts_format.records.estimates import ReplicateRate, ReplicateVariance
from ts_rows.groups import Groups
from ts_stats import arithmetic, limits, quantiles
from ts_stats.arithmetic import EVERYTHING, Interval

ALPHA = 2 * special.ndtr(-1.96)
"""The level at which other libraries use z = 1.96."""


def test_plain_rates_agree_with_statsmodels():
    counts = [(k, n) for n in (1, 2, 7, 19, 100, 613) for k in sorted({0, 1, n // 3, n - 1, n})]
    cells = estimate(in_strata(counts), "--by", "group")["estimates"][1:]
    assert sorted((cell["k"], cell["n"]) for cell in cells) == sorted(counts)
    for cell in cells:
        k, n = cell["k"], cell["n"]
        assert (cell["low"], cell["high"]) == near(*proportion_confint(k, n, ALPHA, "wilson"))
        assert limits.proportion(k / n, n, 7) == near(*proportion_confint(k, n, 0.05 / 7, "beta"))


@pytest.mark.parametrize(("a", "b"), [((0, 10), (10, 10)), ((5, 56), (0, 29)), ((9, 10), (3, 10))])
def test_unpaired_rates_agree_with_statsmodels(a, b):
    (found,) = differences(outcomes(flags(*a), "a"), outcomes(flags(*b), "b"))
    assert (found["low"], found["high"]) == near(*confint_proportions_2indep(*b, *a, "newcomb", alpha=ALPHA))


def test_beta_quantiles_agree_with_scipy():
    draw = random.Random(1)
    for _ in range(5000):
        n, tiny = 10 ** draw.uniform(0, 8), 10 ** draw.uniform(-12, 0)
        p, tail = draw.choice([draw.random(), tiny, 1 - tiny, 1]), 0.025 / 10 ** draw.uniform(0, 6)
        a, b = n * p, n - n * p + 1
        assert quantiles.beta_quantile(tail, a, b) == pytest.approx(special.betaincinv(a, b, tail), abs=1e-10)


def test_t_quantiles_agree_with_scipy():
    for degrees in (*range(1, 200), 1000, 1999, 2000, 10**5, 10**8):
        for m in (1, 2, 10, 1000, 10**6):
            assert quantiles.t_value(degrees, m) == pytest.approx(stats.t.isf(0.025 / m, degrees), rel=1e-11)


def test_sums_are_accurate_and_ignore_order_whatever_the_scale_of_each_group():
    rng = np.random.default_rng(2)
    index = rng.integers(0, 6, 60_000)
    values = rng.normal(0.3, 1, len(index)) * np.array([1e-150, 1e-9, 0, 1, 1e9, 1e150])[index]
    sums, order = Groups(index, 7).total(values), rng.permutation(len(index))
    assert sums.tolist() == Groups(index[order], 7).total(values[order]).tolist()
    assert sums == pytest.approx([math.fsum(values[index == group]) for group in range(7)], rel=1e-15, abs=0)


def test_the_worst_stratum_skips_only_cells_that_cannot_matter():
    rng = np.random.default_rng(3)
    for _ in range(50):
        rows = (rng.random((8, 60)) < rng.uniform(0.7, 1, (8, 1))) * 1.0
        rows[np.arange(60) > rng.integers(0, 60, (8, 1))] = np.inf
        cells = simulation.estimates(simulation.pack(outcomes={"x": rows}), "x")
        high = min(limits_of(cell.parameters, 16).high for cell in cells)
        assert worst.worst_stratum(cells, m=2).limits.high == high


@pytest.mark.parametrize(
    ("on_intervals", "on_numbers"),
    [
        (arithmetic.add, operator.add),
        (arithmetic.subtract, operator.sub),
        (arithmetic.multiply, operator.mul),
        (arithmetic.minimum, min),
        (arithmetic.maximum, max),
        (lambda a, _: arithmetic.absolute(a), lambda a, _: abs(a)),
    ],
)
def test_interval_arithmetic_is_exactly_the_range_of_results(on_intervals, on_numbers):
    intervals = [Interval(*ends) for ends in itertools.combinations_with_replacement(range(-2, 4), 2)]
    for a, b in itertools.product(intervals, repeat=2):
        results = [on_numbers(x, y) for x in range(a.low, a.high + 1) for y in range(b.low, b.high + 1)]
        assert on_intervals(a, b) == (min(results), max(results))


def test_division_and_infinite_limits():
    assert arithmetic.divide(Interval(-1, 2), Interval(-4, -2)) == (-1, 0.5)
    assert arithmetic.divide(Interval(1, 2), Interval(0, 1)) == EVERYTHING
    assert arithmetic.divide(Interval(1, math.inf), Interval(2, math.inf)) == (0, math.inf)
    assert arithmetic.multiply(Interval(0, 1), Interval(2, math.inf)) == (0, math.inf)


def test_a_spread_with_missing_values_is_bounded_by_every_filling():
    counts = [(2, 4, 6), (5, 10, 0), (3, 8, 2)]
    rates = [
        ReplicateRate(replicate=0, k=k, observed=seen, missing=lost, rate=k / seen)
        for k, seen, lost in counts
    ]
    variance = ReplicateVariance(metric="x", pack_id="p", rates=rates, spread=0.125, sd=0, unstable_items=0)
    fillings = itertools.product(*(range(k, k + lost + 1) for k, _, lost in counts))
    spreads = [(max(passes) - min(passes)) / 10 for passes in fillings]
    assert replicates.filled(variance) == near(min(spreads), max(spreads))


@pytest.mark.parametrize(
    ("figure", "shown"),
    [
        (("rate", 0.99999, 0.99, 1), ("99.999%", "99.0% to 100.0%")),
        (("rate", 0.8, 0.79921, 0.80078), ("80.00%", "79.92% to 80.08%")),
        (("score", 1.2e-7, 2.3e-13, 0.06017), ("0.0000", "0.0000 to 0.0602")),
        (("score", 1000.21, 1000.1, 1000.32), ("1000.21", "1000.10 to 1000.32")),
        (("score", 3, 0, None), ("3.000", "at least 0")),
        (("score", None, None, None), ("-", "no limits")),
    ],
)
def test_digits_follow_the_interval(figure, shown):
    assert wording.with_interval(*figure) == shown
