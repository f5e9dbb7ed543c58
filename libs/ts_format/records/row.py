"""items.jsonl: one observation a line."""

from typing import Annotated

from msgspec import Meta

from ts_format.records.base import Name, Record, Stratum

MAX_LINE_BYTES = 1 << 20
MAX_TRACE_BYTES = 64 << 20
"""A longer trace is kept, but neither shown nor audited."""
DEFAULT_PACK = "items"
"""The pack of rows that name none."""


class Label(Record, frozen=True, kw_only=True, gc=False):
    """An item's true class, and the class that the system gave. A null answer is missing."""

    target: Name
    answer: str | None = None


class Row(Record, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What happened to one item in one replicate.

    A null value is missing. So is every name of its pack that a row lacks, if the row has an `error`
    or no values at all. Otherwise an absent name does not apply to the item.
    """

    item_id: Name
    pack_id: Name | None = None
    replicate: Annotated[int, Meta(ge=0)] | None = None
    stratum: Stratum = {}
    cluster: Name | None = None
    outcome: dict[str, bool | None] = {}
    score: dict[str, float | None] = {}
    label: dict[str, Label] = {}
    confidence: Annotated[float, Meta(ge=0, le=1)] | None = None
    cost: dict[str, float] = {}
    trace_ref: Name | None = None
    error: str | None = None


class Expected(Record, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A line of expected.jsonl: an item that the pack means to report. A label gives only its target."""

    item_id: Name
    stratum: Stratum = {}
    cluster: Name | None = None
    label: dict[str, Label] = {}


class NotDue(Expected, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A line of not-due.jsonl: an item that its pack listed, beyond the part that counts."""

    pack_id: Name


class Summary(Record, frozen=True, kw_only=True):
    """A line of summaries.jsonl: the result.json of one replicate of a summary-only pack."""

    pack_id: str
    replicate: int
    values: dict[str, float]
