"""Put a frozen plan into its run directory, whole or not at all."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import documents, layout, rundir
from ts_format.reader import Run
from ts_freeze import lock_file
from ts_freeze.pinning import Frozen

# The lock goes in last and out first: without it nothing takes the directory as frozen.
OWN_FILES = (layout.INPUTS, layout.PACKS, layout.CARD, layout.PLAN_HASH, layout.LOCK)


def install(run: Path, frozen: Frozen) -> str | None:
    """If the directory already holds this very plan, leaves it alone and gives the hash that it has there."""
    for folder in frozen.folders:
        if run.resolve().is_relative_to(folder.resolve()):
            raise Refusal(Problem("inside_input", f"is inside {folder}, which the plan pins", str(run)))
    earlier = Run(run) if (run / layout.LOCK).exists() else None
    # An earlier release wrote other bytes for the same plan.
    if earlier and earlier.lock and lock_file.encode(earlier.lock) == lock_file.encode(frozen.lock):
        earlier.check_pins(frozen.lock)
        return earlier.plan_sha256
    rundir.refuse_inside_bundle(run / layout.LOCK)
    if run.exists():
        refuse_occupied(run, earlier)
    run.parent.mkdir(parents=True, exist_ok=True)
    stage = files.temporary_beside(run / layout.LOCK if run.exists() else run)
    try:
        fill(stage, frozen)
        if run.exists():
            move_in(stage, run)
        else:
            stage.rename(run)
    except OSError as error:
        if error.filename is None or stage.name in f"{error.filename}{error.filename2}":
            error.filename = str(run)
        raise
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    return None


def link_prior(run: Path, prior: Path) -> None:
    link = rundir.prior_link(run)
    with suppress(OSError):  # without the link, ts-grade asks for --prior
        if link.is_symlink():
            link.unlink()
        link.symlink_to(os.path.relpath(prior.resolve(), link.parent))


def refuse_occupied(run: Path, earlier: Run | None) -> None:
    present = {name for name in os.listdir(run) if not files.is_unfinished(name)}
    if earlier and (evidence := present.difference(OWN_FILES)):
        message = f"holds {min(evidence)} from a different plan; freeze the changed plan into a new directory"
        if documents.format_of(earlier.read(layout.LOCK)) == ("lock", 1):
            message = (
                "was frozen by an earlier release, whose packs or plan were not these; "
                "ts-run goes on with it as it is, or freeze into a new directory"
            )
        raise Refusal(Problem("already_run", message, str(run)))
    if present and not earlier:
        raise Refusal(Problem("not_empty", "is not empty; freeze into a new directory", str(run)))


def fill(stage: Path, frozen: Frozen) -> None:
    stage.mkdir()
    for name, source in frozen.copies.items():
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, stage / name)
        if source.stat().st_mode & 0o100:
            (stage / name).chmod(0o755)
    for name, lines in frozen.made.items():
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        with files.writing(stage / name) as file:
            file.writelines(lines())
    files.write(stage / layout.PLAN_HASH, rundir.plan_hash_line(frozen.sha256))
    try:
        Run(stage).check_pins(frozen.lock)
    except Refusal:
        raise Refusal(
            Problem("pin_changed", "a file changed while it was being frozen; freeze again")
        ) from None


def move_in(stage: Path, run: Path) -> None:
    """Keeps the directory itself, which may be a mount point or somebody's working directory."""
    for name in reversed(OWN_FILES):
        if (run / name).exists():
            (run / name).rename(stage / f"earlier-{name}")
    for name in OWN_FILES:
        if (stage / name).exists():
            (stage / name).rename(run / name)
