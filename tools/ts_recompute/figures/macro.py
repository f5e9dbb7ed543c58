"""Macro averages: each stratum counts by a weight that is fixed beforehand. See averages.md."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from math import fsum
from typing import Any, NamedTuple

from ..findings import ABSENT
from ..formulas.influence import Bounds, Influence, Units
from ..formulas.ratios import Member, Term, point_of, sum_of_ratios, value_of
from ..formulas.spans import Span
from ..pack import Pack
from ..records import Declared
from ..rows import UNSET, Column
from .base import Choices, Measure, Metric, Name
from .influenced import Influenced, Samples
from .mean import bounded_means

PLAN, MANIFEST, ROWS = range(3)
UNPLACED = None, None


class Terms(NamedTuple):
    """The weight of each stratum, and where the strata come from."""

    source: int
    weights: dict[str, float]


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for key, weights in dict(reversed(choices.asked.macro)).items():
        for mean in bounded_means(pack, choices) if key in pack.keys - {"pack"} else []:
            pairs = [(value, x) for (value,), x in zip(pack.table.stratum_values([key]), mean.values)]
            name = Name(f"macro({mean.of} by {key})", "macro", mean.of, mean.kind, {"by": key})
            terms = terms_of(weights, pack.declared_values(key), pairs)
            yield MacroAverage(pack, name, (mean.declared, mean.bounds), pairs, terms)


def terms_of(weights: dict[str, float], declared: list[str], pairs: Column) -> Terms:
    if weights:
        return Terms(PLAN, weights)
    if declared:
        return Terms(MANIFEST, dict.fromkeys(declared, 1))
    seen = {value for value, x in pairs if x is not ABSENT and (value, x) != (UNSET, None)}
    return Terms(ROWS, dict.fromkeys(sorted(seen), 1) if seen - {UNSET} else {})


class MacroAverage(Influenced):
    """A row's value is its stratum and its outcome or score."""

    has_cells = False

    def __init__(
        self, pack: Pack, name: Name, scale: tuple[Declared, Any], pairs: Column, terms: Terms
    ) -> None:
        weights: dict[Any, float] = terms.weights or {ABSENT: 1.0}  # a stratum with no rows
        self.weights = {value: weight / fsum(weights.values()) for value, weight in weights.items()}
        super().__init__(Samples(pack, list(map(self.counted, pairs))), name)
        self.full_name, self.pairs, self.terms, (self.declared, self.bounds) = name, pairs, terms, scale
        self.unplaced = self.samples.values.count(UNPLACED)

    def counted(self, pair: tuple[str, Any]) -> Any:
        if pair == (UNSET, None):
            return UNPLACED
        return pair if pair[0] in self.weights and pair[1] is not ABSENT else ABSENT

    def caveat(self, whole: Measure) -> str | None:
        if "left_out" in self.arguments:
            return "packs_left_out"
        assert isinstance(whole.parameters, Influence)
        items = whole.parameters.items
        return "thin_strata" if not whole.missing and items.p_high - items.p_low > 1e-9 else None

    def awaits_a_term(self) -> bool:
        coming = self.pack.part.not_due.stratum_values([self.arguments["by"]])
        return self.terms.source == ROWS and any(value not in self.weights for (value,) in coming)

    def alongside(self, other: Any) -> Metric:
        source = min(self.terms.source, other.terms.source)
        sides = [side.terms.weights for side in (other, self) if side.terms.source == source]
        terms = Terms(source, sides[0] | sides[-1])
        both = MacroAverage(self.pack, self.full_name, (self.declared, self.bounds), self.pairs, terms)
        both.unplaced += other.unplaced
        return both

    def over(self, values: Column) -> Influenced:
        both = copy(self)
        both.unplaced = values.count(UNPLACED)
        return both

    def missing_like(self, value: Any) -> Any:
        return UNPLACED if value[0] == UNSET else (value[0], None)

    def members(self, units: Units) -> dict[str | None, list[Member]]:
        """Each stratum's own, and under None the unplaced."""
        (bottom, top), members = self.bounds, defaultdict(list)
        for row in units.rows:
            value, x = row[1]
            low, high = (0, 1) if x is None else ((x - bottom) / (top - bottom),) * 2
            members[value].append((row, low, high, value is not None))
        return members

    def figure_of(self, units: Units) -> Bounds:
        members = self.members(units)
        terms = [Term(units, members[value] + members[None], a) for value, a in self.weights.items()]
        if self.terms.source == ROWS:
            return sum_of_ratios(terms, self.unplaced, Term(units, members[None], 1 / len(terms)))
        figure = sum_of_ratios(terms)
        if not members[None]:
            return figure
        placed = [Term(units, members[value], a) for value, a in self.weights.items()]
        most = max(term.a / (units.total(term.v_high) + units.least_weight) for term in placed)
        (low, high), move = value_of(placed), units.total(Term(units, members[None]).v_high) * most
        return figure._replace(p=Span(max(figure.p.low, low - move), min(figure.p.high, high + move)))

    def point(self, observed: Units) -> float | None:
        members = self.members(observed)
        share = point_of([Term(observed, members[value], a) for value, a in self.weights.items()])
        return None if share is None else self.bounds.at(share)
