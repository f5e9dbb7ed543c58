"""HTTP, through aiohttp: one deadline for a whole reply, and a latency that leaves our own time out."""

import asyncio
import base64
import socket
import ssl
import struct
import sys
import time
import urllib.request
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import aiohttp
from aiohttp.client_proto import ResponseHandler
from yarl import URL

from ts_format.witness import LINE_HEADER

CONNECT_TIMEOUT_S = 15
MAX_RESPONSE_BYTES = 16 << 20
KEPT_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry", "location", LINE_HEADER)
BEAT_S, SUSPENDED_S = 0.5, 1.5
KERNEL_TICK_S = 0.01


class Unreachable(Exception):
    """No connection could be made, so nothing was sent."""


class Broken(Exception):
    """The request may have arrived, but no whole response came back."""


class Response(NamedTuple):
    """`seconds` is None if we were suspended meanwhile. Of the headers, KEPT_HEADERS are kept."""

    status: int
    headers: dict[str, str]
    body: bytes
    seconds: float | None


class Protocol(ResponseHandler):
    sent = seconds = 0.0

    def data_received(self, data: bytes) -> None:
        # aiohttp also calls this with nothing, when a body is read. By then the connection may be another's.
        if data:
            self._note_arrival()
        super().data_received(data)

    def _note_arrival(self) -> None:
        self.seconds = time.monotonic() - self.sent
        if self.seconds > KERNEL_TICK_S and sys.platform == "linux" and self.transport:
            # The data may have waited while another reply was scored. The kernel knows when it came:
            # these are tcpi_last_data_sent and tcpi_last_data_recv, in milliseconds before now.
            with suppress(OSError, struct.error, AttributeError):
                info = self.transport.get_extra_info("socket").getsockopt(6, socket.TCP_INFO, 56)
                sent_ms, received_ms = struct.unpack_from("I4xI", info, 44)
                if 0 < sent_ms - received_ms < 1000 * (self.seconds - KERNEL_TICK_S):
                    self.seconds = (sent_ms - received_ms) / 1000
                elif received_ms > 1000 * KERNEL_TICK_S:
                    self.seconds = max(0, self.seconds - received_ms / 1000)

    def is_connected(self) -> bool:
        """Whatever arrived while the connection was idle must not be read as the next request's reply."""
        return super().is_connected() and not self.should_close


class TimedResponse(aiohttp.ClientResponse):
    async def start(self, connection: Any) -> aiohttp.ClientResponse:
        self.timer: Protocol = connection.protocol
        self.timer.sent = time.monotonic()
        return await super().start(connection)


class Connector(aiohttp.BaseConnector):
    """Tunnels plain HTTP through a proxy too. Otherwise the gate would take a connection for each request,
    and its refusals could not be told from the endpoint's.
    """

    def __init__(self) -> None:
        super().__init__(limit=0)
        self.proxy: URL | None = None
        self.reached: set[tuple[str | None, int | None]] = set()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()

    async def _create_connection(self, req: aiohttp.ClientRequest, traces: Any, timeout: Any) -> Protocol:
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                protocol = await self._connect(req.url)
        except OSError as error:
            raise Unreachable(str(error) or f"no connection within {CONNECT_TIMEOUT_S} s") from None
        self.reached.add((req.url.raw_host, req.url.port))
        return protocol

    async def _connect(self, url: URL) -> Protocol:
        loop = asyncio.get_running_loop()
        host, port = url.raw_host or "", url.port or 0
        tls: dict[str, Any] = {"ssl": self._tls, "server_hostname": host} if url.scheme == "https" else {}
        if not (proxy := proxy_for(url)):
            return (await loop.create_connection(lambda: Protocol(loop), host, port, **tls))[1]
        self.proxy = proxy
        authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        link, status = await _ask_proxy(proxy, f"CONNECT {authority} HTTP/1.1\r\nHost: {authority}")
        if not status.startswith("2"):
            link.close()
            raise OSError(f"the proxy answered {status}")
        return (await loop.create_connection(lambda: Protocol(loop), sock=link, **tls))[1]


