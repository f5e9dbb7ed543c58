"""The mean over items of an outcome or a score."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from math import fsum, inf
from typing import Any, NamedTuple

from ..formulas.spans import UNIT, Parameters, Span, mean
from ..formulas.stretched_t import stretched_t
from ..formulas.wilson import Wilson
from ..pack import Pack, Rows
from ..records import Declared, Stratum
from ..rows import Column, grouped, pick, present
from .base import Choices, Difference, Measure, Metric, Name

MAX_VALUE = 1e50


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for name in pack.outcomes:
        yield Mean(pack, choices, Name(name, "outcome", name), pack.values("outcome", name))
    for name in pack.scores:
        own = pack.declared.get(name, Declared(name))
        low, high = choices.options.ranges.get(name, [None, None])
        bounds = Span(float(present([own.min, low, -inf])[0]), float(present([own.max, high, inf])[0]))
        values = pack.values("score", name)
        bottom, top = max(bounds.low, -MAX_VALUE), min(bounds.high, MAX_VALUE)
        pack.require(all(bottom <= x <= top for x in present(values)), f"a {name} is out of range")
        yield Mean(pack, choices, Name(name, "score", name, "score"), values, bounds)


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

    def items(self, rows: Rows) -> dict[str, Item]:
        """Those that have an observed or a missing value in these rows."""
        values, bounds = grouped(pick(self.pack.ids, rows), pick(self.values, rows)), self.bounds
        return {item: averaged(bounds, *its) for item, its in values.items()}

    def passes(self, rows: Rows) -> int | None:
        return pick(self.values, rows).count(True) if self.kind == "rate" else None

    def measure(self, rows: Rows) -> Measure:
        by_id = self.items(rows)
        items, clusters = by_id.values(), self.pack.clusters(by_id)
        points, count = [item.point for item in items], sum(item.rows for item in items)
        if self.bounds.finite:
            lows, highs = [item.low for item in items], [item.high for item in items]
            cap = count if self.kind == "rate" else inf
            parameters: Parameters = self.wilson.proportion(lows, highs, self.bounds, clusters, cap)
        else:
            parameters = stretched_t(points, self.bounds, clusters)
        return Measure(
            point=mean(observed) if (observed := present(points)) else None,
            parameters=parameters,
            n=len(items),
            rows=count,
            missing=sum(item.missing for item in items),
            clusters=None if clusters is None else len(set(clusters)),
            k=self.passes(rows),
        )

    def minus(self, baseline: Metric, stratum: Stratum, m: float) -> Difference | None:
        from .differences import difference  # most cards have none

        if not isinstance(baseline, Mean):
            return super().minus(baseline, stratum, m)
        return difference(baseline, self, stratum, m)


@lru_cache(maxsize=4096)  # most items have the same few outcomes
def averaged(bounds: Span, *values: Any) -> Item:
    seen, rows = [value for value in values if value is not None], len(values)
    total, missing = fsum(seen), rows - len(seen)
    low, high = ((total + missing * end) / rows for end in bounds) if missing else (total / rows,) * 2
    return Item(total / len(seen) if seen else None, low, high, rows, missing)
