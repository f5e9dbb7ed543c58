"""Sums of ratios: class-figures.md."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import fsum, sqrt
from typing import Any

from ..rows import summed
from .influence import Bounds, Row, Sway, Units
from .spans import UNIT, Span

Member = tuple[Row, float, float, bool]
"""A row, the bounds of its `y`, and whether it is sure."""


class Term:
    def __init__(self, units: Units, members: Sequence[Member], a: float = 1, as_f1: bool = False) -> None:
        self.units, self.members, self.a, self.as_f1 = units, members, a, as_f1
        self.v_low = summed((g, weight) for (g, _, _, weight), _, _, sure in members if sure)
        self.v_high = summed((g, weight) for (g, _, _, weight), _, _, _ in members)
        self.is_thin, self.is_unknown = units.are_few(self.v_low), units.are_few(self.v_high)
        rows = [(units.copies[g] * weight, low, high, sure) for (g, _, _, weight), low, high, sure in members]
        passes = fsum([k * low for k, low, _, sure in rows if sure])
        fails = fsum([k * (1 - high) for k, _, high, sure in rows if sure])
        may_pass = fsum([k * high for k, _, high, _ in rows])
        may_fail = fsum([k * (1 - low) for k, low, _, _ in rows])
        self.r = Span(
            passes / (passes + may_fail) if passes + may_fail else 0.0,
            may_pass / (may_pass + fails) if may_pass + fails else 1.0,
        )
        self.value = Span(*(2 * r / (1 + r) for r in self.r)) if as_f1 else self.r

    def sways(self, share: float) -> Iterator[tuple[Row, bool, Sway]]:
        """Each member's. The lower bound of `a` is this share of it."""
        (r_low, r_high), k0 = self.r, self.units.least_weight
        total_low, total_high = self.units.total(self.v_low), self.units.total(self.v_high)
        a_low, a_high = self.a * share, self.a
        if self.as_f1:
            a_low, a_high = a_low * 2 / (1 + r_high) ** 2, a_high * 2 / (1 + r_low) ** 2
        for row, y_low, y_high, sure in [] if self.is_unknown else self.members:
            g, _, k, weight = row
            v_low, v_high = self.v_low.get(g, 0), self.v_high[g]
            rest_low, rest_high = max(total_low - v_low, k0), max(total_high - v_high, k0)
            size_low, size_high = v_low + rest_low + (0 if sure else k), v_high + rest_high
            least = a_low * weight / sqrt(size_high * rest_high)
            most = a_high * weight / sqrt(size_low * rest_low)
            down, up = y_low - r_high, y_high - r_low
            e_low, e_high = down * (most if down < 0 else least), up * (most if up > 0 else least)
            sway = Sway(e_low, e_high, a_low * weight / size_high, a_high * weight / size_low)
            yield row, sure, sway if sure and not self.is_thin else sway.widened()


def value_of(terms: Sequence[Term]) -> Span:
    """The bounds of the sum."""
    values = [(term.a, UNIT if term.is_thin else term.value) for term in terms]
    return Span(fsum(a * value.low for a, value in values), fsum(a * value.high for a, value in values))


def point_of(terms: Sequence[Term]) -> float | None:
    """From terms of observed rows."""
    if not (seen := [term for term in terms if term.members]):
        return None
    return fsum(term.a * term.value.low for term in seen) / fsum(term.a for term in seen)


def sum_of_ratios(
    terms: list[Term], unseen: int = 0, further: Term | None = None, twice: Any = None
) -> Bounds:
    """`further` stands for the `unseen` terms. A doubtful row whose value is `twice` adds twice."""
    share = len(terms) / (len(terms) + unseen)
    by_unit: dict[int, list[Sway]] = defaultdict(list)
    doubtful: dict[Row, Sway] = {}
    for term in [*terms, further] if unseen and further else terms:
        for row, sure, sway in term.sways(share):
            if sure:
                by_unit[row[0]].append(sway)
            else:
                doubtful[row] = sway.widened(doubtful.get(row))
    for (g, value, _, _), sway in doubtful.items():
        by_unit[g] += [sway] * (2 if value == twice else 1)
    low, high = value_of(terms)
    return Bounds(
        p=Span(share * low, share * high + (1 - share)),
        unknown=share * fsum(term.a for term in terms if term.is_unknown),
        sways={g: Sway(*map(sum, zip(*its))) if len(its) > 1 else its[0] for g, its in by_unit.items()},
    )
