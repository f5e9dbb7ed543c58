"""A pack that was given a part of its items: which of them were due. See "Parts" in packs.md."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

from ..rows import grouped


def in_order(order: str, names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: hashlib.sha256(f"{order}:{name}".encode()).digest())


def groups_in_order(order: str, clusters: dict[str, str | None]) -> list[list[str]]:
    """The items of each group. `clusters` has that of every item in the listing."""
    groups = grouped([cluster or item for item, cluster in clusters.items()], clusters)
    return [groups[name] for name in in_order(order, groups)]


def sampled(order: str, clusters: dict[str, str | None], count: int) -> list[str]:
    return [in_order(order, group)[0] for group in groups_in_order(order, clusters)[:count]]
