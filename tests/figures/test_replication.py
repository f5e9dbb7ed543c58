"""The test of an auditor's rerun, against exact values and its simulated power."""

import itertools

import numpy as np
import pytest

from ts_stats.replication import Tries, p_value, verdict

WORKED = {(1, 1): 75, (1, 0): 11, (0, 1): 2, (0, 0): 12}


def test_the_worked_value_is_mcnemars_exact_test():
    items = [
        Tries(1, recorded, 1, fresh) for (recorded, fresh), count in WORKED.items() for _ in range(count)
    ]
    assert p_value(items) == pytest.approx(0.011230, abs=5e-7)
    assert verdict(0.011230, 0.165) == "inconsistent"
    assert verdict(0.011230, 0.165, tests=3) == "inconclusive"
    assert verdict(0.5, 0.05) == "confirmed"


def test_with_replicates_it_counts_every_order_of_each_items_outcomes():
    items = [Tries(3, 3, 1, 0), Tries(2, 1, 2, 1), Tries(3, 2, 2, 0), Tries(1, 1, 1, 1), Tries(0, 0, 1, 1)]
    possible = []
    for recorded, passes, fresh, fresh_passes in items:
        outcomes = [place < passes + fresh_passes for place in range(recorded + fresh)]
        possible.append(list(map(sum, itertools.combinations(outcomes, recorded))))
    totals = np.array(list(map(sum, itertools.product(*possible))))
    assert p_value(items) == pytest.approx(np.mean(totals >= 7))


@pytest.mark.parametrize(
    ("noise", "fresh", "size", "percentages"),
    [
        (0.0, 1, 100, [0, 8, 39, 94]),
        (0.05, 1, 300, [1.4, 41, 81, 100]),
        (0.10, 1, 50, [0.3, 3, 7, 29]),
        (0.10, 1, 300, [1.6, 28, 64, 100]),
        (0.10, 3, 100, [1.1, 16, 37, 89]),
        (0.20, 1, 300, [2.4, 17, 43, 97]),
    ],
)
def test_how_often_an_inflated_record_is_found(noise, fresh, size, percentages):
    """The true rate is 0.8, and two honest runs disagree on a share `noise` of the items."""
    chance, samples = np.random.default_rng(9), 500
    found = []
    for points in (0, 3, 5, 10):
        # Items that are a toss-up make the noise, and the others never change.
        rates = chance.choice([1, 0.5, 0], (samples, size), p=[0.8 - noise, 2 * noise, 0.2 - noise])
        recorded = (chance.random(rates.shape) < rates) | (chance.random(rates.shape) < points / 20)
        passes = zip(recorded.astype(int).tolist(), chance.binomial(fresh, rates).tolist(), strict=True)
        p_values = [p_value((1, x, fresh, y) for x, y in zip(*pair, strict=True)) for pair in passes]
        found.append(100 * np.mean([verdict(p, 1) == "inconsistent" for p in p_values]))
    assert found[0] <= 4  # 2.5 and two standard errors
    assert found == pytest.approx(percentages, abs=7)
