"""How a witness is reached, and reaches its upstream. Each request carries a secret."""

import ipaddress
from urllib.parse import urlsplit

from ts_core import proxies


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def tunnel_for(url: str) -> str | None:
    """The machine's HTTPS_PROXY, if it applies. Plain HTTP uses no proxy, which could read the secret."""
    parts, proxy = urlsplit(url), proxies.variable("https_proxy")
    if not proxy or parts.scheme != "https" or proxies.goes_direct(parts.hostname or "", parts.port or 443):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
