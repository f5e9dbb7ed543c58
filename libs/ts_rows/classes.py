"""Precision, recall, F1 and their averages, from each row's true class and its answer.

Classes are numbered from 0 in the order of their names. The next number is an answer that is no class.
"""

from collections.abc import Iterator, Sequence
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
    """Each of OF_A_CLASS for every class, and then the HEADLINES. Takahashi et al. 2022.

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
        return [(0.0, 1.0)] * (3 * self.width + 2) + [(-1.0, 1.0)]

    def place(self, figure: str, of_class: str | None) -> int:
        if of_class is None:
            return len(OF_A_CLASS) * self.width + HEADLINES.index(figure)
        return OF_A_CLASS.index(figure) * self.width + self.classes.index(of_class)

    def parts(self, rows: Rows) -> Iterator[Influence]:
        equally, averages = np.full(len(self.classes), 1 / len(self.classes)), {}
        for figure, members in zip(OF_A_CLASS, self._members(rows), strict=True):
            found = self._terms(figure, rows, members)
            if figure != "precision":
                # For F1, a lost row may be of one class and be given another.
                places = 1.0 + np.isnan(rows.given) if figure == "f1" else None
                averages[figure] = found.summed(rows, equally, self.unseen, places)
            yield found.singly()
            del found
        # One wrong row harms two classes.
        yield averages["f1"]._replace(w=averages["f1"].w + averages["f1"].w)
        yield averages["recall"]
        yield Kappa(len(self.classes)).influence(rows)

    def own_sizes(self, rows: Rows, parts: Sequence[Influence]) -> Floats:
        def filled(figure: str, members: Members, upper: bool) -> Influence:
            return self._terms(figure, rows, members.filled(upper)).influence

        singly = (
            np.array(
                [filled(figure, members, upper).sizes(rows.copies)[int(upper)] for upper in (False, True)]
            )
            for figure, members in zip(OF_A_CLASS, self._members(rows), strict=True)
        )
        averages = np.full((2, 2 * rows.cells), np.nan)
        kappa = Kappa(len(self.classes)).own_sizes(rows, parts[-1:])
        return side_by_side([*singly, averages, kappa], rows.cells)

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
        return np.column_stack([precision, recall, f1, *averages, kappa]).ravel()

    def _members(self, rows: Rows) -> Iterator[Members]:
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
        yield said_rightly.plus(said_wrongly).plus(anything)
        yield true.plus(anything)
        yield true.plus(said_wrongly).plus(anything)

    def _terms(self, figure: str, rows: Rows, members: Members) -> Terms:
        found = terms(rows, members, self.width)
        if figure != "f1":
            return found
        f1 = found.influence.scaled(rising(lambda r: 2 / np.square(1 + r), found.mean.turned))
        return found._replace(influence=f1._replace(p=rising(lambda r: 2 * r / (1 + r), f1.p)))
