"""JSON Lines, a JSON list, and an object that holds one."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

import msgspec

from ts_core.problems import Refusal
from ts_tables import text
from ts_tables.json_stream import BLANK, Stream, after_blank, loads, streaming
from ts_tables.table import NOT_UTF8, Row, Table, has, is_text, listed, refusal

MAX_LIST_DEPTH = 4
OPENING = re.compile(r'\s*(\{|\[\s*([\[{\]"]|$))')
"""A CSV file may begin with a bracket too, as in "[id]"."""
MEMBER = re.compile(r'\s*\[?\s*\{\s*"[^"]+"\s*:|\s+"[^"]+"\s*: ')
"""Inside a cell of CSV, the quotes would be doubled."""

Keys = tuple[str, ...]


def is_json(start: str) -> bool:
    """JSON under a stray first line is JSON with a fault, and no CSV."""
    return bool(OPENING.match(start, after_blank(start))) or any(map(MEMBER.match, start.split("\n")[:50]))


def read(path: Path, name: str, wanted: Sequence[str], part: str | None) -> Table:
    with text.opened(path) as file:
        lines = (line.strip() for line in iter(lambda: file.readline(text.MAX_LINE_CHARACTERS + 1), ""))
        first, second = [*islice(filterfalse(BLANK.fullmatch, lines), 2), "", ""][:2]
    if first.startswith("["):
        return JsonList(path, name, ())
    if not first.startswith("{"):
        raise refusal("has text before its JSON, such as a title; remove it", name)
    if first.endswith("}") and second[:1] not in ("", ",", "]", "}"):
        return JsonLines(path, name)
    with streaming(path, name) as stream:
        names: list[str] = []
        lists = dict(lists_in(stream, (), names))
        several = bool(stream.peek())
    if part is not None:
        fitting = [keys for keys in lists if ".".join(keys) == part]
    elif several or not lists or (wanted and all(has(names, column) for column in wanted)):
        return JsonList(path, name, None)
    else:
        fits = {keys: sum(has(first_row, column) for column in wanted) for keys, first_row in lists.items()}
        fitting = [keys for keys in lists if fits[keys] == max(fits.values())]
    if len(fitting) != 1:
        choices = listed(".".join(keys) for keys in fitting or lists)
        cause = "holds several lists of rows" if fitting else f"has no list of rows called {part!r}"
        raise refusal(f"{cause}; name one of these, or save it by itself: {choices}", name)
    return JsonList(path, name, fitting[0])


def lists_in(stream: Stream, above: Keys, names: list[str]) -> Iterator[tuple[Keys, list[str]]]:
    """The way to each list of objects, with its first one's keys. Adds the object's own keys to `names`."""
    for key in stream.names():
        names.append(key)
        if stream.peek() == "{" and len(above) + 1 < MAX_LIST_DEPTH:
            yield from lists_in(stream, (*above, key), [])
        elif stream.peek() == "[":
            for at, element in enumerate(stream.elements()):
                if at == 0 and isinstance(element, dict):
                    yield (*above, key), list(element)
        else:
            stream.value()


class JsonLines(Table):
    format = "JSON Lines"

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        self.columns = next((list(row.fields) for row in self), [])

    def __iter__(self) -> Iterator[Row]:
        decode = msgspec.json.Decoder(dict).decode
        for number, line in enumerate(text.lines(self.path, self.name), 1):
            try:
                yield Row(self, number, decode(line))
            except (ValueError, RecursionError):
                if not BLANK.fullmatch(line.strip()):
                    yield Row(self, number, self._lenient(line, number))

    def _lenient(self, line: str, number: int) -> dict[str, Any]:
        """Only the standard parser takes NaN, and half of a pair of escapes."""
        if not is_text(line):
            raise refusal(NOT_UTF8, self.name, number)
        try:
            fields = loads(line)
        except (ValueError, RecursionError) as error:
            reason = error.msg if isinstance(error, json.JSONDecodeError) else error
            raise refusal(f"is not a JSON object on one line: {reason}", self.name, number) from None
        if not isinstance(fields, dict):
            raise refusal("is not a JSON object", self.name, number)
        return fields


class JsonList(Table):
    """`keys` lead to the list. With None, the rows are the objects that stand one after another."""

    format = "JSON"
    has_lines = False

    def __init__(self, path: Path, name: str, keys: Keys | None) -> None:
        self.path, self.name, self.keys = path, name, keys
        self.columns = next((list(row.fields) for row in self), [])

    def __iter__(self) -> Iterator[Row]:
        with streaming(self.path, self.name) as stream:
            for number, fields in enumerate(elements(stream, self.keys), 1):
                if not isinstance(fields, dict):
                    raise Refusal(self.problem(number, "is not a JSON object"))
                if not stream.is_text:
                    raise refusal(NOT_UTF8, self.name)
                yield Row(self, number, fields)
            stream.end()


def elements(stream: Stream, keys: Keys | None) -> Iterator[Any]:
    if keys is None:
        while stream.peek():
            yield stream.value()
    elif not keys:
        yield from stream.elements()
    else:
        for key in stream.names():
            if key == keys[0]:
                yield from elements(stream, keys[1:])
            else:
                stream.skip()
