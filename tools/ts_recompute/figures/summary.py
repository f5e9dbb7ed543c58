"""The numbers of a pack that reports no rows."""

from __future__ import annotations

from collections.abc import Iterator

from ..formulas.spans import mean
from ..pack import Pack
from ..records import Stratum
from .base import Choices, Measure, Metric, Name


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for name in {name for values in pack.summaries for name in values}:
        yield Summary(pack, Name(name, "summary", name, "summary_only"))


class Summary(Metric):
    method = "summary_only/1"

    def caveat(self, whole: Measure) -> str:
        return "summary_only"

    def measure(self, stratum: Stratum) -> Measure:
        lines = self.pack.summaries
        reported = [values[self.name] for values in lines if self.name in values]
        return Measure(mean(reported), None, n=0, rows=len(lines), missing=len(lines) - len(reported))
