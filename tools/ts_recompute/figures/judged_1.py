"""`judge_corrected/1`, which only version 1 uses. It took a missing label for no label."""

from __future__ import annotations

from collections.abc import Iterator
from math import hypot
from typing import NamedTuple

from ..formulas.spans import UNIT, Parameters, Span
from ..formulas.wilson import Proportion
from ..pack import Pack, Rows
from .base import Choices, Metric
from .judged import CorrectedRate, entries_for, mixed


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    yield from (EarlierCorrectedRate(pack, choices, entry) for entry in entries_for(pack, choices))


class Corrected(NamedTuple):
    method: str
    judge: Proportion | None
    passed: Proportion | None
    failed: Proportion | None
    unjudged: Proportion | None

    def limits(self, m: float) -> Span:
        if not self.judge:
            return UNIT
        q = self.judge.p_low
        a, b = self.passed.p_low if self.passed else 1, self.failed.p_low if self.failed else 0
        point = mixed(q, a, b)
        for_q = self.judge.limits(m)
        for_a, for_b = (rate.limits(m) if rate else UNIT for rate in (self.passed, self.failed))
        moves = [(a - b) * (limit - q) for limit in for_q]
        low = max(0, point - hypot(q * (a - for_a.low), (1 - q) * (b - for_b.low), min(moves)))
        high = min(1, point + hypot(q * (for_a.high - a), (1 - q) * (for_b.high - b), max(moves)))
        judged = 1 - self.unjudged.limits(m).high if self.unjudged else 1.0
        return Span(judged * low, 1 - judged * (1 - high))

    def whole_range(self) -> Span:
        return UNIT

    def filled_range(self, point: float | None) -> Span:
        share = self.unjudged.p_low if self.unjudged else 0
        return UNIT if point is None else Span(point * (1 - share), point * (1 - share) + share)


class EarlierCorrectedRate(CorrectedRate):
    def parameters(self, rows: Rows) -> tuple[Parameters, int]:
        def rate(by_row: dict[int, bool]) -> Proportion | None:
            return self.rate(by_row) if by_row else None

        verdicts, labels = self.verdicts, self.labels
        judged = {row: verdicts[row] for row in rows if verdicts[row] is not None}
        labelled = [row for row in judged if isinstance(labels[row], bool)]
        parameters = Corrected(
            "corrected",
            judge=rate(judged),
            passed=rate({row: labels[row] for row in labelled if judged[row]}),
            failed=rate({row: labels[row] for row in labelled if not judged[row]}),
            unjudged=rate({row: row not in judged for row in rows}) if len(judged) < len(rows) else None,
        )
        return parameters, len(rows) - len(judged)
