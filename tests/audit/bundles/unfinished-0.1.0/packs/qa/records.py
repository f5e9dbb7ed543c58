"""The rows of a data set, from JSON Lines or from CSV as spreadsheets save it."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from common import Fatal, Json, as_text, digest, parse_json, shorten

SEPARATORS = ",;\t|"
HEADER_WITHIN_LINES = 50
MAX_LINE_CHARACTERS = 16 << 20
NOT_TEXT = re.compile("[\x00\ud800-\udfff]")


class Record(NamedTuple):
    """`place` is file:line. `decimal_comma` is set for CSV with semicolons, where 1,234 may be a fraction."""

    place: str
    fields: Json
    decimal_comma: bool = False

    def get(self, column: str) -> Any:
        """The value or None. Letter case counts only between two columns; `a.b` and `a.0` reach inside a."""
        if column in self.fields:
            return self.fields[column]
        found = _child(self.fields, column)
        if found is None and "." in column:
            found = self.fields
            for step in column.split("."):
                found = _child(found, step)
        return found

    def value(self, column: str, use: str) -> Any:
        if (value := self.get(column)) is None:
            raise self.fault(f"no value for {column!r}, which {use} names; the row has: {self.columns()}")
        return value

    def columns(self) -> str:
        return shorten(", ".join(self.fields))

    def fault(self, message: str) -> Fatal:
        return Fatal(f"{self.place}: {message}")

    def content_hash(self) -> str:
        """The same for one row in either format, wherever it stands and however its columns are ordered."""
        filled = [
            (_fold(name), as_text(value)) for name, value in self.fields.items() if value not in (None, "")
        ]
        return digest(sorted(filled))[:16]


def _fold(name: str) -> str:
    return name.strip().casefold()


def _child(parent: object, name: str) -> Any:
    if isinstance(parent, list):
        return parent[int(name)] if name.isdecimal() and int(name) < len(parent) else None
    if not isinstance(parent, dict):
        return None
    if name in parent:
        return parent[name]
    return next((value for key, value in parent.items() if _fold(key) == _fold(name)), None)


def read(path: Path, columns: list[str]) -> Iterator[Record]:
    """`columns` are those that the plan uses. They tell a CSV file's header from a title above it."""
    if not path.is_file():
        raise Fatal(f"{path.name} is a folder; name the data set in it, as in `data: {path.name}/test.jsonl`")
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        top = list(islice(_lines(file, path.name), HEADER_WITHIN_LINES))
        first = next((line.strip() for line in top if line.strip()), "")
        file.seek(0)
        if not first:
            raise Fatal(f"{path.name} is empty")
        if first == "[" or re.match(r"\[\s*\{", first):
            raise Fatal(f"{path.name} is one JSON array; `jq -c '.[]'` turns it into JSON Lines")
        # The content decides, since an input may have any name.
        if first.startswith("{") or any(re.match(r'\{"[^"]', line) for line in top):
            yield from _json_lines(_lines(file, path.name), path.name)
        else:
            yield from _table(_lines(file, path.name), path.name, *_find_header(top, columns, path.name))


def _lines(file: TextIO, name: str) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if NOT_TEXT.search(line):
            raise Fatal(f"{name}:{number}: is not UTF-8 text, or holds a NUL; save it as UTF-8")
        if len(line) > MAX_LINE_CHARACTERS:
            raise Fatal(f"{name}:{number}: is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line


def _json_lines(lines: Iterator[str], name: str) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            fields = parse_json(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", error)
            raise Fatal(f"{name}:{number}: is not a JSON object on one line: {reason}") from None
        if not isinstance(fields, dict):
            raise Fatal(f"{name}:{number}: is not a JSON object")
        yield Record(f"{name}:{number}", fields)


def _find_header(top: list[str], columns: list[str], name: str) -> tuple[int, str]:
    """The index of the first line that names all the columns, and its separator."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    wanted = {_fold(column) for column in columns}
    nearest: tuple[int, int, list[str]] = (-1, 0, [])
    for index, line in enumerate(top):
        for separator in SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            headings = Counter(map(_fold, cells))
            if wanted <= headings.keys():
                if twice := sorted(column for column in wanted if headings[column] > 1):
                    raise Fatal(f"{name}:{index + 1}: two columns are named {twice[0]!r}")
                return index, separator
            if (found := len(wanted & headings.keys())) > nearest[0]:
                nearest = (found, index, cells)
    _, index, cells = nearest
    absent = ", ".join(repr(column) for column in columns if _fold(column) not in map(_fold, cells))
    raise Fatal(f"{name}:{index + 1}: no column {absent}; the columns are: {shorten(', '.join(cells))}")


def _table(lines: Iterator[str], name: str, skip: int, separator: str) -> Iterator[Record]:
    reader = csv.reader(islice(lines, skip, None), delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    while True:
        place = f"{name}:{skip + reader.line_num + 1}"
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            raise Fatal(f"{place}: a quoted cell does not end where it should: {error}") from None
        if not header:
            header = cells
            named = 1 + max(index for index, heading in enumerate(header) if heading)
        elif any(cells) and cells != header:  # files that were joined repeat their header
            if len(cells) < named or any(cells[named:]):
                hint = f"; put quotes around a cell that holds {separator!r} or a line break"
                raise Fatal(f"{place}: has {len(cells)} cell(s), but the header names {named}{hint}")
            fields = {heading: cell for heading, cell in zip(header, cells, strict=False) if heading}
            yield Record(place, fields, decimal_comma=separator == ";")
