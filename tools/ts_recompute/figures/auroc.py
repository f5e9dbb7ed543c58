"""AUROC: the chance that a row which passes has a higher score than one which fails."""

from __future__ import annotations

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from math import fsum, inf
from operator import itemgetter

from ..formulas.influence import UNKNOWN, Bounds, Row, Units
from ..formulas.ratios import Member, Term, sum_of_ratios
from ..formulas.spans import Span
from ..pack import Pack
from ..rows import present
from .base import Choices, Metric, Name
from .influenced import Influenced, Samples, both_counted


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for score, outcome in reversed(choices.asked.auroc):  # of two with one name, the last to come stands
        stated = score == "confidence" and score not in pack.scores and present(pack.confidences)
        if outcome in pack.outcomes and (stated or score in pack.scores):
            scores = pack.confidences if stated else pack.values("score", score)
            samples = Samples(pack, both_counted(pack.values("outcome", outcome), scores))
            yield Auroc(samples, Name(f"auroc({score})", "auroc", score, "score", {"outcome": outcome}))


class Auroc(Influenced):
    def missing_like(self, value: object) -> object:
        return None, None

    def figure_of(self, units: Units) -> Bounds:
        terms = [Term(units, members(units, own)) for own in (True, False)]
        if any(term.is_unknown for term in terms):
            return UNKNOWN
        figure = sum_of_ratios(terms)
        if any(term.is_thin for term in terms):
            return figure.thin()
        return figure._replace(p=Span(figure.p.low / 2, figure.p.high / 2))

    def worst_fillings(self, units: Units, figure: Bounds) -> list[Bounds]:
        sways = figure.sways
        if not figure.beats_chance or any(sway.w_high > 0.05 + 1e-12 for sway in sways.values()):
            return []
        least = units.total({g: max(sway.e_low, -sway.e_high, 0) ** 2 for g, sway in sways.items()})
        unscored = {passed for _, (passed, score), _, _ in units.rows if score is None}
        for g, (passed, _), _, _ in units.rows:
            allowed = least * (1 + 1e-9) / (4 if (not passed) in unscored else 1)
            if max(sways[g].e_low ** 2, sways[g].e_high ** 2) > allowed:
                return []
        return [self.figure_of(units.filled(partial(with_score, end))) for end in (-inf, inf)]

    def point(self, observed: Units) -> float | None:
        """The two terms have the same mean, so one will do."""
        negatives = {g for g, (passed, _), _, _ in observed.rows if not passed}
        positives = Term(observed, members(observed, True))
        return None if positives.is_unknown or observed.are_few(negatives) else positives.r.low


def with_score(end: float, pair: tuple[bool, float | None]) -> tuple[bool, float]:
    """A missing score is `end` for a positive, and the opposite for a negative."""
    passed, score = pair
    return passed, (end if passed else -end) if score is None else score


def members(units: Units, own: bool) -> list[Member]:
    """The positives or the negatives, each with the bounds of its placement.

    A missing score lies beyond all others in each filling. So its own placement runs from 0 to 1, and it adds
    its weight to the upper bound of every placement on the other side.
    """
    sign = 1 if own else -1  # a negative is placed by the scores above it
    others = [(pair, k * units.copies[g]) for g, pair, _, k in units.rows if pair[0] is not own]
    known = sorted([(sign * pair[1], k) for pair, k in others if None not in pair], key=itemgetter(0))
    scores, up_to = (
        array("d", map(itemgetter(0), known)),
        array("d", accumulate(map(itemgetter(1), known), initial=0)),
    )
    missing = fsum(k for pair, k in others if None in pair)
    total = up_to[-1] + missing or 1

    def member(row: Row) -> Member:
        passed, score = row[1]
        if passed is None or score is None:
            return row, 0, 1, passed is not None
        below = (up_to[bisect_left(scores, sign * score)] + up_to[bisect_right(scores, sign * score)]) / 2
        return row, below / total, (below + missing) / total, True

    return [member(row) for row in units.rows if row[1][0] in (own, None)]
