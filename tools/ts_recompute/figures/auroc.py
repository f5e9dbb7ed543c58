"""AUROC: the chance that a row which passes has a higher score than one which fails."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from math import fsum, inf

from ..formulas.influence import UNKNOWN, Bounds, Row, Units
from ..formulas.ratios import Term, point_of, sum_of_ratios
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

    def terms(self, units: Units) -> list[Term]:
        groups = [[row for row in units.rows if row[1][0] in (own, None)] for own in (True, False)]
        lows = placements(units, groups, -inf)
        highs = placements(units, groups, inf) if any(None in row[1] for row in units.rows) else lows
        return [
            Term(units, [(row, low, high, row[1][0] is not None) for row, low, high in zip(*group)])
            for group in zip(groups, lows, highs)
        ]

    def figure_of(self, units: Units) -> Bounds:
        terms = self.terms(units)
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
        terms = self.terms(observed)
        return None if any(term.is_unknown for term in terms) else point_of(terms)


def with_score(end: float, pair: tuple[bool, float | None]) -> tuple[bool, float]:
    """A missing score is `end` for a positive, and the opposite for a negative."""
    passed, score = pair
    return passed, (end if passed else -end) if score is None else score


def placements(units: Units, groups: list[list[Row]], end: float) -> list[list[float]]:
    """Those of the positives and of the negatives, in the filling that gives a positive the score `end`."""
    positives, negatives = (
        [
            (with_score(end, (own, None) if None in pair else pair)[1], k * units.copies[g])
            for g, pair, _, k in rows
        ]
        for own, rows in zip((True, False), groups)
    )
    return [share_below(positives, negatives), [1 - share for share in share_below(negatives, positives)]]


def share_below(rows: list[tuple[float, float]], others: list[tuple[float, float]]) -> list[float]:
    """For each row's score, the weighted share of the others that are lower. Ties count half."""
    weights = {score: 0.0 for score, _ in rows}
    for score, weight in others:
        weights[score] = weights.get(score, 0.0) + weight
    shares, below, total = {}, 0.0, fsum(weights.values()) or 1
    for score in sorted(weights):
        shares[score] = (below + weights[score] / 2) / total
        below += weights[score]
    return [shares[score] for score, _ in rows]
