"""What every format gives: rows that know their place, or chosen columns a batch at a time."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ts_core.problems import Problem, Refusal, suggestion
from ts_format.row_rules import folded

BATCH_ROWS = 500
"""Few enough to stay in the processor's cache between one step and the next."""
NOT_UTF8 = "is not UTF-8 text, or holds a NUL; save the file as UTF-8"


def refusal(message: str, name: str, line: int | None = None) -> Refusal:
    return Refusal(Problem("bad_table", message, name, line))


def is_text(text: str) -> bool:
    """Bytes that were not UTF-8 are read as lone surrogates, which cannot be written."""
    try:
        return "\0" not in text and (text.isascii() or bool(text.encode()))
    except UnicodeEncodeError:
        return False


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
    if type(value) in (int, float):
        return repr(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return "" if value is None else json.dumps(value, ensure_ascii=False)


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

    @abstractmethod
    def __iter__(self) -> Iterator[Row]: ...

    def has(self, column: str) -> bool:
        return has(self.columns, column)

    def batches(
        self, columns: Sequence[str], *, unchecked: Sequence[str] = (), skip: Set[int] = frozenset()
    ) -> Iterator[Batch]:
        """Only `columns` must be there and be text. `skip` has the numbers of rows to leave out unread."""
        unskipped = set(skip)
        for batch in self._batches([*columns, *unchecked], len(columns), unskipped):
            yield self.checked(batch, columns)
        for number in sorted(unskipped):
            raise Refusal(self.problem(number, "cannot be left out, since no row begins here"))

    def _batches(self, columns: Sequence[str], required: int, skip: set[int]) -> Iterator[Batch]:
        """Takes each number out of `skip` as its row is passed."""
        rows, unseen = iter(self), set(columns[:required])
        while found := list(islice(rows, BATCH_ROWS)):
            batch = [row for row in found if row.number not in skip]
            skip.difference_update(row.number for row in found)
            cells = [[as_cell(look_up(row.fields, column)) for row in batch] for column in columns]
            unseen -= {column for column, texts in zip(columns, cells, strict=True) if any(texts)}
            if batch:
                yield Batch([row.number for row in batch], cells)
        for column in sorted(unseen):
            if "." in column or not self.has(column):
                raise refusal(
                    f"no row has a value for {column!r}{suggestion(column, self.columns)}", self.name
                )

    def checked(self, batch: Batch, columns: Sequence[str]) -> Batch:
        for column, cells in zip(columns, batch.columns, strict=False):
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
