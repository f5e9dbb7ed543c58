#!/usr/bin/env python3
"""usage: ts-recompute [--prior RUN] [--json] RUN

Derive everything in RUN again: the pins from the plan, the rows from the attempts, the figures from
the rows and the grades from the card. Name each contradiction, and say what could not be checked.
Exit 0 if there is no contradiction, 1 if there is, 2 for bad usage.

      --prior RUN  the earlier bundle that the grades were compared with
      --json       print the result as one JSON object

This file needs only Python 3.9, and can be copied anywhere and run alone. It uses no network and
writes nothing. Whether these are the files that were sealed is a question for ts-verify.

example: ts-verify run-004 && ts-recompute run-004
"""

# This is a second implementation, written from the pages in docs/reference.
# It shares no code with the tools that it checks, on purpose. Start at `recompute`, near the end.
#   Parts 1 to 3 follow format.md:        reading and comparing, rows, the plan and the run
#   Parts 4 and 5 follow methods.md:      formulas, figures
#   Parts 6 to 8 follow score-cards.md:   what an indicator reads, expressions, grades

from __future__ import annotations

import ast
import gc
import hashlib
import json
import math
import os
import posixpath
import re
import signal
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache, reduce
from math import fsum, hypot, inf, sqrt
from statistics import NormalDist, stdev
from typing import Any, NamedTuple, NoReturn

VERSION = "0.2.0"
LOCK, PLAN_HASH, CARD, AUDIT = "plan.lock.json", "PLAN.sha256", "score_card.json", "audit.json"
ITEMS, SUMMARIES, SOURCES = "items.jsonl", "summaries.jsonl", "sources.json"
LEDGER, ENVIRONMENT, MANIFEST = "ledger/RUNLOG.jsonl", "environment.json", "MANIFEST.json"
ESTIMATES, SCORECARD = "estimates.json", "scorecard.json"

TOLERANCE = 1e-9
MAX_DOCUMENT_BYTES, MAX_LINE_BYTES = 1 << 30, 8 << 20
MAX_COLUMNS, MAX_EXPRESSION, MAX_SHOWN = 5000, 100_000, 20
WRONG_SHAPE = (ValueError, TypeError, AttributeError, IndexError, ArithmeticError, RecursionError)

Json = Any
ABSENT: Any = ...
"""The value of a name that a row or a record lacks. None is that of a name that it gives as null."""


# 1. Reading and comparing


class Contradiction(Exception):
    """One after which nothing that depends on its file can be checked. The file, then the message."""


def require(condition: object, path: str, otherwise: str) -> None:
    if not condition:
        raise Contradiction(path, otherwise)


@contextmanager
def reading(path: str) -> Iterator[None]:
    """A file of the wrong shape trips the code that reads it. That is a failure, and never a pass."""
    try:
        yield
    except OSError as error:
        raise Contradiction(path, f"cannot be read: {error.strerror}") from None
    except KeyError as error:
        raise Contradiction(path, f"is not understood: {error} is absent or unknown") from None
    except WRONG_SHAPE as error:
        raise Contradiction(path, f"is not understood: {error}") from None


def not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def no_repeats(pairs: list[tuple[str, Json]]) -> Json:
    """Readers disagree on which of two equal keys counts, so a forger could show each its own number."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a JSON key is repeated")
    return members


def parse(text: bytes) -> Json:
    return json.loads(text.decode("utf-8-sig"), object_pairs_hook=no_repeats, parse_constant=not_json)


def canonical_hash(value: Json) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()


def brief(value: Json) -> str:
    text = "absent" if value is ABSENT else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 120 else text[:117] + "..."


def only(record: Json, keys: Iterable[str]) -> Json:
    return {key: record[key] for key in keys}


class Bundle:
    """A folder's plain files, and what has been found out about them. Nothing else is ever opened."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files: dict[str, str] = {}
        self.hashed: dict[str, str] = {}
        self.problems: list[tuple[str, str]] = []
        self.unchecked: list[str] = []
        self.checked: Counter[str] = Counter()

    def list_files(self, directory: str, prefix: str = "") -> None:
        with reading(prefix or "."):
            for entry in list(os.scandir(directory)):
                name = prefix + os.fsencode(entry.name).decode()
                if entry.is_dir(follow_symlinks=False):
                    self.list_files(entry.path, name + "/")
                else:
                    require(entry.is_file(follow_symlinks=False), name, "is not a plain file")
                    self.files[name] = entry.path

    def path(self, name: str) -> str:
        require(name in self.files, name, "is missing")
        return self.files[name]

    def content(self, name: str) -> bytes:
        with reading(name), open(self.path(name), "rb") as file:
            require(os.path.getsize(file.name) <= MAX_DOCUMENT_BYTES, name, "is larger than 1 GiB")
            return file.read()

    def document(self, name: str, format_name: str | None = None) -> Json:
        with reading(name):
            document = parse(self.content(name))
            known = document.get("format") == format_name or not format_name
            require(known, name, f"is not in the format {format_name}, so this tool cannot check it")
            return document

    def lines(self, name: str) -> list[Json]:
        with reading(name):
            return [parse(line) for line in self.content(name).splitlines()]

    def sha256(self, name: str) -> str:
        if name not in self.hashed:
            digest = hashlib.sha256()
            with reading(name), open(self.path(name), "rb") as file:
                while block := file.read(1 << 18):
                    digest.update(block)
            self.hashed[name] = digest.hexdigest()
        return self.hashed[name]

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.sha256(name) for name in names if name in self.files}

    def measure(self, name: str) -> Json:
        return {"sha256": self.sha256(name), "size": os.path.getsize(self.files[name])}

    def folder_pin(self, prefix: str, but: str = "") -> Json:
        names = [name for name in self.files if name.startswith(prefix) and name != but]
        names.sort(key=lambda name: name.split("/"))
        listed = [{"path": name.removeprefix(prefix), **self.measure(name)} for name in names]
        return {"kind": "folder", "sha256": canonical_hash(listed), "size": sum(f["size"] for f in listed)}

    def contradict(self, path: str, message: str) -> None:
        self.problems.append((path, message))

    def check(self, condition: object, path: str, otherwise: str) -> None:
        """Like `require`, for a contradiction after which checking can go on."""
        if not condition:
            self.contradict(path, otherwise)

    def understand(self, path: str, record: Json, keys: str) -> None:
        odd = record.keys() ^ set(keys.split())
        self.check(not odd, path, f"is not understood: it has or lacks {', '.join(sorted(odd))}")

    def compare(self, path: str, what: str, stated: Json, derived: Json, source: str) -> None:
        """Record every place where what `path` states is not what `source` gives."""
        for place, says, gives in disagreements(stated, derived, ""):
            subject = ": ".join(filter(None, [what, place.lstrip(".")]))
            self.contradict(path, f"{subject} is {brief(says)}, but from {source} it is {brief(gives)}")


def disagreements(stated: Json, derived: Json, place: str, scale: float = 1) -> Iterator[Json]:
    if isinstance(stated, dict) and isinstance(derived, dict):
        for key in derived | stated:
            # The terms of a sum of cubes cancel, so its rounding goes by their size and not its own.
            scale = derived.get("squares", 1) ** 1.5 if (place, key) == (".parameters", "cubes") else 1
            says, gives = stated.get(key, ABSENT), derived.get(key, ABSENT)
            yield from disagreements(says, gives, f"{place}.{key}", scale)
    elif isinstance(stated, list) and isinstance(derived, list) and len(stated) == len(derived):
        for index, (says, gives) in enumerate(zip(stated, derived)):
            yield from disagreements(says, gives, f"{place}[{index}]")
    elif type(stated) in (int, float) and type(derived) is float:
        if not abs(stated - derived) <= TOLERANCE * max(1, scale, abs(derived)) < inf:
            yield place, stated, derived
    elif stated != derived or isinstance(stated, bool) != isinstance(derived, bool):
        yield place, stated, derived


# 2. Rows

UNSET, NULL = "(unset)", type(None)
TEXT: set[type] = {str, NULL}
NUMBER: set[type] = {float, NULL}
FIELDS: dict[str, set[type]] = {"item_id": {str}, "replicate": {int, NULL}, "confidence": NUMBER}
FIELDS |= {"pack_id": TEXT, "cluster": TEXT, "trace_ref": TEXT, "error": TEXT}
MAPS: dict[str, set[type]] = {"stratum": {str}, "outcome": {bool, NULL}, "score": NUMBER, "cost": {float}}


class Table:
    """Rows kept as columns, so that millions fit: one for each field, and one for each name in each map."""

    def __init__(self) -> None:
        self.size = 0
        self.fields: dict[str, list[Any]] = {field: [] for field in FIELDS}
        self.maps: dict[str, dict[str, list[Any]]] = {field: {} for field in MAPS}

    def extend(self, rows: list[Json]) -> None:
        if unknown := set().union(*rows) - FIELDS.keys() - MAPS.keys():
            raise ValueError(f"unknown field {min(unknown)!r}")
        for field, types in FIELDS.items():
            self.fields[field] += typed(field, [row.get(field) for row in rows], types)
        for field, types in MAPS.items():
            maps, columns = typed(field, [row.get(field, {}) for row in rows], {dict}), self.maps[field]
            for name in set().union(*maps) - columns.keys():
                if len(columns) == MAX_COLUMNS:
                    raise ValueError(f"more than {MAX_COLUMNS} names under {field}")
                columns[name] = [ABSENT] * self.size
            for name, column in columns.items():
                column += typed(f"{field}.{name}", [m.get(name, ABSENT) for m in maps], types)
        self.size += len(rows)

    def column(self, field: str, name: str) -> list[Any]:
        return self.maps[field].get(name) or [ABSENT] * self.size

    def row(self, index: int) -> Json:
        row = {field: column[index] for field, column in self.fields.items()}
        for field, columns in self.maps.items():
            row[field] = {name: c[index] for name, c in columns.items() if c[index] is not ABSENT}
        return row

    def keep(self, indexes: list[int]) -> None:
        self.size = len(indexes)
        for columns in [self.fields, *self.maps.values()]:
            for name in columns:
                columns[name] = pick(columns[name], indexes)

    def totals(self, start: int = 0) -> Json:
        spent = {name: present(column[start:]) for name, column in self.maps["cost"].items()}
        cost = {name: fsum(amounts) for name, amounts in spent.items() if amounts}
        return {"rows": self.size - start, "errors": len(present(self.fields["error"][start:])), "cost": cost}


def typed(field: str, values: list[Any], types: set[type]) -> list[Any]:
    """The values, if they have these types. A whole number will do for a float, and is rounded to one."""
    found = set(map(type, values)) - {type(ABSENT)}
    if float in types and int in found:
        return typed(field, [float(value) if type(value) is int else value for value in values], types)
    if not found <= types:
        raise ValueError(f"{field} is absent or has the wrong type")
    if float in found and (inf in values or -inf in values):
        raise ValueError(f"{field} is not finite")
    return values


def present(column: Iterable[Any]) -> list[Any]:
    return [value for value in column if value is not ABSENT and value is not None]


def pick(column: Sequence[Any], indexes: Iterable[int]) -> list[Any]:
    return [column[index] for index in indexes]


def grouped(keys: Iterable[Any], values: Iterable[Any]) -> dict[Any, list[Any]]:
    """The values under their keys, leaving out those that are ABSENT."""
    groups = defaultdict(list)
    for key, value in zip(keys, values):
        if value is not ABSENT:
            groups[key].append(value)
    return groups


def parse_rows(lines: list[bytes]) -> list[Json]:
    """Many lines in one call, for speed. No row holds a list, so one that starts a line cannot span two."""
    lines = list(filter(None, map(bytes.strip, lines)))
    rows: list[Json] = json.loads(b"[%s]" % b",\n".join(lines), parse_constant=not_json)
    if len(rows) != len(lines) or {line[:1] for line in lines} - {b"{"}:
        raise ValueError("not one JSON object")
    return rows


