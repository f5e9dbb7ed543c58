"""B minus A for a mean."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ts_figures.contrast import Contrast, Fitted
from ts_figures.mean import Mean, filled_proportion, limits_of, method_of
from ts_format.records.estimates import Proportion
from ts_rows import means
from ts_rows.means import ItemValues, MeanFit, RowValues
from ts_rows.pairing import Layout
from ts_stats.arithmetic import EVERYTHING, Interval

ROUNDING = 1e-14


class MeanContrast(Contrast):
    def __init__(self, figure: Mean, layout: Layout, sides: Sequence[RowValues]) -> None:
        self.kind, self.bounds = figure.kind, figure.range
        self.values = [rows.values(side.cells) for rows, side in zip(sides, layout.sides, strict=True)]
        super().__init__(figure, method_of(self.bounds), layout, [values.rows > 0 for values in self.values])
        in_a, in_b = layout.pairs
        self._shared = self.applies[0][in_a] & self.applies[1][in_b]
        self._frame = layout.frame.only(self._shared)
        before, after = self._shared_values()
        change = after.mean - before.mean
        # The mean of three equal replicates can be off in its last bit, which is no change.
        change[abs(change) <= ROUNDING * abs(before.mean)] = 0
        low = high = change
        if before.low is not before.high or after.low is not after.high:
            low, high = after.low - before.high, after.high - before.low
        changes = ItemValues(change, low, high, before.rows + after.rows, before.missing + after.missing)
        both = means.closed(self.bounds)
        reach = (both[0] - both[1], both[1] - both[0]) if both else (None, None)
        self._paired, self._change = means.fit(self._frame, changes, "score", reach), change

    def moved(self, upwards: bool) -> Iterator[tuple[int, float, float]]:
        """Those that `gained` or `lost` counts: B's number for the item, and its value on each side."""
        chosen = self._change > 0 if upwards else self._change < 0
        in_a, in_b = (side[self._shared][chosen] for side in self.layout.pairs)
        columns = self.layout.sides[1].cells.item[in_b], self.values[0].mean[in_a], self.values[1].mean[in_b]
        return zip(*(each.tolist() for each in columns), strict=True)

    def paired(self, cell: int, m: float) -> Fitted:
        return _in_cell(self._paired, cell, m)

    def paired_points(self, cell: int) -> list[float | None]:
        return [points[cell] for points in self._paired_points]

    def alone(self, cell: int, m: float) -> list[Fitted]:
        return [_in_cell(fit, cell, m) for fit in self._alone]

    def gained_and_lost(self, cell: int) -> tuple[int, int]:
        gained, lost = self._gained_and_lost
        return gained[cell], lost[cell]

    def _shared_values(self) -> list[ItemValues]:
        sides = zip(self.values, self.layout.pairs, strict=True)
        return [values.take(paired).take(self._shared) for values, paired in sides]

    @cached_property
    def _paired_points(self) -> list[list[float | None]]:
        unseen = np.isnan(self._change)
        return [self._frame.points(np.where(unseen, np.nan, side.mean)) for side in self._shared_values()]

    @cached_property
    def _gained_and_lost(self) -> list[list[int]]:
        return [self._frame.cells.tally(moved).tolist() for moved in (self._change > 0, self._change < 0)]

    @cached_property
    def _alone(self) -> list[MeanFit]:
        sides = zip(self.layout.sides, self.values, strict=True)
        return [means.fit(side.frame, values, self.kind, self.bounds) for side, values in sides]


def _in_cell(fit: MeanFit, cell: int, m: float) -> Fitted:
    """Without a range, the missing rows are left out of the filled points."""
    parameters, point = fit.parameters[cell], fit.points[cell]
    if isinstance(parameters, Proportion):
        filled = filled_proportion(parameters)
    else:
        filled = EVERYTHING if point is None else Interval(point, point)
    return Fitted(fit.n[cell], fit.missing[cell], point, filled, limits_of(parameters, m))
