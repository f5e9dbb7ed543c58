"""looks.json: the grades at each look of a run that may stop early."""

from typing import Literal

from ts_format.records.base import Record

SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1.0)


class PackSize(Record, frozen=True, kw_only=True):
    """All that a pack listed. A group is a cluster, or an item that is in none."""

    pack_id: str
    items: int
    groups: int


class GradeAtLook(Record, frozen=True, kw_only=True):
    """But for `settled`, the fields are those of a grade in scorecard.json."""

    id: str
    settled: bool
    level: str | None
    between: list[str | None]
    value: float | None
    low: float | None
    high: float | None


class Look(Record, frozen=True, kw_only=True):
    """`items` has how many of each pack's were due, and `m` multiplies that of every figure."""

    share: float
    m: int | float
    items: dict[str, int]
    settled: bool
    grades: list[GradeAtLook]


class Looks(Record, frozen=True, kw_only=True):
    """`shares` are of all the looks that there are. The run is graded at the last of `looks`."""

    format: Literal["ts-looks/1"] = "ts-looks/1"
    shares: list[float]
    packs: list[PackSize]
    looks: list[Look]

    @property
    def graded(self) -> Look:
        return self.looks[-1]

    @property
    def stopped_early(self) -> bool:
        return self.graded.share < 1
