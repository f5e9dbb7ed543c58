"""How much an outcome's rate varies between replicates."""

from __future__ import annotations

from math import sqrt
from typing import NamedTuple

from ..formulas.spans import UNIT, Span, sum_of_squares
from ..pack import Pack
from ..rows import grouped, present
from .base import Choices


class Rate(NamedTuple):
    replicate: int
    k: int
    observed: int
    missing: int
    rate: float | None


class ReplicateVariance(NamedTuple):
    metric: str
    pack_id: str
    rates: list[Rate]
    spread: float | None
    sd: float | None
    unstable_items: int

    @property
    def missing(self) -> int:
        return sum(rate.missing for rate in self.rates)

    def filled_range(self) -> Span:
        if self.spread is not None and not self.missing:
            return Span(self.spread, self.spread)
        if len(self.rates) < 2:
            return UNIT
        lows = [rate.k / (rate.observed + rate.missing) for rate in self.rates]
        highs = [(rate.k + rate.missing) / (rate.observed + rate.missing) for rate in self.rates]
        two_lowest = sorted(range(len(lows)), key=lows.__getitem__)[:2]
        widest = max(high - lows[j] for i, high in enumerate(highs) for j in two_lowest if i != j)
        return Span(max(0.0, max(lows) - min(highs)), widest)


def replicate_variance(pack: Pack, choices: Choices) -> list[ReplicateVariance]:
    comparable = not pack.has_uneven_replicates or choices.methods.compares_uneven_replicates
    return [variance_of(pack, name) for name in pack.outcomes if comparable]


def variance_of(pack: Pack, name: str) -> ReplicateVariance:
    column, rates = pack.values("outcome", name), []
    for replicate, values in sorted(grouped(pack.replicate_of, column).items()):
        k, observed = values.count(True), len(present(values))
        rates.append(Rate(replicate, k, observed, len(values) - observed, k / observed if observed else None))
    spread = sd = None
    if len(known := present(rate.rate for rate in rates)) > 1:
        spread, sd = max(known) - min(known), sqrt(sum_of_squares(known) / (len(known) - 1))
    unstable = sum(True in its and False in its for its in grouped(pack.ids, column).values())
    return ReplicateVariance(name, pack.id, rates, spread, sd, unstable)
