"""Intervals, and arithmetic on them."""

from __future__ import annotations

from collections.abc import Sequence
from math import fsum, inf
from typing import NamedTuple, Protocol


class Span(NamedTuple):
    low: float
    high: float

    def __neg__(self) -> Span:
        return Span(-self.high, -self.low)

    @property
    def finite(self) -> bool:
        return -inf < self.low and self.high < inf

    def clamp(self, value: float) -> float:
        return min(max(value, self.low), self.high)

    def at(self, share: float) -> float:
        """The value that lies this share of the way up."""
        return self.low + share * (self.high - self.low)


UNIT, EVERYTHING = Span(0.0, 1.0), Span(-inf, inf)


class Parameters(Protocol):
    """What an estimate's limits follow from. Each method has a record of its own."""

    def limits(self, m: float) -> Span:
        """For one of m statements that must hold together."""

    def whole_range(self) -> Span:
        """What the figure could be, whatever the rows."""

    def filled_range(self, point: float | None) -> Span:
        """What the point could be, were its missing values filled in."""


def mean(values: Sequence[float]) -> float:
    """From the exact sum, so that large values close together keep their differences."""
    return fsum(values) / len(values)


def sum_of_squares(values: Sequence[float]) -> float:
    """About their mean."""
    centre = mean(values) if values else 0.0
    return fsum([(x - centre) * (x - centre) for x in values])


def equal(a: float, b: float) -> bool:
    """Rounding never decides a grade."""
    return a == b or abs(a - b) <= 1e-12 * max(1, abs(a), abs(b)) < inf


def below(a: float, b: float) -> bool:
    return a < b and not equal(a, b)


def add(a: Span, b: Span) -> Span:
    low, high = a.low + b.low, a.high + b.high
    return Span(low if low < inf else -inf, high if high > -inf else inf)


def subtract(a: Span, b: Span) -> Span:
    return add(a, -b)


def multiply(a: Span, b: Span) -> Span:
    products = [x * y if x and y else 0.0 for x in a for y in b]
    return Span(min(products), max(products))


def divide(a: Span, b: Span) -> Span:
    return EVERYTHING if b.low <= 0 <= b.high else multiply(a, Span(1 / b.high, 1 / b.low))
