"""Precision, recall, F1 and their averages over a label's classes, and its confusion table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from copy import copy
from itertools import product
from typing import Any, NamedTuple

from ..findings import ABSENT
from ..formulas.influence import Bounds, Row, Sway, Units
from ..formulas.ratios import Member, Term, point_of, sum_of_ratios
from ..pack import Pack
from ..rows import Column, present
from .base import Choices, Metric, Name
from .influenced import Influenced, Samples
from .kappa import FURTHER, Kappa, classes_in

LOST = None, None
TERMS = ["precision", "recall", "f1"]
AVERAGES = {"balanced_accuracy": "recall", "macro_f1": "f1"}


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for name in labels_of(pack, choices):
        values = values_of(pack, name)
        samples, classes = Samples(pack, values), classes_in(values)
        yield Kappa(samples, Name(f"kappa({name})", "kappa", name, "score"), classes)
        for figure in AVERAGES:
            yield ClassFigure(samples, Name(f"{figure}({name})", figure, name), classes, values.count(LOST))
        for figure, own in product(TERMS, classes):
            yield ClassFigure(
                samples, Name(f"{figure}({name}={own})", figure, name, "rate", {"class": own}), [own]
            )


def labels_of(pack: Pack, choices: Choices) -> list[str]:
    return sorted(pack.table.maps["label"].keys() & choices.asked.classes)


def values_of(pack: Pack, name: str) -> list[Any]:
    """Each row's target and answer."""
    return [LOST if value is None else value for value in pack.values("label", name)]


class ClassFigure(Influenced):
    def __init__(self, samples: Samples, name: Name, classes: list[str], lost: int = 0) -> None:
        super().__init__(samples, name)
        self.classes, self.lost, self.term = classes, lost, AVERAGES.get(name.figure, name.figure)

    def awaits_a_term(self) -> bool:
        targets = {target for target, _ in present(self.pack.part.not_due.column("label", self.of))}
        return self.figure in AVERAGES and not targets <= set(self.classes)

    def over(self, values: Column) -> Influenced:
        if self.figure not in AVERAGES:
            return self
        both = copy(self)
        both.classes, both.lost = classes_in(values), values.count(LOST)
        return both

    def members(self, rows: list[Row], own: object) -> Iterator[Member]:
        for row in rows:
            target, answer = row[1]
            if target is None:
                yield row, 0, 1, False
            elif answer is not None:
                if (target == own and self.term != "precision") or (answer == own and self.term != "recall"):
                    yield row, target == answer, target == answer, True
            elif target == own:
                yield (row, 1, 1, False) if self.term == "precision" else (row, 0, 1, True)
            elif self.term != "recall":
                yield row, 0, 0, False

    def term_of(self, units: Units, members: list[Member]) -> Term:
        return Term(units, members, 1 / len(self.classes), as_f1=self.term == "f1")

    def terms(self, units: Units) -> list[Term]:
        rows = units.by_class
        members = (list(self.members(rows[own] + rows[None], own)) for own in self.classes)
        return [self.term_of(units, its) for its in members]

    def figure_of(self, units: Units) -> Bounds:
        further = list(self.members(units.by_class[None], FURTHER)) if self.lost else []
        if self.figure != "macro_f1":
            return sum_of_ratios(self.terms(units), self.lost, self.term_of(units, further))
        classes = {None, *self.classes}
        further += [(row, 0, 0, False) for row in units.rows if row[1][1] not in classes]
        figure = sum_of_ratios(self.terms(units), self.lost, self.term_of(units, further), twice=LOST)
        doubled = {g: Sway(s.e_low, s.e_high, 2 * s.w_low, 2 * s.w_high) for g, s in figure.sways.items()}
        return figure._replace(sways=doubled)

    def worst_fillings(self, units: Units, figure: Bounds) -> list[Bounds]:
        if self.figure in AVERAGES:
            return []
        members = self.terms(units)[0].members
        lower = [(row, y, y, True) for row, y, _, sure in members if sure or y == 0]
        upper = [(row, y, y, True) for row, _, y, sure in members if sure or y == 1]
        return [sum_of_ratios([self.term_of(units, kept)]) for kept in (lower, upper)]

    def point(self, observed: Units) -> float | None:
        return point_of(self.terms(observed))


class Confusion(NamedTuple):
    pack_id: str
    label: str
    classes: list[dict[str, Any]]
    lost: int


def confusion(pack: Pack, choices: Choices) -> Iterator[Confusion]:
    for name in labels_of(pack, choices):
        counts = Counter(value for value in values_of(pack, name) if value is not ABSENT)
        lost = counts.pop(LOST, 0)
        table: dict[str, Any] = {t: {"target": t, "answers": {}, "other": 0, "missing": 0} for t, _ in counts}
        for (target, answer), count in counts.items():
            if answer in table:
                table[target]["answers"][answer] = count
            else:
                table[target]["missing" if answer is None else "other"] += count
        yield Confusion(pack.id, name, [table[target] for target in sorted(table)], lost)
