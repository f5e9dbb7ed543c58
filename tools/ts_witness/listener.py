"""The socket, and the limits on connections to it."""

import asyncio
import logging
import signal
from typing import Any

from aiohttp import web

from ts_core import cli, files
from ts_core.problems import Problem, Refusal
from ts_format.records.witness import Started
from ts_format.times import utc_now
from ts_witness.log import CannotRecord, Log, LogClosed
from ts_witness.options import WitnessOptions
from ts_witness.relay import MAX_REQUESTS, Relay, refusal

STRANGER_S = 10
IDLE_S = 120


class Listener(web.Server):
    """A connection is a stranger until it shows the token. Strangers get little time, and give way first."""

    def __init__(self, relay: Relay) -> None:
        super().__init__(self._handle, access_log=None, auto_decompress=False, keepalive_timeout=IDLE_S)
        self._relay = relay
        self._open = 0
        self._strangers: dict[web.RequestHandler, tuple[asyncio.Transport, asyncio.TimerHandle]] = {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        self._open += 1
        self._strangers[handler] = (
            transport,
            asyncio.get_running_loop().call_later(STRANGER_S, transport.abort),
        )
        if self._open > MAX_REQUESTS:
            oldest, (its_transport, _) = next(iter(self._strangers.items()))
            self._forget(oldest)
            its_transport.abort()

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self._open -= 1
        self._forget(handler)

    def _forget(self, handler: web.RequestHandler) -> None:
        if stranger := self._strangers.pop(handler, None):
            stranger[1].cancel()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if not self._relay.admits(request):
            return refusal(401, "the token is missing or wrong")
        self._forget(request.protocol)
        return await self._relay.handle(request)


async def serve(options: WitnessOptions, log: Log) -> None:
    logging.disable()  # aiohttp would quote a malformed request, and a key with it
    files.allow_many_open()
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in cli.STOP_SIGNALS:
        loop.add_signal_handler(signal.Signals(number), stop.set)
    try:
        await log.append(Started(utc=utc_now(), sets=sorted(options.sets), passes=options.passes))
    except LogClosed:
        cli.note(f"ts-witness: {log.path}: is closed; it can be fetched again, and nothing is passed on")
    except CannotRecord:
        raise Refusal(Problem("io", "cannot be written", str(log.path))) from None
    async with Relay(options, log) as relay:
        tls: dict[str, Any] = {"ssl": options.tls, "ssl_handshake_timeout": STRANGER_S} if options.tls else {}
        server = await loop.create_server(Listener(relay), options.host, options.port, backlog=1024, **tls)
        host = f"[{options.host}]" if ":" in options.host else options.host
        address = f"{'https' if options.tls else 'http'}://{host}:{server.sockets[0].getsockname()[1]}"
        print(f"witnessing {options.upstream} at {address}", flush=True)
        await stop.wait()
        server.close()
