"""The result of ts-compare."""

from typing import Literal

from ts_format.records.base import Hashes, Record
from ts_format.records.estimates import Difference, Options, Verdict


class Compared(Difference, frozen=True, kw_only=True, gc=False):
    """A difference and what it shows. A verdict of higher or lower means that no direction is known."""

    higher_is_better: bool | None
    verdict: Verdict


class Gate(Record, frozen=True, kw_only=True):
    """`met` if the whole sample shows B to be worse than A by at most `margin`.

    `dropped` counts the items of A that B lacks, each of which is taken to have changed for the worst.
    """

    metric: str
    margin: float
    met: bool
    dropped: int = 0


class PackPair(Record, frozen=True, kw_only=True):
    """`same_data` says whether both packs pinned the same inputs, and is null unless both were frozen."""

    a: str
    b: str
    same_data: bool | None
    differences: list[Compared]
    gates: list[Gate]
    notes: list[str]


class Comparison(Record, frozen=True, kw_only=True):
    """Every interval holds together with `m` - 1 others."""

    format: Literal["ts-comparison/1"] = "ts-comparison/1"
    inputs_a: Hashes
    inputs_b: Hashes
    options: Options
    m: int
    pairs: list[PackPair]
    notes: list[str]
