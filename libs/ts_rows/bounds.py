"""Interval arithmetic on arrays: the least and the most that numbers could be, whatever the missing values.

Bounds only widen when their inputs do, which is why a loss can never narrow the limits built on them.
"""

from collections.abc import Callable

import numpy as np

from ts_rows.groups import Array, Floats, Mask


class Bounds:
    """Numbers that are known have one array for both ends, and cost no more than that array."""

    __slots__ = ("high", "low")

    def __init__(self, low: Array, high: Array | None = None) -> None:
        self.low: Floats = np.asarray(low, float)
        self.high: Floats = self.low if high is None or high is low else np.asarray(high, float)

    @classmethod
    def of_shares(cls, shares: Floats) -> "Bounds":
        """NaN could be anything from 0 to 1."""
        if not (missing := np.isnan(shares)).any():
            return cls(shares)
        return cls(np.where(missing, 0.0, shares), np.where(missing, 1.0, shares))

    @property
    def known(self) -> bool:
        return self.low is self.high

    @property
    def turned(self) -> "Bounds":
        """For `rising`, where the function falls as this argument rises."""
        return Bounds(self.high, self.low)

    @property
    def squared(self) -> "Bounds":
        if self.known:
            return Bounds(np.square(self.low))
        ends = np.square(self.low), np.square(self.high)
        return Bounds(np.where(self.low * self.high > 0, np.minimum(*ends), 0), np.maximum(*ends))

    def side(self, upper: bool) -> Floats:
        return self.high if upper else self.low

    def or_zero(self, where: Mask) -> "Bounds":
        if not where.any():
            return self
        low, high = self.low, self.high
        return Bounds(np.where(where & (low > 0), 0, low), np.where(where & (high < 0), 0, high))

    def __getitem__(self, chosen: Array | slice) -> "Bounds":
        return rising(lambda end: end[chosen], self)

    def __add__(self, other: "Bounds") -> "Bounds":
        return rising(np.add, self, other)

    def __sub__(self, other: "Bounds") -> "Bounds":
        return rising(np.subtract, self, other.turned)

    def __mul__(self, factor: "Bounds") -> "Bounds":
        """The factor is never negative."""
        if factor.known:
            return rising(np.multiply, self, factor)
        low, high = self.low, self.high
        return Bounds(
            low * np.where(low < 0, factor.high, factor.low),
            high * np.where(high < 0, factor.low, factor.high),
        )


def rising(function: Callable[..., Array], *arguments: Bounds) -> Bounds:
    """The bounds of a function that never falls as an argument rises."""
    low = function(*(each.low for each in arguments))
    if all(each.known for each in arguments):
        return Bounds(low)
    return Bounds(low, function(*(each.high for each in arguments)))


def joined(*parts: Bounds) -> Bounds:
    return rising(lambda *ends: np.concatenate(ends), *parts)
