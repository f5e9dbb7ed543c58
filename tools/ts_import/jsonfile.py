"""The parts of a log as records."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from ts_format import rowfile
from ts_import.source_file import Unusable
from ts_tables.json_stream import BLANK, loads, streaming

T = TypeVar("T")

MAX_SAMPLE_BYTES = 256 << 20


def typed(value: object, record: type[T], what: str) -> T:
    try:
        # A log that has been through another program may have 3.0 or "3" for 3.
        return msgspec.convert(value, record, strict=False)
    except msgspec.ValidationError as error:
        raise Unusable(f"{what} is not as expected: {error}") from None


def decode(data: bytes, record: type[T], what: str) -> T:
    """msgspec skips what the record lacks without building it, but only the standard parser takes NaN."""
    try:
        return msgspec.json.decode(data, type=record)
    except (ValueError, RecursionError):
        pass
    try:
        return typed(loads(data.decode()), record, what)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"{what} is not JSON: {getattr(error, 'msg', error)}") from None


def lines(path: Path, name: str, record: type[T]) -> Iterator[T]:
    """JSON Lines, or the list that `jq -s` makes of them."""
    with streaming(path, name) as stream:
        if stream.peek() == "[":
            for number, value in enumerate(stream.elements(), 1):
                yield typed(value, record, f"entry {number}")
            stream.end()
            return
    with path.open("rb") as file:
        for first, batch in rowfile.batches(file, name, MAX_SAMPLE_BYTES):
            for number, line in enumerate(batch, first):
                try:
                    for part in line.splitlines() if b"\r" in line else [line]:
                        if part.startswith(b"{") or not BLANK.fullmatch(
                            part.strip().decode(errors="replace")
                        ):
                            yield decode(part, record, "the line")
                except Unusable as fault:
                    raise Unusable(str(fault), number) from None
