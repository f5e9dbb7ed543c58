"""Precision, recall, F1 and their averages, from each row's true class and its answer.

Classes are numbered from 0 in the order of their names. The next number is an answer that is no class.
"""

from typing import NamedTuple

import numpy as np

from ts_rows.bounds import Bounds, rising
from ts_rows.groups import Floats, Ints, Mask, ratio
from ts_rows.influence import Influence, side_by_side
from ts_rows.kappa import Kappa, label_weights
from ts_rows.ratios import Members, Terms, terms
from ts_rows.weighted import Rows

HEADLINES = ("macro_f1", "balanced_accuracy", "kappa")
OF_A_CLASS = ("precision", "recall", "f1")


class Classes(NamedTuple):
    """The HEADLINES, and then each of OF_A_CLASS for every class. Takahashi et al. 2022.

    `unseen` is how many more classes there could be, among rows whose target was lost. A last term, which
    is no figure of its own, stands for them.
    """

    classes: list[str]
    unseen: int
    discrete: bool = True

    @property
    def width(self) -> int:
        return len(self.classes) + 1

    @property
    def ranges(self) -> list[tuple[float, float]]:
        return [(0.0, 1.0), (0.0, 1.0), (-1.0, 1.0), *[(0.0, 1.0)] * (3 * self.width)]

    def place(self, figure: str, of_class: str | None) -> int:
        if of_class is None:
            return HEADLINES.index(figure)
        return len(HEADLINES) + OF_A_CLASS.index(figure) * self.width + self.classes.index(of_class)

    def influence(self, rows: Rows) -> Influence:
        precision, recall, f1 = self._of_each_class(rows, self._members(rows))
        equally = np.full(len(self.classes), 1 / len(self.classes))
        # A lost row may be of one class and be given another.
        macro_f1 = f1.summed(rows, equally, self.unseen, places=1.0 + np.isnan(rows.given))
        # One wrong row harms two classes.
        macro_f1 = macro_f1._replace(w=macro_f1.w + macro_f1.w)
        headlines = (
            macro_f1,
            recall.summed(rows, equally, self.unseen),
            Kappa(len(self.classes)).influence(rows),
        )
        singly = (each.influence.by_unit() for each in (precision, recall, f1))
        return side_by_side([*headlines, *singly], rows.cells)

    def own_sizes(self, rows: Rows, found: Influence) -> Floats:
        kappa, members = Kappa(len(self.classes)), self._members(rows)
        singly = [
            [
                each.influence.sizes(rows.copies)[int(upper)]
                for each in self._of_each_class(rows, [each.filled(upper) for each in members])
            ]
            for upper in (False, True)
        ]
        averages = np.full((2, 2 * rows.cells), np.nan)
        parts = averages, kappa.own_sizes(rows, kappa.influence(rows)), *np.swapaxes(singly, 0, 1)
        return np.concatenate([each.reshape(2, rows.cells, -1) for each in parts], axis=2).reshape(2, -1)

    def points(self, rows: Rows) -> Floats:
        right = rows.only(rows.given == rows.value)
        true, given, both = (
            label_weights(among, labels, self.width) * (np.arange(self.width) < len(self.classes))
            for among, labels in ((rows, rows.given), (rows, rows.value), (right, right.given))
        )
        precision, recall, f1 = (
            ratio(both.ravel(), below.ravel(), np.nan).reshape(both.shape)
            for below in (given, true, (true + given) / 2)
        )
        averages = [ratio(np.nansum(each, 1), np.isfinite(each).sum(1), np.nan) for each in (f1, recall)]
        kappa = Kappa(len(self.classes)).points(rows)
        return np.column_stack([*averages, kappa, precision, recall, f1]).ravel()

    def _members(self, rows: Rows) -> list[Members]:
        """For each of OF_A_CLASS: the rows said to be of a class, those that are, and the two together."""
        count, possible = len(self.classes), len(self.classes) + bool(self.unseen)
        lost, unanswered = np.isnan(rows.given), np.isnan(rows.value)

        def members(chosen: Mask, labels: Floats, value: Bounds, doubtful: Mask) -> Members:
            term: Ints = np.where(chosen, labels, 0).astype(np.intp)
            return Members(None, term, value, doubtful).only(chosen)

        right = Bounds.of_shares(np.where(unanswered, np.nan, rows.value == rows.given))
        zeros, never = np.zeros(len(lost)), np.zeros(len(lost), bool)
        true = members(~lost, rows.given, right, never)
        said_rightly = members(~lost & (right.high > 0), rows.given, Bounds(zeros + 1), unanswered)
        wrong = (rows.value != rows.given) & (rows.value < possible)
        said_wrongly = members(wrong, rows.value, Bounds(zeros), rows.value == count)
        guesses = Members.of_any(unanswered & ~lost, possible)
        guesses = guesses._replace(value=Bounds(guesses.value.low))
        said_wrongly = said_wrongly.plus(guesses.only(guesses.term != guesses.of(rows.given)))
        anything = Members.of_any(lost, possible)
        return [
            each.plus(anything) for each in (said_rightly.plus(said_wrongly), true, true.plus(said_wrongly))
        ]

    def _of_each_class(self, rows: Rows, members: list[Members]) -> list[Terms]:
        precision, recall, overlap = (terms(rows, each, self.width) for each in members)
        f1 = overlap.influence.scaled(rising(lambda r: 2 / np.square(1 + r), overlap.mean.turned))
        f1 = f1._replace(p=rising(lambda r: 2 * r / (1 + r), f1.p))
        return [precision, recall, overlap._replace(influence=f1)]
