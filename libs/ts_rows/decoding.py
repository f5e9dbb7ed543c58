"""Lines to rows, with a refusal that names the line and the cause."""

import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO, TypeVar

import msgspec

from ts_core.problems import Problem, Refusal, suggestion
from ts_format import rowfile
from ts_format.records.row import Row

R = TypeVar("R", bound=Row)
UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def batches(file: BinaryIO, path: str, record: type[R]) -> Iterator[tuple[Sequence[int], list[R]]]:
    """Rows with their line numbers. Blank lines are skipped."""
    decode = msgspec.json.Decoder(record).decode
    for first, lines in rowfile.batches(file, path):
        numbers: Sequence[int] = range(first, first + len(lines))
        try:
            rows = list(map(decode, lines))
        except UNREADABLE:
            numbers = [number for number in numbers if lines[number - first].strip()]
            rows = []
            for number in numbers:
                try:
                    rows.append(decode(lines[number - first]))
                except UNREADABLE as error:
                    raise Refusal(
                        Problem("bad_row", cause(error, lines[number - first]), path, number)
                    ) from None
        if rows:
            yield numbers, rows


def cause(error: Exception, text: bytes, field: str = "") -> str:
    """Why `text` could not be decoded. It is a line, or just the value of `field`."""
    message = str(error)
    if isinstance(error, UnicodeDecodeError) or "Invalid UTF-8" in message:
        return "is not UTF-8"
    if isinstance(error, RecursionError):
        return "is nested too deeply to be a row"
    if field:
        return f"{message.partition(' - at `')[0]} - in `$.{field}`"
    if unknown := message.partition("unknown field `")[2].removesuffix("`"):
        return f"a row has no field {unknown!r}{suggestion(unknown, Row.__struct_fields__)}"
    if " - at `$." in message or "required field" in message:
        return message
    if not_a_number := re.search(rb":\s*(NaN|-?Infinity)\s*[,}]", text):
        return f"{not_a_number[1].decode()} is not a JSON number; write null for a missing value"
    if re.search(rb"}\r+{", text):
        return "lines end with a lone carriage return; save the file with LF or CRLF"
    if not text.lstrip().startswith(b"{"):
        return "is not one whole JSON object, as each line must be; ts-import converts tables and logs"
    return f"is not one whole JSON object, as each line must be: {message}"
