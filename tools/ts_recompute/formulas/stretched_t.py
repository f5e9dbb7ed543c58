"""Scores without a range: a t interval, stretched on the side that the data lean to."""

from __future__ import annotations

from math import fsum, hypot, sqrt
from typing import Any, NamedTuple

from ..rows import grouped, present
from .distributions import t_quantile
from .spans import EVERYTHING, Span, mean


class StretchedT(NamedTuple):
    method: str
    mean: float
    units: int
    squares: float
    cubes: float
    floor: float
    ceiling: float

    def limits(self, m: float) -> Span:
        units, squares = self.units, self.squares
        if units < 2 or sqrt(squares / units) <= 1e-12 * abs(self.mean):
            return Span(self.floor, self.ceiling)
        t = t_quantile(0.025 / m, units - 1)
        lean, plain = t * t * self.cubes / (units * squares), t * sqrt(squares / (units * (units - 1)))
        down, up = (h + hypot(h, plain) for h in (max(-lean, 0), max(lean, 0)))
        return Span(max(self.mean - down, self.floor), min(self.mean + up, self.ceiling))

    def whole_range(self) -> Span:
        return EVERYTHING

    def filled_range(self, point: float | None) -> Span:
        return EVERYTHING


def stretched_t(points: list[float | None], bounds: Span, clusters: list[Any] | None) -> StretchedT:
    values = present(points)
    centre = mean(values) if values else 0.0
    errors = [value - centre for value in values]
    if clusters is not None:
        groups = grouped([c for c, point in zip(clusters, points) if point is not None], errors)
        errors = [len(groups) * fsum(its) / len(values) for its in groups.values()]
    squares, cubes = fsum(e * e for e in errors), fsum(e * e * e for e in errors)
    return StretchedT("stretched_t", centre, len(errors), squares, cubes, *bounds)
