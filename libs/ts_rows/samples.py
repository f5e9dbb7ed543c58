"""The packs of a run directory or of a file of rows, checked against whatever pins them."""

import hashlib
import io
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from ts_core.problems import Problem, Refusal, suggestion
from ts_format import layout, pools, reader
from ts_format.declarations import declared
from ts_format.parts import order_of
from ts_format.records.estimates import Options
from ts_format.records.lock import Lock
from ts_format.records.row import Summary
from ts_rows import people, pooling, reading
from ts_rows.columns import Columns
from ts_rows.packs import Pack, Stop

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STDIN = "-"


class Sample(NamedTuple):
    """`inputs` has the hash of each file that was read. A file of rows has no `run`."""

    name: str
    packs: dict[str, Pack]
    inputs: dict[str, str]
    run: reader.Run | None

    def pack(self, pack_id: str) -> Pack:
        """Or the pool of that id."""
        if pack_id in self.packs:
            return self.packs[pack_id]
        pooled = pools.pools({pack.id: pack.system for pack in self.packs.values()})
        if pack_id not in pooled:
            message = f"has no pack {pack_id!r}{suggestion(pack_id, self.packs)}"
            raise Refusal(Problem("unknown_pack", message, self.name))
        parts = [self.packs[each] for each in pooled[pack_id]]
        return parts[0].once(pack_id, lambda: pooling.pool(pack_id, parts))


def load(source: Path | str, options: Options) -> Sample:
    """`source` is a run, a file of rows, or `-`."""
    if source != STDIN and reader.is_run(source):
        return of_run(reader.open_run(source), options)
    name = "standard input" if source == STDIN else str(source)
    with io.FileIO(0, closefd=False) if source == STDIN else io.FileIO(source) as file:
        hashing = _Hashing(file)
        columns = _some(reading.read(io.BufferedReader(hashing), name), name)
    packs = {pack_id: Pack(pack_id, each, options, declared={}) for pack_id, each in columns.items()}
    return Sample(name, packs, {layout.ITEMS: hashing.digest.hexdigest()}, None)


def of_run(run: reader.Run, options: Options, rows: BinaryIO | None = None) -> Sample:
    """`rows` are read in place of the run's own."""
    columns: dict[str, Columns] = {}
    place = run.place(layout.ITEMS)
    # Reading the rows first lets every later check reuse their hash.
    if not run.lock or run.exists(layout.ITEMS):
        with rows or run.open(layout.ITEMS) as file:
            columns = reading.read(file, place)
    if run.lock and run.environment:
        packs = _frozen(run, run.lock, columns, options)
        inputs = [layout.ITEMS, layout.LOCK, layout.ENVIRONMENT, layout.SUMMARIES, layout.LABELS]
    else:
        known = declared(None, run.sources)
        packs = {
            name: Pack(name, each, options, declared=known) for name, each in _some(columns, place).items()
        }
        inputs = [layout.ITEMS, layout.SOURCES]
    subjects = pools.subjects_in(run.lock) if run.lock else pools.imported_subjects(run.sources)
    for pack in packs.values():
        pack.subject = subjects.get(pack.id, pack.subject)
    return Sample(str(run.path), packs, run.hashes(inputs), run)


def _some(columns: dict[str, Columns], place: str) -> dict[str, Columns]:
    if not columns:
        raise Refusal(Problem("no_rows", "has no rows", place))
    return columns


def _frozen(run: reader.Run, lock: Lock, columns: dict[str, Columns], options: Options) -> dict[str, Pack]:
    summaries = list(run.lines(layout.SUMMARIES, Summary))
    packs = {
        locked.id: Pack(
            locked.id,
            columns.pop(locked.id) if locked.id in columns else reading.no_rows(run.place(layout.ITEMS)),
            options,
            declared=declared(locked, None),
            locked=locked,
            analysis=lock.analysis,
            summaries=[summary for summary in summaries if summary.pack_id == locked.id],
        )
        for locked in sorted(lock.packs, key=lambda pack: pack.id)
    }
    for pack_id, items in run.not_due.items():
        packs[pack_id].not_due = items
    if looks := run.looks:
        for locked, size in zip(lock.packs, looks.packs, strict=True):
            order = order_of(lock.root_seed, locked.pack), size.groups
            packs[locked.id].stop = Stop(looks.graded.m, run.sha256(layout.LOCK), order)
    for pack_id, drawn in people.draw(run, lock.root_seed, packs).items():
        packs[pack_id].people = drawn
    for pack_id, stray in columns.items():
        stray.refuse("unknown_pack", f"the plan has no pack {pack_id!r}", stray.line > 0)
    return packs


class _Hashing(io.RawIOBase):
    """Hashes what passes through, so that the hash is of the very bytes that were read, from a pipe too."""

    def __init__(self, file: io.RawIOBase) -> None:
        self.file = file
        self.digest = hashlib.sha256()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        size = self.file.readinto(buffer) or 0
        self.digest.update(memoryview(buffer)[:size])
        return size
