"""JSON as Python's own encoder writes it, NaN included, read one part at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from ts_format import rowfile
from ts_import.collector import Unusable

T = TypeVar("T")

MAX_SAMPLE_BYTES = 256 << 20
CHUNK_BYTES = 1 << 20
LOOKAHEAD = 32
"""A fault or a number this near the end of the buffer may only have been cut by it."""
NOT_SPACE = re.compile(r"[^ \t\r\n]")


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


class Stream:
    """A document too large to hold. Follow each of `names()` by `value()`, `elements()` or `names()`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._to_text = codecs.getincrementaldecoder("utf-8-sig")("surrogateescape").decode
        self._raw_decode = json.JSONDecoder().raw_decode
        self._text, self._at, self._lines_dropped = "", 0, 0

    def names(self) -> Iterator[str]:
        for _ in self._members("{", "}"):
            key = str(self.value())
            self._take(":")
            yield key

    def elements(self) -> Iterator[Any]:
        if self.peek() == "n":
            self.value()  # null
            return
        for _ in self._members("[", "]"):
            yield self.value()

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._raw_decode(self._text, self._at)
                if end + LOOKAHEAD < len(self._text) or not self._read_more():
                    self._at = end
                    return value
            except json.JSONDecodeError as error:
                if error.pos + LOOKAHEAD < len(self._text) and not error.msg.startswith("Unterminated"):
                    raise self._fault(error.msg, error.pos) from None
                if not self._read_more():
                    raise self._fault(
                        f"{error.msg.removesuffix(' starting at')} at the end; was it cut off?", error.pos
                    ) from None
            except (ValueError, RecursionError):
                raise self._fault("a number is too long, or the nesting too deep", self._at) from None

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while not (found := NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def end(self) -> None:
        if self.peek():
            raise self._fault("something follows the document", self._at)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        if self.peek() == closing:
            self._take(closing)
            return
        yield
        while self._take("," + closing) == ",":
            yield

    def _take(self, choices: str) -> str:
        if not (character := self.peek()):
            raise self._fault("it ends too soon; was it cut off?", self._at)
        if character not in choices:
            raise self._fault(f"expected {' or '.join(choices)}", self._at)
        self._at += 1
        return character

    def _read_more(self) -> bool:
        """Doubles what is held, so that trying a long value again stays linear."""
        held = len(self._text) - self._at
        if held > MAX_SAMPLE_BYTES:
            raise Unusable(f"one sample is larger than the limit of {MAX_SAMPLE_BYTES:,} bytes")
        if data := self._file.read(max(CHUNK_BYTES, min(held, MAX_SAMPLE_BYTES - held))):
            self._lines_dropped += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + self._to_text(data), 0
        return bool(data)

    def _fault(self, message: str, position: int) -> Unusable:
        return Unusable(
            f"is not JSON: {message}", self._lines_dropped + self._text.count("\n", 0, position) + 1
        )


@contextmanager
def streaming(path: Path) -> Iterator[Stream]:
    with path.open("rb") as file:
        yield Stream(file)
