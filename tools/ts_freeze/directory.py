"""Put a frozen plan into its run directory, whole or not at all."""

import os
import shutil
from pathlib import Path

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import layout, rundir
from ts_freeze.pinning import Frozen

# The lock goes in last and out first: without it nothing takes the directory as frozen.
OWN_FILES = (layout.INPUTS, layout.PACKS, layout.CARD, layout.PLAN_HASH, layout.LOCK)


def install(run: Path, frozen: Frozen) -> bool:
    """False if the directory already holds this very plan."""
    for folder in frozen.folders:
        if run.resolve().is_relative_to(folder.resolve()):
            raise Refusal(Problem("inside_input", f"is inside {folder}, which the plan pins", str(run)))
    earlier = rundir.load_lock(run) if (run / layout.LOCK).exists() else None
    if earlier and earlier[1] == frozen.sha256:
        rundir.check_pins(run, frozen.lock)
        return False
    rundir.refuse_inside_bundle(run / layout.LOCK)
    if run.exists():
        refuse_occupied(run, frozen_before=bool(earlier))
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
    return True


def refuse_occupied(run: Path, *, frozen_before: bool) -> None:
    present = {name for name in os.listdir(run) if not files.is_unfinished(name)}
    if frozen_before and (evidence := present.difference(OWN_FILES)):
        message = f"holds {min(evidence)} from a different plan; freeze the changed plan into a new directory"
        raise Refusal(Problem("already_run", message, str(run)))
    if present and not frozen_before:
        raise Refusal(Problem("not_empty", "is not empty; freeze into a new directory", str(run)))


def fill(stage: Path, frozen: Frozen) -> None:
    stage.mkdir()
    for name, source in frozen.copies.items():
        (stage / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, stage / name)
        if source.stat().st_mode & 0o100:
            (stage / name).chmod(0o755)
    for name, text in frozen.texts.items():
        files.write(stage / name, text)
    files.write(stage / layout.PLAN_HASH, rundir.plan_hash_line(frozen.sha256))
    try:
        rundir.check_pins(stage, frozen.lock)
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
