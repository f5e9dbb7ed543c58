"""What a run directory holds, checked before any of it is shown."""

from pathlib import Path
from typing import NamedTuple, TypeVar

from ts_core import files
from ts_core.problems import Problem, Refusal, refuse_any
from ts_format import layout, rundir
from ts_format.records.bundle import BundleManifest
from ts_format.records.card import Card
from ts_format.records.estimates import Estimates
from ts_format.records.lock import Lock, LockedPack
from ts_format.records.run import Environment
from ts_format.records.scorecard import Scorecard
from ts_format.records.sources import Sources
from ts_verify import ts_verify

T = TypeVar("T")


class Evidence(NamedTuple):
    run: Path
    estimates: Estimates
    seal: BundleManifest | None
    lock: Lock | None
    environment: Environment | None
    sources: Sources | None
    scorecard: Scorecard | None
    card: Card | None

    def locked(self, pack_id: str) -> LockedPack | None:
        return next((pack for pack in self.lock.packs if pack.id == pack_id), None) if self.lock else None

    def directions(self, pack_id: str) -> dict[str, bool | None]:
        """Whether higher is better, for the metrics that the pack declares."""
        if not (pack := self.locked(pack_id)):
            return {}
        declared = pack.manifest.declared_outcomes() | pack.manifest.declared_scores()
        return {name: metric.higher_is_better for name, metric in declared.items()}

    def graded(self) -> set[tuple[str, str | None]]:
        """The pack and metric of each figure that a grade rests on."""
        grades = self.scorecard.indicators if self.scorecard else []
        return {(each.pack_id, each.ref.name) for grade in grades for each in grade.measured}


def load(run: Path) -> Evidence:
    if not run.is_dir():
        raise Refusal(Problem("no_folder", "is not a run directory", str(run)))
    seal = verified_seal(run) if rundir.is_sealed(run) else None
    if not (estimates := optional(run / layout.ESTIMATES, Estimates)):
        raise Refusal(Problem("no_estimates", f"has no {layout.ESTIMATES}; run ts-estimate first", str(run)))
    known = {file.path: file.sha256 for file in seal.files} if seal else rundir.hashes(run, estimates.inputs)
    rundir.check_fresh(run, layout.ESTIMATES, estimates.inputs, "run ts-estimate again", known)
    lock = environment = None
    if frozen := rundir.load_lock(run):
        lock = frozen[0]
        rundir.check_pins(run, lock)
        environment = rundir.load_merged(run, known)
    if sources := optional(run / layout.SOURCES, Sources):
        rundir.check_fresh(run, layout.SOURCES, sources.inputs, "import again", known)
    if scorecard := optional(run / layout.SCORECARD, Scorecard):
        rundir.check_fresh(run, layout.SCORECARD, scorecard.inputs, "run ts-grade again", known)
    card = optional(run / layout.CARD, Card)
    return Evidence(run, estimates, seal, lock, environment, sources, scorecard, card)


def verified_seal(run: Path) -> BundleManifest:
    failures = ts_verify.verify(str(run)).failures
    refuse_any(
        Problem("not_verified", f"does not verify: {ts_verify.describe(f)}", str(run)) for f in failures
    )
    return files.read_json(run / layout.MANIFEST, BundleManifest)


def optional(path: Path, record: type[T]) -> T | None:
    return files.read_json(path, record) if path.exists() else None
