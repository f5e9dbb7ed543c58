"""How far apart the strata of one key are: the largest gap, and the smallest ratio."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from msgspec.structs import replace

from ts_core import cli
from ts_figures import of_mean, outline
from ts_figures.figure import Figure, InCell
from ts_figures.mean import Mean, filled_proportion, limits_of, narrowest
from ts_figures.outline import Outline
from ts_format.records.estimates import UNSET, Estimate, Kind, OneStratum, Options, Proportion, Range, Strata
from ts_format.records.plan import Gap
from ts_stats import gaps
from ts_stats.arithmetic import Interval, negate

if TYPE_CHECKING:
    from ts_rows.cells import Keys
    from ts_rows.packs import Pack
    from ts_rows.samples import Sample

Counts = tuple[int, int, int]
"""Items, rows and missing rows."""


class Disparity(Figure, frozen=True, kw_only=True):
    """Both kinds come from the least contrast, a - b or a / b, among the ordered pairs of strata."""

    has_cells: ClassVar = False
    is_mean: ClassVar = False
    follows_direction: ClassVar = False
    contrast: ClassVar[gaps.Contrast]

    of_kind: Kind = "rate"
    of_range: Range = (0.0, 1.0)

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        asked = {key: Gap(by=key) for key in pack.options.gap} | pack.analysis.gaps
        for key in asked.keys() & set(pack.keys):
            for mean in of_mean.bounded_means(pack):
                if bounds := cls.range_for(mean):
                    yield cls(
                        pack_id=pack.id,
                        of=mean.of,
                        arguments={"by": key, "min_n": asked[key].min_n},
                        range=bounds,
                        higher_is_better=cls.contrast is gaps.RATIO,
                        depends_on_load=mean.depends_on_load,
                        of_kind=mean.kind,
                        of_range=mean.range,
                    )

    @classmethod
    def range_for(cls, mean: Mean) -> Range | None:
        """None if that mean has no such figure."""
        raise NotImplementedError

    @property
    def key(self) -> str:
        return str(self.arguments["by"])

    @property
    def name(self) -> str:
        return f"{self.figure}({self.of} by {self.key})"

    @property
    def title(self) -> str:
        return f"{self.figure.replace('_', ' ')} in {self.of}, by {self.key}"

    def estimates(self, sample: Sample, key_sets: Sequence[Keys], m: float) -> Iterator[Estimate]:
        strata, counts = self._strata(sample.pack(self.pack_id))
        points = [cell.point for cell in self._eligible(strata) if cell.point is not None]
        least = self.contrast.between(min(points), max(points)) if len(points) > 1 else None
        point = None if least is None else self._mapped(least, least).low
        whole: InCell = {}, None, *counts, None, point, strata
        return self.written("extremes/1", [whole], partial(self._limits, m=m))

    def _strata(self, pack: Pack) -> tuple[Strata, Counts]:
        mean = of_mean.mean_behind(self, self.of_kind, self.of_range)
        strata, counts = pack.once((Disparity, self.of, self.key), partial(_strata_of, pack, mean, self.key))
        return replace(strata, range=self.whole_range), counts

    def has_seen_all(self, pack: Pack) -> bool:
        figure = next(each for each in self.in_pack(outline.from_rows(pack)) if each.name == self.name)
        taking_part = {cell.value for cell in self._eligible(figure._strata(pack)[0])}
        return all(item.stratum.get(self.key, UNSET) in taking_part for item in pack.not_due)

    @classmethod
    def stored_range(cls, estimate: Estimate) -> Range:
        return found.range if isinstance(found := estimate.parameters, Strata) else (None, None)

    def limits(self, estimate: Estimate, m: float) -> Interval:
        return (
            self._limits(found, m) if isinstance(found := estimate.parameters, Strata) else self.whole_range
        )

    def _limits(self, strata: Strata, m: float) -> Interval:
        """Any unlucky pair can drag the optimistic limit, so that one must hold for all pairs together."""
        eligible, contrast = self._eligible(strata), self.contrast
        if len(eligible) < 2 or _has_unplaced(strata.cells):
            return self.whole_range
        low = contrast.lowest_low(_ends(eligible, m), strata.shared)
        high = contrast.lowest_high(_ends(eligible, m * math.comb(len(eligible), 2)), strata.shared)
        if len(eligible) < len(strata.cells):
            # A small stratum that is shown to stand apart blocks a pass. No missing value may hide that.
            apart = _ends([*map(self._apart, strata.cells)], m * math.comb(len(strata.cells), 2))
            low = min(low, contrast.lowest_high(apart, strata.shared))
        return self._mapped(low if strata.complete else -math.inf, high)

    def _apart(self, cell: OneStratum) -> OneStratum:
        """With its missing values where they would part it from the others."""
        if not cell.missing:
            return cell
        both = cell.parameters
        swapped = replace(both, p_low=both.p_high, p_high=both.p_low)
        return replace(cell, parameters=narrowest(swapped, cell.n, cell.rows, self.of_kind))

    def filled(self, estimate: Estimate) -> Interval:
        strata = estimate.parameters
        if (
            not isinstance(strata, Strata)
            or len(eligible := self._eligible(strata)) < 2
            or _has_unplaced(strata.cells)
        ):
            return self.whole_range
        every, some = (
            [gaps.ends(filled, filled) for filled in (filled_proportion(cell.parameters) for cell in cells)]
            for cells in (strata.cells, eligible)
        )
        low = self.contrast.lowest_low(every, True) if strata.complete else -math.inf
        return self._mapped(low, self.contrast.lowest_high(some, True))

    def _eligible(self, strata: Strata) -> list[OneStratum]:
        return [cell for cell in strata.cells if cell.n >= int(self.arguments["min_n"])]

    def _mapped(self, low: float, high: float) -> Interval:
        """From the least contrast to the figure."""
        bottom, top = self.whole_range
        ends = Interval(low, high) if self.contrast is gaps.RATIO else negate(Interval(low, high))
        return Interval(*(min(max(bottom, end), top) for end in ends))


class LargestGap(Disparity, frozen=True, kw_only=True):
    figure: ClassVar = "largest_gap"
    contrast: ClassVar = gaps.GAP

    @classmethod
    def read_options(cls, args: cli.Args) -> dict[str, Any]:
        return {"gap": sorted(set(args.values("--gap")))}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterator[str]:
        return (fault for key in options.gap for fault in of_mean.key_faults("--gap", key, packs))

    @classmethod
    def range_for(cls, mean: Mean) -> Range:
        return 0.0, mean.difference_range.high

    def described(self) -> dict[str, Any]:
        return super().described() | {"kind": self.of_kind}

    def caveat(self, whole: Estimate) -> str | None:
        strata = whole.parameters
        if not isinstance(strata, Strata) or not strata.complete:
            return "unseen_strata"
        return "small_strata" if len(self._eligible(strata)) < max(len(strata.cells), 2) else None


class SmallestRatio(Disparity, frozen=True, kw_only=True):
    figure: ClassVar = "smallest_ratio"
    kind: ClassVar = "score"
    contrast: ClassVar = gaps.RATIO

    @classmethod
    def range_for(cls, mean: Mean) -> Range | None:
        return (0.0, 1.0) if mean.whole_range.low >= 0 else None


def _strata_of(pack: Pack, mean: Mean, key: str) -> tuple[Strata, Counts]:
    cells, values = pack.cells((key,)), mean.row_values(pack)
    fit = values.fit(cells)
    each = zip(cells.values, fit.n, fit.rows, fit.missing, fit.points, fit.parameters, strict=True)
    found = tuple(
        OneStratum(value=value, n=n, rows=rows, missing=missing, point=point, parameters=parameters)
        for (value,), n, rows, missing, point, parameters in each
        if n and isinstance(parameters, Proportion)
    )
    absent = set(pack.declared_values.get(key, ())) - {cell.value for cell in found}
    items = int((pack.columns.items.tally(values.counted) > 0).sum())
    strata = Strata(
        range=mean.whole_range,
        cells=found,
        shared=cells.overlap(pack.columns),
        complete=not (absent or _has_unplaced(found)),
    )
    return strata, (items, sum(fit.rows), sum(fit.missing))


def _has_unplaced(cells: Sequence[OneStratum]) -> bool:
    """A row that was lost with its stratum could have been in any."""
    return any(cell.missing for cell in cells if cell.value == UNSET)


def _ends(cells: Sequence[OneStratum], m: float) -> list[gaps.Ends]:
    return [gaps.ends(filled_proportion(cell.parameters), limits_of(cell.parameters, m)) for cell in cells]
