"""What the figures share that are the mean of a value for each item. A subclass gives that value."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, ClassVar

from msgspec.structs import replace

from ts_figures.figure import Figure
from ts_format.records.estimates import Estimate, Kind, Parameters, Proportion, Range, StretchedT
from ts_stats import limits, sample_size
from ts_stats.arithmetic import EVERYTHING, Interval, between

if TYPE_CHECKING:
    from ts_figures.contrast import Contrast
    from ts_rows.cells import Keys
    from ts_rows.groups import Mask
    from ts_rows.means import RowValues
    from ts_rows.packs import Pack
    from ts_rows.pairing import Layout
    from ts_rows.samples import Sample


class Mean(Figure, frozen=True, kw_only=True):
    has_difference: ClassVar = True

    def row_values(self, pack: Pack) -> RowValues:
        raise NotImplementedError

    def estimates(self, sample: Sample, key_sets: Sequence[Keys], m: float) -> Iterator[Estimate]:
        pack = sample.packs[self.pack_id]
        values = self.row_values(pack)
        for cells in map(pack.cells, key_sets):
            passes = values.passes(cells) or [None] * len(cells.strata)
            each_cell = zip(cells.strata, passes, *values.fit(cells), strict=True)
            yield from self.written(method_of(self.range), each_cell, partial(limits_of, m=m))

    def counted(self, pack: Pack) -> Mask:
        return self.row_values(pack).counted

    def contrasts(self, sides: Sequence[Pack], layouts: Sequence[Layout]) -> Iterator[Contrast]:
        return self.contrasts_among(layouts)

    def contrasts_among(self, layouts: Iterable[Layout]) -> Iterator[Contrast]:
        from ts_figures.mean_differences import MeanContrast

        values_of = lru_cache(None)(self.row_values)
        return (MeanContrast(self, layout, [*map(values_of, layout.packs)]) for layout in layouts)

    @classmethod
    def stored_range(cls, estimate: Estimate) -> Range:
        return estimate.parameters.range if isinstance(estimate.parameters, Proportion) else (None, None)

    def limits(self, estimate: Estimate, m: float) -> Interval:
        return limits_of(estimate.parameters, m)

    def filled_with_missing(self, estimate: Estimate) -> Interval:
        parameters = estimate.parameters
        return filled_proportion(parameters) if isinstance(parameters, Proportion) else EVERYTHING

    def at_worst(self, estimate: Estimate, higher_is_better: bool) -> Estimate | None:
        if not isinstance(both := estimate.parameters, Proportion):
            return None
        p, n = (both.p_low, both.n_low) if higher_is_better else (both.p_high, both.n_high)
        worst = replace(both, p_low=p, n_low=n, p_high=p, n_high=n)
        if estimate.method != "wilson/1":
            worst = narrowest(worst, estimate.n, estimate.rows, estimate.kind)
        return replace(estimate, parameters=worst)

    def caveat(self, whole: Estimate) -> str | None:
        if not isinstance(parameters := whole.parameters, StretchedT):
            return None
        if whole.missing:
            return "missing_without_range"
        return "no_limits" if (whole.low, whole.high) == (parameters.floor, parameters.ceiling) else None


def method_of(bounds: Range) -> str:
    return "stretched_t/1" if None in bounds else "wilson/2"


def limits_of(parameters: Parameters | None, m: float = 1) -> Interval:
    """The versions of `wilson` differ only in how the parameters were found."""
    if isinstance(parameters, Proportion):
        bottom, top = parameters.range
        n_low, n_high = (m > 1 and parameters.least) or (parameters.n_low, parameters.n_high)
        return Interval(
            bottom + (top - bottom) * limits.lower(parameters.p_low, n_low, m),
            min(bottom + (top - bottom) * limits.upper(parameters.p_high, n_high, m), top),
        )
    if not isinstance(parameters, StretchedT):
        return EVERYTHING
    floor, ceiling = between(parameters.floor, parameters.ceiling)
    low, high = limits.stretched_t(parameters.mean, parameters.units, parameters.squares, parameters.cubes, m)
    return Interval(max(low, floor), min(high, ceiling))


def narrowest(both: Proportion, items: int, rows: int, kind: Kind) -> Proportion:
    """With the largest sizes that so many items could have, so that a loss cannot blur what they show."""
    most = rows if kind == "rate" else math.inf
    n_low, n_high = (min(sample_size.of_items(p, items, 0), most) for p in (both.p_low, 1 - both.p_high))
    return replace(both, n_low=n_low, n_high=n_high, least=None)


def filled_proportion(parameters: Proportion) -> Interval:
    bottom, top = parameters.range
    return Interval(bottom + (top - bottom) * parameters.p_low, bottom + (top - bottom) * parameters.p_high)
