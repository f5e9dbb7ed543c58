"""scorecard.json: the grades."""

from typing import Literal

from ts_format.records.base import Hashes, Record, Sha256, Stratum
from ts_format.records.card import Reference, Response, Rule
from ts_format.records.estimates import Kind, Statements


class Span(Record, frozen=True, kw_only=True):
    value: float | None
    low: float | None
    high: float | None


class Measured(Record, frozen=True, kw_only=True):
    """A figure that an indicator read, with limits for `m` statements holding together.

    For a worst stratum, `stratum` is the cell with the worst point, `small_cells` are those under `min_n`,
    `all_cells` is the figure with them included, and `absent` are declared values that have no rows.
    `unplaced` counts missing items that lack a stratum. `unpaired` counts items that had no partner.
    """

    variable: str | None
    ref: Reference
    pack_id: str
    stratum: Stratum
    kind: Kind
    m: Statements
    n: int
    missing: int
    value: float | None
    low: float | None
    high: float | None
    unplaced: int = 0
    unpaired: int = 0
    small_cells: list[Stratum] = []
    all_cells: Span | None = None
    absent: list[Stratum] = []


class Grade(Record, frozen=True, kw_only=True):
    """`between` holds the better and the worse end of an indeterminate verdict; a null end is no level.

    `low` and `high` are the limits that the rules read. `items_to_settle` is roughly how many items in
    all would settle an indeterminate verdict.
    """

    id: str
    name: str | None
    verdict: Literal["graded", "indeterminate", "ungraded"]
    level: str | None
    between: list[str | None]
    uncapped_level: str | None
    ceiling: str | None
    ceiling_reason: Literal["access_tier", "summary_only"] | None
    assessable: bool
    rule: Rule | None
    reason: str | None
    expression: str | None
    value: float | None
    low: float | None
    high: float | None
    items_to_settle: int | None
    measured: list[Measured]
    audit: Response | None


class Stopped(Record, frozen=True, kw_only=True):
    """The run stopped early, at so many `items` `of` this pack's."""

    pack_id: str
    items: int
    of: int


class Scorecard(Record, frozen=True, kw_only=True, omit_defaults=True):
    """`preregistered` means a pinned card and fresh replies. `prior_sha256` is the prior's bundle hash."""

    format: Literal["ts-scorecard/2"]
    method: Literal["grading/1", "grading/2"]
    score_card_name: str
    access_tier: str | None
    levels: list[str]
    plan_sha256: Sha256 | None
    preregistered: bool
    prior_sha256: Sha256 | None
    completeness: Literal["checked", "unchecked"]
    stopped: list[Stopped] = []
    inputs: Hashes
    indicators: list[Grade]
