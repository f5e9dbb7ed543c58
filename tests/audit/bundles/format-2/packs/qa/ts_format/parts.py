"""The seeded order of a pack's items, and the part of them that is due. See docs/reference/packs.md."""

import hashlib
import math
from collections.abc import Sequence

from ts_format.records.base import Positive, Record

Listed = tuple[str, str | None]
"""An item's id and its cluster."""


class Part(Record, frozen=True, kw_only=True, omit_defaults=True):
    """The test parameter `part`: a `share` of the groups, or one item from each of the first `items`."""

    order: str
    share: float = 1.0
    items: Positive | None = None


def order_of(root_seed: int, folder: str) -> str:
    """By the folder's name and not the id, so that both sides of a comparison have one order."""
    return f"{root_seed}:{folder}"


def groups_in_order(order: str, items: Sequence[Listed]) -> list[list[int]]:
    """The places of each group's items. A group is a cluster, or an item that is in none."""

    def digest(name: str) -> bytes:
        return hashlib.sha256(f"{order}:{name}".encode()).digest()

    groups: dict[str, list[int]] = {}
    for place, (item_id, cluster) in enumerate(items):
        groups.setdefault(cluster or item_id, []).append(place)
    for places in groups.values():
        if len(places) > 1:
            places.sort(key=lambda place: digest(items[place][0]))
    return [groups[name] for name in sorted(groups, key=digest)]


def due(part: Part, groups: Sequence[Sequence[int]]) -> list[int]:
    """The places of the items that are due, in order."""
    if part.items:
        return [places[0] for places in groups[: part.items]]
    return [place for places in groups[: math.ceil(len(groups) * part.share)] for place in places]


def of_shard(part: Part, items: Sequence[Listed], shard: int, shards: int) -> tuple[set[int], set[int]]:
    """The places of a shard's items, and of those among them that are due.

    They are dealt out in order, so an item stays in its shard as the part grows, and no shard has more to do.
    """
    groups = groups_in_order(part.order, items)
    wanted = due(part, groups)
    others = sorted(set(range(len(items))).difference(wanted))
    dealt = [*wanted, *others] if part.items else [place for places in groups for place in places]
    return set(dealt[shard::shards]), set(wanted[shard::shards])
