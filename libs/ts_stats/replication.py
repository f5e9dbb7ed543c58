"""Whether recorded outcomes are better than fresh ones of the same items (McNemar 1947; Birch 1964)."""

from collections import Counter
from collections.abc import Iterable
from math import comb
from typing import Literal, NamedTuple

from ts_stats.quantiles import TAIL

MARGIN = 0.05
Verdict = Literal["inconsistent", "confirmed", "inconclusive"]


class Tries(NamedTuple):
    """One item's outcomes, in the record and in the rerun."""

    recorded: int
    recorded_passes: int
    fresh: int
    fresh_passes: int


def p_value(items: Iterable[Tries]) -> float:
    """The chance of at least the recorded passes, if each item's outcomes could have come in any order."""
    import numpy as np

    chances, observed = np.ones(1), 0
    for (recorded, passes, fresh, fresh_passes), count in Counter(items).items():
        total = passes + fresh_passes
        possible = range(max(0, total - fresh), min(recorded, total) + 1)
        if len(possible) > 1:
            ways = comb(recorded + fresh, total)
            own = [comb(recorded, x) * comb(fresh, total - x) / ways for x in possible]
            for _ in range(count):
                chances = np.convolve(chances, own)
            observed += count * (passes - possible.start)
    return min(1.0, float(chances[observed:].sum()))


def verdict(p: float, high: float, tests: int = 1) -> Verdict:
    """`high` is the upper limit of recorded minus fresh. The `tests` share one chance of a false alarm."""
    if p * tests <= TAIL:
        return "inconsistent"
    return "confirmed" if high <= MARGIN else "inconclusive"
