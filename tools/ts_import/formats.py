"""Tell the formats apart by their content, and hand each file to its reader."""

import codecs
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum, auto
from pathlib import Path

from ts_core import cli, files
from ts_core.problems import Problem, Refusal
from ts_import import jsonfile
from ts_import.collector import Collector, Origin, Unusable
from ts_import.readers import inspect, lm_eval, promptfoo, table


class Format(Enum):
    ZIP = auto()
    INSPECT_JSON = auto()
    LM_EVAL_RESULTS = auto()
    LM_EVAL_SAMPLES = auto()
    PROMPTFOO_JSON = auto()
    PROMPTFOO_LINES = auto()
    ROWS = auto()
    OTHER_JSON = auto()
    TABLE = auto()


TELLING_KEYS = {
    "eval": Format.INSPECT_JSON,
    "configs": Format.LM_EVAL_RESULTS,
    "doc_id": Format.LM_EVAL_SAMPLES,
    "evalId": Format.PROMPTFOO_JSON,
    "promptIdx": Format.PROMPTFOO_LINES,
    "item_id": Format.ROWS,
}
READERS: dict[Format, tuple[str, Callable[[Path, Origin, Collector], None]]] = {
    Format.ZIP: (inspect.TOOL, inspect.read_eval),
    Format.INSPECT_JSON: (inspect.TOOL, inspect.read_json),
    Format.PROMPTFOO_JSON: (promptfoo.TOOL, promptfoo.read_json),
    Format.PROMPTFOO_LINES: (promptfoo.TOOL, promptfoo.read_jsonl),
    Format.TABLE: (table.TOOL, table.read),
}
NOT_IMPORTED = {
    Format.ROWS: "holds rows already; give it to ts-estimate",
    Format.OTHER_JSON: "is JSON, but no log of Inspect, lm-eval or promptfoo",
}
LOG_SUFFIXES = (".eval", ".json", ".jsonl")


def recognise(path: Path) -> Format:
    with path.open("rb") as file:
        start = file.read(4)
    if start == b"PK\x03\x04":
        return Format.ZIP
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Unusable("is UTF-16; save it as UTF-8")
    with jsonfile.streaming(path) as stream:
        if stream.peek() != "{":
            return Format.OTHER_JSON if stream.peek() == "[" and path.suffix == ".json" else Format.TABLE
        for key in stream.names():
            if key in TELLING_KEYS:
                return TELLING_KEYS[key]
            stream.value()
    return Format.OTHER_JSON


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Unusable as fault:
        raise Refusal(Problem("bad_source", str(fault), name, fault.line)) from None
    except UnicodeEncodeError:
        raise Refusal(Problem("bad_source", "holds a name that is not well-formed Unicode", name)) from None
    except (OverflowError, RecursionError):
        raise Refusal(Problem("bad_source", "holds too large a number or too deep a value", name)) from None


def read_all(names: list[str], collector: Collector, *, hashed: bool) -> None:
    reader = Reader(collector, hashed)
    with ExitStack() as temporaries:
        for name in names:
            if os.path.isdir(name):
                reader.read_folder(Path(name))
            else:
                reader.read_file(temporaries.enter_context(rereadable(name)), name)
    if collector.keys.table_only() and all(origin.tool != table.TOOL for origin in collector.origins):
        cli.misuse("--outcome, --pack, --wide, --replicate, --confidence and --cost are for CSV and TSV only")


@contextmanager
def rereadable(name: str) -> Iterator[Path]:
    if name != "-" and os.path.isfile(name):
        yield Path(name)
        return
    with (
        open(0 if name == "-" else name, "rb", closefd=name != "-") as pipe,
        tempfile.NamedTemporaryFile() as copy,
    ):
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        yield Path(copy.name)


class Reader:
    """Reads each file once, however many times it is named."""

    def __init__(self, collector: Collector, hashed: bool) -> None:
        self.collector, self.hashed = collector, hashed
        self.origins: dict[Path, Origin] = {}
        self.results: dict[Path, tuple[lm_eval.Results, dict[str, Path]]] = {}

    def read_folder(self, folder: Path) -> None:
        found = False
        for path in sorted(walk(folder)):
            with blaming(str(path)):
                kind = recognise(path)
            if kind in NOT_IMPORTED or (kind is Format.TABLE and path.suffix != ".eval"):
                cli.note(f"ts-import: {path}: passed over, since it is not a log")
            else:
                found = True
                self.read_file(path, str(path))
        if not found:
            raise Refusal(Problem("no_logs", "holds no log of Inspect, lm-eval or promptfoo", str(folder)))

    def read_file(self, path: Path, name: str) -> None:
        with blaming(name):
            kind = recognise(path)
            if kind in NOT_IMPORTED:
                raise Unusable(NOT_IMPORTED[kind])
            if kind is Format.LM_EVAL_SAMPLES:
                self.read_lm_eval(*lm_eval.results_of(path))
            elif kind is Format.LM_EVAL_RESULTS:
                self.read_lm_eval(path, None)
            elif origin := self.first_time(path, name, READERS[kind][0]):
                READERS[kind][1](path, origin, self.collector)
                self.collector.end_source(origin)

    def read_lm_eval(self, path: Path, only: str | None) -> None:
        if origin := self.first_time(path, str(path), lm_eval.TOOL):
            with blaming(str(path)):
                self.results[path.resolve()] = lm_eval.read_results(path, origin)
                self.collector.end_source(origin)
        results, samples = self.results[path.resolve()]
        for task in samples if only is None else [only]:
            if task not in samples:
                raise Unusable(f"its task {task!r} is not in {path.name}")
            if not samples[task].is_file():
                raise Unusable(
                    f"needs {samples[task].name} beside it; lm-eval writes that with --log_samples"
                )
            if origin := self.first_time(samples[task], str(samples[task]), lm_eval.TOOL):
                with blaming(str(samples[task])):
                    lm_eval.read_samples(samples[task], origin, self.collector, results, task)
                    self.collector.end_source(origin)
                self.origins[path.resolve()].packs += origin.packs

    def first_time(self, path: Path, name: str, tool: str) -> Origin | None:
        if path.resolve() in self.origins:
            return None
        origin = Origin(
            "stdin" if name == "-" else name, tool, sha256=files.sha256_file(path) if self.hashed else ""
        )
        self.origins[path.resolve()] = origin
        self.collector.origins.append(origin)
        return origin


def walk(folder: Path) -> Iterator[Path]:
    """Unlike a glob, fails on a folder that cannot be listed."""
    for path in folder.iterdir():
        if path.name.startswith("."):
            continue
        if path.is_dir() and not path.is_symlink():
            yield from walk(path)
        elif path.suffix in LOG_SUFFIXES and not path.is_fifo():
            yield path
