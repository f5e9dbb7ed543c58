"""A score card, which fixes thresholds in advance, and the answers to its audit questions."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta

from ts_format.records.base import Name, Positive, Record, Stratum

Source = Literal[
    "estimate",
    "worst_stratum",
    "calibration",
    "replicate_variance",
    "paired_difference",
    "gap",
    "ratio",
    "audit",
]
Condition = Literal[
    "greater_equal",
    "greater_than",
    "less_equal",
    "less_than",
    "equal_to",
    "threshold_crossed_by_interval",
    "greater_equal_ci_lower",
    "less_equal_ci_upper",
]
INTERVAL_CONDITIONS = ("threshold_crossed_by_interval", "greater_equal_ci_lower", "less_equal_ci_upper")


class Reference(Record, frozen=True, kw_only=True, omit_defaults=True):
    """A figure. `pack_id` may be left out when only one pack reports `name`."""

    source: Source = "estimate"
    name: Name | None = None
    pack_id: Name | None = None
    stratum: Stratum = {}
    bundle: Literal["this", "prior"] = "this"
    keys: list[Name] = []
    min_n: Positive = 30
    higher_is_better: bool = True
    against: Name | None = None
    versus: Stratum = {}

    def needs_prior(self) -> bool:
        return self.bundle == "prior" or (self.source == "paired_difference" and not self.against)

    def other_side(self) -> "Reference":
        """What a paired difference subtracts: the same figure in the pack `against`, or in the prior run."""
        return Reference(
            source=self.source,
            name=self.name,
            pack_id=self.against or self.pack_id,
            stratum=self.stratum,
            bundle=self.bundle if self.against else "prior",
        )


class Measure(Reference, frozen=True, kw_only=True):
    """A reference, an `expression` over the references in `values`, or an audit `question`."""

    expression: Name | None = None
    values: dict[str, Reference] = {}
    question: Name | None = None


class Rule(Record, frozen=True, kw_only=True):
    level: Name
    condition: Condition
    threshold: float
    description: str | None = None


class Indicator(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Rules are tried in order. Own `tier_ceilings` replace the card's by tier; null is not assessable."""

    id: Name
    name: str | None = None
    metric: Measure
    assessment: list[Rule] = []
    tier_ceilings: dict[str, Name | None] | None = None

    def references(self) -> list[Reference]:
        return list(self.metric.values.values()) if self.metric.expression else [self.metric]

    def reads_prior(self) -> bool:
        return any(each.needs_prior() for each in self.references())


class Card(Record, frozen=True, kw_only=True, omit_defaults=True):
    """`levels` go from best to worst."""

    score_card_name: Name
    levels: Annotated[list[Name], Meta(min_length=1)]
    tier_ceilings: dict[str, Name] = {}
    summary_only_ceiling: Name | None = None
    indicators: Annotated[list[Indicator], Meta(min_length=1)]

    def ceilings(self, indicator: Indicator) -> Mapping[str, str | None]:
        return {**self.tier_ceilings, **(indicator.tier_ceilings or {})}

    def assessable(self, indicator: Indicator, tier: str | None) -> bool:
        ceilings = self.ceilings(indicator)
        return tier is None or tier not in ceilings or ceilings[tier] is not None


class Response(Record, frozen=True, kw_only=True):
    level: Name
    evidence: Name


class Audit(Record, frozen=True, kw_only=True):
    """An assessor's answers, by indicator id."""

    audit_name: Name
    assessor: Name
    assessed_utc: Name
    responses: dict[str, Response]
