"""CSV and its variants, as people save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path

from ts_tables import text
from ts_tables.sheet import HEADER_WITHIN_LINES, Records, Sheet, Wanted
from ts_tables.table import BATCH_ROWS, refusal

SEPARATORS = ",;\t|"
HEADER_CHARACTERS = 1 << 20
FENCE = re.compile(r"```\w*\s*")


class CsvFile(Sheet):
    format = "CSV"

    def __init__(self, path: Path, name: str, wanted: Wanted, header: Sequence[str] | None) -> None:
        csv.field_size_limit(text.MAX_LINE_CHARACTERS)
        self.path, self.name = path, name
        top = [line[:HEADER_CHARACTERS] for line in islice(text.lines(path, name), HEADER_WITHIN_LINES)]
        if not any(line.strip().strip(SEPARATORS) for line in top):
            raise refusal("is empty", name)
        self.fenced = any(map(FENCE.fullmatch, top[:1]))
        if self.fenced:
            top[0] = ""
        if header is None:
            candidates = (
                (start, separator, next(leading_records(top[start:], separator), []))
                for start in range(len(top))
                for separator in SEPARATORS
            )
            start, self.separator, self.columns = max(candidates, key=lambda found: wanted.fit(found[2]))
            self.header_line = start + 1
        else:
            self.columns = list(header)
            self.separator = max(
                SEPARATORS,
                key=lambda mark: sum(len(cells) == len(header) for cells in leading_records(top, mark)),
            )
        self.decimal_comma = self.separator == ";"
        self.too_wide = f"put quotes around a cell that holds {self.separator!r}"
        self.require(wanted.columns)

    def records(self) -> Iterator[Records]:
        above = (self.header_line or 1) - 1
        lines = islice(text.lines(self.path, self.name), above, None)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
        while True:
            first = above + reader.line_num + 1
            rows: list[list[str]] = []
            try:
                # The header is among them, and is dropped like any repeat of it.
                rows.extend(islice(reader, BATCH_ROWS))
            except csv.Error as error:
                *numbers, broken = first_lines(rows, first)
                yield numbers, rows
                remedy = 'quote the whole cell, and write "" for " inside it'
                raise refusal(f"a quoted cell is broken ({error}); {remedy}", self.name, broken) from None
            if not rows:
                return
            if self.fenced:
                rows = [[] if FENCE.fullmatch("".join(cells)) else cells for cells in rows]
            lines_read = range(first, above + reader.line_num + 1)
            yield (lines_read if len(lines_read) == len(rows) else first_lines(rows, first)[:-1]), rows


def first_lines(rows: list[list[str]], first: int) -> list[int]:
    """Of each row, and of the one after them."""
    return list(accumulate((1 + "".join(cells).count("\n") for cells in rows), initial=first))


def leading_records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True):
            yield [cell.strip() for cell in cells]
    except csv.Error:
        return
