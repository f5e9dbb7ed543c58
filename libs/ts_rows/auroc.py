"""The area under the ROC curve, by placements. DeLong et al. 1988; Obuchowski 1997."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ts_rows.bounds import Bounds, rising
from ts_rows.groups import Floats, Groups, Ints, crossed, ratio
from ts_rows.influence import NEAR, STEADY_ROWS, Influence
from ts_rows.ratios import Members, terms
from ts_rows.weighted import Rows


def ranked(scores: Floats) -> Floats:
    """Each score's rank from 1, equal for equal scores. Sorting once serves every cell and filling."""
    ranks, known = scores.copy(), np.isfinite(scores)
    ranks[known] = np.unique(scores[known], return_inverse=True)[1] + 1
    return ranks


class Auroc(NamedTuple):
    """What is given of a row is its outcome, and its value is the rank of its score."""

    discrete: bool = False
    ranges: Sequence[tuple[float, float]] = ((0.0, 1.0),)

    def parts(self, rows: Rows) -> list[Influence]:
        return [self.influence(rows)]

    def influence(self, rows: Rows) -> Influence:
        return _area(rows, _placed(rows))

    def own_sizes(self, rows: Rows, parts: Sequence[Influence]) -> Floats:
        (found,) = parts
        cells, squares = Groups(found.figure, rows.cells), found.e.squared
        steady = (cells.largest(found.w.high) <= 1 / STEADY_ROWS + NEAR) & (found.p.low >= 0.5 - NEAR)
        # A missing score moves the placements of the other kind too, so none of those may stand out.
        kinds = Groups(2 * rows.cell + (rows.given == 1), 2 * rows.cells)
        moved = kinds.tally(rows.missing)[kinds.index ^ 1] > 0
        is_moved = Groups(rows.unit, rows.unit.max() + 1).place(moved)[found.unit]
        steady &= cells.largest(squares.high * (1 + 3 * is_moved)) <= cells.total(squares.low) * (1 + 1e-9)
        if not steady.any():
            return np.full((2, rows.cells), np.nan)
        members = _placed(rows)
        sizes = [_area(rows, members.filled(upper)).sizes()[int(upper)] for upper in (False, True)]
        return np.where(steady, sizes, np.nan)

    def points(self, rows: Rows) -> Floats:
        return self.influence(rows).points()


def _area(rows: Rows, members: Members) -> Influence:
    each = terms(rows, members, 2)
    both = each.summed(rows, np.ones(2))
    perhaps, surely = (found[::2] | found[1::2] for found in (each.thin, each.influence.unknown > 0))
    return both._replace(p=rising(lambda p: p / 2, both.p)).unknown_where(perhaps, surely)


def _placed(rows: Rows) -> Members:
    """The negatives and the positives, each with the share of the other kind that it ranks rightly with."""
    lost = np.isnan(rows.given)
    members = Members.sure(np.where(lost, 0, rows.given).astype(np.intp), Bounds(rows.value))
    # A row without its outcome could be either, so it is counted once as each.
    members = members.only(~lost).plus(Members.of_any(lost, 2))
    positive, (cell, weight, unscored) = (
        members.term == 1,
        map(members.of, (rows.cell, rows.weight, rows.missing)),
    )
    ranks = crossed(cell, np.where(unscored, 0, members.value.low).astype(np.intp))
    cells, kinds = Groups(ranks.label(cell), rows.cells), Groups(2 * cell + members.term, 2 * rows.cells)
    negatives, positives = (
        _weight_below(ranks.total_on_one_scale(weight * (each & ~unscored)), cells)[ranks.index]
        for each in (~positive, positive)
    )
    other = kinds.index ^ 1
    every = kinds.total_on_one_scale(weight)[other]
    if not unscored.any():
        return members._replace(value=Bounds(ratio(np.where(positive, negatives, every - positives), every)))
    doubt = kinds.total_on_one_scale(weight * unscored)[other]
    right = np.where(positive, negatives, every - doubt - positives)
    value = Bounds(
        np.where(unscored, 0, ratio(right, every)), np.where(unscored, 1, ratio(right + doubt, every))
    )
    return members._replace(value=value)


def _weight_below(weights: Floats, cells: Groups) -> Floats:
    """For each score of a cell, in order: the cell's weight below it, with half of its own."""
    first: Ints = cells.each(np.cumsum(cells.sizes) - cells.sizes)
    # Sums on a coarse grid are exact, so that a small cell loses no digits to those before it.
    coarse = np.round(weights * 2**20) / 2**20
    below = weights / 2
    for part in (coarse, weights - coarse):
        if part.any():
            before = np.cumsum(part) - part
            below += before - before[first]
    return below
