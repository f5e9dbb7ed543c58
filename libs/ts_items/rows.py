"""A run's rows, whether it is finished or still going."""

import io
import re
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from ts_core.problems import Problem, Refusal
from ts_format import layout, rowfile
from ts_format.attempt_rows import FirstAnswers, trace_name
from ts_format.reader import Run
from ts_format.records.row import Row
from ts_format.records.run import Attempt, Started
from ts_rows import decoding

DECODE = msgspec.json.Decoder(Row).decode


def is_finished(run: Run) -> bool:
    """Refuses a run whose rows have changed since they were merged or imported."""
    try:
        _ = run.environment, run.sources
    except Refusal as refusal:
        if refusal.problems[0].code != "unfinished":
            raise
        return False
    return True


def merged(run: Run, any_of: Collection[str] = ()) -> Iterator[list[Row]]:
    """In batches. With `any_of`, rows that have none of these texts as a whole string may be left out."""
    with run.open(layout.ITEMS) as file:
        yield from _batches(file, run.place(layout.ITEMS), any_of)


def so_far(run: Run, any_of: Collection[str] = ()) -> Iterator[list[Row]]:
    """The same from the attempts, with the row that the merge would keep for each item."""
    for _, group in groupby(_attempts(run), lambda each: each[1].unit):
        attempts = list(group)
        if len(attempts) == 1:
            yield from _written(run, *attempts[0], any_of)
            continue
        rows = (row for each in attempts for batch in _written(run, *each, ()) for row in batch)
        first = FirstAnswers()
        yield list({row.item_id: row for row in rows if first.takes(row.item_id, row.error)}.values())


def _attempts(run: Run) -> list[tuple[str, Started]]:
    """The folders of those that are running, or whose rows count."""
    found = []
    for path in run.path.glob(f"{layout.RUNS}/*/*/{layout.STARTED}"):
        folder = path.parent.relative_to(run.path).as_posix()
        ended = run.document(f"{folder}/{layout.ATTEMPT}", Attempt)
        started = ended or run.document(f"{folder}/{layout.STARTED}", Started)
        if (
            started
            and (not ended or ended.counted)
            and run.exists(f"{folder}/{layout.OUTPUT}/{layout.ITEMS}")
        ):
            found.append((folder, started))
    return sorted(found, key=lambda each: (each[1].pack_id, each[1].replicate, each[1].unit, each[1].attempt))


def _written(run: Run, folder: str, attempt: Started, any_of: Collection[str]) -> Iterator[list[Row]]:
    def stamped(row: Row) -> Row:
        trace = row.trace_ref and f"{folder}/{layout.OUTPUT}/{trace_name(row.trace_ref)}"
        return replace(row, pack_id=attempt.pack_id, replicate=attempt.replicate, trace_ref=trace)

    name = f"{folder}/{layout.OUTPUT}/{layout.ITEMS}"
    data = run.read(name)
    if not (isinstance(attempt, Attempt) and attempt.ending == "succeeded"):
        data = data[: data.rfind(b"\n") + 1]  # the last line may be half written
    for rows in _batches(io.BytesIO(data), run.place(name), any_of):
        yield list(map(stamped, rows))


def _batches(file: BinaryIO, place: str, any_of: Collection[str]) -> Iterator[list[Row]]:
    """Looking for bytes is several times quicker than decoding. An escape could spell anything."""
    if not any_of:
        yield from (rows for _, rows in decoding.batches(file, place, Row))
        return
    needles = [b"\\", *(f'"{each}"'.encode(errors="replace") for each in any_of)]
    for first, lines in rowfile.batches(file, place):
        whole, rows = b"".join(lines), []
        present = [needle for needle in needles if needle in whole]
        for line in filter(re.compile(b"|".join(map(re.escape, present))).search, lines) if present else ():
            try:
                rows.append(DECODE(line))
            except decoding.UNREADABLE as error:
                cause = decoding.cause(error, line)
                raise Refusal(Problem("bad_row", cause, place, first + lines.index(line))) from None
        yield rows
