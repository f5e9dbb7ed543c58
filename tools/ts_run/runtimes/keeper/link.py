"""ts-run's end of a keeper, the same under Docker and Kubernetes.

A keeper may run in the pack's own image, so nothing that it sends is trusted further than the pack is.
"""

import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec

from ts_format import trees
from ts_format.records.lock import Image
from ts_run.runtimes import follow, overruns
from ts_run.runtimes.interface import (
    CERTIFICATES_DIR,
    GATE_PORT,
    INPUT_DIR,
    OUTPUT_DIR,
    RESUME_DIR,
    Exit,
    Job,
    Watcher,
)
from ts_run.runtimes.keeper import frames
from ts_run.runtimes.keeper.attachments import STDOUT, Attachment
from ts_run.waits import first_of

RUN_LABEL, UNIT_LABEL, ATTEMPT_LABEL = (f"touchstone-tools.{name}" for name in ("run", "unit", "attempt"))
IMAGE_VARIABLE = "TS_KEEPER_IMAGE"
PUBLIC_IMAGE = "docker.io/library/python:3.13-slim"
MEMORY_MB = 1024
PYTHON_OPTIONS = ["-I", "-S", "-X", "utf8", "-c"]
SILENT_BEATS = 12
CALL_SECONDS = 900  # the last of a large output may cross a slow line
PACKAGES = ["ts_run", "ts_run.runtimes", "ts_run.runtimes.keeper"]
MODULES = ["ts_run.runtimes.follow", "ts_run.runtimes.keeper.frames", "ts_run.runtimes.keeper.program"]
"""Each comes after those that it imports."""

T = TypeVar("T")


@cache
def source() -> str:
    """A program that defines the keeper's modules, as no file of ours is in its image."""
    tools = Path(__file__).parents[3]
    texts = {name: (tools / f"{name.replace('.', '/')}.py").read_text("utf-8") for name in MODULES}
    return f"""
import sys
for name, text in {dict.fromkeys(PACKAGES, "") | texts!a}.items():
    module = sys.modules[name] = type(sys)(name)
    exec(compile(text, name, "exec"), vars(module))
"""


def command(python: str = "python3") -> list[str]:
    """What starts a keeper. The program arrives on standard input, and no byte more may be read with it."""
    size = len(source())
    boot = f"import os\ns=b''\nwhile len(s)<{size}:s+=os.read(0,{size}-len(s)) or os._exit(0)\n"
    return [python, *PYTHON_OPTIONS, boot + "exec(s);module.main()"]


def group_beside(image: Image) -> int:
    return 65532 if image.gid != 65532 else 65531


def volumes(image: Image, *, filled: bool) -> list[str]:
    """Each VOLUME would be writable without limit, despite the read-only root, unless it is covered."""
    own = (INPUT_DIR, OUTPUT_DIR, RESUME_DIR, CERTIFICATES_DIR, "/tmp")
    return [path for path, has_files in image.volumes.items() if has_files == filled and path not in own]


def shown_files(job: Job) -> dict[str, dict[str, Path]]:
    """For each read-only folder that the pack sees, the names in it and the files that they stand for."""
    inputs: dict[str, Path] = {}
    for name, path in job.inputs.items():
        listed = trees.listing(path) if path.is_dir() else {"": path}
        inputs |= {f"{name}/{inner}".rstrip("/"): file for inner, file in listed.items()}
    others = {inside: trees.listing(path, everything=True) for inside, path in job.other_folders().items()}
    return {INPUT_DIR: inputs, **others}


class Lost(Exception):
    """The keeper, or the way to it, is gone."""


class Report(msgspec.Struct, frozen=True):
    """What the keeper saw of one unit. A task is a process or a thread."""

    peak_tasks: int
    tasks_tried: int
    was_full: bool
    clean: bool


class Stream:
    """A `Connection` that a keeper carries."""

    def __init__(self, number: int, attachment: Attachment, streams: dict[int, "Stream"]) -> None:
        self._number, self._attachment, self._streams = number, attachment, streams
        self._inbox = bytearray()
        self._credit = frames.WINDOW
        self._taken = 0
        self._finished = self._broken = False
        self._readable, self._writable = asyncio.Event(), asyncio.Event()

    def take(self, kind: int, payload: bytes = b"") -> None:
        if kind == frames.DATA:
            self._inbox += payload
            if len(self._inbox) > frames.WINDOW:
                raise ValueError("more data than the window allows")
        elif kind == frames.CREDIT:
            self._credit += int.from_bytes(payload[:4])
        elif kind == frames.FINISH:
            self._finished = True
        else:
            self._broken = True
            self._streams.pop(self._number, None)
        self._readable.set()
        self._writable.set()

    async def receive(self) -> bytes:
        while not (self._inbox or self._finished):
            await self._wait(self._readable)
        data, self._inbox = bytes(self._inbox), bytearray()
        self._taken += len(data)
        if self._taken >= frames.WINDOW // 2:
            self._attachment.send(frames.credit(self._number, self._taken))
            self._taken = 0
        return data

    async def send(self, data: bytes) -> None:
        while data:
            while self._broken or not self._credit:
                await self._wait(self._writable)
            size = min(len(data), self._credit, frames.WINDOW)
            self._credit -= size
            self._attachment.send(frames.frame(frames.DATA, self._number, data[:size]))
            data = data[size:]

    async def _wait(self, event: asyncio.Event) -> None:
        if self._broken:
            raise ConnectionResetError("the pack's connection is closed")
        event.clear()
        await event.wait()

    def finish(self) -> None:
        if not self._broken:
            self._attachment.send(frames.frame(frames.FINISH, self._number))

    def close(self) -> None:
        if not self._broken:
            self._attachment.send(frames.frame(frames.CLOSE, self._number))
            self.take(frames.CLOSE)


