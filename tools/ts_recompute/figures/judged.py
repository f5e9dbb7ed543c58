"""A judge's pass rate, corrected by people's labels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from math import hypot
from typing import NamedTuple

from ..bundle import ESTIMATES
from ..findings import ABSENT, require
from ..formulas.spans import UNIT, Parameters, Span, mean
from ..formulas.wilson import Proportion, Wilson
from ..pack import Pack, Rows
from ..records import Judged, Stratum
from ..rows import pick, present
from .base import Choices, Measure, Metric, Name, distinct
from .influenced import Samples
from .kappa import Kappa


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for entry in entries_for(pack, choices):
        yield (rate := CorrectedRate(pack, choices, entry))
        pairs = [ABSENT if ABSENT in pair else pair for pair in zip(rate.labels, rate.verdicts)]
        name = Name(f"kappa({entry.judge})", "judge_kappa", entry.judge, "score", rate.arguments)
        yield Kappa(Samples(pack, pairs), name, classes=[False, True])


def entries_for(pack: Pack, choices: Choices) -> Iterable[Judged]:
    """The first for each outcome."""
    return {
        entry.judge: entry for entry in reversed(choices.asked.judged) if pack.is_judged_by(entry)
    }.values()


class Corrected(NamedTuple):
    method: str
    judge: Proportion
    passed: Proportion
    failed: Proportion

    def limits(self, m: float) -> Span:
        judge, passed, failed = self.judge, self.passed, self.failed
        for_a, for_b, lows, highs = passed.limits(m), failed.limits(m), [], []
        for q, n in (judge.p_low, judge.n_low), (judge.p_high, judge.n_high):
            for_q = judge._replace(p_low=q, n_low=n, p_high=q, n_high=n).limits(m)
            a, b = passed.p_low, failed.p_low
            move = min(slope * (limit - q) for slope in self.slopes(a, b) for limit in for_q)
            lows.append(mixed(q, a, b) - hypot(q * (a - for_a.low), (1 - q) * (b - for_b.low), move))
            a, b = passed.p_high, failed.p_high
            move = max(slope * (limit - q) for slope in self.slopes(a, b) for limit in for_q)
            highs.append(mixed(q, a, b) + hypot(q * (for_a.high - a), (1 - q) * (for_b.high - b), move))
        return Span(max(0.0, min(lows)), min(1.0, max(highs)))

    def slopes(self, a: float, b: float) -> list[float]:
        return [a - b]

    def whole_range(self) -> Span:
        return UNIT

    def filled_range(self, point: float | None) -> Span:
        rates = self.judge.p_low, self.judge.p_high
        low = min(mixed(q, self.passed.p_low, self.failed.p_low) for q in rates)
        return Span(low, max(mixed(q, self.passed.p_high, self.failed.p_high) for q in rates))


def mixed(q: float, a: float, b: float) -> float:
    """From the judge's pass rate, and the human pass rates among the items that it passed and failed."""
    return q * a + (1 - q) * b


class CorrectedRate(Metric):
    """There is one replicate here, so each row is an item."""

    def __init__(self, pack: Pack, choices: Choices, entry: Judged) -> None:
        name = Name(f"corrected({entry.judge})", "corrected", entry.judge, arguments={"human": entry.human})
        super().__init__(pack, name)
        self.method, self.wilson = choices.methods.judge_corrected, Wilson(choices.methods.wilson)
        self.verdicts, self.labels = pack.values("outcome", entry.judge), pack.values("outcome", entry.human)
        if entry.labels:
            require(entry in choices.frozen.judged, ESTIMATES, "only a plan can ask for people's labels")
            self.labels, self.arguments["labels"] = choices.people.column(pack, entry.human), entry.labels

    def caveat(self, whole: Measure) -> str | None:
        if "labels" in self.arguments:
            return "labels_missing" if whole.missing else None
        return "labels_assumed_random"

    def measure(self, stratum: Stratum) -> Measure:
        rows = [row for row in self.pack.rows_in(stratum) if self.verdicts[row] is not ABSENT]
        parameters, missing = self.parameters(rows)
        clusters = self.pack.clusters(pick(self.pack.ids, rows))
        return Measure(self.point(rows), parameters, len(rows), len(rows), missing, distinct(clusters))

    def point(self, rows: Rows) -> float | None:
        """A verdict with no labels is taken at its word."""
        if not (verdicts := present(pick(self.verdicts, rows))):
            return None
        a, b = (
            mean(present(self.labels[row] for row in rows if self.verdicts[row] is verdict) or [verdict])
            for verdict in (True, False)
        )
        return mixed(mean(verdicts), a, b)

    def parameters(self, rows: Rows) -> tuple[Parameters, int]:
        """With the number of items that are missing."""
        verdicts, labels = self.verdicts, self.labels
        lower = {row: verdicts[row] is True for row in rows}
        upper = {row: verdicts[row] is not False for row in rows}
        passed, failed = self.among(rows, True), self.among(rows, False)
        parameters = Corrected("corrected_with_missing", self.rate(lower, upper), passed, failed)
        if (clusters := self.pack.clusters(pick(self.pack.ids, rows))) is not None:
            from .judged_clusters import with_clusters

            parameters = with_clusters(parameters, clusters, pick(verdicts, rows), pick(labels, rows))
        return parameters, sum(verdicts[row] is None or labels[row] is None for row in rows)

    def among(self, rows: Rows, verdict: bool) -> Proportion:
        """The human pass rate. An item with no verdict joins only the side that it is bad for."""
        lower, upper = {}, {}
        for row in rows:
            given, label = self.verdicts[row], self.labels[row]
            if label is not ABSENT and given in (verdict, None):
                if given is not None or label is not True:
                    lower[row] = label is True
                if given is not None or label is not False:
                    upper[row] = label is not False
        return self.rate(lower, upper)

    def rate(self, lower: dict[int, bool], upper: dict[int, bool]) -> Proportion:
        """Each side from its own outcomes, which are given by row."""

        def alone(by_row: dict[int, bool]) -> Proportion:
            values = list(map(float, by_row.values()))
            clusters = self.pack.clusters(pick(self.pack.ids, by_row))
            return self.wilson.proportion(values, values, UNIT, clusters, cap=len(values))

        high = alone(upper)
        return alone(lower)._replace(p_high=high.p_high, n_high=high.n_high)