def proxy_for(url: URL) -> URL | None:
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(f"{url.host_subcomponent}:{url.port}"):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


async def _ask_proxy(proxy: URL, head: str) -> tuple[socket.socket, str]:
    """The connection, and the status that the proxy answered with."""
    if proxy.user:
        pair = base64.b64encode(f"{proxy.user}:{proxy.password or ''}".encode()).decode()
        head += f"\r\nProxy-Authorization: Basic {pair}"
    reader, writer = await asyncio.open_connection(proxy.raw_host, proxy.port)
    try:
        writer.write(f"{head}\r\n\r\n".encode())
        line = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")[0]
        return writer.get_extra_info("socket").dup(), line.decode(errors="replace").partition(" ")[2]
    except (EOFError, asyncio.LimitOverrunError):
        raise OSError("the proxy gave no answer") from None
    finally:
        writer.close()


class Heartbeat:
    """Notices when this process, or the gate that carries its requests, has been suspended."""

    def __init__(self) -> None:
        self._last_gap = float("-inf")
        self._note_beat()

    async def beat(self, connector: Connector) -> None:
        while True:
            await asyncio.sleep(BEAT_S)
            if connector.proxy:
                with suppress(OSError):
                    (await _ask_proxy(connector.proxy, "OPTIONS * HTTP/1.1"))[0].close()
            if self._is_late():
                self._last_gap = time.monotonic()
            self._note_beat()

    def steady_since(self, start: float) -> bool:
        return self._last_gap < start and not self._is_late()

    def _note_beat(self) -> None:
        self._last_beat, self._worked = time.monotonic(), time.process_time()

    def _is_late(self) -> bool:
        """Time spent working does not count. Asking for it is a system call, so that comes last."""
        excess = time.monotonic() - self._last_beat - SUSPENDED_S
        return excess > 0 and excess > time.process_time() - self._worked


class Client:
    def __init__(self, timeout_s: float) -> None:
        # Until a larger block has been freed, glibc maps and unmaps asyncio's 256 KiB buffer for every read.
        bytes(1 << 20)
        self._timeout_s = timeout_s
        self._heartbeat = Heartbeat()
        self._connector = Connector()
        self._beating = asyncio.create_task(self._heartbeat.beat(self._connector))
        self._session = aiohttp.ClientSession(
            connector=self._connector,
            response_class=TimedResponse,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            max_field_size=1 << 16,
        )

    def has_reached(self, url: URL) -> bool:
        return (url.raw_host, url.port) in self._connector.reached

    async def post(self, url: URL, headers: dict[str, str], body: bytes) -> Response:
        start = time.monotonic()
        try:
            async with (
                asyncio.timeout(self._timeout_s),
                self._session.post(url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                received = bytearray()
                while not response.content.at_eof():
                    received += await response.content.readany()
                    if len(received) > MAX_RESPONSE_BYTES:
                        raise Broken(f"the reply is over the limit of {MAX_RESPONSE_BYTES:,} bytes")
        except TimeoutError:
            raise Broken(f"no whole reply within {self._timeout_s:g} s") from None
        except aiohttp.ClientResponseError as error:  # its text would give the URL, which may hold a key
            raise Broken(f"the response is not HTTP: {error.message}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Broken(f"the connection broke: {error}") from None
        assert isinstance(response, TimedResponse)
        kept = {name: response.headers[name] for name in KEPT_HEADERS if name in response.headers}
        if "retry-after" in kept and "date" in response.headers:
            kept["date"] = response.headers["date"]
        seconds = round(response.timer.seconds, 4) if self._heartbeat.steady_since(start) else None
        return Response(response.status, kept, bytes(received), seconds)

    async def close(self) -> None:
        self._beating.cancel()
        await self._session.close()
