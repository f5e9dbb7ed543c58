"""The three further steps for a corrected rate in a pack with clusters: methods.md, "With clusters"."""

from __future__ import annotations

from collections import Counter
from math import fsum
from typing import Any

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


def capped(rate: Proportion, clusters: list[Any], items: list[Any]) -> Proportion:
    """Each item that is possible comes as whether it is sure, and its value."""
    groups = []  # v, v', P, F, P' and F'
    for its in grouped(clusters, items).values():
        sure, possible = Counter(x for is_sure, x in its if is_sure), Counter(x for _, x in its)
        groups.append(
            (
                sum(sure.values()),
                len(its),
                sure[True],
                sure[False],
                len(its) - possible[False],
                len(its) - possible[True],
            )
        )
    caps: list[float] = [sum(group[0] > 0 for group in groups)] * 2
    if caps[0] > 1:
        total, _, passes, fails, may_pass, may_fail = map(sum, zip(*groups))
        low, high = passes / (passes + may_fail), may_pass / (may_pass + fails)
        variance = (1 - 1 / len(groups)) * fsum(
            max(may_p * (1 - low) - f * low, may_f * high - p * (1 - high)) ** 2 / (total * (total - v))
            for v, _, p, f, may_p, may_f in groups
        )
        k = max(1, total**2 / sum(group[1] ** 2 for group in groups))
        most = k * min(low * (1 - low), high * (1 - high))
        allowances = max(4 * high**2, 0.01), max(4 * (1 - low) ** 2, 0.01)
        caps = [k * (most + c) / (min(k * k * variance, most) + c) for c in allowances]
    return rate._replace(n_low=float(min(rate.n_low, caps[0])), n_high=float(min(rate.n_high, caps[1])))
