"""The result of ts-rank."""

from typing import Literal

from ts_format.records.base import Hashes, Record
from ts_format.records.estimates import Described, Options, Statements, Verdict

NoteCode = Literal[
    "not_ranked",
    "lacks_items",
    "not_due",
    "different_data",
    "missing_without_range",
    "depends_on_load",
    "no_direction",
]


class Note(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What a reader must know before trusting a ranking. `names` are those of systems."""

    code: NoteCode
    names: list[str] = []


class Latency(Record, frozen=True, kw_only=True):
    """The 95th percentile of the score `latency_s`, with its 95% interval."""

    point: float
    low: float | None
    high: float | None


class Ranked(Record, frozen=True, kw_only=True):
    """One pack. `name` is unique, `system` is its name in the plan, and `model` what the plan or log says.

    The interval holds by itself. `lacks` counts the items that only others have, which are missing here.
    `usd` is the mean cost of a row.
    """

    name: str
    source: str
    pack_id: str
    system: str | None
    model: str | None
    n: int
    missing: int
    lacks: int
    point: float | None
    low: float | None
    high: float | None
    best_rank: int
    worst_rank: int
    may_be_best: bool
    usd: float | None
    latency_p95_s: Latency | None


class RankedPair(Record, frozen=True, kw_only=True):
    """B minus A, where B stands higher in the table. The verdict is on B."""

    a: str
    b: str
    n: int
    missing: int
    point: float | None
    low: float | None
    high: float | None
    verdict: Verdict


class Ranking(Described, frozen=True, kw_only=True):
    """`systems` go from the best point to the worst, or from the highest if no direction is known.

    The intervals of all `pairs` hold together, as `m` statements. `inputs` has each source's hashes.
    `notes` are the `caveats` in words.
    """

    format: Literal["ts-ranking/1"]
    higher_is_better: bool | None
    inputs: dict[str, Hashes]
    options: Options
    m: Statements
    systems: list[Ranked]
    pairs: list[RankedPair]
    caveats: list[Note]
    notes: list[str]
