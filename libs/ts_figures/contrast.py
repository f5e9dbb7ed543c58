"""B minus A in the cells of a layout: paired by item where the sides share items, and otherwise not."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from ts_figures.figure import Figure
from ts_format.records.estimates import Difference
from ts_rows.groups import Mask
from ts_rows.pairing import Layout
from ts_stats import arithmetic
from ts_stats.arithmetic import EVERYTHING, Interval


class Fitted(NamedTuple):
    """One side's figure in a cell, or their difference. `filled` has the points of the two fillings."""

    n: int
    missing: int
    point: float | None
    filled: Interval
    limits: Interval


class Contrast:
    """One figure's differences. `applies` marks each side's members that count, and `sizes` counts them."""

    def __init__(self, figure: Figure, method: str, layout: Layout, applies: Sequence[Mask]) -> None:
        self.layout, self.applies = layout, applies
        self.sizes = [
            side.frame.cells.tally(own).tolist() for side, own in zip(layout.sides, applies, strict=True)
        ]
        self._described: dict[str, Any] = figure.described() | {"interval_method": method}
        self._is_bounded = figure.whole_range != EVERYTHING

    def paired(self, cell: int, m: float) -> Fitted:
        """On the shared items."""
        raise NotImplementedError

    def paired_points(self, cell: int) -> Sequence[float | None]:
        """Each side's, on the shared items."""
        raise NotImplementedError

    def alone(self, cell: int, m: float) -> list[Fitted]:
        raise NotImplementedError

    def gained_and_lost(self, cell: int) -> tuple[int | None, int | None]:
        return None, None

    def at(self, cell: int, m: float) -> Difference:
        found = self.bare(cell, m)
        paired = found.method == "paired"
        a, b = self.paired_points(cell) if paired else (side.point for side in self.alone(cell, m))
        gained, lost = self.gained_and_lost(cell)
        return replace(found, a=a, b=b, gained=gained, lost=lost)

    def bare(self, cell: int, m: float) -> Difference:
        """Without each side's point and the items that moved, which a ranking has no use for."""
        method: Literal["paired", "unpaired", "shared_clusters"] = "paired"
        found = self.paired(cell, m)
        if not (shared := found.n):
            method = "shared_clusters" if self._shares_clusters[cell] else "unpaired"
            before, after = self.alone(cell, m)
            found = _unpaired(before, after, method == "unpaired")
        filled = found.filled if self._is_bounded else EVERYTHING
        if found.point is not None and not found.missing:
            filled = Interval(found.point, found.point)
        (low, high), (filled_low, filled_high) = found.limits.written(), filled.written()
        return Difference(
            **self._described,
            stratum=dict(zip(self.layout.keys, self.layout.values[cell], strict=True)),
            method=method,
            m=m,
            n=found.n,
            missing=found.missing,
            only_a=self.sizes[0][cell] - shared,
            only_b=self.sizes[1][cell] - shared,
            gained=None,
            lost=None,
            a=None,
            b=None,
            point=found.point,
            low=low,
            high=high,
            filled_low=filled_low,
            filled_high=filled_high,
        )

    @cached_property
    def _shares_clusters(self) -> Mask:
        return self.layout.shares_clusters(self.applies)


def _unpaired(a: Fitted, b: Fitted, independent: bool) -> Fitted:
    if EVERYTHING in (a.filled, b.filled):
        limits = EVERYTHING
    elif independent:
        limits = arithmetic.independent_difference(b.filled, b.limits, a.filled, a.limits)
    else:
        limits = arithmetic.subtract(b.limits, a.limits)
    point = None if a.point is None or b.point is None else b.point - a.point
    return Fitted(a.n + b.n, a.missing + b.missing, point, arithmetic.subtract(b.filled, a.filled), limits)
