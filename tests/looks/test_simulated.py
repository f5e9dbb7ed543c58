"""A quick part of `make stopping-table`."""

import pytest

from support import stopping


def test_false_passes_at_the_threshold_are_at_most_3_in_100(monkeypatch):
    designs = [
        stopping.rate(0.8, 480),
        stopping.rate(0.8, 480, cluster_size=2),
        stopping.rate(0.8, 240, replicates=2),
        stopping.rate(0.8, 480, thresholds=stopping.LADDER),
    ]
    assert [0 < stopping.false_passes(design, 1000) <= 0.03 for design in designs] == [True] * 4
    monkeypatch.setattr(stopping.looks, "m_at", lambda share, shares: 1)
    assert stopping.false_passes(designs[0], 1000) > 0.04


@pytest.mark.parametrize(
    ("design", "share"),
    [
        (stopping.rate(0.85, 2000), 0.43),
        (stopping.gain(0.05, 2000), 0.42),
        (stopping.rate(0.85, 14_000), 0.08),
    ],
)
def test_a_lead_of_5_points_needs_only_part_of_the_items(design, share):
    used, level = stopping.simulate(design, 200)
    assert used.mean() == pytest.approx(share, rel=0.1)
    assert (level == 0).mean() > 0.98
