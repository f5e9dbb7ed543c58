"""pass@k and pass^k: the chance that any, or all, of k attempts at an item pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ts_core import cli
from ts_figures.mean import Mean
from ts_figures.outline import Outline
from ts_format.records.estimates import Options
from ts_stats import attempts

if TYPE_CHECKING:
    from ts_rows.means import RowValues
    from ts_rows.packs import Pack


class Attempts(Mean, frozen=True, kw_only=True):
    sign: ClassVar[str]

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        for k in {*pack.analysis.pass_at, *pack.options.pass_at}:
            if k <= pack.replicates:
                yield from (cls.like(pack, each, arguments={"k": k}) for each in pack.outcomes.values())

    @property
    def name(self) -> str:
        return f"pass{self.sign}{self.arguments['k']}({self.of})"

    def row_values(self, pack: Pack) -> RowValues:
        from ts_rows import means

        k, chance = int(self.arguments["k"]), attempts.pass_at if self.sign == "@" else attempts.pass_all
        return means.Attempts(pack.columns, self.of, k, chance, pinned=k in pack.analysis.pass_at)


class PassAt(Attempts, frozen=True, kw_only=True):
    figure: ClassVar = "pass_at"
    sign: ClassVar = "@"

    @classmethod
    def read_options(cls, args: cli.Args) -> dict[str, Any]:
        counts = {cli.Args({"--pass-at": [k]}, []).count("--pass-at") or 0 for k in args.values("--pass-at")}
        return {"pass_at": sorted(counts)}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterator[str]:
        for k in options.pass_at:
            if not any(k <= pack.replicates and pack.outcomes for pack in packs):
                yield f"--pass-at {k}: no pack has an outcome and {k} replicates"


class PassAll(Attempts, frozen=True, kw_only=True):
    figure: ClassVar = "pass_all"
    sign: ClassVar = "^"
