"""What a run directory holds, checked before any of it is shown."""

from pathlib import Path
from typing import NamedTuple

from ts_core.problems import Problem, Refusal
from ts_format import layout, reader
from ts_format.declarations import declared
from ts_format.records.bundle import BundleManifest
from ts_format.records.card import Card
from ts_format.records.estimates import Estimates
from ts_format.records.lock import Lock, LockedPack
from ts_format.records.run import Environment
from ts_format.records.scorecard import Scorecard
from ts_format.records.sources import Sources


class Evidence(NamedTuple):
    run: reader.Run
    estimates: Estimates
    seal: BundleManifest | None
    lock: Lock | None
    environment: Environment | None
    sources: Sources | None
    scorecard: Scorecard | None
    card: Card | None

    def locked(self, pack_id: str) -> LockedPack | None:
        return next((pack for pack in self.lock.packs if pack.id == pack_id), None) if self.lock else None

    def directions(self, pack_id: str) -> dict[str, bool]:
        """Whether higher is better, for the outcomes and scores that declare it. None is assumed."""
        known = declared(self.locked(pack_id), self.sources)
        return {
            name: each.higher_is_better for name, each in known.items() if each.higher_is_better is not None
        }

    def graded(self) -> set[tuple[str, str | None]]:
        """The pack and metric of each figure that a grade rests on."""
        grades = self.scorecard.indicators if self.scorecard else []
        return {(each.pack_id, each.ref.name) for grade in grades for each in grade.measured}


def load(path: Path) -> Evidence:
    run = reader.open_run(path)
    if not run.estimates:
        raise Refusal(Problem("no_estimates", f"has no {layout.ESTIMATES}; run ts-estimate first", str(path)))
    return Evidence(
        run, run.estimates, run.seal, run.lock, run.environment, run.sources, run.scorecard, run.card
    )
