"""Stopping early: which looks there are, and whether one settles every grade.

docs/reference/looks.md gives the rules. Haybittle (1971) spends the error in the same way.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ts_core.problems import Refusal
from ts_format import layout, reader
from ts_format.records.lock import Lock
from ts_format.records.looks import SHARES, GradeAtLook, Look, Looks, PackSize
from ts_format.records.row import Expected
from ts_format.records.run import Environment
from ts_format.records.scorecard import Grade

if TYPE_CHECKING:
    from ts_grading.evidence import Prior

FEWEST_GROUPS = 30
EARLY_M, LAST_M = 25, 1.25
"""Five early looks take a fifth of the error between them, and the last one the rest."""


def shares_for(groups: Iterable[int]) -> list[float]:
    """The looks of packs with so many groups each."""
    fewest = min(groups)
    return [share for share in SHARES if share == 1 or math.ceil(fewest * share) >= FEWEST_GROUPS]


def m_at(share: float, shares: Sequence[float]) -> float:
    return EARLY_M if share < 1 else LAST_M if len(shares) > 1 else 1


class RunAtLook(reader.Run):
    """A run directory as it would be if it had been merged at one look. Nothing is written."""

    def __init__(
        self,
        path: Path,
        lock: Lock,
        packs: list[PackSize],
        share: float,
        rows: Callable[[], Iterator[bytes]],
        not_due: Mapping[str, Sequence[Expected]],
    ) -> None:
        super().__init__(path)
        shares = shares_for(pack.groups for pack in packs)
        items = {pack.pack_id: pack.items - len(not_due[pack.pack_id]) for pack in packs}
        self.look = Look(share=share, m=m_at(share, shares), items=items, settled=False, grades=[])
        self._rows = rows
        # Reading the lock again would open PLAN.sha256, and closing that would drop the locks of ts-run.
        self.lock, self.not_due = lock, not_due
        self.looks = Looks(shares=shares, packs=packs, looks=[self.look])
        self.environment = Environment(
            touchstone_version="", plan_sha256="", platform="", python="", contained=True, packs=[], inputs={}
        )

    def exists(self, name: str) -> bool:
        return name == layout.ITEMS or (name != layout.ESTIMATES and super().exists(name))

    def _stored(self, name: str, block_size: int = -1) -> Iterator[bytes]:
        return self._rows() if name == layout.ITEMS else super()._stored(name, block_size)


def take(run: RunAtLook, prior: "Prior | None") -> Look:
    """Grade the rows as ts-estimate and ts-grade will, should the run end here."""
    from ts_grading import documents, evidence, grading

    try:
        estimated = evidence.EstimatedRun(run, pinned_only=True, rows=run.open(layout.ITEMS))
    except Refusal as refusal:
        if refusal.problems[0].code != "no_values":
            raise
        return run.look
    given = documents.gather(run, None, None, in_place=False)
    graded = grading.grade_run(estimated, given, estimated.tier(None), prior).indicators
    grades = [
        _at_look(grade)
        for indicator, grade in zip(given.card.value.indicators, graded, strict=True)
        if grade.assessable and indicator.metric.source != "audit"
    ]
    return replace(run.look, settled=all(grade.settled for grade in grades), grades=grades)


def _at_look(grade: Grade) -> GradeAtLook:
    settled = bool(grade.measured) and grade.verdict != "indeterminate"
    shared = (name for name in GradeAtLook.__struct_fields__ if name != "settled")
    return GradeAtLook(settled=settled, **{name: getattr(grade, name) for name in shared})
