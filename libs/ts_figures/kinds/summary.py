"""A number that a pack reports without rows. Nobody can check it, and it has no interval."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from ts_figures.figure import Figure, InCell
from ts_figures.outline import Outline
from ts_format.records.estimates import Estimate, Range
from ts_stats.arithmetic import EVERYTHING

if TYPE_CHECKING:
    from ts_rows.cells import Keys
    from ts_rows.samples import Sample


class Summary(Figure, frozen=True, kw_only=True):
    figure: ClassVar = "summary"
    kind: ClassVar = "summary_only"
    derived: ClassVar = False

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        return (cls.like(pack, each, range=(each.min, each.max)) for each in pack.summaries.values())

    def estimates(self, sample: Sample, key_sets: Sequence[Keys], m: float) -> Iterator[Estimate]:
        summaries = sample.packs[self.pack_id].summaries
        reported = [summary.values[self.of] for summary in summaries if self.of in summary.values]
        point = math.fsum(value / len(reported) for value in reported)
        whole: InCell = {}, None, 0, len(summaries), len(summaries) - len(reported), None, point, None
        return self.written("summary_only/1", [whole], lambda _: EVERYTHING)

    @classmethod
    def stored_range(cls, estimate: Estimate) -> Range:
        return None, None

    def limits(self, estimate: Estimate, m: float) -> None:
        return None

    def caveat(self, whole: Estimate) -> str:
        return "summary_only"
