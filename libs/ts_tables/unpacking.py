"""Compressed files, within a limit on how far they expand."""

import zlib
from pathlib import Path
from typing import IO

from ts_tables.table import refusal

FREE_BYTES = 256 << 20
MAX_EXPANSION = 200
GZIP = b"\x1f\x8b"


def refuse_expansion(size: int, path: Path, name: str) -> None:
    if size > FREE_BYTES + MAX_EXPANSION * path.stat().st_size:
        raise refusal(
            f"expands past the limit of {FREE_BYTES:,} bytes plus {MAX_EXPANSION} times its size", name
        )


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def gunzipped(path: Path, name: str) -> IO[bytes]:
    """A copy until the command ends, since tables are read more than once, and some from their end."""
    import atexit
    import gzip
    import tempfile

    copy = tempfile.NamedTemporaryFile()  # noqa: SIM115
    atexit.register(copy.close)
    try:
        with gzip.open(path) as packed:
            while data := packed.read(1 << 20):
                copy.write(data)
                refuse_expansion(copy.tell(), path, name)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise refusal("is a gzip file that was cut off or damaged", name) from None
    copy.flush()
    return copy
