"""The gate: a pack's only way out. It allows the hosts in the lock, and records every connection."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import Protocol
from urllib.parse import unquote

from ts_format.records.lock import Egress
from ts_format.records.run import Closed, GateLine, Opened
from ts_format.times import utc_now
from ts_run.gate import proxy_requests, routes
from ts_run.gate.connections import SocketConnection
from ts_run.gate.proxy_requests import Malformed, Reader, Request, own_answer
from ts_run.runtimes.interface import Connection
from ts_run.waits import beside

MAX_OPEN_CONNECTIONS = 4096
OWN_HOST = "ts-run.invalid"
OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n"


class Recorder(Protocol):
    def record(self, line: GateLine) -> bool:
        """False if the line could not be written, and then the connection is not made."""

    def has_room_to_connect(self) -> bool:
        """False if ts-run is short of open files, and then the attempt ends for that reason."""

    def tell(self, message: str) -> None:
        """Something that the operator should see now."""

    def turn(self, role: str) -> Awaitable[None] | None:
        """Ends when the system in this role may be sent one request. None if there is no such role."""

    def listen_for_budget(self) -> asyncio.Event:
        """Is set when the budget is spent. A pack that listens stops by itself, and is not killed."""


class Gate:
    """One attempt's gate. `blank` takes secrets out of a host name before it is recorded."""

    def __init__(
        self, egress: list[Egress], router: routes.Router, recorder: Recorder, blank: Callable[[str], str]
    ) -> None:
        self._allowed = {(entry.host, entry.port): entry for entry in egress}
        self._router, self._recorder, self._blank = router, recorder, blank
        self._numbers = itertools.count(1)
        self._open: dict[asyncio.Task[None], Connection] = {}

    def connect(self, client: Connection) -> None:
        if len(self._open) >= MAX_OPEN_CONNECTIONS:
            self._recorder.tell(f"the gate drops connections beyond {MAX_OPEN_CONNECTIONS:,} at once")
            client.close()
            return
        task = asyncio.create_task(self._serve(client))
        self._open[task] = client
        task.add_done_callback(lambda done: self._open.pop(done).close())

    async def close(self) -> None:
        """End the open connections, so that their records are written."""
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)

    async def _serve(self, client: Connection) -> None:
        with suppress(OSError):
            reader = Reader(client)
            try:
                if (head := await reader.until(b"\r\n\r\n")).startswith(b"OPTIONS * "):
                    # Asks about the gate itself: a pack that measures time can tell when ts-run stood still.
                    await client.send(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
                    return
                request = proxy_requests.parse(head)
            except Malformed as error:
                self._recorder.tell(f"the gate refused a request: {error}")
                await client.send(own_answer("400 Bad Request", "refused", str(error)))
                return
            if request.host == OWN_HOST:
                await self._answer((request.path or b"").decode(), client)
                return
            if entry := self._allowed.get((request.host, request.port)):
                route = await self._router.route(request, entry.named_by_plan)
            else:
                route = routes.Route([], refusal="it is not in the pack's network.egress")
            number, host = next(self._numbers), self._blank(request.host)
            opened = Opened(
                connection=number,
                utc=utc_now(),
                host=host,
                port=request.port,
                allowed=not route.refusal,
                reason=route.refusal,
            )
            if not self._recorder.has_room_to_connect() or not self._recorder.record(opened):
                return
            if route.refusal:
                message = f"refused a connection to {host}:{request.port}: {route.refusal}"
                self._recorder.tell(f"the gate {message}")
                await client.send(own_answer("403 Forbidden", "refused", message))
                await _discard(proxy_requests.body(reader, request.length))
            else:
                await self._carry(number, request, route, Relay(client, reader))

    async def _answer(self, path: str, client: Connection) -> None:
        """A question for ts-run itself. Nothing leaves the machine, so nothing is recorded."""
        if path == "/stop":
            spent = self._recorder.listen_for_budget()
            await client.send(OK)
            await spent.wait()
            await client.send(b"stop\n")
        elif turn := self._recorder.turn(unquote(path.removeprefix("/turn/"))):
            await turn
            await client.send(OK)
        else:
            await client.send(own_answer("404 Not Found", "refused", "ask for /turn/ROLE or /stop"))

    async def _carry(self, number: int, request: Request, route: routes.Route, relay: "Relay") -> None:
        failure = None
        try:
            try:
                host, answers = await _reach(request, route)
            except OSError as error:
                failure = routes.describe(error)
                message = f"cannot reach {request.authority}: {failure}"
                self._recorder.tell(f"the gate {message}")
                await relay.client.send(own_answer("502 Bad Gateway", "unreachable", message))
                await _discard(proxy_requests.body(relay.reader, request.length))
                return
            with closing(host):
                if request.path is None:
                    await relay.tunnel(host, answers)
                else:
                    head = request.head(route.proxy.headers if route.proxy else None)
                    await relay.exchange(head, request.length, host, answers)
        finally:
            self._recorder.record(
                Closed(connection=number, bytes_sent=relay.sent, bytes_received=relay.received, error=failure)
            )


async def _discard(body: AsyncIterator[bytes]) -> None:
    """Closing on an unread body would reset the connection, and the pack would not see the answer."""
    async for _ in body:
        pass


async def _reach(request: Request, route: routes.Route) -> tuple[Connection, Reader]:
    host = await routes.dial(route, request.port)
    answers = Reader(host)
    try:
        if route.proxy and request.path is None:
            await host.send(request.head(route.proxy.headers))
            async with asyncio.timeout(2 * routes.DIAL_SECONDS):
                status = proxy_requests.status_of(await answers.until(b"\r\n\r\n"))
            if status // 100 != 2:
                raise OSError(f"your proxy answered {status}")
    except BaseException:
        host.close()
        raise
    return host, answers


class Relay:
    """Carries one allowed connection, and counts its bytes."""

    def __init__(self, client: Connection, reader: Reader) -> None:
        self.client, self.reader = client, reader
        self.sent = self.received = 0

    async def tunnel(self, host: Connection, answers: Reader) -> None:
        await self.client.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
        async with self._shortcut(host), beside(self._stream_out(host)) as outward:
            await self._stream_in(answers)
            self.client.finish()
            await outward

    @asynccontextmanager
    async def _shortcut(self, host: Connection) -> AsyncIterator[None]:
        if not (isinstance(client := self.client, SocketConnection) and isinstance(host, SocketConnection)):
            yield
            return
        client.forward_to(host)
        host.forward_to(client)
        try:
            yield
        finally:
            self.sent += client.bytes_forwarded
            self.received += host.bytes_forwarded

    async def exchange(self, head: bytes, length: int | None, host: Connection, answers: Reader) -> None:
        """One request and its response. Clients reuse a proxy connection across hosts, so it then ends."""
        async with beside(self._request_out(head, length, host)):
            # An interim response, such as 100 Continue, comes before the real one.
            while proxy_requests.status_of(answer := await answers.until(b"\r\n\r\n")) < 200:
                self.received += len(answer) + 4
                await self.client.send(answer + b"\r\n\r\n")
            self.received += len(answer) + 4
            await self.client.send(proxy_requests.closing(answer))
            await self._stream_in(answers)

    async def _request_out(self, head: bytes, length: int | None, host: Connection) -> None:
        with suppress(OSError):
            await self._send(host, head)
            async for data in proxy_requests.body(self.reader, length):
                await self._send(host, data)
            # Wait for the pack to hang up, so that the host can stop working too.
            while await self.reader.some():
                pass
        with suppress(OSError):
            host.finish()

    async def _stream_out(self, host: Connection) -> None:
        with suppress(OSError):
            while data := await self.reader.some():
                await self._send(host, data)
        with suppress(OSError):
            host.finish()

    async def _send(self, host: Connection, data: bytes) -> None:
        self.sent += len(data)
        await host.send(data)

    async def _stream_in(self, answers: Reader) -> None:
        while data := await answers.some():
            self.received += len(data)
            await self.client.send(data)
