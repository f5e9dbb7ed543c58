"""Quantiles of the beta, t and normal distributions."""

from __future__ import annotations

import math
from functools import cache
from math import fsum, inf, sqrt

Z = 1.96


@cache
def normal_quantile(tail: float) -> float:
    """By bisection."""
    low, high = 0.0, 40.0
    while low < (z := (low + high) / 2) < high:
        low, high = (z, high) if math.erfc(z / sqrt(2)) / 2 > tail else (low, z)
    return z


def log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (Lentz's method)."""
    if mirrored := x > (a + 1) / (a + b + 2):
        x, a, b = 1 - x, b, a
    c, d, fraction = 1.0, 0.0, 1.0
    for step in range(1, 1_000_000):
        i = step // 2
        term = (-(a + i) * (a + b + i) if step % 2 else i * (b - i)) * x / ((a + step - 1) * (a + step))
        c, d = 1 + term / c or 1e-300, 1 / (1 + term * d or 1e-300)
        fraction *= c * d
        if abs(c * d - 1) < 1e-15:
            break
    tail = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta(a, b)) / (a * fraction)
    return 1 - tail if mirrored else tail


@cache
def beta_quantile(q: float, a: float, b: float) -> float:
    """Bisection, sped up by Newton's step wherever that stays inside the bracket."""
    low, high, x = 0.0, 1.0, a / (a + b)
    while low < x < high and high > 1e-30:
        excess = beta_cdf(x, a, b) - q
        low, high = (low, x) if excess > 0 else (x, high)
        density = math.exp(min((a - 1) * math.log(x) + (b - 1) * math.log1p(-x) - log_beta(a, b), 700))
        step = excess / density if density else inf
        if abs(step) < 1e-14 * x:
            break
        x = x - step if low < x - step < high else (low + high) / 2
    return x


def t_quantile(tail: float, freedom: int) -> float:
    if freedom <= 2000:
        x = beta_quantile(2 * tail, freedom / 2, 0.5)
        return sqrt(freedom * (1 - x) / x)
    # Here 1 - x would lose digits, and the expansion about the normal quantile has none to lose.
    z = normal_quantile(tail)
    terms = [z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96]
    terms.append((3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return fsum(term / freedom**power for power, term in enumerate(terms))
