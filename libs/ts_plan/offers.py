"""What a pack offers to a score card: foreseen from its manifest, or known from its estimates."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ts_format.records.card import Reference
from ts_format.records.estimates import derived_name
from ts_format.records.manifest import Manifest
from ts_format.records.plan import Analysis
from ts_stats.arithmetic import UNIT, Interval, between


class PackFacts(NamedTuple):
    """One pack of a plan. `strata` is the manifest's keys and then the plan's."""

    id: str
    manifest: Manifest
    strata: list[str]
    replicates: int


class Offer(NamedTuple):
    """`figures` maps each known name to its range. `strata` has None for a key whose values are not known.

    With `complete`, the pack reports no other name. `varying` names the outcomes that have replicates.
    `more_strata` says how the user can make another key known.
    """

    id: str
    figures: dict[str, Interval]
    calibrated: Collection[str]
    varying: Collection[str]
    strata: dict[str, Collection[str] | None]
    replicates: int
    summary_only: bool
    complete: bool
    more_strata: str

    def names(self, source: str) -> Collection[str]:
        if source == "calibration":
            return self.calibrated
        return self.varying if source == "replicate_variance" else self.figures


def foresee(pack: PackFacts, analysis: Analysis) -> Offer:
    manifest = pack.manifest
    calibrated = [manifest.calibrates] if manifest.calibrates else []
    judged = [pair for pair in analysis.judged if pair.pack_id in (None, pack.id)]
    outcomes = [*manifest.declared_outcomes(), *calibrated]
    derived = [derived_name("corrected", pair.judge) for pair in judged]
    derived += [derived_name(f, name) for name in calibrated for f in ("brier", "confident_and_wrong")]
    derived += [
        derived_name(f"pass{s}{k}", name) for name in outcomes for k in analysis.pass_at for s in "@^"
    ]
    figures = dict.fromkeys(outcomes + derived if manifest.emits_items else outcomes, UNIT)
    for name, score in manifest.declared_scores().items():
        figures[name] = between(score.min, score.max)
    declared = {key.name: key.values for key in manifest.strata}
    return Offer(
        id=pack.id,
        figures=figures,
        calibrated=calibrated,
        varying=outcomes if pack.replicates > 1 else [],
        strata={key: declared.get(key) for key in [*pack.strata, *analysis.by]},
        replicates=pack.replicates,
        summary_only=not manifest.emits_items,
        complete=bool(manifest.outcomes or manifest.scores),
        more_strata="a plan adds one under the pack's 'strata'",
    )


def candidates(reference: Reference, offers: Sequence[Offer]) -> list[Offer]:
    """The packs that a reference could mean before its name is looked at."""
    if reference.pack_id:
        return [offer for offer in offers if offer.id == reference.pack_id]
    return [offer for offer in offers if offer.id != reference.against]


def reporting(reference: Reference, offers: Sequence[Offer]) -> list[Offer]:
    """The packs known to have the figure. A reference is sound when there is exactly one."""
    return [
        offer for offer in candidates(reference, offers) if reference.name in offer.names(reference.source)
    ]
