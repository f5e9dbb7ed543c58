"""Figures in words and digits, for people."""

import math

from ts_format.records.base import Stratum

UNKNOWN = "-"
MAX_DECIMALS = 15


def cell(stratum: Stratum) -> str:
    return ", ".join(map("=".join, stratum.items())) or "all"


def value(kind: str, number: float | None, sign: str = "") -> str:
    """Only a rate is a percentage. `sign` is "+" for a difference."""
    if number is None:
        return UNKNOWN
    if kind == "summary_only":
        return f"{number:{sign}.6g}"
    if kind != "rate" and _is_extreme(abs(number)):
        return _scientific(number, sign, 3)
    return _percent(number, sign, 1) if kind == "rate" else _number(number, sign, _decimals(abs(number), 4))


def exactly(number: float, *, percent: bool) -> str:
    """A threshold or a tick, which is never rounded."""
    return f"{100 * number:.12g}%" if percent else f"{number:,.12g}"


def with_interval(
    kind: str, point: float | None, low: float | None, high: float | None, sign: str = ""
) -> tuple[str, str]:
    """A point and its interval, with as many digits as it takes to tell the limits apart."""
    if low is None or high is None:
        if low is None and high is None:
            return value(kind, point, sign), "no limits"
        side, limit = ("at most", high) if low is None else ("at least", low)
        return value(kind, point, sign), f"{side} {value(kind, limit, sign)}"
    if kind == "rate":
        show, decimals = _percent, 1 if high - low > 0.005 else _decimals(100 * (high - low), 2)
    elif _is_extreme(size := max(-low, high)):
        show, decimals = _scientific, max(_decimals((high - low) / size, 2), 2)
    else:
        show, decimals = _number, max(_decimals(high - low, 2), _decimals(size, 3))
    interval = f"{show(low, sign, decimals)} to {show(high, sign, decimals)}"
    return UNKNOWN if point is None else show(point, sign, decimals), interval


def _decimals(size: float, digits: int) -> int:
    """How many decimals give a number of this size so many significant digits."""
    return min(max(digits - 1 - math.floor(math.log10(size)), 0), MAX_DECIMALS) if size > 0 else 0


def _is_extreme(size: float) -> bool:
    """Written out, such a number would show digits that it does not have, or none that it has."""
    return size >= 1e15 or 0 < size < 1e-12


def _scientific(number: float, sign: str, decimals: int) -> str:
    return f"{number:{sign}z.{decimals}e}"


def _number(number: float, sign: str, decimals: int) -> str:
    return f"{number:{sign}z.{decimals}f}"


def _percent(number: float, sign: str, decimals: int) -> str:
    """Nothing short of all shows as 100%, and nothing above none as 0%."""
    gap = min(abs(number), abs(1 - abs(number)))
    if 1e-9 < gap < 0.0005:
        decimals = max(decimals, _decimals(round(100 * gap, 9), 1))
    return _number(100 * number, sign, decimals) + "%"


def stopped_at(items: int, of: int) -> str:
    return f"stopped at {items:,} of {of:,} items"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
