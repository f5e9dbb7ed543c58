"""A pack that was given a part of its items: which of them were due. See attempts.md."""

from __future__ import annotations

from math import ceil

from ..bundle import ITEMS, LOCK, LOOKS, NOT_DUE, Bundle, in_seeded_order
from ..findings import reading, require
from ..pack import Part
from ..records import Attempt, Lock, LockedPack
from ..rows import Table, grouped, read_by_pack


class Listing:
    """All the items that a pack announced, in groups, and those in the seeded order."""

    def __init__(self, plan: str, order: str, entries: Table) -> None:
        self.plan, self.order, self.entries = plan, order, entries
        names = [cluster or item for item, cluster in zip(entries.ids, entries.fields["cluster"])]
        groups = grouped(names, entries.ids)
        self.groups: list[list[str]] = [groups[name] for name in in_seeded_order(self.order, groups)]

    def sample(self, count: int) -> Part:
        return self.part({in_seeded_order(self.order, group)[0] for group in self.groups[:count]}, 1, 1)

    def look(self, share: float, m: float) -> Part:
        due = self.groups[: ceil(len(self.groups) * share)]
        return self.part({item for group in due for item in group}, share, m)

    def part(self, due: set[str], share: float, m: float) -> Part:
        not_due = self.entries.where(item not in due for item in self.entries.ids)
        return Part(self, due, not_due, share, m, self.plan, (self.order, len(self.groups)))


def part_due(bundle: Bundle, lock: Lock, pack: LockedPack, attempts: list[Attempt], entries: Table) -> Part:
    """Of a run that stops early, that of the look which it says is graded. grades/looks.py checks that."""
    bundle.findings.uses("parts", Listing)
    announced = all(f"{a.folder}/output/expected.jsonl" in a.inputs for a in attempts if a.succeeded)
    whole = announced and entries.size and pack.items in (None, entries.size)
    require(whole, ITEMS, f"{pack.id}: it was given a part, and did not list all its items")
    entries.fields["pack_id"] = [pack.id] * entries.size
    listing = Listing(bundle.sha256(LOCK), f"{lock.root_seed}:{pack.pack}", entries)
    if not lock.stop_early:
        return listing.sample(lock.sample or 0)
    with reading(LOOKS):
        graded = bundle.json(LOOKS)["looks"][-1]
        reached = {a.unit for a in attempts if a.succeeded and (a.share or 0) >= graded["share"]}
        for unit in sorted({attempt.unit for attempt in attempts} - reached):
            bundle.findings.contradict(f"runs/{unit}", f"stopped before the look at {graded['share']}")
        return listing.look(graded["share"], max(1, graded["m"]))


def check_not_due(bundle: Bundle, derived: dict[str, Table]) -> None:
    stated = read_by_pack(bundle, NOT_DUE)
    same = derived and list(stated) == list(derived) and all(stated[p].equals(derived[p]) for p in derived)
    bundle.findings.check(same, NOT_DUE, "does not list exactly the items that were not due")
