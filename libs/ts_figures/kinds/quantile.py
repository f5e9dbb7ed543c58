"""A quantile of a score's single rows, such as the 95th percentile of latency."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ts_core import cli
from ts_figures import of_mean
from ts_figures.figure import Figure, InCell, unknown_names
from ts_figures.outline import Outline
from ts_format.records import plan
from ts_format.records.estimates import Estimate, Options, OrderStatistics, Parameters, Range
from ts_stats.arithmetic import Interval, between

if TYPE_CHECKING:
    from ts_rows.cells import Keys
    from ts_rows.samples import Sample

TIMES = (1, 2, 4, 16, 256, 65536)
"""The limits are values of the rows, so they are stored for these multiples of m."""


class Quantile(Figure, frozen=True, kw_only=True):
    figure: ClassVar = "quantile"
    kind: ClassVar = "score"
    shown_by_stratum: ClassVar = False
    is_mean: ClassVar = False

    @classmethod
    def read_options(cls, args: cli.Args) -> dict[str, Any]:
        asked = sorted(set(map(_parse, args.values("--quantile"))))
        return {"quantile": [plan.Quantile(score=score, q=q) for score, q in asked]}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterator[str]:
        scores = dict.fromkeys(each.score for each in options.quantile)
        return unknown_names("--quantile", "score", scores, (pack.scores for pack in packs))

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        figures = [
            cls.like(pack, score, arguments={"q": asked.q}, range=(score.min, score.max))
            for asked in (*pack.options.quantile, *pack.analysis.quantile)
            if (score := pack.scores.get(asked.score))
        ]
        return iter({figure.name: figure for figure in figures}.values())

    @property
    def name(self) -> str:
        return f"p{100 * float(self.arguments['q']):.10g}({self.of})"

    @property
    def whole_range(self) -> Interval:
        """Unlike a mean, a quantile is bounded by one end of a range."""
        return between(*self.range)

    def estimates(self, sample: Sample, key_sets: Sequence[Keys], m: float) -> Iterator[Estimate]:
        import numpy as np

        from ts_rows import order_statistics, weighted

        pack = sample.pack(self.pack_id)
        by_row = of_mean.mean_behind(self, "score", self.range).row_values(pack).by_row
        values = weighted.Values(np.broadcast_to(0.0, len(by_row)), by_row)
        for cells in map(pack.cells, key_sets):
            rows = weighted.counted(values, cells)
            found = order_statistics.quantiles(
                rows, cells.frame, float(self.arguments["q"]), [m * times for times in TIMES]
            )
            each_cell: list[InCell] = [
                (
                    stratum,
                    None,
                    n,
                    count,
                    missing,
                    clusters,
                    each.point,
                    self._stored(m, each.filled, each.limits),
                )
                for stratum, n, count, missing, clusters, each in zip(
                    cells.strata, *weighted.counts([rows], cells.frame), found, strict=True
                )
            ]
            yield from self.written("woodruff/1", each_cell, partial(self._limits, m=m))

    def _stored(self, m: float, filled: Interval, limits: Sequence[Interval]) -> OrderStatistics:
        bottom, top = self.whole_range
        first, *rest = (
            Interval(max(low, bottom), min(high, top)).written() for low, high in (filled, *limits)
        )
        return OrderStatistics(range=self.range, m=m, filled=first, limits=tuple(rest))

    @classmethod
    def stored_range(cls, estimate: Estimate) -> Range:
        return found.range if isinstance(found := estimate.parameters, OrderStatistics) else (None, None)

    def limits(self, estimate: Estimate, m: float) -> Interval:
        return self._limits(estimate.parameters, m)

    def _limits(self, stored: Parameters | None, m: float) -> Interval:
        """Those stored for the least m that is enough."""
        if isinstance(stored, OrderStatistics):
            for times, limits in zip(TIMES, stored.limits, strict=False):
                if m <= stored.m * times:
                    return between(*limits)
        return self.whole_range

    def filled_with_missing(self, estimate: Estimate) -> Interval:
        stored = estimate.parameters
        return between(*stored.filled) if isinstance(stored, OrderStatistics) else self.whole_range

    def caveat(self, whole: Estimate) -> str | None:
        return "too_few_for_quantile" if None in (whole.low, whole.high) else None


def _parse(text: str) -> tuple[str, float]:
    score, _, number = text.rpartition("=")
    try:
        q = float(number)
    except ValueError:
        q = math.nan
    if not score or not 0 < q < 1:
        cli.misuse(f"--quantile takes SCORE=Q with Q between 0 and 1, such as latency_s=0.95, not {text!r}")
    return score, q
