"""From a plan to its lock. Nothing is written here."""

from pathlib import Path
from typing import NamedTuple

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import layout, trees
from ts_format.records.lock import Image, Lock, LockedPack, Pin
from ts_format.records.plan import Plan
from ts_freeze import lock_file
from ts_plan import egress, plan_checks, staging
from ts_plan.plan_checks import CheckedPack

NAMES_SHOWN = 12


class Frozen(NamedTuple):
    """`copies` and `texts` are the files of the run directory; `pinned` tells the user what was taken."""

    lock: Lock
    sha256: str
    copies: dict[str, Path]
    texts: dict[str, bytes]
    folders: list[Path]
    pinned: dict[str, str]


def unit_seed(root_seed: int, pack_id: str, replicate: int) -> int:
    """53 bits, which every JSON reader holds exactly."""
    return int(files.sha256(f"{root_seed}:{pack_id}:{replicate}".encode())[:16], 16) >> 11


def pin(path: Path, manifests: str | None) -> Frozen:
    pinner = Pinner()
    plan, packs, card = plan_checks.check(path, manifests, read_image=pinner.read_image)
    texts = {layout.CARD: files.canonical_json(card)} if card else {}
    locked = [pinner.lock_pack(plan, pack) for pack in packs]
    card_pin = None
    if text := texts.get(layout.CARD):
        card_pin = Pin(kind="file", sha256=files.sha256(text), size=len(text))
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
    texts[layout.LOCK] = lock_file.encode(lock)
    return Frozen(lock, files.sha256(texts[layout.LOCK]), pinner.copies, texts, pinner.folders, pinner.pinned)


class Pinner:
    """Hashes what a plan names, and remembers what has to be copied."""

    def __init__(self) -> None:
        self.images: dict[str, Image] = {}
        self.copies: dict[str, Path] = {}
        self.folders: list[Path] = []
        self.pinned: dict[str, str] = {}

    def read_image(self, reference: str) -> bytes:
        from ts_freeze import images

        self.images[reference], manifest = images.pin(reference)
        self.pinned[reference] = self.images[reference].digest or self.images[reference].id
        return manifest

    def lock_pack(self, plan: Plan, checked: CheckedPack) -> LockedPack:
        entry, manifest, folder, params = checked
        pack = entry.pack
        inputs = {
            name: self.input(f"{layout.INPUTS}/{pack.id}/{name}", path, private=pack.private)
            for name, path in entry.input_paths().items()
        }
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

    def input(self, target: str, source: Path, *, private: bool) -> Pin:
        if source.is_dir() and not private:
            return self.tree(target, source, trees.listing(source))
        found = trees.pin(source)
        self.pinned[target] = f"{found.size:,} bytes" + (
            ", private: hashed and not copied" if private else ""
        )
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
