"""Quantiles of the normal, beta and t distributions.

Importing scipy.special takes longer than a whole small job, so these are computed here. The tests
hold them to scipy's values.
"""

import math
from functools import lru_cache

Z = 1.96
"""Exactly this, not the normal quantile 1.95996...: the difference would fail a recomputation."""
TAIL = 0.025
SERIES_DEGREES = 2000
"""From here the series for t is exact to rounding, while log-gamma starts to lose digits."""


def normal_quantile(probability: float) -> float:
    # What `NormalDist.inv_cdf` calls. Importing `statistics` would add a twentieth to a short command.
    from _statistics import _normal_dist_inv_cdf  # type: ignore[import-not-found]

    return float(_normal_dist_inv_cdf(probability, 0.0, 1.0))


def z_value(m: float) -> float:
    return Z if m == 1 else -normal_quantile(TAIL / m)


@lru_cache(maxsize=4096)
def t_value(degrees: int, m: float) -> float:
    """The value that Student's t exceeds with probability 0.025/m."""
    if degrees < SERIES_DEGREES:
        x = beta_quantile(2 * TAIL / m, degrees / 2, 0.5)
        return math.sqrt(degrees * (1 - x) / x)
    # Fisher's expansion in powers of 1/degrees.
    z = -normal_quantile(TAIL / m)
    s = z * z
    terms = (
        1,
        (s + 1) / 4,
        ((5 * s + 16) * s + 3) / 96,
        (((3 * s + 19) * s + 17) * s - 15) / 384,
        ((((79 * s + 776) * s + 1482) * s - 1920) * s - 945) / 92160,
    )
    return z * sum(term / degrees**power for power, term in enumerate(terms))


@lru_cache(maxsize=4096)
def beta_quantile(tail: float, a: float, b: float) -> float:
    """The x below which Beta(a, b) has probability `tail`, for a tail of at most 0.05.

    Newton's method on log F against the log-odds of x. That curve is concave for every a and b, so
    after the first step each one stays left of the root and moves towards it. Near the root, Halley's
    correction for the curve's bend halves the number of steps.
    """
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    target = math.log(tail)
    odds = math.log(a / b) - math.sqrt(-1.5 * target * (1 / a + 1 / b))
    for _ in range(100):
        if odds < -700:
            return 0.0
        log_x, log_rest = -math.log1p(math.exp(-odds)), -math.log1p(math.exp(odds))
        x = math.exp(log_x)
        ratio = _tail_over_density(x, a, b)
        step = (a * log_x + b * log_rest - log_beta + math.log(ratio) - target) * ratio
        bend = step * (a - (a + b) * x - 1 / ratio) / 2
        odds -= step / (1 - bend) if abs(bend) < 0.1 else step
        # Convergence is cubic, so what is left after a step this small is below rounding.
        if abs(step) < 1e-4 * min(ratio, 0.1):
            break
    return 1 / (1 + math.exp(-odds))


@lru_cache(maxsize=4096)
def beta_below(x: float, a: float, b: float) -> float:
    """The probability that Beta(a, b) is below x."""
    if x <= 0 or x >= 1:
        return float(x > 0)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    density = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta)
    # The continued fraction converges quickly only on the near side of the mean.
    if x < (a + 1) / (a + b + 2):
        return density * _tail_over_density(x, a, b)
    return 1 - density * _tail_over_density(1 - x, b, a)


def _tail_over_density(x: float, a: float, b: float) -> float:
    """F(x) B(a, b) / (x^a (1-x)^b), by the incomplete beta's continued fraction and Lentz's method."""
    c = 1.0
    value = d = 1 / (1 - (a + b) * x / (a + 1))
    for j in range(1, 100_000):
        top = a + 2 * j
        even = j * (b - j) * x / ((top - 1) * top)
        d, c = 1 / (1 + even * d), 1 + even / c
        value *= c * d
        odd = -(a + j) * (a + b + j) * x / (top * (top + 1))
        d, c = 1 / (1 + odd * d), 1 + odd / c
        value *= c * d
        if abs(c * d - 1) < 1e-15:
            break
    return value / a
