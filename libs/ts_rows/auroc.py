"""The area under the ROC curve, by placements. DeLong et al. 1988; Obuchowski 1997."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ts_rows.groups import Floats, Groups, Ints, crossed
from ts_rows.influence import Influence, ratio, ratios
from ts_rows.weighted import Rows, most_reach


def ranked(scores: Floats) -> Floats:
    """Each score's rank from 1, equal for equal scores. Sorting once serves every cell and filling."""
    ranks, known = scores.copy(), np.isfinite(scores)
    ranks[known] = np.unique(scores[known], return_inverse=True)[1] + 1
    return ranks


class Auroc(NamedTuple):
    """What is given of a row is its outcome, and its value is the rank of its score."""

    discrete: bool = False
    ranges: Sequence[tuple[float, float]] = ((0.0, 1.0),)

    def influence(self, rows: Rows, upper: bool) -> Influence:
        known = np.flatnonzero(~np.isnan(rows.given))
        term = 2 * rows.cell[known] + rows.given[known].astype(np.intp)
        sure, most = None, most_reach(rows, np.isnan(rows.given), (known, term), 2)
        if (lost := np.flatnonzero(np.isnan(rows.given))).size:
            # A row without its outcome could be either, so it is counted once as each.
            size = len(rows.given)
            rows = rows.only(np.concatenate([np.arange(size), lost]))
            sure = ~np.isnan(rows.given)
            rows.value[~sure], rows.given[lost], rows.given[size:] = np.nan, 0, 1
        positive = rows.given == 1
        rank, unscored = rows.value, np.isnan(rows.value)
        if unscored.any():
            rank = np.where(unscored, (positive == upper) * (np.nanmax(rank, initial=0) + 1), rank)
        ranks = crossed(rows.cell, rank.astype(np.intp))
        cells = Groups(ranks.label(rows.cell), rows.cells)
        negatives, positives = (
            _share_below(ranks.total(rows.weight * each), cells)[ranks.index]
            for each in (~positive, positive)
        )
        placement = np.where(positive, negatives, 1 - positives)
        pairs = 2 * rows.cell + positive, rows.unit, rows.weight * placement, rows.weight
        terms = ratios(*pairs, count=2 * rows.cells, upper=upper, sure=sure)._replace(most_reach=most)
        unknown = (Groups(terms.figure, 2 * rows.cells).sizes == 0).reshape(-1, 2).any(1)
        both = terms.summed(np.arange(2 * rows.cells) // 2, rows.cells, 1.0)
        return both._replace(p=both.p / 2).unknown_where(unknown, upper)

    def points(self, rows: Rows) -> Floats:
        return self.influence(rows, False).where_known()


def _share_below(weights: Floats, cells: Groups) -> Floats:
    """For each score of a cell, in order: the share of the cell's weight below it, with half of its own."""
    first: Ints = (np.cumsum(cells.sizes) - cells.sizes)[cells.index]
    # Sums on a coarse grid are exact, so that a small cell loses no digits to those before it.
    coarse = np.round(weights * 2**20) / 2**20
    before = [np.cumsum(part) - part for part in (coarse, weights - coarse)]
    below = (before[0] - before[0][first]) + (before[1] - before[1][first])
    return ratio(below + weights / 2, cells.total(weights)[cells.index])
