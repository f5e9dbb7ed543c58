"""Cells under a header, as in CSV and in a workbook: find the header, and fit the rows to it."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

from ts_core.problems import suggestion
from ts_tables.table import NOT_UTF8, Batch, Row, Table, column_key, is_text, listed, refusal

HEADER_WITHIN_LINES = 50

Records = tuple[Sequence[int], list[list[str]]]
"""The first line of each of some rows, and their cells."""


class Wanted(NamedTuple):
    """What a header is known by: the names of columns or, where those vary, a test of its cells."""

    columns: Sequence[str]
    is_header: Callable[[list[str]], bool] | None = None

    def fit(self, cells: list[str]) -> tuple[int, int]:
        """The header is the first line with the best fit. A title stands alone."""
        named = len({*map(column_key, self.columns)} & {*map(column_key, cells)})
        return named + bool(self.is_header and self.is_header(cells)), min(sum(map(bool, cells)), 2)


class Sheet(Table):
    header_line: int | None = None
    """None when the file has no header, and the names were given."""
    too_wide = "give each column a name"

    @abstractmethod
    def records(self) -> Iterator[Records]:
        """All that stands under the header."""

    def require(self, wanted: Sequence[str]) -> None:
        if not any(self.columns):
            raise refusal("is empty", self.name)
        for column in wanted:
            self.position(column)

    def has(self, column: str) -> bool:
        return column_key(column) in map(column_key, self.columns)

    def position(self, column: str) -> int:
        headings = list(enumerate(self.columns))
        found = [at for at, heading in headings if heading == column]
        found = found or [at for at, heading in headings if column_key(heading) == column_key(column)]
        if len(found) == 1:
            return found[0]
        if found:
            message = f"has {len(found)} columns called {column!r}"
        elif not column.isascii() and not all(map(is_text, self.columns)):
            message = f"the header {NOT_UTF8}"
        elif (hint := suggestion(column, filter(None, self.columns))).endswith("?"):
            message = f"has no column {column!r}{hint}"
        else:
            message = f"has no column {column!r}; the columns are: {listed(self.columns)}"
        raise refusal(message, self.name, self.header_line)

    def __iter__(self) -> Iterator[Row]:
        for number, cells in self.cells():
            fields = dict(zip(self.columns, cells, strict=False))
            fields.pop("", None)
            yield Row(self, number, fields)

    def cells(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and cells, for a sheet in which a heading may stand twice."""
        width = self._width()
        if not all(map(is_text, self.columns)):
            raise refusal(f"the header {NOT_UTF8}", self.name, self.header_line)
        for records in self.records():
            for number, cells in self._fitted(records, width, width, set()):
                if not is_text("".join(cells)):
                    raise refusal(NOT_UTF8, self.name, number)
                yield number, cells

    def _batches(self, columns: Sequence[str], required: int, skip: set[int]) -> Iterator[Batch]:
        positions = [*map(self.position, columns[:required]), *map(self.columns.index, columns[required:])]
        fewest, most = max(positions) + 1, len(self.columns)
        for numbers, rows in self.records():
            if (skip and not skip.isdisjoint(numbers)) or not self._are_regular(rows, fewest, most):
                fitted = list(self._fitted((numbers, rows), fewest, most, skip))
                numbers, rows = [number for number, _ in fitted], [cells for _, cells in fitted]
            if rows:
                yield Batch(numbers, [list(map(str.strip, map(itemgetter(at), rows))) for at in positions])

    def _width(self) -> int:
        return 1 + max(at for at, heading in enumerate(self.columns) if heading)

    def _are_regular(self, rows: list[list[str]], fewest: int, most: int) -> bool:
        """Whether `_fitted` would keep them all, judged without a step for each row."""
        if not all(fewest <= length <= most for length in set(map(len, rows))):
            return False
        return any(
            {"", heading}.isdisjoint(map(str.strip, map(itemgetter(at), rows)))
            for at, heading in enumerate(self.columns[:fewest])
        )

    def _fitted(
        self, records: Records, fewest: int, most: int, skip: set[int]
    ) -> Iterator[tuple[int, list[str]]]:
        """Trimmed, and without empty rows or the repeats of the header that joining files leaves."""
        width = self._width()
        for number, record in zip(*records, strict=True):
            cells = list(map(str.strip, record))
            if not any(cells) or cells == self.columns:
                continue
            if number in skip:
                skip.remove(number)
                continue
            if len(cells) < fewest or (len(cells) > most and any(cells[width:])):
                remedy = self.too_wide if len(cells) > width else "complete it, or remove it if it is a note"
                message = f"the header has {width} cells and this row has {len(cells)}; {remedy}"
                raise refusal(message, self.name, number)
            yield number, cells
