"""Files of rows, as attempts.md describes them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import compress
from math import fsum, inf
from typing import Any, NamedTuple

from .bundle import Bundle, not_json
from .findings import ABSENT, WRONG_SHAPE, Json, reading, require

MAX_LINE_BYTES, MAX_COLUMNS = 8 << 20, 5000
UNSET = "(unset)"
Column = list[Any]

NULL = type(None)
TEXT: set[type] = {str, NULL}
NUMBER: set[type] = {float, NULL}
FIELDS: dict[str, set[type]] = {"item_id": {str}, "replicate": {int, NULL}, "confidence": NUMBER}
FIELDS |= {"pack_id": TEXT, "cluster": TEXT, "trace_ref": TEXT, "error": TEXT}
MAPS: dict[str, set[type]] = {"stratum": {str}, "outcome": {bool, NULL}, "score": NUMBER, "cost": {float}}
MAPS["label"] = {tuple}


class Totals(NamedTuple):
    rows: int
    errors: int
    cost: dict[str, float]


class Table:
    """Rows kept as columns, so that millions fit: one for each field, and one for each name in each map."""

    def __init__(self) -> None:
        self.size = 0
        self.fields: dict[str, Column] = {field: [] for field in FIELDS}
        self.maps: dict[str, dict[str, Column]] = {field: {} for field in MAPS}

    def extend(self, rows: list[Json]) -> None:
        if unknown := (given := set().union(*rows)) - FIELDS.keys() - MAPS.keys():
            raise ValueError(f"unknown field {min(unknown)!r}")
        for field, types in FIELDS.items():
            values = typed(field, [row.get(field) for row in rows], types)
            self.fields[field] += shared(values) if field in ("pack_id", "cluster") else values
        for field, types in MAPS.items():
            if not (columns := self.maps[field]) and field not in given:
                continue
            maps = typed(field, [row.get(field, {}) for row in rows], {dict})
            if field == "label":
                maps = [{name: label_of(**label) for name, label in m.items()} for m in maps]
            for name in set().union(*maps) - columns.keys():
                if len(columns) == MAX_COLUMNS:
                    raise ValueError(f"more than {MAX_COLUMNS} names under {field}")
                columns[name] = [ABSENT] * self.size
            for name, column in columns.items():
                values = typed(f"{field}.{name}", [m.get(name, ABSENT) for m in maps], types)
                column += shared(values) if field == "stratum" else values
        self.size += len(rows)

    @property
    def ids(self) -> list[str]:
        return self.fields["item_id"]

    @property
    def errors(self) -> list[str | None]:
        return self.fields["error"]

    def column(self, field: str, name: str) -> Column:
        return self.maps[field].get(name) or [ABSENT] * self.size

    def row(self, index: int) -> Json:
        row = {field: column[index] for field, column in self.fields.items()}
        for field, columns in self.maps.items():
            row[field] = {name: c[index] for name, c in columns.items() if c[index] is not ABSENT}
        return row

    def at(self, indexes: list[int]) -> Table:
        """These rows, and only the names that one of them has."""
        some = Table()
        some.size, some.fields = len(indexes), {field: pick(c, indexes) for field, c in self.fields.items()}
        for field, columns in self.maps.items():
            picked = ((name, pick(column, indexes)) for name, column in columns.items())
            some.maps[field] = {name: c for name, c in picked if any(value is not ABSENT for value in c)}
        return some

    def where(self, wanted: Iterable[bool]) -> Table:
        return self.at(list(compress(range(self.size), wanted)))

    def equals(self, other: Table) -> bool:
        return vars(self) == vars(other)

    def stratum_values(self, keys: Iterable[str]) -> Iterable[tuple[str, ...]]:
        return zip(*([UNSET if v is ABSENT else v for v in self.column("stratum", key)] for key in keys))

    def totals(self, start: int = 0) -> Totals:
        spent = {name: present(column[start:]) for name, column in self.maps["cost"].items()}
        cost = {name: fsum(amounts) for name, amounts in spent.items() if amounts}
        return Totals(self.size - start, len(present(self.errors[start:])), cost)


@lru_cache(maxsize=1 << 16)  # so that equal labels share their memory
def label_of(target: str, answer: str | None = None) -> tuple[str, str | None]:
    if not (target and type(target) is str and type(answer) in TEXT):
        raise ValueError("a label has the wrong type")
    return target, answer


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


def shared(texts: list[Any]) -> Iterable[Any]:
    """Equal ones as one object. The parser makes a copy for each row."""
    first: dict[Any, Any] = {}
    return map(first.setdefault, texts, texts)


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


def summed(pairs: Iterable[tuple[Any, float]]) -> dict[Any, float]:
    sums: dict[Any, float] = defaultdict(float)
    for key, amount in pairs:
        sums[key] += amount
    return sums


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
    with reading(name), bundle.open(name) as file:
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
                    with reading(name, number + offset):
                        Table().extend(parse_rows([line]))
                raise
            number += len(lines)


def read_by_pack(bundle: Bundle, name: str) -> dict[str, Table]:
    tables: dict[str, Table] = defaultdict(Table)

    def add(rows: list[Json]) -> None:
        for pack_id, its_rows in grouped([row.get("pack_id") or "items" for row in rows], rows).items():
            tables[pack_id].extend(its_rows)

    read_rows(bundle, name, add)
    return tables
