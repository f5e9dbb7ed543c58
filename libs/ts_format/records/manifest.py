"""manifest.yaml: what a pack needs and what it reports."""

from typing import Annotated, Literal

from msgspec import Meta

from ts_format.records.base import Name, Positive, Record


class InputSystem(Record, frozen=True, kw_only=True):
    """A role that the plan fills with a system of this type, or of one of these types."""

    name: Name
    type: Name | list[Name]
    required: bool = True
    description: str | None = None


class Parameter(Record, frozen=True, kw_only=True):
    """A parameter that the plan may pass. `values` lists the only ones allowed.

    The types string, integer, number, boolean, array and object are checked; another word takes any value.
    """

    name: Name
    type: Name
    required: bool = False
    description: str | None = None
    values: list[str] | None = None


class StratumKey(Record, frozen=True, kw_only=True):
    """A dimension that items are tagged with. With `values`, no other value may appear."""

    name: Name
    values: list[str] | None = None
    description: str | None = None


class Declaration(Record, frozen=True, kw_only=True):
    """An outcome or a score. A score with both `min` and `max` is bounded.

    `depends_on_load`: like a latency, it varies with how busy the machines were during the run.
    """

    name: Name
    min: float | None = None
    max: float | None = None
    higher_is_better: bool | None = None
    depends_on_load: bool = False


class Network(Record, frozen=True, kw_only=True):
    """`egress` holds `host` (ports 80 and 443), `host:port` or `{ROLE.param}` for a URL in the plan."""

    egress: list[Name] = []


class Resources(Record, frozen=True, kw_only=True):
    memory_mb: Annotated[int, Meta(ge=16)] = 2048
    cpus: Annotated[float, Meta(ge=0.01)] = 2.0
    pids: Positive = 512


class Manifest(Record, frozen=True, kw_only=True):
    """A pack's declarations.

    `shards`: the pack can take the test parameters `shard` and `shards` and report only its share.
    `resumes`: the pack skips the items in TS_RESUME_DIR/items.jsonl, and writes only new rows.
    `parts`: the pack can take the test parameter `part`, list all its items, and report only that part.
    `moves_traces`: ts-run may take a trace out of /output once its row is written.
    `takes_turns`: the pack asks the gate before each request to a system that has `requests_per_minute`.
    `libraries`: libraries of this distribution that freeze stages into the pack's folder.
    """

    name: Name
    version: Name
    description: str | None = None
    input_systems: list[InputSystem] = []
    input_schema: list[Parameter] = []
    emits_items: bool = True
    locale: list[str] = []
    strata: list[StratumKey] = []
    network: Network = Network()
    resources: Resources = Resources()
    calibrates: Name | None = None
    outcomes: list[Name | Declaration] = []
    scores: list[Name | Declaration] = []
    labels: list[Name] = []
    command: Annotated[list[str], Meta(min_length=1)] | None = None
    shards: bool = False
    resumes: bool = False
    parts: bool = False
    moves_traces: bool = False
    takes_turns: bool = False
    libraries: list[Literal["ts_import", "ts_manifest", "ts_qa"]] = []

    @property
    def is_qa(self) -> bool:
        """Whatever its name, such a pack gets its data set checked and pinned."""
        return "ts_qa" in self.libraries

    @property
    def is_qa_of_any_version(self) -> bool:
        """Version 1.0 did not name the library."""
        return self.is_qa or self.name == "qa"

    def declared_outcomes(self) -> dict[str, Declaration]:
        return _by_name(self.outcomes)

    def declared_scores(self) -> dict[str, Declaration]:
        return _by_name(self.scores)


def _by_name(declared: list[str | Declaration]) -> dict[str, Declaration]:
    metrics = [Declaration(name=entry) if isinstance(entry, str) else entry for entry in declared]
    return {metric.name: metric for metric in metrics}
