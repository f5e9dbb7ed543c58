"""One sheet of an .xlsx workbook, with each cell as the text that the sheet shows.

python-calamine is several times as fast, but gives no cell's number format: 007 would be read as 7.
"""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

from ts_core.problems import Refusal
from ts_tables.cell_formats import shown
from ts_tables.sheet import HEADER_WITHIN_LINES, Records, Sheet, Wanted
from ts_tables.table import BATCH_ROWS, listed, refusal
from ts_tables.unpacking import refuse_expansion

MAX_ROWS = 1 << 20
"""Excel's own limit."""


class Workbook(Sheet):
    format = "xlsx"

    def __init__(
        self, path: Path, name: str, wanted: Wanted, header: Sequence[str] | None, part: str | None
    ) -> None:
        import openpyxl

        self.name = name
        with self._reading(), zipfile.ZipFile(path) as archive:
            if "[Content_Types].xml" not in archive.namelist():
                raise refusal("is a zip file, but no .xlsx workbook; save it as .xlsx or CSV", name)
            refuse_expansion(sum(member.file_size for member in archive.infolist()), path, name)
            book = openpyxl.load_workbook(BytesIO(path.read_bytes()), read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}
            if part is not None and part not in sheets:
                raise refusal(f"has no sheet {part!r}; the sheets are: {listed(sheets)}", name)
            tops = {
                title: top
                for title in (sheets if part is None else [part])
                if any(map(any, top := list(islice(cells_of(sheets[title]), HEADER_WITHIN_LINES))))
            }
        if not tops:
            raise refusal("is empty", name)
        fits = {title: max(map(wanted.fit, top)) for title, top in tops.items()}
        title, *others = (title for title in tops if fits[title] == max(fits.values()))
        if others and (header is not None or fits[title][0] == len(set(wanted.columns)) > 0):
            choices = listed([title, *others])
            raise refusal(
                f"has several sheets that fit; name one of these, or save it by itself: {choices}", name
            )
        self._sheet = sheets[title]
        if header is None:
            self.columns = max(tops[title], key=wanted.fit)
            self.header_line = tops[title].index(self.columns) + 1
        else:
            self.columns = list(header)
        self.require(wanted.columns)

    def records(self) -> Iterator[Records]:
        first = (self.header_line or 0) + 1
        rows = islice(cells_of(self._sheet), first - 1, None)
        width = len(self.columns)
        while True:
            with self._reading():
                # What stands beside the table has no name, and cannot have slipped there as in CSV.
                batch = [(cells + [""] * width)[:width] for cells in islice(rows, BATCH_ROWS)]
            if not batch:
                return
            if first + len(batch) - 1 > MAX_ROWS:
                raise refusal(f"has more than the limit of {MAX_ROWS:,} rows", self.name)
            yield range(first, first := first + len(batch)), batch

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """openpyxl warns of features that it drops, and has no one exception for a damaged file."""
        try:
            with warnings.catch_warnings(action="ignore"):
                yield
        except Refusal:
            raise
        except Exception as error:
            raise refusal(f"is a workbook that was cut off or damaged ({error})", self.name) from None


def cells_of(sheet: Any) -> Iterator[list[str]]:
    # Some programs record a wrong size, which would hide rows.
    sheet.reset_dimensions()
    for row in sheet.iter_rows():
        yield ["" if cell.value is None else shown(cell.value, cell.number_format).strip() for cell in row]
