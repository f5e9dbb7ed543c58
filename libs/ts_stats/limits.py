"""95% limits, for `m` statements that must hold together."""

import math

from ts_stats.arithmetic import EVERYTHING, Interval
from ts_stats.quantiles import TAIL, Z, beta_quantile, t_value, z_value


def proportion(p: float, n: float, m: float = 1) -> Interval:
    """Wilson's limits; for m > 1 Clopper and Pearson's, since Wilson's are unsafe far into the tail."""
    return Interval(lower(p, n, m), upper(p, n, m))


def lower(p: float, n: float, m: float) -> float:
    if p <= 0 or n == 0:
        return 0.0
    if m > 1:
        return beta_quantile(TAIL / m, n * p, n - n * p + 1)
    return max(_wilson(p, n, -Z), 0.0)


def upper(p: float, n: float, m: float) -> float:
    if p >= 1 or n == 0:
        return 1.0
    if m > 1:
        return 1 - lower(1 - p, n, m)
    return min(_wilson(p, n, Z), 1.0)


def _wilson(p: float, n: float, z: float) -> float:
    share = z * z / n
    scale = 1 + share
    return (p + share / 2) / scale + z * math.sqrt(p * (1 - p) / n + share / (4 * n)) / scale


def _reach(shift: float, square: float) -> float:
    return shift + math.sqrt(shift * shift + square)


def stretched_t(mean: float, units: int, squares: float, cubes: float, m: float) -> Interval:
    """A t interval, stretched on the side that the errors lean to."""
    if units < 2 or math.sqrt(squares / units) <= 1e-12 * abs(mean):
        return EVERYTHING
    t_squared = t_value(units - 1, m) ** 2
    lean = t_squared * cubes / (units * squares)
    square = t_squared * squares / (units * (units - 1))
    return Interval(mean - _reach(max(-lean, 0), square), mean + _reach(max(lean, 0), square))


def mixture(
    q: float, q_limits: Interval, a: float, a_limit: float, b: float, b_limit: float, *gaps: float
) -> Interval:
    """Limits for q·a + (1-q)·b from independent parts. Only the side of `a_limit` and `b_limit` is meant.

    `gaps` are other values that a - b could have.
    """
    point, spreads = q * a + (1 - q) * b, (q * (a - a_limit), (1 - q) * (b - b_limit))
    moves = [gap * (limit - q) for limit in q_limits for gap in (a - b, *gaps)]
    low, high = point - math.hypot(*spreads, min(moves)), point + math.hypot(*spreads, max(moves))
    return Interval(max(low, 0.0), min(high, 1.0))


def calibration_reach(variance: float, squared_weights: float, m: float) -> float:
    """How far the luck of the draw can move an expected calibration error."""
    z_squared = z_value(m) ** 2
    return _reach(z_squared * squared_weights / 2, z_squared * variance)
