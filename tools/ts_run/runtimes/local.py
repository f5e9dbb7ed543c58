"""What the two runtimes that start a pack on this machine share."""

import asyncio
import errno
import os
import platform
import re
import signal
import site
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from ts_format.records.run import Python
from ts_run.gate.connections import SocketConnection
from ts_run.runtimes import follow
from ts_run.runtimes.interface import Exit, Job, Watcher

PYTHON = os.path.normpath(sys.executable)
USER_PACKAGES = [path for path in sys.path if site.ENABLE_USER_SITE and path == site.USER_SITE]
"""Where `pip install --user` has put packages, if it has."""
TURN_SECONDS = 0.0003
"""The gate shares the thread that copies, and a pack stands still while its requests wait there."""
DISTRIBUTION = re.compile(r"([^-]+)-([^-]+)(-py.*)?\.(dist|egg)-info")


@cache
def package_folders() -> list[str]:
    """Where this Python has packages installed. A folder of sources on PYTHONPATH is not among them."""
    beside_ours = str(Path(msgspec.__file__).parents[1])
    return [
        path
        for path in dict.fromkeys(map(os.path.abspath, sys.path))
        if (path == beside_ours or path.endswith(("/site-packages", "/dist-packages")))
        and os.path.isdir(path)
    ]


@cache
def describe_python() -> Python:
    """From the names of the folders alone: opening each distribution would take longer than a brief unit."""
    versions: dict[str, str] = {}
    for folder in package_folders():
        for found in filter(None, map(DISTRIBUTION.fullmatch, sorted(os.listdir(folder)))):
            versions.setdefault(re.sub(r"[_.]+", "-", found[1]).lower(), found[2])
    return Python(version=platform.python_version(), distributions=versions)


def command(job: Job) -> list[str]:
    """`python` is the one that runs ts-run, with its packages."""
    program, *words = job.pack.manifest.command or ["python", "entrypoint.py"]
    return [PYTHON if program in ("python", "python3") else program, *words, *job.arguments]


def base_variables(search_path: str) -> dict[str, str]:
    known = {*site.getsitepackages(), *USER_PACKAGES}
    elsewhere = [folder for folder in package_folders() if folder not in known]
    return {
        **({"PYTHONPATH": ":".join(elsewhere)} if elsewhere else {}),
        "PATH": f"{os.path.dirname(PYTHON)}:{search_path}",
        "LANG": "C.UTF-8",
        "PYTHONDONTWRITEBYTECODE": "1",
        # Python would look for them under HOME, which is not the operator's.
        **({"PYTHONUSERBASE": site.getuserbase()} if USER_PACKAGES else {}),
    }


def plain_exit(code: int) -> Exit:
    """`code` is negative for a signal, as Python gives it."""
    if code >= 0:
        return Exit(code)
    return Exit(128 - code, message=f"the pack was ended by signal {-code} ({signal.strsignal(-code)})")


class LogPipe:
    """A pipe for a pack's standard output and error, read for as long as the `with` block lasts."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._reading, self.writing = os.pipe()
        self.end = b""

    def __enter__(self) -> "LogPipe":
        os.set_blocking(self._reading, False)
        asyncio.get_running_loop().add_reader(self._reading, self.read)
        return self

    def __exit__(self, *_: object) -> None:
        self.read()
        asyncio.get_running_loop().remove_reader(self._reading)
        os.close(self._reading)
        os.close(self.writing)

    def read(self) -> None:
        """Empty the pipe, which holds a mebibyte at most."""
        with suppress(BlockingIOError):
            data = os.read(self._reading, 1 << 20)
            self.end = (self.end + data)[-4096:]
            self._watcher.log(data)


@contextmanager
def serving(listener: socket.socket, watcher: Watcher) -> Iterator[None]:
    """Pass the connections that reach the gate's port to the gate."""
    loop = asyncio.get_running_loop()

    def accept() -> None:
        try:
            while True:
                watcher.connect(SocketConnection(listener.accept()[0]))
        except OSError as error:
            if error.errno in (errno.EMFILE, errno.ENFILE):
                loop.remove_reader(listener)
                loop.call_later(0.1, listen)

    def listen() -> None:
        if listener.fileno() >= 0:
            loop.add_reader(listener, accept)

    with listener:
        listener.setblocking(False)
        listen()
        try:
            yield
        finally:
            loop.remove_reader(listener)


async def copy_until(ended: asyncio.Future[Any], folder: int, job: Job, watcher: Watcher) -> None:
    """Follow the output folder until no process of the pack is left, and then once more."""
    follower = follow.Follower(folder, job.pack.manifest.moves_traces)
    last = False
    while not last:
        await asyncio.wait([ended], timeout=follow.POLL_SECONDS)
        last = ended.done()
        turn_ends = time.monotonic() + TURN_SECONDS
        for change in follower.changes(last):
            watcher.output(change)
            if time.monotonic() > turn_ends:
                await asyncio.sleep(0)
                turn_ends = time.monotonic() + TURN_SECONDS
