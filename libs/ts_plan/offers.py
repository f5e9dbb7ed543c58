"""What a pack offers to a score card: expected from its manifest, or known from its estimates."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ts_figures import kinds, outline
from ts_figures.figure import Figure
from ts_format.pools import PACK_KEY
from ts_format.records.card import Card, Reference
from ts_format.records.manifest import Manifest
from ts_format.records.plan import Analysis


class PackFacts(NamedTuple):
    """One pack of a plan. `strata` is the manifest's keys and then the plan's.

    `classes` has those that each label could have, if they are known.
    """

    id: str
    manifest: Manifest
    strata: list[str]
    replicates: int
    system: str | None = None
    classes: Mapping[str, Sequence[str]] = {}


class Offer(NamedTuple):
    """`figures` has the known ones by name. `strata` has None for a key whose values are not known.

    With `complete`, the pack reports no other name. `varying` names the outcomes that have replicates.
    `more_strata` says how the user can make another key known.
    """

    id: str
    figures: dict[str, Figure]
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


def from_manifests(packs: Sequence[PackFacts], analysis: Analysis, card: Card | None = None) -> list[Offer]:
    references = [each for indicator in card.indicators for each in indicator.references()] if card else []
    named = {reference.name for reference in references if reference.name}
    outlines = []
    for facts in packs:
        plain = outline.from_manifest(*facts[:4], analysis)
        classes = {label: facts.classes.get(label, ()) for label in plain.classes}
        outlines.append(plain._replace(named=named, system=facts.system, classes=classes))
    figures: dict[str, dict[str, Figure]] = defaultdict(dict)
    for figure in kinds.figures_in(outlines):
        figures[figure.pack_id][figure.name] = figure
    offers = []
    for (pack_id, manifest, _, replicates, *_), pack in zip(packs, outlines, strict=True):
        values = {key.name: key.values for key in manifest.strata}
        offer = Offer(
            id=pack_id,
            figures=figures[pack_id],
            calibrated=[pack.calibrated] if pack.calibrated else [],
            varying=pack.outcomes if replicates > 1 else [],
            strata={key: values.get(key) for key in pack.keys},
            replicates=replicates,
            summary_only=not manifest.emits_items,
            complete=bool(manifest.outcomes or manifest.scores),
            more_strata="a plan adds one under the pack's 'strata'",
        )
        offers.append(offer)
    complete = {offer.id for offer in offers if offer.complete}
    for pool in outline.pools(outlines) if PACK_KEY in analysis.macro_weights else ():
        offers.append(of_pool(pool.id, figures[pool.id], all(part.id in complete for part in pool.parts)))
    return offers


def of_pool(pool_id: str, figures: dict[str, Figure], complete: bool = True) -> Offer:
    """The figures that span one system's packs."""
    return Offer(pool_id, figures, (), (), {}, 1, summary_only=False, complete=complete, more_strata="")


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
