"""The parts of a log as records."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from ts_format import rowfile
from ts_import.source_file import Unusable

T = TypeVar("T")

MAX_SAMPLE_BYTES = 256 << 20


def typed(value: object, record: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, record)
    except msgspec.ValidationError as error:
        raise Unusable(f"{what} is not as expected: {error}") from None


def decode(data: bytes, record: type[T], what: str) -> T:
    """msgspec skips what the record lacks without building it, but only the standard parser takes NaN."""
    try:
        return msgspec.json.decode(data, type=record)
    except (ValueError, RecursionError):
        pass
    try:
        return typed(json.loads(data), record, what)
    except (ValueError, RecursionError) as error:
        raise Unusable(f"{what} is not JSON: {getattr(error, 'msg', error)}") from None


def lines(path: Path, name: str, record: type[T]) -> Iterator[T]:
    with path.open("rb") as file:
        for first, batch in rowfile.batches(file, name, MAX_SAMPLE_BYTES):
            for number, line in enumerate(batch, first):
                try:
                    if line.strip():
                        yield decode(line, record, "the line")
                except Unusable as fault:
                    raise Unusable(str(fault), number) from None
