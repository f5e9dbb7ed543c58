"""Which hosts are reached without the user's proxy."""

import ipaddress
import os
from contextlib import suppress


def variable(name: str) -> str:
    """Lower case wins."""
    return os.environ.get(name, os.environ.get(name.upper(), "")).strip()


def goes_direct(host: str, port: int) -> bool:
    """NO_PROXY lists names, address ranges or `*`. Loopback is never proxied: it would be the proxy's own."""
    from urllib import request

    entries = variable("no_proxy").replace(",", " ").split()
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        for entry in ["127.0.0.0/8", "::1", *entries]:
            with suppress(ValueError):
                if address in ipaddress.ip_network(entry, strict=False):
                    return True
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    names = ",".join(["localhost", *(entry.removeprefix("*") for entry in entries)])
    return "*" in entries or bool(request.proxy_bypass_environment(authority, {"no": names}))  # type: ignore[attr-defined]
