"""Figures that are weighted sums of terms, each term the mean of a value over the rows that belong to it."""

from typing import NamedTuple

import numpy as np

from ts_core.problems import Problem, Refusal
from ts_rows.bounds import Bounds, joined, rising
from ts_rows.groups import Array, Floats, Groups, Ints, Mask, distinct, ratio
from ts_rows.influence import Influence, Pairs, by_figure_and_unit
from ts_rows.weighted import Rows

MAX_DOUBTFUL = 10_000_000
BLOCK = 1 << 14
"""So many entries at a time stay in the processor's cache."""


class Members(NamedTuple):
    """An entry for each row in each of its cell's terms that it belongs to or, if `doubtful`, might.

    `row` is None where the entries are the rows themselves. A `value` is from 0 to 1.
    """

    row: Ints | None
    term: Ints
    value: Bounds
    doubtful: Mask

    @classmethod
    def sure(cls, term: Ints, value: Bounds, row: Ints | None = None) -> "Members":
        return cls(row, term, value, np.zeros(len(term), bool))

    @classmethod
    def of_any(cls, chosen: Mask, terms: int) -> "Members":
        """The chosen rows might be in any term, with any value. That takes memory for each."""
        if (count := int(chosen.sum())) * terms > MAX_DOUBTFUL:
            message = f"{count:,} missing values times {terms:,} classes or strata"
            raise Refusal(Problem("too_many_missing", f"{message} is over the limit of {MAX_DOUBTFUL:,}"))
        row, size = np.flatnonzero(chosen).repeat(terms), count * terms
        return cls(row, np.arange(size) % terms, Bounds(np.zeros(size), np.ones(size)), np.ones(size, bool))

    @property
    def rows(self) -> Ints:
        return np.arange(len(self.term)) if self.row is None else self.row

    def of(self, by_row: Array) -> Array:
        return by_row if self.row is None else by_row[self.row]

    def only(self, chosen: Mask) -> "Members":
        if chosen.all():
            return self
        return Members(self.rows[chosen], self.term[chosen], self.value[chosen], self.doubtful[chosen])

    def plus(self, other: "Members") -> "Members":
        if not len(other.term):
            return self
        row, term = np.append(self.rows, other.rows), np.append(self.term, other.term)
        return Members(row, term, joined(self.value, other.value), np.append(self.doubtful, other.doubtful))

    def filled(self, upper: bool) -> "Members":
        """With what is missing at its worst for the lower limit, or at its best for the upper."""
        kept = self.only(~self.doubtful | (self.value.side(upper) == upper))
        return Members.sure(kept.term, Bounds(kept.value.side(upper)), kept.row)


class Terms(NamedTuple):
    """`influence` has an entry for each member. A `thin` term may be unknown, and still has its `mean`."""

    members: Members
    influence: Influence
    mean: Bounds
    thin: Mask
    pairs: Pairs

    def singly(self) -> Influence:
        return self.influence.by_unit(self.pairs)

    def summed(self, rows: Rows, weights: Floats, unseen: int = 0, places: Floats | None = None) -> Influence:
        """Each cell's weighted sum of its first terms, one for each of the `weights`.

        A further term stands for `unseen` ones like the first, which lost rows may have taken with them.
        Of the terms that a row might be in, it is in at most one, or in as many as its `places`.
        """
        width = self.influence.figures // rows.cells
        real = np.tile(np.arange(width) < len(weights), rows.cells)
        most = np.tile(np.resize(weights, width), rows.cells)
        shares = Bounds(most / (1 + unseen * weights[0]), most) if unseen else Bounds(most)
        p, unknown, term, unit, e, w = self.influence.scaled(shares)
        cells, cell = Groups(np.arange(len(real)) // width, rows.cells), term // width
        if (doubtful := self.members.doubtful).any():
            row, rivals = distinct(self.members.rows[doubtful])
            times, sure = 1 if places is None else places[row], ~doubtful
            least, most, reach = (times * rivals.largest(each[doubtful]) for each in (-e.low, e.high, w.high))
            cell, unit = np.append(cell[sure], rows.cell[row]), np.append(unit[sure], rows.unit[row])
            e, w = joined(e[sure], Bounds(-least, most)), joined(w[sure], Bounds(0 * reach, reach))
        low, high, unknown = (
            cells.total(shares.low * np.where(real, each, other))
            for each, other in ((p.low, 0), (p.high, unseen), (unknown, 0))
        )
        return Influence(Bounds(low, high), unknown, cell, unit, e, w).by_unit()


def terms(rows: Rows, members: Members, width: int) -> Terms:
    """`width` terms for each cell. One is unknown unless it has two units."""
    cell, unit, weight = map(members.of, (rows.cell, rows.unit, rows.weight))
    value, doubtful, count = members.value, members.doubtful, rows.cells * width
    term = cell * width + members.term
    term_of_unit, units, entries = pairs = by_figure_and_unit(term, unit, count)
    by_term = Groups(term, count)

    def total(shares: Floats) -> Floats:
        return by_term.total_on_one_scale(shares if rows.copies is None else rows.copies[unit] * shares)

    present = Bounds(weight).or_zero(doubtful)
    held = rising(entries.total_on_one_scale, present)
    whole, right = rising(total, present), rising(total, value * present)
    if present.known:
        mean = rising(lambda each: ratio(each, whole.low), right)
    else:
        wrong = rising(lambda each, k: total(k * (1 - each)), value.turned, present)
        mean = Bounds(ratio(right.low, right.low + wrong.high), ratio(right.high, right.high + wrong.low, 1))

    lightest = rows.lightest.repeat(width)

    def sways(some: slice) -> tuple[Bounds, Bounds]:
        k, own, of_term, in_doubt = weight[some], held[entries.index[some]], term[some], doubtful[some]
        # The rest of a term that is known has a row at least.
        rest = rising(
            lambda everyone, one: np.maximum(everyone[of_term] - one, lightest[of_term]), whole, own
        )
        size = (own if present.known else Bounds(own.low + k * in_doubt, own.high)) + rest
        scale = rising(lambda size, rest: k / np.sqrt(size * rest), size.turned, rest.turned)
        e, w = (value[some] - mean[of_term]) * scale, rising(lambda size: k / size, size.turned)
        return e.or_zero(in_doubt), w.or_zero(in_doubt)

    blocks = (sways(slice(start, start + BLOCK)) for start in range(0, len(term) or 1, BLOCK))
    e, w = (joined(*each) for each in zip(*blocks, strict=True))
    of_units, copies = Groups(term_of_unit, count), rows.copies_of(units)
    thin, empty = (of_units.tally(copies * (each > 0)) < 2 for each in (held.low, held.high))
    found = Influence(mean, np.zeros(count), term, unit, e, w).unknown_where(thin, empty)
    return Terms(members, found, mean, thin, pairs)
