"""How well a stated confidence foretells an outcome, row by row."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ts_core import cli
from ts_figures.figure import unknown_names
from ts_figures.mean import Mean
from ts_figures.outline import Outline
from ts_format.records.estimates import Options

if TYPE_CHECKING:
    from ts_rows.means import RowValues
    from ts_rows.packs import Pack


CONFIDENT = 0.9


class OfConfidence(Mean, frozen=True, kw_only=True):
    shown_by_stratum: ClassVar = False
    follows_direction: ClassVar = False

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        if pack.calibrated:
            yield cls(pack_id=pack.id, of=pack.calibrated, higher_is_better=False)


class Brier(OfConfidence, frozen=True, kw_only=True):
    figure: ClassVar = "brier"
    kind: ClassVar = "score"

    @classmethod
    def read_options(cls, args: cli.Args) -> dict[str, Any]:
        return {"calibrate": args.value("--calibrate")}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterator[str]:
        if (name := options.calibrate) is None:
            return
        having = [pack for pack in packs if name in pack.outcomes]
        if not having:
            yield from unknown_names("--calibrate", "outcome", [name], (pack.outcomes for pack in packs))
        elif pinned := next((pack for pack in having if pack.calibrates != name), None):
            yield (
                f"--calibrate cannot override the lock, where pack {pinned.id} "
                f"calibrates {pinned.calibrates!r}"
            )
        elif not any(pack.calibrated for pack in having):
            yield "--calibrate: no row states a confidence"

    @property
    def title(self) -> str:
        return f"Brier score of {self.of}"

    def row_values(self, pack: Pack) -> RowValues:
        from ts_rows import means

        return means.RowValues(pack.columns, means.confidence_errors(pack.columns, self.of) ** 2, self.kind)


class ConfidentAndWrong(OfConfidence, frozen=True, kw_only=True):
    figure: ClassVar = "confident_and_wrong"

    @property
    def title(self) -> str:
        return f"confident, yet not {self.of}"

    def row_values(self, pack: Pack) -> RowValues:
        import numpy as np

        from ts_rows import means

        errors = means.confidence_errors(pack.columns, self.of)
        return means.RowValues(
            pack.columns, np.where(np.isfinite(errors), errors <= -CONFIDENT, errors), self.kind
        )
