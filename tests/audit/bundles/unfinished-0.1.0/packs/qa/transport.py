"""HTTP to one endpoint, with a kept-alive connection for each thread."""

import base64
import http.client
import select
import ssl
import threading
import time
import urllib.parse
import urllib.request
from typing import NamedTuple

from common import Fatal

CONNECT_TIMEOUT_S = 15
MAX_RESPONSE_BYTES = 16 << 20


class Unreachable(Exception):
    """No connection could be made, so nothing was sent."""


class Broken(Exception):
    """The request may have arrived, but no whole response came back."""


class Response(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes
    seconds: float


class Transport:
    def __init__(self, base_url: str, key: str | None, timeout_s: float) -> None:
        url = urllib.parse.urlsplit(base_url)
        if url.scheme not in ("http", "https") or not url.hostname:
            raise Fatal(f"base_url must be like https://host/v1, not {base_url!r}")
        self._tls = ssl.create_default_context() if url.scheme == "https" else None
        self._address = (url.hostname, url.port or (443 if self._tls else 80))
        path = url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._target = urllib.parse.quote(path + (f"?{url.query}" if url.query else ""), safe="%/:=&?@+,")
        self.url = f"{url.scheme}://{url.netloc}{path}"
        self._headers = {"Host": url.netloc, "Content-Type": "application/json", "User-Agent": "ts-qa/1.0"}
        if key:
            self._headers["Authorization"] = f"Bearer {key}"
        proxy = (
            None if urllib.request.proxy_bypass(url.netloc) else urllib.request.getproxies().get(url.scheme)
        )
        self._proxy = urllib.parse.urlsplit(proxy if "://" in proxy else f"//{proxy}") if proxy else None
        self._timeout_s = timeout_s
        self._mine = threading.local()
        self.ever_connected = False

    def post(self, body: bytes) -> Response:
        connection = self._connection()
        start = time.monotonic()
        try:
            return self._exchange(connection, body, start)
        except (OSError, http.client.HTTPException, ValueError) as error:
            connection.close()
            if isinstance(error, TimeoutError):
                raise Broken(f"no whole reply within {self._timeout_s:g} s") from None
            raise Broken(f"the connection broke: {error}") from None

    def _exchange(self, connection: http.client.HTTPConnection, body: bytes, start: float) -> Response:
        socket = connection.sock
        socket.settimeout(self._timeout_s)
        connection.request("POST", self._target, body, self._headers)
        received = bytearray()
        with connection.getresponse() as response:
            while not response.isclosed():
                # One deadline covers the whole body: some servers send white space while they stall.
                if (left := start + self._timeout_s - time.monotonic()) <= 0:
                    raise TimeoutError
                socket.settimeout(left)
                if not (chunk := response.read1(1 << 16)):
                    break
                received += chunk
                if len(received) > MAX_RESPONSE_BYTES:
                    raise ValueError(f"the reply is over the limit of {MAX_RESPONSE_BYTES:,} bytes")
            if response.length:
                raise ValueError(f"the last {response.length:,} bytes of the reply never came")
        return Response(response.status, response.headers, bytes(received), time.monotonic() - start)

    def _connection(self) -> http.client.HTTPConnection:
        kept: http.client.HTTPConnection | None = getattr(self._mine, "connection", None)
        if kept and kept.sock:
            # An idle connection becomes readable only when the other end closes it.
            if not select.select([kept.sock], [], [], 0)[0]:
                return kept
            kept.close()
        self._mine.connection = fresh = self._connect()
        return fresh

    def _connect(self) -> http.client.HTTPConnection:
        host, port = (self._proxy.hostname or "", self._proxy.port or 80) if self._proxy else self._address
        connection = (
            http.client.HTTPSConnection(host, port, timeout=CONNECT_TIMEOUT_S, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(host, port, timeout=CONNECT_TIMEOUT_S)
        )
        if self._proxy:
            # Plain HTTP is tunnelled too, or the proxy's refusals could not be told from the endpoint's.
            host, port = self._address
            # Early Python 3.11 leaves the brackets off an IPv6 address. TLS needs the name without them.
            host = f"[{host}]" if ":" in host and not self._tls else host
            connection.set_tunnel(host, port, _credentials(self._proxy))
        try:
            connection.connect()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise Unreachable(str(error).replace("Tunnel connection failed:", "the proxy answered")) from None
        self.ever_connected = True
        return connection


def _credentials(proxy: urllib.parse.SplitResult) -> dict[str, str]:
    if not proxy.username:
        return {}
    pair = urllib.parse.unquote(f"{proxy.username}:{proxy.password or ''}")
    return {"Proxy-Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
