"""Figures that are not means: an effective sample size from each unit's influence. See class-figures.md."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from math import fsum, sqrt
from typing import Any, NamedTuple

from ..rows import grouped
from .spans import Span
from .wilson import Proportion

Values = tuple[Any, ...]
"""One item's counted rows. Each figure says what a row's value is."""


class Units:
    """Items or clusters. Those that hold the same values have the same influence, so they share a number."""

    def __init__(self, groups: Sequence[Sequence[Values]], copies: list[int]) -> None:
        self.copies = copies
        self.rows = [(g, v, 1 / len(item)) for g, group in enumerate(groups) for item in group for v in item]
        """For each row, its unit, its value and its weight."""

    @cached_property
    def by_class(self) -> dict[Any, list[Any]]:
        """Of a label, the rows that bear on each class. Missing ones bear on all, and are under None."""
        rows = defaultdict(list)
        for row in self.rows:
            for own in [None] if None in row[1] else set(row[1]):
                rows[own].append(row)
        return rows

    def total(self, by_unit: dict[int, float]) -> float:
        return fsum(self.copies[g] * x for g, x in by_unit.items())


def units_of(sides: list[list[Values]], clusters: list[Any] | None) -> list[Units]:
    """Each side lists the same items in the same order, and its units get the same numbers."""
    items = zip(*sides)
    alike = Counter(zip(items) if clusters is None else map(tuple, grouped(clusters, items).values()))
    copies = list(alike.values())
    return [Units([[item[side] for item in group] for group in alike], copies) for side in range(len(sides))]


def groupings(sides: list[list[Values]], clusters: list[Any] | None) -> list[list[Units]]:
    """With items as the units, and again with clusters if there are any."""
    return [units_of(sides, None), *([] if clusters is None else [units_of(sides, clusters)])]


def summed(pairs: Iterable[tuple[Any, float]]) -> dict[Any, float]:
    sums: dict[Any, float] = defaultdict(float)
    for key, amount in pairs:
        sums[key] += amount
    return sums


class Filling:
    """A figure as a share of its range, with its missing values at their worst for one limit."""

    def __init__(self, p: float = 0.0) -> None:
        self.p = p
        self.e: dict[int, float] = defaultdict(float)
        self.w: dict[int, float] = defaultdict(float)

    def minus(self, a: Filling) -> Filling:
        both = Filling((1 + self.p - a.p) / 2)
        for g in self.w.keys() | a.w.keys():
            both.e[g], both.w[g] = (self.e[g] - a.e[g]) / 2, max(self.w[g], a.w[g])
        return both

    def size(self, units: Units, upper: bool, most_reach: float = 0) -> float:
        """`n_eff`."""
        if not (parts := [(units.copies[g], self.e[g], w) for g, w in self.w.items() if w > 0]):
            return 0.0
        p = min(max(self.p, 0.0), 1.0)
        variance = (1 - 1 / sum(n for n, _, _ in parts)) * fsum(n * e * e for n, e, _ in parts)
        reach = fsum(n * w**3 for n, _, w in parts) / fsum(n * w * w for n, _, w in parts)
        c = max(4 * (1 - p if upper else p) ** 2, 0.01)
        return min(
            (p * (1 - p) + c * s) / (variance + c * s * s) for s in (reach, max(reach, most_reach - 0.005))
        )


def proportion(units: Units, fillings: list[Filling], most_reach: float, bounds: Span) -> Proportion:
    """From the lower filling and the upper."""
    sides = []
    for upper, filling in zip((False, True), fillings):
        p = min(max(filling.p, 0.0), 1.0)
        sides += (
            [float(upper), 0.0] if abs(p - upper) <= 1e-12 else [p, filling.size(units, upper, most_reach)]
        )
    return Proportion("proportion", list(bounds), *sides)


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


class Ratio:
    """One term of a sum of ratios."""

    def __init__(self, units: Units) -> None:
        self.units = units
        self.u: dict[int, float] = defaultdict(float)
        self.v: dict[int, float] = defaultdict(float)
        self.certain: dict[int, float] = defaultdict(float)
        """Each unit's weight of the rows that take part whatever the missing values are."""

    def add(self, g: int, u: float, v: float, certain: bool = True) -> None:
        self.u[g] += u
        self.v[g] += v
        if certain:
            self.certain[g] += v

    @property
    def is_known(self) -> bool:
        return len(self.certain) > 1 or sum(self.units.copies[g] for g in self.certain) > 1

    def value(self, as_f1: bool = False) -> float:
        r = self.units.total(self.u) / self.units.total(self.v)
        return 2 * r / (1 + r) if as_f1 else r

    def add_to(self, filling: Filling, a: float, upper: bool, as_f1: bool = False) -> None:
        if not self.is_known:
            filling.p += a * upper
            return
        r, total = self.value(), self.units.total(self.v)
        filling.p += a * self.value(as_f1)
        slope = a * 2 / (1 + r) ** 2 if as_f1 else a
        for g, v in self.v.items():
            filling.e[g] += slope * (self.u[g] - r * v) / (total * sqrt(1 - v / total))
            filling.w[g] += slope * v / total


def most_reach(
    units: Units, certain: dict[int, float], doubtful: dict[int, float], hits: float | None = None
) -> float:
    """A term's `S`, from each unit's weight of two kinds of row. `hits` is the `R` of an F1."""
    if not (total := units.total(certain)):
        return 1.0
    possible = summed([*certain.items(), *doubtful.items()])
    cubes, squares = (
        units.total({g: v**n for g, v in of.items()}) for of, n in ((possible, 3), (certain, 2))
    )
    f = 1 if hits is None else 2 / (1 + hits / total) ** 2
    return min(1, f * min(max(possible.values()), cubes / squares) / total)
