"""What a pack reports, without its values. The figures that it has follow from this alone."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ts_format.records.estimates import Options
from ts_format.records.manifest import Declaration, Manifest
from ts_format.records.plan import Analysis

if TYPE_CHECKING:
    from ts_rows.packs import Pack


class Outline(NamedTuple):
    """`analysis` is what the plan fixed, and `options` what was asked for afterwards.

    `summaries` are the numbers of a pack without rows. `calibrates` is what a confidence is about.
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

    @property
    def calibrated(self) -> str | None:
        return self.calibrates if self.states_confidence and self.calibrates in self.outcomes else None


def from_manifest(
    pack_id: str, manifest: Manifest, strata: Collection[str], replicates: int, analysis: Analysis
) -> Outline:
    """Before the run."""
    implied = [manifest.calibrates] if manifest.calibrates else []
    if not manifest.outcomes and not manifest.scores:
        implied += [pair.judge for pair in analysis.judged if pair.pack_id == pack_id]
    outcomes = {name: Declaration(name=name) for name in implied} | manifest.declared_outcomes()
    scores, summaries = manifest.declared_scores(), {}
    if not manifest.emits_items:
        summaries = {name: replace(each, min=0.0, max=1.0) for name, each in outcomes.items()} | scores
        outcomes, scores = {}, {}
    keys = [*strata, *analysis.by]
    return Outline(
        pack_id, outcomes, scores, summaries, keys, replicates, manifest.calibrates, True, analysis, Options()
    )


def from_rows(pack: Pack) -> Outline:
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
    )
