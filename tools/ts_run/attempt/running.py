"""One attempt at one unit: from starting the pack to the record of how it ended."""

import asyncio
import errno
import math
import shutil
import time
from collections.abc import Awaitable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import msgspec

from ts_core import files
from ts_format import layout
from ts_format.records.run import Attempt, GateLine, Opened, Started
from ts_run import open_files
from ts_run.attempt import journal, stored_rows
from ts_run.attempt.checks import Output
from ts_run.attempt.copier import AttemptFault, Copier, PackLog
from ts_run.attempt.jobs import JobBuilder
from ts_run.budget import Budget
from ts_run.gate.rate_limits import RateLimits
from ts_run.gate.routes import Router
from ts_run.gate.server import Gate
from ts_run.progress import Progress
from ts_run.runtimes import follow
from ts_run.runtimes.interface import Connection, Exit, Runtime, copy_bytes
from ts_run.units import FrozenRun, History, Unit, UnitLocks

MAX_REFUSED_CONNECTIONS = 100_000
PRIVATE_FAULT = "the output failed its checks; the cause may quote private data, and is not recorded"


class Shared(NamedTuple):
    """What all attempts of one ts-run share."""

    run: FrozenRun
    jobs: JobBuilder
    router: Router
    progress: Progress
    locks: UnitLocks
    spellings: Mapping[str, stored_rows.RecordedSpellings]
    rate_limits: RateLimits
    budget: Budget


