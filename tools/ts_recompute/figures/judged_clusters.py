"""The three further steps for a corrected rate in a pack with clusters: methods.md, "With clusters"."""

from __future__ import annotations

from math import fsum
from typing import Any, NamedTuple

from ..findings import ABSENT
from ..formulas.wilson import Proportion
from ..rows import grouped
from .judged import Corrected


class ClusteredCorrected(Corrected):
    def slopes(self, a: float, b: float) -> list[float]:
        return [a - b, self.passed.p_low - self.failed.p_high, self.passed.p_high - self.failed.p_low]


def with_clusters(plain: Corrected, clusters: list[Any], verdicts: list[Any], labels: list[Any]) -> Corrected:
    def among(verdict: bool) -> list[Any]:
        pairs = zip(verdicts, labels)
        return [
            (v is verdict, label) if v in (verdict, None) and label is not ABSENT else ABSENT
            for v, label in pairs
        ]

    judge = capped(plain.judge, clusters, [(True, verdict) for verdict in verdicts])
    judge = judge._replace(n_low=min(judge.n_low, judge.n_high), n_high=min(judge.n_low, judge.n_high))
    passed, failed = capped(plain.passed, clusters, among(True)), capped(plain.failed, clusters, among(False))
    return ClusteredCorrected(plain.method, judge, passed, failed)


class Cluster(NamedTuple):
    """v, v', P, F, P' and F'."""

    sure: int
    possible: int
    passes: int
    fails: int
    may_pass: int
    may_fail: int


def counted(items: list[tuple[bool, bool | None]]) -> Cluster:
    """Each possible item comes as whether it is sure, and its value."""
    sure, possible = [value for is_sure, value in items if is_sure], [value for _, value in items]
    may_pass, may_fail = (len(possible) - possible.count(other) for other in (False, True))
    return Cluster(len(sure), len(possible), sure.count(True), sure.count(False), may_pass, may_fail)


def capped(rate: Proportion, clusters: list[Any], items: list[Any]) -> Proportion:
    for_low, for_high = caps(list(map(counted, grouped(clusters, items).values())))
    return rate._replace(n_low=min(rate.n_low, for_low), n_high=min(rate.n_high, for_high))


def caps(clusters: list[Cluster]) -> list[float]:
    if (count := sum(cluster.sure > 0 for cluster in clusters)) < 2:
        return [float(count)] * 2
    total = Cluster(*map(sum, zip(*clusters)))
    low, high = (
        total.passes / (total.passes + total.may_fail),
        total.may_pass / (total.may_pass + total.fails),
    )
    variance = (1 - 1 / len(clusters)) * fsum(
        max(c.may_pass * (1 - low) - c.fails * low, c.may_fail * high - c.passes * (1 - high)) ** 2
        / (total.sure * (total.sure - c.sure))
        for c in clusters
    )
    k = max(1, total.sure**2 / sum(cluster.possible**2 for cluster in clusters))
    most = k * min(low * (1 - low), high * (1 - high))
    allowances = max(4 * high**2, 0.01), max(4 * (1 - low) ** 2, 0.01)
    return [k * (most + c) / (min(k * k * variance, most) + c) for c in allowances]
