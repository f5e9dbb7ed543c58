"""Tell the formats apart by their content, and hand each file to its reader."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import ts_tables
from ts_core import cli
from ts_core.problems import Problem, Refusal
from ts_import import source_file
from ts_import.archive import members_of
from ts_import.collector import Collector
from ts_import.keys import Keys
from ts_import.readers import inspect, lm_eval, promptfoo, promptfoo_csv, table
from ts_import.source_file import SourceFile, Unusable
from ts_tables.formats import ZIP
from ts_tables.json_stream import streaming
from ts_tables.sheet import Sheet
from ts_tables.unpacking import first_bytes

Reader = Callable[[SourceFile, Collector], None]

PROMPTFOO_RESULT = {"promptIdx", "testCase"}
# What a log must all have: members of a zip file, or keys of its first JSON object and of those just inside.
LOGS: list[tuple[set[str], Reader]] = [
    ({"header.json"}, inspect.read_eval),
    ({"_journal/start.json"}, inspect.read_eval),
    ({"eval.task", "eval.dataset"}, inspect.read_json),
    ({"results", "configs"}, lm_eval.read_results),
    ({"doc_id", "doc"}, lm_eval.read_samples),
    ({"evalId", "results"}, promptfoo.read_json),
    ({"results.version", "results.results"}, promptfoo.read_json),
    (PROMPTFOO_RESULT, promptfoo.read_jsonl),
]
LOG_SUFFIXES = (".eval", ".json", ".jsonl", ".json.gz", ".jsonl.gz")


def read_all(operands: list[str], collector: Collector) -> None:
    named = {operand: sorted(walk(Path(operand))) for operand in operands if os.path.isdir(operand)}
    every = {Path(path).resolve() for operand in operands for path in named.get(operand, [operand])}
    for operand in operands:
        found = False
        for path in named.get(operand, [operand]):
            found |= read_one(str(path), collector, every, searched=operand in named)
        if not found:
            raise Refusal(Problem("no_logs", "holds no log of Inspect, lm-eval or promptfoo", operand))
    collector.keys.refuse_unused(tables=any(origin.is_table for origin in collector.origins))


def read_one(name: str, collector: Collector, every: set[Path], *, searched: bool) -> bool:
    """False for a file in a folder that is no log."""
    if merged := inspect.merged_log(Path(name).resolve()):
        if merged in every:
            cli.note(f"ts-import: {name}: passed over, since it is a shard of {merged.name}")
            return True
        if searched:
            message = f"is one shard of a run; import {merged.name}, which `inspect log merge-shards` writes"
            raise Refusal(Problem("bad_source", message, name))
    with source_file.opened(name) as file:
        reader = log_reader(file)
        if not reader and name.lower().endswith(".eval"):
            raise Unusable("is no Inspect log")
        if not reader and searched:
            cli.note(f"ts-import: {name}: passed over, since it is not a log")
            return False
        (reader or table_reader(file, collector.keys))(file, collector)
    return True


def table_reader(file: SourceFile, keys: Keys) -> Reader:
    """promptfoo's results may be a table too, unless the user names columns and so means a plain one."""
    if not keys.value_columns():
        found = ts_tables.read(
            file.path, name=file.name, header=keys.header, part=keys.part, is_header=promptfoo_csv.is_header
        )
        if isinstance(found, Sheet) and (systems := promptfoo_csv.systems_in(found)):
            return partial(promptfoo_csv.read, found, systems)
        if found.format == "JSON" and PROMPTFOO_RESULT.issubset(found.columns):
            return promptfoo.read_jsonl
    return table.read


def log_reader(file: SourceFile) -> Reader | None:
    seen = set()
    for mark in marks(file):
        seen.add(mark)
        for needed, reader in LOGS:
            if needed <= seen:
                return reader
    return None


def marks(file: SourceFile) -> Iterator[str]:
    """One at a time, so that a large log is known before its samples are reached."""
    if first_bytes(file.path).startswith(ZIP):
        yield from members_of(file.path)
        return
    with streaming(file.path, file.name) as stream:
        for key in stream.names() if stream.peek() == "{" else ():
            yield key
            if stream.peek() != "{":
                stream.skip()
                continue
            for inner in stream.names():
                yield f"{key}.{inner}"
                stream.skip()


def walk(folder: Path) -> Iterator[Path]:
    """Unlike a glob, fails on a folder that cannot be listed."""
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from walk(path)
        elif path.name.lower().endswith(LOG_SUFFIXES) and not path.is_fifo():
            yield path
