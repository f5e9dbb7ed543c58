"""What a pack reports, without its values. The figures that it has follow from this alone."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ts_format import pools as pooling
from ts_format.declarations import declared
from ts_format.records.estimates import Options
from ts_format.records.manifest import Declaration, Manifest
from ts_format.records.plan import Analysis

if TYPE_CHECKING:
    from ts_rows.packs import Pack


class Outline(NamedTuple):
    """`analysis` is what the plan fixed, and `options` what was asked for afterwards.

    `summaries` are the numbers of a pack without rows. `calibrates` is what a confidence is about.
    `classes` has the known classes of each of the `labels` whose figures are asked for. Where none are
    known yet, those in the names that a card reads, `named`, are taken on trust.
    A pool of one `system`'s packs has only `parts`.
    """

    id: str
    outcomes: dict[str, Declaration]
    scores: dict[str, Declaration]
    summaries: dict[str, Declaration]
    keys: Collection[str]
    replicates: int
    calibrates: str | None
    states_confidence: bool
    analysis: Analysis
    options: Options
    labels: Collection[str] = ()
    classes: Mapping[str, Sequence[str]] = {}
    named: Collection[str] = ()
    declared: Collection[str] = ()
    system: str | None = None
    parts: Sequence[Outline] = ()

    def has(self, name: str) -> bool:
        """An outcome or score that the manifest declares counts, though no row may give it."""
        return name in self.outcomes or name in self.scores or name in self.declared

    @property
    def calibrated(self) -> str | None:
        return self.calibrates if self.states_confidence and self.calibrates in self.outcomes else None


def from_manifest(
    pack_id: str, manifest: Manifest, strata: Collection[str], replicates: int, analysis: Analysis
) -> Outline:
    """Before the run."""
    implied = [manifest.calibrates] if manifest.calibrates else []
    scores, summaries = manifest.declared_scores(), {}
    if not manifest.outcomes and not manifest.scores:
        implied += [pair.judge for pair in analysis.judged if pair.pack_id == pack_id]
    outcomes = {name: Declaration(name=name) for name in implied} | manifest.declared_outcomes()
    if not manifest.emits_items:
        summaries = {name: replace(each, min=0.0, max=1.0) for name, each in outcomes.items()} | scores
        outcomes, scores = {}, {}
    keys = [*strata, *analysis.by]
    # A pack need not declare its labels.
    labels = (
        manifest.labels if manifest.labels or manifest.is_qa or not manifest.emits_items else analysis.classes
    )
    return Outline(
        id=pack_id,
        outcomes=outcomes,
        scores=scores,
        summaries=summaries,
        keys=keys,
        replicates=replicates,
        calibrates=manifest.calibrates,
        states_confidence=True,
        analysis=analysis,
        options=Options(),
        labels=labels,
        classes={label: () for label in analysis.classes if label in labels},
    )


def from_rows(pack: Pack) -> Outline:
    if pack.parts:
        return _pool(pack.id, [*map(from_rows, pack.parts)])

    def ranged(name: str) -> Declaration:
        bottom, top = pack.bounds(name)
        return replace(pack.declaration(name), min=bottom, max=top)

    return Outline(
        id=pack.id,
        outcomes={name: pack.declaration(name) for name in pack.outcomes},
        scores={name: ranged(name) for name in pack.scores},
        summaries={name: pack.declaration(name) for summary in pack.summaries for name in summary.values},
        keys=pack.keys,
        replicates=pack.replicates,
        calibrates=(pack.locked.calibrates if pack.locked else None) or pack.options.calibrate,
        states_confidence=pack.columns.confidence is not None,
        analysis=pack.analysis,
        options=pack.options,
        declared=declared(pack.locked, None) if pack.locked and pack.locked.emits_items else (),
        system=pack.system,
        labels=pack.labels,
        classes={
            label: pack.classes(label)
            for label in sorted(pack.labels & {*pack.analysis.classes, *pack.options.classes})
        },
    )


def pools(packs: Sequence[Outline]) -> list[Outline]:
    """The pools among these, and those that the others make."""
    single = {pack.id: pack for pack in packs if not pack.parts}
    found = pooling.pools({pack.id: pack.system for pack in single.values()})
    return [
        *(pack for pack in packs if pack.parts),
        *(_pool(pool_id, [single[each] for each in ids]) for pool_id, ids in found.items()),
    ]


def _pool(pool_id: str, parts: Sequence[Outline]) -> Outline:
    return Outline(pool_id, {}, {}, {}, (), 1, None, False, parts[0].analysis, parts[0].options, parts=parts)
