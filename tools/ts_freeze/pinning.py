"""From a plan to its lock. Nothing is written here."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from ts_core import files
from ts_core.data import folder as built_in
from ts_core.problems import Problem, Refusal
from ts_format import layout, trees
from ts_format.records.lock import DataSet, Image, Lock, LockedPack, Pin
from ts_format.records.manifest import Manifest
from ts_format.records.plan import Plan
from ts_freeze import lock_file
from ts_grading import priors
from ts_plan import egress, plan_checks, staging
from ts_plan.plan_checks import CheckedPack
from ts_plan.seeds import unit_seed

NAMES_SHOWN = 12
OF_AN_EARLIER_RUN = (f"{layout.RUNS}/", layout.LOCK, layout.ENVIRONMENT)
Lines = Callable[[], Iterable[bytes]]


class Frozen(NamedTuple):
    """`copies` and `made` are the files of the run directory; `pinned` tells the user what was taken."""

    lock: Lock
    sha256: str
    copies: dict[str, Path]
    made: dict[str, Lines]
    folders: list[Path]
    pinned: dict[str, str]
    prior: Path | None


def pin(path: Path, manifests: str | None) -> Frozen:
    pinner = Pinner()
    plan, packs, card, prior = plan_checks.check(
        path, manifests, read_image=pinner.read_image, read_prior=priors.read, keep_rows=True
    )
    locked = [pinner.lock_pack(plan, pack) for pack in packs]
    card_pin = None
    if card:
        card_pin = pinner.make(layout.CARD, lambda: [files.canonical_json(card)])
        pinner.pinned[layout.CARD] = "the score card"
    if prior:
        pinner.pinned["prior"] = f"the bundle {prior.sha256}, hashed and not copied"
    lock = Lock(
        format="ts-lock/2",
        plan_name=plan.plan_name,
        access_tier=plan.access_tier,
        root_seed=plan.seed,
        stop_early=plan.stop_early,
        score_card=card_pin,
        prior_sha256=prior.sha256 if prior else None,
        analysis=plan.analysis,
        systems=plan.systems,
        packs=locked,
    )
    return pinner.frozen(lock, prior.path if prior else None)


class Pinner:
    """Hashes what a plan names, and remembers what has to be copied."""

    def __init__(self) -> None:
        self.images: dict[str, Image] = {}
        self.copies: dict[str, Path] = {}
        self.made: dict[str, Lines] = {}
        self.folders: list[Path] = []
        self.pinned: dict[str, str] = {}

    def frozen(self, lock: Lock, prior: Path | None = None) -> Frozen:
        text = lock_file.encode(lock)
        sha256 = self.make(layout.LOCK, lambda: [text]).sha256
        return Frozen(lock, sha256, self.copies, self.made, self.folders, self.pinned, prior)

    def read_image(self, reference: str) -> bytes:
        from ts_freeze import images

        self.images[reference], manifest = images.pin(reference)
        self.pinned[reference] = self.images[reference].digest or self.images[reference].id
        return manifest

    def lock_pack(self, plan: Plan, checked: CheckedPack) -> LockedPack:
        entry, manifest, folder, params, _ = checked
        pack = entry.pack
        inputs, data_set = self.inputs(checked)
        folder_pin = None
        if folder:
            folder_pin = self.pack(entry.name, folder, manifest)
        return LockedPack(
            id=pack.id,
            pack=entry.name,
            image=self.images[pack.image] if pack.image else None,
            folder=folder_pin,
            manifest=manifest,
            systems=pack.systems,
            params=params,
            seeds=[unit_seed(plan.seed, pack.id, replicate) for replicate in range(pack.replicates)],
            shards=pack.shards,
            inputs=inputs,
            data=data_set,
            private=pack.private,
            publish_ids=pack.publish_ids,
            strata=checked.strata,
            items=pack.items,
            timeout_s=pack.timeout_s,
            egress=egress.resolve(manifest.network.egress, entry.roles(), params),
            resources=entry.resources(manifest),
            calibrates=manifest.calibrates,
            emits_items=manifest.emits_items,
        )

    def make(self, target: str, lines: Lines) -> Pin:
        self.made[target] = lines
        digest, size = hashlib.sha256(), 0
        for line in lines():
            digest.update(line)
            size += len(line)
        return Pin(kind="file", sha256=digest.hexdigest(), size=size)

    def inputs(self, checked: CheckedPack) -> tuple[dict[str, Pin], DataSet | None]:
        pack, data = checked.entry.pack, checked.data
        under, note = f"{layout.INPUTS}/{pack.id}", ", private: hashed and not copied" if pack.private else ""
        source = data and data.inputs.path(data.name)
        pins = {}
        for name, path in checked.entry.input_paths().items():
            target = f"{under}/{name}"
            if path.is_dir() and not pack.private:
                # The data set stays behind wherever it lies, with the columns that the plan does not use.
                listed = trees.listing(path)
                if data and name == data.evaluation.settings.earlier_run:
                    # Its own inputs hold the run before it, so each bundle would carry all that went before.
                    listed = {
                        inner: file for inner, file in listed.items() if inner.startswith(OF_AN_EARLIER_RUN)
                    }
                others = {
                    inner: file for inner, file in listed.items() if not (source and file.samefile(source))
                }
                if others or not listed:
                    pins[name] = self.tree(target, path, others)
            elif pack.private or not data or name != data.name:
                pins[name] = trees.pin(path)
                self.pinned[target] = f"{pins[name].size:,} bytes{note}"
                if not pack.private:
                    self.copies[target] = path
        if not data or not source:
            return pins, None
        target, rows = f"{under}/{layout.PINNED_DATA}", data.source.rows
        pins[layout.PINNED_DATA] = self.make(target, data.lines)
        self.pinned[target] = (
            f"{rows:,} row(s) of {data.name}, columns {', '.join(data.source.columns)}{note}"
        )
        if pack.private:
            del self.made[target]
        return pins, DataSet(name=data.name, source=trees.pin(source), rows=rows)

    def pack(self, name: str, folder: Path, manifest: Manifest) -> Pin:
        target, sources = f"{layout.PACKS}/{name}", staging.pack_files(folder, manifest)
        pin = self.tree(target, folder, sources)
        if folder.parent == built_in("packs"):
            self.pinned[f"{target}/"] = f"built in, {len(sources)} files"
        return pin

    def tree(self, target: str, folder: Path, sources: dict[str, Path]) -> Pin:
        if not sources:
            raise Refusal(Problem("empty", "has no files to pin (dotfiles are left out)", str(folder)))
        self.folders.append(folder)
        self.copies |= {f"{target}/{name}": path for name, path in sources.items()}
        more = f" and {len(sources) - NAMES_SHOWN:,} more" if len(sources) > NAMES_SHOWN else ""
        self.pinned[f"{target}/"] = ", ".join(sorted(sources)[:NAMES_SHOWN]) + more
        return trees.pin_listing(sources)
