"""JSON as Python writes it and as people edit it, read one part at a time. NaN and Infinity read as null."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from ts_core.problems import Refusal
from ts_tables import text
from ts_tables.table import is_text, refusal

MAX_VALUE_CHARACTERS = 256 << 20
CHUNK_CHARACTERS = 1 << 20
LOOKAHEAD = 32
"""A fault or a number this near the end of the buffer may only have been cut by it."""
BLANK = re.compile(r"(?:[ \t\r\n]+|(?://|#|```).*)*+")
"""Spaces, comments and the lines of a code fence."""
LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?|(?://|#).*)|,(?=\s*+[\]}])')
"""A comma before a closing bracket, or else in group 1 a text or comment, inside which none counts."""
COMMA = re.compile(r",[ \t\r\n]*")
DECODER = json.JSONDecoder(parse_constant=lambda _: None)


def loads(document: str) -> Any:
    try:
        return DECODER.decode(document)
    except json.JSONDecodeError:
        return DECODER.decode(LAST_COMMA.sub(r"\1", document))


def after_blank(document: str, start: int = 0) -> int:
    return found.end() if (found := BLANK.match(document, start)) else start


class Stream:
    """A document too large to hold. Follow each of `names()` by `value()`, `elements()` or `names()`."""

    def __init__(self, file: TextIO, name: str) -> None:
        self._file, self._name = file, name
        self._text, self._at, self._characters_read = "", 0, 0
        self.is_text = True
        """Whether all that has been read so far is UTF-8."""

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
            yield from self._plain_elements()

    def _plain_elements(self) -> Iterator[Any]:
        """Those that follow, in half the time, for as long as they are held whole and need no mending."""
        held, last = self._text, len(self._text) - LOOKAHEAD
        while comma := COMMA.match(held, self._at):
            try:
                value, end = DECODER.raw_decode(held, comma.end())
            except (ValueError, RecursionError):
                return
            if end >= last:
                return
            size, self._at = end - self._at, end
            yield value
            # An error costs a count of the lines before it, so do not try one that is likely to be cut.
            if end + 2 * size >= last and self._read_more():
                held, last = self._text, len(self._text) - LOOKAHEAD

    def skip(self) -> None:
        """A list is passed over one element at a time, so that it may have any size."""
        if self.peek() == "[":
            for _ in self.elements():
                pass
        else:
            self.value()

    def value(self) -> Any:
        self.peek()
        mended = False
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
                if end + LOOKAHEAD < len(self._text) or not self._read_more():
                    self._at = end
                    return value
            except json.JSONDecodeError as error:
                unended = error.msg.startswith("Unterminated")
                if (unended or error.pos + LOOKAHEAD >= len(self._text)) and self._read_more():
                    mended = False
                elif not mended:
                    self._text = self._text[: self._at] + LAST_COMMA.sub(r"\1", self._text[self._at :])
                    mended = True
                else:
                    cut = unended or error.pos >= len(self._text.rstrip())
                    message = error.msg.removesuffix(" starting at") + " at the end; was it cut off?" * cut
                    raise self._fault(message, error.pos) from None
            except (ValueError, RecursionError):
                raise self._fault("a number is too long, or the nesting too deep", self._at) from None

    def peek(self) -> str:
        """The next character that is not blank, or nothing at the end."""
        while (end := after_blank(self._text, self._at)) + LOOKAHEAD >= len(self._text):
            # The last line may be a comment that goes on.
            self._at = max(self._at, self._text.rfind("\n", self._at, end))
            if not self._read_more():
                break
        self._at = end
        return self._text[end : end + 1]

    def end(self) -> None:
        if self.peek():
            raise self._fault("something follows the document", self._at)

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        self._take(opening)
        while self.peek() != closing:
            yield
            if self._take("," + closing) == closing:
                return
        self._take(closing)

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
        if held > MAX_VALUE_CHARACTERS:
            raise refusal(
                f"one value is longer than the limit of {MAX_VALUE_CHARACTERS:,} characters", self._name
            )
        if data := self._file.read(max(CHUNK_CHARACTERS, min(held, MAX_VALUE_CHARACTERS - held))):
            self.is_text = self.is_text and is_text(data)
            self._characters_read += len(data)
            self._text, self._at = self._text[self._at :] + data, 0
        return bool(data)

    def _fault(self, message: str, position: int) -> Refusal:
        """Reads the file again, since counting lines on the way would slow every sound one by a tenth."""
        self._file.seek(0)
        line, left = 1 - self._text.count("\n", position), self._characters_read
        while data := self._file.read(min(left, CHUNK_CHARACTERS)):
            line, left = line + data.count("\n"), left - len(data)
        return refusal(f"is not JSON: {message}", self._name, line)


@contextmanager
def streaming(path: Path, name: str) -> Iterator[Stream]:
    with text.opened(path) as file:
        yield Stream(file, name)
