"""What every stage asks of a run directory before it trusts or touches it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from ts_core import files
from ts_core.problems import Problem, Refusal, refuse_any
from ts_format import layout, trees
from ts_format.records.lock import Lock, Pin
from ts_format.records.run import Environment
from ts_format.upgrades.lock import upgrade


def is_sealed(run: Path) -> bool:
    return (run / layout.MANIFEST).exists()


def refuse_sealed(run: Path) -> None:
    if is_sealed(run):
        raise Refusal(Problem("sealed", "is sealed, and nothing may be written into a bundle", str(run)))


def refuse_inside_bundle(target: Path) -> None:
    """For a path that the user chose, such as --out."""
    for folder in target.resolve().parents:
        if is_sealed(folder) and b'"bundle_format"' in (folder / layout.MANIFEST).read_bytes():
            raise Refusal(Problem("sealed", "is inside a sealed bundle; write it elsewhere", str(target)))


def plan_hash_line(sha256: str) -> bytes:
    return f"{sha256}  {layout.LOCK}\n".encode()


def load_lock(run: Path) -> tuple[Lock, str] | None:
    """The lock and its hash, checked against PLAN.sha256. None if nothing was frozen."""
    path = run / layout.LOCK
    if not path.exists() and not (run / layout.PLAN_HASH).exists():
        return None
    sha256 = files.sha256_file(path)
    if (run / layout.PLAN_HASH).read_bytes() != plan_hash_line(sha256):
        message = f"has changed since it was frozen: it does not match {layout.PLAN_HASH}"
        raise Refusal(Problem("lock_changed", message, str(path)))
    if b'"lock_format":' in path.read_bytes() and b'"format":"ts-lock/' not in path.read_bytes():
        message = f"was frozen by another tool; freeze the plan with ts-freeze, or name {layout.ITEMS} itself"
        raise Refusal(Problem("foreign_lock", message, str(path)))
    plain = files.read_json(path, dict)
    try:
        return msgspec.convert(upgrade(plain) if plain.get("format") == "ts-lock/1" else plain, Lock), sha256
    except (msgspec.ValidationError, LookupError, TypeError) as error:
        raise Refusal(Problem("bad_json", str(error), str(path))) from None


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
