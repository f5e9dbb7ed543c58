"""Which rows a reply that was thrown away could have helped the most."""

import heapq
import zlib
from collections import defaultdict
from collections.abc import Collection

from ts_findings.finding import RowKey, key_of
from ts_format import layout
from ts_format.declarations import declared
from ts_format.reader import Run
from ts_format.records.manifest import Declaration
from ts_format.records.row import Row

Merits = tuple[float, ...]
"""A row's merit in each outcome and bounded score runs from 0 to 1, and is -1 if it is missing."""


def best_rows(run: Run, pack_ids: Collection[str], count: int, besides: Collection[RowKey]) -> set[RowKey]:
    """That many in each pack, for each value. Mostly the same rows are best in all."""
    assert run.lock
    known = {pack.id: declared(pack, None).values() for pack in run.lock.packs if pack.id in pack_ids}
    by_pack: defaultdict[str, defaultdict[Merits, list[RowKey]]] = defaultdict(lambda: defaultdict(list))
    for row in run.lines(layout.ITEMS, Row):
        if (key := key_of(row))[0] in known and key not in besides:
            by_pack[key[0]][tuple([_merit(row, each) for each in known[key[0]]])].append(key)
    return {key for alike in by_pack.values() for key in _best(alike, count)}


def _best(alike: dict[Merits, list[RowKey]], count: int) -> set[RowKey]:
    # Ties go by a hash, since ids are often in the order of their strata.
    tied = {merits: heapq.nlargest(count, keys, key=_scattered) for merits, keys in alike.items()}
    best: set[RowKey] = set()
    for at in range(len(next(iter(alike)))):
        ranked = sorted((m for m in alike if m[at] > 0), key=lambda m: (m[at], sum(m)), reverse=True)
        best.update([key for merits in ranked for key in tied[merits]][:count])
    return best


def _scattered(key: RowKey) -> int:
    return zlib.crc32(repr(key).encode())


def _merit(row: Row, value: Declaration) -> float:
    if (outcome := row.outcome.get(value.name)) is not None:
        share = float(outcome)
    elif (score := row.score.get(value.name)) is not None and value.min is not None and value.max is not None:
        share = (score - value.min) / ((value.max - value.min) or 1)
    else:
        return -1
    return 1 - share if value.higher_is_better is False else share
