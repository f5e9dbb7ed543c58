"""What the pack asks of ts-run itself: a request's turn, and word that the budget is spent."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from urllib.parse import urlsplit

from stop import Stop

from ts_qa.system import System


async def take_turn(system: System) -> None:
    if system.is_paced:
        async with _asking(f"turn/{system.role}"):
            pass


@asynccontextmanager
async def told_to_stop(then: Callable[[], None]) -> AsyncIterator[None]:
    """Listens before anything is sent: ts-run kills a pack that does not."""
    if os.environ.get("TS_BUDGET") != "1":
        yield
        return
    async with _asking("stop") as body:
        waiting = asyncio.create_task(body.read(1))
        waiting.add_done_callback(lambda _: then())
        try:
            yield
        finally:
            waiting.cancel()


@asynccontextmanager
async def _asking(path: str) -> AsyncIterator[asyncio.StreamReader]:
    proxy = urlsplit(os.environ.get("http_proxy", ""))
    silent = Stop(f"ts-run did not answer a request for /{path}")
    if not proxy.hostname:
        raise silent
    reader, writer = await asyncio.open_connection(proxy.hostname, proxy.port)
    with closing(writer):
        writer.write(f"GET http://ts-run.invalid/{path} HTTP/1.1\r\nHost: ts-run.invalid\r\n\r\n".encode())
        try:
            head = await reader.readuntil(b"\r\n\r\n")
        except EOFError:
            raise silent from None
        if not head.startswith(b"HTTP/1.1 200"):
            raise silent
        yield reader
