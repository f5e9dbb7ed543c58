"""The mean over items of an outcome or a score."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from math import fsum, inf, isfinite
from typing import Any, NamedTuple

from ..formulas.spans import EVERYTHING, UNIT, Parameters, Span, mean, subtract
from ..formulas.stretched_t import stretched_t
from ..formulas.wilson import Wilson
from ..pack import Pack
from ..records import Declared, Stratum
from ..rows import Column, pick, present
from .base import Choices, Difference, Measure, Metric, Name, distinct

MAX_VALUE = 1e50


def metrics(pack: Pack, choices: Choices) -> Iterator[Mean]:
    for name in pack.outcomes:
        yield Mean(pack, choices, Name(name, "outcome", name), pack.values("outcome", name))
    for name in pack.scores:
        bounds, values = range_of(pack, choices, name), pack.values("score", name)
        bottom, top = max(bounds.low, -MAX_VALUE), min(bounds.high, MAX_VALUE)
        pack.require(all(bottom <= x <= top for x in present(values)), f"a {name} is out of range")
        yield Mean(pack, choices, Name(name, "score", name, "score"), values, bounds)


def range_of(pack: Pack, choices: Choices, score: str) -> Span:
    own, (low, high) = (
        pack.declared.get(score, Declared(score)),
        choices.options.ranges.get(score, [None, None]),
    )
    return Span(float(present([own.min, low, -inf])[0]), float(present([own.max, high, inf])[0]))


def bounded_means(pack: Pack, choices: Choices) -> list[Mean]:
    return [metric for metric in metrics(pack, choices) if metric.bounds.finite]


class Item(NamedTuple):
    """An item's value from its observed rows, and with its missing ones at the bottom and at the top."""

    point: float | None
    low: float
    high: float
    rows: int
    missing: int


class Mean(Metric):
    def __init__(self, pack: Pack, choices: Choices, name: Name, values: Column, bounds: Span = UNIT) -> None:
        super().__init__(pack, name)
        self.values, self.bounds, self.wilson = values, bounds, Wilson(choices.methods.wilson)
        self.method = self.wilson.method if bounds.finite else "stretched_t/1"

    def caveat(self, whole: Measure) -> str | None:
        if self.bounds.finite:
            return None
        if whole.missing:
            return "missing_without_range"
        return "no_limits" if whole.limits(1) == self.bounds else None

    def items(self, stratum: Stratum) -> dict[str, Item]:
        values, bounds = self.pack.by_item(self.values, stratum), self.bounds
        return {item: averaged(bounds, *its) for item, its in values.items()}

    def passes(self, stratum: Stratum) -> int | None:
        return pick(self.values, self.pack.rows_in(stratum)).count(True) if self.kind == "rate" else None

    def measure(self, stratum: Stratum) -> Measure:
        by_id = self.items(stratum)
        items, clusters = by_id.values(), self.pack.clusters(by_id)
        points, count = [item.point for item in items], sum(item.rows for item in items)
        if self.bounds.finite:
            lows, highs = [item.low for item in items], [item.high for item in items]
            cap = self.size_cap(count)
            parameters: Parameters = self.wilson.proportion(lows, highs, self.bounds, clusters, cap)
        else:
            parameters = stretched_t(points, self.bounds, clusters)
        return Measure(
            point=mean(observed) if (observed := present(points)) else None,
            parameters=parameters,
            n=len(items),
            rows=count,
            missing=sum(item.missing for item in items),
            clusters=distinct(clusters),
            k=self.passes(stratum),
        )

    def alongside(self, other: Any) -> Metric:
        both = copy(self)
        both.bounds = Span(*(own if isfinite(own) else its for own, its in zip(self.bounds, other.bounds)))
        return both

    def paired(
        self, a: Any, pairs: list[tuple[Any, Any]], clusters: list[Any] | None, m: float
    ) -> Difference:
        changes = [change(a.point, b.point) for a, b in pairs]
        if self.bounds.finite:
            lows, highs = [b.low - a.high for a, b in pairs], [b.high - a.low for a, b in pairs]
            whole = subtract(self.bounds, self.bounds)
            parameters: Parameters = self.wilson.proportion(lows, highs, whole, clusters)
        else:
            parameters = stretched_t(changes, EVERYTHING, clusters)
        point = mean(observed) if (observed := present(changes)) else None
        missing = sum(a.missing + b.missing for a, b in pairs)
        return Measure(point, parameters, len(pairs), 0, missing).as_difference(m)


def change(before: float | None, after: float | None) -> float | None:
    """The mean of equal values can be a last digit away from them, and that is no change."""
    if before is None or after is None:
        return None
    return 0.0 if abs(after - before) <= 1e-14 * abs(before) else after - before


@lru_cache(maxsize=4096)  # most items have the same few outcomes
def averaged(bounds: Span, *values: Any) -> Item:
    seen, rows = [value for value in values if value is not None], len(values)
    total, missing = fsum(seen), rows - len(seen)
    low, high = ((total + missing * end) / rows for end in bounds) if missing else (total / rows,) * 2
    return Item(total / len(seen) if seen else None, low, high, rows, missing)
