"""The worst true value among several cells, whichever cell holds it."""

from collections.abc import Sequence
from typing import NamedTuple

from ts_figures.kinds import figure_of
from ts_format.records.estimates import Estimate
from ts_stats.arithmetic import EVERYTHING, Interval, maximum, minimum, negate


class Worst(NamedTuple):
    """`cell` has the worst point: the first among equals, and the first of all if none has a point."""

    cell: Estimate
    limits: Interval
    filled: Interval


def different(cells: Sequence[Estimate]) -> list[Estimate]:
    """Small cells of a rate are mostly alike, and a repeat changes no extreme."""
    first: dict[object, Estimate] = {}
    for cell in cells:
        first.setdefault((cell.parameters, cell.point, cell.missing, cell.n), cell)
    return list(first.values())


def worst_stratum(
    cells: Sequence[Estimate], higher_is_better: bool = True, m: float = 1, among: int = 0
) -> Worst:
    """Only the truly worst cell can put the pessimistic limit wrong, so that one needs no adjustment.

    Any unlucky cell can drag the optimistic limit, so it must hold for all the cells together.
    `among` is how many there are, if only the `different` ones are given.
    """
    figure = figure_of(cells[0])

    def upwards(cell: Estimate, statements: float) -> Interval:
        interval = figure.limits(cell, statements) or EVERYTHING
        return interval if higher_is_better else negate(interval)

    together = m * (among or len(cells))
    alone = [upwards(cell, m) for cell in cells]
    high = EVERYTHING.high
    for index in sorted(range(len(cells)), key=lambda index: alone[index].high):
        # Adjusting only raises a limit, so no later cell can lower the minimum.
        if alone[index].high >= high:
            break
        high = min(high, upwards(cells[index], together).high)
    interval = Interval(min(each.low for each in alone), high)
    sign = 1 if higher_is_better else -1
    cell = min(cells, key=lambda cell: EVERYTHING.high if cell.point is None else sign * cell.point)
    fillings = map(figure.filled, cells)
    if higher_is_better:
        return Worst(cell, interval, minimum(*fillings))
    return Worst(cell, negate(interval), maximum(*fillings))
