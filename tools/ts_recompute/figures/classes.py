"""Precision, recall, F1 and their averages over a label's classes, and its confusion table."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

from ..findings import ABSENT
from ..formulas.influence import Filling, Ratio, Units, most_reach, summed
from ..formulas.spans import mean
from ..pack import Pack
from ..rows import Column, present
from .base import Choices, Metric, Name
from .influenced import Influenced, Samples
from .kappa import Kappa, classes_in

LOST = None, None
TERMS = {"precision": "precision", "recall": "recall", "f1": "f1"}
AVERAGES = {"balanced_accuracy": "recall", "macro_f1": "f1"}


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for name in labels_of(pack, choices):
        values = values_of(pack, name)
        samples, classes = Samples(pack, values), classes_in(values)
        yield Kappa(samples, Name(f"kappa({name})", "kappa", name, "score"), classes)
        for figure in AVERAGES:
            yield ClassFigure(samples, Name(f"{figure}({name})", figure, name), classes, values.count(LOST))
        for figure, own in ((figure, own) for figure in TERMS for own in classes):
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
        self.classes, self.lost, self.term = classes, lost, {**TERMS, **AVERAGES}[name.figure]

    def awaits_a_term(self) -> bool:
        targets = {target for target, _ in present(self.pack.part.not_due.column("label", self.of))}
        return self.figure in AVERAGES and not targets <= set(self.classes)

    def over(self, values: Column) -> Influenced:
        if self.figure not in AVERAGES:
            return self
        both = copy(self)
        both.classes, both.lost = classes_in(values), values.count(LOST)
        return both

    def ratio(self, units: Units, own: str, upper: bool) -> Ratio:
        ratio, rows = Ratio(units), units.by_class
        for g, (target, answer), k in [*rows.get(own, []), *rows.get(None, [])]:
            t = target == own
            y = answer == own if answer is not None else t == upper
            v = {"precision": y, "recall": t, "f1": t or y}[self.term]
            if target is None:
                ratio.add(g, k * upper, k, certain=False)
            elif v:
                ratio.add(g, k * (t and y), k, answer is not None or (t and self.term != "precision"))
        return ratio

    def filling(self, units: Units, upper: bool) -> Filling:
        a = 1 / (len(self.classes) + self.lost)
        filling = Filling(a * self.lost * upper)
        for own in self.classes:
            self.ratio(units, own, upper).add_to(filling, a, upper, as_f1=self.term == "f1")
        for g, (target, _), _ in units.by_class.get(None, []) if self.figure in AVERAGES else []:
            if target is None:
                filling.w[g] += a
        for g in filling.w if self.figure == "macro_f1" else []:
            filling.w[g] *= 2
        return filling

    def most_reach(self, units: Units) -> float:
        missing = units.by_class.get(None, [])
        if not (doubtful := [row for row in missing if self.term != "recall" or row[1] == LOST]):
            return 0.0
        terms = []
        for own in self.classes:
            ratio = self.ratio(units, own, upper=False)
            further = summed(
                (g, k) for g, (target, _), k in doubtful if target != own or self.term == "precision"
            )
            hits = units.total(ratio.u) if self.term == "f1" else None
            terms.append(most_reach(units, ratio.certain, further, hits))
        return (
            max(terms, default=0) / (len(self.classes) + self.lost) * (2 if self.figure == "macro_f1" else 1)
        )

    def point(self, observed: Units) -> float | None:
        ratios = (self.ratio(observed, own, False) for own in self.classes)
        values = [ratio.value(as_f1=self.term == "f1") for ratio in ratios if ratio.v]
        return mean(values) if values else None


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
