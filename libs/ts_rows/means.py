"""From a value for each row to a mean for each item, and from those to a mean for each cell."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ts_format.records.estimates import Kind, Proportion, Range, StretchedT
from ts_rows.bounds import Bounds
from ts_rows.cells import Cells
from ts_rows.columns import ABSENT, Columns
from ts_rows.frames import UNIT_RANGE, Fit, Frame
from ts_rows.groups import Array, Floats, Groups, Ints, Mask, distinct

MeanFit = Fit[Proportion | StretchedT]


class ItemValues(NamedTuple):
    """For each item: the mean of its observed rows, or NaN; that with the missing ones at the bottom and
    the top of the range; and how many rows it has, observed or missing. With none missing, `low is high`.
    """

    mean: Floats
    low: Floats
    high: Floats
    rows: Ints
    missing: Ints

    def take(self, chosen: Array) -> "ItemValues":
        everything = chosen.all() if chosen.dtype == bool else Groups(chosen, len(self.mean)).is_identity
        if everything:
            return self
        mean = self.mean[chosen]
        low, high = (mean, mean) if self.low is self.high else (self.low[chosen], self.high[chosen])
        return ItemValues(mean, low, high, self.rows[chosen], self.missing[chosen])


def closed(bounds: Range) -> tuple[float, float] | None:
    bottom, top = bounds
    return None if bottom is None or top is None else (bottom, top)


def fit(frame: Frame, values: ItemValues, kind: Kind, bounds: Range) -> MeanFit:
    applies = values.rows > 0
    frame, values = frame.only(applies), values.take(applies)
    cells = frame.cells
    rows = cells.tally(values.rows)
    parameters: Sequence[Proportion | StretchedT]
    if both := closed(bounds):
        parameters = frame.proportions(
            Bounds(values.low, values.high), both, rows if kind == "rate" else None
        )
    else:
        observed = ~np.isnan(values.mean)
        parameters = frame.only(observed).stretched(values.mean[observed], bounds)
    missing = cells.tally(values.missing).tolist()
    points = frame.points(values.mean)
    return Fit(cells.sizes.tolist(), rows.tolist(), missing, frame.cluster_counts(), points, parameters)


class RowValues:
    """A value for each row: NaN where it is missing, ABSENT where the metric does not apply."""

    def __init__(self, columns: Columns, by_row: Floats, kind: Kind, bounds: Range = UNIT_RANGE) -> None:
        self.columns = columns
        self.by_row = by_row
        self.kind = kind
        self.bounds = bounds

    @property
    def counted(self) -> Mask:
        counted: Mask = self.by_row != ABSENT
        return counted

    def values(self, cells: Cells) -> ItemValues:
        """For each member of the cells."""
        return self._by_item if cells.members is self.columns.items else self._averaged(cells.members)

    def fit(self, cells: Cells) -> MeanFit:
        return fit(cells.frame, self.values(cells), self.kind, self.bounds)

    def passes(self, cells: Cells) -> Sequence[int | None] | None:
        """The rows that passed in each cell, for a metric whose rows pass or fail."""
        if self.kind != "rate":
            return None
        return list(cells.frame.cells.tally(cells.members.tally(self.by_row == 1)).tolist())

    @cached_property
    def _by_item(self) -> ItemValues:
        return self._averaged(self.columns.items)

    def _averaged(self, items: Groups) -> ItemValues:
        observed = np.isfinite(self.by_row)
        if observed.all():
            mean = items.mean(self.by_row)
            return ItemValues(mean, mean, mean, items.sizes, np.broadcast_to(0, items.count))
        seen, missing = items.tally(observed), items.tally(np.isnan(self.by_row))
        rows = seen + missing
        total = items.total(np.where(observed, self.by_row, 0))
        mean = np.where(seen > 0, total / np.maximum(seen, 1), np.nan)
        if not (both := closed(self.bounds)) or not missing.any():
            return ItemValues(mean, mean, mean, rows, missing)
        low, high = ((total + missing * end) / np.maximum(rows, 1) for end in both)
        return ItemValues(mean, low, high, rows, missing)


class Attempts(RowValues):
    """What `k` attempts at each item would give. The value belongs to the item as a whole.

    A `pinned` k cannot be withdrawn, so the attempts that an item is short of then count as missing.
    """

    def __init__(
        self, columns: Columns, outcome: str, k: int, chance: Callable[[int, int, int], float], pinned: bool
    ) -> None:
        super().__init__(columns, columns.values(outcome), "rate")
        self.outcome = outcome
        self.k = k
        self.chance = chance
        self.pinned = pinned

    def values(self, cells: Cells) -> ItemValues:
        return self._by_item if cells.members is self.columns.items else self._by_item.take(cells.item)

    def passes(self, cells: Cells) -> None:
        return None

    def _averaged(self, items: Groups) -> ItemValues:
        applies = self.counted
        rows, missing = items.tally(applies), items.tally(np.isnan(self.by_row))
        passed = items.tally(self.by_row == 1)
        short = np.where(rows > 0, np.maximum(self.k - rows, 0), 0)
        if short.any() and not self.pinned:
            message = f"pass@{self.k} needs {self.k} replicates of {self.outcome!r}, and this item has fewer"
            self.columns.refuse("too_few_replicates", message, applies & items.each(short > 0))
        rows, missing = rows + short, missing + short
        mean = self._chances(passed, rows - missing)
        if not missing.any():
            return ItemValues(mean, mean, mean, rows, missing)
        return ItemValues(
            mean, self._chances(passed, rows), self._chances(passed + missing, rows), rows, missing
        )

    def _chances(self, passed: Ints, tries: Ints) -> Floats:
        base = int(tries.max(initial=0)) + 1
        keys, items = distinct(passed * base + tries)
        cases = (divmod(key, base) for key in keys.tolist())
        return np.array([self.chance(self.k, c, r) if r >= self.k else np.nan for c, r in cases])[items.index]


def confidence_errors(columns: Columns, outcome: str) -> Floats:
    """Each row's outcome minus its confidence. An observed outcome with no confidence is ABSENT."""
    assert columns.confidence is not None
    values = columns.values(outcome)
    applies = np.isnan(values) | ((values != ABSENT) & ~np.isnan(columns.confidence))
    return np.where(applies, values - columns.confidence, ABSENT)
