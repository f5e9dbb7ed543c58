"""AUROC: the chance that a row which passes has a higher score than one which fails."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ts_core import cli
from ts_figures.by_influence import FormulaInput, Influenced
from ts_figures.figure import unknown_names
from ts_figures.outline import Outline
from ts_format.records import plan
from ts_format.records.estimates import Options

if TYPE_CHECKING:
    from ts_rows.packs import Pack
    from ts_rows.weighted import Values

CONFIDENCE = "confidence"


class Auroc(Influenced, frozen=True, kw_only=True):
    figure: ClassVar = "auroc"
    kind: ClassVar = "score"
    follows_direction: ClassVar = False

    higher_is_better: bool | None = True

    @classmethod
    def read_options(cls, args: cli.Args) -> dict[str, Any]:
        return {"auroc": [_parse(text) for text in sorted(set(args.values("--auroc")))]}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterator[str]:
        for pair in options.auroc:
            faults = [
                *unknown_names("--auroc", "score", [pair.score], map(_scores, packs)),
                *unknown_names("--auroc", "outcome", [pair.outcome], (pack.outcomes for pack in packs)),
            ]
            chosen = {each.arguments["outcome"] for each in cls.in_packs(packs) if each.of == pair.score}
            if not faults and pair.outcome not in chosen:
                cause = f"is already set against {min(chosen)!r}" if chosen else "is in another pack"
                faults.append(f"--auroc {pair.score}={pair.outcome}: the score {cause}")
            yield from faults

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        outcomes: dict[str, str] = {}
        for pair in (*pack.analysis.auroc, *pack.options.auroc):
            if pair.score in _scores(pack) and pair.outcome in pack.outcomes:
                outcomes.setdefault(pair.score, pair.outcome)
        for score, outcome in outcomes.items():
            yield cls(pack_id=pack.id, of=score, arguments={"outcome": outcome})

    @property
    def title(self) -> str:
        return f"AUROC of {self.of} for {self.arguments['outcome']}"

    def source(self, packs: Sequence[Pack]) -> FormulaInput:
        from ts_rows import auroc

        return FormulaInput(auroc.Auroc(), list(map(self._values, packs)))

    def _values(self, pack: Pack) -> Values:
        from ts_rows.auroc import ranked
        from ts_rows.weighted import Values

        columns = pack.columns
        stated = columns.confidence if self.of not in columns.scores else None
        scores = columns.values(self.of) if stated is None else stated
        return Values(columns.values(str(self.arguments["outcome"])), ranked(scores))


def _scores(pack: Outline) -> list[str]:
    return [*pack.scores, *[CONFIDENCE] * pack.states_confidence]


def _parse(text: str) -> plan.Auroc:
    score, _, outcome = text.partition("=")
    if not score or not outcome:
        cli.misuse(f"--auroc takes SCORE=OUTCOME, such as confidence=correct, not {text!r}")
    return plan.Auroc(score=score, outcome=outcome)
