"""A judge's pass rate, corrected by people's labels."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from math import hypot
from typing import NamedTuple

from ..bundle import ESTIMATES
from ..findings import ABSENT, require
from ..formulas.spans import UNIT, Parameters, Span, mean
from ..formulas.wilson import Cluster, Proportion, Wilson, two_sided
from ..pack import Pack, Rows
from ..records import Judged, Stratum
from ..rows import grouped, pick, present
from .base import Choices, Measure, Metric, Name, distinct
from .influenced import Samples, both_counted
from .kappa import Kappa


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for entry in entries_for(pack, choices):
        yield (rate := CorrectedRate(pack, choices, entry))
        name = Name(f"kappa({entry.judge})", "judge_kappa", entry.judge, "score", rate.arguments)
        yield Kappa(Samples(pack, both_counted(rate.labels, rate.verdicts)), name, classes=[False, True])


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
        for_q, for_a, for_b, lows, highs = judge.limits(m), passed.limits(m), failed.limits(m), [], []
        slopes = passed.p_low - failed.p_high, passed.p_high - failed.p_low
        for q in judge.p_low, judge.p_high:
            moves = [slope * (limit - q) for slope in slopes for limit in for_q]
            a, b = passed.p_low, failed.p_low
            lows.append(mixed(q, a, b) - hypot(q * (a - for_a.low), (1 - q) * (b - for_b.low), min(moves)))
            a, b = passed.p_high, failed.p_high
            highs.append(mixed(q, a, b) + hypot(q * (for_a.high - a), (1 - q) * (for_b.high - b), max(moves)))
        return Span(max(0.0, min(lows)), min(1.0, max(highs)))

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
        judge = self.rate({row: verdicts[row] for row in rows})
        parameters = Corrected(
            "corrected_with_missing", judge, self.among(rows, True), self.among(rows, False)
        )
        return parameters, sum(verdicts[row] is None or labels[row] is None for row in rows)

    def among(self, rows: Rows, verdict: bool) -> Proportion:
        """The human pass rate. An item with no verdict joins only the side that it is bad for."""
        labels = self.labels
        possible = [
            row for row in rows if labels[row] is not ABSENT and self.verdicts[row] in (verdict, None)
        ]
        sure = {row for row in possible if self.verdicts[row] is verdict}
        lower = {row: labels[row] is True for row in possible if row in sure or labels[row] is not True}
        upper = {row: labels[row] is not False for row in possible if row in sure or labels[row] is not False}
        rate = two_sided(self.rate(lower), self.rate(upper))
        if (clusters := self.pack.clusters(pick(self.pack.ids, possible))) is None:
            return rate

        def counted(its: list[int]) -> Cluster:
            of_sure, of_all = [labels[row] for row in its if row in sure], pick(labels, its)
            may_pass, may_fail = len(its) - of_all.count(False), len(its) - of_all.count(True)
            return Cluster(
                len(of_sure), len(its), of_sure.count(True), of_sure.count(False), may_pass, may_fail
            )

        for_low, for_high = self.wilson.caps(list(map(counted, grouped(clusters, possible).values())))
        return rate._replace(n_low=min(rate.n_low, for_low), n_high=min(rate.n_high, for_high))

    def rate(self, by_row: Mapping[int, bool | None]) -> Proportion:
        lows, highs = ([float(end if y is None else y) for y in by_row.values()] for end in UNIT)
        clusters = self.pack.clusters(pick(self.pack.ids, by_row))
        return self.wilson.proportion(lows, highs, UNIT, clusters, cap=len(by_row))
