"""Whether a plan with `stop_early` could ever stop."""

from collections.abc import Iterator, Mapping

from ts_core.problems import Problem
from ts_format.records.card import Card
from ts_format.records.manifest import Manifest
from ts_format.records.plan import Plan
from ts_plan.yamlfile import Document


def check(plan: Document[Plan], manifests: Mapping[str, Manifest], card: Card | None) -> Iterator[Problem]:
    """`manifests` are by pack id. There is no `card` if it could not be read."""
    for fault in _faults(plan.value, manifests, card):
        yield plan.problem("cannot_stop", f"stop_early: {fault}", "stop_early")


def _faults(plan: Plan, manifests: Mapping[str, Manifest], card: Card | None) -> Iterator[str]:
    if not plan.score_card:
        yield "a run stops when its grades are settled, so the plan needs a `score_card`"
    for pack_id, manifest in manifests.items():
        if not manifest.emits_items:
            yield f"{pack_id} is summary-only, so it has no items to leave out"
        elif lacks := [f"`{key}: true`" for key in ("parts", "resumes") if not getattr(manifest, key)]:
            yield f"{pack_id} cannot do its items a part at a time: its manifest lacks {' and '.join(lacks)}"
    if not card:
        return
    computed = [
        each
        for each in card.indicators
        if each.metric.source != "audit" and card.assessable(each, plan.access_tier)
    ]
    if not computed:
        yield "the card has no indicator that the rows could settle"
    for indicator in computed:
        if any(reference.source == "replicate_variance" for reference in indicator.references()):
            yield f"{indicator.id} reads replicate_variance, which has no limits to settle it early"
        if indicator.reads_prior() and not plan.prior:
            yield f"{indicator.id} reads an earlier run, so the plan must name it as `prior`"
