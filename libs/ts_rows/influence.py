"""Limits for figures that are not plain means, from how far each item or cluster sways them.

Woodruff 1971; Korn and Graubard 1998; Bell and McCaffrey 2002. docs/reference/class-figures.md has the rules.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ts_rows.bounds import Bounds, rising
from ts_rows.groups import Floats, Groups, Ints, Mask, distinct, ratio
from ts_stats.sample_size import LEAST_ALLOWANCE

NEAR = 1e-12
STEADY_ROWS = 20
"""With fewer in a class, a filling of kappa or AUROC with a better value can have a worse limit."""
Pairs = tuple[Ints, Ints, Groups]
"""The different pairs of a figure and a unit, and the entries grouped by them."""


class Influence(NamedTuple):
    """Many figures at once, each with bounds that hold for every filling of its missing values.

    `p` has each figure's value, from 0 to 1. `unknown` is how much of its width no filling would take away,
    for want of rows. The other arrays have an entry for each unit: its influence `e` and its reach `w`.
    """

    p: Bounds
    unknown: Floats
    figure: Ints
    unit: Ints
    e: Bounds
    w: Bounds

    @property
    def figures(self) -> int:
        return len(self.unknown)

    def unknown_where(self, perhaps: Mask, surely: Mask) -> "Influence":
        """An unknown figure could be anywhere in its range, and no unit takes part in it."""
        if not perhaps.any():
            return self
        p = Bounds(np.where(perhaps, 0.0, self.p.low), np.where(perhaps, 1.0, self.p.high))
        e, w = self.e, self.w
        if (doubtful := perhaps[self.figure]).any():
            kept, doubtful = Bounds(~surely[self.figure]), doubtful & ~surely[self.figure]
            e, w = ((each * kept).or_zero(doubtful) for each in (e, w))
        return Influence(p, surely.astype(float), self.figure, self.unit, e, w)

    def scaled(self, factors: Bounds) -> "Influence":
        """The influence and reach of each figure's units, multiplied."""
        each = factors[self.figure]
        return self._replace(e=self.e * each, w=self.w * each)

    def by_unit(self, pairs: Pairs | None = None) -> "Influence":
        """Adds up the entries that a unit has in a figure. `pairs` spares finding them again."""
        figure, unit, entries = pairs or by_figure_and_unit(self.figure, self.unit, self.figures)
        e, w = (rising(entries.total_on_one_scale, each) for each in (self.e, self.w))
        return self._replace(figure=figure, unit=unit, e=e, w=w)

    def minus(self, other: "Influence") -> "Influence":
        """The paired difference, mapped to 0 to 1."""
        figures, units = np.concatenate([self.figure, other.figure]), np.concatenate([self.unit, other.unit])
        figure, unit, entries = by_figure_and_unit(figures, units, self.figures)
        ours, theirs = (Groups(each, entries.count) for each in np.split(entries.index, [len(self.unit)]))
        return Influence(
            rising(lambda b, a: (1 + b - a) / 2, self.p, other.p.turned),
            (self.unknown + other.unknown) / 2,
            figure,
            unit,
            rising(lambda b, a: (ours.place(b) - theirs.place(a)) / 2, self.e, other.e.turned),
            rising(lambda b, a: np.maximum(ours.place(b), theirs.place(a)), self.w, other.w),
        )

    def points(self) -> Floats:
        """From rows of which none is missing. NaN where the figure is unknown."""
        return np.where(self.unknown > 0, np.nan, self.p.low)

    def sizes(self, copies: Floats | None = None) -> Floats:
        """For the lower limits and then the upper, the least effective sample size of any filling.

        A unit stands for its `copies` alike ones.
        """
        figures, times = Groups(self.figure, self.figures), 1.0 if copies is None else copies[self.unit]
        units = figures.tally(times * (self.w.high > 0))
        variance = (1 - 1 / np.maximum(units, 1)) * figures.total(times * self.e.squared.high)
        squares = rising(lambda w: figures.total(times * w * w), self.w)
        cubes = rising(lambda w: figures.total(times * w * w * w), self.w)
        widest = figures.largest(self.w.high)
        reaches = ratio(cubes.low, squares.high), np.minimum(ratio(cubes.high, squares.low, np.inf), widest)
        found = []
        for near, far in (self.p.low, self.p.high), (1 - self.p.high, 1 - self.p.low):
            rooms = np.clip([near, np.maximum(far - self.unknown, near)], 0, 1)
            flips = (rooms * (1 - rooms)).min(0)
            allowances = np.maximum(4 * np.square(rooms), LEAST_ALLOWANCE)
            corners = [
                ratio(flips + c * s, variance + c * s * s, np.inf) for c in allowances for s in reaches
            ]
            found.append(np.where(units > 0, np.maximum(np.min(corners, 0), ratio(1, widest)), 0))
        return np.array(found)


def side_by_side(parts: Sequence[Floats], cells: int) -> Floats:
    """A part's columns are some figures of each cell. In the result, a cell's figures follow one another."""
    by_cell = np.concatenate([part.reshape(len(part), cells, -1) for part in parts], axis=2)
    return by_cell.reshape(len(by_cell), -1)


def by_figure_and_unit(figure: Ints, unit: Ints, count: int) -> Pairs:
    keys = unit * count + figure
    if (keys[1:] > keys[:-1]).all():
        return figure, unit, Groups(np.arange(len(keys)), len(keys))
    found, entries = distinct(keys)
    return found % count, found // count, entries