def read_rows(bundle: Bundle, name: str, add: Callable[[list[Json]], None], torn: bool = False) -> None:
    """Hand a file's rows to `add`, a batch at a time. `torn` ignores an unfinished last line."""
    number = 1
    with reading(name), open(bundle.path(name), "rb") as file:
        while chunk := file.read(1 << 17):
            rest = file.readline(MAX_LINE_BYTES)
            require(len(rest) < MAX_LINE_BYTES, name, f"has a line of more than {MAX_LINE_BYTES >> 20} MiB")
            lines = (chunk + rest).removeprefix(b"\xef\xbb\xbf" if number == 1 else b"").split(b"\n")
            if torn or not lines[-1]:
                lines.pop()
            try:
                add(parse_rows(lines))
            except WRONG_SHAPE:
                for offset, line in enumerate(lines):  # to name the line
                    with reading(f"{name}:{number + offset}"):
                        Table().extend(parse_rows([line]))
                raise
            number += len(lines)


def read_items(bundle: Bundle) -> dict[str, Table]:
    """The rows of items.jsonl, by pack."""
    tables: dict[str, Table] = defaultdict(Table)

    def add(rows: list[Json]) -> None:
        for pack_id, its_rows in grouped([row.get("pack_id") or "items" for row in rows], rows).items():
            tables[pack_id].extend(its_rows)

    read_rows(bundle, ITEMS, add)
    return tables


# 3. The plan and the run

LOCK_KEYS = "format plan_name access_tier root_seed score_card analysis systems packs"
PACK_KEYS = """id pack image folder manifest systems params seeds shards inputs private strata items timeout_s
    egress resources calibrates emits_items"""
START_KEYS = """unit attempt pack_id replicate shard seed plan_sha256 pack_pin retry_errors started_utc
    containment"""
END_KEYS = "finished_utc wall_seconds ending exit_code message counted rows errors cost contacts inputs"


def check_plan(bundle: Bundle) -> Json:
    """The lock, after checking its hash and all that it pins."""
    lock = bundle.document(LOCK, "ts-lock/1")
    hash_line = f"{bundle.sha256(LOCK)}  {LOCK}\n".encode()
    bundle.check(bundle.content(PLAN_HASH) == hash_line, LOCK, f"does not have the hash in {PLAN_HASH}")
    bundle.understand(LOCK, lock, LOCK_KEYS)
    pins = {CARD: lock["score_card"]} if lock["score_card"] else {}
    for pack in lock["packs"]:
        bundle.understand(LOCK, pack, PACK_KEYS)
        name, derived = pack["id"], only(pack["manifest"], ["calibrates", "emits_items", "resources"])
        derived["seeds"] = [unit_seed(lock["root_seed"], name, r) for r in range(len(pack["seeds"]) or 1)]
        bundle.compare(LOCK, name, only(pack, derived), derived, "its seed and manifest")
        if pack["folder"]:
            pins[f"packs/{pack['pack']}"] = pack["folder"]
        else:
            bundle.unchecked.append(f"{name}: its image is named by hash, and is not in the bundle")
        if pack["private"]:
            bundle.unchecked.append(f"{name}: its inputs and traces are private, and are not in the bundle")
        else:
            pins |= {f"inputs/{name}/{file}": pin for file, pin in pack["inputs"].items()}
    for name, pin in pins.items():
        is_file = name in bundle.files
        found = {"kind": "file", **bundle.measure(name)} if is_file else bundle.folder_pin(f"{name}/")
        bundle.check(found == pin, name, "is missing, or is not what the lock pins")
    for name in sorted(bundle.files.keys() - bundle.hashed.keys()):
        bundle.check(not name.startswith(("inputs/", "packs/")), name, "is not pinned by the lock")
    bundle.checked["pin"] = len(pins)
    return lock


def unit_seed(root_seed: int, pack_id: str, replicate: int) -> int:
    digest = hashlib.sha256(f"{root_seed}:{pack_id}:{replicate}".encode()).digest()
    return int.from_bytes(digest[:8], "big") >> 11


def folder_of(attempt: Json) -> str:
    return f"runs/{attempt['unit']}/{attempt['attempt']}"


def succeeded(attempt: Json) -> bool:
    return bool(attempt["ending"] == "succeeded")


def check_attempts(bundle: Bundle, pack: Json) -> Iterator[Json]:
    """The record of each attempt at each unit that the plan calls for, in order."""
    pin = pack["image"]["id"] if pack["image"] else pack["folder"]["sha256"]
    planned = {"pack_id": pack["id"], "pack_pin": pin, "plan_sha256": bundle.sha256(LOCK)}
    for replicate, seed in enumerate(pack["seeds"]):
        for shard in range(pack["shards"]) if pack["shards"] > 1 else [None]:
            unit = f"{pack['id']}-{replicate}" + ("" if shard is None else f"-{shard}")
            done = False
            planned |= {"unit": unit, "replicate": replicate, "shard": shard, "seed": seed, "attempt": 1}
            while (name := f"{folder_of(planned)}/attempt.json") in bundle.files:
                with reading(name):
                    attempt = bundle.document(name)
                    bundle.compare(name, "", only(attempt, planned), planned, "the plan")
                    attempt |= planned
                    check_attempt(bundle, name, pack, attempt)
                    check_containment(bundle, name, pack, attempt)
                is_retry = attempt["retry_errors"] and pack["emits_items"]
                bundle.check(is_retry or not done, name, "follows a success, and is no retry of errors")
                done = done or succeeded(attempt)
                planned["attempt"] += 1
                yield attempt
            require(done, f"runs/{unit}", "is in the plan, and has no attempt that succeeded")


def check_attempt(bundle: Bundle, name: str, pack: Json, attempt: Json) -> None:
    folder, ending = folder_of(attempt), attempt["ending"]
    bundle.understand(name, attempt, f"{START_KEYS} {END_KEYS}")
    started = bundle.document(f"{folder}/started.json")
    bundle.compare(name, "", only(attempt, START_KEYS.split()), started, "started.json")
    outputs = [ITEMS, "expected.jsonl"] if pack["emits_items"] else ["result.json"]
    hashes = bundle.hashes(f"{folder}/output/{output}" for output in outputs)
    bundle.compare(name, "inputs", attempt["inputs"], hashes, "the files")
    if succeeded(attempt):
        sound = attempt["exit_code"] == 0 and attempt["counted"]
        bundle.check(sound, name, "succeeded, so it must have exit code 0 and be counted")
    elif attempt["counted"]:
        resumable = pack["manifest"]["resumes"] and ending != "bad_output"
        bundle.check(resumable, name, "is counted, although it failed and cannot be resumed")
    else:
        bundle.unchecked.append(f"{folder}: it ended with {ending}, and its rows do not count")
    bundle.check((ending, attempt["exit_code"]) != ("exit_code", 0), name, "failed by an exit code of 0")


def check_containment(bundle: Bundle, name: str, pack: Json, attempt: Json) -> None:
    runtime, limits = attempt["containment"]["runtime"], attempt["containment"]["limits"]
    memory_limits = {"sandbox": ["hard", "soft"], "uncontained": ["absent"]}
    if pack["image"]:
        memory_limits = {"docker": ["hard", "absent"], "kubernetes": ["hard", "absent"]}
    possible = limits["memory"] in memory_limits.get(runtime, [])
    bundle.check(possible, name, f"this pack cannot have run in {runtime}, with these limits")
    for contact in attempt["contacts"]:
        host, port = contact["host"], contact["port"]
        # A secret in a host's name was blanked, so the name need only begin and end as an allowed one does.
        parts = host.split("[secret]")
        hosts = [entry["host"] for entry in pack["egress"] if entry["port"] == port]
        blanked = len(parts) > 1 and any(h.startswith(parts[0]) and h.endswith(parts[-1]) for h in hosts)
        if contact["allowed"] and host not in hosts and not blanked:
            bundle.contradict(name, f"reached {host}:{port}, which the plan does not allow")
    if attempt["ending"] == "disk_full":
        bundle.unchecked.append(f"{folder_of(attempt)}: its contacts, since the gate's log may be cut short")
    else:
        bundle.compare(name, "contacts", attempt["contacts"], gate_contacts(bundle, attempt), "gate.jsonl")


def gate_contacts(bundle: Bundle, attempt: Json) -> list[Json]:
    name, opened, contacts = f"{folder_of(attempt)}/gate.jsonl", {}, []
    if name not in bundle.files and not succeeded(attempt):
        return []
    with reading(name):
        *lines, torn = bundle.content(name).split(b"\n")
        require(not torn or not succeeded(attempt), name, "ends in the middle of a line")
        for event in map(parse, lines):
            if event["event"] == "open":
                contacts.append({**event, "connections": 1, "bytes_sent": 0, "bytes_received": 0})
                opened[event["connection"]] = contacts[-1]
            else:
                opened.pop(event["connection"]).update(only(event, ["bytes_sent", "bytes_received"]))
        return added_up(contacts)


def added_up(contacts: list[Json]) -> list[Json]:
    same, counts = ["host", "port", "allowed"], ["connections", "bytes_sent", "bytes_received"]
    groups = grouped([tuple(only(contact, same).values()) for contact in contacts], contacts)
    return [
        only(its[0], same) | {count: sum(contact[count] for contact in its) for count in counts}
        for _, its in sorted(groups.items())
    ]


def read_output(bundle: Bundle, attempt: Json, file: str, table: Table) -> range:
    """Add the lines of one of an attempt's files to the table, and say where they are."""
    start, name = table.size, f"{folder_of(attempt)}/output/{file}"
    if name in bundle.files:
        read_rows(bundle, name, table.extend, torn=not succeeded(attempt))
    return range(start, table.size)


def read_attempt(bundle: Bundle, pack: Json, attempt: Json, table: Table) -> range:
    """Add an attempt's rows to the table, stamped as the merge stamps them."""
    rows, folder = read_output(bundle, attempt, ITEMS, table), folder_of(attempt)
    name, totals, start = f"{folder}/output/{ITEMS}", table.totals(rows.start), rows.start
    bundle.compare(f"{folder}/attempt.json", "", only(attempt, totals), totals, "its rows")
    require(len(set(table.fields["item_id"][start:])) == len(rows), name, "has an item twice")
    for field in ("pack_id", "replicate"):
        column = table.fields[field]
        require(set(column[start:]) <= {None, attempt[field]}, name, f"has another unit's {field}")
        column[start:] = [attempt[field]] * len(rows)

    def rebased(reference: str) -> str:
        path = folder + posixpath.normpath(posixpath.join("/output", reference))
        there = path in bundle.files and path.startswith(f"{folder}/output/")
        require(there, name, f"refers to the trace {reference}, which is missing")
        return path

    traces = table.fields["trace_ref"]
    traces[start:] = [None if ref is None or pack["private"] else rebased(ref) for ref in traces[start:]]
    return rows


def check_merge(bundle: Bundle, pack: Json, attempts: list[Json], stated: Table) -> int:
    """Merge a pack's counted attempts again, and compare. Returns how many rows were never reported."""
    table, name = Table(), pack["id"]
    ids, errors = table.fields["item_id"], table.fields["error"]
    # For each replicate, where in the table an item has its standing row, and its expected entry.
    standing: list[dict[str, int]] = [{} for _ in pack["seeds"]]
    expected: list[dict[str, int]] = [{} for _ in pack["seeds"]]
    unit_starts: dict[str, int] = {}
    for attempt in (attempt for attempt in attempts if attempt["counted"]):
        rows, unit_start = standing[attempt["replicate"]], unit_starts.setdefault(attempt["unit"], table.size)
        for index in read_attempt(bundle, pack, attempt, table):
            if (earlier := rows.setdefault(ids[index], index)) != index:
                require(earlier >= unit_start, folder_of(attempt), f"{ids[index]} is in two shards")
                rows[ids[index]] = earlier if errors[earlier] is None else index
        for index in read_output(bundle, attempt, "expected.jsonl", table):
            expected[attempt["replicate"]].setdefault(ids[index], index)

    items = list(dict.fromkeys(ids))
    count = pack["items"] or len(items)
    require(len(items) <= count, ITEMS, f"{name}: the attempts have more items than the plan")
    wanted = count * len(standing)
    require(stated.size == wanted, ITEMS, f"{name} has {stated.size} rows, but the run gives {wanted}")
    items = sorted(items + [f"(unreported {number + 1})" for number in range(count - len(items))])

    def described(places: Iterable[int | None]) -> Json:
        """The first stratum, and the first cluster, that any of these gives."""
        rows = [table.row(place) for place in present(places)]
        return {field: row[field] for row in reversed(rows) for field in ("stratum", "cluster") if row[field]}

    elsewhere = cache(lambda item: described(s.get(item, e.get(item)) for s, e in zip(standing, expected)))
    lost = []
    for replicate, rows in enumerate(standing):
        for item in (item for item in items if item not in rows):
            row = {"item_id": item, "pack_id": name, "replicate": replicate, "error": "not reported"}
            lost.append(row | elsewhere(item) | described([expected[replicate].get(item)]))
    for index, row in enumerate(lost, table.size):
        standing[row["replicate"]][row["item_id"]] = index
    table.extend(lost)
    table.keep([rows[item] for rows in standing for item in items])

    if vars(stated) != vars(table):
        compare_rows(bundle, stated, table)
    return len(lost)


