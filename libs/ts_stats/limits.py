"""95% limits from a figure's parameters, for `m` statements that must hold together."""

import math

from ts_format.records.estimates import CalibrationParameters, Corrected, Parameters, Proportion, StretchedT
from ts_stats.arithmetic import UNIT, Interval, between
from ts_stats.quantiles import TAIL, Z, beta_quantile, t_value, z_value


def of(parameters: Parameters | CalibrationParameters, m: int = 1) -> Interval:
    if isinstance(parameters, Proportion):
        return _bounded(parameters, m)
    if isinstance(parameters, StretchedT):
        return _stretched_t(parameters, m)
    if isinstance(parameters, Corrected):
        return _corrected(parameters, m)
    return _calibration(parameters, m)


def proportion(p: float, n: float, m: int = 1) -> Interval:
    """Wilson's limits; for m > 1 Clopper and Pearson's, since Wilson's are unsafe far into the tail."""
    return Interval(_lower(p, n, m), _upper(p, n, m))


def _lower(p: float, n: float, m: int) -> float:
    if p <= 0 or n == 0:
        return 0.0
    if m > 1:
        return beta_quantile(TAIL / m, n * p, n - n * p + 1)
    return max(_wilson(p, n, -Z), 0.0)


def _upper(p: float, n: float, m: int) -> float:
    if p >= 1 or n == 0:
        return 1.0
    if m > 1:
        return 1 - _lower(1 - p, n, m)
    return min(_wilson(p, n, Z), 1.0)


def _wilson(p: float, n: float, z: float) -> float:
    share = z * z / n
    scale = 1 + share
    return (p + share / 2) / scale + z * math.sqrt(p * (1 - p) / n + share / (4 * n)) / scale


def _bounded(figure: Proportion, m: int) -> Interval:
    bottom, top = figure.range
    return Interval(
        bottom + (top - bottom) * _lower(figure.p_low, figure.n_low, m),
        min(bottom + (top - bottom) * _upper(figure.p_high, figure.n_high, m), top),
    )


def _reach(shift: float, square: float) -> float:
    return shift + math.sqrt(shift * shift + square)


def _stretched_t(figure: StretchedT, m: int) -> Interval:
    allowed = between(figure.floor, figure.ceiling)
    n, mean, squares = figure.units, figure.mean, figure.squares
    if n < 2 or math.sqrt(squares / n) <= 1e-12 * abs(mean):
        return allowed
    t_squared = t_value(n - 1, m) ** 2
    lean = t_squared * figure.cubes / (n * squares)
    square = t_squared * squares / (n * (n - 1))
    return Interval(
        max(mean - _reach(max(-lean, 0), square), allowed.low),
        min(mean + _reach(max(lean, 0), square), allowed.high),
    )


def corrected_point(figure: Corrected) -> float | None:
    """The human pass rate among the items that the judge gave a verdict on."""
    if figure.judge is None:
        return None
    q, (a, b) = figure.judge.p_low, _human_rates(figure)
    return q * a + (1 - q) * b


def _human_rates(figure: Corrected) -> tuple[float, float]:
    """A verdict with no labels is taken at the judge's word."""
    return figure.passed.p_low if figure.passed else 1.0, figure.failed.p_low if figure.failed else 0.0


def _corrected(figure: Corrected, m: int) -> Interval:
    point = corrected_point(figure)
    if figure.judge is None or point is None:
        return UNIT
    q, (a, b) = figure.judge.p_low, _human_rates(figure)
    a_limits, b_limits = (_bounded(part, m) if part else UNIT for part in (figure.passed, figure.failed))
    moves = [(a - b) * (limit - q) for limit in _bounded(figure.judge, m)]
    low = point - math.hypot(q * (a - a_limits.low), (1 - q) * (b - b_limits.low), min(moves))
    high = point + math.hypot(q * (a_limits.high - a), (1 - q) * (b_limits.high - b), max(moves))
    judged = 1 - _bounded(figure.unjudged, m).high if figure.unjudged else 1.0
    return Interval(judged * max(low, 0.0), 1 - judged * (1 - min(high, 1.0)))


def _calibration(figure: CalibrationParameters, m: int) -> Interval:
    z_squared = z_value(m) ** 2
    reach = _reach(z_squared * figure.squared_weights / 2, z_squared * figure.variance) + figure.missing_share
    # Noise only inflates the error, so the allowance for it comes off the lower limit alone.
    return Interval(max(figure.known - figure.bias - reach, 0.0), min(figure.known + reach, 1.0))
