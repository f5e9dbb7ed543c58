"""B minus A for a mean in each cell: paired by item where the two sides share items."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from ts_figures.mean import Mean, filled_proportion, limits_of, method_of
from ts_format.records.estimates import Difference, Proportion
from ts_rows import means
from ts_rows.groups import Mask
from ts_rows.means import Fit, ItemValues, RowValues
from ts_rows.pairing import Layout
from ts_stats import arithmetic
from ts_stats.arithmetic import EVERYTHING, Interval

ROUNDING = 1e-14


class MeanContrast:
    """One metric's differences in all the cells of a layout."""

    def __init__(self, figure: Mean, layout: Layout, sides: Sequence[RowValues]) -> None:
        self.layout = layout
        self.described = figure.described()
        self.kind, self.bounds = figure.kind, figure.range
        self.values = [rows.values(side.cells) for rows, side in zip(sides, layout.sides, strict=True)]
        self.applies = [values.rows > 0 for values in self.values]
        self.sizes = [
            side.frame.cells.tally(applies).tolist()
            for side, applies in zip(layout.sides, self.applies, strict=True)
        ]
        in_a, in_b = layout.pairs
        shared = self.applies[0][in_a] & self.applies[1][in_b]
        frame = layout.frame.only(shared)
        before, after = self.values[0].take(in_a).take(shared), self.values[1].take(in_b).take(shared)
        change = after.mean - before.mean
        # The mean of three equal replicates can be off in its last bit, which is no change.
        change[abs(change) <= ROUNDING * abs(before.mean)] = 0
        low = high = change
        if before.low is not before.high or after.low is not after.high:
            low, high = after.low - before.high, after.high - before.low
        changes = ItemValues(change, low, high, before.rows + after.rows, before.missing + after.missing)
        both = means.closed(self.bounds)
        reach = (both[0] - both[1], both[1] - both[0]) if both else (None, None)
        self.paired = means.fit(frame, changes, "score", reach)
        unseen = np.isnan(change)
        self.means = [frame.points(np.where(unseen, np.nan, side.mean)) for side in (before, after)]
        self.gained, self.lost = (frame.cells.tally(moved).tolist() for moved in (change > 0, change < 0))
        self._shared, self._change = shared, change

    def moved(self, upwards: bool) -> Iterator[tuple[int, float, float]]:
        """Those that `gained` or `lost` counts: B's number for the item, and its value on each side."""
        chosen = self._change > 0 if upwards else self._change < 0
        in_a, in_b = (side[self._shared][chosen] for side in self.layout.pairs)
        columns = self.layout.sides[1].cells.item[in_b], self.values[0].mean[in_a], self.values[1].mean[in_b]
        return zip(*(each.tolist() for each in columns), strict=True)

    def at(self, cell: int, m: float) -> Difference:
        shared = self.paired.n[cell]
        method: Literal["paired", "unpaired", "shared_clusters"]
        if shared:
            method, fits = "paired", [self.paired]
            a, b = self.means[0][cell], self.means[1][cell]
            point = self.paired.points[cell]
            interval, filled = limits_of(self.paired.parameters[cell], m), _filled(self.paired, cell)
        else:
            method, fits = "shared_clusters" if self._shares_clusters[cell] else "unpaired", self._alone
            a, b = (fit.points[cell] for fit in fits)
            point = None if a is None or b is None else b - a
            interval, filled = self._unpaired(cell, m, independent=method == "unpaired")
        absent = sum(fit.missing[cell] for fit in fits)
        if point is not None and not absent:
            filled = Interval(point, point)
        elif not means.closed(self.bounds):
            filled = EVERYTHING
        (low, high), (filled_low, filled_high) = interval.written(), filled.written()
        return Difference(
            **self.described,
            stratum=dict(zip(self.layout.keys, self.layout.values[cell], strict=True)),
            method=method,
            interval_method=method_of(self.bounds),
            m=m,
            n=sum(fit.n[cell] for fit in fits),
            missing=absent,
            only_a=self.sizes[0][cell] - shared,
            only_b=self.sizes[1][cell] - shared,
            gained=self.gained[cell],
            lost=self.lost[cell],
            a=a,
            b=b,
            point=point,
            low=low,
            high=high,
            filled_low=filled_low,
            filled_high=filled_high,
        )

    def _unpaired(self, cell: int, m: float, independent: bool) -> tuple[Interval, Interval]:
        a_limits, b_limits = (limits_of(fit.parameters[cell], m) for fit in self._alone)
        a, b = (_filled(fit, cell) for fit in self._alone)
        if EVERYTHING in (a, b):
            return EVERYTHING, EVERYTHING
        if independent:
            return arithmetic.independent_difference(b, b_limits, a, a_limits), arithmetic.subtract(b, a)
        return arithmetic.subtract(b_limits, a_limits), arithmetic.subtract(b, a)

    @cached_property
    def _alone(self) -> list[Fit]:
        sides = zip(self.layout.sides, self.values, strict=True)
        return [means.fit(side.frame, values, self.kind, self.bounds) for side, values in sides]

    @cached_property
    def _shares_clusters(self) -> Mask:
        return self.layout.shares_clusters(self.applies)


def _filled(fit: Fit, cell: int) -> Interval:
    """The point with the missing rows at either end of the range, or left out where there is none."""
    parameters, point = fit.parameters[cell], fit.points[cell]
    if isinstance(parameters, Proportion):
        return filled_proportion(parameters)
    return EVERYTHING if point is None else Interval(point, point)
