"""Macro averages: each stratum counts by a weight that is fixed beforehand. See averages.md."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from math import fsum
from typing import Any, NamedTuple

from ..findings import ABSENT
from ..formulas.influence import Filling, Influence, Ratio, Units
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
        return MacroAverage(self.pack, self.full_name, (self.declared, self.bounds), self.pairs, terms)

    def ratios(self, units: Units, upper: bool) -> dict[str | None, Ratio]:
        ratios: dict[str | None, Ratio] = defaultdict(lambda: Ratio(units))
        bottom, top = self.bounds
        for g, (value, x), k in units.rows:
            ratios[value].add(g, k * (upper if x is None else (x - bottom) / (top - bottom)), k)
        return ratios

    def filling(self, units: Units, upper: bool) -> Filling:
        filling, ratios = Filling(), self.ratios(units, upper)
        for value, a in self.weights.items():
            ratios[value].add_to(filling, a, upper)
        if unplaced := units.total(ratios[None].v):
            most = max(a / (units.total(ratios[value].v) + 1) for value, a in self.weights.items())
            worst = max(0.0, (1 - filling.p if upper else filling.p) - unplaced * most)
            if self.terms.source == ROWS:
                worst *= len(self.weights) / (len(self.weights) + unplaced)
            filling.p = 1 - worst if upper else worst
        return filling

    def point(self, observed: Units) -> float | None:
        ratios, (bottom, top) = self.ratios(observed, False), self.bounds
        if not (seen := [(a, ratios[value].value()) for value, a in self.weights.items() if value in ratios]):
            return None
        return bottom + (top - bottom) * fsum(a * r for a, r in seen) / fsum(a for a, _ in seen)
