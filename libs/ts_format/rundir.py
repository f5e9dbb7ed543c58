"""Where a stage may write, and where the lock's pins lie. `reader` reads a run."""

import os
from pathlib import Path

from ts_core.problems import Problem, Refusal
from ts_format import documents, layout
from ts_format.records.lock import Lock, Pin


def is_archive(path: Path | str) -> bool:
    return str(path).lower().endswith((".zip", ".tar.gz", ".tgz")) and os.path.isfile(path)


def is_sealed(run: Path) -> bool:
    """Only a sealed bundle is read from an archive."""
    return is_archive(run) or os.path.lexists(run / layout.MANIFEST)


def refuse_sealed(run: Path) -> None:
    if is_sealed(run):
        raise Refusal(Problem("sealed", "is sealed, and nothing may be written into a bundle", str(run)))


def refuse_inside_bundle(target: Path) -> None:
    """For a path that the user chose, such as --out."""
    if is_archive(target.resolve()):
        raise Refusal(Problem("sealed", "is an archive, and may be a bundle; write elsewhere", str(target)))
    for folder in target.resolve().parents:
        manifest = folder / layout.MANIFEST
        if manifest.is_file() and documents.has_key(manifest.read_bytes(), "bundle_format"):
            raise Refusal(Problem("sealed", "is inside a sealed bundle; write it elsewhere", str(target)))


def prior_link(run: Path) -> Path:
    """A symlink beside the run, which says where its prior is on this machine. The lock holds no path."""
    return Path(f"{run.resolve()}.prior")


def private_folder(run: Path) -> Path:
    """Where private packs' logs and traces are kept."""
    return Path(f"{run.resolve()}.private")


def plan_hash_line(sha256: str) -> bytes:
    return f"{sha256}  {layout.LOCK}\n".encode()


def pinned_paths(lock: Lock) -> dict[str, Pin]:
    """Everything that freeze copied into the run directory, by relative path."""
    pins = {layout.CARD: lock.score_card} if lock.score_card else {}
    for pack in lock.packs:
        if pack.folder:
            pins[f"{layout.PACKS}/{pack.pack}"] = pack.folder
        if not pack.private:
            pins |= {f"{layout.INPUTS}/{pack.id}/{name}": pin for name, pin in pack.inputs.items()}
    return pins
