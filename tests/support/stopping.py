"""Simulated early stops, through the tools' own estimators, looks and rules: `make stopping-table`."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from support import simulation
from ts_figures.differences import Pair
from ts_figures.kinds import figure_of
from ts_format.records.card import Rule
from ts_grading import early, ladder, looks
from ts_grading.readings import Reading
from ts_stats.arithmetic import between

ROWS_AT_ONCE = 2_000_000
CORRELATION = 0.3


class Design(NamedTuple):
    """`draw(random, runs)` gives outcomes by run, item and replicate, or a pair of such.

    `thresholds` are those of a ladder from the top, whose levels count from 0.
    """

    draw: Callable
    items: int
    thresholds: tuple[float, ...] = (0.8,)
    cluster_size: int = 1
    condition: str = "greater_equal_ci_lower"


def rate(truth, items, *, cluster_size=1, replicates=1, **design):
    """The items of a cluster, and the replicates of an item, share a rate of their own."""

    def draw(random, runs):
        if cluster_size == replicates == 1:
            return random.random((runs, items, 1)) < truth
        weight = 1 / CORRELATION - 1
        own = random.beta(truth * weight, (1 - truth) * weight, (runs, items // cluster_size, 1))
        return random.random((runs, items, replicates)) < own.repeat(cluster_size, axis=1)

    return Design(draw, items, cluster_size=cluster_size, **design)


def gain(truth, items, threshold=0.0, disagree=0.15):
    def draw(random, runs):
        chance = random.random((runs, items, 1))
        gained, lost, both = chance < (disagree + truth) / 2, chance < disagree, chance > 0.3
        return both | (lost & ~gained), both | gained

    return Design(draw, items, (threshold,))


def _readings(design, outcomes, m):
    paired, size = isinstance(outcomes, tuple), design.cluster_size
    sides = outcomes if paired else [outcomes]
    clusters = np.arange(sides[0].shape[1]) // size if size > 1 else None
    packs = [simulation.pack(outcomes={"ok": side.astype(float)}, clusters=clusters) for side in sides]
    if paired:
        for found in Pair(*packs).differences(["ok"], m)[1:]:
            filled = between(found.filled_low, found.filled_high)
            yield Reading(found.point, filled, between(found.low, found.high), [], found.n)
        return
    for found in simulation.estimates(packs[0], "ok", m):
        yield Reading(
            found.point, figure_of(found).filled(found), between(found.low, found.high), [], found.n
        )


def _stop(design, outcomes, runs):
    rules = [Rule(level="some", condition=design.condition, threshold=each) for each in design.thresholds]
    groups = design.items // design.cluster_size
    shares, going = looks.shares_for([groups]), np.arange(runs)
    used, level = np.ones(runs), np.full(runs, np.nan)
    for share in shares:
        due = math.ceil(groups * share) * design.cluster_size
        so_far = (
            tuple(side[going, :due] for side in outcomes)
            if isinstance(outcomes, tuple)
            else outcomes[going, :due]
        )
        for run, reading in zip(going, _readings(design, so_far, looks.m_at(share, shares)), strict=True):
            possible = ladder.possible_rules(
                rules, early.with_point_anywhere_in_limits(reading) if share < 1 else reading
            )
            if len(possible) == 1:
                used[run], level[run] = share, len(rules) if None in possible else possible.pop()
        if not len(going := going[np.isnan(level[going])]):
            break
    return used, level


def simulate(design, runs, seed=1):
    """The share of the items that each run used, and its level, which is NaN if it was left open."""
    random, step = np.random.default_rng(seed), max(1, ROWS_AT_ONCE // design.items)
    sizes = [min(step, runs - start) for start in range(0, runs, step)]
    batches = [_stop(design, design.draw(random, size), size) for size in sizes]
    return tuple(np.concatenate(each) for each in zip(*batches, strict=True))


def false_passes(design, runs):
    """The truth is at the first threshold, so the top level is as good as wrong."""
    return float(np.mean(simulate(design, runs)[1] == 0))


LADDER = (0.8, 0.75, 0.7)
AT_THE_THRESHOLD = {
    "A rate of 80%, 2,000 items": rate(0.8, 2000),
    "A rate of 80%, 500 items": rate(0.8, 500),
    "A rate of 98%, 2,000 items": rate(0.98, 2000, thresholds=(0.98,)),
    "500 clusters of 4": rate(0.8, 2000, cluster_size=4),
    "100 clusters of 20": rate(0.8, 2000, cluster_size=20),
    "600 items, 3 replicates": rate(0.8, 600, replicates=3),
    "200 clusters of 5, 2 replicates": rate(0.8, 1000, cluster_size=5, replicates=2),
    "A ladder of 80%, 75% and 70%, 2,000 items": rate(0.8, 2000, thresholds=LADDER),
    "A paired difference of 0, 2,000 items": gain(0, 2000),
    "A difference of −2 points, all of it losses, 2,000 items": gain(-0.02, 2000, -0.02, disagree=0.02),
}


def away_from_it(items):
    return [
        *(rate(0.8 + lead, items) for lead in (0.03, 0.05, 0.1)),
        *(gain(it, items) for it in (0.02, 0.05, 0.1)),
    ]


if __name__ == "__main__":
    print("| At the threshold | False passes % |\n|---|--:|")
    for name, case in AT_THE_THRESHOLD.items():
        print(f"| {name} | {100 * false_passes(case, 10_000):.1f} |", flush=True)
    print("\n| Items | +3 points | +5 | +10 | B − A = 2 | 5 | 10 |\n|--:|" + "--:|" * 6)
    for size in (2000, 5000, 14_000):
        cells = []
        for used, level in (simulate(case, 1000) for case in away_from_it(size)):
            passed = 100 * np.mean(level == 0)
            cells.append(f"{100 * used.mean():.0f}" + (f" ({passed:.0f})" if passed < 99.5 else ""))
        print(f"| {size:,} | {' | '.join(cells)} |", flush=True)
