"""plan.yaml: which packs to run against which systems."""

from collections.abc import Collection
from typing import Annotated, Any, Literal

from msgspec import Meta

from ts_format.records.base import Name, Positive, Record
from ts_format.records.manifest import Declaration

PACK_ID = "[a-z0-9_]{1,32}"
MAX_UNITS = 100_000
"""Replicates times shards, summed over a plan's packs."""

Api = Literal["openai", "responses", "anthropic", "gemini", "http", "python"]


class Price(Record, frozen=True, kw_only=True):
    """Dollars per million tokens."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]


class System(Record, frozen=True, kw_only=True):
    """A system under test. `secrets` names environment variables; their values reach only its packs.

    In `headers` and in the query of `base_url`, `${NAME}` stands for one of the secrets.
    `answers_as` is the model's name that replies must carry. `egress` is added to that of its packs.
    `witness` is the address of a ts-witness, through which every request goes.
    """

    type: Name
    api: Api = "openai"
    params: dict[str, Any] = {}
    headers: dict[str, str] = {}
    secrets: list[Name] = []
    price: Price | None = None
    requests_per_minute: Annotated[float, Meta(ge=0.01)] | None = None
    answers_as: Name | None = None
    egress: list[Name] = []
    witness: Name | None = None


class Judged(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Correct the rate of the outcome `judge` by the labelled subset in the outcome `human`.

    With `labels`, so many items are drawn, and `human` is what people give them through ts-label.
    """

    judge: Name
    human: Name
    pack_id: Name | None = None
    labels: Annotated[int, Meta(ge=1, le=100_000)] | None = None

    def applies_to(self, pack_id: str, outcomes: Collection[str], replicates: int) -> bool:
        return self.pack_id in (None, pack_id) and self.judge in outcomes and replicates == 1


class Auroc(Record, frozen=True, kw_only=True):
    """How well a score, or `confidence`, ranks the rows that pass the outcome above those that fail."""

    score: Name
    outcome: Name


class Macro(Record, frozen=True, kw_only=True):
    """An average over a stratum key, or over packs. `weights` also says which strata or packs take part."""

    by: Name
    weights: dict[str, Annotated[float, Meta(ge=1e-100, le=1e100)]] = {}


class Quantile(Record, frozen=True, kw_only=True):
    score: Name
    q: Annotated[float, Meta(gt=0, lt=1)]


class Gap(Record, frozen=True, kw_only=True):
    """The largest gap and the smallest ratio between the strata of a key that have `min_n` items."""

    by: Name
    min_n: Positive = 30


class Analysis(Record, frozen=True, kw_only=True):
    """Choices of analysis that are fixed before the run."""

    by: list[Name] = []
    pass_at: list[Positive] = []
    judged: list[Judged] = []
    classes: list[Name] = []
    auroc: list[Auroc] = []
    macro: list[Name | Macro] = []
    quantile: list[Quantile] = []
    gap: list[Name | Gap] = []
    comparisons: Positive | None = None

    @property
    def macro_weights(self) -> dict[str, dict[str, float]]:
        """By key. No weights are equal ones."""
        full = (Macro(by=each) if isinstance(each, str) else each for each in self.macro)
        return {each.by: each.weights for each in full}

    @property
    def gaps(self) -> dict[str, Gap]:
        return {
            each.by: each for each in (Gap(by=each) if isinstance(each, str) else each for each in self.gap)
        }


class MoreResources(Record, frozen=True, kw_only=True):
    """Limits above those of the pack's manifest."""

    memory_mb: Positive | None = None
    cpus: Annotated[float, Meta(gt=0)] | None = None
    pids: Positive | None = None


class PlanPack(Record, frozen=True, kw_only=True):
    """One use of a pack. With `image` it runs in a container, without it in the embedded sandbox."""

    id: Name
    pack: Name | None = None
    image: Name | None = None
    systems: dict[str, Name] = {}
    params: dict[str, Any] = {}
    replicates: Annotated[int, Meta(ge=1, le=10_000)] = 1
    shards: Annotated[int, Meta(ge=1, le=10_000)] = 1
    inputs: dict[str, Name] = {}
    private: bool = False
    publish_ids: bool = False
    strata: list[Name] = []
    outcomes: list[Name | Declaration] = []
    scores: list[Name | Declaration] = []
    items: Annotated[int, Meta(ge=1, le=100_000_000)] | None = None
    timeout_s: Annotated[float, Meta(gt=0)] = 86_400.0
    resources: MoreResources = MoreResources()


def system_under_test(roles: dict[str, str]) -> str | None:
    """Which of the plan's systems a pack evaluates, if that is clear."""
    return roles.get("system_under_test") or (min(roles.values()) if len(roles) == 1 else None)


class Plan(Record, frozen=True, kw_only=True):
    """An evaluation, before it is frozen. Paths are relative to the plan."""

    plan_name: Name
    access_tier: Name
    seed: int = 0
    score_card: Name | None = None
    prior: Name | None = None
    stop_early: bool = False
    analysis: Analysis = Analysis()
    systems: dict[str, System] = {}
    packs: Annotated[list[PlanPack], Meta(min_length=1)]
