"""Cohen's kappa, between a label's targets and answers, or between people and a judge."""

from __future__ import annotations

from collections import defaultdict
from copy import copy
from math import fsum, sqrt
from typing import Any

from ..findings import ABSENT
from ..formulas.influence import UNKNOWN, Bounds, Sway, Units
from ..formulas.spans import UNIT, Span, divide, multiply
from ..rows import Column, summed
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

    def named(self, units: Units) -> Units:
        classes = {None, *self.classes}
        return units.filled(lambda pair: pair if pair[1] in classes else (pair[0], FURTHER))

    def filling(self, table: dict[Pair, float], upper: bool) -> dict[Pair, Pair]:
        targets, answers = (
            sorted([*self.classes, FURTHER], key=lambda label: -round(weights[label], 6))
            for weights in margins(table)
        )

        def fill(t: Any, y: Any) -> Pair:
            if upper:
                agreed = next(label for label in (t, y, NEW) if label is not None)
                return agreed, agreed
            likely_t = next((label for label in answers if label != y), FURTHER)
            likely_y = next((label for label in targets if label != t), FURTHER)
            return likely_t if t is None else t, likely_y if y is None else y

        return {pair: fill(*pair) if None in pair else pair for pair in table}

    def by_chance(self, table: dict[Pair, float], upper: bool) -> float:
        """The `E` of a filling, with the first step for the others."""
        filled, shares = self.filling(table, upper), scaled(table)
        found = unlike(*margins(summed((filled[pair], x) for pair, x in shares.items())))
        if upper:  # rows that lack both labels could each have a new one
            return found + shares.get((None, None), 0) ** 2
        filled_in = (summed((filled[p][i], x) for p, x in shares.items() if p[i] is None) for i in (0, 1))
        return found - unlike(*filled_in)  # two missing labels could be alike

    def figure_of(self, units: Units) -> Bounds:
        table = table_of(units := self.named(units))
        shares, total = scaled(table), fsum(table.values())
        human, judge = margins(shares)
        least = unlike(human, judge)
        chance = Span(least, least + 1 - fsum(human.values()) * fsum(judge.values()))
        if sum(units.copies) < 2 or chance.high <= 1e-12:
            return UNKNOWN
        d = {(t, y): UNIT if None in (t, y) else Span(t != y, t != y) for t, y in shares}
        differing = Span(*(fsum(x * d[pair][side] for pair, x in shares.items()) for side in (0, 1)))

        def bound(upper: bool) -> float:
            its_d, its_e = differing[not upper], self.by_chance(table, upper)
            return (
                1 - its_d / its_e / 2 if its_d <= its_e else max(0, 1 - (its_d - its_e) / chance[upper]) / 2
            )

        is_thin = chance.low <= 1e-12
        p = UNIT if is_thin else Span(bound(False), bound(True))
        q, of_t, of_y = Span(2 * (1 - p.high), 2 * (1 - p.low)), share_bounds(judge), share_bounds(human)
        pulls = {}
        for t, y in shares:
            rare = multiply(q, Span(2 - of_t[t].high - of_y[y].high, 2 - of_t[t].low - of_y[y].low))
            pulls[t, y] = rare.low - d[t, y].high - differing.high, rare.high - d[t, y].low - differing.low
        lows, highs = (
            summed((g, k / total * pulls[pair][i]) for g, pair, _, k in units.rows) for i in (0, 1)
        )
        low, high = (max(end, units.least_weight / total) for end in chance)
        sways = {}
        for g, h in summed((g, k / total) for g, _, _, k in units.rows).items():
            e = divide(Span(lows[g], highs[g]), Span(2 * low * sqrt(1 - h), 2 * high * sqrt(1 - h)))
            sways[g] = Sway(*e, h / high, h / low)
        return Bounds(p, 0.0, sways).thin() if is_thin else Bounds(p, 0.0, sways)

    def worst_fillings(self, units: Units, figure: Bounds) -> list[Bounds]:
        table = table_of(units := self.named(units))
        enough = len(self.classes) == 2 and all(table.get((own, own), 0) >= 20 for own in self.classes)
        if not enough or not figure.beats_chance:
            return []
        return [self.figure_of(units.filled(self.filling(table, upper).get)) for upper in (False, True)]

    def point(self, observed: Units) -> float | None:
        figure = self.figure_of(observed)
        return None if figure.unknown else 2 * figure.p.low - 1


def table_of(units: Units) -> dict[Pair, float]:
    """The weight of each target with each answer."""
    return summed((pair, weight * units.copies[g]) for g, pair, _, weight in units.rows)


def scaled(table: dict[Pair, float]) -> dict[Pair, float]:
    total = fsum(table.values())
    return {pair: weight / total for pair, weight in table.items()}


def margins(table: dict[Pair, float]) -> list[dict[Any, float]]:
    """The weight of each known target, and of each known answer."""
    return [summed((pair[side], x) for pair, x in table.items() if pair[side] is not None) for side in (0, 1)]


def unlike(human: dict[Any, float], judge: dict[Any, float]) -> float:
    """How often a label drawn from each would differ."""
    alike = fsum(share * judge.get(label, 0) for label, share in human.items())
    return fsum(human.values()) * fsum(judge.values()) - alike


def share_bounds(known: dict[Any, float]) -> dict[Any, Span]:
    """Those of each label's share, and under None those of a missing label's."""
    rest = 1 - fsum(known.values())
    bounds = {label: Span(share, share + rest) for label, share in known.items()}
    return defaultdict(lambda: Span(0, rest), bounds | {None: Span(0, max(known.values(), default=0) + rest)})
