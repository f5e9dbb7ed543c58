"""The simulation of docs/reference/methods.md, with a tenth of its samples."""

import pytest

from support import scenarios


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_intervals_cover_the_truth(name):
    ours, textbook, _ = scenarios.measure(name, samples=200)
    assert ours.mean() >= 0.94
    assert ours.mean() > textbook.mean()
