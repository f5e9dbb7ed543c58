"""The documents that everything else is derived from. A field typed Json is one that no check reads.

Python 3.9 evaluates these annotations, so they say Optional[X] where other modules say X | None.
"""

from typing import Any, NamedTuple, Optional, TypeVar, Union, cast

from .findings import Json

Record = TypeVar("Record")
Stratum = dict[str, str]


def load(kind: type[Record], value: Json) -> Record:
    """The record that this JSON holds. An unknown or absent key, or a wrong type, is a ValueError."""
    return cast(Record, converted(kind, value, "it"))


def converted(kind: Any, value: Json, place: str) -> Any:
    if kind is Json or kind is type(value) or (kind is float and type(value) is int):
        return value
    container = getattr(kind, "__origin__", None)
    if container is Union:
        return None if value is None else converted(kind.__args__[0], value, place)
    if container is list and isinstance(value, list):
        return [converted(kind.__args__[0], member, place) for member in value]
    if container is dict and isinstance(value, dict):
        return {key: converted(kind.__args__[1], member, place) for key, member in value.items()}
    if kind in (Declared, Macro, Gap) and isinstance(value, str):
        return kind(value)
    if hasattr(kind, "_fields") and isinstance(value, dict):
        if odd := (value.keys() | kind._field_defaults.keys()) ^ set(kind._fields):
            raise ValueError(f"{place} has or lacks {', '.join(sorted(odd))}")
        return kind(**{key: converted(kind.__annotations__[key], value[key], key) for key in value})
    raise ValueError(f"{place} has the wrong type")


# plan.lock.json


class Pin(NamedTuple):
    kind: str
    sha256: str
    size: int


class Declared(NamedTuple):
    """An outcome or a score. A manifest may give it by its name alone."""

    name: str
    min: Optional[float] = None
    max: Optional[float] = None
    higher_is_better: Optional[bool] = None
    depends_on_load: bool = False


class StratumKey(NamedTuple):
    name: str
    values: Optional[list[str]] = None
    description: Json = None


class Resources(NamedTuple):
    cpus: float = 2.0
    memory_mb: int = 2048
    pids: int = 512


class Manifest(NamedTuple):
    name: str
    version: str
    outcomes: list[Declared] = []
    scores: list[Declared] = []
    strata: list[StratumKey] = []
    libraries: list[str] = []
    calibrates: Optional[str] = None
    emits_items: bool = True
    resumes: bool = False
    resources: Resources = Resources()
    command: Json = None
    description: Json = None
    input_schema: Json = None
    input_systems: Json = None
    labels: Json = None
    locale: Json = None
    moves_traces: Json = None
    parts: bool = False
    network: Json = None
    shards: Json = None
    takes_turns: Json = None


class Egress(NamedTuple):
    host: str
    port: int
    named_by_plan: bool = False


class LockedPack(NamedTuple):
    id: str
    pack: str
    manifest: Manifest
    seeds: list[int]
    image: Optional[dict[str, Json]] = None
    folder: Optional[Pin] = None
    inputs: dict[str, Pin] = {}
    private: bool = False
    shards: int = 1
    items: Optional[int] = None
    strata: list[str] = []
    systems: dict[str, str] = {}
    params: dict[str, Json] = {}
    egress: list[Egress] = []
    resources: Resources = Resources()
    calibrates: Optional[str] = None
    emits_items: bool = True
    data: Json = None
    publish_ids: Json = None
    timeout_s: Json = None

    @property
    def reuses_replies(self) -> bool:
        is_qa = self.manifest.name == "qa" or "ts_qa" in self.manifest.libraries
        return is_qa and bool(self.params.get("rescore") or self.params.get("reuse"))

    @property
    def pin(self) -> str:
        return self.folder.sha256 if self.folder and not self.image else str((self.image or {})["id"])


class Judged(NamedTuple):
    judge: str
    human: str
    pack_id: Optional[str] = None
    labels: Optional[int] = None


class Macro(NamedTuple):
    by: str
    weights: dict[str, float] = {}


class Quantile(NamedTuple):
    score: str
    q: float


class Gap(NamedTuple):
    by: str
    min_n: int = 30


class Auroc(NamedTuple):
    score: str
    outcome: str


