"""Rates and bounded scores: Wilson's interval at an effective sample size."""

from __future__ import annotations

from math import fsum, inf, sqrt
from typing import Any, NamedTuple

from ..rows import grouped
from .distributions import Z, beta_quantile
from .spans import Span, mean, sum_of_squares


class Proportion(NamedTuple):
    method: str
    range: list[float]
    p_low: float
    n_low: float
    p_high: float
    n_high: float
    least: list[float] | None = None

    def limits(self, m: float) -> Span:
        n_low, n_high = self.least if self.least and m > 1 else (self.n_low, self.n_high)
        return self.in_range(lower_limit(self.p_low, n_low, m), 1 - lower_limit(1 - self.p_high, n_high, m))

    def whole_range(self) -> Span:
        return Span(*self.range)

    def filled_range(self, point: float | None) -> Span:
        return self.in_range(self.p_low, self.p_high)

    def in_range(self, low: float, high: float) -> Span:
        return Span(*map(self.whole_range().at, (low, high)))


def lower_limit(p: float, n: float, m: float) -> float:
    """Wilson's, or Clopper and Pearson's for m > 1."""
    if p <= 0 or n == 0:
        return 0.0
    if m > 1:
        return beta_quantile(0.025 / m, n * p, n - n * p + 1)
    return (p + Z * Z / (2 * n) - Z * sqrt(p * (1 - p) / n + Z * Z / (4 * n * n))) / (1 + Z * Z / n)


def allowance(distance: float) -> float:
    """`c`, for a swing that the sample did not show, to the end of the range that lies this far off."""
    return max(4 * distance * distance, 0.01)


def effective_size(count: float, p: float, squares: float, c: float) -> float:
    most = count * p * (1 - p)
    return count * (most + c) / (min(squares, most) + c)


class Cluster(NamedTuple):
    """v, v', P, F, P' and F'."""

    sure: int
    possible: int
    passes: float
    fails: float
    may_pass: float
    may_fail: float


class Wilson(NamedTuple):
    method: str

    def c(self, distance: float) -> float:
        return 1.0 if self.method == "wilson/1" else allowance(distance)

    def proportion(
        self,
        lows: list[float],
        highs: list[float],
        bounds: Span,
        clusters: list[Any] | None,
        cap: float = inf,
    ) -> Proportion:
        """`lows` and `highs` are the items' values with the missing rows at the bottom and at the top."""
        if not lows:
            return Proportion("proportion", list(bounds), 0.0, 0.0, 1.0, 0.0)
        if self.method == "wilson/1" and lows != highs:
            return two_sided(*(self.proportion(ys, ys, bounds, clusters, cap) for ys in (lows, highs)))
        lows, highs = (
            [shares(lows, bounds)] * 2 if lows == highs else [shares(lows, bounds), shares(highs, bounds)]
        )
        caps = [inf, inf] if clusters is None else self.caps(clusters_of(clusters, lows, highs))
        (n_low, n_high), least = (
            [float(min(size, cap, by_clusters)) for size, by_clusters in zip(sizes, caps)]
            for sizes in self.sizes(lows, highs)
        )
        return Proportion("proportion", list(bounds), mean(lows), n_low, mean(highs), n_high, least or None)

    def sizes(self, lows: list[float], highs: list[float]) -> tuple[list[float], list[float]]:
        """`n_low` and `n_high`, and the least sizes if a value is missing, all before any cap."""
        n, p_low, p_high = len(lows), mean(lows), mean(highs)

        def size(p: float, squares: float) -> float:
            return effective_size(n, p, squares, self.c(p))

        if lows == highs:
            squares = sum_of_squares(lows)
            return [size(p_low, squares), size(1 - p_high, squares)], []
        # No sum here changes when y is turned into 1 - y for the upper limit.
        settled = sum_of_squares([low for low, high in zip(lows, highs) if low == high])
        inside = fsum(min(low * (1 - low), high * (1 - high)) for low, high in zip(lows, highs))
        sizes, least = [], []
        for own, other, filling in (p_low, p_high, lows), (1 - p_high, 1 - p_low, highs):
            p = Span(own, other).clamp(n / max(2 * n - 8, n))
            least.append(size(p, n * p * (1 - p) - inside))
            hardly_vary = settled < 4 * (1 - 2 * own) - 1e-9
            sizes.append(least[-1] if hardly_vary else size(own, sum_of_squares(filling)))
        return sizes, least

    def caps(self, clusters: list[Cluster]) -> list[float]:
        """The size by clusters that no filling falls below, for the lower limit and for the upper."""
        if (count := sum(cluster.sure > 0 for cluster in clusters)) < 2:
            return [float(count)] * 2
        total = Cluster._make(map(fsum, zip(*clusters)))
        low = total.passes / (total.passes + total.may_fail)
        high = total.may_pass / (total.may_pass + total.fails)
        variance = (1 - 1 / len(clusters)) * fsum(
            max(c.may_pass * (1 - low) - c.fails * low, c.may_fail * high - c.passes * (1 - high)) ** 2
            / (total.sure * (total.sure - c.sure))
            for c in clusters
        )
        k = max(1, total.sure**2 / sum(cluster.possible**2 for cluster in clusters))
        p = min(low, high, key=lambda p: p * (1 - p))
        return [effective_size(k, p, k * k * variance, self.c(distance)) for distance in (high, 1 - low)]


def two_sided(lower: Proportion, upper: Proportion) -> Proportion:
    return lower._replace(p_high=upper.p_high, n_high=upper.n_high)


def with_largest_sizes(of: Proportion, p_low: float, p_high: float, n: int, cap: float) -> Proportion:
    """For where a narrow interval counts against a system."""
    n_low, n_high = (min(effective_size(n, p, 0, allowance(p)), cap) for p in (p_low, 1 - p_high))
    return Proportion(of.method, of.range, p_low, n_low, p_high, n_high)


def shares(values: list[float], bounds: Span) -> list[float]:
    bottom, top = bounds
    return [0.0 if x < bottom else 1.0 if x > top else (x - bottom) / (top - bottom) for x in values]


def clusters_of(clusters: list[Any], lows: list[float], highs: list[float]) -> list[Cluster]:
    """Where every item is sure."""
    both = zip(grouped(clusters, lows).values(), grouped(clusters, highs).values())
    sums = ((len(low), fsum(low), fsum(high)) for low, high in both)
    return [Cluster(v, v, low, v - high, high, v - low) for v, low, high in sums]
