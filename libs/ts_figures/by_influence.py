"""What the figures share that are a formula over weighted rows. A subclass gives the formula."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from ts_figures import mean
from ts_figures.figure import Figure
from ts_format.records.estimates import ByInfluence, Estimate, Parameters, Range
from ts_stats.arithmetic import EVERYTHING, Interval

if TYPE_CHECKING:
    from ts_figures.contrast import Contrast
    from ts_rows.cells import Keys
    from ts_rows.frames import Fit
    from ts_rows.groups import Mask
    from ts_rows.packs import Pack
    from ts_rows.pairing import Layout
    from ts_rows.samples import Sample
    from ts_rows.weighted import Formula, Values

METHOD = "influence/1"


class FormulaInput(NamedTuple):
    """A formula with each pack's values for it. Figures that share one are worked out together."""

    formula: Formula
    values: list[Values]


class Influenced(Figure, frozen=True, kw_only=True):
    has_difference: ClassVar = True
    is_mean: ClassVar = False

    @property
    def family(self) -> Hashable:
        """The same for all the figures that one formula gives."""
        return self.name

    def source(self, packs: Sequence[Pack]) -> FormulaInput:
        """For one pack, or for the two sides of a difference."""
        raise NotImplementedError

    def place(self, formula: Formula) -> int:
        """Which of the formula's figures this is."""
        return 0

    def estimates(self, sample: Sample, key_sets: Sequence[Keys], m: float) -> Iterator[Estimate]:
        from ts_rows import weighted

        pack = sample.pack(self.pack_id)
        formula, (values,) = pack.once(self.family, partial(self.source, [pack]))

        def fit(keys: Keys) -> Fit[ByInfluence]:
            cells = pack.cells(keys)
            return weighted.fit(formula, weighted.counted(values, cells), cells.frame)

        own = slice(self.place(formula), None, len(formula.ranges))
        for keys in key_sets:
            n, rows, missing, clusters, points, parameters = pack.once(
                (self.family, keys), partial(fit, keys)
            )
            counts = pack.cells(keys).strata, [None] * len(n), n, rows, missing, clusters
            each_cell = zip(*counts, points[own], parameters[own], strict=True)
            yield from self.written(METHOD, each_cell, partial(limits_of, m=m))

    def contrasts(self, sides: Sequence[Pack], layouts: Sequence[Layout]) -> Iterator[Contrast]:
        from ts_figures.influence_differences import Family, InfluenceContrast

        source = sides[1].once((self.family, sides[0]), partial(self.source, sides))
        for layout in layouts:
            family = sides[1].once((self.family, layout), partial(Family, source, layout))
            yield InfluenceContrast(self, family, self.place(source.formula))

    def counted(self, pack: Pack) -> Mask:
        return self.source([pack]).values[0].counted

    def contrasts_among(self, layouts: Iterable[Layout]) -> Iterator[Contrast]:
        """Nothing is kept for other figures, since there may be thousands of pairs."""
        from ts_figures.influence_differences import Family, InfluenceContrast

        for layout in layouts:
            source = self.source(layout.packs)
            yield InfluenceContrast(self, Family(source, layout), self.place(source.formula))

    @classmethod
    def stored_range(cls, estimate: Estimate) -> Range:
        return both.items.range if isinstance(both := estimate.parameters, ByInfluence) else (None, None)

    def limits(self, estimate: Estimate, m: float) -> Interval:
        return limits_of(estimate.parameters, m)

    def filled_with_missing(self, estimate: Estimate) -> Interval:
        both = estimate.parameters
        return mean.filled_proportion(both.items) if isinstance(both, ByInfluence) else EVERYTHING


def limits_of(parameters: Parameters | None, m: float = 1) -> Interval:
    """The outer of the limits by items and by clusters."""
    if not isinstance(parameters, ByInfluence):
        return EVERYTHING
    found = [mean.limits_of(each, m) for each in (parameters.items, parameters.clusters) if each]
    return Interval(min(each.low for each in found), max(each.high for each in found))
