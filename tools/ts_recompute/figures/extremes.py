"""The largest gap and the smallest ratio between a key's strata. See averages.md."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations, product
from math import inf
from typing import Any, NamedTuple

from ..formulas.contrasts import Side, gap, ratio
from ..formulas.spans import UNIT, Span
from ..formulas.wilson import with_largest_sizes
from ..pack import Pack
from ..records import Stratum
from ..rows import UNSET, present
from .base import Choices, Measure, Metric, Name
from .mean import bounded_means


class OneStratum(NamedTuple):
    value: str
    n: int
    rows: int
    missing: int
    point: float | None
    parameters: Any

    def side(self, m: float | None) -> Side:
        """Without an `m`, the filled range stands for the limits."""
        filled = self.parameters.filled_range(None)
        return Side(filled, self.parameters.limits(m) if m else filled)

    def swapped(self, mean: Metric) -> OneStratum:
        """So that missing values cannot hide a gap."""
        of = self.parameters
        turned = with_largest_sizes(of, of.p_high, of.p_low, self.n, mean.size_cap(self.rows))
        return self._replace(parameters=turned) if self.missing else self


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for key, min_n in dict(reversed(choices.asked.gap)).items():
        for mean in bounded_means(pack, choices) if key in pack.keys else []:
            common, (bottom, top) = cells_of(mean, key), mean.bounds
            whole, arguments = mean.measure({}), {"by": key, "min_n": min_n}
            name = Name(f"largest_gap({mean.of} by {key})", "largest_gap", mean.of, mean.kind, arguments)
            yield Extreme(pack, name, Strata(True, mean, min_n, range=[0.0, top - bottom], **common), whole)
            if bottom >= 0:
                name = Name(
                    f"smallest_ratio({mean.of} by {key})", "smallest_ratio", mean.of, "score", arguments
                )
                yield Extreme(pack, name, Strata(False, mean, min_n, range=[0.0, 1.0], **common), whole)


def cells_of(mean: Metric, key: str) -> dict[str, Any]:
    strata = mean.pack.strata([key])
    measures = {stratum[key]: mean.measure(stratum) for stratum in strata}
    cells = [
        OneStratum(value, m.n, m.rows, m.missing, m.point, m.parameters)
        for value, m in measures.items()
        if m.n
    ]
    absent = set(mean.pack.declared_values(key)) - {cell.value for cell in cells}
    complete = not absent and not any(cell.value == UNSET and cell.missing for cell in cells)
    return {"method": "strata", "cells": cells, "shared": mean.pack.share_units(strata), "complete": complete}


class Strata(dict[str, Any]):
    """The parameters. They are written for the gap: a ratio's spans are turned over, so that high is bad."""

    def __init__(self, is_gap: bool, mean: Metric, min_n: int, **parameters: Any) -> None:
        super().__init__(parameters)
        self.is_gap, self.mean = is_gap, mean
        self.eligible = [cell for cell in self["cells"] if cell.n >= min_n]

    def turned(self, span: Span) -> Span:
        return span if self.is_gap else -span

    def over(self, cells: list[OneStratum], m: float | None) -> Span:
        contrast, shared = gap if self.is_gap else ratio, self["shared"] or not m

        def spans(m: float | None) -> Iterator[Span]:
            pairs = permutations(outermost([cell.side(m) for cell in cells]), 2)
            return (self.turned(contrast(a, b, shared)) for a, b in pairs)

        all_pairs = m and m * len(cells) * (len(cells) - 1) / 2
        return Span(max(span.low for span in spans(all_pairs)), max(span.high for span in spans(m)))

    def limits(self, m: float | None) -> Span:
        cells, whole = self["cells"], self.turned(self.whole_range())
        if len(self.eligible) < 2 or any(cell.value == UNSET and cell.missing for cell in cells):
            return self.whole_range()
        good, bad = self.over(self.eligible, m)
        if not self["complete"]:
            bad = whole.high
        elif not m:
            bad = self.over(cells, m).high
        elif len(self.eligible) < len(cells):  # a small cell that stands apart blocks a pass
            bad = max(bad, self.over([cell.swapped(self.mean) for cell in cells], m).low)
        return self.turned(Span(whole.clamp(good), whole.clamp(bad)))

    def whole_range(self) -> Span:
        return Span(*self["range"])

    def filled_range(self, point: float | None) -> Span:
        return self.limits(None)


def outermost(sides: list[Side]) -> list[Side]:
    """Those that can be in an extreme pair, so that thousands of strata do not make millions of pairs.

    A contrast moves the same way with a side's filled end as with its limit, so a side that two others
    pass in both cannot.
    """
    kept = set()
    for end, sign in product((0, 1), (1, -1)):
        ends = [(sign * side.filled[end], sign * side.limits[end], place) for place, side in enumerate(sides)]
        two_least = [inf, inf]
        for _, limit, place in sorted(ends):
            if limit < two_least[1]:
                kept.add(place)
                two_least = sorted([two_least[0], limit])
    return [sides[place] for place in kept]


class OfStrata(Measure):
    def filled_range(self) -> Span:
        """Even with nothing missing, a stratum that is small or unseen may be the extreme."""
        return self.parameters.filled_range(None) if self.parameters else UNIT


class Extreme(Metric):
    method, has_cells = "extremes/1", False

    def __init__(self, pack: Pack, name: Name, strata: Strata, whole: Measure) -> None:
        super().__init__(pack, name)
        self.strata, self.whole = strata, whole
        self.declared = self.declared._replace(higher_is_better=not strata.is_gap)

    def caveat(self, whole: Measure) -> str | None:
        if not self.strata.is_gap:
            return None
        if not self.strata["complete"]:
            return "unseen_strata"
        return "small_strata" if len(self.strata.eligible) < max(2, len(self.strata["cells"])) else None

    def awaits_a_term(self) -> bool:
        coming = {value for (value,) in self.pack.part.not_due.stratum_values([self.arguments["by"]])}
        return not coming <= {cell.value for cell in self.strata.eligible}

    def measure(self, stratum: Stratum) -> Measure:
        point = None
        if len(points := present(cell.point for cell in self.strata.eligible)) > 1:
            low, high = min(points), max(points)
            point = high - low if self.strata.is_gap else low / high if high else None
        return OfStrata(point, self.strata, self.whole.n, self.whole.rows, self.whole.missing)
