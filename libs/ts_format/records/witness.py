"""The lines of a witness's log. They hold hashes, and never a text or a key."""

from typing import Literal

from ts_format.records.base import Record, Sha256


class Opened(Record, frozen=True, kw_only=True, tag_field="event", tag="opened"):
    """The first line. `id` is random, and tells two logs of one plan apart."""

    format: Literal["ts-witness/1"]
    id: str
    plan_sha256: Sha256
    upstream: str


class Started(Record, frozen=True, kw_only=True, tag_field="event", tag="started"):
    """Each start of the witness. It `sets` these headers itself, and `passes` those from the client."""

    utc: str
    sets: list[str]
    passes: list[str]


class Asked(Record, frozen=True, kw_only=True, tag_field="event", tag="asked"):
    """On the disk before the request is passed on."""

    utc: str
    request: Sha256


class Answered(Record, frozen=True, kw_only=True, tag_field="event", tag="answered"):
    """On the disk before any of the reply is sent. `line` is the number of its request's line, from 1."""

    line: int
    status: int
    reply: Sha256
    delivered: bool


class Failed(Record, frozen=True, kw_only=True, tag_field="event", tag="failed"):
    """The upstream gave no whole reply, so the client got none of it."""

    line: int


class Closed(Record, frozen=True, kw_only=True, tag_field="event", tag="closed"):
    """The last line, for ever. Only a closed log is signed."""

    utc: str


Line = Opened | Started | Asked | Answered | Failed | Closed
