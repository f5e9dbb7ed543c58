"""A quantile of a score, with limits from the limits of the share at or below it. See averages.md."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator
from itertools import accumulate
from math import inf
from typing import Any

from ..formulas.distributions import beta_cdf
from ..formulas.influence import groupings
from ..formulas.ratios import Term, sum_of_ratios
from ..formulas.spans import Span
from ..pack import Pack
from ..records import Stratum
from ..rows import present, summed
from .base import Choices, Measure, Metric, Name, distinct
from .mean import range_of

FACTORS = [1, 2, 4, 16, 256, 65536]


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for score, q in reversed(choices.asked.quantile):  # of two with one name, the last to come stands
        if score in pack.scores:
            name = Name(f"p{100 * q:.10g}({score})", "quantile", score, "score", {"q": q})
            yield Quantile(pack, name, range_of(pack, choices, score))


class OrderStatistics(dict[str, Any]):
    def limits(self, m: float) -> Span:
        fitting = (pair for factor, pair in zip(FACTORS, self["limits"]) if factor * self["m"] >= m)
        return Span(*next(fitting, self["range"]))

    def whole_range(self) -> Span:
        return Span(*self["range"])

    def filled_range(self, point: float | None) -> Span:
        return Span(*self["filled"])


class Distribution:
    """The distinct values in order, and `F` at each."""

    def __init__(self, items: list[list[float]]) -> None:
        weights = summed((x, 1 / len(item)) for item in items for x in item)
        self.values: list[float] = sorted(weights)
        totals = list(accumulate(weights[x] for x in self.values))
        self.shares = [total / totals[-1] for total in totals]

    def quantile(self, q: float) -> float:
        return self.values[bisect_left(self.shares, q - 1e-9)]

    def first(self, holds: Callable[[float], bool]) -> float:
        """The smallest value at whose `F` it holds."""
        low, high = 0, len(self.values)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if holds(self.shares[middle]) else (middle + 1, high)
        return self.values[low] if low < len(self.values) else inf


class Quantile(Metric):
    method, is_mean = "woodruff/1", False

    def __init__(self, pack: Pack, name: Name, bounds: Span) -> None:
        super().__init__(pack, name)
        self.values, self.bounds, self.q = pack.values("score", name.of), bounds, name.arguments["q"]

    def caveat(self, whole: Measure) -> str | None:
        return None if whole.limits(1).finite else "too_few_for_quantile"

    def measure(self, stratum: Stratum) -> Measure:
        by_item = self.pack.by_item(self.values, stratum)
        items, clusters = list(by_item.values()), self.pack.clusters(by_item)
        lows, highs = self.sides(items, clusters)
        bottom, top = self.bounds
        filled, *limits = ([max(low, bottom), min(high, top)] for low, high in zip(lows, highs))
        parameters = OrderStatistics(
            method="order_statistics", range=[bottom, top], m=self.pack.part.m, filled=filled, limits=limits
        )
        observed = list(filter(None, map(present, items)))
        rows = sum(map(len, items))
        point = Distribution(observed).quantile(self.q) if observed else None
        return Measure(
            point, parameters, len(items), rows, rows - sum(map(len, observed)), distinct(clusters)
        )

    def sides(self, items: list[list[Any]], clusters: list[Any] | None) -> list[list[float]]:
        """For the lower side and the upper: the filled point, and then the limit for each of FACTORS."""
        if not items:
            return [[end] * (1 + len(FACTORS)) for end in (-inf, inf)]
        lower, upper = (
            Distribution(
                [[end if x is None else x for x in item] if None in item else item for item in items]
            )
            for end in (-inf, inf)
        )
        low, high = lower.quantile(self.q), upper.quantile(self.q)
        ys = [tuple([None if x is None or low < x <= high else x <= low for x in item]) for item in items]
        n_low, n_high = sizes(ys, clusters)
        tails = [0.025 / (factor * self.pack.part.m) for factor in FACTORS]
        return [
            [low, *(self.limit(lower, n_high, tail, upper=False) for tail in tails)],
            [high, *(self.limit(upper, n_low, tail, upper=True) for tail in tails)],
        ]

    def limit(self, filled: Distribution, n: float, tail: float, upper: bool) -> float:
        def exceeds(share: float) -> bool:
            """Whether the share's limit on the other side is above q."""
            if upper:
                return chance_below(self.q + 1e-9, share, n) < tail
            return chance_below(1 - self.q + 1e-9, 1 - share, n) > tail

        return -inf if exceeds(0) else filled.first(exceeds)


def sizes(items: list[tuple[bool | None, ...]], clusters: list[Any] | None) -> list[float]:
    """Those of the share of rows at or below the point."""
    found = []
    for (units,) in groupings([items], clusters):
        term = Term(units, [(row, row[1] is True, row[1] is not False, True) for row in units.rows])
        found.append([1.0, 1.0] if term.is_unknown else sum_of_ratios([term]).sizes(units))
    return list(map(min, zip(*found)))


def chance_below(x: float, p: float, n: float) -> float:
    """Clopper and Pearson's lower limit for the share p is the x at which this is 0.025/m."""
    return beta_cdf(x, n * p, n - n * p + 1) if p > 0 and x < 1 else 1.0
