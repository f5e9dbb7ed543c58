"""Which packs are averaged together: those that evaluate one system."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ts_format.records.lock import Lock
from ts_format.records.sources import Sources

PACK_KEY = "pack"
"""As the key of an average, it means the packs."""


class Subject(NamedTuple):
    """What a pack evaluates, if that is known, and on what. Packs of one `task` ask the same items."""

    system: str | None
    task: str


def subjects_in(lock: Lock) -> dict[str, Subject]:
    """A task goes by the id of the first pack with its code and inputs, unless a system has two such."""
    asks = {pack.id: (pack.pack, *sorted(pin.sha256 for pin in pack.inputs.values())) for pack in lock.packs}
    times = Counter((asks[pack.id], pack.system) for pack in lock.packs)
    unclear = {asked for (asked, _), count in times.items() if count > 1}
    first = {asked: pack_id for pack_id, asked in reversed(asks.items()) if asked not in unclear}
    return {pack.id: Subject(pack.system, first.get(asks[pack.id], pack.id)) for pack in lock.packs}


def imported_subjects(sources: Sources | None) -> dict[str, Subject]:
    """ts-import calls a pack TASK.MODEL, perhaps with the model's name cut to what follows its last `/`."""
    subjects: dict[str, Subject] = {}
    for source in sources.sources if sources else ():
        for model in sorted(source.models, key=len):
            for ending in (f".{model.rpartition('/')[2]}", f".{model}"):
                own = (pack_id for pack_id in source.pack_ids if pack_id.endswith(ending))
                subjects |= {pack_id: Subject(model, pack_id.removesuffix(ending)) for pack_id in own}
    return subjects


def pools(systems: Mapping[str, str | None]) -> dict[str, list[str]]:
    """From each pack's system, the packs of each system that has several, under an id of their own."""
    packs = defaultdict(list)
    for pack_id, system in sorted(systems.items()):
        packs[system].append(pack_id)
    return {
        "all-packs" if system is None or len(packs) == 1 else f"all-of-{system}": own
        for system, own in packs.items()
        if len(own) > 1
    }
