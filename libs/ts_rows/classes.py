"""Precision, recall, F1 and kappa, from each row's true class and its answer.

Classes are numbered from 0 in the order of their names. The next number is an answer that is no class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ts_core.problems import Problem, Refusal
from ts_rows.groups import Floats, Groups, Ints, Mask
from ts_rows.influence import NEAR, Influence, by_figure_and_unit, ratio, ratios, side_by_side
from ts_rows.weighted import Rows, most_reach

MAX_FILLED = 50_000_000
"""A missing answer counts against every class, so it takes memory for each."""
HEADLINES = ("macro_f1", "balanced_accuracy", "kappa")
OF_A_CLASS = ("precision", "recall", "f1")


class Classes(NamedTuple):
    """The HEADLINES, and then each of OF_A_CLASS for every class. Takahashi et al. 2022.

    `unseen` is how many more classes there could be, among rows whose target was lost.
    """

    classes: list[str]
    unseen: int
    discrete: bool = True

    @property
    def ranges(self) -> list[tuple[float, float]]:
        return [(0.0, 1.0), (0.0, 1.0), (-1.0, 1.0), *[(0.0, 1.0)] * (3 * len(self.classes))]

    def place(self, figure: str, of_class: str | None) -> int:
        if of_class is None:
            return HEADLINES.index(figure)
        return len(HEADLINES) + OF_A_CLASS.index(figure) * len(self.classes) + self.classes.index(of_class)

    def influence(self, rows: Rows, upper: bool) -> Influence:
        count = len(self.classes)
        row, term, t, y, right = _indicators(rows, count, upper)
        unit, weight, answered = rows.unit[row], rows.weight[row], ~rows.missing[row]
        targeted = rows.given[row] == term
        term = rows.cell[row] * count + term

        def of_each_class(v: Mask, sure: Mask, doubtful: Mask, slope: Floats | float = 1.0) -> Influence:
            pairs = term[v], unit[v], (weight * right)[v], weight[v]
            certain = None if answered.all() else sure[v]
            found = ratios(*pairs, count=rows.cells * count, upper=upper, copies=rows.copies, sure=certain)
            if not doubtful.any():
                return found
            most = most_reach(rows, doubtful, (row[v & sure], term[v & sure]), count, slope)
            return found._replace(most_reach=most)

        terms, mass = Groups(term, rows.cells * count), rows.mass[row]
        observed = ratio(terms.total(mass * (right & answered)), terms.total(mass * (answered | targeted)))
        precision = of_each_class(y, answered, rows.missing)
        recall = of_each_class(t, targeted, np.isnan(rows.given))
        overlap = of_each_class(t | y, answered | targeted, rows.missing, _slope(observed))
        slope = _slope(overlap.p)[overlap.figure]
        f1 = overlap._replace(p=_f1(overlap.p), e=slope * overlap.e, w=slope * overlap.w)
        macro_f1, balanced = (self._averaged(each, rows, upper) for each in (f1, recall))
        # One wrong row harms two classes.
        macro_f1 = macro_f1._replace(w=2 * macro_f1.w, most_reach=2 * macro_f1.most_reach)
        parts = macro_f1, balanced, Kappa(count).influence(rows, upper), precision, recall, f1
        return side_by_side(parts, rows.cells)

    def _averaged(self, terms: Influence, rows: Rows, upper: bool) -> Influence:
        into = np.repeat(np.arange(rows.cells), len(self.classes))
        share = 1 / (len(self.classes) + self.unseen)
        if not self.unseen:
            return terms.summed(into, rows.cells, share)
        # One more term in each cell stands for the unseen classes, each of which rests on one lost row.
        lost = rows.only(np.isnan(rows.given))
        ones = np.ones(len(lost.unit))
        more = np.full(rows.cells, upper * self.unseen), len(into) + lost.cell, lost.unit, 0 * ones, ones
        most = np.append(np.broadcast_to(terms.most_reach, len(into)), np.zeros(rows.cells))
        every = Influence._make([*map(np.concatenate, zip(terms[:5], more, strict=True)), True, most])
        return every.summed(np.append(into, np.arange(rows.cells)), rows.cells, share)

    def points(self, rows: Rows) -> Floats:
        count = len(self.classes)
        true, given = (_weights(rows, each, count + 1)[:, :count] for each in rows[:2])
        right = _weights(right_rows := rows.only(rows.given == rows.value), right_rows.given, count)
        precision, recall, f1 = (
            ratio(right.ravel(), below.ravel(), np.nan).reshape(right.shape)
            for below in (given, true, (true + given) / 2)
        )
        averages = [ratio(np.nansum(each, 1), np.isfinite(each).sum(1), np.nan) for each in (f1, recall)]
        return np.column_stack([*averages, Kappa(count).points(rows), precision, recall, f1]).ravel()


def _f1(overlap: Floats) -> Floats:
    return 2 * overlap / (1 + overlap)


def _slope(overlap: Floats) -> Floats:
    return 2 / np.square(1 + overlap)


def _indicators(rows: Rows, count: int, upper: bool) -> tuple[Ints, Ints, Mask, Mask, Mask]:
    """Each row with each class that it bears on, and whether it is of it, is said to be, and is both."""
    lost, unanswered = np.isnan(rows.given), np.isnan(rows.value)
    spread = np.flatnonzero(lost if upper else unanswered)
    if len(spread) * count > MAX_FILLED:
        message = (
            f"{len(spread):,} missing answers times {count:,} classes is over the limit of {MAX_FILLED:,}"
        )
        raise Refusal(Problem("too_many_missing", message))
    own = np.flatnonzero(~lost if upper else ~unanswered)
    other = np.flatnonzero((rows.value != rows.given) & (rows.value < count))
    row = np.concatenate([own, other, np.repeat(spread, count)])
    classes = rows.given[own], rows.value[other], np.tile(np.arange(count), len(spread))
    term = np.concatenate(classes).astype(np.intp)
    t = rows.given[row] == term
    y = np.where(unanswered[row], t == upper, rows.value[row] == term)
    # A row with no target may be of any class, and may be given any: it is right in all, or wrong in all.
    unknown = lost[row]
    return row, term, t | unknown, y | unknown, np.where(unknown, upper, t & y)


class Kappa(NamedTuple):
    """Agreement beyond chance among so many classes. Cohen 1960; Fleiss, Cohen and Everitt 1969."""

    classes: int
    discrete: bool = True
    ranges: Sequence[tuple[float, float]] = ((-1.0, 1.0),)

    def influence(self, rows: Rows, upper: bool) -> Influence:
        t, y, differs = self._filled(rows, upper)
        cells, width = Groups(rows.cell, rows.cells), self.classes + 2
        total = cells.total(rows.mass)
        first, second = (_weights(rows, each, width) / np.fmax(total, NEAR)[:, None] for each in (t, y))
        chance = 1 - (first * second).sum(1)
        if (untold := np.isnan(rows.given)).any():
            unsaid = np.isnan(rows.value)
            if upper:
                # Each row that lacks both labels could have a class of its own.
                chance += np.square(ratio(cells.total(rows.mass * (untold & unsaid)), total))
            else:
                # Two labels that are both missing could be alike, whatever each was filled with.
                filled = (
                    _weights(rows.only(gap), each[gap], width) for each, gap in ((t, untold), (y, unsaid))
                )
                chance -= ratio(_apart(*filled), np.square(total))
        disagreement = ratio(cells.total(rows.mass * differs), total)
        q = ratio(disagreement, chance)
        share = rows.weight / total[rows.cell]
        sway = q[rows.cell] * (2 - second[rows.cell, t] - first[rows.cell, y]) - differs
        cell, unit, units = by_figure_and_unit(rows.cell, rows.unit, rows.cells)
        held = units.total(share)
        e = ratio(
            units.total(share * (sway - disagreement[rows.cell])),
            2 * chance[cell] * np.sqrt(np.maximum(1 - held, 0)),
        )
        times = np.ones(len(unit)) if rows.copies is None else rows.copies[unit]
        by_cell = Groups(cell, rows.cells)
        found, least = Influence(1 - q / 2, cell, unit, e, ratio(held, chance[cell])), chance
        if (incomplete := cells.tally(rows.missing) > 0).any():
            least, most = self._chance_bounds(rows, total)
            # The filling is the extreme for the excess over chance. Below 0, another E makes more of it.
            below = np.maximum(1 - ratio(disagreement - chance, most if upper else least), 0) / 2
            reach = ratio(by_cell.total(times * held**3), by_cell.total(times * held**2))
            found = found._replace(
                p=np.where(incomplete & (q > 1), below, found.p),
                most_reach=np.where(incomplete, np.minimum(reach / np.maximum(least, NEAR), 2), 0),
            )
        return found.unknown_where((by_cell.tally(times) < 2) | (least <= NEAR), upper)

    def _chance_bounds(self, rows: Rows, total: Floats) -> tuple[Floats, Floats]:
        """The least and the most that two labels drawn at random could differ, in any filling."""
        first, second = (
            _weights(rows.only(known := ~np.isnan(labels)), labels[known], self.classes + 1)
            for labels in rows[:2]
        )
        pairs = np.square(total)
        return ratio(_apart(first, second), pairs), 1 - ratio((first * second).sum(1), pairs)

    def points(self, rows: Rows) -> Floats:
        return self.influence(rows, False).where_known()

    def _filled(self, rows: Rows, upper: bool) -> tuple[Ints, Ints, Mask]:
        """Both labels of every row, and whether they count as differing."""
        missing = rows.missing
        if upper or not missing.any():
            # With both lost, agreement on a label that nobody else used is the best case.
            t = np.where(np.isnan(rows.given), rows.value, rows.given)
            t[np.isnan(t)] = self.classes + 1
            y = np.where(missing, t, rows.value)
            return t.astype(np.intp), y.astype(np.intp), t != y
        t = np.where(np.isnan(rows.given), self._commonest(rows, rows.value, but=rows.value), rows.given)
        y = np.where(np.isnan(rows.value), self._commonest(rows, rows.given, but=rows.given), rows.value)
        return t.astype(np.intp), y.astype(np.intp), missing | (t != y)

    def _commonest(self, rows: Rows, labels: Floats, but: Floats) -> Ints:
        """For each row, the commonest label of its cell other than `but`.

        It may be no class, since the class that was answered could have been lost with its rows.
        """
        known = ~np.isnan(labels)
        weights = np.round(_weights(rows.only(known), labels[known], self.classes + 1), 6)
        ranked = np.argsort(-weights, axis=1, kind="stable")
        first, second = ranked[rows.cell, 0], ranked[rows.cell, 1]
        chosen: Ints = np.where(first == but, second, first)
        return chosen


def _apart(first: Floats, second: Floats) -> Floats:
    """In each cell, the weight of the pairs of different labels."""
    apart: Floats = first.sum(1) * second.sum(1) - (first * second).sum(1)
    return apart


def _weights(rows: Rows, labels: Floats | Ints, width: int) -> Floats:
    """The weight of each label in each cell."""
    groups = Groups(rows.cell * width + labels.astype(np.intp), rows.cells * width)
    return groups.total(rows.mass).reshape(rows.cells, width)
