"""How a witness is reached, and reaches its upstream. Each request carries a secret."""

import ipaddress
import urllib.request
from urllib.parse import urlsplit


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def tunnel_for(url: str) -> str | None:
    """The machine's HTTPS_PROXY, if it applies. Plain HTTP uses no proxy, which could read the secret."""
    parts, proxy = urlsplit(url), urllib.request.getproxies().get("https")
    if not proxy or parts.scheme != "https" or is_loopback(parts.hostname or ""):
        return None
    if urllib.request.proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
