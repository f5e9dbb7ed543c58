"""The result of ts-compare."""

from typing import Literal

from ts_format.records.base import Hashes, Record
from ts_format.records.estimates import Difference, Options, Statements, Verdict

NoteCode = Literal[
    "different_data",
    "different_builds",
    "summary_only",
    "not_due",
    "looks",
    "one_side_only",
    "unpaired_items",
    "all_unpaired",
    "some_unpaired",
    "shared_clusters",
    "missing_without_range",
    "no_limits",
    "depends_on_load",
    "packs_not_compared",
    "widened_for_these",
    "widened_for_any",
    "not_widened",
]


class Note(Record, frozen=True, kw_only=True, omit_defaults=True):
    """What a reader must know before trusting a comparison. `names` are metrics or packs."""

    code: NoteCode
    side: Literal["A", "B"] | None = None
    names: list[str] = []
    count: int | None = None


class Compared(Difference, frozen=True, kw_only=True, gc=False):
    """A difference and what it shows. A verdict of higher or lower means that no direction is known."""

    higher_is_better: bool | None
    verdict: Verdict


class NoWorse(Record, frozen=True, kw_only=True):
    """`met` if the whole sample shows B to be worse than A by at most `margin`.

    `dropped` counts the items of A that B lacks, each of which is taken to have changed for the worst.
    """

    metric: str
    margin: float
    met: bool
    dropped: int = 0


class Changed(Record, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """An item that --list names, with its value on each side. The texts are shortened."""

    metric: str
    change: Literal["lost", "gained"]
    item_id: str
    a: float
    b: float
    prompt: str = ""
    answer_a: str = ""
    answer_b: str = ""


class PackPair(Record, frozen=True, kw_only=True, omit_defaults=True):
    """`same_data` says whether both packs pinned the same inputs, and is null unless both were frozen."""

    a: str
    b: str
    same_data: bool | None
    differences: list[Compared]
    gates: list[NoWorse]
    caveats: list[Note]
    notes: list[str]
    listed: list[Changed] = []


class Comparison(Record, frozen=True, kw_only=True):
    """Every interval holds together with `m` - 1 others. `notes` are the `caveats` in words."""

    format: Literal["ts-comparison/2"] = "ts-comparison/2"
    inputs_a: Hashes
    inputs_b: Hashes
    options: Options
    m: Statements
    pairs: list[PackPair]
    caveats: list[Note]
    notes: list[str]
