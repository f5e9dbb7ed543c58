"""A weighted average of the means of some strata."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ts_format.records.estimates import UNSET
from ts_rows.bounds import Bounds
from ts_rows.columns import ABSENT, Columns
from ts_rows.groups import Floats, Groups, ratio
from ts_rows.influence import NEAR, Influence
from ts_rows.ratios import Members, terms
from ts_rows.weighted import Rows, Values


def strata_of(columns: Columns, key: str, by_row: Floats) -> Collection[str]:
    """The values of the key in the counted rows. A lost row that lacks the key makes no stratum."""
    spellings = Groups(columns.stratum, len(columns.strata))
    counted, observed = (spellings.tally(rows).tolist() for rows in (by_row != ABSENT, np.isfinite(by_row)))
    found = zip((stratum.get(key, UNSET) for stratum in columns.strata), counted, observed, strict=True)
    return {value for value, rows, seen in found if (seen if value == UNSET else rows)}


def values(columns: Columns, key: str, strata: Sequence[str], shares: Floats) -> Values:
    """What is given of a row is its stratum's number, which is missing for a lost row that lacks the key."""
    number = {value: index for index, value in enumerate(strata)}
    named = [stratum.get(key, UNSET) for stratum in columns.strata]
    given = np.array([number.get(value, ABSENT) for value in named], float)[columns.stratum]
    given[np.array([value == UNSET for value in named], bool)[columns.stratum] & np.isnan(shares)] = np.nan
    return Values(given, shares)


class Average(NamedTuple):
    """`weights` add up to 1. `unseen` is how many more strata there could be, among rows that were lost."""

    weights: Floats
    unseen: int
    ranges: list[tuple[float, float]]
    discrete: bool

    def parts(self, rows: Rows) -> list[Influence]:
        count, unplaced = len(self.weights), np.isnan(rows.given)
        members = Members.sure(
            np.where(unplaced, 0, rows.given).astype(np.intp), Bounds.of_shares(rows.value)
        )
        members, width = members.only(~unplaced), count + bool(self.unseen)
        every = members.plus(Members.of_any(unplaced, width))
        found = terms(rows, every, width).summed(rows, self.weights, self.unseen)
        if self.unseen or not unplaced.any():
            return [found]
        # A row is in only one stratum, whose mean it moves by at most k/(T + k).
        placed, p = rows.only(~unplaced), terms(rows, members, count).summed(rows, self.weights).p
        sizes = self._terms(placed).total(placed.mass).reshape(-1, count) + rows.lightest[:, None]
        most = (self.weights / np.maximum(sizes, NEAR)).max(axis=1)
        moved = most * Groups(rows.cell, rows.cells).total(rows.mass * unplaced)
        p = Bounds(np.maximum(found.p.low, p.low - moved), np.minimum(found.p.high, p.high + moved))
        return [found._replace(p=p)]

    def own_sizes(self, rows: Rows, parts: Sequence[Influence]) -> Floats:
        return np.full((2, rows.cells), np.nan)

    def points(self, rows: Rows) -> Floats:
        terms, mass = self._terms(rows), rows.mass
        sizes = terms.total(mass)
        weights = np.tile(self.weights, rows.cells) * (sizes > 0)
        cells = Groups(np.arange(terms.count) // len(self.weights), rows.cells)
        means = ratio(terms.total(mass * rows.value), sizes)
        return ratio(cells.total(weights * means), cells.total(weights), np.nan)

    def _terms(self, rows: Rows) -> Groups:
        count = len(self.weights)
        return Groups(rows.cell * count + rows.given.astype(np.intp), rows.cells * count)
