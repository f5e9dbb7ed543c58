"""What a pack's attempts left, besides the rows that count."""

from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import msgspec

from ts_format import layout
from ts_format.attempt_rows import FirstAnswers
from ts_format.reader import Run
from ts_format.records.row import MAX_LINE_BYTES, Expected, Row
from ts_format.records.run import Attempt

Line = TypeVar("Line")


class Written(NamedTuple):
    """A row as an attempt wrote it."""

    attempt: Attempt
    row: Row


def folder_of(attempt: Attempt) -> str:
    return layout.attempt_folder(attempt.unit, attempt.attempt)


def output_of(attempt: Attempt) -> str:
    return f"{folder_of(attempt)}/{layout.OUTPUT}"


def by_pack(run: Run) -> dict[str, list[Attempt]]:
    """Each unit's attempts are in order."""
    names = (
        [name for name in run.environment.inputs if name.endswith(layout.ATTEMPT)] if run.environment else []
    )
    attempts = filter(None, (run.document(name, Attempt) for name in names))
    found: dict[str, list[Attempt]] = {}
    for attempt in sorted(attempts, key=lambda each: (each.unit, each.attempt)):
        found.setdefault(attempt.pack_id, []).append(attempt)
    return found


def rows_of(run: Run, attempt: Attempt) -> Iterator[Row]:
    return _lines(run, f"{output_of(attempt)}/{layout.ITEMS}", Row)


def listed_by(run: Run, attempt: Attempt) -> Iterator[Expected]:
    return _lines(run, f"{output_of(attempt)}/{layout.EXPECTED}", Expected)


def _lines(run: Run, name: str, record: type[Line]) -> Iterator[Line]:
    """An attempt that failed may have written anything, so what is no record is passed over."""
    if not run.exists(name):
        return
    decode = msgspec.json.Decoder(record).decode
    with run.open(name) as file:
        while line := file.readline(MAX_LINE_BYTES + 2):
            try:
                yield decode(line.removeprefix(b"\xef\xbb\xbf"))
            except (ValueError, RecursionError):
                continue


def merged(run: Run, attempts: list[Attempt]) -> tuple[dict[tuple[int, str], Written], list[Written]]:
    """The row that the merge keeps for each replicate and item, and all the others."""
    kept: dict[tuple[int, str], Written] = {}
    first, others = FirstAnswers(), []
    for attempt in attempts:
        for row in rows_of(run, attempt):
            key = attempt.replicate, row.item_id
            if attempt.counted and first.takes(key, row.error):
                others += [kept[key]] if key in kept else []
                kept[key] = Written(attempt, row)
            else:
                others.append(Written(attempt, row))
    return kept, others
