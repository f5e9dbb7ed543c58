"""The rate at which an outcome is true."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar, Self

from ts_figures.mean import Mean
from ts_figures.outline import Outline

if TYPE_CHECKING:
    from ts_rows.means import RowValues
    from ts_rows.packs import Pack


class Outcome(Mean, frozen=True, kw_only=True):
    figure: ClassVar = "outcome"
    derived: ClassVar = False

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        return (cls.like(pack, outcome) for outcome in pack.outcomes.values())

    def row_values(self, pack: Pack) -> RowValues:
        from ts_rows import means

        return means.RowValues(pack.columns, pack.columns.values(self.of), self.kind)
