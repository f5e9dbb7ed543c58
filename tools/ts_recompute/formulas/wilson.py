"""Rates and bounded scores: Wilson's interval at an effective sample size."""

from __future__ import annotations

from math import fsum, inf, sqrt
from typing import Any, NamedTuple

from ..rows import grouped
from .distributions import Z, beta_quantile
from .spans import Span, mean


class Proportion(NamedTuple):
    method: str
    range: list[float]
    p_low: float
    n_low: float
    p_high: float
    n_high: float

    def limits(self, m: float) -> Span:
        low, high = lower_limit(self.p_low, self.n_low, m), 1 - lower_limit(1 - self.p_high, self.n_high, m)
        return self.in_range(low, high)

    def whole_range(self) -> Span:
        return Span(*self.range)

    def filled_range(self, point: float | None) -> Span:
        return self.in_range(self.p_low, self.p_high)

    def in_range(self, low: float, high: float) -> Span:
        bottom, top = self.range
        return Span(bottom + low * (top - bottom), bottom + high * (top - bottom))


def lower_limit(p: float, n: float, m: float) -> float:
    """Wilson's, or Clopper and Pearson's for m > 1."""
    if p <= 0 or n == 0:
        return 0.0
    if m > 1:
        return beta_quantile(0.025 / m, n * p, n - n * p + 1)
    return (p + Z * Z / (2 * n) - Z * sqrt(p * (1 - p) / n + Z * Z / (4 * n * n))) / (1 + Z * Z / n)


class Wilson(NamedTuple):
    method: str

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
        low = spread_of(lows, bounds, clusters)
        high = low if highs == lows else spread_of(highs, bounds, clusters)
        n_low = float(min(low.effective_size(self.allowance(low.p)), cap))
        n_high = float(min(high.effective_size(self.allowance(1 - high.p)), cap))
        return Proportion("proportion", list(bounds), low.p, n_low, high.p, n_high)

    def allowance(self, distance: float) -> float:
        """`c`, for a swing that the sample did not show, to the end of the range that lies this far off."""
        return 1.0 if self.method == "wilson/1" else max(4 * distance * distance, 0.01)


class Spread(NamedTuple):
    """A mean, as a proportion of its range, and how the values lie about it."""

    p: float
    units: list[tuple[float, float]]
    """A count and a sum of squares: for the items, and again for the clusters if there are any."""

    def effective_size(self, c: float) -> float:
        def size(count: float, squares: float) -> float:
            most = count * self.p * (1 - self.p)
            return count * (most + c) / (min(squares, most) + c)

        return min(size(count, squares) for count, squares in self.units)


def spread_of(values: list[float], bounds: Span, clusters: list[Any] | None) -> Spread:
    bottom, top = bounds
    ys = [0.0 if x < bottom else 1.0 if x > top else (x - bottom) / (top - bottom) for x in values]
    n, p = len(ys), mean(ys)
    items = n, fsum((y - p) * (y - p) for y in ys)
    if clusters is None:
        return Spread(p, [items])
    groups = [(len(its) / n, mean(its)) for its in grouped(clusters, ys).values()]
    if len(groups) == 1:
        return Spread(p, [(1, inf)])  # which gives a size of 1
    equal_groups = 1 / fsum(w * w for w, _ in groups)
    variance = (1 - 1 / len(groups)) * fsum((w * (y - p)) ** 2 / (1 - w) for w, y in groups)
    return Spread(p, [items, (equal_groups, equal_groups**2 * variance)])
