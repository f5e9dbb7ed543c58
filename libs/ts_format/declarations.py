"""What is declared of a pack's outcomes and scores: their ranges and directions."""

from ts_format.records.lock import LockedPack
from ts_format.records.manifest import Declaration
from ts_format.records.sources import Sources


def declared(locked: LockedPack | None, sources: Sources | None) -> dict[str, Declaration]:
    """By the pack's manifest, or else by whoever imported the rows."""
    if locked:
        return locked.manifest.declared_outcomes() | locked.manifest.declared_scores()
    return {each.name: each for each in sources.declared} if sources else {}


def ranges(locked: LockedPack | None, sources: Sources | None) -> dict[str, tuple[float, float]]:
    """Of the bounded scores."""
    known = declared(locked, sources).values()
    return {
        each.name: (each.min, each.max) for each in known if each.min is not None and each.max is not None
    }
