"""Limits for figures that are not plain means, from how far each item or cluster sways them.

Woodruff 1971; Korn and Graubard 1998; Bell and McCaffrey 2002. docs/reference/class-figures.md has the rules.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ts_rows.groups import Array, Floats, Groups, Ints, Mask, distinct
from ts_stats.sample_size import LEAST_ALLOWANCE

NEAR = 1e-12
SPARED_REACH = 0.005
"""Taken off the most reach, so that a few missing values among many change no size."""


class Influence(NamedTuple):
    """Many figures at once, with their missing values filled in for one side.

    `p` has each figure's value, from 0 to 1. The other arrays have an entry for each unit that takes part in
    a figure: its influence `e`, and its reach `w`, which is above 0. `most_reach` is, for each figure, what
    another filling could make of the reach, or 0.
    """

    p: Floats
    figure: Ints
    unit: Ints
    e: Floats
    w: Floats
    has_unknowns: bool = False
    most_reach: Floats | float = 0.0

    def unknown_where(self, unknown: Mask, upper: bool) -> "Influence":
        """These figures are put at the end of their range, and no unit takes part in them."""
        if not unknown.any():
            return self
        kept = ~unknown[self.figure]
        entries = self.figure[kept], self.unit[kept], self.e[kept], self.w[kept]
        return Influence(np.where(unknown, float(upper), self.p), *entries, True, self.most_reach)

    def where_known(self) -> Floats:
        """`p`, or NaN where no unit takes part."""
        return np.where(Groups(self.figure, len(self.p)).sizes > 0, self.p, np.nan)

    def summed(self, into: Ints, count: int, shares: Floats | float) -> "Influence":
        """`count` weighted sums. `into` names the sum to which each figure adds its share."""
        shares = np.broadcast_to(shares, len(self.p))
        figure, unit, entries = by_figure_and_unit(into[self.figure], self.unit, count)
        share = shares[self.figure]
        p = Groups(into, count).total(shares * self.p)
        e, w = entries.total(share * self.e), entries.total(share * self.w)
        most = Groups(into, count).largest(shares * self.most_reach)
        return Influence(p, figure, unit, e, w, self.has_unknowns, most)

    def minus(self, other: "Influence") -> "Influence":
        """The paired difference, mapped to 0 to 1. `other` must be filled in for the opposite side."""
        figures, units = np.concatenate([self.figure, other.figure]), np.concatenate([self.unit, other.unit])
        figure, unit, entries = by_figure_and_unit(figures, units, len(self.p))
        e, w = np.zeros(entries.count), np.zeros(entries.count)
        ours, theirs = np.split(entries.index, [len(self.e)])
        e[ours], w[ours] = self.e, self.w
        e[theirs] -= other.e
        w[theirs] = np.maximum(w[theirs], other.w)
        most = np.maximum(self.most_reach, other.most_reach)
        return Influence((1 + self.p - other.p) / 2, figure, unit, e / 2, w, most_reach=most)

    def effective(self, upper: bool, copies: Floats | None = None) -> tuple[Floats, Floats]:
        """Each figure's value and effective sample size. A unit stands for its `copies` alike ones."""
        figures = Groups(self.figure, len(self.p))
        times = 1.0 if copies is None else copies[self.unit]
        units = figures.sizes if copies is None else figures.tally(copies[self.unit])
        squares = times * np.square(self.w)
        variance = (1 - 1 / np.maximum(units, 1)) * figures.total(times * np.square(self.e))
        reach = ratio(figures.total(squares * self.w), figures.total(squares))
        p = np.clip(self.p, 0, 1)
        room = 1 - p if upper else p
        allowance = np.maximum(4 * np.square(room), LEAST_ALLOWANCE)
        own, other = (
            ratio(p * (1 - p) + allowance * s, variance + allowance * s * s)
            for s in (reach, np.maximum(reach, self.most_reach - SPARED_REACH))
        )
        size = np.minimum(own, other)
        return np.where(room <= NEAR, float(upper), p), np.where(room <= NEAR, 0.0, size)


def ratios(
    term: Ints,
    unit: Ints,
    u: Floats,
    v: Floats,
    *,
    count: int,
    upper: bool,
    copies: Floats | None = None,
    sure: Mask | None = None,
) -> Influence:
    """`count` ratios Σu/Σv, from weighted pairs with 0 ≤ u ≤ v and v > 0.

    A ratio needs two units. `sure` marks the pairs that would be there however the missing values were
    filled in, and only their units count towards the two.
    """
    term, unit, entries = by_figure_and_unit(term, unit, count)
    u, v, terms = entries.total(u), entries.total(v), Groups(term, count)
    times = np.ones(len(unit)) if copies is None else copies[unit]
    total = terms.total(times * v)
    r = ratio(terms.total(times * u), total)
    units = terms.tally(times if sure is None else times * (entries.tally(sure) > 0))
    w = v / terms.each(total)
    e = ratio(u - terms.each(r) * v, terms.each(total) * np.sqrt(np.maximum(1 - w, 0)))
    return Influence(r, term, unit, e, w).unknown_where(units < 2, upper)


def side_by_side(parts: Sequence[Influence], cells: int) -> Influence:
    """Each part has some figures for each cell. In the result, a cell's figures follow one another."""
    widths = [len(part.p) // cells for part in parts]
    figures = [
        part.figure // width * sum(widths) + part.figure % width + sum(widths[:place])
        for place, (part, width) in enumerate(zip(parts, widths, strict=True))
    ]
    p = np.hstack([part.p.reshape(cells, -1) for part in parts]).ravel()
    unit, e, w = (np.concatenate(each) for each in zip(*(part[2:5] for part in parts), strict=True))
    most = np.hstack([np.broadcast_to(part.most_reach, len(part.p)).reshape(cells, -1) for part in parts])
    unknowns = any(part.has_unknowns for part in parts)
    return Influence(p, np.concatenate(figures), unit, e, w, unknowns, most.ravel())


def by_figure_and_unit(figure: Ints, unit: Ints, count: int) -> tuple[Ints, Ints, Groups]:
    """The different pairs, and the entries grouped by them."""
    keys = unit * count + figure
    if (keys[1:] > keys[:-1]).all():
        return figure, unit, Groups(np.arange(len(keys)), len(keys))
    found, entries = distinct(keys)
    return found % count, found // count, entries


def ratio(above: Array, below: Array, otherwise: float = 0.0) -> Floats:
    found = np.full(len(above), otherwise)
    np.divide(above, below, out=found, where=below > 0)
    return found
