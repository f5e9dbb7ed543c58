"""From a plan to its lock. Nothing is written here."""

import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import layout, trees
from ts_format.records.lock import DataSet, Image, Lock, LockedPack, Pin
from ts_format.records.plan import Plan
from ts_freeze import lock_file
from ts_plan import egress, plan_checks, staging
from ts_plan.plan_checks import CheckedPack
from ts_plan.seeds import unit_seed

if TYPE_CHECKING:
    from ts_plan.qa_checks import CheckedData

NAMES_SHOWN = 12
PRIVATE = ", private: hashed and not copied"
Lines = Callable[[], Iterable[bytes]]


class Frozen(NamedTuple):
    """`copies` and `made` are the files of the run directory; `pinned` tells the user what was taken."""

    lock: Lock
    sha256: str
    copies: dict[str, Path]
    made: dict[str, Lines]
    folders: list[Path]
    pinned: dict[str, str]


def pin(path: Path, manifests: str | None) -> Frozen:
    pinner = Pinner()
    plan, packs, card = plan_checks.check(path, manifests, read_image=pinner.read_image, keep_rows=True)
    locked = [pinner.lock_pack(plan, pack) for pack in packs]
    card_pin = None
    if card:
        card_pin = pinner.make(layout.CARD, lambda: [files.canonical_json(card)])
        pinner.pinned[layout.CARD] = "the score card"
    lock = Lock(
        format="ts-lock/2",
        plan_name=plan.plan_name,
        access_tier=plan.access_tier,
        root_seed=plan.seed,
        score_card=card_pin,
        analysis=plan.analysis,
        systems=plan.systems,
        packs=locked,
    )
    text = lock_file.encode(lock)
    sha256 = pinner.make(layout.LOCK, lambda: [text]).sha256
    return Frozen(lock, sha256, pinner.copies, pinner.made, pinner.folders, pinner.pinned)


class Pinner:
    """Hashes what a plan names, and remembers what has to be copied."""

    def __init__(self) -> None:
        self.images: dict[str, Image] = {}
        self.copies: dict[str, Path] = {}
        self.made: dict[str, Lines] = {}
        self.folders: list[Path] = []
        self.pinned: dict[str, str] = {}

    def read_image(self, reference: str) -> bytes:
        from ts_freeze import images

        self.images[reference], manifest = images.pin(reference)
        self.pinned[reference] = self.images[reference].digest or self.images[reference].id
        return manifest

    def lock_pack(self, plan: Plan, checked: CheckedPack) -> LockedPack:
        entry, manifest, folder, params, data = checked
        pack = entry.pack
        inputs = {}
        for name, path in entry.input_paths().items():
            target = f"{layout.INPUTS}/{pack.id}/{name}"
            if pack.private or not data or data.name.partition("/")[0] != name:
                inputs[name] = self.input(target, path, private=pack.private)
            # The data set itself stays behind, with the columns that the plan does not use.
            elif others := [inner for inner in data.inputs.files(name) if inner != data.name]:
                sources = {inner.partition("/")[2]: data.inputs.path(inner) for inner in others}
                inputs[name] = self.tree(target, path, sources)
        data_set = None
        if data:
            target = f"{layout.INPUTS}/{pack.id}/{layout.PINNED_DATA}"
            inputs[layout.PINNED_DATA] = self.rows(target, data, private=pack.private)
            data_set = DataSet(
                name=data.name, source=trees.pin(data.inputs.path(data.name)), rows=data.source.rows
            )
        folder_pin = None
        if folder:
            folder_pin = self.tree(
                f"{layout.PACKS}/{entry.name}", folder, staging.pack_files(folder, manifest)
            )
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

    def rows(self, target: str, data: "CheckedData", *, private: bool) -> Pin:
        found = self.make(target, data.lines)
        columns = ", ".join(data.source.columns)
        self.pinned[target] = f"{data.source.rows:,} row(s) of {data.name}, with the columns {columns}"
        if private:
            del self.made[target]
            self.pinned[target] += PRIVATE
        return found

    def input(self, target: str, source: Path, *, private: bool) -> Pin:
        if source.is_dir() and not private:
            return self.tree(target, source, trees.listing(source))
        found = trees.pin(source)
        self.pinned[target] = f"{found.size:,} bytes" + (PRIVATE if private else "")
        if not private:
            self.copies[target] = source
        return found

    def tree(self, target: str, folder: Path, sources: dict[str, Path]) -> Pin:
        if not sources:
            raise Refusal(Problem("empty", "has no files to pin (dotfiles are left out)", str(folder)))
        self.folders.append(folder)
        self.copies |= {f"{target}/{name}": path for name, path in sources.items()}
        more = f" and {len(sources) - NAMES_SHOWN:,} more" if len(sources) > NAMES_SHOWN else ""
        self.pinned[f"{target}/"] = ", ".join(sorted(sources)[:NAMES_SHOWN]) + more
        return trees.pin_listing(sources)
