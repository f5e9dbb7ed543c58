"""The lines of a text file, of bounded length."""

import io
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TextIO

from ts_tables.table import refusal

MAX_LINE_CHARACTERS = 16 << 20
CHUNK_CHARACTERS = 1 << 16


def opened(path: Path) -> TextIO:
    # Bytes that are not UTF-8 get through, so that whoever uses them can name their line.
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


def lines(path: Path, name: str) -> Iterator[str]:
    return chain.from_iterable(chunks(path, name))


def chunks(path: Path, name: str) -> Iterator[io.StringIO]:
    """Whole lines, many at a time, since a generator step for each would cost as much as parsing it."""
    number = 1
    with opened(path) as file:
        while chunk := file.read(CHUNK_CHARACTERS):
            chunk += file.readline(MAX_LINE_CHARACTERS + 1)
            last = chunk.rfind("\n", 0, -1) + 1
            if len(chunk) - last > MAX_LINE_CHARACTERS:
                message = f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters"
                raise refusal(message, name, number + chunk.count("\n", 0, last))
            yield io.StringIO(chunk)
            number += chunk.count("\n")
