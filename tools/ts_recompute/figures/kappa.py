"""Cohen's kappa, between a label's targets and answers, or between people and a judge."""

from __future__ import annotations

from copy import copy
from math import fsum, sqrt
from typing import Any

from ..formulas.influence import Filling, Units, summed
from ..formulas.spans import Span
from .base import Metric, Name
from .influenced import Influenced, Samples

FURTHER, NEW = object(), object()
"""The label of every answer that is no class, and that of rows which lack both in the upper filling."""


class Kappa(Influenced):
    bounds = Span(-1.0, 1.0)

    def __init__(self, samples: Samples, name: Name, classes: list[Any]) -> None:
        super().__init__(samples, name)
        self.classes = classes

    def alongside(self, other: Any) -> Metric:
        both = copy(self)
        both.classes = sorted({*self.classes, *other.classes})
        return both

    def filled(self, units: Units, upper: bool) -> list[tuple[int, Any, Any, bool, float]]:
        """Each row's unit, `t`, `y`, `d` and weight."""
        known = {None, *self.classes}
        targets, answers = (self.commonest(units, side) for side in (0, 1))

        def fill(t: Any, y: Any) -> tuple[Any, Any, bool]:
            y = y if y in known else FURTHER
            if t is not None and y is not None:
                return t, y, t != y
            if upper:
                agreed = next(label for label in (t, y, NEW) if label is not None)
                return agreed, agreed, False
            likely_t, likely_y = next(c for c in answers if c != y), next(c for c in targets if c != t)
            return likely_t if t is None else t, likely_y if y is None else y, True

        return [(g, *fill(*pair), k) for g, pair, k in units.rows]

    def commonest(self, units: Units, side: int) -> list[Any]:
        weights = summed((pair[side], k * units.copies[g]) for g, pair, k in units.rows)
        return [*sorted(self.classes, key=lambda own: -round(weights[own], 6)), FURTHER]

    def filling(self, units: Units, upper: bool) -> Filling:
        if sum(units.copies) < 2:
            return Filling(float(upper))
        total = fsum(k * units.copies[g] for g, _, k in units.rows)
        rows = [(g, t, y, d, k / total) for g, t, y, d, k in self.filled(units, upper)]
        human = summed((t, k * units.copies[g]) for g, t, _, _, k in rows)
        judge = summed((y, k * units.copies[g]) for g, _, y, _, k in rows)
        by_chance = 1 - fsum(share * judge[label] for label, share in human.items())
        if by_chance <= 1e-12:
            return Filling(float(upper))
        differing = fsum(k * units.copies[g] for g, _, _, d, k in rows if d)
        q = differing / by_chance
        filling, weights = Filling(1 - q / 2), summed((g, k) for g, _, _, _, k in rows)
        for g, t, y, d, k in rows:
            pull = q * (2 - judge[t] - human[y]) - d - differing
            filling.e[g] += k * pull / (2 * by_chance * sqrt(1 - weights[g]))
            filling.w[g] += k / by_chance
        return filling

    def point(self, observed: Units) -> float | None:
        filling = self.filling(observed, False)
        return 2 * filling.p - 1 if filling.w else None
