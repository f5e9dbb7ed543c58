"""items.jsonl and summaries.jsonl, made again from the attempts. The steps are those of attempts.md."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from ..bundle import ITEMS, Bundle
from ..findings import Json, brief, reading, require
from ..pack import WHOLE, Part
from ..records import Attempt, Lock, LockedPack
from ..rows import Table, Totals, present, read_rows, typed

Places = list[dict[str, int]]
"""For each replicate, where in a table each item has its line."""


class Summary(NamedTuple):
    pack_id: str
    replicate: int
    values: dict[str, float]


def summary_of(bundle: Bundle, attempt: Attempt) -> Summary:
    with reading(name := f"{attempt.folder}/output/result.json"):
        result = bundle.json(name)
        values = dict(zip(result, typed("a value", list(result.values()), {float})))
    return Summary(attempt.pack_id, attempt.replicate, values)


def check_merge(
    bundle: Bundle, lock: Lock, pack: LockedPack, attempts: list[Attempt], stated: Table
) -> tuple[Part, int]:
    """Merge a pack's counted attempts again, and compare. Also counts the rows never reported."""
    bundle.findings.uses("merge", check_merge)
    table, part = Table(), WHOLE
    kept, expected = read_attempts(bundle, pack, attempts, table)
    if lock.stop_early or (lock.sample and pack.manifest.parts):
        from .parts import part_due

        listed = {item: place for entries in reversed(expected) for item, place in entries.items()}
        part = part_due(bundle, lock, pack, attempts, table.at([listed[item] for item in sorted(listed)]))
        count = len(items := [item for item in listed if item in part.due])
    else:
        items = list(dict.fromkeys(table.ids))
        count = pack.items or len(items)
    require(len(items) <= count, ITEMS, f"{pack.id}: the attempts have more items than the plan")
    wanted = count * len(kept)
    require(stated.size == wanted, ITEMS, f"{pack.id} has {stated.size} rows, but the run gives {wanted}")
    items = sorted(items + [f"(unreported {number + 1})" for number in range(count - len(items))])

    unreported = unreported_rows(pack, table, items, kept, expected)
    for index, row in enumerate(unreported, table.size):
        kept[row["replicate"]][row["item_id"]] = index
    table.extend(unreported)
    if not stated.equals(merged := table.at([rows[item] for rows in kept for item in items])):
        compare_rows(bundle, stated, merged)
    return part, len(unreported)


def read_attempts(
    bundle: Bundle, pack: LockedPack, attempts: list[Attempt], table: Table
) -> tuple[Places, Places]:
    """Fill the table. Returns the row that is kept for each item, and its expected entry."""
    kept: Places = [{} for _ in pack.seeds]
    expected: Places = [{} for _ in pack.seeds]
    ids, errors = table.ids, table.errors
    unit_starts: dict[str, int] = {}
    for attempt in (attempt for attempt in attempts if attempt.counted):
        rows, unit_start = kept[attempt.replicate], unit_starts.setdefault(attempt.unit, table.size)
        for index in read_stamped_rows(bundle, pack, attempt, table):
            if (earlier := rows.setdefault(ids[index], index)) != index:
                require(earlier >= unit_start, attempt.folder, f"{ids[index]} is in two shards")
                rows[ids[index]] = earlier if errors[earlier] is None else index
        for index in read_output(bundle, attempt, "expected.jsonl", table):
            expected[attempt.replicate].setdefault(ids[index], index)
    return kept, expected


def read_output(bundle: Bundle, attempt: Attempt, file: str, table: Table) -> range:
    """Add the lines of one of an attempt's files to the table, and say where they are."""
    start, name = table.size, f"{attempt.folder}/output/{file}"
    if name in bundle.names:
        read_rows(bundle, name, table.extend, torn=not attempt.succeeded)
    return range(start, table.size)


def read_stamped_rows(bundle: Bundle, pack: LockedPack, attempt: Attempt, table: Table) -> range:
    """Add an attempt's rows to the table, with their pack, their replicate and the place of their trace."""
    rows, folder = read_output(bundle, attempt, ITEMS, table), attempt.folder
    name, start = f"{folder}/output/{ITEMS}", rows.start
    stated = Totals(attempt.rows, attempt.errors, attempt.cost)
    bundle.findings.compare(f"{folder}/attempt.json", "", stated, table.totals(start), "its rows")
    require(len(set(table.ids[start:])) == len(rows), name, "has an item twice")
    for field, own in ("pack_id", attempt.pack_id), ("replicate", attempt.replicate):
        require(set(table.fields[field][start:]) <= {None, own}, name, f"has another unit's {field}")
        table.fields[field][start:] = [own] * len(rows)

    @cache
    def in_bundle(trace: str) -> str:
        path = folder + posixpath.normpath(posixpath.join("/output", trace))
        there = path in bundle.names and path.startswith(f"{folder}/output/")
        require(there, name, f"refers to the trace {trace}, which is missing")
        return path

    traces = table.fields["trace_ref"]
    traces[start:] = [None if trace is None or pack.private else in_bundle(trace) for trace in traces[start:]]
    return rows


def unreported_rows(
    pack: LockedPack, table: Table, items: list[str], kept: Places, expected: Places
) -> list[Json]:
    def described(places: Iterable[int | None]) -> Json:
        """The first stratum, cluster and target of each label that any of these lines gives."""
        found: Json = {}
        for row in map(table.row, reversed(present(places))):
            targets = {name: {"target": target} for name, (target, _) in row["label"].items()}
            found |= {field: row[field] for field in ("stratum", "cluster") if row[field]}
            found["label"] = found.get("label", {}) | targets
        return found

    def place(replicate: int, item: str) -> int | None:
        return kept[replicate].get(item, expected[replicate].get(item))

    @cache
    def in_any_replicate(item: str) -> Json:
        return described(place(replicate, item) for replicate in range(len(kept)))

    def unreported(replicate: int, item: str) -> Json:
        any_line, own = in_any_replicate(item), described([place(replicate, item)])
        row = {"item_id": item, "pack_id": pack.id, "replicate": replicate, "error": "not reported"}
        return row | any_line | own | {"label": any_line.get("label", {}) | own.get("label", {})}

    return [unreported(r, item) for r, rows in enumerate(kept) for item in items if item not in rows]


def compare_rows(bundle: Bundle, stated: Table, derived: Table) -> None:
    for index in range(stated.size):
        says, gives = stated.row(index), derived.row(index)
        if field := next((field for field in gives if says[field] != gives[field]), None):
            where = f"{gives['pack_id']}, replicate {gives['replicate']}, item {gives['item_id']}: {field}"
            message = f"{where} is {brief(says[field])}, but from runs/ it is {brief(gives[field])}"
            bundle.findings.contradict(ITEMS, message)
