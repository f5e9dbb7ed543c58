"""The gap and the ratio of two strata: averages.md. An unpaired difference is a gap too."""

from __future__ import annotations

from math import hypot, inf, isinf, sqrt
from typing import NamedTuple

from .spans import Span


class Side(NamedTuple):
    filled: Span
    limits: Span


def gap_low(a: Side, b: Side, shared: bool) -> float:
    x, low, y, high = a.filled.low, a.limits.low, b.filled.high, b.limits.high
    if any(map(isinf, (x, low, y, high))):
        return -inf
    return low - high if shared else x - y - hypot(x - low, high - y)


def gap(a: Side, b: Side, shared: bool) -> Span:
    return Span(gap_low(a, b, shared), -gap_low(b, a, shared))


def ratio_low(a: Side, b: Side, shared: bool) -> float:
    x, low, y, high = a.filled.low, a.limits.low, b.filled.high, b.limits.high
    if low <= 0 or high == inf:
        return 0.0
    if high <= 0 or shared:
        return low / high if high > 0 else inf
    # x² - dx² is factored, since a limit near 0 would be lost in that subtraction.
    of_a, of_b = low * (2 * x - low), y * y - (high - y) ** 2
    return of_a / (x * y + sqrt(max(x * x * y * y - of_a * of_b, 0)))


def ratio(a: Side, b: Side, shared: bool) -> Span:
    inverse = ratio_low(b, a, shared)
    return Span(ratio_low(a, b, shared), 1 / inverse if inverse else inf)
