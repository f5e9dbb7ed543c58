"""The simulation of docs/reference/coverage.md, with a tenth of its samples."""

import pytest

from support import average_scenarios, class_scenarios, scenarios


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_intervals_cover_the_truth(name):
    ours, textbook, _ = scenarios.measure(name, samples=200)
    assert ours.mean() >= 0.94
    # With so few samples, a point that covers 90% can show as 85%.
    # Most of the weight on five items has the dip of a plain rate, to 85%.
    assert (
        ours.min() >= (0.8 if "unequal weights" in name else 0.85)
        or name not in class_scenarios.SCENARIOS | average_scenarios.SCENARIOS
    )
    assert ours.mean() > textbook.mean()
