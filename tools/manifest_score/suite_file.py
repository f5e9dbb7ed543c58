"""Read a file of suites and their cases, and find every mistake before any command runs."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from manifest_score.options import read_catalogue, read_schema
from manifest_score.reading import MAX_REQUEST_BYTES
from ts_core.problems import Problem, Refusal, from_os_error, refuse_any, suggestion
from ts_format import rowfile
from ts_format.records.base import Name, Record, Stratum
from ts_manifest import CallerError, Options, Scorer
from ts_manifest.result import COVERAGE, ERROR_COUNT, VALID
from ts_plan import yamlfile

ENGINE = "manifest"
MAX_ATTEMPTS = 10_000
MAX_CASE_PROBLEMS = 20

Locate = Callable[..., Problem]


class Target(Record, frozen=True):
    id: Name
    command: Annotated[list[str], Meta(min_length=1)] | Name | None = None


class EngineOptions(Record, frozen=True):
    kind: str | None = None
    capabilities: list[str] | Name | None = None
    schemas: dict[str, Name] = {}


class EngineEntry(Record, frozen=True):
    id: str
    options: EngineOptions = EngineOptions()


class SuiteEntry(Record, frozen=True, kw_only=True):
    id: Name | None = None
    description: str | None = None
    target: Target
    cases: Name
    attempts: Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)] = 1
    timeout_s: Annotated[float, Meta(gt=0)] = 120.0
    engines: list[str | EngineEntry] = msgspec.field(default_factory=lambda: [ENGINE])
    thresholds: dict[str, float] = {}


class SuiteList(Record, frozen=True):
    suites: Annotated[list[SuiteEntry], Meta(min_length=1)]


class Case(msgspec.Struct, frozen=True):
    """Other keys, such as another engine's expected answer, are passed over."""

    id: Name | int
    input: Any = None
    outputs: Annotated[list[str], Meta(min_length=1)] | None = None
    stratum: Stratum = {}


class Suite(NamedTuple):
    id: str
    target: str
    argv: list[str]
    root: Path
    cases: list[Case]
    attempts: int
    timeout_s: float
    scorer: Scorer
    thresholds: dict[str, float]


def load(path: Path, defaults: Options) -> list[Suite]:
    data = yamlfile.read(path)
    entries: list[tuple[SuiteEntry, Locate]]
    if "suites" in yamlfile.parse(data, str(path), dict[str, Any]).value:
        several = yamlfile.parse(data, str(path), SuiteList)
        entries = [
            (entry, partial(locate, several, ("suites", at))) for at, entry in enumerate(several.value.suites)
        ]
    else:
        single = yamlfile.parse(data, str(path), SuiteEntry)
        entries = [(single.value, partial(locate, single, ()))]
    # Paths start at the project, which is the folder that holds .punica.
    in_punica = Path(os.path.abspath(path)).parent.name == ".punica"
    root = Path(os.path.normpath(path.parent / "..")) if in_punica else path.parent

    suites: dict[str, Suite] = {}
    problems: list[Problem] = []
    for entry, at in entries:
        try:
            suite = prepare(entry, root, defaults, at)
        except Refusal as refusal:
            problems += refusal.problems
            continue
        if suites.setdefault(suite.id, suite) is not suite:
            problems.append(at(f"two suites are called {suite.id!r}; give each its own id", "id"))
    refuse_any(problems)
    return list(suites.values())


def locate(
    document: yamlfile.Document[Any], base: tuple[yamlfile.Step, ...], message: str, *steps: yamlfile.Step
) -> Problem:
    return document.problem("bad_suite", message, *base, *steps)