class Link:
    """A keeper that `command` has just started. `lost` ends, with the reason, when the keeper does."""

    def __init__(self, attachment: Attachment) -> None:
        self._attachment = attachment
        self._streams: dict[int, Stream] = {}
        self._watcher: Watcher | None = None
        self._result: asyncio.Future[bytes] | None = None
        self._calling = asyncio.Lock()
        self._complaint = self._log_end = b""
        self._silent_beats = 0
        self._kill_above: int | None = None
        attachment.send(source().encode())
        self.lost = asyncio.create_task(self._listen())

    async def call(self, name: str, *arguments: object, result: type[T]) -> T:
        async with self._calling:
            self._result = answer = asyncio.get_running_loop().create_future()
            self._attachment.send(frames.frame(frames.CALL, 0, msgspec.json.encode([name, arguments])))
            await first_of(answer, self.lost, seconds=CALL_SECONDS)
        if not answer.done():
            raise Lost(self.lost.result() if self.lost.done() else "it did not answer")
        try:
            return msgspec.json.decode(answer.result(), type=result)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise Lost("it answered nonsense") from None

    async def tell(self, name: str, *arguments: object) -> None:
        await self.call(name, *arguments, result=type(None))

    async def upload(self, job: Job) -> None:
        for folder, listed in shown_files(job).items():
            for name, path in listed.items():
                with path.open("rb") as file:
                    while not self.lost.done():
                        data = file.read(follow.CHUNK_BYTES)
                        change = follow.Change(follow.APPEND, f"{folder}/{name}", data)
                        self._attachment.send(frames.file_frame(change))
                        await self._attachment.drain()
                        await asyncio.sleep(0)
                        self._silent_beats = 0
                        if len(data) < follow.CHUNK_BYTES:
                            break

    async def begin(
        self, watcher: Watcher, moves_traces: bool = False, kill_above: int | None = None
    ) -> None:
        """Open the gate's port and follow /output. With `kill_above`, the keeper limits the pack's tasks."""
        self._watcher, self._log_end, self._kill_above = watcher, b"", kill_above
        await self.tell("begin", GATE_PORT, OUTPUT_DIR, moves_traces, kill_above)

    def log(self, data: bytes) -> None:
        if self._watcher:
            self._log_end = (self._log_end + data)[-8192:]
            self._watcher.log(data)

    async def end(self) -> Report:
        """Kill what is left of the pack, and hand the rest of its output to the watcher."""
        return await self.call("end", result=Report)

    def conclude(self, job: Job, code: int | None, out_of_memory: bool, report: Report) -> Exit:
        """Name the limit that a pack ran into, if there is evidence of one. The watcher hears no more."""
        self._leave_unit()
        pack = job.pack
        if out_of_memory:
            return overruns.out_of_memory(pack, code)
        if report.was_full:
            return overruns.output_full(pack, code)
        if self._kill_above and report.peak_tasks > self._kill_above:
            return overruns.killed_for_tasks(pack, code)
        # The kernel's own count of refusals goes with the container's cgroup.
        if code and overruns.seems_refused_a_task(pack, report.peak_tasks, report.tasks_tried, self._log_end):
            return overruns.failed_for_tasks(pack, code)
        return Exit(code)

    def close(self) -> None:
        """The keeper sees its input end, kills the pack and exits."""
        self._leave_unit()
        self._attachment.close()

    def _leave_unit(self) -> None:
        self._watcher = None
        for stream in list(self._streams.values()):
            stream.take(frames.CLOSE)

    async def _listen(self) -> str:
        splitter = frames.Splitter()
        watchdog = asyncio.create_task(self._close_when_silent())
        try:
            while True:
                stream, data = await self._attachment.receive()
                self._silent_beats = 0
                if stream != STDOUT:
                    self._complaint = (self._complaint + data)[-2000:]
                    continue
                for frame in splitter.feed(data):
                    self._take(*frame)
        except ValueError as error:
            return f"it broke the protocol: {error}"
        except OSError as error:
            if watchdog.done():
                return f"it was silent for {SILENT_BEATS * frames.BEAT_SECONDS} seconds"
            # Kubernetes adds its own account as a line of JSON, which says less than the keeper's.
            lines = [line for line in self._complaint.splitlines() if line and not line.startswith(b"{")]
            return lines[-1].decode(errors="replace") if lines else error.strerror or str(error)
        finally:
            watchdog.cancel()
            self._attachment.close()

    async def _close_when_silent(self) -> None:
        # Counting beats and not seconds lets a suspended ts-run go on.
        while self._silent_beats < SILENT_BEATS:
            self._silent_beats += 1
            await asyncio.sleep(frames.BEAT_SECONDS)
        self._attachment.close()

    def _take(self, kind: int, number: int, payload: bytes) -> None:
        if kind == frames.RESULT and self._result:
            with suppress(asyncio.InvalidStateError):
                self._result.set_result(payload)
        elif kind == frames.FILE and self._watcher:
            if number > follow.REFUSE:
                raise ValueError("an unknown kind of change")
            self._watcher.output(frames.file_change(number, payload))
        elif kind == frames.OPEN and self._watcher:
            if number in self._streams:
                raise ValueError("one connection opened twice")
            self._streams[number] = stream = Stream(number, self._attachment, self._streams)
            self._watcher.connect(stream)
        elif frames.OPEN < kind <= frames.CLOSE and number in self._streams:
            self._streams[number].take(kind, payload)
