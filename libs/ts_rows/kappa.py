"""Agreement beyond chance between two labels. Cohen 1960; Fleiss, Cohen and Everitt 1969."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ts_rows.bounds import Bounds, rising
from ts_rows.groups import Floats, Groups, Ints, ratio
from ts_rows.influence import NEAR, STEADY_ROWS, Influence, by_figure_and_unit
from ts_rows.weighted import Rows, Values


class Kappa(NamedTuple):
    """The labels are numbered from 0. The number after the classes is any other label."""

    classes: int
    discrete: bool = True
    ranges: Sequence[tuple[float, float]] = ((-1.0, 1.0),)

    def parts(self, rows: Rows) -> list[Influence]:
        return [self.influence(rows)]

    def influence(self, rows: Rows) -> Influence:
        cells, missing = Groups(rows.cell, rows.cells), rows.missing
        fillings = [self._filled(rows, upper) for upper in (False, True)] if missing.any() else []
        # From here on, the weights of a cell add up to 1.
        rows = rows._replace(weight=rows.weight / cells.total(rows.mass)[rows.cell])
        first, second = (label_weights(rows, labels, self.classes + 1) for labels in (rows.given, rows.value))
        differs = Bounds.of_shares(np.where(missing, np.nan, rows.given != rows.value))
        disagreement = rising(lambda each: cells.total(rows.mass * each), differs)
        chance = Bounds(_apart(first, second), 1 - (first * second).sum(1) if missing.any() else None)
        cell, unit, units = by_figure_and_unit(rows.cell, rows.unit, rows.cells)
        alone = Groups(cell, rows.cells).tally(rows.copies_of(unit)) < 2
        perhaps, surely = alone | (chance.low <= NEAR), alone | (chance.high <= NEAR)

        p = Bounds(1 - ratio(disagreement.low, chance.low) / 2)
        if fillings:
            low, high = (
                self._extreme(rows, fillings[upper], disagreement, chance, upper) for upper in (False, True)
            )
            p = Bounds(np.where(perhaps, 0.0, low), np.where(perhaps, 1.0, high))
        q = rising(lambda p: 2 * (1 - p[rows.cell]), p.turned)
        j, h = _share_of(rows, rows.given, second, rows.value), _share_of(rows, rows.value, first, rows.given)
        sway = q * rising(lambda j, h: 2 - j - h, j.turned, h.turned) - differs
        e = rising(lambda each: units.total(rows.weight * each), sway - disagreement[rows.cell])

        # Where two labels can differ at all, one row at least makes them.
        held, lightest = units.total(rows.weight), rows.lightest[cell]
        over_chance = rising(lambda each: 1 / np.maximum(each[cell], lightest), chance.turned)
        e = e * over_chance * Bounds(0.5 / np.sqrt(np.maximum(1 - held, lightest)))
        found = Influence(p, np.zeros(rows.cells), cell, unit, e, over_chance * Bounds(held))
        return found.unknown_where(perhaps, surely)

    def own_sizes(self, rows: Rows, parts: Sequence[Influence]) -> Floats:
        (found,) = parts
        if self.classes != 2:
            return np.full((2, rows.cells), np.nan)
        agreed = label_weights(rows, np.where(rows.given == rows.value, rows.given, np.nan), 3)[:, :2]
        steady = (agreed.min(1) >= STEADY_ROWS) & (found.p.low >= 0.5 - NEAR)
        sizes = []
        for upper in (False, True):
            given, value = np.fmin(self._filled(rows, upper), self.classes)
            filled = self.influence(rows._replace(given=given, value=value))
            sizes.append(filled.sizes(rows.copies)[int(upper)])
        return np.where(steady, sizes, np.nan)

    def points(self, rows: Rows) -> Floats:
        return self.influence(rows).points()

    def _extreme(
        self, rows: Rows, filling: Values, disagreement: Bounds, chances: Bounds, upper: bool
    ) -> Floats:
        """The lowest or the highest value of any filling, from 0 to 1."""
        (t, y), width = filling, self.classes + 2
        chance = 1 - (label_weights(rows, t, width) * label_weights(rows, y, width)).sum(1)
        untold, unsaid = np.isnan(rows.given), np.isnan(rows.value)
        if upper:
            # Each row that lacks both labels could have a class of its own.
            chance += np.square(Groups(rows.cell, rows.cells).total(rows.mass * (untold & unsaid)))
        else:
            # Two labels that are both missing could be alike, whatever each was filled with.
            filled = (np.where(untold, t, np.nan), np.where(unsaid, y, np.nan))
            chance -= _apart(*(label_weights(rows, each, width) for each in filled))
        differing = disagreement.side(not upper)
        # The filling is the extreme for the excess over chance. Below 0, another E makes more of it.
        below = np.maximum(1 - ratio(differing - chance, chances.side(upper)), 0) / 2
        return np.where(differing > chance, below, 1 - ratio(differing, chance) / 2)

    def _filled(self, rows: Rows, upper: bool) -> Values:
        """Both labels of every row."""
        if upper:
            # With both lost, agreement on a label that nobody else used is the best case.
            t = np.nan_to_num(np.where(np.isnan(rows.given), rows.value, rows.given), nan=self.classes + 1)
            return Values(t, np.where(rows.missing, t, rows.value))
        t = np.where(np.isnan(rows.given), self._commonest_other(rows, rows.value), rows.given)
        return Values(t, np.where(np.isnan(rows.value), self._commonest_other(rows, rows.given), rows.value))

    def _commonest_other(self, rows: Rows, labels: Floats) -> Ints:
        """For each row, the commonest label of its cell other than its own.

        It may be no class, since the class that was answered could have been lost with its rows.
        """
        weights = np.round(label_weights(rows, labels, self.classes + 1), 6)
        ranked = np.argsort(-weights, axis=1, kind="stable")
        first, second = ranked[rows.cell, 0], ranked[rows.cell, 1]
        chosen: Ints = np.where(first == labels, second, first)
        return chosen


def label_weights(rows: Rows, labels: Floats, width: int) -> Floats:
    """The weight of each label in each cell, leaving out NaN."""
    known = ~np.isnan(labels)
    groups = Groups(rows.cell[known] * width + labels[known].astype(np.intp), rows.cells * width)
    return groups.total(rows.mass[known]).reshape(rows.cells, width)


def _share_of(rows: Rows, labels: Floats, weights: Floats, others: Floats) -> Bounds:
    """For each row, how common its label is among the `others`, whose known ones have these `weights`."""
    unknown = np.isnan(labels)
    share = weights[rows.cell, np.nan_to_num(labels).astype(np.intp)]
    if not rows.missing.any():
        return Bounds(share)
    unassigned = Groups(rows.cell, rows.cells).total(rows.mass * np.isnan(others))
    most = np.where(unknown, weights.max(1)[rows.cell], share)
    return Bounds(share * ~unknown, most + unassigned[rows.cell])


def _apart(first: Floats, second: Floats) -> Floats:
    """In each cell, the weight of the pairs of different labels."""
    apart: Floats = first.sum(1) * second.sum(1) - (first * second).sum(1)
    return apart
