"""A run directory as the grader sees it: its lock, its estimates, and what they offer to a card."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ts_core import cli, files
from ts_core.problems import Problem, Refusal, refuse_any
from ts_format import layout, rundir
from ts_format.records.base import Stratum
from ts_format.records.estimates import UNSET, Estimate, Estimates, PackRows
from ts_format.records.lock import Lock
from ts_plan.offers import Offer, PackFacts, foresee
from ts_stats.grading import whole_range

if TYPE_CHECKING:
    from ts_rows.samples import Sample

NOT_A_RUN = "is not a run directory"
NOTHING_PROMISED = Offer("", {}, (), (), {}, 1, summary_only=False, complete=False, more_strata="")


class Cells:
    """One figure's estimates for one set of stratum keys, in the order of the file."""

    def __init__(self, estimates: list[Estimate]) -> None:
        self.all = estimates

    @cached_property
    def _by_stratum(self) -> dict[frozenset[tuple[str, str]], Estimate]:
        return {frozenset(cell.stratum.items()): cell for cell in self.all}

    @cached_property
    def _lost(self) -> list[Estimate]:
        return [cell for cell in self.all if cell.missing and UNSET in cell.stratum.values()]

    def find(self, stratum: Stratum) -> Estimate | None:
        return self._by_stratum.get(frozenset(stratum.items()))

    def unplaced(self, stratum: Stratum) -> int:
        """How many items with a missing value lack a key, and so may belong in this stratum."""
        return sum(
            min(cell.missing, cell.n)
            for cell in self._lost
            if cell.stratum != stratum
            and all(cell.stratum[key] in (value, UNSET) for key, value in stratum.items())
        )


def promises(lock: Lock) -> dict[str, Offer]:
    packs = [PackFacts(pack.id, pack.manifest, pack.strata, len(pack.seeds)) for pack in lock.packs]
    return {pack.id: foresee(pack, lock.analysis) for pack in packs}


def fresh_estimates(run: Path, plan_sha256: str | None) -> tuple[Estimates, str]:
    """The estimates and their hash. Refuses them if anything that they were made from has changed."""
    path, remedy = run / layout.ESTIMATES, f"run ts-estimate {run}"
    if not path.exists():
        raise Refusal(Problem("no_estimates", f"is missing; {remedy}", str(path)))
    data = path.read_bytes()
    try:
        estimates = msgspec.json.decode(data, type=Estimates)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        message = f"is not as ts-estimate writes it ({error}); {remedy}"
        raise Refusal(Problem("bad_json", message, str(path))) from None
    if estimates.plan_sha256 != plan_sha256 or layout.ITEMS not in estimates.inputs:
        raise Refusal(Problem("stale", f"was not made from this run directory; {remedy}", str(path)))
    rundir.check_fresh(run, layout.ESTIMATES, estimates.inputs, remedy)
    if plan_sha256:
        rundir.load_merged(run, known=estimates.inputs)
    return estimates, files.sha256(data)


class Run:
    """`figures` has the estimates by pack and name, and then by their stratum keys."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_dir():
            raise Refusal(Problem("not_a_run", NOT_A_RUN, str(path)))
        frozen = rundir.load_lock(path)
        self.lock = frozen[0] if frozen else None
        self.plan_sha256 = frozen[1] if frozen else None
        self.estimates, self.estimates_sha256 = fresh_estimates(path, self.plan_sha256)
        grouped: dict[tuple[str, str], dict[frozenset[str], list[Estimate]]] = defaultdict(dict)
        for cell in self.estimates.estimates:
            grouped[cell.pack_id, cell.metric].setdefault(frozenset(cell.stratum), []).append(cell)
        self.figures = {
            figure: {keys: Cells(cells) for keys, cells in by_keys.items()}
            for figure, by_keys in grouped.items()
        }
        self.foreseen = promises(self.lock) if self.lock else {}
        self.offers = [self._offer(pack) for pack in self.estimates.packs]

    def tier(self, given: str | None) -> str | None:
        if self.lock and given is not None:
            cli.misuse(f"--tier is for a directory without a lock; the plan fixed {self.lock.access_tier!r}")
        return self.lock.access_tier if self.lock else given

    def whole(self, pack_id: str, name: str) -> Estimate | None:
        cells = self.figures.get((pack_id, name), {}).get(frozenset())
        return cells.all[0] if cells else None

    def ranks(self, pack_id: str, keys: frozenset[str]) -> bool:
        """A key that was chosen after the run must not change what a pinned card means."""
        if not (self.lock and self.lock.score_card):
            return True
        return any(pack.id == pack_id and keys.issubset(pack.strata) for pack in self.lock.packs)

    def declared_values(self, pack_id: str) -> dict[str, Collection[str]]:
        strata = self.foreseen.get(pack_id, NOTHING_PROMISED).strata
        return {key: values for key, values in strata.items() if values}

    def _offer(self, pack: PackRows) -> Offer:
        """What the pack reported, and what its manifest promised besides."""
        own = {name: by_keys for (pack_id, name), by_keys in self.figures.items() if pack_id == pack.pack_id}
        figures = {name: whole_range(by_keys[frozenset()].all[0]) for name, by_keys in own.items()}
        seen: dict[str, set[str]] = defaultdict(set)
        for by_keys in own.values():
            for keys, cells in by_keys.items():
                for key in keys:
                    seen[key].update([cell.stratum[key] for cell in cells.all])
        promised = self.foreseen.get(pack.pack_id, NOTHING_PROMISED)
        calibrated = [each.metric for each in self.estimates.calibration if each.pack_id == pack.pack_id]
        varying = [each.metric for each in self.estimates.replicate_variance if each.pack_id == pack.pack_id]
        return Offer(
            id=pack.pack_id,
            figures=promised.figures | figures,
            calibrated=[*calibrated, *promised.calibrated],
            varying=[*varying, *promised.varying],
            strata={**promised.strata, **seen, **self.declared_values(pack.pack_id)},
            replicates=pack.replicates,
            summary_only=promised.summary_only,
            complete=True,
            more_strata="ts-estimate --by KEY makes its cells",
        )

    @cached_property
    def samples(self) -> "Sample":
        """The rows, which only a paired difference needs."""
        from ts_rows import samples

        return samples.load(self.path, self.estimates.options)


class Prior(Run):
    """An earlier run, which must be a bundle that verifies."""

    def __init__(self, path: Path) -> None:
        from ts_verify import ts_verify

        if not rundir.is_sealed(path):
            message = "a prior must be a sealed bundle; see ts-bundle" if path.is_dir() else NOT_A_RUN
            raise Refusal(Problem("prior_unsealed", message, str(path)))
        verdict = ts_verify.verify(str(path))
        refuse_any(
            Problem("prior_fails", f"the prior does not verify: {ts_verify.describe(failure)}", str(path))
            for failure in verdict.failures
        )
        self.sha256 = verdict.sha256
        try:
            super().__init__(path)
        except Refusal:
            message = (
                f"the prior holds no current estimates by ts-estimate; copy its {layout.ITEMS} to a new "
                "directory, run ts-estimate and ts-bundle there, and name that"
            )
            raise Refusal(Problem("prior_unusable", message, str(path))) from None
