"""One request: record it, pass it on, record the reply, and only then hand the reply back."""

import asyncio
import base64
import hmac
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, Self

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from ts_core import cli
from ts_core.problems import Refusal
from ts_core.secrets import Blanker
from ts_format import witness, witness_route
from ts_format.records.witness import Answered, Asked, Failed
from ts_format.times import utc_now
from ts_witness.log import CannotRecord, Log, LogClosed
from ts_witness.options import WitnessOptions

MAX_REQUESTS = 4096
MAX_REQUEST_BYTES, MAX_REPLY_BYTES, MAX_HELD_BYTES = 64 << 20, 16 << 20, 1 << 30
CONNECT_S, TRANSFER_S, REPLY_S = 15, 300, 3600
RETURNED_HEADERS = ("content-type", "date", "location", "retry-after", "retry-after-ms", "x-should-retry")


class Refused(Exception):
    """A status and a message. The message never quotes a request or a reply."""


class Reply(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


def refusal(status: int, message: str) -> web.Response:
    """It lacks LINE_HEADER, by which a client tells it from the upstream's replies."""
    response = web.Response(status=status, text=message)
    response.force_close()
    return response


class Relay:
    def __init__(self, options: WitnessOptions, log: Log) -> None:
        self._options, self._log = options, log
        self._origin = str(URL(options.upstream).origin())
        self._path = witness.target(options.upstream)
        self._keys = Blanker.of(options.keys)
        self._held: dict[int, int] = {}
        self._held_bytes = 0
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=REPLY_S, sock_connect=CONNECT_S),
            proxy=witness_route.tunnel_for(options.upstream),
            max_field_size=1 << 16,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    def admits(self, request: web.BaseRequest) -> bool:
        shown = request.headers.get(witness.TOKEN_HEADER, "").encode(errors="replace")
        return hmac.compare_digest(shown, self._options.token.encode())

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            intent = self._intent(request)
            if request.raw_path == witness.CLOSE_PATH:
                return await self._hand_over_log(request)
            with self._room(request):
                return await self._relay(request, intent)
        except Refused as refused:
            return refusal(*refused.args)
        except LogClosed:
            return refusal(410, "its log has been closed and signed, so it passes nothing on")
        except CannotRecord:
            return refusal(503, "it cannot write its log")

    async def _relay(self, request: web.BaseRequest, intent: witness.Intent) -> web.StreamResponse:
        target = self._checked_target(request, intent)
        if not re.fullmatch("[0-9a-f]{0,64}", purpose := request.headers.get(witness.PURPOSE_HEADER, "")):
            raise Refused(400, f"it cannot read the header {witness.PURPOSE_HEADER}")
        body = await self._checked_body(request)
        sha256 = witness.request_hash(request.raw_path, purpose, body)
        line = await self._log.append(Asked(utc=utc_now(), request=sha256))
        try:
            reply = self._without_keys(await self._ask_upstream(request, target, body))
        except Refused:
            await self._log.append(Failed(line=line))
            raise
        # A client that has gone by now gets nothing. One that goes later counts as having had it all.
        transport, sha256 = request.transport, witness.reply_hash(reply.body)
        is_there = transport is not None and not transport.is_closing()
        await self._log.append(Answered(line=line, status=reply.status, reply=sha256, delivered=is_there))
        if not is_there:
            raise Refused(408, "the client has gone")
        headers = reply.headers | {witness.LINE_HEADER: str(line)}
        response = web.Response(status=reply.status, headers=headers, body=reply.body)
        with _cut_off_if_stalled(request):
            async with asyncio.timeout(TRANSFER_S):
                await response.prepare(request)
                await response.write_eof()
        return response

    def _intent(self, request: web.BaseRequest) -> witness.Intent:
        if request.method != "POST":
            raise Refused(405, "it takes only POST")
        try:
            intent = msgspec.json.decode(
                request.headers.get(witness.INTENT_HEADER, "{}"), type=witness.Intent
            )
        except ValueError:
            raise Refused(400, f"it cannot read the header {witness.INTENT_HEADER}") from None
        if intent.plan_sha256 not in ("", self._options.plan_sha256):
            raise Refused(421, f"its log is for another plan, {self._options.plan_sha256}")
        return intent

    def _checked_target(self, request: web.BaseRequest, intent: witness.Intent) -> str:
        options, sent = self._options, request.raw_path
        target = witness.with_secrets(sent, intent.secrets)
        is_meant = not intent.url or (
            witness.covers(options.upstream, intent.url) and witness.target(intent.url) == sent
        )
        if not (is_meant and re.fullmatch(r'/[!"$-~]*', sent) and witness.is_under(target, self._path)):
            raise Refused(421, f"it passes requests only to {options.upstream}, with their paths unchanged")
        for name in intent.headers:
            if name not in options.passes and name not in options.sets:
                raise Refused(400, f"it would drop the header {name}; its operator can add --pass-header")
        return target

    async def _checked_body(self, request: web.BaseRequest) -> bytes:
        if "content-encoding" in request.headers:
            raise Refused(415, "it takes no compressed request")
        too_large = Refused(413, f"the request is over the limit of {MAX_REQUEST_BYTES >> 20} MiB")
        if (request.content_length or 0) > MAX_REQUEST_BYTES:
            raise too_large
        try:
            async with asyncio.timeout(TRANSFER_S):
                body = await self._read(request, request.content, MAX_REQUEST_BYTES)
        except (OSError, web.RequestPayloadError):
            raise Refused(408, f"the request did not arrive whole within {TRANSFER_S} s") from None
        if body is None:
            raise too_large
        _refuse_repeated_keys(body)
        return body

    async def _ask_upstream(self, request: web.BaseRequest, target: str, body: bytes) -> Reply:
        passed = {name: request.headers[name] for name in self._options.passes if name in request.headers}
        url, headers = URL(self._origin + target, encoded=True), passed | self._options.sets
        try:
            async with self._session.post(url, data=body, headers=headers, allow_redirects=False) as response:
                received = await self._read(request, response.content, MAX_REPLY_BYTES)
        except aiohttp.ClientConnectorError as error:
            raise Refused(503, f"it cannot reach its upstream: {error.os_error}") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:  # its text may give the URL, and a key
            raise Refused(502, f"its upstream gave no whole reply ({type(error).__name__})") from None
        if received is None:
            raise Refused(502, f"the reply is over the limit of {MAX_REPLY_BYTES >> 20} MiB")
        kept = {name: response.headers[name] for name in RETURNED_HEADERS if name in response.headers}
        return Reply(response.status, {k: v for k, v in kept.items() if re.fullmatch("[ -~]*", v)}, received)

    def _without_keys(self, reply: Reply) -> Reply:
        """Providers quote a key that they reject. The log records what the client is given instead."""
        if not self._options.keys:
            return reply
        unescaped = re.sub(rb"\\u00([2-7][0-9a-fA-F])", lambda found: bytes([int(found[1], 16)]), reply.body)
        if not any(map(self._keys.finds, [reply.body, unescaped, str(reply.headers).encode()])):
            return reply
        body = b'{"error":{"message":"the witness withheld this reply, since it holds the operator\'s key"}}'
        return Reply(reply.status if reply.status >= 300 else 422, {"content-type": "application/json"}, body)

    async def _hand_over_log(self, request: web.BaseRequest) -> web.StreamResponse:
        try:
            signature = await self._log.close()
        except (Refusal, OSError) as error:
            cli.note(f"ts-witness: {error}")
            raise Refused(503, "it cannot sign its log; its operator has been told why") from None
        response = web.StreamResponse(
            headers={witness.SIGNATURE_HEADER: base64.b64encode(signature).decode()}
        )
        response.content_length = self._log.path.stat().st_size
        with _cut_off_if_stalled(request), self._log.path.open("rb") as file:
            await response.prepare(request)
            while block := file.read(1 << 20):
                await asyncio.wait_for(response.write(block), TRANSFER_S)
        return response

    @contextmanager
    def _room(self, request: web.BaseRequest) -> Iterator[None]:
        """Requests outlive clients that hang up, so the limit on connections does not bound them."""
        if len(self._held) >= MAX_REQUESTS:
            raise Refused(503, f"it has {MAX_REQUESTS:,} requests under way, which is its limit")
        self._held[id(request)] = 0
        try:
            yield
        finally:
            self._held_bytes -= self._held.pop(id(request))

    async def _read(self, request: web.BaseRequest, stream: aiohttp.StreamReader, limit: int) -> bytes | None:
        """None past the limit. The bytes count against MAX_HELD_BYTES until the request is over."""
        data = bytearray()
        while not stream.at_eof():
            data += (block := await stream.readany())
            self._held[id(request)] += len(block)
            self._held_bytes += len(block)
            if len(data) > limit:
                return None
            if self._held_bytes > MAX_HELD_BYTES:
                raise Refused(503, f"it has {MAX_HELD_BYTES >> 20:,} MiB under way, which is its limit")
        return bytes(data)


@contextmanager
def _cut_off_if_stalled(request: web.BaseRequest) -> Iterator[None]:
    try:
        yield
    except OSError:
        if request.transport:
            request.transport.abort()


def _refuse_repeated_keys(body: bytes) -> None:
    """It reads as leniently as any upstream might, so that nothing odd ends the search early."""

    def check(pairs: list[tuple[str, Any]]) -> None:
        if len(dict(pairs)) < len(pairs):
            raise Refused(400, "the request repeats a key, so it could be read in two ways")

    try:
        with suppress(ValueError):
            text = body.decode(json.detect_encoding(body), errors="replace")
            json.loads(text, object_pairs_hook=check, parse_int=len, strict=False)
    except RecursionError:
        raise Refused(400, "the request is nested too deeply to be searched for a repeated key") from None
