"""Rows with their weights and units, and from a formula over them to its limits in each cell."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple, Protocol

import numpy as np

from ts_format.records.estimates import ByInfluence, Proportion
from ts_rows.cells import Cells
from ts_rows.columns import ABSENT
from ts_rows.frames import Fit, Frame, Ranges, proportions
from ts_rows.groups import Array, Floats, Groups, Ints, Mask, crossed, distinct, ratio
from ts_rows.influence import NEAR, Influence, side_by_side

MOST_ROWS_TO_MATCH = 64
"""Items with more rows than this are seldom alike, and matching them takes a pass for each row."""


class Values(NamedTuple):
    """For each row, what is `given` of it, such as its true class, and the `value` that the system gave.

    Either is NaN where it is missing. The row is not counted where either is ABSENT.
    """

    given: Floats
    value: Floats

    @property
    def counted(self) -> Mask:
        counted: Mask = (self.given != ABSENT) & (self.value != ABSENT)
        return counted

    @property
    def lost(self) -> int:
        """The rows of which not even what is given is known."""
        return int(np.isnan(self.given).sum())


class Rows(NamedTuple):
    """The counted rows of `cells` cells. No unit spans two. A unit stands for its `copies` alike ones."""

    given: Floats
    value: Floats
    cell: Ints
    unit: Ints
    weight: Floats
    cells: int
    copies: Floats | None = None

    @property
    def missing(self) -> Mask:
        missing: Mask = np.isnan(self.given) | np.isnan(self.value)
        return missing

    @property
    def mass(self) -> Floats:
        """A row's weight together with that of its copies."""
        return self.weight if self.copies is None else self.weight * self.copies[self.unit]

    @property
    def lightest(self) -> Floats:
        """The least weight of a row in each cell."""
        return ratio(1, Groups(self.cell, self.cells).largest(1 / self.weight))

    def copies_of(self, units: Ints) -> Floats:
        return np.broadcast_to(1.0, len(units)) if self.copies is None else self.copies[units]

    def only(self, chosen: Array) -> "Rows":
        if chosen.dtype == bool and chosen.all():
            return self
        return Rows._make([*(each[chosen] for each in self[:5]), self.cells, self.copies])

    def by_cluster(self, cluster: Ints) -> "Rows":
        return self._replace(unit=cluster[self.unit])

    def reweighed(self) -> "Rows":
        """Each unit weighs 1, so the units must be items."""
        return self._replace(weight=1 / np.bincount(self.unit)[self.unit])

    def observed(self) -> "Rows":
        return self.only(~missing).reweighed() if (missing := self.missing).any() else self


class Formula(Protocol):
    """Gives a figure for each of its `ranges` in every cell, numbered by cell and then by range."""

    @property
    def ranges(self) -> Ranges: ...

    @property
    def discrete(self) -> bool:
        """Whether its values are small whole numbers from 0, so that many items are alike."""

    def parts(self, rows: Rows) -> Iterable[Influence]:
        """A few of each cell's figures at a time, in order, so that all need not be in memory at once."""

    def own_sizes(self, rows: Rows, parts: Sequence[Influence]) -> Floats:
        """For the lower limits and the upper, the size of the worst filling, or NaN.

        It is given only where no other filling has a 95% limit further out, provided that each item has
        one row and that only the system's values are missing. `parts` are those of the rows.
        """

    def points(self, rows: Rows) -> Floats:
        """From 0 to 1, or NaN, for rows of which none is missing."""


def counted(values: Values, cells: Cells, frame: Frame | None = None) -> Rows:
    """With the members of the cells as units. `frame` lays them out, if not as the cells do."""
    frame, member = frame or cells.frame, cells.members.index
    rows = Rows(*values, frame.cells.index[member], member, np.ones(len(member)), frame.cells.count)
    rows = rows.only(values.counted)
    return rows if cells.members.is_identity else rows.reweighed()


def fit(formula: Formula, rows: Rows, frame: Frame) -> Fit[ByInfluence]:
    """`frame` lays out the units of `rows`, which are items."""
    (items,) = _without_copies([rows]) if formula.discrete else [rows]
    parts, ranges, own = formula.parts(items), formula.ranges, None
    cells = Groups(items.cell, items.cells)
    plain = (cells.tally(items.missing) > 0) & (cells.tally(np.isnan(items.given) | (items.weight < 1)) == 0)
    if plain.any():
        parts = list(parts)
        own = np.where(plain.repeat(len(ranges)), formula.own_sizes(items, parts), np.nan)
    by_item = _proportions(ranges, parts, items, own)
    by_cluster = []
    if frame.cluster is not None:
        by_cluster = _proportions(ranges, formula.parts(rows.by_cluster(frame.cluster)), rows)
    return Fit(
        *counts([rows], frame),
        points=points(formula, items.observed()),
        parameters=_parameters(by_item, by_cluster),
    )


