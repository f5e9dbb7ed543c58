"""Tell the formats apart by their content, since an input may have any name."""

import codecs
from collections.abc import Callable, Sequence
from pathlib import Path

from ts_tables import json_file, text
from ts_tables.csv_file import CsvFile
from ts_tables.parquet_file import ParquetFile
from ts_tables.sheet import Wanted
from ts_tables.table import Table, refusal
from ts_tables.unpacking import GZIP, first_bytes, gunzipped

ZIP = b"PK\x03\x04"
NOT_READ = {
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is UTF-16; save it as UTF-8",
    (b"\xd0\xcf\x11\xe0",): "is an old or password-protected workbook; save it as .xlsx or CSV",
    (
        GZIP,
        b"\x28\xb5\x2f\xfd",
        b"\xfd7zXZ",
        b"BZh91AY",
    ): "is compressed in a way that is not read; unpack it",
}


def read(
    path: Path,
    wanted: Sequence[str] = (),
    *,
    header: Sequence[str] | None = None,
    part: str | None = None,
    name: str | None = None,
    is_header: Callable[[list[str]], bool] | None = None,
) -> Table:
    """`wanted` are the columns that will be used. They tell a header from a title, and pick a sheet or list.

    `header` names the columns of a sheet that has none, `part` names a sheet or list outright, and `name`
    stands for the file in messages. `is_header` knows a header whose names are not known beforehand.
    """
    name = name or str(path)
    if path.is_dir():
        raise refusal("is a folder; name the table in it", name)
    if first_bytes(path).startswith(GZIP):
        path = Path(gunzipped(path, name).name)
    table = _read_plain(path, name, Wanted(wanted, is_header), header, part)
    if header is not None and table.columns != list(header):
        raise refusal(f"is {table.format}, which names its own columns", name)
    return table


def _read_plain(
    path: Path, name: str, wanted: Wanted, header: Sequence[str] | None, part: str | None
) -> Table:
    signature = first_bytes(path)
    if signature.startswith(ZIP):
        from ts_tables.workbook import Workbook

        return Workbook(path, name, wanted, header, part)
    if signature.startswith(b"PAR1\x15"):
        return ParquetFile(path, name)
    for signatures, message in NOT_READ.items():
        if signature.startswith(signatures):
            raise refusal(message, name)
    with text.opened(path) as file:
        start = file.read(text.CHUNK_CHARACTERS)
    if "\0" in start.partition("\n")[0]:
        raise refusal("is in no format that is read; save it as CSV in UTF-8", name)
    if json_file.is_json(start):
        return json_file.read(path, name, wanted.columns, part)
    return CsvFile(path, name, wanted, header)
