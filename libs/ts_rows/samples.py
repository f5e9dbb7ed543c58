"""The packs of a run directory or of a file of rows, checked against whatever pins them."""

import hashlib
import io
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ts_core import files
from ts_core.problems import Problem, Refusal, suggestion
from ts_format import layout, rundir
from ts_format.records.estimates import Options
from ts_format.records.lock import Lock
from ts_format.records.plan import Analysis
from ts_format.records.row import Summary
from ts_format.records.run import Environment
from ts_format.records.sources import Sources
from ts_rows import reading
from ts_rows.columns import Columns
from ts_rows.packs import Pack

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

STDIN = "-"


class Sample(NamedTuple):
    """`inputs` has the hash of each file that was read."""

    name: str
    packs: dict[str, Pack]
    inputs: dict[str, str]
    lock: Lock | None
    environment: Environment | None
    summaries: list[Summary]

    def pack(self, pack_id: str) -> Pack:
        if pack_id not in self.packs:
            message = f"has no pack {pack_id!r}{suggestion(pack_id, self.packs)}"
            raise Refusal(Problem("unknown_pack", message, self.name))
        return self.packs[pack_id]


def load(source: Path | str, options: Options) -> Sample:
    """`source` is a directory, a file, or `-`."""
    run = Path(source)
    is_run = source != STDIN and run.is_dir()
    if is_run and (frozen := rundir.load_lock(run)):
        return _frozen(run, *frozen, options)
    rows = run / layout.ITEMS if is_run else source
    columns, inputs = _read(rows)
    if is_run and (run / layout.SOURCES).exists():
        made_from = files.read_json(run / layout.SOURCES, Sources).inputs
        rundir.check_fresh(run, layout.SOURCES, made_from, "import the rows again", inputs)
        inputs |= rundir.hashes(run, [layout.SOURCES])
    if not columns:
        raise Refusal(Problem("no_rows", "has no rows", _shown(rows)))
    packs = {name: Pack(name, each, None, Analysis(), options) for name, each in columns.items()}
    return Sample(_shown(source), packs, inputs, None, None, [])


def _frozen(run: Path, lock: Lock, plan_sha256: str, options: Options) -> Sample:
    rundir.check_pins(run, lock)
    rows = run / layout.ITEMS
    columns, inputs = _read(rows) if rows.exists() else ({}, {})
    environment = rundir.load_merged(run, inputs)
    inputs |= {layout.LOCK: plan_sha256} | rundir.hashes(run, [layout.ENVIRONMENT, layout.SUMMARIES])
    summaries = list(files.read_jsonl(run / layout.SUMMARIES, Summary)) if layout.SUMMARIES in inputs else []
    packs = {}
    for locked in sorted(lock.packs, key=lambda pack: pack.id):
        own = columns.pop(locked.id, None) or reading.no_rows(str(rows))
        packs[locked.id] = Pack(locked.id, own, locked, lock.analysis, options)
    for pack_id, stray in columns.items():
        stray.refuse("unknown_pack", f"the plan has no pack {pack_id!r}", stray.line > 0)
    return Sample(str(run), packs, inputs, lock, environment, summaries)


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


def _read(source: Path | str) -> tuple[dict[str, Columns], dict[str, str]]:
    with io.FileIO(0, closefd=False) if source == STDIN else io.FileIO(source) as file:
        hashing = _Hashing(file)
        columns = reading.read(io.BufferedReader(hashing), _shown(source))
    return columns, {layout.ITEMS: hashing.digest.hexdigest()}


def _shown(source: Path | str) -> str:
    return "standard input" if source == STDIN else str(source)