def paired(formula: Formula, a: Rows, b: Rows, frame: Frame) -> list[ByInfluence]:
    """B minus A. Both number their units alike, as `frame` lays them out."""

    ranges = [(bottom - top, top - bottom) for bottom, top in formula.ranges]

    def difference(before: Rows, after: Rows) -> list[Proportion]:
        return _proportions(ranges, map(Influence.minus, formula.parts(after), formula.parts(before)), before)

    items, cluster = _without_copies([a, b]) if formula.discrete else [a, b], frame.cluster
    by_cluster = [] if cluster is None else difference(a.by_cluster(cluster), b.by_cluster(cluster))
    return _parameters(difference(*items), by_cluster)


def points(formula: Formula, observed: Rows) -> list[float | None]:
    bottom, top = np.array(formula.ranges).T
    found = bottom + (top - bottom) * formula.points(observed).reshape(observed.cells, -1)
    return [None if point != point else point for point in found.ravel().tolist()]


def counts(
    sides: Sequence[Rows], frame: Frame
) -> tuple[list[int], list[int], list[int], list[int] | list[None]]:
    """Each cell's items, rows, missing rows and clusters."""
    present = frame.only(has_rows(sides[0], len(frame.cells.index)))
    by_cell = [(Groups(rows.cell, rows.cells), rows.missing) for rows in sides]
    rows = np.sum([cells.sizes for cells, _ in by_cell], axis=0)
    missing = np.sum([cells.tally(lost) for cells, lost in by_cell], axis=0)
    return present.cells.sizes.tolist(), rows.tolist(), missing.tolist(), present.cluster_counts()


def has_rows(rows: Rows, units: int) -> Mask:
    present = np.zeros(units, bool)
    present[rows.unit] = True
    return present


def _parameters(items: list[Proportion], clusters: list[Proportion]) -> list[ByInfluence]:
    return [ByInfluence(items=one, clusters=other) for one, other in zip_longest(items, clusters)]


def _proportions(
    ranges: Ranges, parts: Iterable[Influence], rows: Rows, own: Floats | None = None
) -> list[Proportion]:
    def summary(part: Influence) -> Floats:
        return np.vstack([part.p.low, part.p.high, part.sizes(rows.copies)])

    p, least = np.split(side_by_side(list(map(summary, parts)), rows.cells), 2)
    ends, p = np.array([[0.0], [1.0]]), np.clip(p, 0, 1)
    at_end = np.abs(p - ends) <= NEAR
    has_own = np.zeros(p.shape[1], bool) if own is None else ~np.isnan(own[0])
    sizes = np.where(at_end, 0.0, [least if own is None else np.where(has_own, own, least), least])
    return proportions(list(ranges) * rows.cells, np.where(at_end, ends, p), sizes[0], sizes[1], has_own)


def _without_copies(sides: Sequence[Rows]) -> list[Rows]:
    """One item of each sort, with the number that it stands for. Most samples have few sorts."""
    unit = np.concatenate([rows.unit for rows in sides])
    sizes = np.bincount(unit)
    if not 0 < sizes.max(initial=0) <= MOST_ROWS_TO_MATCH:
        return list(sides)
    sort = np.concatenate([rows.cell * len(sides) + side for side, rows in enumerate(sides)])
    for column in zip(*(rows[:2] for rows in sides), strict=True):
        sort = crossed(sort, np.fmax(np.concatenate(column) + 1, 0).astype(np.intp)).index
    base, pattern = int(sort.max()) + 1, np.zeros(len(sizes), np.intp)
    if sizes.max() == 1:
        pattern[unit] = sort + 1
    else:
        in_order, start = np.sort(unit * base + sort) % base + 1, np.cumsum(sizes) - sizes
        for place in range(sizes.max()):
            following = np.where(sizes > place, in_order[np.minimum(start + place, len(unit) - 1)], 0)
            pattern = crossed(pattern, following).index
    alike = distinct(pattern)[1]
    copies = np.zeros(len(sizes))
    copies[alike.label(np.arange(len(sizes)))] = alike.sizes
    return [rows.only(copies[rows.unit] > 0)._replace(copies=copies) for rows in sides]
