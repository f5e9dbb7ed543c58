"""Starting a sandbox, and talking to its process 1."""

import asyncio
import marshal
import os
import re
import socket
import subprocess
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ts_run.runtimes import local
from ts_run.runtimes.interface import GATE_PORT, OUTPUT_DIR, Exit
from ts_run.runtimes.sandbox import mounts
from ts_run.runtimes.sandbox.cgroups import AppliedLimits
from ts_run.runtimes.sandbox.placement import Placement

WATCHED = ["/proc", OUTPUT_DIR, "/tmp", "/dev/shm"]
ETC = {
    "/etc/hosts": b"127.0.0.1 localhost pack\n::1 localhost\n",
    "/etc/passwd": b"pack:x:65534:65534::/tmp:/bin/sh\n",
    "/etc/group": b"pack:x:65534:\n",
}


class NotStarted(Exception):
    """The log may say more."""


class Folders(NamedTuple):
    """Open descriptors of the WATCHED folders inside the sandbox. The last three are in memory."""

    proc: int
    output: int
    tmp: int
    shm: int

    def read_proc(self, name: str) -> bytes:
        with suppress(OSError), open(os.open(name, os.O_RDONLY, dir_fd=self.proc), "rb", 0) as file:
            return file.read(8192)
        return b""


class StartedSandbox(NamedTuple):
    """A sandbox that waits for its order. `ended` is done once it has no process left."""

    control: socket.socket
    listener: socket.socket
    folders: Folders
    cgroup: AppliedLimits
    ended: asyncio.Task[int]

    async def order(self, argv: list[str], variables: dict[str, str], tasks: int) -> None:
        """Start the pack, with RLIMIT_NPROC at `tasks` unless that is 0."""
        with suppress(OSError):
            loop = asyncio.get_running_loop()
            await loop.sock_sendall(self.control, marshal.dumps((argv, variables, tasks)))

    async def report(self) -> tuple[Exit, int]:
        """Wait for how the pack ended, and for how many processes and threads it ever had."""
        said = ""
        with suppress(OSError):
            data = await asyncio.get_running_loop().sock_recv(self.control, 4096)
            said = data.decode(errors="replace").partition("\n")[0]
        if report := re.fullmatch(r"ended (-[1-9]|-[1-5]\d|\d{1,3}) (\d{1,9})", said):
            return local.plain_exit(int(report[1])), int(report[2]) - 1
        if said.startswith("cannot run"):
            return Exit(None, "not_started", said), 0
        return Exit(None, message="the sandbox was killed from outside, or for lack of memory"), 0


@asynccontextmanager
async def started(bwrap: list[str], place: Placement, log: int) -> AsyncIterator[StartedSandbox]:
    """`bwrap` is the program with its mounts. The sandbox has ended when the block has."""
    with ExitStack() as cleanup:
        try:
            control, theirs = map(cleanup.enter_context, socket.socketpair())
            with theirs:
                process = await _spawn(bwrap, place, theirs, log)
        except OSError as error:
            raise NotStarted(f"the sandbox did not start: {error.strerror}") from None
        ended = asyncio.create_task(process.wait())
        try:
            opened = await _receive_descriptors(control)
            for descriptor in opened[1:]:
                cleanup.callback(os.close, descriptor)
            if len(opened) <= len(WATCHED):
                raise NotStarted("the sandbox did not start")
            listener, folders = cleanup.enter_context(socket.socket(fileno=opened[0])), Folders(*opened[1:])
            cgroup = AppliedLimits(
                folders.read_proc("1/cgroup").decode(errors="replace"), place.name, place.caps
            )
            yield StartedSandbox(control, listener, folders, cgroup, ended)
        finally:
            control.close()  # process 1 takes this as its cue
            await ended


async def _spawn(
    bwrap: list[str], place: Placement, control: socket.socket, log: int
) -> asyncio.subprocess.Process:
    with ExitStack() as cleanup:
        etc = {name: cleanup.enter_context(_pipe_holding(content)) for name, content in ETC.items()}
        files = [word for name, pipe in etc.items() for word in ("--file", str(pipe), name)]
        init = [local.PYTHON, "-I", "-S", "-X", "utf8", "-c", _init_source()]
        init += [str(control.fileno()), str(GATE_PORT), " ".join(map(str, place.join_files)), *WATCHED]
        # In a session of its own, Ctrl-C reaches only ts-run, which then records why the pack ended.
        return await asyncio.create_subprocess_exec(
            *(*place.launcher, *bwrap, *files, *mounts.SEAL, *init),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[control.fileno(), *etc.values(), *place.join_files],
            env=place.variables,
            start_new_session=True,
        )


@cache
def _init_source() -> str:
    return Path(__file__).with_name("init.py").read_text(encoding="utf-8")


@contextmanager
def _pipe_holding(content: bytes) -> Iterator[int]:
    reading, writing = os.pipe()
    with open(reading, "rb"):
        with open(writing, "wb") as pipe:
            pipe.write(content)
        yield reading


async def _receive_descriptors(control: socket.socket) -> list[int]:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    control.setblocking(False)
    loop.add_reader(control, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(control)
    return socket.recv_fds(control, 1, 1 + len(WATCHED))[1]
