"""Reading the rows of attempts that have ended."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ts_format import layout, rundir
from ts_format.records.lock import LockedPack
from ts_format.records.row import Row
from ts_format.records.run import Attempt
from ts_format.rowfile import CHUNK_BYTES
from ts_run.attempt.declared import BadRow, Declared, Spellings
from ts_run.units import History, attempt_name

ROWS = msgspec.json.Decoder(Row)


def check_unchanged(run: Path, attempt: Attempt) -> None:
    record = f"{attempt_name(attempt.unit, attempt.attempt)}/{layout.ATTEMPT}"
    rundir.check_fresh(run, record, attempt.inputs, "restore it, since it is evidence")


def output_name(attempt: Attempt, name: str) -> str:
    return f"{attempt_name(attempt.unit, attempt.attempt)}/{layout.OUTPUT}/{name}"


def chunks(run: Path, attempt: Attempt, name: str) -> Iterator[bytes]:
    """Whole lines of one of an attempt's files, many at a time, if the attempt wrote that file.

    They passed their checks when they were written, so after `check_unchanged` they will decode.
    """
    if output_name(attempt, name) not in attempt.inputs:
        return
    with (run / output_name(attempt, name)).open("rb") as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        while chunk := file.read(CHUNK_BYTES) + file.readline():
            # Only a pack that succeeded can have meant a last line that has no line feed.
            yield chunk if attempt.ending == "succeeded" else chunk[: chunk.rfind(b"\n") + 1]


def spellings(run: Path, pack: LockedPack, attempts: Iterable[Attempt]) -> Spellings:
    """The spellings in the rows of these attempts, which new ones must keep to."""
    known = Spellings()
    for attempt in attempts:
        check_unchanged(run, attempt)
        declared = Declared(pack, known, attempt_name(attempt.unit, attempt.attempt))
        # Attempts that different ts-run processes made at the same time may disagree already.
        with suppress(BadRow):
            for chunk in chunks(run, attempt, layout.ITEMS):
                for row in ROWS.decode_lines(chunk):
                    declared.check_row(row)
    return known


def write_answered(run: Path, history: History, target: Path) -> int:
    """Write the rows that a pack need not ask for again, and count them."""
    answered: set[str] = set()
    with target.open("xb") as file:
        for attempt in history.counted:
            for chunk in chunks(run, attempt, layout.ITEMS):
                for line in filter(bytes.strip, chunk.split(b"\n")):
                    row = ROWS.decode(line)
                    if row.error is None and row.item_id not in answered:
                        answered.add(row.item_id)
                        file.write(line + b"\n")
    return len(answered)
