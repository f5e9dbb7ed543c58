"""ts-lock/1 to ts-lock/2."""

from typing import Any


def upgrade(old: dict[str, Any]) -> dict[str, Any]:
    """Version 2 only adds keys. Of those, one was true of a pack before it could be said."""
    for pack in old["packs"]:
        if pack["manifest"]["name"] == "qa":
            for score in pack["manifest"]["scores"]:
                if isinstance(score, dict) and score["name"] == "latency_s":
                    score["depends_on_load"] = True
    return old | {"format": "ts-lock/2"}
