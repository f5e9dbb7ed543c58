"""A weighted average of the means of some strata."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ts_format.records.estimates import UNSET
from ts_rows.columns import ABSENT, Columns
from ts_rows.groups import Floats, Groups
from ts_rows.influence import Influence, ratio, ratios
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
    """`weights` add up to 1. Unless the strata are `fixed`, a lost row could have made another."""

    weights: Floats
    fixed: bool
    ranges: list[tuple[float, float]]
    discrete: bool

    def influence(self, rows: Rows, upper: bool) -> Influence:
        count, unplaced = len(self.weights), np.isnan(rows.given)
        placed = rows.only(~unplaced)
        terms = self._terms(placed)
        u = placed.weight * np.where(np.isnan(placed.value), float(upper), placed.value)
        means = ratios(
            terms.index, placed.unit, u, placed.weight, count=terms.count, upper=upper, copies=rows.copies
        )
        found = means.summed(np.arange(terms.count) // count, rows.cells, np.tile(self.weights, rows.cells))
        if not unplaced.any():
            return found
        lost = Groups(rows.cell[unplaced], rows.cells).total(rows.mass[unplaced])
        # One more item moves a stratum's mean by at most 1/(n + 1).
        most = (self.weights / (terms.total(placed.mass).reshape(rows.cells, count) + 1)).max(axis=1)
        room = np.maximum((1 - found.p if upper else found.p) - lost * most, 0)
        if not self.fixed:
            room *= count / (count + lost)
        return found._replace(p=1 - room if upper else room)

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
