"""What ts-run records: each attempt, the ledger, and environment.json."""

from typing import Literal

from ts_format.records.base import Hashes, Record, Sha256

Ending = Literal[
    "succeeded",
    "exit_code",
    "timeout",
    "out_of_memory",
    "process_limit",
    "output_full",
    "open_files",
    "bad_output",
    "engine_lost",
    "disk_full",
    "not_started",
    "evicted",
    "interrupted",
]
Enforcement = Literal["hard", "soft", "absent"]


class Containment(Record, frozen=True, kw_only=True):
    """How an attempt was held. `limits` has `memory`, `cpus`, `pids` and `output`."""

    runtime: Literal["docker", "sandbox", "kubernetes", "uncontained"]
    version: str
    limits: dict[str, Enforcement]


class Python(Record, frozen=True, kw_only=True):
    """The Python of a pack that has no image, and the version of each distribution installed for it."""

    version: str
    distributions: dict[str, str]


class Contact(Record, frozen=True, kw_only=True):
    """The gate's connections to one host and port, added up."""

    host: str
    port: int
    allowed: bool
    connections: int
    bytes_sent: int
    bytes_received: int


class Opened(Record, frozen=True, kw_only=True, tag_field="event", tag="open"):
    """A line of gate.jsonl, written before anything is dialled. `reason` says why one was refused."""

    connection: int
    utc: str
    host: str
    port: int
    allowed: bool
    reason: str | None


class Closed(Record, frozen=True, kw_only=True, tag_field="event", tag="close"):
    """A line of gate.jsonl: the end of an allowed connection. `error` says why the host was not reached."""

    connection: int
    bytes_sent: int
    bytes_received: int
    error: str | None


GateLine = Opened | Closed


class Started(Record, frozen=True, kw_only=True, omit_defaults=True):
    """started.json, written before the pack starts, so that a killed attempt still leaves a record.

    `pack_pin` says what ran: the image's id, or else the folder's hash. `certificates` has each variable
    that named authorities for the pack to trust, with the hash of what it named. With `stop_early`,
    `share` is how much of its items the pack was to have done.
    """

    unit: str
    attempt: int
    pack_id: str
    replicate: int
    shard: int | None
    seed: int
    plan_sha256: Sha256
    pack_pin: str
    retry_errors: bool
    started_utc: str
    containment: Containment
    python: Python | None = None
    certificates: dict[str, Sha256] = {}
    as_intended: bool = False
    share: float | None = None


class Attempt(Started, frozen=True, kw_only=True):
    """attempt.json, written once. `inputs` hashes its rows, expected items and result.

    `counted` says whether its rows take part in the merge. `cost` adds up its own rows, counted or not.
    `blanked_files` counts the files of its output that a secret was taken out of.
    """

    finished_utc: str | None
    wall_seconds: float | None
    ending: Ending
    exit_code: int | None
    message: str | None
    counted: bool
    rows: int
    errors: int
    cost: dict[str, float]
    contacts: list[Contact]
    blanked_files: int = 0
    inputs: Hashes


class AttemptEvent(Attempt, frozen=True, kw_only=True, tag_field="event", tag="attempt"):
    """A ledger line: a copy of one attempt.json."""


class RunFinished(Record, frozen=True, kw_only=True, tag_field="event", tag="run_finished"):
    """The ledger's last line."""

    plan_sha256: Sha256
    units: int
    attempts: int
    failed_attempts: int
    rows: int
    cost: dict[str, float]


LedgerLine = AttemptEvent | RunFinished


class PackRun(Record, frozen=True, kw_only=True):
    """One pack over all its attempts. `unreported` counts the error rows that the merge added."""

    pack_id: str
    containment: list[Containment]
    completeness: Literal["checked", "unchecked"]
    units: int
    attempts: int
    failed_attempts: int
    rows: int
    unreported: int
    wall_seconds: float
    cost: dict[str, float]
    contacts: list[Contact]


class Environment(Record, frozen=True, kw_only=True):
    """`inputs` hashes the lock, every attempt.json, the ledger, the summaries and the merged rows."""

    format: Literal["ts-environment/1"] = "ts-environment/1"
    touchstone_version: str
    plan_sha256: Sha256
    platform: str
    python: str
    contained: bool
    packs: list[PackRun]
    inputs: Hashes
