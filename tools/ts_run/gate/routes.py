"""How the gate reaches a host: at addresses that it resolved itself, or through the user's own proxy."""

import asyncio
import base64
import ipaddress
import os
import socket
import ssl
import time
from contextlib import ExitStack, suppress
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from ts_core import proxies
from ts_run.gate.connections import SocketConnection, TlsConnection
from ts_run.gate.proxy_requests import Request
from ts_run.runtimes.interface import Connection

DIAL_SECONDS = 15
ROUTE_SECONDS = 30
NAT64 = ipaddress.ip_network("64:ff9b::/96")

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Proxy(NamedTuple):
    host: str
    port: int
    tls: ssl.SSLContext | None
    headers: list[bytes]


class Route(NamedTuple):
    """A `proxy` is dialled in place of the addresses. `refusal` forbids a route; `error` breaks it."""

    addresses: list[str]
    proxy: Proxy | None = None
    refusal: str | None = None
    error: str | None = None


class Router:
    def __init__(self, authorities: bytes = b"") -> None:
        """`authorities` are certificates that an https:// proxy may be signed by, besides the usual ones."""
        self._authorities = authorities
        self._routes: dict[tuple[str, str, bool], tuple[float, asyncio.Task[Route]]] = {}

    async def route(self, request: Request, may_be_private: bool) -> Route:
        """One lookup serves every connection for a while, however many ask at once."""
        # Some clients tunnel plain HTTP too.
        scheme = "https" if request.path is None and request.port != 80 else "http"
        key = (scheme, request.authority, may_be_private)
        if key not in self._routes or self._routes[key][0] < time.monotonic():
            lookup = asyncio.create_task(_find(scheme, request, may_be_private, self._authorities))
            self._routes[key] = (time.monotonic() + ROUTE_SECONDS, lookup)
        route = await asyncio.shield(self._routes[key][1])
        if route.error:
            self._routes.pop(key, None)
        return route


async def _find(scheme: str, request: Request, may_be_private: bool, authorities: bytes) -> Route:
    try:
        proxy = _proxy_for(scheme, request, authorities)
    except ValueError:
        return Route([], error=f"{scheme.upper()}_PROXY is not an http:// or https:// URL")
    if proxy and may_be_private:
        return Route([], proxy)
    try:
        addresses = await _resolve(request.host)
    except OSError:
        # Behind a proxy, outside names often resolve only there.
        return Route([], proxy, error=None if proxy else "the name does not resolve")
    usable = [text for text in addresses if may_be_private or is_public(ipaddress.ip_address(text))]
    if not usable or (proxy and usable != addresses):
        return Route([], refusal="it is a private address, and the plan does not name it")
    return Route(usable, proxy)


def is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        if address in NAT64:
            return is_public(ipaddress.IPv4Address(address.packed[-4:]))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def _proxy_for(scheme: str, request: Request, authorities: bytes) -> Proxy | None:
    url = proxies.variable(f"{scheme}_proxy") or proxies.variable("all_proxy")
    if not url or proxies.goes_direct(request.host, request.port):
        return None
    parts = urlsplit(url if "://" in url else f"http://{url}")
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError
    headers = []
    if parts.username is not None:
        credentials = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers.append(b"Proxy-Authorization: Basic " + base64.b64encode(credentials))
    tls = ssl.create_default_context() if parts.scheme == "https" else None
    if tls and authorities:
        with suppress(ssl.SSLError):  # the handshake then says what is wrong
            tls.load_verify_locations(cadata=authorities.decode())
    return Proxy(parts.hostname, parts.port or (443 if tls else 80), tls, headers)


async def dial(route: Route, port: int) -> Connection:
    if route.error:
        raise OSError(route.error)
    if not (proxy := route.proxy):
        return await _first_to_answer(route.addresses, port)
    try:
        if not proxy.tls:
            return await _first_to_answer(await _resolve(proxy.host), proxy.port)
        async with asyncio.timeout(DIAL_SECONDS):
            return TlsConnection(*await asyncio.open_connection(proxy.host, proxy.port, ssl=proxy.tls))
    except OSError as error:
        raise OSError(f"your proxy: {describe(error)}") from None


async def _resolve(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def _first_to_answer(addresses: list[str], port: int) -> Connection:
    failure = OSError()
    for address in list(addresses):
        try:
            with ExitStack() as unless_connected:
                family = socket.AF_INET6 if ":" in address else socket.AF_INET
                dialled = unless_connected.enter_context(socket.socket(family))
                connection = SocketConnection(dialled)
                async with asyncio.timeout(DIAL_SECONDS):
                    await asyncio.get_running_loop().sock_connect(dialled, (address, port))
                unless_connected.pop_all()
        except OSError as error:
            failure = error
        else:
            # Try this one first next time, or a dead IPv6 route would delay every connection.
            addresses.sort(key=address.__ne__)
            return connection
    raise failure


def describe(error: OSError) -> str:
    """The cause alone: asyncio's own text has addresses of the operator's network."""
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, socket.gaierror):
        return "the name does not resolve"
    if str(error).startswith("Multiple exceptions"):
        return "none of its addresses answers"
    return os.strerror(error.errno).lower() if error.errno else str(error)
