"""The lock's hash, its seeds, and all that it pins."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Any

from ..bundle import CARD, LOCK, PLAN_HASH, Bundle
from ..records import Lock, LockedPack, Resources, load
from ..upgrades import read_document


def check_lock(bundle: Bundle) -> Lock:
    findings, lock = bundle.findings, load(Lock, read_document(bundle, LOCK))
    findings.uses("pins", check_lock)
    hash_line = f"{bundle.sha256(LOCK)}  {LOCK}\n".encode()
    findings.check(bundle.content(PLAN_HASH) == hash_line, LOCK, f"does not have the hash in {PLAN_HASH}")
    pins = {CARD: lock.score_card} if lock.score_card else {}
    for pack in lock.packs:
        findings.compare(LOCK, pack.id, pack, as_frozen(pack, lock.root_seed), "its seed and manifest")
        if pack.folder:
            pins[f"packs/{pack.pack}"] = pack.folder
        else:
            findings.not_checked.append(f"{pack.id}: its image is named by hash, and is not in the bundle")
        if pack.private:
            findings.not_checked.append(
                f"{pack.id}: its inputs and traces are private, and are not in the bundle"
            )
        else:
            pins |= {f"inputs/{pack.id}/{name}": pin for name, pin in pack.inputs.items()}
    for name, pin in pins.items():
        findings.check(bundle.pin(name) == pin, name, "is missing, or is not what the lock pins")
    for name in sorted(bundle.names - bundle.hashed.keys()):
        findings.check(not name.startswith(("inputs/", "packs/")), name, "is not pinned by the lock")
    findings.checked["pin"] = len(pins)
    return lock


def as_frozen(pack: LockedPack, root_seed: int) -> LockedPack:
    at_least: Iterable[Any] = zip(pack.resources, pack.manifest.resources)
    return pack._replace(
        seeds=[unit_seed(root_seed, pack.id, replicate) for replicate in range(len(pack.seeds) or 1)],
        calibrates=pack.manifest.calibrates,
        emits_items=pack.manifest.emits_items,
        resources=Resources(*(max(pair) for pair in at_least)),
    )


def unit_seed(root_seed: int, pack_id: str, replicate: int) -> int:
    digest = hashlib.sha256(f"{root_seed}:{pack_id}:{replicate}".encode()).digest()
    return int.from_bytes(digest[:8], "big") >> 11
