"""An attempt's own records: one before the pack starts, and one when it has ended or is found killed."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

import msgspec

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import layout, reader
from ts_format.records.lock import LockedPack
from ts_format.records.run import Attempt, Containment, Ending, Started
from ts_format.times import utc_now
from ts_run.attempt.checks import Output
from ts_run.attempt.declared import PackSpellings
from ts_run.attempt.jobs import JobBuilder
from ts_run.gate.contacts import add_contacts, recorded_contacts
from ts_run.runtimes import local
from ts_run.units import FrozenRun, History, Unit

RESERVE = ".ts-reserve.tmp"
RESERVE_BYTES = 16 << 10


class AttemptResult(NamedTuple):
    """`sound` says that the output passed its checks, as far as it goes."""

    ending: Ending
    message: str | None
    sound: bool
    exit_code: int | None = None
    wall_seconds: float | None = None
    blanked_files: int = 0


def begin(
    run: FrozenRun, unit: Unit, history: History, containment: Containment, jobs: JobBuilder
) -> Started:
    """The attempt's folder appears with its record in it, or not at all."""
    started = Started(
        unit=unit.name,
        attempt=len(history.attempts) + 1,
        pack_id=unit.pack.id,
        replicate=unit.replicate,
        shard=unit.shard,
        seed=unit.pack.seeds[unit.replicate],
        plan_sha256=run.plan_sha256,
        pack_pin=_pin(unit.pack),
        retry_errors=history.done,
        started_utc=utc_now(),
        containment=containment,
        python=None if unit.pack.image else local.describe_python(),
        certificates=jobs.certificates.hashes if unit.pack.egress else {},
        as_intended=jobs.as_intended,
        share=history.share if run.lock.stop_early else None,
    )
    folder = run.folder(unit, started.attempt)
    if unit.pack.private and (taken := run.pack_side(unit, started.attempt)).exists():
        message = "is left from an earlier run of this name; move the private folder away"
        raise Refusal(Problem("private_exists", message, str(taken)))
    draft = files.temporary_beside(folder)
    draft.mkdir(parents=True)
    try:
        files.write_json(draft / layout.STARTED, started)
        # Room for attempt.json, so that even a full disk gets its entry in the ledger.
        (draft / RESERVE).write_bytes(os.urandom((draft / layout.STARTED).stat().st_size + RESERVE_BYTES))
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return started


def _pin(pack: LockedPack) -> str:
    if pack.image:
        return pack.image.id
    assert pack.folder
    return pack.folder.sha256


def finish(run: FrozenRun, unit: Unit, started: Started, output: Output, verdict: AttemptResult) -> Attempt:
    folder = run.folder(unit, started.attempt)
    counted = verdict.ending == "succeeded" or (unit.pack.manifest.resumes and verdict.sound)
    reports = (layout.ITEMS, layout.EXPECTED) if unit.pack.emits_items else (layout.RESULT,)
    if unit.pack.private and counted:
        _publish(run.pack_side(unit, started.attempt), folder, reports, verdict.ending == "succeeded")
    base = f"{layout.attempt_folder(unit.name, started.attempt)}/{layout.OUTPUT}"
    present = [f"{base}/{name}" for name in reports if (run.path / base / name).is_file()]
    for name in present:
        with (run.path / name).open("rb") as file:
            os.fsync(file.fileno())
    attempt = Attempt(
        **msgspec.structs.asdict(started),
        finished_utc=None if verdict.wall_seconds is None else utc_now(),
        wall_seconds=verdict.wall_seconds,
        ending=verdict.ending,
        exit_code=verdict.exit_code,
        message=verdict.message,
        counted=counted,
        rows=len(output.rows.ids),
        errors=output.rows.errors,
        cost=output.rows.cost,
        contacts=add_contacts(recorded_contacts(folder / layout.GATE_LOG)),
        blanked_files=verdict.blanked_files,
        inputs=reader.Run(run.path).hashes(present),
    )
    with open(os.open(folder / RESERVE, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as record:
        record.write(files.pretty_json(attempt))
        record.truncate()
        os.fsync(record.fileno())
    (folder / RESERVE).rename(folder / layout.ATTEMPT)
    return attempt


def _publish(private: Path, folder: Path, reports: tuple[str, ...], complete: bool) -> None:
    """Of a private pack's output, only lines that passed their checks enter the run directory."""
    (folder / layout.OUTPUT).mkdir(exist_ok=True)
    for name in reports:
        if (source := private / layout.OUTPUT / name).is_file():
            with source.open("rb") as lines, files.writing(folder / layout.OUTPUT / name) as copy:
                copy.writelines(line for line in lines if complete or line.endswith(b"\n"))


def recover(run: FrozenRun, unit: Unit) -> History:
    """Clear up after a ts-run that was killed at this unit, and record its attempt. Hold the unit's lock."""
    unit_folder = run.path / layout.RUNS / unit.name
    remove_unfinished(unit_folder)
    history = run.history(unit)
    if not history.unfinished:
        return history
    number = len(history.attempts) + 1
    folder, pack_side = run.folder(unit, number), run.pack_side(unit, number)
    for place in (folder, folder / layout.OUTPUT, pack_side.parent):
        remove_unfinished(place)
    copy = pack_side / layout.OUTPUT
    names = {os.path.relpath(f"{top}/{name}", copy) for top, _, found in os.walk(copy) for name in found}
    output = Output(unit, number, PackSpellings())
    output.reread(copy)
    sound = not any(output.faults(copy, names, complete=False))
    verdict = AttemptResult("interrupted", "ts-run was killed while the pack ran", sound)
    attempt = finish(run, unit, files.read_json(folder / layout.STARTED, Started), output, verdict)
    return History([*history.attempts, attempt], False, history.share)


def remove_unfinished(folder: Path) -> None:
    for name in filter(files.is_unfinished, os.listdir(folder) if folder.is_dir() else ()):
        if (folder / name).is_dir():
            shutil.rmtree(folder / name)
        else:
            (folder / name).unlink()