def prepare(entry: SuiteEntry, root: Path, defaults: Options, at: Locate) -> Suite:
    scorer = make_scorer(entry, root, defaults, at)
    problems = list(threshold_problems(entry.thresholds, scorer, at))
    cases = read_cases(root / entry.cases, problems)
    command = entry.target.command
    argv = ["sh", "-c", command] if isinstance(command, str) else command or []
    if unrecorded := [case for case in cases if case.outputs is None]:
        if not argv:
            problems.append(
                at(f"the case {unrecorded[0].id!r} has no outputs, so the target needs a command", "target")
            )
        elif not shutil.which(os.path.abspath(root / argv[0]) if os.sep in argv[0] else argv[0]):
            problems.append(at(f"{argv[0]!r} is not found, or is not executable", "target", "command"))
    refuse_any(problems)
    thresholds = entry.thresholds or {VALID: 1.0}
    name = entry.id or entry.target.id
    return Suite(
        name, entry.target.id, argv, root, cases, entry.attempts, entry.timeout_s, scorer, thresholds
    )


def make_scorer(entry: SuiteEntry, root: Path, defaults: Options, at: Locate) -> Scorer:
    engines = [EngineEntry(engine) if isinstance(engine, str) else engine for engine in entry.engines]
    refuse_any(
        at(f"unknown engine {engine.id!r}{suggestion(engine.id, [ENGINE])}", "engines", index)
        for index, engine in enumerate(engines)
        if engine.id != ENGINE
    )
    if len(engines) != 1:
        raise Refusal(at(f"list the engine {ENGINE!r} once", "engines"))
    options = engines[0].options
    schemas = {kind: read_schema(kind, root / name) for kind, name in options.schemas.items()}
    capabilities = defaults.capabilities if options.capabilities is None else options.capabilities
    try:
        return Scorer(
            defaults.kind if options.kind is None else options.kind,
            target_id=entry.target.id,
            schemas=defaults.schemas | schemas,
            capabilities=read_catalogue(root / capabilities)
            if isinstance(capabilities, str)
            else capabilities,
        )
    except CallerError as error:
        place = ("target", "id") if options == EngineOptions() else ("engines", 0, "options")
        raise Refusal(at(str(error), *place)) from None


def threshold_problems(thresholds: dict[str, float], scorer: Scorer, at: Locate) -> Iterator[Problem]:
    rates = [metric for metric in scorer.metrics if metric != ERROR_COUNT]
    for metric, least in thresholds.items():
        if metric == ERROR_COUNT:
            message = f"{ERROR_COUNT} is a counter and takes no threshold; gate on {VALID}"
        elif metric == COVERAGE and metric not in rates:
            message = f"the kind {scorer.kind} has no {COVERAGE}"
        elif metric not in rates:
            message = f"unknown metric {metric!r}{suggestion(metric, rates)}"
        elif not 0 <= least <= 1:
            hint = f"; did you mean {least / 100:g}?" if 1 < least <= 100 else ""
            message = f"a threshold on {metric} is from 0 to 1, not {least:g}{hint}"
        else:
            continue
        yield at(message, "thresholds", metric)


def read_cases(path: Path, problems: list[Problem]) -> list[Case]:
    cases: dict[str, Case] = {}
    found = []
    try:
        with path.open("rb") as file:
            for first, lines in rowfile.batches(file, str(path), MAX_REQUEST_BYTES):
                for number, line in enumerate(lines, first):
                    if line.strip() and (fault := add_case(line, cases)):
                        found.append(Problem("bad_case", fault, str(path), number))
    except OSError as error:
        found.append(from_os_error(error))
    if not cases and not found:
        found.append(Problem("no_cases", "has no cases, so there are no attempts to score", str(path)))
    problems += found[:MAX_CASE_PROBLEMS]
    return list(cases.values())


def add_case(line: bytes, cases: dict[str, Case]) -> str | None:
    try:
        # Unlike msgspec, the standard parser lets a recorded output hold a lone surrogate.
        case = msgspec.convert(json.loads(line.decode()), Case)
        msgspec.json.encode([case.id, case.input, case.stratum])
    except json.JSONDecodeError as error:
        return (
            f"a case is one JSON object on one line: {error.msg.removesuffix(' at')} at column {error.colno}"
        )
    except (ValueError, RecursionError) as error:
        return f"bad case: {error}"
    if case.input is None and case.outputs is None:
        return "a case needs an input for the command, or outputs that were recorded"
    if cases.setdefault(str(case.id), case) is not case:
        return f"the id {case.id!r} is given twice"
    return None
