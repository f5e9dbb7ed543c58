"""The log on the disk. A line counts once it has been synced, and nothing follows the line that closes it."""

import asyncio
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from ts_core import cli, files
from ts_core.problems import Problem, Refusal
from ts_format import signing, witness
from ts_format.records.witness import Closed, Line, Opened
from ts_format.times import utc_now
from ts_format.witness_log import LogReader
from ts_witness.options import WitnessOptions

NAME = "log.jsonl"


class LogClosed(Exception):
    pass


class CannotRecord(Exception):
    pass


@contextmanager
def opened(options: WitnessOptions) -> Iterator["Log"]:
    path = options.folder / NAME
    if not path.exists():
        options.folder.mkdir(parents=True, exist_ok=True)
        about = {"plan_sha256": options.plan_sha256, "upstream": options.upstream}
        first = Opened(format="ts-witness/1", id=os.urandom(16).hex(), **about)
        files.write(path, msgspec.json.encode(first) + b"\n", replace=False)
        for folder in (options.folder, options.folder.resolve().parent):
            _sync_folder(folder)
    with path.open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(Problem("busy", "another witness is writing this log", str(path))) from None
        earlier = LogReader(file, str(path))
        if (earlier.opened.plan_sha256, earlier.opened.upstream) != (options.plan_sha256, options.upstream):
            whose = f"the plan {earlier.opened.plan_sha256} and the upstream {earlier.opened.upstream}"
            raise Refusal(Problem("other_log", f"is the log of {whose}; name another LOG_DIR", str(path)))
        earlier.read_to_end()
        yield Log(path, file, earlier, options.key)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Log:
    """Lines that arrive during one sync share the next."""

    def __init__(self, path: Path, file: BinaryIO, earlier: LogReader, key: str) -> None:
        self.path, self._file, self._key = path, file.fileno(), key
        self.closed, self._lines, self._size = earlier.closed, earlier.lines, earlier.size
        self._has_leftovers = True
        self._is_failing = False
        self._waiting: list[tuple[Line, asyncio.Future[int]]] = []
        self._writer: asyncio.Task[None] | None = None
        self._signing = asyncio.Lock()

    def append(self, line: Line) -> asyncio.Future[int]:
        """The line's number, once it is on the disk. Raises LogClosed or CannotRecord."""
        done: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._waiting.append((line, done))
        self._writer = self._writer or asyncio.create_task(self._write_waiting())
        return done

    async def close(self) -> bytes:
        """The signature. It is made only after closing, so no other log from this folder is ever signed."""
        with suppress(LogClosed):
            await self.append(Closed(utc=utc_now()))
        async with self._signing:
            return await asyncio.to_thread(self._signature)

    async def _write_waiting(self) -> None:
        while self._waiting:
            closing = (at for at, (line, _) in enumerate(self._waiting, 1) if type(line) is Closed)
            count = next(closing, len(self._waiting))
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
            first = self._lines + 1
            failure = await self._commit([line for line, _ in batch])
            for number, (_, done) in enumerate(batch, first):
                if done.cancelled():
                    continue
                if failure:
                    done.set_exception(failure())
                else:
                    done.set_result(number)
        self._writer = None

    async def _commit(self, lines: list[Line]) -> type[Exception] | None:
        if self.closed:
            return LogClosed
        try:
            await asyncio.to_thread(self._write, msgspec.json.Encoder().encode_lines(lines))
        except OSError as error:
            if not self._is_failing:
                cli.note(f"ts-witness: {self.path}: {error.strerror}; refusing until it can be written")
            self._is_failing = True
            return CannotRecord
        if self._is_failing:
            cli.note(f"ts-witness: {self.path}: recording again")
        self._is_failing = False
        self._lines += len(lines)
        self.closed = type(lines[-1]) is Closed
        return None

    def _write(self, data: bytes) -> None:
        # What a kill or a failed write left behind was never acted on.
        if self._has_leftovers:
            os.ftruncate(self._file, self._size)
        self._has_leftovers = True
        files.write_at(self._file, data, self._size)
        os.fsync(self._file)
        self._has_leftovers = False
        self._size += len(data)

    def _signature(self) -> bytes:
        kept = self.path.with_name(f"{NAME}.sig")
        if not kept.exists():
            os.fsync(self._file)  # the closing line may be from a start that was killed before its sync
            sha256 = files.sha256_file(self.path)
            message = witness.signed_message(sha256)
            files.write(kept, signing.sign(message, self._key, witness.NAMESPACE, unattended=True))
            cli.note(f"ts-witness: {self.path}: closed and signed; its SHA-256 is {sha256}")
        return kept.read_bytes()
