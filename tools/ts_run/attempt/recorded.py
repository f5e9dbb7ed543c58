"""Reading the rows of attempts that have ended."""

import codecs
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ts_format import layout, reader
from ts_format.records.lock import LockedPack
from ts_format.records.row import Row
from ts_format.records.run import Attempt
from ts_format.rowfile import CHUNK_BYTES
from ts_run.attempt.declared import BadRow, Declared, Spellings
from ts_run.units import History, attempt_name

ERRORS = "errors.jsonl"
ROWS = msgspec.json.Decoder(Row)


def check_unchanged(run: Path, attempt: Attempt) -> None:
    record = f"{attempt_name(attempt.unit, attempt.attempt)}/{layout.ATTEMPT}"
    reader.Run(run).check_fresh(record, attempt.inputs)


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


def write_resume_folder(run: Path, history: History, folder: Path) -> int:
    """Write the rows that a pack need not ask for again, and the others beside them. Count the first."""
    answered: set[str] = set()
    errors: dict[str, bytes] = {}
    with (folder / layout.ITEMS).open("xb") as file:
        for attempt in history.counted:
            for chunk in chunks(run, attempt, layout.ITEMS):
                for line in filter(bytes.strip, chunk.split(b"\n")):
                    if (row := ROWS.decode(line)).item_id in answered:
                        continue
                    if row.error is None:
                        answered.add(row.item_id)
                        errors.pop(row.item_id, None)
                        file.write(line + b"\n")
                    else:
                        errors[row.item_id] = line + b"\n"
    with (folder / ERRORS).open("xb") as file:
        file.writelines(errors.values())
    return len(answered)
