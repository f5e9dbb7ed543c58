"""What the two runtimes that start a pack on this machine share."""

import asyncio
import errno
import os
import signal
import site
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ts_run.gate.connections import SocketConnection
from ts_run.runtimes import follow
from ts_run.runtimes.interface import Exit, Job, Watcher

PYTHON = os.path.normpath(sys.executable)
USER_PACKAGES = [path for path in sys.path if site.ENABLE_USER_SITE and path == site.USER_SITE]
"""Where `pip install --user` has put packages, if it has."""
CHANGES_A_TURN = 64


def command(job: Job) -> list[str]:
    """`python` is the one that runs ts-run, with its packages."""
    program, *words = job.pack.manifest.command or ["python", "entrypoint.py"]
    return [PYTHON if program in ("python", "python3") else program, *words, *job.arguments]


def base_variables(search_path: str) -> dict[str, str]:
    return {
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


async def copy_until(ended: asyncio.Future[Any], folder: int, watcher: Watcher) -> None:
    """Follow the output folder until no process of the pack is left, and then once more."""
    follower = follow.Follower(folder)
    last = False
    while not last:
        await asyncio.wait([ended], timeout=follow.POLL_SECONDS)
        last = ended.done()
        for count, change in enumerate(follower.changes(last), 1):
            watcher.output(change)
            # The gate shares this thread.
            if count % CHANGES_A_TURN == 0 or len(change.data) == follow.CHUNK_BYTES:
                await asyncio.sleep(0)
