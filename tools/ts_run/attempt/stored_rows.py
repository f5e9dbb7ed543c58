"""Reading the rows of attempts that have ended."""

import codecs
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from ts_format import layout, reader
from ts_format.attempt_rows import FirstAnswers
from ts_format.records.lock import LockedPack
from ts_format.records.row import Expected, Row
from ts_format.records.run import Attempt
from ts_format.rowfile import CHUNK_BYTES
from ts_run.attempt.declared import BadRow, Declared, PackSpellings
from ts_run.units import FrozenRun, History

ERRORS = "errors.jsonl"
ROWS, EXPECTED_ITEMS = msgspec.json.Decoder(Row), msgspec.json.Decoder(Expected)


def check_unchanged(run: Path, attempt: Attempt) -> None:
    reader.Run(run).check_fresh(record_name(attempt), attempt.inputs)


def record_name(attempt: Attempt) -> str:
    return f"{layout.attempt_folder(attempt.unit, attempt.attempt)}/{layout.ATTEMPT}"


def output_name(attempt: Attempt, name: str) -> str:
    return f"{layout.attempt_folder(attempt.unit, attempt.attempt)}/{layout.OUTPUT}/{name}"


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


def expected_chunks(run: Path, attempts: Iterable[Attempt]) -> Iterator[bytes]:
    """Attempts write the same list again and again, and it is read once."""
    seen = set()
    for attempt in attempts:
        if (sha256 := attempt.inputs.get(output_name(attempt, layout.EXPECTED))) not in seen:
            seen.update([sha256] if attempt.ending == "succeeded" else [])
            yield from chunks(run, attempt, layout.EXPECTED)


class RecordedSpellings:
    """Keeps a pack's `spellings` up to date with its counted attempts, whichever ts-run made them."""

    def __init__(self, run: FrozenRun, pack: LockedPack) -> None:
        self.spellings = PackSpellings()
        self.known: set[str] = set()
        """The attempts that are in `spellings`."""
        self._run, self._pack = run, pack
        self._not_done = {unit.name: unit for unit in run.units if unit.pack.id == pack.id}
        self.catch_up()

    def catch_up(self) -> None:
        folder = self._run.path / layout.RUNS
        for name in sorted(self._not_done.keys() & (os.listdir(folder) if folder.is_dir() else ())):
            history = self._run.history(self._not_done[name])
            for attempt in history.counted:
                if layout.attempt_folder(name, attempt.attempt) not in self.known:
                    self._read(attempt)
            if history.reached == 1 and not history.unfinished:
                del self._not_done[name]

    def _read(self, attempt: Attempt) -> None:
        check_unchanged(self._run.path, attempt)
        name, found = layout.attempt_folder(attempt.unit, attempt.attempt), PackSpellings()
        declared = Declared(self._pack, found, name)
        with suppress(BadRow):  # it passed the rules of the release that wrote it
            for chunk in chunks(self._run.path, attempt, layout.ITEMS):
                for row in ROWS.decode_lines(chunk):
                    declared.check_row(row)
        self.spellings.adopt(found)
        self.known.add(name)


def write_resume_folder(run: Path, history: History, folder: Path, retry_errors: bool) -> int:
    """Write the rows that a pack need not ask for again, and the others beside them. Count the first.

    An item that had failed by an earlier look waits for --retry-errors, as it would in a run without looks.
    """
    past_looks = [] if retry_errors else [it.attempt for it in history.attempts if it.ending == "succeeded"]
    given_up: set[str] = set()
    first = FirstAnswers()
    errors: dict[str, bytes] = {}
    with (folder / layout.ITEMS).open("xb") as file:
        for attempt in history.counted:
            for chunk in chunks(run, attempt, layout.ITEMS):
                for line in filter(bytes.strip, chunk.split(b"\n")):
                    row = ROWS.decode(line)
                    if not first.takes(row.item_id, row.error):
                        continue
                    if row.error is None:
                        errors.pop(row.item_id, None)
                        file.write(line + b"\n")
                    else:
                        errors[row.item_id] = line + b"\n"
            if attempt.attempt in past_looks:
                given_up = set(errors)
        given_up &= errors.keys()
        file.writelines(errors.pop(item_id) for item_id in sorted(given_up))
    with (folder / ERRORS).open("xb") as file:
        file.writelines(errors.values())
    return len(first.answered) + len(given_up)
