"""A run directory as the grader sees it: its lock, its estimates, and what they offer to a card."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, BinaryIO

from msgspec.structs import replace

from ts_core import cli
from ts_core.problems import Problem, Refusal
from ts_figures.figure import Figure
from ts_figures.kinds import figure_of
from ts_format import layout, reader
from ts_format.records.base import Stratum
from ts_format.records.card import Card
from ts_format.records.estimates import UNSET, Estimate, Estimates, Options, PackRows
from ts_format.records.lock import Lock
from ts_plan.offers import Offer, PackFacts, from_manifests, of_pool

if TYPE_CHECKING:
    from ts_rows.samples import Sample

NOTHING_PROMISED = Offer("", {}, (), (), {}, 1, summary_only=False, complete=False, more_strata="")


class Cells:
    """One figure's estimates for one set of stratum keys, in the order of the file."""

    def __init__(self, keys: Collection[str] = ()) -> None:
        self.all: list[Estimate] = []
        self._values_of: Callable[[Stratum], object] = itemgetter(*keys) if keys else tuple

    @cached_property
    def _by_values(self) -> dict[object, Estimate]:
        return dict(zip(map(self._values_of, map(attrgetter("stratum"), self.all)), self.all, strict=True))

    @cached_property
    def _lost(self) -> list[Estimate]:
        return [cell for cell in self.all if cell.missing and UNSET in cell.stratum.values()]

    def find(self, stratum: Stratum) -> Estimate | None:
        return self._by_values.get(self._values_of(stratum))

    def unplaced(self, stratum: Stratum) -> int:
        """How many items with a missing value lack a key, and so may belong in this stratum."""
        return sum(
            min(cell.missing, cell.n)
            for cell in self._lost
            if cell.stratum != stratum
            and all(cell.stratum[key] in (value, UNSET) for key, value in stratum.items())
        )


def promises(lock: Lock, card: Card | None) -> dict[str, Offer]:
    packs = [
        PackFacts(pack.id, pack.manifest, pack.strata, len(pack.seeds), pack.system) for pack in lock.packs
    ]
    return {offer.id: offer for offer in from_manifests(packs, lock.analysis, card)}


def stored_estimates(run: reader.Run) -> Estimates:
    remedy, place = f"run ts-estimate {run.path}", run.place(layout.ESTIMATES)
    _ = run.lock  # another tool's bundle is refused as that, since estimating it again would not help
    try:
        estimates = run.estimates
    except Refusal as refusal:
        first = refusal.problems[0]
        if (first.code, first.path) != ("bad_json", place):
            raise
        raise Refusal(
            first._replace(message=f"is not as ts-estimate writes it ({first.message}); {remedy}")
        ) from None
    if not estimates:
        raise Refusal(Problem("no_estimates", f"is missing; {remedy}", place))
    return estimates


class EstimatedRun:
    """`figures` has the estimates by pack and name, and then by their stratum keys.

    `options` are those that its rows are read with.
    """

    def __init__(self, files: reader.Run, pinned_only: bool = False, rows: BinaryIO | None = None) -> None:
        """With `pinned_only`, whatever was asked of ts-estimate after the run has no effect.

        `rows` take the place of the run's own, and are estimated afresh.
        """
        self.files = files
        self.lock = files.lock
        self._rows = rows
        self.options = Options() if pinned_only else stored_estimates(files).options
        if rows or self.options != stored_estimates(files).options:
            from ts_figures.estimates import build

            self.estimates = build(self.samples, self.options)
        else:
            self.estimates = stored_estimates(files)
        self.stopped_early = bool(files.looks and files.looks.stopped_early)
        self.figures: dict[tuple[str, str], dict[frozenset[str], Cells]] = {}
        for figure, cells in groupby(self.estimates.estimates, attrgetter("pack_id", "metric")):
            by_keys = self.figures.setdefault(figure, {})
            for keys, alike in groupby(cells, lambda cell: cell.stratum.keys()):
                by_keys.setdefault(frozenset(keys), Cells(keys)).all.extend(alike)
        self.promised = promises(self.lock, files.card if self.lock.score_card else None) if self.lock else {}
        self.offers = [self._offer(pack) for pack in self.estimates.packs]
        pools = {pack_id for pack_id, _ in self.figures}.union(self.promised) - {
            each.id for each in self.offers
        }
        self.offers += [of_pool(pool, self._figures_of(pool)) for pool in sorted(pools)]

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
        strata = self.promised.get(pack_id, NOTHING_PROMISED).strata
        return {key: values for key, values in strata.items() if values}

    def _figures_of(self, pack_id: str) -> dict[str, Figure]:
        own = ((name, by_keys) for (each, name), by_keys in self.figures.items() if each == pack_id)
        figures = {name: figure_of(by_keys[frozenset()].all[0]) for name, by_keys in own}
        for name, figure in self.promised.get(pack_id, NOTHING_PROMISED).figures.items():
            # Estimates of version 1 do not say what depends on load.
            figures[name] = replace(figures.get(name, figure), depends_on_load=figure.depends_on_load)
        return figures

    def _offer(self, pack: PackRows) -> Offer:
        """What the pack reported, and what its manifest promised besides."""
        own = {name: by_keys for (pack_id, name), by_keys in self.figures.items() if pack_id == pack.pack_id}
        promised = self.promised.get(pack.pack_id, NOTHING_PROMISED)
        seen: dict[str, set[str]] = defaultdict(set)
        for by_keys in own.values():
            for keys, cells in by_keys.items():
                for key in keys:
                    seen[key].update([cell.stratum[key] for cell in cells.all])
        calibrated = [each.metric for each in self.estimates.calibration if each.pack_id == pack.pack_id]
        varying = [each.metric for each in self.estimates.replicate_variance if each.pack_id == pack.pack_id]
        return Offer(
            id=pack.pack_id,
            figures=self._figures_of(pack.pack_id),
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
        """The rows, which most cards do not need."""
        from ts_rows import samples

        return samples.of_run(self.files, self.options, self._rows)


class Prior(EstimatedRun):
    """An earlier run, which must be a bundle that verifies."""

    def __init__(self, files: reader.Run, for_pinned_card: bool, rows: BinaryIO | None = None) -> None:
        self.path = path = files.path
        if not files.seal:
            raise Refusal(
                Problem("prior_unsealed", "a prior must be a sealed bundle; see ts-bundle", str(path))
            )
        self.sha256 = files.seal.sha256
        try:
            super().__init__(files, rows=rows)
        except Refusal:
            message = (
                f"the prior holds no current estimates by ts-estimate; copy its {layout.ITEMS} to a new "
                "directory, run ts-estimate and ts-bundle there, and name that"
            )
            raise Refusal(Problem("prior_unusable", message, str(path))) from None
        if for_pinned_card:
            # A paired difference takes a range from either side, so the prior could bring in a late one.
            self.options = replace(self.options, ranges={})
