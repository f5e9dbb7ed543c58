"""All the items of a pack that was given a part to do, and which of them are due."""

from collections.abc import Iterator, Set

from msgspec.structs import asdict

from ts_format import parts
from ts_format.records.row import Expected, NotDue
from ts_run.attempt import recorded
from ts_run.merge.rows import cannot_merge
from ts_run.units import Histories, Run


class Listing:
    """`units` are all of one pack's, and each has succeeded. The pack's own idea of the order is not used."""

    def __init__(self, run: Run, units: Histories) -> None:
        self._pack = pack = units[0][0].pack
        listed: dict[str, Expected] = {}
        attempts = (attempt for _, history in units for attempt in history.counted)
        for chunk in recorded.expected_chunks(run.path, attempts):
            for item in recorded.EXPECTED_ITEMS.decode_lines(chunk):
                listed.setdefault(item.item_id, item)
        if not listed:
            raise cannot_merge(run, pack, "listed no items in any shard")
        if pack.items not in (None, len(listed)):
            fault = f"listed {len(listed):,} items, but the plan says `items: {pack.items}`"
            raise cannot_merge(run, pack, fault)
        self.items = [listed[item_id] for item_id in sorted(listed)]
        order = parts.order_of(run.lock.root_seed, pack.pack)
        self.groups = parts.groups_in_order(order, [(item.item_id, item.cluster) for item in self.items])

    def due(self, part: parts.Part) -> set[str]:
        return {self.items[place].item_id for place in parts.due(part, self.groups)}

    def others(self, due: Set[str]) -> Iterator[NotDue]:
        pack_id = self._pack.id
        return (NotDue(pack_id=pack_id, **asdict(item)) for item in self.items if item.item_id not in due)
