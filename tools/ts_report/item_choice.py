"""Which rows the page lists: some of every system, group and kind of failure, and some that pass."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest
from typing import NamedTuple, TypeVar
from zlib import crc32

from ts_figures import kinds
from ts_format import layout, rowfile
from ts_format.records.row import DEFAULT_PACK, Row
from ts_items import rows
from ts_items.failing import Failing
from ts_report.evidence import Evidence

T = TypeVar("T")
FAILURES, FOR_EACH_PACK, MOST_FAILURES = 200, 8, 500
FAILURES_TO_A_PASS = 5
LONG_ROW_BYTES = rowfile.CHUNK_BYTES // 8
ROWS_READ = 10_000
"""Of a larger run only a part is decoded, spread evenly, unless failures are too rare to be found so."""


class Chosen(NamedTuple):
    """`failures` counts the failing rows of the whole run. Unless `is_exact`, there may be more."""

    failed: list[Row]
    passed: list[Row]
    failures: int
    is_exact: bool


def choose(evidence: Evidence, failing: Failing) -> Chosen:
    packs = [pack for pack in evidence.estimates.packs if pack.rows]
    quota = min(max(FAILURES, FOR_EACH_PACK * len(packs)), MOST_FAILURES)
    least, most = _failures_by_the_figures(evidence, failing)
    rarest = max((1.25 * quota / len(packs) / count for count in least.values() if count), default=0)
    share = max(ROWS_READ / sum(pack.rows for pack in packs), rarest)
    if evidence.run.size(layout.ITEMS) > LONG_ROW_BYTES * sum(pack.rows for pack in packs):
        share = 1  # few such rows lie whole within a block
    found: dict[bool, dict[tuple[object, ...], list[Row]]] = {
        True: defaultdict(list),
        False: defaultdict(list),
    }
    failures = 0
    for row in chain.from_iterable(rows.merged(evidence.run) if share >= 1 else _part(evidence, share)):
        fails = failing.fails(row)
        failures += fails
        kind = (*failing.names(row), row.error is None) if fails else ()
        alike = found[fails][row.pack_id, kind, *row.stratum.items()]
        if len(alike) < quota:
            alike.append(row)
    failed = _spread(found[True], quota)
    passed = _spread(found[False], quota // FAILURES_TO_A_PASS)
    known = max(failures, least.total())
    return Chosen(failed, passed, failures if share >= 1 else known, share >= 1 or known == most.total())


def _failures_by_the_figures(evidence: Evidence, failing: Failing) -> tuple[Counter[str], Counter[str]]:
    """For each pack, the least and the most. The figures do not say which failures share a row."""
    least = Counter({pack.pack_id: pack.errors for pack in evidence.estimates.packs})
    most = least.copy()
    for each in evidence.estimates.estimates:
        if not each.stratum and each.pack_id in least and not kinds.is_derived(each):
            bad, true = failing.bad_values(each.pack_id).get(each.of), each.k or 0
            wrong = 0 if bad is None or each.k is None else true if bad else each.rows - each.missing - true
            least[each.pack_id] = max(least[each.pack_id], wrong + each.missing)
            most[each.pack_id] += wrong + each.missing
    return least, most


def _part(evidence: Evidence, share: float) -> Iterator[list[Row]]:
    """Some lines of every block, from its first whole one. The audit has read them, so they will decode."""
    with evidence.run.open(layout.ITEMS) as file:
        while block := file.read(rowfile.CHUNK_BYTES):
            start = block.find(b"\n")
            end = block.find(b"\n", start + math.ceil(len(block) * share))
            lines = block[start + 1 : end if end > 0 else block.rfind(b"\n") + 1].split(b"\n")
            yield list(map(rows.DECODE, filter(bytes.strip, lines)))


def _spread(kinds_of_row: dict[tuple[object, ...], list[Row]], quota: int) -> list[Row]:
    """Packs take turns, and within a pack so do the kinds. A kind that shows something new goes first."""
    by_pack: dict[object, tuple[list[list[Row]], list[list[Row]], set[object]]] = {}
    for key in sorted(kinds_of_row, key=lambda key: crc32(ascii(key).encode())):
        new, others, seen = by_pack.setdefault(key[0] or DEFAULT_PACK, ([], [], set()))
        (others if seen.issuperset(key) else new).append(kinds_of_row[key])
        seen.update(key)
    each_pack = (
        _in_turn([*new, *others][:quota])
        for _, (new, others, _) in sorted(by_pack.items(), key=lambda each: str(each[0]))
    )
    return list(islice(_in_turn(each_pack), quota))


def _in_turn(lists: Iterable[Iterable[T]]) -> Iterator[T]:
    return (each for turn in zip_longest(*lists) for each in turn if each is not None)
