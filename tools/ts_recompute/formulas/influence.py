"""Figures that are not means: an effective sample size from each unit's influence. See class-figures.md."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cached_property
from math import fsum, inf
from typing import Any, NamedTuple

from ..rows import grouped
from .spans import UNIT, Span
from .wilson import Proportion, allowance

Values = tuple[Any, ...]
"""One item's counted rows. Each figure says what a row's value is."""
Row = tuple[int, Any, float, float]
"""The rows of a unit that are alike: the unit, their value, the weight `k` of each, and that of them all."""


class Units:
    """Items or clusters. Those that hold the same values have the same influence, so they share a number."""

    def __init__(self, groups: Sequence[Sequence[Values]], copies: list[int]) -> None:
        alike = Counter((g, v, len(item)) for g, group in enumerate(groups) for item in group for v in item)
        self.copies = copies
        self.rows: list[Row] = [(g, value, 1 / rows, n / rows) for (g, value, rows), n in alike.items()]
        self.least_weight = min((k for _, _, k, _ in self.rows), default=1.0)

    @cached_property
    def by_class(self) -> dict[Any, list[Row]]:
        """Of a label, the rows that bear on each class. Missing ones bear on all, and are under None."""
        rows = defaultdict(list)
        for row in self.rows:
            for own in [None] if None in row[1] else set(row[1]):
                rows[own].append(row)
        return rows

    def total(self, by_unit: dict[int, float]) -> float:
        return fsum(self.copies[g] * x for g, x in by_unit.items())

    def are_few(self, numbers: Collection[int]) -> bool:
        """Whether these stand for fewer than two units."""
        return len(numbers) < 2 and sum(self.copies[g] for g in numbers) < 2

    def filled(self, fill: Callable[[Any], Any]) -> Units:
        units = Units([], self.copies)
        units.rows = [(g, fill(value), k, weight) for g, value, k, weight in self.rows]
        units.least_weight = self.least_weight
        return units


def units_of(sides: list[list[Values]], clusters: list[Any] | None) -> list[Units]:
    """Each side lists the same items in the same order, and its units get the same numbers."""
    items = zip(*sides)
    alike = Counter(zip(items) if clusters is None else map(tuple, grouped(clusters, items).values()))
    copies = list(alike.values())
    return [Units([[item[side] for item in group] for group in alike], copies) for side in range(len(sides))]


def groupings(sides: list[list[Values]], clusters: list[Any] | None) -> list[list[Units]]:
    """With items as the units, and again with clusters if there are any."""
    return [units_of(sides, None), *([] if clusters is None else [units_of(sides, clusters)])]


class Sway(NamedTuple):
    """The bounds of an influence `e` and of a reach `w`."""

    e_low: float = 0.0
    e_high: float = 0.0
    w_low: float = 0.0
    w_high: float = 0.0

    def widened(self, other: Sway | None = None) -> Sway:
        """To include 0, and the other."""
        e_low, e_high, _, w_high = other or self
        return Sway(min(self.e_low, e_low, 0), max(self.e_high, e_high, 0), 0, max(self.w_high, w_high))

    def minus(self, a: Sway) -> Sway:
        e_low, e_high = (self.e_low - a.e_high) / 2, (self.e_high - a.e_low) / 2
        return Sway(e_low, e_high, max(self.w_low, a.w_low), max(self.w_high, a.w_high))


class Bounds(NamedTuple):
    """What holds for every filling of a figure: `p`, `U`, and each unit's `e` and `w`."""

    p: Span
    unknown: float
    sways: dict[int, Sway]

    def minus(self, a: Bounds) -> Bounds:
        p = Span((1 + self.p.low - a.p.high) / 2, (1 + self.p.high - a.p.low) / 2)
        sways = {g: self.sways.get(g, Sway()).minus(a.sways.get(g, Sway())) for g in self.sways | a.sways}
        return Bounds(p, (self.unknown + a.unknown) / 2, sways)

    def thin(self) -> Bounds:
        return Bounds(UNIT, 0.0, {g: sway.widened() for g, sway in self.sways.items()})

    @property
    def beats_chance(self) -> bool:
        """Whether kappa or AUROC is no worse than chance in any filling."""
        return self.p.low >= 0.5 - 1e-12

    def sizes(self, units: Units) -> list[float]:
        """`n_eff` for the lower limit and for the upper."""
        if not (parts := [(units.copies[g], *sway) for g, sway in self.sways.items() if sway.w_high > 0]):
            return [0.0, 0.0]
        copies, e_low, e_high, w_low, w_high = zip(*parts)

        def total(values: Iterable[float], power: int) -> float:
            return fsum([n * x**power for n, x in zip(copies, values)])

        variance = (1 - 1 / sum(copies)) * total(map(max, map(abs, e_low), map(abs, e_high)), 2)
        s_low = total(w_low, 3) / total(w_high, 2)
        s_high = min(quotient(total(w_high, 3), total(w_low, 2)), max(w_high))

        def size(first: float, last: float) -> float:
            xs = UNIT.clamp(first), UNIT.clamp(max(first, last - self.unknown))
            spread = min(x * (1 - x) for x in xs)
            pairs = [(allowance(x), s) for x in xs for s in (s_low, s_high)]
            return max(min(quotient(spread + c * s, variance + c * s * s) for c, s in pairs), 1 / max(w_high))

        return [size(self.p.low, self.p.high), size(1 - self.p.high, 1 - self.p.low)]

    def proportion(self, units: Units, whole: Span, fillings: Sequence[Bounds] = ()) -> Proportion:
        """`fillings` are the lower and the upper, where the worst filling is enough."""
        at_end = self.p.low <= 1e-12, self.p.high >= 1 - 1e-12
        p_low, p_high = (float(side) if at_end[side] else UNIT.clamp(self.p[side]) for side in (0, 1))
        least = [0.0 if at_end[side] else size for side, size in enumerate(self.sizes(units))]
        own = [0.0 if at_end[side] else filling.sizes(units)[side] for side, filling in enumerate(fillings)]
        n_low, n_high = own or least
        return Proportion("proportion", list(whole), p_low, n_low, p_high, n_high, least if own else None)


UNKNOWN = Bounds(UNIT, 1.0, {})


def quotient(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else inf


class Influence(NamedTuple):
    method: str
    items: Proportion
    clusters: Proportion | None = None

    def limits(self, m: float) -> Span:
        one, other = self.items.limits(m), (self.clusters or self.items).limits(m)
        return Span(min(one.low, other.low), max(one.high, other.high))

    def whole_range(self) -> Span:
        return self.items.whole_range()

    def filled_range(self, point: float | None) -> Span:
        return self.items.filled_range(point)
