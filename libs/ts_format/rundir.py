"""What every stage asks of a run directory before it trusts or touches it."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from ts_core import files
from ts_core.problems import Problem, Refusal, refuse_any
from ts_format import documents, layout, trees
from ts_format.records.lock import Lock, Pin
from ts_format.records.run import Environment


def is_sealed(run: Path) -> bool:
    """Only a sealed bundle is read from an archive."""
    return run.is_file() or os.path.lexists(run / layout.MANIFEST)


def refuse_sealed(run: Path) -> None:
    if is_sealed(run):
        raise Refusal(Problem("sealed", "is sealed, and nothing may be written into a bundle", str(run)))


def refuse_inside_bundle(target: Path) -> None:
    """For a path that the user chose, such as --out."""
    for folder in target.resolve().parents:
        manifest = folder / layout.MANIFEST
        if manifest.is_file() and documents.has_key(manifest.read_bytes(), "bundle_format"):
            raise Refusal(Problem("sealed", "is inside a sealed bundle; write it elsewhere", str(target)))


def plan_hash_line(sha256: str) -> bytes:
    return f"{sha256}  {layout.LOCK}\n".encode()


def load_lock(run: Path) -> tuple[Lock, str] | None:
    """The lock and its hash, checked against PLAN.sha256. None if nothing was frozen."""
    from ts_format.reader import Run

    opened = Run(run)
    return (opened.lock, opened.sha256(layout.LOCK)) if opened.lock else None


def pinned_paths(lock: Lock) -> dict[str, Pin]:
    """Everything that freeze copied into the run directory, by relative path."""
    pins = {layout.CARD: lock.score_card} if lock.score_card else {}
    for pack in lock.packs:
        if pack.folder:
            pins[f"{layout.PACKS}/{pack.pack}"] = pack.folder
        if not pack.private:
            pins |= {f"{layout.INPUTS}/{pack.id}/{name}": pin for name, pin in pack.inputs.items()}
    return pins


def check_pins(run: Path, lock: Lock) -> None:
    """Refuse if anything pinned is missing, has changed, or has been added to."""
    problems = []
    pins = pinned_paths(lock)
    for name, pin in pins.items():
        if not (run / name).exists():
            problems.append(Problem("pin_missing", "was pinned by the lock and is missing", str(run / name)))
        elif (run / name).is_symlink() or trees.pin(run / name, everything=True) != pin:
            problems.append(Problem("pin_changed", "has changed since it was frozen", str(run / name)))
    for added in sorted(run.glob(f"{layout.INPUTS}/*/*")):
        if added.relative_to(run).as_posix() not in pins:
            problems.append(Problem("pin_changed", "was added after the plan was frozen", str(added)))
    refuse_any(problems)


def hashes(run: Path, names: Iterable[str]) -> dict[str, str]:
    """The `inputs` of a derived file: the hash of each named file that exists."""
    return {name: files.sha256_file(run / name) for name in names if (run / name).exists()}


def check_fresh(
    run: Path, derived: str, inputs: Mapping[str, str], remedy: str, known: Mapping[str, str] | None = None
) -> None:
    """Refuse if a file that `derived` was made from has changed. `known` spares hashing a file twice."""
    problems = []
    actual: str | None
    for name, recorded in inputs.items():
        if known and name in known:
            actual = known[name]
        else:
            actual = files.sha256_file(run / name) if (run / name).is_file() else None
        if actual != recorded:
            change = "has changed since" if actual else "is missing"
            problems.append(Problem("stale", f"is stale: {name} {change}; {remedy}", str(run / derived)))
    refuse_any(problems)


def load_merged(run: Path, known: Mapping[str, str] | None = None) -> Environment:
    """The record of a frozen run. Refuses one that is unfinished or has changed since its merge."""
    if not (run / layout.ITEMS).exists() or not (run / layout.ENVIRONMENT).exists():
        raise Refusal(Problem("unfinished", "the run is not finished; ts-run does what is left", str(run)))
    environment = files.read_json(run / layout.ENVIRONMENT, Environment)
    for attempt in sorted(run.glob(f"{layout.RUNS}/*/[0-9]*")):
        if f"{attempt.relative_to(run).as_posix()}/{layout.ATTEMPT}" not in environment.inputs:
            raise Refusal(Problem("unfinished", "this attempt is not merged yet; run ts-run", str(attempt)))
    check_fresh(run, layout.ENVIRONMENT, environment.inputs, "restore it, since it is evidence", known)
    return environment
