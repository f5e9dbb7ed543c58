"""Macro averages over packs. A pool is the packs of one system: averages.md, "Over packs"."""

from __future__ import annotations

from collections.abc import Container, Iterator
from typing import Any

from ..pack import WHOLE, Pack, Part
from ..records import Declared, LockedPack
from ..rows import Table, grouped, present
from .base import Choices, Metric, Name
from .macro import MANIFEST, PLAN, MacroAverage, Terms
from .mean import metrics as mean_metrics


class Pool(Pack):
    """It has no table of its own. Its rows are those of its packs, and an item is a task with an id."""

    def __init__(self, pool_id: str, members: dict[str, Pack]) -> None:
        super().__init__(pool_id, Table())
        packs = members.items()
        self.members, self.ids = members, [(task, item) for task, pack in packs for item in pack.ids]
        self.cells_by_keys = {(): {(): range(len(self.ids))}}
        self.items = sum(pack.items for _, pack in packs)
        self.cluster_of = {(task, item): c for task, pack in packs for item, c in pack.cluster_of.items()}
        not_due, order = Table(), {task: pack.part.order for task, pack in packs}
        not_due.fields["item_id"] = [(task, item) for task, pack in packs for item in pack.part.not_due.ids]
        self.part = next(iter(members.values())).part._replace(not_due=not_due, order=order)

    def of_items(self, items: Container[Any], part: Part = WHOLE) -> Pack:
        kept = {task: {i for i in pack.ids if (task, i) in items} for task, pack in self.members.items()}
        return Pool(self.id, {task: pack.of_items(kept[task]) for task, pack in self.members.items()})


def pools_of(packs: list[Pack]) -> Iterator[Pool]:
    """The packs come in the order of the lock."""
    tasks = tasks_of(packs)
    for system, members in grouped(map(system_of, packs), packs).items():
        if len(members) > 1:
            pool_id = f"all-of-{system}" if system and len(members) < len(packs) else "all-packs"
            yield Pool(pool_id, {tasks[pack.id]: pack for pack in members})


def system_of(pack: Pack) -> str | None:
    if not isinstance(pack.origin, LockedPack):
        return imported_as(pack)[1]
    roles = pack.origin.systems
    return next(iter(roles.values())) if len(roles) == 1 else roles.get("system_under_test")


def imported_as(pack: Pack) -> tuple[str, str | None]:
    """Its task and its model."""
    for source in getattr(pack.origin, "sources", []):
        for model in source["models"] if pack.id in source["pack_ids"] else []:
            for ending in (f".{model}", "." + model.rpartition("/")[2]):
                if pack.id.endswith(ending):
                    return pack.id.removesuffix(ending), model
    return pack.id, None


def tasks_of(packs: list[Pack]) -> dict[str, str]:
    def work(locked: Any) -> object:
        return locked.pack, *sorted(pin.sha256 for pin in locked.inputs.values())

    if not all(isinstance(pack.origin, LockedPack) for pack in packs):
        return {pack.id: imported_as(pack)[0] for pack in packs}
    return {
        pack.id: alike[0].id if len(set(map(system_of, alike))) == len(alike) else pack.id
        for alike in grouped([work(pack.origin) for pack in packs], packs).values()
        for pack in alike
    }


def metrics(pool: Pack, choices: Choices) -> Iterator[Metric]:
    weights = dict(reversed(choices.asked.macro))["pack"]
    packs = {task: pack for task, pack in pool.members.items() if not weights or pack.id in weights}
    means = [mean for pack in packs.values() for mean in mean_metrics(pack, choices)]
    for name, reported in grouped([mean.of for mean in means], means).items():
        first, scales = reported[0], {(mean.kind, mean.bounds) for mean in reported}
        having = [
            task for task, pack in packs.items() if name in (*pack.outcomes, *pack.scores, *pack.declared)
        ]
        left_out = len(packs) - len(having)
        if len(scales) > 1 or not first.bounds.finite or len(having) < 2 or (weights and left_out):
            continue
        directions = set(present(mean.declared.higher_is_better for mean in reported))
        declared = Declared(
            name,
            higher_is_better=directions.pop() if len(directions) == 1 else None,
            depends_on_load=any(mean.declared.depends_on_load for mean in reported),
        )
        pairs = [(task, x) for task, pack in pool.members.items() for x in pack.values(first.figure, name)]
        by_task = {task: weights.get(packs[task].id, 1) for task in having}
        arguments = {"by": "pack", "left_out": left_out} if left_out else {"by": "pack"}
        full_name = Name(f"macro({name} by pack)", "macro", name, first.kind, arguments)
        terms = Terms(PLAN if weights else MANIFEST, by_task)
        yield MacroAverage(pool, full_name, (declared, first.bounds), pairs, terms)
