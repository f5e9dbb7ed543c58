"""The little of HTTP/1.1 (RFC 9112) that the gate reads."""

import re
from collections.abc import AsyncIterator
from typing import NamedTuple

from ts_run.runtimes.interface import Connection

MAX_HEAD_BYTES = 64 << 10
REQUEST_LINE = re.compile(rb"([A-Z-]+) ([!-~]+) (HTTP/1\.[01])")
AUTHORITY = rb"(?P<host>[\w.-]{1,253}|\[(?i:[\da-f]{0,4}:[\da-f:.]{0,40}[\da-f:])\])(?::(?P<port>\d{0,5}))?"
TUNNEL_TARGET = re.compile(AUTHORITY)
URL = re.compile(rb"(?i:http)://(?:[^/?#]*@)?" + AUTHORITY + rb"(?P<path>[/?][^#]*)?(?:#.*)?")
NO_HOST = "the request names no valid host and port"
HEADER = re.compile(rb"[\w!#$%&'*+.^`|~-]+:[^\r\n\0]*")
CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,15})(;[^\r\n]*)?")
HOP_BY_HOP = {b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade"}


class Malformed(OSError):
    """The message never quotes what was sent, which may hold a secret."""


class Reader:
    """A connection that can be read up to a mark."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._unread = b""

    async def some(self) -> bytes:
        data, self._unread = self._unread, b""
        return data or await self._connection.receive()

    async def until(self, mark: bytes) -> bytes:
        data = b""
        while (at := data.find(mark, 0, MAX_HEAD_BYTES)) < 0:
            if len(data) > MAX_HEAD_BYTES:
                raise Malformed(f"the header is longer than {MAX_HEAD_BYTES >> 10} KiB")
            data += await self._more()
        self._unread = data[at + len(mark) :]
        return data[:at]

    async def exactly(self, count: int) -> AsyncIterator[bytes]:
        while count:
            data = await self._more()
            data, self._unread = data[:count], data[count:]
            count -= len(data)
            yield data

    async def _more(self) -> bytes:
        if not (data := await self.some()):
            raise ConnectionResetError("the connection ended early")
        return data


class Request(NamedTuple):
    """A CONNECT if `path` is None. A `length` of None is a chunked body."""

    host: str
    port: int
    method: bytes = b"CONNECT"
    path: bytes | None = None
    version: bytes = b"HTTP/1.1"
    headers: tuple[bytes, ...] = ()
    length: int | None = 0

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def head(self, proxy_headers: list[bytes] | None) -> bytes:
        """The request for the host itself or, given headers for one, for the next proxy."""
        host = self.authority.encode()
        if self.path is None:
            target, ending = host, []
        else:
            host = host.removesuffix(b":80")
            target = self.path if proxy_headers is None else b"http://" + host + self.path
            ending = [b"Connection: close"]
        first = b" ".join([self.method, target, self.version])
        lines = [first, b"Host: " + host, *self.headers, *(proxy_headers or []), *ending]
        return b"\r\n".join(lines) + b"\r\n\r\n"


def parse(head: bytes) -> Request:
    first, *headers = head.split(b"\r\n")
    if not (line := REQUEST_LINE.fullmatch(first)) or not all(map(HEADER.fullmatch, headers)):
        raise Malformed("this is not an HTTP/1.1 request")
    method, target, version = line.groups()
    tunnel = method == b"CONNECT"
    if not tunnel and not target.lower().startswith(b"http://"):
        raise Malformed("this is a proxy: ask for a whole http:// URL, or use CONNECT for https")
    if not (url := (TUNNEL_TARGET if tunnel else URL).fullmatch(target)):
        raise Malformed(NO_HOST)
    host, port = (
        url["host"].strip(b"[]").rstrip(b".").lower().decode(),
        int(url["port"] or (443 if tunnel else 80)),
    )
    if not host or not 0 < port < 65536:
        raise Malformed(NO_HOST)
    if tunnel:
        return Request(host, port)
    path = b"/" + (url["path"] or b"").removeprefix(b"/")
    kept = tuple(header for header in headers if _name(header) not in {b"host", *HOP_BY_HOP})
    return Request(host, port, method, path, version, kept, _body_length(headers))


def _name(header: bytes) -> bytes:
    return header.partition(b":")[0].lower()


def _body_length(headers: list[bytes]) -> int | None:
    framing = [
        (_name(header), header.partition(b":")[2].strip(b" \t").lower())
        for header in headers
        if _name(header) in (b"content-length", b"transfer-encoding")
    ]
    match framing:
        case []:
            return 0
        case [(b"transfer-encoding", b"chunked")]:
            return None
        case [(b"content-length", length)] if length.isdigit() and len(length) < 19:
            return int(length)
    raise Malformed("the length of the body is ambiguous")


async def body(reader: Reader, length: int | None) -> AsyncIterator[bytes]:
    """One request's body and no more: another proxy would take what follows for a request of its own."""
    if length is not None:
        async for data in reader.exactly(length):
            yield data
        return
    while True:
        if not (line := CHUNK_SIZE.fullmatch(await reader.until(b"\r\n"))):
            raise Malformed("the body is not in chunks")
        if not (size := int(line[1], 16)):
            break
        yield b"%x\r\n" % size
        async for data in reader.exactly(size):
            yield data
        if await reader.until(b"\r\n"):
            raise Malformed("a chunk is longer than it says")
        yield b"\r\n"
    while await reader.until(b"\r\n"):
        pass
    yield b"0\r\n\r\n"


def status_of(head: bytes) -> int:
    if not (line := re.match(rb"HTTP/1\.[01] (\d{3})", head)):
        raise Malformed("the answer is not HTTP")
    return int(line[1])


def closing(head: bytes) -> bytes:
    """A response's head, telling the client not to ask another host over this connection."""
    lines = [line for line in head.split(b"\r\n") if _name(line) not in HOP_BY_HOP]
    return b"\r\n".join([*lines, b"Connection: close"]) + b"\r\n\r\n"


def own_answer(status: str, verdict: str, text: str) -> bytes:
    content = f"ts-run: {text}\n".encode()
    headers = f"X-Touchstone-Gate: {verdict}\r\nContent-Type: text/plain\r\nContent-Length: {len(content)}"
    return f"HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\n\r\n".encode() + content
