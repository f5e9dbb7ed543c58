"""How well the answers match the true classes of a label: F1, precision, recall and kappa."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ts_core import cli
from ts_figures.by_influence import FormulaInput, Influenced
from ts_figures.figure import unknown_names
from ts_figures.outline import Outline
from ts_format.records.estimates import Options

if TYPE_CHECKING:
    from ts_rows.packs import Pack
    from ts_rows.weighted import Formula


class OfLabel(Influenced, frozen=True, kw_only=True):
    follows_direction: ClassVar = False
    shown_by_stratum: ClassVar = False  # a stratum often has only some of the classes
    words: ClassVar[str]

    higher_is_better: bool | None = True

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        return (cls(pack_id=pack.id, of=label) for label in pack.classes)

    @property
    def title(self) -> str:
        return f"{self.words} of {self.of}"

    @property
    def family(self) -> Hashable:
        return "classes", self.of

    def source(self, packs: Sequence[Pack]) -> FormulaInput:
        from ts_rows import classes, labels

        names = sorted({name for pack in packs for name in pack.classes(self.of)})
        values = [labels.values(pack.columns, self.of, names) for pack in packs]
        return FormulaInput(classes.Classes(names, unseen=sum(each.lost for each in values)), values)

    def place(self, formula: Formula) -> int:
        from ts_rows.classes import Classes

        assert isinstance(formula, Classes)
        return formula.place(self.figure, str(self.arguments["class"]) if self.arguments else None)


class OfEveryClass(OfLabel, frozen=True, kw_only=True):
    """A rare class weighs as much as any other."""

    def has_seen_all(self, pack: Pack) -> bool:
        to_come = {label.target for item in pack.not_due if (label := item.label.get(self.of))}
        return to_come.issubset(pack.classes(self.of))


class MacroF1(OfEveryClass, frozen=True, kw_only=True):
    figure: ClassVar = "macro_f1"
    words: ClassVar = "macro-F1"

    @classmethod
    def read_options(cls, args: cli.Args) -> dict[str, Any]:
        return {"classes": sorted(set(args.values("--classes")))}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterator[str]:
        return unknown_names("--classes", "label", options.classes, (pack.labels for pack in packs))


class BalancedAccuracy(OfEveryClass, frozen=True, kw_only=True):
    figure: ClassVar = "balanced_accuracy"
    words: ClassVar = "balanced accuracy"


class Kappa(OfLabel, frozen=True, kw_only=True):
    figure: ClassVar = "kappa"
    kind: ClassVar = "score"
    words: ClassVar = "Cohen's kappa"

    range: tuple[float | None, float | None] = (-1.0, 1.0)


class OfClass(OfLabel, frozen=True, kw_only=True):
    headline: ClassVar = False

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        for label, classes in pack.classes.items():
            start = f"{cls.figure}({label}="
            named = [name[len(start) : -1] for name in pack.named if name.startswith(start)]
            for each in classes or named:
                yield cls(pack_id=pack.id, of=label, arguments={"class": each})

    @property
    def name(self) -> str:
        return f"{self.figure}({self.of}={self.arguments['class']})"

    @property
    def title(self) -> str:
        return f"{self.words} of {self.of} for {self.arguments['class']}"


class Precision(OfClass, frozen=True, kw_only=True):
    figure: ClassVar = "precision"
    words: ClassVar = "precision"


class Recall(OfClass, frozen=True, kw_only=True):
    figure: ClassVar = "recall"
    words: ClassVar = "recall"


class F1(OfClass, frozen=True, kw_only=True):
    figure: ClassVar = "f1"
    words: ClassVar = "F1"


KINDS = MacroF1, BalancedAccuracy, Kappa, Precision, Recall, F1
