"""How many items a precision or a threshold needs. Each answer is an effective sample size."""

import math

from ts_stats.arithmetic import Interval
from ts_stats.quantiles import Z, normal_quantile

POWER = 0.8


def items_for_half_width(half_width: float, rate: float = 0.5) -> int:
    """For a half-width above 0 and below 0.5."""
    variance, square = rate * (1 - rate), half_width**2
    root = math.sqrt(variance**2 + square * (1 - 4 * variance))
    return max(math.ceil(Z * Z * (variance - 2 * square + root) / (2 * square)), 1)


def items_to_clear(threshold: float, rate: float, power: float = POWER) -> int:
    """With this many items and this true `rate`, the interval clears `threshold` with chance `power`."""
    if rate == threshold:
        raise ValueError("no number of items separates a rate from itself")
    gap = abs(rate - threshold)
    reach = Z * math.sqrt(threshold * (1 - threshold)) + normal_quantile(power) * math.sqrt(rate * (1 - rate))
    continuity = 1 / gap if 0 < rate < 1 else 0
    return max(math.ceil((reach / gap) ** 2 + continuity), 1)


def growth_of_proportion(whole: Interval, size: float, value: float, threshold: float) -> float:
    """The factor by which an effective `size` must grow for the interval to clear the threshold."""
    bottom, top = whole
    threshold, value = (min(max((x - bottom) / (top - bottom), 0.0), 1.0) for x in (threshold, value))
    return math.inf if threshold == value else items_to_clear(threshold, value) / size


def growth(limits: Interval, value: float, threshold: float) -> float:
    """The same for any figure, taking its interval to shrink with the square root of the sample."""
    limit = limits.low if threshold < value else limits.high
    ratio = (1 + normal_quantile(POWER) / Z) * (limit - value) / (threshold - value)
    return ratio * ratio
