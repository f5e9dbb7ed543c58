"""AUROC: the chance that a row which passes has a higher score than one which fails."""

from __future__ import annotations

from collections.abc import Iterator
from math import inf

from ..findings import ABSENT
from ..formulas.influence import Filling, Ratio, Units, most_reach, summed
from ..pack import Pack
from ..rows import present
from .base import Choices, Metric, Name
from .influenced import Influenced, Samples


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for score, outcome in reversed(choices.asked.auroc):  # of two with one name, the last to come stands
        stated = score == "confidence" and score not in pack.scores and present(pack.confidences)
        if outcome in pack.outcomes and (stated or score in pack.scores):
            pairs = zip(
                pack.values("outcome", outcome), pack.confidences if stated else pack.values("score", score)
            )
            samples = Samples(pack, [ABSENT if ABSENT in pair else pair for pair in pairs])
            yield Auroc(samples, Name(f"auroc({score})", "auroc", score, "score", {"outcome": outcome}))


class Auroc(Influenced):
    def missing_like(self, value: object) -> object:
        return None, None

    def filling(self, units: Units, upper: bool) -> Filling:
        # With the negatives' scores turned over, each group's placement is the share of the other below it.
        groups = [
            [
                (
                    g,
                    sign * score if None not in (passed, score) else inf if upper else -inf,
                    k,
                    passed is not None,
                )
                for g, (passed, score), k in units.rows
                if passed in (own, None)
            ]
            for own, sign in ((True, 1), (False, -1))
        ]
        ratios = [Ratio(units), Ratio(units)]
        for ratio, own, other in zip(ratios, groups, reversed(groups)):
            placements = share_below(
                [x for _, x, _, _ in own], [(-x, k * units.copies[g]) for g, x, k, _ in other]
            )
            for g, x, k, certain in own:
                ratio.add(g, k * placements[x], k, certain)
        if not all(ratio.is_known for ratio in ratios):
            return Filling(float(upper))
        filling = Filling()
        for ratio in ratios:
            ratio.add_to(filling, 1, upper)
        filling.p /= 2
        return filling

    def most_reach(self, units: Units) -> float:
        def weights(outcome: bool | None) -> dict[int, float]:
            return summed((g, k) for g, (passed, _), k in units.rows if passed is outcome)

        if not (doubtful := weights(None)):
            return 0.0
        return max(most_reach(units, weights(outcome), doubtful) for outcome in (True, False))

    def point(self, observed: Units) -> float | None:
        filling = self.filling(observed, False)
        return filling.p if filling.w else None


def share_below(scores: list[float], others: list[tuple[float, float]]) -> dict[float, float]:
    """For each score, the weighted share of the others that are lower. Ties count half."""
    weights = dict.fromkeys(scores, 0.0)
    for score, weight in others:
        weights[score] = weights.get(score, 0.0) + weight
    shares, below, total = {}, 0.0, sum(weights.values()) or 1
    for score in sorted(weights):
        shares[score] = (below + weights[score] / 2) / total
        below += weights[score]
    return shares
