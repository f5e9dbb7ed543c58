"""Requests from a file or from a pipe that stays open, and files of raw output."""

import codecs
import json
import re
from collections.abc import Iterator
from io import BufferedReader, FileIO
from itertools import chain
from typing import NamedTuple

import msgspec

from ts_core.problems import Problem, Refusal
from ts_manifest import CallerError, Request
from ts_manifest.parsing import MAX_OUTPUT_BYTES
from ts_manifest.protocol import to_request

# Well above the scorer's own limit, so that too long an output is the model's failure and not the caller's.
MAX_REQUEST_BYTES = 4 * MAX_OUTPUT_BYTES
CHUNK_BYTES = 256 << 10
RAW_HINT = "for a model's own output use --raw, and for a suite --suite"
NOT_BLANK = re.compile(r"\S")

decode = msgspec.json.Decoder(Request).decode


class Batch(NamedTuple):
    """Whatever could be read without waiting, by line number. A raw file has no line."""

    name: str
    entries: list[tuple[int | None, Request | CallerError]]


def open_input(name: str) -> BufferedReader:
    return BufferedReader(FileIO(0, closefd=False) if name == "-" else FileIO(name), CHUNK_BYTES)


def raw_outputs(names: list[str]) -> Iterator[Batch]:
    for name in names:
        with open_input(name) as file:
            data = without_byte_order_mark(file.read(MAX_OUTPUT_BYTES + len(codecs.BOM_UTF8) + 1), name)
        yield Batch(name, [(None, Request(as_output(data), id=name))])


def as_output(data: bytes) -> str:
    """Bytes that are not UTF-8 become lone surrogates, which do not parse."""
    return data.decode(errors="surrogateescape")


def without_byte_order_mark(data: bytes, name: str) -> bytes:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Refusal(Problem("not_utf8", "is UTF-16; save it as UTF-8", name, 1))
    return data.removeprefix(codecs.BOM_UTF8)


def requests(name: str) -> Iterator[Batch]:
    with open_input(name) as file:
        number, line = 1, without_byte_order_mark(file.readline(MAX_REQUEST_BYTES + 1), name)
        while line.isspace():
            number, line = number + 1, file.readline(MAX_REQUEST_BYTES + 1)
        if not line:
            raise Refusal(Problem("empty", "holds no request", name))
        if is_unfinished_json(within_limit(line, name, number)):
            text = within_limit(line + file.read(MAX_REQUEST_BYTES), name, number)
            yield Batch(name, list(multiline_requests(text, number)))
            return
        # read1 returns what has arrived, so a hub gets its answer without sending more.
        for chunk in chain([line], iter(lambda: file.read1(CHUNK_BYTES), b"")):
            if not chunk.endswith(b"\n"):
                chunk += file.readline(MAX_REQUEST_BYTES + 1)
            lines = chunk.removesuffix(b"\n").split(b"\n")
            within_limit(lines[-1], name, number + len(lines) - 1)
            yield Batch(name, [(at, request(text)) for at, text in enumerate(lines, number) if text.strip()])
            number += len(lines)


def within_limit(text: bytes, name: str, line: int) -> bytes:
    if len(text) > MAX_REQUEST_BYTES:
        message = f"the request is longer than the limit of {MAX_REQUEST_BYTES:,} bytes"
        raise Refusal(Problem("line_too_long", message, name, line))
    return text


def request(line: bytes) -> Request | CallerError:
    try:
        return decode(line)
    except (ValueError, RecursionError):
        pass
    # The standard parser takes a lone surrogate, which is the model's fault and not the caller's.
    try:
        return checked(json.loads(line.decode()))
    except (ValueError, RecursionError) as error:
        return not_json(error)


def checked(value: object) -> Request | CallerError:
    if isinstance(value, list):
        return CallerError("bad request: it is an array; put one request on each line, as jq -c '.[]' does")
    if isinstance(value, dict) and "output" not in value:
        return CallerError(f"bad request: it has no `output`; {RAW_HINT}")
    try:
        return to_request(value)
    except CallerError as error:
        return error


def not_json(error: Exception) -> CallerError:
    cause = (
        f"{error.msg.removesuffix(' at')} at column {error.colno}"
        if isinstance(error, json.JSONDecodeError)
        else error
    )
    return CallerError(f"the request is not JSON: {cause}; {RAW_HINT}")


def is_unfinished_json(first_line: bytes) -> bool:
    """Whether this is a sound start of a JSON value that is laid out over several lines."""
    try:
        json.loads(first_line.decode())
    except json.JSONDecodeError as error:
        return error.pos == len(error.doc)
    except (ValueError, RecursionError):
        pass
    return False


def multiline_requests(data: bytes, line: int) -> Iterator[tuple[int | None, Request | CallerError]]:
    first_line, start, end, decoder = line, 0, 0, json.JSONDecoder()
    try:
        text = data.decode()
        while found := NOT_BLANK.search(text, end):
            line, start = line + text.count("\n", start, found.start()), found.start()
            value, end = decoder.raw_decode(text, start)
            yield line, checked(value)
    except (ValueError, RecursionError) as error:
        yield (
            first_line + error.lineno - 1 if isinstance(error, json.JSONDecodeError) else line,
            not_json(error),
        )
