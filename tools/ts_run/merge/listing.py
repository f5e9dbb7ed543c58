"""All the items of a pack that was given a part to do, and which of them are due."""

from collections.abc import Set

from ts_format import layout, parts
from ts_format.records.row import Expected
from ts_run.attempt import stored_rows
from ts_run.merge.rows import cannot_merge
from ts_run.units import FrozenRun, Histories


class Listing:
    """`units` are all of one pack's, and each has succeeded. The pack's own idea of the order is not used."""

    _latest: dict[str, tuple[set[str | None], "Listing"]] = {}

    @classmethod
    def of(cls, run: FrozenRun, units: Histories) -> "Listing":
        """Every look has the same listing, and putting it in order takes longer than the look."""
        attempts = (attempt for _, history in units for attempt in history.counted)
        lists = {
            attempt.inputs.get(stored_rows.output_name(attempt, layout.EXPECTED)) for attempt in attempts
        }
        pack_id = units[0][0].pack.id
        if pack_id not in cls._latest or cls._latest[pack_id][0] != lists:
            cls._latest[pack_id] = lists, cls(run, units)
        return cls._latest[pack_id][1]

    def __init__(self, run: FrozenRun, units: Histories) -> None:
        self.pack = pack = units[0][0].pack
        listed: dict[str, Expected] = {}
        attempts = (attempt for _, history in units for attempt in history.counted)
        for chunk in stored_rows.expected_chunks(run.path, attempts):
            for item in stored_rows.EXPECTED_ITEMS.decode_lines(chunk):
                listed.setdefault(item.item_id, item)
        if not listed:
            raise cannot_merge(run, pack, "listed no items in any shard")
        if pack.items not in (None, len(listed)):
            fault = f"listed {len(listed):,} items, but the plan says `items: {pack.items}`"
            raise cannot_merge(run, pack, fault)
        self.items = [listed[item_id] for item_id in sorted(listed)]
        self._due_at: dict[float, set[str]] = {}
        self._order = parts.order_of(run.lock.root_seed, pack.pack)
        self.groups = parts.groups_in_order(self._order, [(it.item_id, it.cluster) for it in self.items])

    def due(self, part: parts.Part) -> set[str]:
        return {self.items[place].item_id for place in parts.due(part, self.groups)}

    def due_at(self, share: float) -> set[str]:
        if share not in self._due_at:
            self._due_at[share] = self.due(parts.Part(order=self._order, share=share))
        return self._due_at[share]

    def others(self, due: Set[str]) -> list[Expected]:
        return [item for item in self.items if item.item_id not in due]
