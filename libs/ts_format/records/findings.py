"""What ts-audit says about a bundle. It is never stored in one."""

from typing import Literal, get_args

from ts_format.records.base import Record, Sha256

Kind = Literal["contradiction", "doubt", "note"]
Level = Literal["files", "figures", "replies", "witnessed"]
KINDS: tuple[Kind, ...] = get_args(Kind)
LEVELS: tuple[Level, ...] = get_args(Level)
"""From the least evidence to the most."""


class Finding(Record, frozen=True, kw_only=True):
    """`code` is stable and the words are not. `advice` says what the reader can do about it.

    `place` is a file, perhaps with `:LINE`. `allowed` marks a doubt that the auditor has accepted.
    """

    kind: Kind
    code: str
    message: str
    place: str | None = None
    advice: str | None = None
    allowed: bool = False


class Limit(Record, frozen=True, kw_only=True):
    """Why a pack, or only its outcomes and scores of these `names`, stays at the level `figures`."""

    pack_id: str
    names: list[str] = []
    reason: str


class AuditedPack(Record, frozen=True, kw_only=True):
    """`models` counts the replies of the system under test by the name that they carry."""

    pack_id: str
    level: Level
    models: dict[str, int] = {}


class AuditedGrade(Record, frozen=True, kw_only=True):
    """`grade` is the bundle's, in words. `at_worst` is given if that falls once every suspicion is counted.

    `level` is the lowest among the grade's sources.
    """

    id: str
    grade: str
    value: str
    interval: str
    level: Level
    at_worst: str | None = None


class Findings(Record, frozen=True, kw_only=True):
    """`level` is the lowest among the grades, or with none among the packs. It is null if the seal is broken.

    `established` has what was proved at the auditor's request, such as who signed.
    """

    format: Literal["ts-findings/1"] = "ts-findings/1"
    verdict: Literal["passed", "doubted", "contradicted"]
    level: Level | None
    bundle_sha256: Sha256 | None = None
    plan_sha256: Sha256 | None = None
    preregistered: bool = False
    established: list[str] = []
    limits: list[Limit] = []
    packs: list[AuditedPack] = []
    grades: list[AuditedGrade] = []
    findings: list[Finding]