def compare_rows(bundle: Bundle, stated: Table, derived: Table) -> None:
    for index in range(stated.size):
        says, gives = stated.row(index), derived.row(index)
        if field := next((field for field in gives if says[field] != gives[field]), None):
            where = f"{gives['pack_id']}, replicate {gives['replicate']}, item {gives['item_id']}: {field}"
            message = f"{where} is {brief(says[field])}, but from runs/ it is {brief(gives[field])}"
            bundle.contradict(ITEMS, message)


def summary_of(bundle: Bundle, attempt: Json) -> Json:
    with reading(name := f"{folder_of(attempt)}/output/result.json"):
        result = bundle.document(name)
        values = dict(zip(result, typed("a value", list(result.values()), {float})))
    return {**only(attempt, ["pack_id", "replicate"]), "values": values}


def attempt_totals(attempts: list[Json]) -> Json:
    costs = {name for attempt in attempts for name in attempt["cost"]}
    return {
        "units": len({attempt["unit"] for attempt in attempts}),
        "attempts": len(attempts),
        "failed_attempts": sum(not succeeded(attempt) for attempt in attempts),
        "cost": {name: fsum(attempt["cost"].get(name, 0) for attempt in attempts) for name in sorted(costs)},
    }


def pack_totals(pack: Json, attempts: list[Json]) -> Json:
    totals, good = attempt_totals(attempts), filter(succeeded, attempts)
    announcing = {a["unit"] for a in good if f"{folder_of(a)}/output/expected.jsonl" in a["inputs"]}
    checked = pack["emits_items"] and (pack["items"] or len(announcing) == totals["units"])
    return totals | {
        "pack_id": pack["id"],
        "containment": list({canonical_hash(a["containment"]): a["containment"] for a in attempts}.values()),
        "completeness": "checked" if checked else "unchecked",
        "wall_seconds": fsum(attempt["wall_seconds"] or 0 for attempt in attempts),
        "contacts": added_up([contact for attempt in attempts for contact in attempt["contacts"]]),
    }


def check_run(bundle: Bundle, lock: Json, tables: dict[str, Table]) -> list[Pack]:
    """The attempts against the plan, and the rows, summaries and ledger against the attempts."""
    for stranger in sorted(tables.keys() - {pack["id"] for pack in lock["packs"]}):
        bundle.contradict(ITEMS, f"has rows of {stranger}, which is not in the plan")
    packs, attempts, totals, summaries = [], [], [], []
    for pack in lock["packs"]:
        name, tried, unreported, lines = pack["id"], list(check_attempts(bundle, pack)), 0, []
        if pack["emits_items"]:
            unreported = check_merge(bundle, pack, tried, tables[name])
        else:
            require(not tables[name].size, ITEMS, f"has rows of {name}, which reports only a summary")
            lines = [summary_of(bundle, attempt) for attempt in tried if succeeded(attempt)]
            bundle.unchecked.append(f"{name}: it reports only a summary, so its numbers are its own word")
        totals.append(pack_totals(pack, tried) | {"rows": tables[name].size, "unreported": unreported})
        if (completeness := totals[-1]["completeness"]) == "unchecked" and not lines:
            bundle.unchecked.append(f"{name}: that every item was reported, since none was announced")
        packs.append(Pack(name, tables[name], pack, completeness, [line["values"] for line in lines]))
        attempts += tried
        summaries += lines
    if summaries or SUMMARIES in bundle.files:
        bundle.compare(SUMMARIES, "its lines", bundle.lines(SUMMARIES), summaries, "runs/")
    check_ledger(bundle, attempts, totals)
    bundle.checked["attempt"] = len(attempts)
    bundle.unchecked.append("times, versions, runtimes, logs and traces: they are the operator's own record")
    return packs


def check_ledger(bundle: Bundle, attempts: list[Json], totals: list[Json]) -> None:
    folders = {"/".join(name.split("/", 3)[:3]) for name in bundle.files if name.startswith("runs/")}
    for stranger in sorted(folders - set(map(folder_of, attempts))):
        bundle.contradict(stranger, "is not one of the attempts that follow from the plan and the ledger")
    end = {"event": "run_finished", "plan_sha256": bundle.sha256(LOCK), **attempt_totals(attempts)}
    end["rows"] = sum(pack["rows"] for pack in totals)
    lines, events = bundle.lines(LEDGER), [*({"event": "attempt", **attempt} for attempt in attempts), end]
    bundle.check(len(lines) == len(events), LEDGER, f"has {len(lines)} line(s), not {len(events)}")
    for number, (line, event) in enumerate(zip(lines, events), 1):
        bundle.compare(LEDGER, f"line {number}", line, event, "runs/")

    stated = bundle.document(ENVIRONMENT, "ts-environment/1")
    records = [f"{folder_of(attempt)}/attempt.json" for attempt in attempts]
    derived = {key: stated.get(key) for key in ("format", "touchstone_version", "platform", "python")} | {
        "plan_sha256": bundle.sha256(LOCK),
        "contained": all(attempt["containment"]["runtime"] != "uncontained" for attempt in attempts),
        "packs": totals,
        "inputs": bundle.hashes([LOCK, *records, LEDGER, SUMMARIES, ITEMS]),
    }
    bundle.compare(ENVIRONMENT, "", stated, derived, "the run")
    if not derived["contained"]:
        bundle.unchecked.append("what the packs could reach: the run was not contained")


def check_bare_rows(bundle: Bundle, tables: dict[str, Table]) -> list[Pack]:
    bundle.unchecked.append("where the rows came from, and that they are all there: no plan was frozen")
    if SOURCES in bundle.files:
        stated = bundle.document(SOURCES, "ts-sources/1")
        derived = {"format": stated["format"], "sources": stated.get("sources"), "frozen": False}
        bundle.compare(SOURCES, "", stated, derived | {"inputs": bundle.hashes([ITEMS])}, "the files")
        bundle.unchecked.append("the imported files: they are named by hash, and are not in the bundle")
    unplanned: Json = {"strata": [], "calibrates": None}
    unplanned["manifest"] = {"outcomes": [], "scores": [], "strata": []}
    return [Pack(name, table, unplanned, "unchecked", []) for name, table in tables.items()]


# 4. Formulas. Each interval is a function of the `parameters` in estimates.json and of m.

Z = 1.96


class Span(NamedTuple):
    low: float
    high: float

    def __neg__(self) -> Span:
        return Span(-self.high, -self.low)

    @property
    def finite(self) -> bool:
        return -inf < self.low and self.high < inf

    def written(self) -> dict[str, float | None]:
        return {end: float(x) if math.isfinite(x) else None for end, x in zip(self._fields, self)}


UNIT, EVERYTHING = Span(0.0, 1.0), Span(-inf, inf)


