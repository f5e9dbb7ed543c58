"""Intervals and their arithmetic. A limit that does not exist is an infinity here and null in a file."""

import math
from typing import NamedTuple


class Interval(NamedTuple):
    low: float
    high: float

    def written(self) -> tuple[float | None, float | None]:
        low, high = self
        return (low if math.isfinite(low) else None, high if math.isfinite(high) else None)


EVERYTHING = Interval(-math.inf, math.inf)
UNIT = Interval(0.0, 1.0)


def between(low: float | None, high: float | None) -> Interval:
    return Interval(-math.inf if low is None else low, math.inf if high is None else high)


def negate(a: Interval) -> Interval:
    return Interval(-a.high, -a.low)


def add(a: Interval, b: Interval) -> Interval:
    return Interval(a.low + b.low, a.high + b.high)


def subtract(a: Interval, b: Interval) -> Interval:
    return add(a, negate(b))


def multiply(a: Interval, b: Interval) -> Interval:
    # An infinite limit stands for finite values without bound, so zero times it is zero.
    products = [x * y if x and y else 0.0 for x in a for y in b]
    return Interval(min(products), max(products))


def divide(a: Interval, b: Interval) -> Interval:
    if b.low <= 0 <= b.high:
        return EVERYTHING
    quotients = [x / y if math.isfinite(y) else 0.0 for x in a for y in b]
    return Interval(min(quotients), max(quotients))


def minimum(*intervals: Interval) -> Interval:
    return Interval(min(each.low for each in intervals), min(each.high for each in intervals))


def maximum(*intervals: Interval) -> Interval:
    return Interval(max(each.low for each in intervals), max(each.high for each in intervals))


def absolute(a: Interval) -> Interval:
    return Interval(max(a.low, -a.high, 0.0), max(-a.low, a.high))


def independent_difference(a: Interval, a_limits: Interval, b: Interval, b_limits: Interval) -> Interval:
    """Limits for a - b from samples that share no item and no cluster.

    `a` and `b` are the points with the missing values at either end. Only sampling errors offset one
    another, so only they are added as squares.
    """
    return Interval(
        least_difference(a.low, a_limits.low, b.high, b_limits.high),
        -least_difference(b.low, b_limits.low, a.high, a_limits.high),
    )


def least_difference(a: float, a_low: float, b: float, b_high: float) -> float:
    return a - b - math.hypot(a - a_low, b_high - b)


def with_unknown_items(interval: Interval, whole: Interval, n: int, unknown: int) -> Interval:
    """As if so many more items had joined these `n`, at either end of the `whole` range."""
    if not unknown:
        return interval
    if whole == EVERYTHING:
        return whole
    share = n / (n + unknown)
    return Interval(
        whole.low + (interval.low - whole.low) * share, whole.high - (whole.high - interval.high) * share
    )
