"""The largest gap and the smallest ratio between a key's strata. See averages.md."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import permutations
from typing import Any, NamedTuple

from ..formulas.contrasts import Side, gap, ratio
from ..formulas.spans import UNIT, Span
from ..pack import Pack
from ..records import Gap, Stratum
from ..rows import UNSET, present
from .base import Choices, Measure, Metric, Name
from .mean import bounded_means


class OneStratum(NamedTuple):
    value: str
    n: int
    missing: int
    point: float | None
    parameters: Any

    def side(self, m: float | None) -> Side:
        """Without an `m`, the filled range stands for the limits."""
        filled = self.parameters.filled_range(None)
        return Side(filled, self.parameters.limits(m) if m else filled)

    def swapped(self) -> OneStratum:
        """So that missing values cannot hide a gap."""
        of = self.parameters
        turned = of._replace(p_low=of.p_high, n_low=of.n_high, p_high=of.p_low, n_high=of.n_low)
        return self._replace(parameters=turned) if self.missing else self


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    entries = [*choices.frozen.gap, *map(Gap, choices.options.gap)]
    for key, min_n in {key: min_n for key, min_n in reversed(entries) if key in pack.keys}.items():
        shared = pack.share_units(pack.strata([key]))
        for mean in bounded_means(pack, choices):
            measures = {stratum[key]: mean.measure(stratum) for stratum in pack.strata([key])}
            cells = [OneStratum(v, m.n, m.missing, m.point, m.parameters) for v, m in measures.items() if m.n]
            absent = set(pack.declared_values(key)) - {cell.value for cell in cells}
            complete = not absent and not any(cell.value == UNSET and cell.missing for cell in cells)
            whole, (bottom, top) = mean.measure({}), mean.bounds
            for figure, kind, bounds in [
                ("largest_gap", mean.kind, [0.0, top - bottom]),
                ("smallest_ratio", "score", list(UNIT)),
            ][: 1 + (bottom >= 0)]:
                name = Name(
                    f"{figure}({mean.of} by {key})", figure, mean.of, kind, {"by": key, "min_n": min_n}
                )
                strata = Strata(method="strata", range=bounds, cells=cells, shared=shared, complete=complete)
                strata.is_gap, strata.eligible = figure == "largest_gap", [c for c in cells if c.n >= min_n]
                yield Extreme(pack, name, strata, whole)


class Strata(dict[str, Any]):
    """The parameters. They are written for the gap: a ratio's spans are turned over, so that high is bad."""

    is_gap: bool
    eligible: list[OneStratum]

    def turned(self, span: Span) -> Span:
        return span if self.is_gap else -span

    def over(self, cells: list[OneStratum], m: float | None) -> Span:
        contrast, shared = gap if self.is_gap else ratio, self["shared"] or not m

        def spans(m: float | None) -> Iterator[Span]:
            pairs = permutations([cell.side(m) for cell in cells], 2)
            return (self.turned(contrast(a, b, shared)) for a, b in pairs)

        all_pairs = m and m * len(cells) * (len(cells) - 1) / 2
        return Span(max(span.low for span in spans(all_pairs)), max(span.high for span in spans(m)))

    def finished(self, m: float | None) -> Span:
        if len(self.eligible) < 2:
            return self.whole_range()
        (good, bad), cells, (bottom, top) = (
            self.over(self.eligible, m),
            self["cells"],
            self.turned(self.whole_range()),
        )
        if len(self.eligible) < len(cells):
            bad = max(
                bad, self.over([cell.swapped() for cell in cells], m).low if m else self.over(cells, m).high
            )
        return self.turned(
            Span(*(min(max(end, bottom), top) for end in (good, bad if self["complete"] else top)))
        )

    def limits(self, m: float) -> Span:
        return self.finished(m)

    def whole_range(self) -> Span:
        return Span(*self["range"])

    def filled_range(self, point: float | None) -> Span:
        return self.finished(None)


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
