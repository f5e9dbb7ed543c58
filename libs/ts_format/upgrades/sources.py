"""ts-sources/1 to ts-sources/2."""

from typing import Any


def upgrade(old: dict[str, Any]) -> dict[str, Any]:
    """Version 2 only adds keys that may be left out."""
    return old | {"format": "ts-sources/2"}
