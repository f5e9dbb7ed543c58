"""Gaps and ratios between strata. Newcombe 1998; Fieller 1954; Donner and Zou 2012; Berger 1982."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ts_stats.arithmetic import Interval, least_difference


class End(NamedTuple):
    """One side of a figure: its point with the missing values at that end, and its limit."""

    point: float
    limit: float


Ends = tuple[End, End]


def ends(filled: Interval, limits: Interval) -> Ends:
    return End(filled.low, limits.low), End(filled.high, limits.high)


class Contrast(NamedTuple):
    """a - b or a / b. `shared` says whether the two have an item or a cluster in common.

    `low` is its lower limit, from a's lower end and b's upper. `turned` gives b against a from a against b.
    """

    between: Callable[[float, float], float | None]
    low: Callable[[End, End, bool], float]
    turned: Callable[[float], float]

    def limits(self, a: Ends, b: Ends, shared: bool) -> Interval:
        return Interval(self.low(a[0], b[1], shared), self.turned(self.low(b[0], a[1], shared)))

    def lowest_low(self, strata: Sequence[Ends], shared: bool) -> float:
        """Among all ordered pairs of different strata."""
        return min(self._contending_lows(strata, shared, -1))

    def lowest_high(self, strata: Sequence[Ends], shared: bool) -> float:
        return self.turned(max(self._contending_lows(strata, shared, 1)))

    def _contending_lows(self, strata: Sequence[Ends], shared: bool, sign: int) -> Iterator[float]:
        lows, highs = zip(*strata, strict=True)
        firsts, seconds = _contenders(lows, sign), _contenders(highs, -sign)
        return (self.low(lows[a], highs[b], shared) for a in firsts for b in seconds if a != b)


def _contenders(each: Sequence[End], sign: int) -> list[int]:
    """Those that can be in an extreme pair: not one that two others match in both point and limit."""
    kept: list[int] = []
    best = [-math.inf, -math.inf]
    for index in sorted(range(len(each)), key=each.__getitem__, reverse=sign > 0):
        if (limit := sign * each[index].limit) > best[0]:
            kept.append(index)
            best = sorted([best[1], limit])
    return kept


def _low_gap(a: End, b: End, shared: bool) -> float:
    if not all(map(math.isfinite, (*a, *b))):
        return -math.inf
    return a.limit - b.limit if shared else least_difference(*a, *b)


def _low_ratio(a: End, b: End, shared: bool) -> float:
    """For figures that cannot be negative. With a correlation of -1, it is the ratio of the limits."""
    if a.limit <= 0 or b.limit == math.inf:
        return 0.0
    if b.limit <= 0:
        return math.inf
    if shared:
        return a.limit / b.limit
    x, y = a.point, b.point
    # These are x² - dx² and y² - dy², without the cancellation.
    above, below = a.limit * (2 * x - a.limit), b.limit * (2 * y - b.limit)
    return above / (x * y + math.sqrt(max((x * y) ** 2 - above * below, 0)))


GAP = Contrast(lambda a, b: a - b, _low_gap, lambda gap: -gap)
RATIO = Contrast(
    lambda a, b: a / b if b else None, _low_ratio, lambda ratio: 1 / ratio if ratio else math.inf
)