class Analysis(NamedTuple):
    by: list[str] = []
    pass_at: list[int] = []
    judged: list[Judged] = []
    classes: list[str] = []
    auroc: list[Auroc] = []
    macro: list[Macro] = []
    quantile: list[Quantile] = []
    gap: list[Gap] = []
    comparisons: Json = None


class Lock(NamedTuple):
    plan_name: Json
    access_tier: str
    packs: list[LockedPack]
    root_seed: int = 0
    score_card: Optional[Pin] = None
    analysis: Analysis = Analysis()
    stop_early: bool = False
    sample: Optional[int] = None
    prior_sha256: Optional[str] = None
    rerun: Json = None
    systems: Json = None


# runs/<unit>/<attempt>/attempt.json

EARLY_SHARES = [1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4]


class Containment(NamedTuple):
    runtime: str
    version: str
    limits: dict[str, str]


class Contact(NamedTuple):
    host: str
    port: int
    allowed: bool
    connections: int
    bytes_sent: int
    bytes_received: int


class Attempt(NamedTuple):
    unit: str
    attempt: int
    pack_id: str
    replicate: int
    shard: Optional[int]
    seed: int
    plan_sha256: str
    pack_pin: str
    retry_errors: bool
    started_utc: str
    containment: Containment
    finished_utc: Optional[str]
    wall_seconds: Optional[float]
    ending: str
    exit_code: Optional[int]
    message: Optional[str]
    counted: bool
    rows: int
    errors: int
    cost: dict[str, float]
    contacts: list[Contact]
    inputs: dict[str, str]
    share: Optional[float] = None
    python: Json = None
    certificates: dict[str, str] = {}
    as_intended: bool = False
    blanked_files: int = 0

    @property
    def folder(self) -> str:
        return f"runs/{self.unit}/{self.attempt}"

    @property
    def succeeded(self) -> bool:
        return self.ending == "succeeded"


# sources.json


class Sources(NamedTuple):
    sources: Json
    frozen: bool
    inputs: dict[str, str]
    declared: list[Declared] = []
    texts: dict[str, str] = {}


# labels.json


class Label(NamedTuple):
    pack_id: str
    item_id: str
    human: str
    value: bool


class Sheet(NamedTuple):
    name: Json
    sha256: Json
    labels: list[Label]


class Labels(NamedTuple):
    inputs: dict[str, str]
    sheets: list[Sheet]


# `options` in estimates.json


class Options(NamedTuple):
    by: list[str] = []
    calibrate: Optional[str] = None
    ranges: dict[str, list[Optional[float]]] = {}
    pass_at: list[int] = []
    judged: list[Judged] = []
    classes: list[str] = []
    auroc: list[Auroc] = []
    macro: list[str] = []
    quantile: list[Quantile] = []
    gap: list[str] = []


# score_card.json and audit.json


class Reference(NamedTuple):
    source: str = "estimate"
    name: Optional[str] = None
    pack_id: Optional[str] = None
    stratum: Stratum = {}
    bundle: str = "this"
    keys: list[str] = []
    min_n: int = 30
    higher_is_better: bool = True
    against: Optional[str] = None
    versus: Stratum = {}


class Rule(NamedTuple):
    level: str
    condition: str
    threshold: float
    description: Optional[str] = None


class Indicator(NamedTuple):
    id: str
    metric: dict[str, Json]
    """A reference's keys, with those of an expression or an audit question."""
    name: Optional[str] = None
    assessment: list[Rule] = []
    tier_ceilings: Optional[dict[str, Optional[str]]] = None

    @property
    def expression(self) -> Optional[str]:
        return self.metric.get("expression")

    @property
    def is_audit_question(self) -> bool:
        return self.metric.get("source") == "audit"

    @property
    def references(self) -> dict[Optional[str], Reference]:
        """By variable. A lone reference has the variable None."""
        if self.expression:
            return {variable: load(Reference, ref) for variable, ref in sorted(self.metric["values"].items())}
        own = self.metric.keys() - {"expression", "values", "question"}
        return {None: load(Reference, {key: self.metric[key] for key in own})}


class Card(NamedTuple):
    score_card_name: str
    levels: list[str]
    indicators: list[Indicator]
    tier_ceilings: dict[str, str] = {}
    summary_only_ceiling: Optional[str] = None


class Answer(NamedTuple):
    level: str
    evidence: str


class Audit(NamedTuple):
    responses: dict[str, Answer]
    audit_name: Json = None
    assessor: Json = None
    assessed_utc: Json = None
