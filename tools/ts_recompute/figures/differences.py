"""The difference of two figures in one cell, B minus A: paired if they share an item."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..bundle import CARD
from ..findings import require
from ..formulas.contrasts import Side, gap
from ..formulas.spans import EVERYTHING, Span, subtract
from ..records import Stratum
from .base import Difference, Measure, Metric


def difference(a: Any, b: Any, stratum: Stratum, m: float) -> Difference:
    require(type(a) is type(b), CARD, f"{b.name} is another kind of figure on each side")
    a, b = a.alongside(b), b.alongside(a)
    in_a, in_b = a.items(stratum), b.items(stratum)
    if shared := [item for item in in_b if item in in_a]:
        found: Difference = b.paired(
            a, [(in_a[item], in_b[item]) for item in shared], shared_clusters(a, b, shared), m
        )
        found = found._replace(dropped=len(in_a) - len(shared))
        if found.dropped and not b.is_mean:
            found = found._replace(with_dropped=b.with_dropped(a, stratum, m))
    else:
        common = set(map(a.pack.cluster_of.get, in_a)) & set(map(b.pack.cluster_of.get, in_b))
        found = unpaired(a.measure(stratum), b.measure(stratum), m, shared=bool(common - {None}))
    return found._replace(unpaired=len(in_a.keys() ^ in_b.keys()))


def shared_clusters(a: Metric, b: Metric, items: Iterable[str]) -> list[Any] | None:
    named = a.pack.cluster_of | b.pack.cluster_of
    return [named.get(item, (item,)) for item in items] if named else None


def unpaired(a: Measure, b: Measure, m: float, shared: bool) -> Difference:
    point = None if a.point is None or b.point is None else b.point - a.point
    at_a, at_b = (
        side.parameters.filled_range(side.point) if side.parameters else EVERYTHING for side in (a, b)
    )
    filled = subtract(at_b, at_a) if point is None or a.missing + b.missing else Span(point, point)
    limits = EVERYTHING
    if b.whole_range().finite:
        limits = gap(Side(at_b, b.limits(m)), Side(at_a, a.limits(m)), shared)
    elif a.point is not None and b.point is not None:
        of_a, of_b = Span(a.point, a.point), Span(b.point, b.point)
        limits = gap(Side(of_b, b.limits(m)), Side(of_a, a.limits(m)), shared)
    return Difference(point, filled, limits, a.n + b.n, a.missing + b.missing)
