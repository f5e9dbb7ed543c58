"""The difference of two figures in one cell, B minus A: paired if they share an item."""

from __future__ import annotations

from math import hypot

from ..bundle import CARD
from ..findings import require
from ..formulas.spans import EVERYTHING, Span, subtract
from ..records import Stratum
from .base import Difference, Measure, Metric


def difference(a: Metric, b: Metric, stratum: Stratum, m: float) -> Difference | None:
    """None if either side has no rows in the stratum."""
    require(type(a) is type(b), CARD, f"{b.name} is another kind of figure on each side")
    a, b = a.alongside(b), b.alongside(a)
    in_a, in_b = a.items(stratum), b.items(stratum)
    if not in_a or not in_b:
        return None
    if shared := [item for item in in_b if item in in_a]:
        named = a.pack.cluster_of | b.pack.cluster_of
        clusters = [named.get(item, (item,)) for item in shared] if named else None
        found = b.paired(a, [(in_a[item], in_b[item]) for item in shared], clusters, m)
        found = found._replace(dropped=len(in_a) - len(shared))
    else:
        common = set(map(a.pack.cluster_of.get, in_a)) & set(map(b.pack.cluster_of.get, in_b))
        found = unpaired(a.measure(stratum), b.measure(stratum), m, independent=common <= {None})
    return found._replace(unpaired=len(in_a.keys() ^ in_b.keys()))


def unpaired(a: Measure, b: Measure, m: float, independent: bool) -> Difference:
    point = None if a.point is None or b.point is None else b.point - a.point
    filled, for_a, for_b = subtract(b.filled_range(), a.filled_range()), a.limits(m), b.limits(m)
    found = Difference(point, filled, EVERYTHING, a.n + b.n, a.missing + b.missing)
    if a.parameters and b.parameters and b.whole_range().finite:
        at_a, at_b = a.parameters.filled_range(a.point), b.parameters.filled_range(b.point)
    elif a.point is None or b.point is None:
        return found
    else:
        at_a, at_b = Span(a.point, a.point), Span(b.point, b.point)
    if not independent:
        return found._replace(limits=subtract(for_b, for_a))
    low = at_b.low - at_a.high - hypot(at_b.low - for_b.low, for_a.high - at_a.high)
    high = at_b.high - at_a.low + hypot(for_b.high - at_b.high, at_a.low - for_a.low)
    return found._replace(limits=Span(low, high))
