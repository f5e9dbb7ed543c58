"""Rows with their weights and units, and from a formula over them to its limits in each cell."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ts_format.records.estimates import ByInfluence, Proportion
from ts_rows.cells import Cells
from ts_rows.columns import ABSENT
from ts_rows.frames import Frame
from ts_rows.groups import Array, Floats, Groups, Ints, Mask, crossed, distinct
from ts_rows.influence import Influence, by_figure_and_unit, ratio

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

    def only(self, chosen: Array) -> "Rows":
        if chosen.dtype == bool and chosen.all():
            return self
        return Rows._make([*(each[chosen] for each in self[:5]), self.cells, self.copies])

    def reweighed(self) -> "Rows":
        """Each unit weighs 1, so the units must be items."""
        return self._replace(weight=1 / np.bincount(self.unit)[self.unit])

    def observed(self) -> "Rows":
        return self.only(~missing).reweighed() if (missing := self.missing).any() else self


def most_reach(
    rows: Rows, doubtful: Mask, sure: tuple[Ints, Ints], count: int, slope: Floats | float = 1.0
) -> Floats | float:
    """For each of a cell's `count` ratios, the most reach of any filling, up to 1.

    `sure` has rows, and the term to which each is sure to belong. The `doubtful` rows may belong to any.
    """
    if not doubtful.any():
        return 0.0
    row, term = sure
    cell, unit, entries = by_figure_and_unit(rows.cell[doubtful], rows.unit[doubtful], rows.cells)
    cells, open_to = Groups(cell, rows.cells), np.zeros(rows.unit.max() + 1)
    open_to[unit] = loose = entries.total(rows.weight[doubtful])
    copies = np.ones(len(open_to)) if rows.copies is None else rows.copies
    # Every term starts from what the units would bring with no sure row, which saves a pass for each.
    largest, cubes = cells.largest(loose), cells.total(copies[unit] * loose**3)
    term, unit, entries = by_figure_and_unit(term, rows.unit[row], rows.cells * count)
    terms, times, weight = Groups(term, rows.cells * count), copies[unit], rows.weight[row]
    least, most = entries.total(weight), entries.total(weight * ~doubtful[row]) + open_to[unit]
    largest = np.maximum(largest.repeat(count), terms.largest(most))
    cubes = cubes.repeat(count) + terms.total(times * (most**3 - open_to[unit] ** 3))
    size = np.minimum(largest, ratio(cubes, terms.total(times * np.square(least)), np.inf))
    reach = np.minimum(ratio(slope * size, terms.total(times * least), np.inf), 1)
    return np.where(cells.sizes.repeat(count) > 0, reach, 0.0)


class Formula(Protocol):
    """Gives a figure for each of its `ranges` in every cell, numbered by cell and then by range."""

    @property
    def ranges(self) -> Sequence[tuple[float, float]]: ...

    @property
    def discrete(self) -> bool:
        """Whether its values are small whole numbers from 0, so that many items are alike."""

    def influence(self, rows: Rows, upper: bool) -> Influence:
        """With the missing values at their worst for the lower limit, or at their best for the upper."""

    def points(self, rows: Rows) -> Floats:
        """From 0 to 1, or NaN, for rows of which none is missing."""


class Fit(NamedTuple):
    """The counts have an entry for each cell, and the rest one for each figure."""

    n: list[int]
    rows: list[int]
    missing: list[int]
    clusters: list[int] | list[None]
    points: list[float | None]
    parameters: list[ByInfluence]


def counted(values: Values, cells: Cells, frame: Frame | None = None) -> Rows:
    """With the members of the cells as units. `frame` lays them out, if not as the cells do."""
    frame, member = frame or cells.frame, cells.members.index
    rows = Rows(*values, frame.cells.index[member], member, np.ones(len(member)), frame.cells.count)
    rows = rows.only(values.counted)
    return rows if cells.members.is_identity else rows.reweighed()


def fit(formula: Formula, rows: Rows, frame: Frame) -> Fit:
    """`frame` lays out the units of `rows`, which are items."""
    (items,) = _without_copies([rows]) if formula.discrete else [rows]

    def sides(each: Sequence[Rows]) -> tuple[Influence, Influence]:
        return _fillings(formula, each[0])

    return Fit(
        *counts([rows], frame),
        points=points(formula, items.observed()),
        parameters=_parameters(sides, [items], _by_cluster([rows], frame), formula.ranges),
    )


def paired(formula: Formula, a: Rows, b: Rows, frame: Frame) -> list[ByInfluence]:
    """B minus A. Both number their units alike, as `frame` lays them out."""

    def sides(each: Sequence[Rows]) -> tuple[Influence, Influence]:
        (a_low, a_high), (b_low, b_high) = (_fillings(formula, rows) for rows in each)
        low = b_low.minus(a_high)
        return low, low if a_low is a_high and b_low is b_high else b_high.minus(a_low)

    items = _without_copies([a, b]) if formula.discrete else [a, b]
    ranges = [(bottom - top, top - bottom) for bottom, top in formula.ranges]
    return _parameters(sides, items, _by_cluster([a, b], frame), ranges)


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


def _fillings(formula: Formula, rows: Rows) -> tuple[Influence, Influence]:
    low = formula.influence(rows, False)
    # With nothing missing, the sides differ only in what is unknown.
    same = not rows.missing.any() and not low.has_unknowns
    return low, low if same else formula.influence(rows, True)


def _by_cluster(sides: Sequence[Rows], frame: Frame) -> list[Rows] | None:
    if frame.cluster is None:
        return None
    return [rows._replace(unit=frame.cluster[rows.unit]) for rows in sides]


def _parameters(
    sides: Callable[[Sequence[Rows]], tuple[Influence, Influence]],
    items: Sequence[Rows],
    clusters: Sequence[Rows] | None,
    ranges: Sequence[tuple[float, float]],
) -> list[ByInfluence]:
    every = list(ranges) * items[0].cells
    by_item = proportions(*sides(items), every, items[0].copies)
    by_cluster = proportions(*sides(clusters), every) if clusters else [None] * len(every)
    return [ByInfluence(items=one, clusters=other) for one, other in zip(by_item, by_cluster, strict=True)]


def proportions(
    low: Influence, high: Influence, ranges: Sequence[tuple[float, float]], copies: Floats | None = None
) -> list[Proportion]:
    """What is stored of each figure, from its two fillings."""
    sums = (each.tolist() for each in (*low.effective(False, copies), *high.effective(True, copies)))
    return [
        Proportion(range=bounds, p_low=p_low, n_low=n_low, p_high=p_high, n_high=n_high)
        for bounds, p_low, n_low, p_high, n_high in zip(ranges, *sums, strict=True)
    ]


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
