"""The simulation of docs/reference/coverage.md, with a tenth of its samples."""

import pytest

from support import scenarios

WEAK = {
    "Rate": 0.8,
    "Score without a range": 0.75,
    "Paired scores without a range": 0.8,
    "Unpaired scores": 0.8,
    "pass@k and pass^k": 0.75,
    "Macro average, unequal weights": 0.8,
}
"""The grids with a known dip, which that page explains."""


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_intervals_cover_the_truth(name):
    ours, textbook, _ = scenarios.measure(name, samples=200)
    assert ours.mean() >= 0.94
    # With so few samples, a point that covers 90% can show as 85%.
    assert ours.min() >= WEAK.get(name, 0.85)
    assert ours.mean() > textbook.mean()
