"""Call the user's Python functions in worker processes, within a time limit."""

import asyncio
import itertools
import json
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from stop import Stop

from ts_qa.blanking import Secrets
from ts_qa.trace import Exchange
from ts_qa.values import shorten

IMPORT_TIMEOUT_S = 600
MAX_RESULT_BYTES = 16 << 20
MAX_ALONE = 2


class Lost(Exception):
    """The call ran out of time, or its process ended."""


class Worker:
    """One process, in which calls run side by side."""

    def __init__(self, folder: Path, name: str) -> None:
        self._name = name
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[tuple[bytes, bytes]]] = {}
        self._process: asyncio.subprocess.Process | None = None
        self.retired = False
        self.ready = asyncio.create_task(self._start(folder))

    async def _start(self, folder: Path) -> None:
        pipe = asyncio.subprocess.PIPE
        argv = [
            sys.executable,
            "-B",
            "-P",
            str(Path(__file__).with_name("worker.py")),
            str(folder),
            self._name,
        ]
        self._process = await asyncio.create_subprocess_exec(
            *argv, stdin=pipe, stdout=pipe, limit=MAX_RESULT_BYTES
        )
        self._reader = asyncio.create_task(self._read(self._process))
        try:
            kind, said = await self._result(0, IMPORT_TIMEOUT_S)
        except Lost as lost:
            raise Stop(f"cannot import {self._name}: {lost}") from None
        if kind == b"error":
            raise Stop(f"cannot import {self._name}: {json.loads(said)}")

    async def _read(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        cause = "it ended its process"
        try:
            async for line in process.stdout:
                number, kind, said = line.rstrip().split(b" ", 2)
                if (future := self._waiting.get(int(number))) and not future.done():
                    future.set_result((kind, said))
        except ValueError:
            cause = f"its result is over the limit of {MAX_RESULT_BYTES:,} bytes"
        self.retired = True
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(Lost(cause))

    async def call(self, arguments: bytes, limit_s: float) -> tuple[bytes, bytes]:
        assert self._process and self._process.stdin
        if self._reader.done():
            raise Lost("it ended its process")
        number = next(self._numbers)
        self._process.stdin.write(b"[%d,%s]\n" % (number, arguments))
        return await self._result(number, limit_s)

    async def _result(self, number: int, limit_s: float) -> tuple[bytes, bytes]:
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(limit_s):
                return await self._waiting[number]
        except TimeoutError:
            self.retired = True
            raise Lost(f"it did not return within {limit_s:g} s") from None
        finally:
            del self._waiting[number]
            if self.retired and not self._waiting:
                self.kill()

    def kill(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()

    async def close(self) -> None:
        self.ready.cancel()
        await asyncio.gather(self.ready, return_exceptions=True)
        self.kill()
        if self._process:
            # A child of the user's may hold the pipes open.
            await asyncio.wait([asyncio.create_task(self._process.wait())], timeout=1)


class Function:
    """Calls share a process, so that a large model or index is loaded once. One that hangs or crashes may
    take others with it, so each call that is lost there is made once more, in a process of its own.
    """

    def __init__(self, folder: Path, name: str, limit_s: float, secrets: Secrets) -> None:
        self._folder, self._name, self._limit_s, self._secrets = folder, name, limit_s, secrets
        self._workers: list[Worker] = []
        self.shared = self._new_worker()
        self._alone = asyncio.Semaphore(MAX_ALONE)

    def _new_worker(self) -> Worker:
        self._workers.append(Worker(self._folder, self._name))
        return self._workers[-1]

    async def call(
        self, exchange: Exchange, arguments: bytes, before_retry: Callable[[], Awaitable[None]] | None = None
    ) -> list[Exchange]:
        if self.shared.retired:
            self.shared = self._new_worker()
        if await self._try(self.shared, exchange, arguments):
            return [exchange]
        async with self._alone:
            worker, second = self._new_worker(), exchange.again()
            if before_retry:
                await asyncio.shield(worker.ready)
                await before_retry()
            await self._try(worker, second, arguments)
            worker.kill()
        return [exchange, second]

    async def _try(self, worker: Worker, exchange: Exchange, arguments: bytes) -> bool:
        """False if the call was lost."""
        await asyncio.shield(worker.ready)
        start = time.monotonic()
        try:
            kind, said = await worker.call(arguments, self._limit_s)
        except Lost as lost:
            exchange.failure = str(lost)
            return False
        if kind == b"error":
            exchange.failure = shorten(f"it raised {self._secrets.text(json.loads(said))}")
        else:
            exchange.status, exchange.latency_s = 200, round(time.monotonic() - start, 4)
            self._secrets.keep_body(exchange, said)
        return True

    async def close(self) -> None:
        for worker in self._workers:
            await worker.close()