class RunningAttempt:
    """The `Watcher` of one attempt, and the `Recorder` of its gate."""

    def __init__(self, shared: Shared, unit: Unit, history: History) -> None:
        self._run, self._jobs, self._progress = shared.run, shared.jobs, shared.progress
        self._locks, self._rate_limits, self._budget = shared.locks, shared.rate_limits, shared.budget
        self._unit, self._history = unit, history
        self._number = len(history.attempts) + 1
        self._pack_side = self._run.pack_side(unit, self._number)
        self._copy = self._pack_side / layout.OUTPUT
        resumed = bool(unit.pack.manifest.resumes and history.counted)
        self._others = shared.spellings[unit.pack.id]
        self._others.known.add(layout.attempt_folder(unit.name, self._number))
        self._adoptions = self._others.spellings.adoptions
        self._part = self._run.part(unit.pack)
        self._output = Output(unit, self._number, self._others.spellings, resumed, bool(self._part))
        self._copier = Copier(self._copy, self._jobs.secrets.blanker, copy_bytes(unit.pack))
        self._gate = Gate(unit.pack.egress, shared.router, self, self._jobs.secrets.blanker.text)
        self._cause: AttemptFault | None = None
        self._refused_file: AttemptFault | None = None
        self._over_budget: AttemptFault | None = None
        self._told_to_stop: asyncio.Event | None = None
        self._copying = True
        self._answered = self._refusals = 0
        self._log_end = ""
        self._timer: asyncio.TimerHandle | None = None
        self.stop = asyncio.Event()

    async def perform(self, runtime: Runtime) -> Attempt:
        run, unit = self._run, self._unit
        containment = runtime.containment(unit.pack)
        started = await asyncio.to_thread(journal.begin, run, unit, self._history, containment, self._jobs)
        began, ended = time.monotonic(), Exit(None)
        with self._writing(), ExitStack() as cleanup:
            if unit.pack.private:
                run.private.mkdir(mode=0o700, exist_ok=True)
            self._copy.mkdir(parents=True)
            self._log = PackLog(self._pack_side / layout.PACK_LOG, self._jobs.secrets.log_blanker)
            cleanup.callback(self._log.close)
            gate_log = run.folder(unit, self._number) / layout.GATE_LOG
            self._gate_log = cleanup.enter_context(gate_log.open("xb"))
            scratch = files.temporary_beside(self._pack_side)
            cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
            resume = await asyncio.to_thread(self._resume_folder, scratch)
            job = await asyncio.to_thread(self._jobs.job, unit, self._history, resume, scratch)
            try:
                if not self.stop.is_set():
                    ended = await runtime.run(job, self)
            finally:
                if self._timer:
                    self._timer.cancel()
                await self._gate.close()
            self._log_end = self._log.end()
        verdict, attempt = await asyncio.to_thread(self._record, started, ended, began)
        self._budget.count_recorded([attempt])
        self._progress.ended(unit, verdict, attempt.rows, attempt.errors)
        if verdict.ending not in ("succeeded", "interrupted"):
            self._progress.show_log(self._pack_side / layout.PACK_LOG, self._log_end)
        self._output.restart(layout.ITEMS)
        return attempt

    def halt(self, cause: AttemptFault) -> None:
        self._cause = self._cause or cause
        self.stop.set()

    def stop_spending(self, cause: str) -> None:
        self._over_budget = AttemptFault("interrupted", cause)
        if self._told_to_stop:
            self._told_to_stop.set()
        else:
            self.halt(self._over_budget)

    def listen_for_budget(self) -> asyncio.Event:
        self._told_to_stop = self._told_to_stop or asyncio.Event()
        return self._told_to_stop

    def turn(self, role: str) -> Awaitable[None] | None:
        system = self._unit.pack.systems.get(role)
        return self._rate_limits.wait(system) if system else None

    def started(self) -> None:
        seconds = self._unit.pack.timeout_s
        timeout = AttemptFault("timeout", f"the pack was stopped after its timeout of {seconds:g} s")
        self._timer = asyncio.get_running_loop().call_later(seconds, self.halt, timeout)

    def log(self, data: bytes) -> None:
        with self._writing():
            self._log.write(data)

    def output(self, change: follow.Change) -> None:
        if not self._copying:
            return
        with self._writing():
            try:
                added = self._copier.apply(change)
            except AttemptFault as fault:
                if fault.ending == "bad_output":
                    self._refused_file = self._refused_file or fault
                else:
                    self._copying = False
                self.halt(fault)
                return
            if change.kind != follow.APPEND:
                self._output.restart(change.name)
            if lines := self._output.lines(change.name):
                lines.blanked = change.name in self._copier.blanked
                lines.feed(added)
                if lines.fault:
                    self.halt(lines.fault)
                done = self._answered + len(self._output.rows.ids)
                self._progress.advance(self._unit, done, self._due(), self._answered)
                self._count_cost()

    def _due(self) -> int:
        """About how many items the unit has to report, or 0 while that is not known."""
        shards = self._unit.pack.shards
        listed = self._output.expected.count or math.ceil((self._unit.pack.items or 0) / shards)
        if not (part := self._part):
            return listed
        return min(listed, math.ceil(part.items / shards if part.items else listed * part.share))

    def _count_cost(self) -> None:
        rows, pack_id = self._output.rows, self._unit.pack.id
        name = layout.attempt_folder(self._unit.name, self._number)
        self._budget.count(pack_id, name, rows.cost, len(rows.ids) - rows.errors)
        for cost in self._budget.uncounted(pack_id):
            self.tell(f"its rows report no {cost}, so they do not count towards that budget")

    def connect(self, connection: Connection) -> None:
        if self.has_room_to_connect():
            self._gate.connect(connection)
        else:
            connection.close()

    def has_room_to_connect(self) -> bool:
        if shortage := open_files.shortage():
            self.halt(AttemptFault("open_files", shortage))
        return not shortage

    def record(self, line: GateLine) -> bool:
        if isinstance(line, Opened) and not line.allowed:
            self._refusals += 1
            if self._refusals > MAX_REFUSED_CONNECTIONS:
                self.halt(
                    AttemptFault(
                        "bad_output", f"the gate refused over {MAX_REFUSED_CONNECTIONS:,} connections"
                    )
                )
                return False
        with self._writing():
            self._gate_log.write(msgspec.json.encode(line) + b"\n")
            self._gate_log.flush()
            return True
        return False

    def tell(self, message: str) -> None:
        self._progress.tell_once(self._unit.pack.id, self._jobs.secrets.blanker.text(message))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """Evidence that cannot be written ends the attempt, and the copy stops short of any gap."""
        try:
            yield
        except OSError as error:
            self._copying = False
            if error.errno == errno.EMFILE:
                self.halt(AttemptFault("open_files", open_files.explain()))
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            problem = "the disk is full" if full else "the run directory cannot be written"
            self.halt(AttemptFault("disk_full", f"{problem} ({error.strerror})"))

    def _resume_folder(self, scratch: Path) -> Path | None:
        if not self._unit.pack.manifest.resumes:
            last = self._run.pack_side(self._unit, self._number - 1) / layout.OUTPUT
            return last.resolve() if last.is_dir() else None
        if not self._history.counted:
            return None
        (folder := scratch / "resume").mkdir(parents=True)
        self._answered = stored_rows.write_resume_folder(
            self._run.path, self._history, folder, self._jobs.retry_errors
        )
        return folder.resolve()

    def _record(self, started: Started, ended: Exit, began: float) -> tuple[journal.AttemptResult, Attempt]:
        """The verdict is for the operator, and may quote what a private pack's record must not."""
        verdict = self._judge(ended)
        with self._locks.recording():
            self._others.catch_up()
            if verdict.sound and self._others.spellings.adoptions != self._adoptions:
                self._output.reread(self._copy, self._copier.blanked)
                verdict = self._judge(ended)
            seconds = round(time.monotonic() - began, 3)
            kept = verdict = verdict._replace(wall_seconds=seconds, blanked_files=len(self._copier.blanked))
            if verdict.ending == "bad_output" and self._unit.pack.private:
                kept = verdict._replace(message=PRIVATE_FAULT)
            return verdict, journal.finish(self._run, self._unit, started, self._output, kept)

    def _judge(self, ended: Exit) -> journal.AttemptResult:
        cause = self._cause or self._over_budget
        if cause and cause.ending in ("timeout", "interrupted") and ended == Exit(0):
            cause = None  # it came while the output of a pack that had finished was being copied
        # Rows that a limit cut short are a symptom, and the limit is the cause.
        if ended.ending and (not cause or cause.ending == "bad_output"):
            cause = AttemptFault(ended.ending, ended.message or ended.ending.replace("_", " "))
        elif not cause and ended.code != 0:
            cause = AttemptFault("exit_code", ended.message or f"the pack exited with status {ended.code}")
        if not self._copying or any(map(self._copier.holds_back, (layout.ITEMS, layout.EXPECTED))):
            self._output.reread(self._copy, self._copier.blanked)
        faults = self._output.faults(self._copy, self._copier.names(), complete=not cause)
        fault = self._refused_file or next(faults, None)
        if self._jobs.changed(self._unit.pack):
            cause = fault = AttemptFault("bad_output", "the pack's code or inputs changed while it ran")
        if not (cause := cause or fault):
            return journal.AttemptResult("succeeded", None, True, ended.code)
        sound = not fault and cause.ending != "bad_output"
        return journal.AttemptResult(
            cause.ending, self._jobs.secrets.log_blanker.text(cause.message), sound, ended.code
        )
