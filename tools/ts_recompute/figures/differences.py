"""The difference of two means: B minus A."""

from __future__ import annotations

from copy import copy
from math import hypot, isfinite
from typing import Any

from ..formulas.spans import EVERYTHING, Parameters, Span, mean, subtract
from ..formulas.stretched_t import stretched_t
from ..formulas.wilson import Wilson
from ..records import Stratum
from ..rows import present
from .base import Difference, Measure
from .mean import Item, Mean


def difference(a: Mean, b: Mean, stratum: Stratum, m: float) -> Difference | None:
    a, b = copy(a), copy(b)
    a.bounds = b.bounds = Span(*(own if isfinite(own) else other for other, own in zip(a.bounds, b.bounds)))
    rows_a, rows_b = a.pack.rows_in(stratum), b.pack.rows_in(stratum)
    in_a, in_b = a.items(rows_a), b.items(rows_b)
    if not in_a or not in_b:
        return None
    if shared := [item for item in in_b if item in in_a]:
        named = a.pack.cluster_of | b.pack.cluster_of
        clusters = [named.get(item, (item,)) for item in shared] if named else None
        found = paired([(in_a[item], in_b[item]) for item in shared], b.bounds, clusters, b.wilson, m)
        found = found._replace(dropped=len(in_a) - len(shared))
    else:
        common = set(map(a.pack.cluster_of.get, in_a)) & set(map(b.pack.cluster_of.get, in_b))
        found = unpaired(a.measure(rows_a), b.measure(rows_b), m, independent=common <= {None})
    return found._replace(unpaired=len(in_a.keys() ^ in_b.keys()))


def paired(
    pairs: list[tuple[Item, Item]], bounds: Span, clusters: list[Any] | None, wilson: Wilson, m: float
) -> Difference:
    changes = [change(a.point, b.point) for a, b in pairs]
    if bounds.finite:
        lows, highs = [b.low - a.high for a, b in pairs], [b.high - a.low for a, b in pairs]
        parameters: Parameters = wilson.proportion(lows, highs, subtract(bounds, bounds), clusters)
    else:
        parameters = stretched_t(changes, EVERYTHING, clusters)
    point = mean(observed) if (observed := present(changes)) else None
    missing = sum(a.missing + b.missing for a, b in pairs)
    filled = parameters.filled_range(point) if point is None or missing else Span(point, point)
    return Difference(point, filled, parameters.limits(m), len(pairs), missing)


def change(before: float | None, after: float | None) -> float | None:
    """The mean of equal values can be a last digit away from them, and that is no change."""
    if before is None or after is None:
        return None
    return 0.0 if abs(after - before) <= 1e-14 * abs(before) else after - before


def unpaired(a: Measure, b: Measure, m: float, independent: bool) -> Difference:
    point = None if a.point is None or b.point is None else b.point - a.point
    at_a, at_b, for_a, for_b = a.filled_range(), b.filled_range(), a.limits(m), b.limits(m)
    found = Difference(point, subtract(at_b, at_a), EVERYTHING, a.n + b.n, a.missing + b.missing)
    if not b.whole_range().finite:
        if a.point is None or b.point is None:
            return found
        at_a, at_b = Span(a.point, a.point), Span(b.point, b.point)
    if not independent:
        return found._replace(limits=subtract(for_b, for_a))
    low = at_b.low - at_a.high - hypot(at_b.low - for_b.low, for_a.high - at_a.high)
    high = at_b.high - at_a.low + hypot(for_b.high - at_b.high, at_a.low - for_a.low)
    return found._replace(limits=Span(low, high))
