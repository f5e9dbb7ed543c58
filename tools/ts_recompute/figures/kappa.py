"""Cohen's kappa, between a label's targets and answers, or between people and a judge."""

from __future__ import annotations

from copy import copy
from math import fsum, sqrt
from typing import Any

from ..findings import ABSENT
from ..formulas.influence import Filling, Units, summed
from ..formulas.spans import Span
from ..rows import Column
from .base import Name
from .influenced import Influenced, Samples

Pair = tuple[Any, Any]
FURTHER, NEW = object(), object()
"""The label of every answer that is no class, and that of rows which lack both in the upper filling."""


def classes_in(values: Column) -> list[Any]:
    return sorted({value[0] for value in set(values) - {ABSENT}} - {None})


class Kappa(Influenced):
    bounds = Span(-1.0, 1.0)

    def __init__(self, samples: Samples, name: Name, classes: list[Any]) -> None:
        super().__init__(samples, name)
        self.classes = classes

    def over(self, values: Column) -> Influenced:
        both = copy(self)
        both.classes = classes_in(values)
        return both

    def filled(self, table: dict[Pair, float], upper: bool) -> dict[Pair, tuple[Any, Any, bool]]:
        """`t`, `y` and `d` for each pair."""
        classes = {None, *self.classes}
        named = {(t, y): (t, y if y in classes else FURTHER) for t, y in table}
        targets, answers = (
            sorted([*self.classes, FURTHER], key=lambda label: -round(weights[label], 6))
            for weights in margins(summed((named[pair], weight) for pair, weight in table.items()))
        )

        def fill(t: Any, y: Any) -> tuple[Any, Any, bool]:
            if t is not None and y is not None:
                return t, y, t != y
            if upper:
                agreed = next(label for label in (t, y, NEW) if label is not None)
                return agreed, agreed, False
            likely_t = next((label for label in answers if label != y), FURTHER)
            likely_y = next((label for label in targets if label != t), FURTHER)
            return likely_t if t is None else t, likely_y if y is None else y, True

        return {pair: fill(*named[pair]) for pair in table}

    def filling(self, units: Units, upper: bool) -> Filling:
        table = table_of(units)
        filled, total = self.filled(table, upper), fsum(table.values())
        shares = {pair: weight / total for pair, weight in table.items()}
        human, judge = (summed((filled[pair][side], x) for pair, x in shares.items()) for side in (0, 1))
        by_chance, bounds = unlike(human, judge), chance_range(shares)
        if upper:  # rows that lack both labels could each have a new one
            by_chance += shares.get((None, None), 0) ** 2
        else:  # two missing labels could be alike
            by_chance -= unlike(
                *(
                    summed((filled[p][side], x) for p, x in shares.items() if p[side] is None)
                    for side in (0, 1)
                )
            )
        if sum(units.copies) < 2 or min(by_chance, bounds.low) <= 1e-12:
            return Filling(float(upper))
        differing = fsum(share for pair, share in shares.items() if filled[pair][2])
        q = differing / by_chance
        filling = Filling(1 - q / 2 if q <= 1 else max(0, 1 - (differing - by_chance) / bounds[upper]) / 2)
        weights = summed((g, k / total) for g, _, k in units.rows)
        for g, pair, k in units.rows:
            t, y, d = filled[pair]
            pull = q * (2 - judge[t] - human[y]) - d - differing
            filling.e[g] += k / total * pull / (2 * by_chance * sqrt(1 - weights[g]))
            filling.w[g] = weights[g] / by_chance
        return filling

    def most_reach(self, units: Units) -> float:
        table = table_of(units)
        if not any(None in pair for pair in table):
            return 0.0
        total = fsum(table.values())
        weights = summed((g, k / total) for g, _, k in units.rows)
        cubes, squares = (units.total({g: h**power for g, h in weights.items()}) for power in (3, 2))
        least = chance_range({pair: weight / total for pair, weight in table.items()}).low
        return min(2, cubes / squares / max(least, 1e-12))

    def point(self, observed: Units) -> float | None:
        filling = self.filling(observed, False)
        return 2 * filling.p - 1 if filling.w else None


def table_of(units: Units) -> dict[Pair, float]:
    """The weight of each target with each answer."""
    return summed((pair, k * units.copies[g]) for g, pair, k in units.rows)


def margins(table: dict[Pair, float]) -> list[dict[Any, float]]:
    """The weight of each known target, and of each known answer."""
    return [summed((pair[side], x) for pair, x in table.items() if pair[side] is not None) for side in (0, 1)]


def unlike(human: dict[Any, float], judge: dict[Any, float]) -> float:
    """How often a label drawn from each would differ."""
    alike = fsum(share * judge.get(label, 0) for label, share in human.items())
    return fsum(human.values()) * fsum(judge.values()) - alike


def chance_range(shares: dict[Pair, float]) -> Span:
    """The least and the most that any filling could make `E`. With nothing missing, both are `E`."""
    human, judge = margins(shares)
    least = unlike(human, judge)
    return Span(least, least + 1 - fsum(human.values()) * fsum(judge.values()))
