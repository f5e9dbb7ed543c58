"""The lines of a JSON Lines file as people and packs write it."""

import codecs
from collections.abc import Iterator
from typing import BinaryIO

from ts_core.problems import Problem, Refusal
from ts_format.records.row import MAX_LINE_BYTES

CHUNK_BYTES = 256 << 10


def batches(file: BinaryIO, name: str, limit: int = MAX_LINE_BYTES) -> Iterator[tuple[int, list[bytes]]]:
    """Yield a first line number and the lines from there, blank ones included, without line feeds.

    Lines come in batches because a generator step for each would cost as much as decoding it.
    """
    number = 1
    while chunk := file.read(CHUNK_BYTES):
        chunk += file.readline(limit + 1)
        if number == 1:
            if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise Refusal(Problem("not_utf8", "is UTF-16; save it as UTF-8", name, 1))
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
        lines = chunk.split(b"\n")
        if not lines[-1]:
            lines.pop()
        # Only the last line of a batch can be longer than a chunk.
        if lines and len(lines[-1]) > limit:
            message = f"the line is longer than the limit of {limit:,} bytes"
            raise Refusal(Problem("line_too_long", message, name, number + len(lines) - 1))
        yield number, lines
        number += len(lines)
