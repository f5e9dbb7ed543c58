"""What a check yields."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ts_findings.codes import ADVICE
from ts_format.records.findings import Finding, Kind
from ts_format.records.row import DEFAULT_PACK, Label, Row

RowKey = tuple[str, int, str]
"""A row's pack, replicate and item."""


class Suspicion(NamedTuple):
    """A fact that is a doubt if a grade falls without the benefit of it, and otherwise a note.

    The audit grades again by today's methods, with each row put through `edit`, and with the outcomes and
    bounded scores of the rows in `missing` counted as missing. `message` is continued by what came of that.
    `added` are rows that should have been there. `lowers` is a pack that stays at the level `figures`
    unless its grades hold all the same.
    """

    code: str
    message: str
    place: str | None = None
    missing: Collection[RowKey] = ()
    edit: Callable[[Row], Row] | None = None
    added: Sequence[Row] = ()
    lowers: str | None = None


Found = Iterator[Finding | Suspicion]


def finding(kind: Kind, code: str, message: str, place: str | None = None) -> Finding:
    return Finding(kind=kind, code=code, message=message, place=place, advice=ADVICE[code] or None)


def contradiction(code: str, message: str, place: str | None = None) -> Finding:
    """The bundle's files cannot all be true."""
    return finding("contradiction", code, message, place)


def doubt(code: str, message: str, place: str | None = None) -> Finding:
    """A fact that could have raised a grade, by an amount that grading again cannot show."""
    return finding("doubt", code, message, place)


def note(code: str, message: str, place: str | None = None) -> Finding:
    return finding("note", code, message, place)


def harmless(code: str, message: str, place: str | None = None) -> Finding:
    """A note of what could have been a doubt, so its code's advice does not apply."""
    return replace(note(code, message, place), advice=None)


def in_prior(found: Finding) -> Finding:
    return replace(found, message=f"In the prior: {found.message}")


def unanswered(row: Row) -> dict[str, Label]:
    return {name: replace(label, answer=None) for name, label in row.label.items()}


def key_of(row: Row) -> RowKey:
    return row.pack_id or DEFAULT_PACK, row.replicate or 0, row.item_id