def beta_cdf(x: float, a: float, b: float, log_beta: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (Lentz's method)."""
    if mirrored := x > (a + 1) / (a + b + 2):
        x, a, b = 1 - x, b, a
    c, d, fraction = 1.0, 0.0, 1.0
    for step in range(1, 1_000_000):
        i = step // 2
        term = (-(a + i) * (a + b + i) if step % 2 else i * (b - i)) * x / ((a + step - 1) * (a + step))
        c, d = 1 + term / c or 1e-300, 1 / (1 + term * d or 1e-300)
        fraction *= c * d
        if abs(c * d - 1) < 1e-15:
            break
    tail = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)
    return 1 - tail if mirrored else tail


@cache
def beta_quantile(q: float, a: float, b: float) -> float:
    """Bisection, sped up by Newton's step wherever that stays inside the bracket."""
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    low, high, x = 0.0, 1.0, a / (a + b)
    while low < x < high and high > 1e-30:
        excess = beta_cdf(x, a, b, log_beta) - q
        low, high = (low, x) if excess > 0 else (x, high)
        density = math.exp(min((a - 1) * math.log(x) + (b - 1) * math.log1p(-x) - log_beta, 700))
        step = excess / density if density else inf
        if abs(step) < 1e-14 * x:
            break
        x = x - step if low < x - step < high else (low + high) / 2
    return x


def t_quantile(tail: float, freedom: int) -> float:
    if freedom <= 2000:
        x = beta_quantile(2 * tail, freedom / 2, 0.5)
        return sqrt(freedom * (1 - x) / x)
    # Here 1 - x would lose digits, and the expansion about the normal quantile has none to lose.
    z = -NormalDist().inv_cdf(tail)
    terms = [z, (z**3 + z) / 4, (5 * z**5 + 16 * z**3 + 3 * z) / 96]
    terms.append((3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384)
    return fsum(term / freedom**power for power, term in enumerate(terms))


def lower_limit(p: float, n: float, m: int) -> float:
    """Wilson's, or Clopper and Pearson's for m > 1. An upper limit is 1 - lower_limit(1 - p)."""
    if p <= 0 or n == 0:
        return 0.0
    if m > 1:
        return beta_quantile(0.025 / m, n * p, n - n * p + 1)
    return (p + Z * Z / (2 * n) - Z * sqrt(p * (1 - p) / n + Z * Z / (4 * n * n))) / (1 + Z * Z / n)


def mean(values: Sequence[float]) -> float:
    """From the exact sum, so that large values close together keep their differences."""
    return fsum(values) / len(values)


def effective(values: list[float], bounds: Span, clusters: list[Any] | None) -> tuple[float, float]:
    """The mean of item values as a proportion of their range, and its effective sample size."""
    bottom, top = bounds
    ys = [0.0 if x < bottom else 1.0 if x > top else (x - bottom) / (top - bottom) for x in values]
    n, p = len(ys), mean(ys)
    most, squares = n * p * (1 - p), fsum((y - p) * (y - p) for y in ys)
    size = n * (most + 1) / (min(squares, most) + 1)
    if clusters is None:
        return p, size
    groups = [(len(its) / n, mean(its)) for its in grouped(clusters, ys).values()]
    if len(groups) == 1:
        return p, 1.0
    equal_groups = 1 / fsum(w * w for w, _ in groups)
    variance = (1 - 1 / len(groups)) * fsum((w * (y - p)) ** 2 / (1 - w) for w, y in groups)
    most = equal_groups * p * (1 - p)
    return p, min(size, equal_groups * (most + 1) / (min(equal_groups**2 * variance, most) + 1))


def proportion(lows: list[float], highs: list[float], bounds: Span, clusters: Any, cap: float = inf) -> Json:
    """`lows` and `highs` are the items' values with the missing rows at the bottom and at the top."""
    p_low, n_low, p_high, n_high = 0.0, 0.0, 1.0, 0.0
    if lows:
        p_low, n_low = effective(lows, bounds, clusters)
        p_high, n_high = (p_low, n_low) if highs == lows else effective(highs, bounds, clusters)
    sizes = {"n_low": float(min(n_low, cap)), "n_high": float(min(n_high, cap))}
    return {"method": "proportion", "range": list(bounds), "p_low": p_low, "p_high": p_high, **sizes}


def stretched_t(points: list[float | None], bounds: Span, clusters: list[Any] | None) -> Json:
    values = present(points)
    centre = mean(values) if values else 0.0
    errors = [value - centre for value in values]
    if clusters is not None:
        groups = grouped([c for c, point in zip(clusters, points) if point is not None], errors)
        errors = [len(groups) * fsum(its) / len(values) for its in groups.values()]
    sums = {"squares": fsum(e * e for e in errors), "cubes": fsum(e * e * e for e in errors)}
    ends = dict(zip(["floor", "ceiling"], bounds.written().values()))
    return {"method": "stretched_t", "mean": centre, "units": len(errors), **sums, **ends}


def in_range(parameters: Json, low: float, high: float) -> Span:
    bottom, top = parameters["range"]
    return Span(bottom + low * (top - bottom), bottom + high * (top - bottom))


def limits(of: Json, m: int) -> Span:
    if of["method"] != "proportion":
        return t_limits(of, m) if of["method"] == "stretched_t" else corrected_limits(of, m)
    low, high = lower_limit(of["p_low"], of["n_low"], m), 1 - lower_limit(1 - of["p_high"], of["n_high"], m)
    return in_range(of, low, high)


def t_limits(of: Json, m: int) -> Span:
    units, centre, squares = of["units"], of["mean"], of["squares"]
    low, high = EVERYTHING
    if units >= 2 and sqrt(squares / units) > 1e-12 * abs(centre):
        t = t_quantile(0.025 / m, units - 1)
        lean, plain = t * t * of["cubes"] / (units * squares), t * sqrt(squares / (units * (units - 1)))
        down, up = (h + hypot(h, plain) for h in (max(-lean, 0), max(lean, 0)))
        low, high = centre - down, centre + up
    return Span(max(present([low, of["floor"]])), min(present([high, of["ceiling"]])))


def corrected_rates(of: Json) -> list[float]:
    """The judge's pass rate, and the human pass rates. A verdict with no labels is taken at its word."""
    words = {"judge": 0.0, "passed": 1.0, "failed": 0.0}
    return [of[key]["p_low"] if of[key] else word for key, word in words.items()]


def corrected_limits(of: Json, m: int) -> Span:
    if not of["judge"]:
        return UNIT
    q, a, b = corrected_rates(of)
    for_q, for_a, for_b = (limits(of[key], m) if of[key] else UNIT for key in ("judge", "passed", "failed"))
    point, moves = q * a + (1 - q) * b, [(a - b) * (limit - q) for limit in for_q]
    low = max(0, point - hypot(q * (a - for_a.low), (1 - q) * (b - for_b.low), min(moves)))
    high = min(1, point + hypot(q * (for_a.high - a), (1 - q) * (for_b.high - b), max(moves)))
    judged = 1 - limits(of["unjudged"], m).high if of["unjudged"] else 1
    return Span(judged * low, 1 - judged * (1 - high))


def calibration_limits(of: Json, m: int) -> Span:
    z = Z if m == 1 else -NormalDist().inv_cdf(0.025 / m)
    h = z * z * of["squared_weights"] / 2
    reach = h + sqrt(h * h + z * z * of["variance"]) + of["missing_share"]
    return Span(max(0.0, of["known"] - of["bias"] - reach), min(1.0, of["known"] + reach))


# 5. Figures


class Metric(NamedTuple):
    """`column` has each row's value, None if it is missing, or ABSENT if the name does not apply to it."""

    kind: str
    bounds: Span
    column: list[Any]
    draw: tuple[str, int] | None = None  # for pass@k and pass^k
    labels: list[Any] | None = None  # for a corrected rate


class Item(NamedTuple):
    """An item's value from its observed rows, and with its missing ones at the bottom and at the top."""

    point: float | None
    low: float
    high: float
    rows: int
    missing: int


@lru_cache(maxsize=4096)  # most items have the same few outcomes
def item_of(bounds: Span, draw: tuple[str, int] | None, *values: Any) -> Item:
    seen, rows = [value for value in values if value is not None], len(values)
    total, missing = fsum(seen), rows - len(seen)
    if draw:
        sign, k = draw
        rows, missing = max(rows, k), max(rows, k) - len(seen)
        point = chance(sign, k, int(total), len(seen)) if len(seen) >= k else None
        low, high = chance(sign, k, int(total), rows), chance(sign, k, int(total) + missing, rows)
    elif missing:
        point = total / len(seen) if seen else None
        low, high = ((total + missing * end) / rows for end in bounds)
    else:
        point = low = high = total / rows
    return Item(point, low, high, rows, missing)


def chance(sign: str, k: int, passes: int, rows: int) -> float:
    """That any (@) or all (^) of k rows pass, drawn from these."""
    if sign == "@":
        return 1 - math.comb(rows - passes, k) / math.comb(rows, k)
    return math.comb(passes, k) / math.comb(rows, k)


def by_name(declared: list[Json]) -> dict[str, Json]:
    """A manifest lists an outcome or a score by its name alone, or as an object."""
    entries = [{"name": entry} if isinstance(entry, str) else entry for entry in declared]
    return {entry["name"]: entry for entry in entries}


class Pack:
    """One pack's rows or summaries, and the figures that the plan and the recorded options call for."""

    def __init__(self, pack_id: str, table: Table, locked: Json, completeness: str, summaries: list[Json]):
        self.id, self.table, self.locked, self.manifest = pack_id, table, locked, locked["manifest"]
        self.completeness, self.summaries, self.wants_calibration = completeness, summaries, False
        self.ids, self.confidences = table.fields["item_id"], table.fields["confidence"]
        self.replicate_of = [replicate or 0 for replicate in table.fields["replicate"]]
        self.replicates = len(set(self.replicate_of))
        named = {(item, cluster) for item, cluster in zip(self.ids, table.fields["cluster"]) if cluster}
        self.cluster_of = dict(named)
        self.metrics: dict[str, Metric] = {}
        self.figures: dict[str, list[Json]] = {"estimates": [], "calibration": [], "replicate_variance": []}

        self.require(len(self.cluster_of) == len(named), "an item is in two clusters")
        for replicate, ids in grouped(self.replicate_of, self.ids).items():
            self.require(replicate >= 0, "a replicate is negative")
            self.require(len(set(ids)) == len(ids), "an item is there twice in one replicate")
        self.require(all(0 <= c <= 1 for c in present(self.confidences)), "a confidence is outside 0 to 1")
        for key in (key for key in self.manifest["strata"] if key["values"]):
            undeclared = set(table.column("stratum", key["name"])) - {ABSENT, *key["values"]}
            self.require(not undeclared, f"a value of {key['name']} is not declared")

    def require(self, condition: object, otherwise: str) -> None:
        require(condition, ITEMS, f"{self.id}: {otherwise}")

    def clusters(self, items: Iterable[str]) -> list[Any] | None:
        """An item that names no cluster is one of its own."""
        return [self.cluster_of.get(item, (item,)) for item in items] if self.cluster_of else None

    def derive(self, choices: Json, references: list[Json]) -> None:
        self.has_pinned_card = bool(references)
        if self.summaries:
            self.figures["estimates"] += summary_estimates(self.id, self.summaries)
            return
        outcomes = self.add_reported_metrics(choices["ranges"])
        for name in outcomes:
            self.add_chosen_metrics(name, choices)
            if self.replicates > 1:
                self.figures["replicate_variance"].append(self.replicate_variance(name))
        calibrated = self.locked["calibrates"] or choices["calibrate"]
        self.wants_calibration = calibrated in outcomes
        if self.wants_calibration and present(self.confidences):
            self.add_calibration_metrics(calibrated)
            self.figures["calibration"].append(self.calibration(calibrated))
        cells = [cell for keys in self.key_sets(choices["by"], references) for cell in self.cells(keys)]
        for name, metric in sorted(self.metrics.items()):
            for stratum, rows in cells:
                figure = {"metric": name, "pack_id": self.id, "stratum": stratum}
                figure |= self.estimate(metric, rows)
                if figure["n"] or not stratum:
                    self.figures["estimates"].append(figure)

    def named(self, name: str, section: str = "estimates") -> list[Json]:
        return [figure for figure in self.figures[section] if figure["metric"] == name]

    def declared(self, section: str) -> list[str]:
        """The figures of this kind that the manifest promises."""
        outcomes, calibrated = [*by_name(self.manifest["outcomes"])], present([self.locked["calibrates"]])
        if section != "estimates":
            return calibrated if section == "calibration" else outcomes if self.replicates > 1 else []
        derived = [f"{figure}({name})" for name in calibrated for figure in ("brier", "confident_and_wrong")]
        return [*outcomes, *by_name(self.manifest["scores"]), *derived]

    def totals(self) -> Json:
        counts = {"items": len(set(self.ids)), "replicates": len(self.summaries) or self.replicates}
        return {"pack_id": self.id, "completeness": self.completeness, **counts, **self.table.totals()}

    @cached_property
    def failed_rows(self) -> list[bool]:
        """Those with an error or with no value at all. Every name that they lack is missing."""
        columns = [*self.table.maps["outcome"].values(), *self.table.maps["score"].values()]
        rows = zip(self.table.fields["error"], *columns)
        return [error is not None or not present(values) for error, *values in rows]

    def values(self, field: str, name: str) -> list[Any]:
        if ABSENT not in (column := self.table.column(field, name)):
            return column
        return [None if v is ABSENT and failed else v for v, failed in zip(column, self.failed_rows)]

    def add_reported_metrics(self, ranges: Json) -> list[str]:
        """Returns the names of the outcomes."""
        declared = by_name(self.manifest["scores"])
        outcomes, scores = self.table.maps["outcome"], self.table.maps["score"]
        if not outcomes and not scores:
            outcomes, scores = by_name(self.manifest["outcomes"]), declared
        self.require(not outcomes.keys() & scores.keys(), "a name is both an outcome and a score")
        for name in outcomes:
            self.metrics[name] = Metric("rate", UNIT, self.values("outcome", name))
        for name in scores:
            own, given = declared.get(name, {}), ranges.get(name, [None, None])
            bottom = float(present([own.get("min"), given[0], -inf])[0])
            top = float(present([own.get("max"), given[1], inf])[0])
            column = self.values("score", name)
            self.require(all(bottom <= x <= top for x in present(column)), f"a {name} is out of range")
            self.metrics[name] = Metric("score", Span(bottom, top), column)
        return sorted(outcomes)

    def add_chosen_metrics(self, name: str, choices: Json) -> None:
        for k in (k for k in choices["pass_at"] if k <= self.replicates):
            enough = all(len(its) >= k for its in grouped(self.ids, self.metrics[name].column).values())
            self.require(enough or k in choices["pinned_pass_at"], f"an item has fewer than {k} rows")
            for sign in "@^":
                self.metrics[f"pass{sign}{k}({name})"] = self.metrics[name]._replace(draw=(sign, k))
        for judged in choices["judged"]:
            if judged["judge"] == name and judged["pack_id"] in (None, self.id) and self.replicates == 1:
                labels = self.table.column("outcome", judged["human"])
                self.metrics.setdefault(f"corrected({name})", self.metrics[name]._replace(labels=labels))

    def add_calibration_metrics(self, name: str) -> None:
        brier, wrong = self.metrics[name].column.copy(), self.metrics[name].column.copy()
        for row, (c, y) in enumerate(zip(self.confidences, self.metrics[name].column)):
            if isinstance(y, bool):
                brier[row] = ABSENT if c is None else (c - y) * (c - y)
                wrong[row] = ABSENT if c is None else c >= 0.9 and not y
        self.metrics[f"brier({name})"] = Metric("score", UNIT, brier)
        self.metrics[f"confident_and_wrong({name})"] = Metric("rate", UNIT, wrong)

    def key_sets(self, by: list[str], references: list[Json]) -> list[list[str]]:
        declared = self.locked["strata"]
        own = {*declared, *self.table.maps["stratum"]}
        wanted = [set(), own & set(by), *({key} for key in declared + by)]
        for ref in references:
            reads_cells = ref["source"] in ("estimate", "worst_stratum", "paired_difference")
            if reads_cells and (ref["pack_id"] in (None, self.id) or ref["against"] == self.id):
                wanted.append(set(ref["stratum"]))
                if ref["source"] == "worst_stratum":
                    ranked = [ref["keys"]] if ref["keys"] else [[key] for key in declared + by]
                    wanted += [{*ref["stratum"], *keys} for keys in ranked]
        distinct = {frozenset(keys) for keys in wanted if keys <= own}
        return sorted(map(sorted, distinct), key=lambda keys: (len(keys), keys))

    def cells(self, keys: list[str]) -> list[tuple[dict[str, str], Sequence[int]]]:
        """Each stratum that these keys make, and its rows."""
        if not keys:
            return [({}, range(self.table.size))]
        columns = ([UNSET if v is ABSENT else v for v in self.table.column("stratum", key)] for key in keys)
        cells = grouped(zip(*columns), range(self.table.size))
        return [(dict(zip(keys, values)), rows) for values, rows in sorted(cells.items())]

    @cached_property
    def rows_of_item(self) -> dict[str, list[int]]:
        return grouped(self.ids, range(self.table.size))

    def sample(self, metric: Metric, rows: Sequence[int]) -> dict[str, Item]:
        """The items that have an observed or missing value in these rows."""
        if metric.draw:  # the value belongs to the whole item
            rows = [row for item in set(pick(self.ids, rows)) for row in self.rows_of_item[item]]
        values = grouped(pick(self.ids, rows), pick(metric.column, rows))
        return {item: item_of(metric.bounds, metric.draw, *its) for item, its in values.items()}

    def estimate(self, metric: Metric, rows: Sequence[int]) -> Json:
        sample = self.sample(metric, rows)
        items, clusters = sample.values(), self.clusters(sample)
        points, count = [item.point for item in items], sum(item.rows for item in items)
        point, passed = mean(observed) if (observed := present(points)) else None, None
        if metric.labels:
            estimator, parameters = "judge_corrected", self.corrected(metric.column, metric.labels, rows)
            q, a, b = corrected_rates(parameters)
            point = q * a + (1 - q) * b if observed else None
        elif metric.bounds.finite:
            lows, highs = [item.low for item in items], [item.high for item in items]
            cap = count if metric.kind == "rate" else inf
            estimator, parameters = "wilson", proportion(lows, highs, metric.bounds, clusters, cap)
            if metric.kind == "rate" and not metric.draw:
                passed = pick(metric.column, rows).count(True)
        else:
            estimator, parameters = "stretched_t", stretched_t(points, metric.bounds, clusters)
        return {
            "kind": metric.kind,
            "estimator": estimator,
            "n": len(items),
            "rows": count,
            "k": passed,
            "missing": sum(item.missing for item in items),
            "clusters": None if clusters is None else len(set(clusters)),
            "point": point,
            **limits(parameters, 1).written(),
            "parameters": parameters,
        }

    def corrected(self, verdicts: list[Any], labels: list[Any], rows: Sequence[int]) -> Json:
        """There is one replicate here, so each row is an item."""

        def rate(of: dict[int, bool]) -> Json:
            values, clusters = list(map(float, of.values())), self.clusters(pick(self.ids, of))
            return proportion(values, values, UNIT, clusters, len(of)) if of else None

        unjudged = {row: verdicts[row] is None for row in rows if verdicts[row] is not ABSENT}
        judge = {row: verdicts[row] for row in unjudged if not unjudged[row]}
        labelled = [row for row in judge if isinstance(labels[row], bool)]
        return {
            "method": "corrected",
            "judge": rate(judge),
            "passed": rate({row: labels[row] for row in labelled if judge[row]}),
            "failed": rate({row: labels[row] for row in labelled if not judge[row]}),
            "unjudged": rate(unjudged) if any(unjudged.values()) else None,
        }

    def calibration(self, name: str) -> Json:
        outcomes, counted = self.metrics[name].column, self.metrics[f"brier({name})"].column
        lost = [row for row, value in enumerate(counted) if value is None]
        seen = [row for row, value in enumerate(counted) if isinstance(value, float)]
        bins = grouped([max(math.ceil(10 * self.confidences[row]) - 1, 0) for row in seen], seen)
        parameters = self.calibration_parameters(outcomes, list(bins.values()), lost)
        return {
            "metric": name,
            "pack_id": self.id,
            "n": len(set(pick(self.ids, seen + lost))),
            "missing": len(lost),
            "ece": self.calibration_parameters(outcomes, list(bins.values()), [])["known"] if seen else None,
            **calibration_limits(parameters, 1).written(),
            "bins": [
                {"low": b / 10, "high": (b + 1) / 10, "n": len(rows), "accuracy": mean(pick(outcomes, rows))}
                | {"mean_confidence": mean(pick(self.confidences, rows))}
                for b, rows in sorted(bins.items())
            ],
            "parameters": parameters,
        }

    def calibration_parameters(self, outcomes: list[Any], bins: list[list[int]], lost: list[int]) -> Json:
        sizes = Counter(self.ids[row] for rows in [*bins, lost] for row in rows)
        n, unit_of = len(sizes), dict(zip(sizes, self.clusters(sizes) or sizes))
        swing: dict[Any, float] = defaultdict(float)  # how far each unit can move the whole
        by_unit = []  # for each bin and then for the missing rows, each unit's weighted sum
        for rows in [*bins, lost]:
            sums: dict[Any, float] = defaultdict(float)
            for row in rows:
                amount = 1 if rows is lost else outcomes[row] - self.confidences[row]
                sums[unit_of[self.ids[row]]] += amount / (n * sizes[self.ids[row]])
            for unit, total in sums.items():
                swing[unit] += abs(total)
            by_unit.append(sums.values())
        missing_share = fsum(by_unit.pop())
        return {
            "known": fsum(abs(fsum(of_bin)) for of_bin in by_unit),
            "bias": sqrt(2 / math.pi) * (fsum(hypot(*of_bin) for of_bin in by_unit) + missing_share),
            "variance": hypot(*swing.values()) ** 2,
            "squared_weights": fsum((size / n) ** 2 for size in Counter(unit_of.values()).values()),
            "missing_share": missing_share if n else 1.0,
        }

    def replicate_variance(self, name: str) -> Json:
        column, rates = self.metrics[name].column, []
        for replicate, values in sorted(grouped(self.replicate_of, column).items()):
            k, observed = values.count(True), len(present(values))
            counts = {"replicate": replicate, "k": k, "observed": observed, "missing": len(values) - observed}
            rates.append({**counts, "rate": k / observed if observed else None})
        known = present(rate["rate"] for rate in rates)
        return {
            "metric": name,
            "pack_id": self.id,
            "rates": rates,
            "spread": max(known) - min(known) if len(known) > 1 else None,
            "sd": stdev(known) if len(known) > 1 else None,
            "unstable_items": sum(True in its and False in its for its in grouped(self.ids, column).values()),
        }


def summary_estimates(pack_id: str, lines: list[Json]) -> Iterator[Json]:
    common: Json = dict.fromkeys(["k", "clusters", "low", "high", "parameters"])
    common |= {"pack_id": pack_id, "stratum": {}, "kind": "summary_only", "estimator": "summary_only", "n": 0}
    for name in sorted(set().union(*lines)):
        reported = [values[name] for values in lines if name in values]
        counts = {"rows": len(lines), "missing": len(lines) - len(reported)}
        yield common | counts | {"metric": name, "point": mean(reported)}


def references_of(metric: Json) -> dict[Any, Json]:
    """By variable. A lone reference has the variable None."""
    if metric["expression"]:
        return dict(sorted(metric["values"].items()))
    return {None: {key: metric[key] for key in metric if key not in ("expression", "values", "question")}}


def name_of(figure: Json) -> str:
    stratum = ", ".join(f"{key}={brief(value)}" for key, value in sorted(figure.get("stratum", {}).items()))
    return " ".join(filter(None, [figure["pack_id"], figure.get("metric"), stratum and f"[{stratum}]"]))


def compare_figures(bundle: Bundle, section: str, stated: list[Json], figures: list[Json]) -> None:
    def identity(figure: Json) -> Json:
        return figure["pack_id"], figure.get("metric"), frozenset(figure.get("stratum", {}).items())

    label = "" if section == "estimates" else f"{section}: "
    derived, order = {identity(figure): figure for figure in figures}, list(map(identity, stated))
    if len(order) == len(derived) and set(order) == derived.keys():
        bundle.check(order == list(derived), ESTIMATES, f"its {section} are out of order")
    for figure in stated:
        if own := derived.pop(identity(figure), None):
            bundle.compare(ESTIMATES, label + name_of(figure), figure, own, "the rows")
        bundle.check(own, ESTIMATES, f"{label}{name_of(figure)} is repeated, or is not called for")
    for figure in derived.values():
        bundle.contradict(ESTIMATES, f"{label}{name_of(figure)} is called for, and is absent")


def check_options(bundle: Bundle, options: Json, packs: list[Pack]) -> None:
    """They are the estimator's own choice. But one that no figure shows would be a claim left unchecked."""
    bundle.understand(ESTIMATES, options, "by calibrate ranges pass_at judged")
    for name, ends in options["ranges"].items():
        used = [pack.metrics[name].bounds for pack in packs if name in pack.metrics]
        shown = any(all(end in (None, bound) for end, bound in zip(ends, bounds)) for bounds in used)
        bundle.check(shown, ESTIMATES, f"its options give {name} a range that no figure has")
    for k in options["pass_at"]:
        bundle.check(any(k <= pack.replicates for pack in packs), ESTIMATES, f"no figure has its pass@{k}")
    if chosen := [key for key, value in options.items() if value]:
        bundle.unchecked.append(f"options that were given to ts-estimate, not frozen: {', '.join(chosen)}")


def caveats(packs: list[Pack]) -> Iterator[str]:
    """The sentences that `not_covered` must have."""

    def within(some: list[Pack]) -> str:
        return f" in {', '.join(pack.id for pack in some)}" if len(packs) > 1 else ""

    yield "Intervals cover the luck of the draw of items, not bias in how items were chosen or marked."
    if unchecked := [pack for pack in packs if pack.completeness != "checked" and not pack.summaries]:
        where = within(unchecked) if unchecked != packs else ""
        why = "an item whose row was never written would not show as missing"
        yield f"Completeness is unchecked{where}: {why}."
    for pack in packs:
        if pack.wants_calibration and not pack.figures["calibration"]:
            yield f"No row states a confidence{within([pack])}, so calibration is not estimated."
        for figure in (figure for figure in pack.figures["estimates"] if not figure["stratum"]):
            name, estimator = figure["metric"] + within([pack]), figure["estimator"]
            if estimator == "summary_only":
                yield f"{name} is the pack's own summary: it has no interval and cannot be checked."
            if estimator == "judge_corrected":
                yield f"{name} assumes that the labelled items were drawn at random."
            if estimator == "stretched_t" and figure["missing"]:
                yield f"{name} has missing values and no range: its interval describes completed rows only."
            elif estimator == "stretched_t" and None in (figure["low"], figure["high"]):
                yield f"{name} has too few values, or too alike, to give limits without a range."


def check_estimates(bundle: Bundle, lock: Json, packs: list[Pack]) -> None:
    stated = bundle.document(ESTIMATES, "ts-estimates/1")
    references: list[Json] = []
    options = stated["options"]
    choices = options | {"pinned_pass_at": lock["analysis"]["pass_at"] if lock else []}
    if lock:
        choices |= {key: lock["analysis"][key] + options[key] for key in ("by", "pass_at", "judged")}
        with reading(CARD):
            for indicator in bundle.document(CARD)["indicators"] if lock["score_card"] else []:
                references += references_of(indicator["metric"]).values()
    for pack in packs:
        pack.derive(choices, references)
    compare_figures(bundle, "packs", stated.pop("packs"), [pack.totals() for pack in packs])
    for section in ("estimates", "calibration", "replicate_variance"):
        figures = [figure for pack in packs for figure in pack.figures[section]]
        compare_figures(bundle, section, stated.pop(section), figures)
        bundle.checked["figure"] += len(figures)
    made_from = only(stated, ["format", "options", "not_covered"]) | {
        "plan_sha256": bundle.sha256(LOCK) if lock else None,
        "inputs": bundle.hashes([ITEMS, LOCK, ENVIRONMENT, SUMMARIES] if lock else [ITEMS, SOURCES]),
    }
    bundle.compare(ESTIMATES, "", stated, made_from, "the files")
    check_options(bundle, options, packs)
    said, due = set(stated["not_covered"]), set(caveats(packs))
    bundle.problems += [(ESTIMATES, f"not_covered lacks: {sentence}") for sentence in sorted(due - said)]
    bundle.unchecked += [f"a sentence of not_covered: {brief(sentence)}" for sentence in sorted(said - due)]


# 6. What an indicator reads

Runs = dict[str, list[Pack]]
"""The packs of "this" run, and of the "prior" one if it was given."""


class Reading(NamedTuple):
    """`filled` is what the value could be with its missing values filled in; `limits` are what rules read."""

    value: float | None
    filled: Span
    limits: Span | None
    measured: Json


def equal(a: float, b: float) -> bool:
    """Rounding never decides a grade."""
    return a == b or abs(a - b) <= 1e-12 * max(1, abs(a), abs(b)) < inf


def below(a: float, b: float) -> bool:
    return a < b and not equal(a, b)


def whole_range(figure: Json) -> Span:
    if figure["estimator"] == "wilson":
        return Span(*figure["parameters"]["range"])
    return UNIT if figure["estimator"] == "judge_corrected" else EVERYTHING


def filled_range(figure: Json) -> Span:
    point, of = figure["point"], figure["parameters"]
    if point is not None and not figure["missing"]:
        return Span(point, point)
    if figure["estimator"] == "wilson":
        return in_range(of, of["p_low"], of["p_high"])
    if figure["estimator"] == "judge_corrected" and point is not None:
        share = of["unjudged"]["p_low"]
        return Span(point * (1 - share), point * (1 - share) + share)
    return whole_range(figure)


def unplaced_among(cells: list[Json], keys: set[str], wanted: dict[str, str]) -> int:
    """Lost items that have no stratum, and so may belong to a cell that is being graded."""
    return sum(
        min(cell["missing"], cell["n"])
        for cell in cells
        if cell["stratum"].keys() == keys and cell["stratum"] != wanted and UNSET in cell["stratum"].values()
        if all(cell["stratum"][key] in (value, UNSET) for key, value in wanted.items())
    )


def settle(found: Reading | None, whole: Span, unplaced: int, dropped: int = 0) -> Reading:
    """Allow for a cell with no rows, unplaced and dropped items, and missing values that no range bounds."""
    value, filled, own, measured = found or Reading(None, whole, whole, {"n": 0, "missing": 0})
    assert own
    measured, unseen = measured | {"missing": measured["missing"] + dropped}, unplaced + dropped

    def stretched(span: Span) -> Span:
        if not unseen or not whole.finite:
            return whole if unseen else span
        share = measured["n"] / (measured["n"] + unseen)
        return Span(whole.low + (span.low - whole.low) * share, whole.high - (whole.high - span.high) * share)

    widened = stretched(own) if whole.finite or not measured["missing"] else EVERYTHING
    return Reading(value, stretched(filled), widened, {**measured, **own.written(), "unplaced": unplaced})


def read_estimate(cells: list[Json], stratum: dict[str, str], m: int) -> Reading:
    found = None
    if cell := next((cell for cell in cells if cell["stratum"] == stratum), None):
        span = limits(cell["parameters"], m) if cell["parameters"] else None
        found = Reading(cell["point"], filled_range(cell), span, only(cell, ["n", "missing"]))
        if cell["kind"] == "summary_only":
            return found
    return settle(found, whole_range(cells[0]), unplaced_among(cells, set(stratum), stratum))


def read_worst_stratum(pack: Pack, figures: list[Json], ref: Json, m: int) -> Reading:
    """Written for higher being better. Otherwise everything is negated on the way in and out."""
    sign, wanted = 1 if ref["higher_is_better"] else -1, ref["stratum"]

    def turned(span: Span) -> Span:
        return span if sign == 1 else -span

    def ranked(cell: Json) -> bool:
        others = cell["stratum"].keys() - wanted.keys()
        single = len(others) == 1 and (not pack.has_pinned_card or others <= set(pack.locked["strata"]))
        right_keys = others == set(ref["keys"]) - wanted.keys() if ref["keys"] else single
        return right_keys and wanted.keys() <= cell["stratum"].keys()

    def worst_of(among: list[Json]) -> tuple[Json, Span]:
        pointed = [cell for cell in among if cell["point"] is not None]
        lowest = min((sign * cell["point"] for cell in pointed), default=0)
        low = min(turned(limits(cell["parameters"], m)).low for cell in among)
        high = min(turned(limits(cell["parameters"], m * len(among))).high for cell in among)
        first = next((cell for cell in pointed if equal(sign * cell["point"], lowest)), among[0])
        return first, Span(low, high)

    def with_missing_as_worst(cell: Json) -> Json:
        of, (good, bad) = cell["parameters"], ("high", "low")[::sign]
        if of["method"] != "proportion":
            return cell
        return {**cell, "parameters": {**of, f"p_{good}": of[f"p_{bad}"], f"n_{good}": of[f"n_{bad}"]}}

    candidates, whole = [cell for cell in figures if ranked(cell)], whole_range(figures[0])
    cells = [cell for cell in candidates if wanted.items() <= cell["stratum"].items()]
    eligible = [cell for cell in cells if cell["n"] >= ref["min_n"]]
    small = [cell for cell in cells if cell["n"] < ref["min_n"]]
    key_sets = {frozenset(cell["stratum"]) for cell in candidates}
    ranked_keys = set(ref["keys"] or frozenset().union(*key_sets)) - wanted.keys()
    seen = {pair for cell in cells for pair in cell["stratum"].items()}
    declared = [(key["name"], value) for key in pack.manifest["strata"] for value in key["values"] or []]
    measured = {
        "n": 0,
        "missing": sum(cell["missing"] for cell in cells),
        "unplaced": sum(unplaced_among(candidates, set(keys), wanted) for keys in key_sets),
        "small_cells": [cell["stratum"] for cell in small],
        "absent": [
            {key: value} for key, value in declared if key in ranked_keys and (key, value) not in seen
        ],
        **whole.written(),
    }
    if cells:
        worst, span = worst_of(cells)
        measured["all_cells"] = {"value": worst["point"], **turned(span).written()}
    if not eligible:
        return Reading(None, whole, whole, measured)
    worst, headline = worst_of(eligible)
    measured.update({"stratum": worst["stratum"], "n": worst["n"], **turned(headline).written()})
    if not whole.finite and (measured["missing"] or measured["unplaced"]):
        return Reading(worst["point"], whole, whole, measured)

    # A small cell that fails blocks a pass, and so does what was never seen.
    low = min(headline.low, worst_of(list(map(with_missing_as_worst, cells)))[1].high)
    for cell in small:
        if cell["estimator"] == "judge_corrected" and cell["missing"]:
            low = min(low, turned(filled_range(cell)).low)
    filled_low = min(turned(filled_range(cell)).low for cell in cells)
    filled_high = min(turned(filled_range(cell)).high for cell in eligible)
    if measured["unplaced"] or measured["absent"]:
        low = filled_low = turned(whole).low
    filled, widened = turned(Span(filled_low, filled_high)), turned(Span(low, headline.high))
    return Reading(worst["point"], filled, widened, measured)


def read_calibration(figure: Json, m: int) -> Reading:
    ece, of = figure["ece"], figure["parameters"]
    filled = Span(max(0, of["known"] - of["missing_share"]), min(1, of["known"] + of["missing_share"]))
    span = calibration_limits(of, m)
    measured = {"kind": "score", "n": figure["n"], "missing": figure["missing"], **span.written()}
    return Reading(ece, filled, span, measured)


def read_spread(figure: Json, n: int) -> Reading:
    spread, missing = figure["spread"], sum(rate["missing"] for rate in figure["rates"])
    if spread is not None and not missing:
        filled = Span(spread, spread)
    elif len(figure["rates"]) < 2:
        filled = UNIT
    else:
        counts = [(rate["k"], rate["observed"], rate["missing"]) for rate in figure["rates"]]
        lows = [k / (observed + lost) for k, observed, lost in counts]
        highs = [(k + lost) / (observed + lost) for k, observed, lost in counts]
        two_lowest = sorted(range(len(lows)), key=lows.__getitem__)[:2]
        widest = max(high - lows[j] for i, high in enumerate(highs) for j in two_lowest if i != j)
        filled = Span(max(0, max(lows) - min(highs)), widest)
    return Reading(spread, filled, None, {"n": n, "missing": missing})


def read_difference(a: Pack, b: Pack, ref: Json, m: int) -> Reading:
    """The second pack minus the first."""
    name, stratum = ref["name"], ref["stratum"]
    own_range = whole_range(b.named(name)[0])
    whole, metrics = subtract(own_range, own_range), [a.metrics[name], b.metrics[name]]
    unplaced = sum(unplaced_among(pack.named(name), set(stratum), stratum) for pack in (a, b))
    require(not any(metric.labels for metric in metrics), CARD, f"{name} has no differences")
    ends = zip(*(metric.bounds for metric in metrics))
    bounds = Span(*(own if math.isfinite(own) else other for other, own in ends))
    metrics = [metric._replace(bounds=bounds) for metric in metrics]
    rows = [next((rows for s, rows in pack.cells(list(stratum)) if s == stratum), []) for pack in (a, b)]
    in_a, in_b = map(Pack.sample, (a, b), metrics, rows)
    if not in_a or not in_b:
        return settle(None, whole, unplaced)
    if shared := [item for item in in_b if item in in_a]:
        named = a.cluster_of | b.cluster_of
        clusters = [named.get(item, (item,)) for item in shared] if named else None
        found = paired_difference([(in_a[item], in_b[item]) for item in shared], bounds, clusters, m)
    else:
        common = set(map(a.cluster_of.get, in_a)) & set(map(b.cluster_of.get, in_b))
        of_a, of_b = map(Pack.estimate, (a, b), metrics, rows)
        found = unpaired_difference(of_a, of_b, m, independent=common <= {None})
    found.measured["unpaired"] = len(in_a.keys() ^ in_b.keys())
    return settle(found, whole, unplaced, dropped=len(in_a) - len(shared) if shared else 0)


def change(before: float | None, after: float | None) -> float | None:
    """The mean of equal values can be a last digit away from them, and that is no change."""
    if before is None or after is None:
        return None
    return 0.0 if abs(after - before) <= 1e-14 * abs(before) else after - before


def paired_difference(pairs: list[tuple[Item, Item]], bounds: Span, clusters: Any, m: int) -> Reading:
    changes = [change(a.point, b.point) for a, b in pairs]
    if bounds.finite:
        lows, highs = [b.low - a.high for a, b in pairs], [b.high - a.low for a, b in pairs]
        estimator, parameters = "wilson", proportion(lows, highs, subtract(bounds, bounds), clusters)
    else:
        estimator, parameters = "stretched_t", stretched_t(changes, EVERYTHING, clusters)
    point = mean(present(changes)) if present(changes) else None
    missing = sum(a.missing + b.missing for a, b in pairs)
    figure = {"point": point, "missing": missing, "estimator": estimator, "parameters": parameters}
    return Reading(point, filled_range(figure), limits(parameters, m), {"n": len(pairs), "missing": missing})


def unpaired_difference(a: Json, b: Json, m: int, independent: bool) -> Reading:
    counts = {key: a[key] + b[key] for key in ("n", "missing")}
    point = None if None in (a["point"], b["point"]) else b["point"] - a["point"]
    filled, bounded = subtract(filled_range(b), filled_range(a)), whole_range(b).finite
    if point is None and not bounded:
        return Reading(None, filled, EVERYTHING, counts)
    for_a, for_b = limits(a["parameters"], m), limits(b["parameters"], m)
    if not independent:
        return Reading(point, filled, subtract(for_b, for_a), counts)
    at_a, at_b = (filled_range(side) if bounded else Span(side["point"], side["point"]) for side in (a, b))
    low = at_b.low - at_a.high - hypot(at_b.low - for_b.low, for_a.high - at_a.high)
    high = at_b.high - at_a.low + hypot(for_b.high - at_b.high, at_a.low - for_a.low)
    return Reading(point, filled, Span(low, high), counts)


def pack_for(runs: Runs, ref: Json) -> Pack | None:
    """The one pack that a reference can mean, if there is just one and it has the figure."""
    name, packs = ref["name"], [pack for pack in runs[ref["bundle"]] if ref["pack_id"] in (None, pack.id)]
    section = ref["source"] if ref["source"] in ("calibration", "replicate_variance") else "estimates"
    meant = [pack for pack in packs if pack.named(name, section) or name in pack.declared(section)]
    meant = [pack for pack in meant if ref["pack_id"] or pack.id != ref["against"]]
    return meant[0] if len(meant) == 1 and meant[0].named(name, section) else None


def read_reference(runs: Runs, pack: Pack, ref: Json, m: int) -> Reading | None:
    name, source, stratum = ref["name"], ref["source"], ref["stratum"]
    cells = pack.named(name)
    if source == "estimate":
        found = read_estimate(cells, stratum, m)
    elif source == "worst_stratum":
        found = read_worst_stratum(pack, cells, ref, m)
    elif source == "calibration":
        found = read_calibration(pack.named(name, source)[0], m)
    elif source == "replicate_variance":
        found = read_spread(pack.named(name, source)[0], cells[0]["n"])
    else:
        require(source == "paired_difference", CARD, f"the source {source} is not understood")
        other_side = {"pack_id": ref["against"]} if ref["against"] else {"bundle": "prior"}
        if not (other := pack_for(runs, ref | other_side)):
            return None
        found = read_difference(other, pack, ref, m)
    measured = {"ref": ref, "pack_id": pack.id, "stratum": stratum, "kind": cells[0]["kind"], "m": m}
    measured |= {"value": found.value, "low": None, "high": None, "unplaced": 0, "unpaired": 0}
    measured |= {"small_cells": [], "all_cells": None, "absent": []}
    return found._replace(measured=measured | found.measured)


# 7. Expressions. They are parsed, and evaluated on intervals; nothing in a card is ever run.

YES, NO = Span(1.0, 1.0), Span(0.0, 0.0)


def add(a: Span, b: Span) -> Span:
    low, high = a.low + b.low, a.high + b.high
    return Span(low if low < inf else -inf, high if high > -inf else inf)


def subtract(a: Span, b: Span) -> Span:
    return add(a, -b)


def multiply(a: Span, b: Span) -> Span:
    products = [x * y if x and y else 0.0 for x in a for y in b]
    return Span(min(products), max(products))


def divide(a: Span, b: Span) -> Span:
    return EVERYTHING if b.low <= 0 <= b.high else multiply(a, Span(1 / b.high, 1 / b.low))


def less(a: Span, b: Span) -> Span:
    return YES if below(a.high, b.low) else UNIT if below(a.low, b.high) else NO


def negation(truth: Span) -> Span:
    return Span(1 - truth.high, 1 - truth.low)


def each_end(function: Any, spans: Sequence[Span]) -> Span:
    return Span(function([span.low for span in spans]), function([span.high for span in spans]))


def unequal(a: Span, b: Span) -> Span:
    return each_end(max, [less(a, b), less(b, a)])


ARITHMETIC = {ast.Add: add, ast.Sub: subtract, ast.Mult: multiply, ast.Div: divide}
# Adding half-widths allows for any correlation, but only with + - * / and signs.
BEYOND_ARITHMETIC = (ast.Call, ast.Compare, ast.BoolOp, ast.IfExp, ast.Not)
COMPARISONS: dict[type, Any] = {
    ast.Lt: less,
    ast.Gt: lambda a, b: less(b, a),
    ast.LtE: lambda a, b: negation(less(b, a)),
    ast.GtE: lambda a, b: negation(less(a, b)),
    ast.NotEq: unequal,
    ast.Eq: lambda a, b: negation(unequal(a, b)),
}
FUNCTIONS: dict[str, Any] = {
    "min": lambda *spans: each_end(min, spans),
    "max": lambda *spans: each_end(max, spans),
    "avg": lambda *spans: Span(*(end / len(spans) for end in reduce(add, spans))),
    "abs": lambda a: Span(max(a.low, -a.high, 0.0), max(-a.low, a.high)),
    "round": lambda a, digits=NO: Span(*(round(float(end), int(digits.low)) for end in a)),
}


def parse_expression(text: str) -> ast.expr:
    require(len(text) <= MAX_EXPRESSION, CARD, "an expression is too long")
    try:
        return ast.parse(" ".join(re.sub("#.*", "", text).split()), mode="eval").body
    except (SyntaxError, MemoryError):
        raise Contradiction(CARD, f"the expression {brief(text)} is not understood") from None


def evaluate(node: ast.expr, variables: dict[str, Span]) -> Span:
    def of(child: ast.expr) -> Span:
        return evaluate(child, variables)

    if isinstance(node, ast.Name):
        return variables[node.id]
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        return Span(float(node.value), float(node.value))
    if isinstance(node, ast.BinOp) and type(node.op) in ARITHMETIC:
        return ARITHMETIC[type(node.op)](of(node.left), of(node.right))
    if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Invert):
        operand = of(node.operand)
        return {ast.UAdd: operand, ast.USub: -operand}.get(type(node.op)) or negation(unequal(operand, NO))
    if isinstance(node, ast.Compare):
        sides = [of(side) for side in [node.left, *node.comparators]]
        return each_end(min, [COMPARISONS[type(op)](a, b) for op, a, b in zip(node.ops, sides, sides[1:])])
    if isinstance(node, ast.BoolOp):
        truths = [unequal(of(value), NO) for value in node.values]
        return each_end(min if isinstance(node.op, ast.And) else max, truths)
    if isinstance(node, ast.IfExp):
        test, a, b = unequal(of(node.test), NO), of(node.body), of(node.orelse)
        return a if test == YES else b if test == NO else Span(min(a.low, b.low), max(a.high, b.high))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
        return Span(*FUNCTIONS[node.func.id](*map(of, node.args)))
    raise Contradiction(CARD, f"{type(node).__name__} in an expression is not understood")


def read_metric(runs: Runs, metric: Json) -> Reading | None:
    """The indicator's reading, whose `measured` is the list of the figures that went into it."""
    refs, m = references_of(metric), 1
    tree = parse_expression(metric["expression"]) if metric["expression"] else None
    packs = {v: pack for v, ref in refs.items() if (pack := pack_for(runs, ref))}
    if tree and any(isinstance(node, BEYOND_ARITHMETIC) for node in ast.walk(tree)):
        m = len({canonical_hash(refs[v] | {"pack_id": pack.id}) for v, pack in packs.items()})
    inputs = {v: found for v, pack in packs.items() if (found := read_reference(runs, pack, refs[v], m))}
    if len(inputs) < len(refs):
        return None
    measured = [{"variable": variable, **found.measured} for variable, found in inputs.items()]
    if not tree:
        return inputs[None]._replace(measured=measured)
    points = {v: Span(found.value, found.value) for v, found in inputs.items() if found.value is not None}
    spans = {v: found.limits for v, found in inputs.items() if found.limits}
    point = evaluate(tree, points) if len(points) == len(inputs) else EVERYTHING
    return Reading(
        point.low if point.finite and point.low == point.high else None,
        evaluate(tree, {variable: found.filled for variable, found in inputs.items()}),
        evaluate(tree, spans) if len(spans) == len(inputs) else None,
        measured,
    )


# 8. Grades

POINT_CONDITIONS: dict[str, Any] = {
    "greater_equal": lambda x, threshold: not below(x, threshold),
    "greater_than": lambda x, threshold: below(threshold, x),
    "less_equal": lambda x, threshold: not below(threshold, x),
    "less_than": below,
    "equal_to": equal,
}
CROSSED = "threshold_crossed_by_interval"


def holds(rule: Json, point: float, found: Reading) -> bool | None:
    """None if the evidence leaves the rule open."""
    condition, threshold = rule["condition"], rule["threshold"]
    if condition in POINT_CONDITIONS:
        return bool(POINT_CONDITIONS[condition](point, threshold))
    if found.limits is None:
        raise Contradiction(CARD, f"{condition} is asked of a figure that has no interval")
    low, high = found.limits
    if condition == CROSSED:
        if below(threshold, low) or below(high, threshold):
            return False
        return (equal(*found.filled) and not any(figure["missing"] for figure in found.measured)) or None
    if condition == "less_equal_ci_upper":
        low, high, threshold = -high, -low, -threshold
    else:
        require(condition == "greater_equal_ci_lower", CARD, f"the condition {condition} is not understood")
    return True if not below(low, threshold) else False if below(high, threshold) else None


def possible_rules(rules: list[Json], point: float, found: Reading) -> list[int]:
    """The places of the open rules, then of the first that holds, or one past the end if none does."""
    places: list[int] = []
    for place, rule in enumerate(rules):
        if answer := holds(rule, point, found):
            return [*places, place]
        if answer is None:
            places.append(place)
    return [*places, len(rules)]


def points_to_try(rules: list[Json], filled: Span) -> list[float]:
    inside = {rule["threshold"] for rule in rules if filled.low < rule["threshold"] < filled.high}
    marks = sorted({*filled, *inside})
    return marks + [a / 2 + b / 2 for a, b in zip(marks, marks[1:]) if Span(a, b).finite]


def ceiling_of(card: Json, indicator: Json, tier: str | None, found: Reading | None) -> tuple[Json, Json]:
    """The level, and why."""
    by_tier = {**card["tier_ceilings"], **(indicator["tier_ceilings"] or {})}
    require(tier in by_tier or not by_tier, CARD, f"{indicator['id']} has no ceiling for the tier {tier}")
    ceilings = [(by_tier[tier], "access_tier")] if by_tier else []
    if found and any(figure["kind"] == "summary_only" for figure in found.measured):
        require(card["summary_only_ceiling"], CARD, "grades a summary, and has no summary_only_ceiling")
        ceilings.append((card["summary_only_ceiling"], "summary_only"))
    return max(ceilings, key=lambda ceiling: card["levels"].index(ceiling[0]), default=(None, None))


def items_to_settle(runs: Runs, indicator: Json, found: Reading, ranks: list[int]) -> int | None:
    """`ranks` has each rule's level under the ceiling, and last that of no level."""
    if found.value is None or not found.limits or not found.limits.finite:
        return None
    rules, (lowest, highest) = indicator["assessment"], found.filled
    places = possible_rules(rules, found.value, found)
    in_the_way = [rules[place] for place, after in zip(places, places[1:]) if ranks[place] != ranks[after]]
    thresholds = [rule["threshold"] for rule in in_the_way]
    reachable = all(below(threshold, lowest) or below(highest, threshold) for threshold in thresholds)
    if not thresholds or not reachable or any(rule["condition"] == CROSSED for rule in in_the_way):
        return None
    refs = references_of(indicator["metric"]).values()
    read = [pack.named(ref["name"]) for ref in refs if (pack := pack_for(runs, ref))]
    metric, parameters = indicator["metric"], None
    if not metric["expression"] and metric["source"] == "estimate":
        parameters = next(cell["parameters"] for cell in read[0] if cell["stratum"] == metric["stratum"])
    sides = [(lowest, found.limits.low) if t < lowest else (highest, found.limits.high) for t in thresholds]
    items: int = max(cells[0]["n"] for cells in read)
    enough: float = items * max(growth(t, *side, parameters) for t, side in zip(thresholds, sides))
    return max(math.ceil(round(enough, 6)), items + 1) if enough < 1e15 else None


def growth(threshold: float, point: float, limit: float, of: Json) -> float:
    """By what factor the sample must grow, for an 80% chance that the limit clears the threshold."""
    power = NormalDist().inv_cdf(0.8)
    if not of or of["method"] != "proportion":
        return ((1 + power / Z) * (limit - point) / (threshold - point)) ** 2
    bottom, top = of["range"]
    p, t = (min(max((x - bottom) / (top - bottom), 0), 1) for x in (point, threshold))
    needed = ((Z * sqrt(t * (1 - t)) + power * sqrt(p * (1 - p))) / (p - t)) ** 2
    return math.ceil(needed + (1 / abs(p - t) if 0 < p < 1 else 0)) / float(min(of["n_low"], of["n_high"]))


def needs_prior(metric: Json) -> bool:
    return any(
        ref["bundle"] == "prior" or (ref["source"] == "paired_difference" and not ref["against"])
        for ref in references_of(metric).values()
    )


def grade(runs: Runs, card: Json, indicator: Json, tier: str | None, answer: Json) -> Json:
    metric, rules, levels = indicator["metric"], indicator["assessment"], [*card["levels"], None]
    assessable = (indicator["tier_ceilings"] or {}).get(tier, "") is not None
    result = {
        **dict.fromkeys(["level", "uncapped_level", "ceiling", "ceiling_reason", "rule", "audit"]),
        **dict.fromkeys(["value", "low", "high", "items_to_settle"]),
        "id": indicator["id"],
        "name": indicator["name"],
        "expression": metric["expression"],
        "verdict": "ungraded",
        "between": [],
        "assessable": assessable,
        "measured": [],
    }
    found = None
    if not assessable:
        return result
    if metric["source"] == "audit":
        if not answer:
            return result
        result["audit"], possible = answer, {card["levels"].index(answer["level"])}
    else:
        if (needs_prior(metric) and "prior" not in runs) or not (found := read_metric(runs, metric)):
            return result
        ranks = [card["levels"].index(rule["level"]) for rule in rules] + [len(card["levels"])]
        points = points_to_try(rules, found.filled)
        places = {place for point in points for place in possible_rules(rules, point, found)}
        possible = {ranks[place] for place in places}
        result |= {"rule": [*rules, None][min(places)], "value": found.value, "measured": found.measured}
        result |= found.limits.written() if found.limits else {}

    ceiling, reason = ceiling_of(card, indicator, tier, found)
    cap = levels.index(ceiling) if ceiling else 0
    if min(possible) < cap:
        result |= {"ceiling": ceiling, "ceiling_reason": reason}
    better, worse = levels[max(min(possible), cap)], levels[max(*possible, cap)]
    if found and better != worse:
        needed = items_to_settle(runs, indicator, found, [max(rank, cap) for rank in ranks])
        result |= {"verdict": "indeterminate", "between": [better, worse], "items_to_settle": needed}
    elif better:
        result |= {"verdict": "graded", "level": better, "uncapped_level": levels[min(possible)]}
    return result


def check_card(bundle: Bundle) -> tuple[Json, Json]:
    """The card, and the assessor's answers to its questions."""
    card, asked = bundle.document(CARD), set()
    bundle.understand(CARD, card, "score_card_name levels tier_ceilings summary_only_ceiling indicators")
    for indicator in card["indicators"]:
        bundle.understand(CARD, indicator, "id name metric assessment tier_ceilings")
        if indicator["metric"]["source"] == "audit":
            asked.add(indicator["id"])
    with reading(AUDIT):
        answers = bundle.document(AUDIT)["responses"] if AUDIT in bundle.files else {}
        bundle.check(answers.keys() <= asked, AUDIT, "answers a question that the card does not ask")
    return card, answers


def check_grades(bundle: Bundle, lock: Json, runs: Runs, prior_sha256: str | None) -> None:
    stated = bundle.document(SCORECARD, "ts-scorecard/1")
    with reading(CARD):
        card, answers = check_card(bundle)
    pinned, tier = bool(lock and lock["score_card"]), (lock or stated)["access_tier"]
    grades = {entry["id"]: entry for entry in stated["indicators"]}
    in_order = [indicator["id"] for indicator in card["indicators"] if indicator["id"] in grades]
    as_in_card = [entry["id"] for entry in stated["indicators"]] == in_order
    bundle.check(as_in_card, SCORECARD, "has an indicator twice, misplaced, or that the card does not have")
    prior_wanted = None if prior_sha256 else stated["prior_sha256"]
    bundle.checked["grade"] = 0
    for indicator in card["indicators"]:
        name = indicator["id"]
        with reading(CARD):
            derived = grade(runs, card, indicator, tier, answers.get(name))
        if name not in grades:
            bundle.contradict(SCORECARD, f"{name} is in the card, and is absent")
        elif prior_wanted and derived["assessable"] and needs_prior(indicator["metric"]):
            bundle.unchecked.append(f"the grade {name}: give the bundle {prior_wanted} with --prior")
        else:
            derived["reason"] = grades[name]["reason"]
            bundle.compare(SCORECARD, name, grades[name], derived, "the card")
            bundle.checked["grade"] += 1
        if derived["audit"]:
            bundle.unchecked.append(f"the grade {name}: it is an assessor's answer")
    heading = only(stated, ["format", "indicators"]) | only(card, ["score_card_name", "levels"])
    heading |= {
        "access_tier": tier,
        "plan_sha256": bundle.sha256(LOCK) if lock else None,
        "preregistered": pinned,
        "prior_sha256": prior_sha256 or stated["prior_sha256"],
        "completeness": "checked" if all(p.completeness == "checked" for p in runs["this"]) else "unchecked",
        "inputs": bundle.hashes([ESTIMATES, CARD, LOCK, AUDIT]),
    }
    bundle.compare(SCORECARD, "", stated, heading, "the files")
    if any(entry["reason"] for entry in grades.values()):
        bundle.unchecked.append("the wording of each grade's reason: go by its verdict, level and limits")
    if not pinned:
        bundle.unchecked.append("that the thresholds were fixed in advance: no plan pins the card")


# 9. The command


def check_up_to_figures(bundle: Bundle) -> tuple[Json, list[Pack]]:
    """The lock, which is None if nothing was frozen, and the packs with their figures derived."""
    bundle.list_files(bundle.folder)
    with reading(LOCK):
        lock = check_plan(bundle) if bundle.files.keys() & {LOCK, PLAN_HASH, LEDGER} else None
        tables = read_items(bundle)
        packs = check_run(bundle, lock, tables) if lock else check_bare_rows(bundle, tables)
        packs.sort(key=lambda pack: pack.id)
    bundle.checked["row"] = sum(table.size for table in tables.values())
    if MANIFEST in bundle.files:
        stated = bundle.document(MANIFEST).get("run_ledger")
        bundle.compare(MANIFEST, "run_ledger", stated, "complete" if lock else "absent", "the files")
    if lock or bundle.files.keys() & {ESTIMATES, SCORECARD}:
        require(ESTIMATES in bundle.files, ESTIMATES, "is missing, though the plan or the grades call for it")
        with reading(ESTIMATES):
            check_estimates(bundle, lock, packs)
    else:
        bundle.unchecked.append(f"any figure: there is no {ESTIMATES}")
    return lock, packs


def check_prior(bundle: Bundle, folder: str) -> tuple[list[Pack], str]:
    """Its figures, derived again like this run's, and the bundle hash of the files that are really there."""
    prior = Bundle(folder)
    try:
        return check_up_to_figures(prior)[1], prior.folder_pin("", but=MANIFEST)["sha256"]
    except Contradiction as contradiction:
        raise Contradiction(f"{folder}/{contradiction.args[0]}", contradiction.args[1]) from None
    finally:
        bundle.problems += [(f"{folder}/{path}", message) for path, message in prior.problems]
        bundle.unchecked += [f"in the prior run, {what}" for what in prior.unchecked]


def recompute(folder: str, prior_folder: str | None = None) -> Bundle:
    bundle = Bundle(folder)
    try:
        with reading("."):
            lock, packs = check_up_to_figures(bundle)
            runs, prior_sha256 = {"this": packs}, None
            if prior_folder:
                runs["prior"], prior_sha256 = check_prior(bundle, prior_folder)
        if prior_folder or SCORECARD in bundle.files or (lock and lock["score_card"]):
            with reading(SCORECARD):
                check_grades(bundle, lock, runs, prior_sha256)
    except Contradiction as contradiction:
        bundle.contradict(*contradiction.args)
        bundle.unchecked.append(f"everything that depends on {contradiction.args[0]}")
        return bundle
    known = {MANIFEST, ITEMS, ESTIMATES, SCORECARD, *([PLAN_HASH, "runs", "attestations"] if lock else [])}
    others = {name.partition("/")[0] for name in bundle.files if name not in bundle.hashed} - known
    if others:
        bundle.unchecked.append(f"other files, which nothing pins or derives: {', '.join(sorted(others))}")
    return bundle


def parse_arguments(words: list[str]) -> tuple[str, str | None]:
    operands: list[str] = []
    priors = []
    while words:
        word = words.pop(0)
        name, equals, value = word.partition("=")
        if word == "--":
            operands, words = operands + words, []
        elif name == "--prior":
            priors.append(value if equals or not words else words.pop(0))
        elif word == "-" or not word.startswith("-"):
            operands.append(word)
        elif word != "--json":
            raise ValueError(f"unknown option {word}")
    if len(operands) != 1 or len(priors) > 1 or "" in operands + priors:
        raise ValueError("name one RUN, and at most one more after --prior")
    return operands[0].rstrip("/") or "/", priors[0] if priors else None


def as_problem(code: str, message: str, place: str | None = None) -> Json:
    found = re.fullmatch(r"(.*):(\d+)", place or "")
    path, line = (found[1], int(found[2])) if found else (place, None)
    return {"code": code, "message": message, "path": path, "line": line, "column": None}


def report(bundle: Bundle) -> Iterator[str]:
    counts = ", ".join(f"{count} {what}(s)" for what, count in bundle.checked.items())
    verdict = f"{len(bundle.problems)} contradiction(s)" if bundle.problems else f"recomputed {counts}"
    yield f"{bundle.folder}: {verdict}"
    for path, problems in grouped([path for path, _ in bundle.problems], bundle.problems).items():
        yield from (f"  {path}: {message}" for _, message in problems[:MAX_SHOWN])
        if len(problems) > MAX_SHOWN:
            yield f"  {path}: {len(problems) - MAX_SHOWN} more, which --json lists"
    yield from (f"  not checked: {what}" for what in bundle.unchecked)


def answer(words: list[str]) -> int:
    flags = words[: words.index("--")] if "--" in words else words
    if {"-h", "--help", "--version"} & set(flags):
        print(f"ts-recompute {VERSION}" if "--version" in flags else (__doc__ or "").strip())
        return 0
    try:
        folders = parse_arguments(list(words))
    except ValueError as error:
        message = f"{error} (see ts-recompute --help)"
        if "--json" in flags:
            print(json.dumps({"problems": [as_problem("usage", message)]}, indent=2))
        else:
            print(f"ts-recompute: {message}", file=sys.stderr)
        return 2
    bundle = recompute(*folders)
    if "--json" in flags:
        problems = [as_problem("contradiction", message, path) for path, message in bundle.problems]
        result = {"recomputed": not problems, "checked": bundle.checked, "not_checked": bundle.unchecked}
        print(json.dumps({**result, "problems": problems}, indent=2))
    else:
        # Text from a bundle must not be able to drive the terminal, or to pass for a line of ours.
        for line in report(bundle):
            print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line))
    return 1 if bundle.problems else 0


def main() -> None:
    gc.disable()  # rows hold no cycles, and looking for them among millions would double the time
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    # Ctrl-C and a closed pipe end it by their signal, as they do any Unix tool. Windows has no SIGPIPE.
    for number in (signal.SIGINT, getattr(signal, "SIGPIPE", signal.SIGINT)):
        signal.signal(number, signal.SIG_DFL)
    try:
        status = answer(sys.argv[1:])
        sys.stdout.flush()
    except (OSError, MemoryError) as error:
        print(f"ts-recompute: no answer: {str(error) or 'out of memory'}", file=sys.stderr)
        os._exit(2)  # a normal exit would try a failed flush again
    sys.exit(status)


if __name__ == "__main__":
    main()
