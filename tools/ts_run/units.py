"""The units of a frozen plan, what has been done about each, and who may work on one."""

import errno
import fcntl
import os
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from ts_core import cli, files
from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_format import layout, parts, reader, rundir
from ts_format.records.lock import Lock, LockedPack
from ts_format.records.run import Attempt


class Unit(NamedTuple):
    """One replicate of a pack, or one shard of that. `place` is its position in the plan."""

    place: int
    name: str
    pack: LockedPack
    replicate: int
    shard: int | None


class History(NamedTuple):
    """A unit's recorded attempts. If `unfinished`, one more is running or was killed.

    `share` is how much of its items is due.
    """

    attempts: list[Attempt]
    unfinished: bool
    share: float

    @property
    def reached(self) -> float:
        return max((it.share or 1.0 for it in self.attempts if it.ending == "succeeded"), default=0.0)

    @property
    def done(self) -> bool:
        return self.reached >= self.share

    @property
    def counted(self) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.counted]

    @property
    def state(self) -> str:
        if self.unfinished:
            return "started"
        if self.done:
            return "done"
        return "failed" if self.attempts and self.attempts[-1].ending != "succeeded" else "new"


Histories = Sequence[tuple[Unit, History]]


class FrozenRun:
    """A frozen run directory. With `stop_early`, `share` is that of the look that the run is bound for."""

    def __init__(self, path: Path, lock: Lock, plan_sha256: str) -> None:
        self.path, self.lock, self.plan_sha256 = path, lock, plan_sha256
        self.private = rundir.private_folder(path)
        self.share = 1.0
        self.units: list[Unit] = []
        for pack in lock.packs:
            for replicate in range(len(pack.seeds)):
                for shard in range(pack.shards) if pack.shards > 1 else [None]:
                    name = f"{pack.id}-{replicate}" + ("" if shard is None else f"-{shard}")
                    self.units.append(Unit(len(self.units), name, pack, replicate, shard))

    @classmethod
    def open(cls, path: Path) -> "FrozenRun":
        if not reader.is_run(path):
            problem = "is not a directory" if path.exists() else "does not exist"
        elif lock := (stored := reader.open_run(path)).lock:
            return cls(path, lock, stored.sha256(layout.LOCK))
        else:
            problem = f"has no {layout.LOCK}"
        raise Refusal(Problem("not_frozen", f"{problem}; ts-freeze PLAN -o RUN makes a run", str(path)))

    def named(self, names: Collection[str]) -> list[Unit]:
        """The units with these names, or with no names, all."""
        known, wanted = {unit.name for unit in self.units}, set(names)
        refuse_any(
            Problem("unknown_unit", f"has no unit {name!r}{suggestion(name, known)}", str(self.path))
            for name in sorted(wanted - known)
        )
        return [unit for unit in self.units if unit.name in (wanted or known)]

    def part(self, pack: LockedPack) -> parts.Part | None:
        """What is due of this pack, unless that is simply everything."""
        if not (self.lock.sample or self.lock.stop_early) or not pack.manifest.parts:
            return None
        order = parts.order_of(self.lock.root_seed, pack.pack)
        return parts.Part(order=order, share=self.share, items=self.lock.sample)

    def folder(self, unit: Unit, attempt: int) -> Path:
        return self.path / layout.attempt_folder(unit.name, attempt)

    def pack_side(self, unit: Unit, attempt: int) -> Path:
        """Where the pack's log and output land, which for a private pack is not in the run directory."""
        return (self.private if unit.pack.private else self.path) / layout.attempt_folder(unit.name, attempt)

    def histories(self, units: Iterable[Unit]) -> Histories:
        return [(unit, self.history(unit)) for unit in units]

    def history(self, unit: Unit) -> History:
        folder = self.path / layout.RUNS / unit.name
        try:
            names = set(filter(str.isdecimal, os.listdir(folder)))
        except FileNotFoundError:
            return History([], False, self.share)
        attempts: list[Attempt] = []
        for number in range(1, len(names) + 1):
            if str(number) not in names:
                message = "is missing; restore it, since it is evidence"
                raise Refusal(Problem("missing_attempt", message, str(folder / str(number))))
            # Listing, unlike a lookup, is not answered from a network file system's cache.
            if layout.ATTEMPT not in os.listdir(folder / str(number)) and number == len(names):
                return History(attempts, True, self.share)
            path = folder / str(number) / layout.ATTEMPT
            attempt = files.read_json(path, Attempt)
            if (attempt.unit, attempt.attempt, attempt.plan_sha256) != (unit.name, number, self.plan_sha256):
                raise Refusal(Problem("foreign_attempt", "belongs to another plan or unit", str(path)))
            attempts.append(attempt)
        return History(attempts, False, self.share)


def run_id(run: Path) -> str:
    """A label for what an engine holds for this run directory. It gives no path away."""
    plan = files.sha256_file(run / layout.LOCK)
    return files.sha256(os.fsencode(run.resolve()) + plan.encode())[:16]


class UnitLocks:
    """Who works on which unit: a record lock on one byte for each, past the end of PLAN.sha256.

    The kernel or the file server drops a lock when its holder dies, so none goes stale and no file
    is left over. Closing any descriptor of that file would drop ours: nothing else may open it now.
    """

    RECORDING, MERGE, FIRST_UNIT = 4095, 4096, 4097

    def __init__(self, run: FrozenRun) -> None:
        self._path = run.path / layout.PLAN_HASH
        self._own_threads = threading.Lock()
        try:
            self._file = os.open(self._path, os.O_RDWR)
        except OSError as error:
            message = f"cannot be written ({error.strerror}), which ts-run needs; work on a writable copy"
            raise Refusal(Problem("read_only", message, str(self._path))) from None

    def take(self, unit: Unit) -> bool:
        return self._lock(fcntl.LOCK_EX | fcntl.LOCK_NB, self.FIRST_UNIT + unit.place, 1)

    def release(self, unit: Unit) -> None:
        self._lock(fcntl.LOCK_UN, self.FIRST_UNIT + unit.place, 1)

    def everything(self) -> AbstractContextManager[None]:
        """Wait until nobody works on any unit, and keep it so."""
        return self._holding(fcntl.LOCK_EX, 0)

    def no_merge(self) -> AbstractContextManager[None]:
        """Wait until nobody merges, and keep it so."""
        return self._holding(fcntl.LOCK_SH, 1)

    @contextmanager
    def recording(self) -> Iterator[None]:
        """One attempt at a time is compared with the others and recorded, so that none overlooks another."""
        with self._own_threads:
            self._lock(fcntl.LOCK_EX, self.RECORDING, 1)
            try:
                yield
            finally:
                self._lock(fcntl.LOCK_UN, self.RECORDING, 1)

    @contextmanager
    def _holding(self, operation: int, length: int) -> Iterator[None]:
        if not self._lock(operation | fcntl.LOCK_NB, self.MERGE, length):
            cli.note("waiting for another ts-run")
            self._lock(operation, self.MERGE, length)
        try:
            yield
        finally:
            self._lock(fcntl.LOCK_UN, self.MERGE, length)

    def _lock(self, operation: int, start: int, length: int) -> bool:
        try:
            fcntl.lockf(self._file, operation, length, start)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            message = f"cannot be locked ({error.strerror}); use a file system with POSIX locks"
            raise Refusal(Problem("no_locks", message, str(self._path))) from None
        return True
