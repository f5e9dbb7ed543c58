"""From a manifest's `network.egress` to the hosts and ports that the gate allows."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from ts_format.records.lock import Egress
from ts_format.records.plan import System

SCHEME_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
Address = tuple[str, int]


def placeholder(entry: str) -> tuple[str, str] | None:
    """The role and parameter of an entry like `{ROLE.base_url}`."""
    role, dot, parameter = entry[1:-1].rpartition(".")
    return (role, parameter) if entry.startswith("{") and entry.endswith("}") and dot else None


def split(url: str) -> tuple[str, str, int | None] | None:
    """Scheme, host as it goes on the wire, and port."""
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").rstrip("."), parts.port
        host = host if host.isascii() else host.encode("idna").decode()
    except ValueError:
        return None
    return (parts.scheme, host, port) if re.fullmatch(r"[a-z0-9_.:-]+", host) and port != 0 else None


def of_url(value: object) -> Address | None:
    parts = split(value) if isinstance(value, str) else None
    if not parts or parts[0] not in SCHEME_PORTS:
        return None
    return parts[1], parts[2] or SCHEME_PORTS[parts[0]]


def of_entry(entry: str) -> list[Address]:
    """`host` or `host:port`. Empty if it is neither."""
    if any(mark in entry for mark in "/@?#") or not (parts := split(f"//{entry}")):
        return []
    return [(parts[1], port) for port in ([parts[2]] if parts[2] else [80, 443])]


def named_in(value: Any) -> Iterator[Address]:
    """Each host and port that a part of the plan spells out, as a URL or as `host:port`."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from named_in(child)
    elif address := of_url(value):
        yield address
    elif isinstance(value, str) and len(addresses := of_entry(value)) == 1:
        yield addresses[0]


def resolve(entries: list[str], roles: dict[str, System], params: dict[str, Any]) -> list[Egress]:
    """The manifest's entries and the systems' own. An optional role that is not bound opens nothing.

    A system's witness takes the place of its own address, so that no request can go round it.
    """
    own = {address for system in roles.values() for entry in system.egress for address in of_entry(entry)}
    own.update(filter(None, (of_url(system.witness) for system in roles.values())))
    allowed = set(own)
    for entry in entries:
        if not (wanted := placeholder(entry)):
            allowed.update(of_entry(entry))
        elif (
            (bound := roles.get(wanted[0]))
            and not bound.witness
            and (address := of_url(bound.params.get(wanted[1])))
        ):
            allowed.add(address)
    named = own.union(named_in([params, *(system.params for system in roles.values())]))
    return [
        Egress(host=host, port=port, named_by_plan=(host, port) in named) for host, port in sorted(allowed)
    ]
