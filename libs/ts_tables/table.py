"""What every format gives: rows that know their place, or chosen columns a batch at a time."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from ts_core.problems import Problem, Refusal, suggestion
from ts_format.row_rules import folded

BATCH_ROWS = 2000
NOT_TEXT = re.compile("[\x00\ud800-\udfff]")
NOT_UTF8 = "is not UTF-8 text, or holds a NUL; save the file as UTF-8"


def refusal(message: str, name: str, line: int | None = None) -> Refusal:
    return Refusal(Problem("bad_table", message, name, line))


def is_text(text: str) -> bool:
    return "\0" not in text if text.isascii() else not NOT_TEXT.search(text)


@lru_cache(4096)
def column_key(name: str) -> str:
    """In a column's name, _ and - stand for a space."""
    return folded(name.replace("_", " ").replace("-", " ")) or name


def child(parent: object, name: str) -> Any:
    if isinstance(parent, list):
        return parent[int(name)] if name.isdecimal() and int(name) < len(parent) else None
    if not isinstance(parent, dict):
        return None
    if name in parent:
        return parent[name]
    wanted = column_key(name)
    return next((value for key, value in parent.items() if column_key(key) == wanted), None)


def look_up(fields: dict[str, Any], column: str) -> Any:
    """The value or None. Spelling counts only between two columns; `a.b` and `a.0` reach inside a."""
    if column in fields:
        return fields[column]
    found = child(fields, column)
    if found is None and "." in column:
        found = fields
        for step in column.split("."):
            found = child(found, step)
    return found


def has(names: Iterable[str], column: str) -> bool:
    """Whether one of the names is the column, or what the column reaches inside."""
    return not {column_key(column), column_key(column.partition(".")[0])}.isdisjoint(map(column_key, names))


def as_cell(value: object) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value is None else msgspec.json.encode(value).decode()


def listed(names: Iterable[str]) -> str:
    text = " ".join(", ".join(filter(None, names)).split())
    return text if len(text) <= 300 else text[:300] + "..."


class Row(NamedTuple):
    """`number` is its line, or its place in a list. A sheet's fields are text; others hold any JSON value."""

    table: "Table"
    number: int
    fields: dict[str, Any]

    @property
    def place(self) -> str:
        return self.table.place(self.number)

    def get(self, column: str) -> Any:
        return look_up(self.fields, column)

    def columns(self) -> str:
        return listed(self.fields)

    def problem(self, message: str, code: str = "bad_table") -> Problem:
        return self.table.problem(self.number, message, code)


class Batch(NamedTuple):
    """The numbers of some rows, and for each column that was asked for, its cells as trimmed text."""

    numbers: Sequence[int]
    columns: list[list[str]]


class Table(ABC):
    """May be read any number of times. A fault raises `Refusal` when it is reached."""

    format: str
    name: str
    columns: list[str]
    """The header, or the keys of the first row."""
    has_lines = True
    decimal_comma = False
    """Set for CSV with semicolons, where 1,234 may be a fraction."""
    unpacked: object = None
    """Keeps a temporary copy for as long as the table is in use."""

    @abstractmethod
    def __iter__(self) -> Iterator[Row]: ...

    def has(self, column: str) -> bool:
        return has(self.columns, column)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        """Only these columns are checked. Each must be in some row."""
        rows, unseen = iter(self), set(columns)
        while batch := list(islice(rows, BATCH_ROWS)):
            try:
                cells = [[as_cell(look_up(row.fields, column)) for row in batch] for column in columns]
            except UnicodeEncodeError:
                raise refusal("holds an escape that is no character", self.name) from None
            unseen -= {column for column, found in zip(columns, cells, strict=True) if any(found)}
            yield self.checked(Batch([row.number for row in batch], cells), columns)
        for column in sorted(unseen):
            if "." in column or not self.has(column):
                raise refusal(
                    f"no row has a value for {column!r}{suggestion(column, self.columns)}", self.name
                )

    def checked(self, batch: Batch, columns: Sequence[str]) -> Batch:
        for column, cells in zip(columns, batch.columns, strict=True):
            if not is_text("".join(cells)):
                at = next(at for at, cell in enumerate(cells) if not is_text(cell))
                raise Refusal(self.problem(batch.numbers[at], f"{column}: the cell {NOT_UTF8}"))
        return batch

    def place(self, number: int) -> str:
        return f"{self.name}:{number}" if self.has_lines else f"{self.name}: row {number}"

    def problem(self, number: int, message: str, code: str = "bad_table") -> Problem:
        if self.has_lines:
            return Problem(code, message, self.name, number)
        return Problem(code, f"row {number}: {message}", self.name)
