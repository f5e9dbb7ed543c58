"""A qa pack's parameters, systems and data set, by the pack's own code. Only a plan with one imports this."""

import copy
import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any, NamedTuple

import msgspec

from ts_core.problems import Problem, Refusal, from_os_error
from ts_format import layout, rundir
from ts_format.arguments import described
from ts_format.records.manifest import Declaration, Manifest
from ts_plan import placeholders, system_checks
from ts_plan.data_sets import Source
from ts_plan.key_order import as_locked
from ts_plan.pack_checks import PackEntry
from ts_plan.qa_inputs import UserInputs
from ts_qa.check import Check
from ts_qa.dataset import DataSet
from ts_qa.evaluation import Evaluation
from ts_qa.inputs import Folder
from ts_qa.item import Item
from ts_qa.settings import Settings, read_settings
from ts_qa.system import JUDGE, UNDER_TEST
from ts_qa.values import Json, Mistake, SystemMistake
from ts_tables.table import has

CHECK_KEYS = frozenset(Check.__struct_fields__) - {"columns"}
TEXT_SCORERS = (None, "exact", "choice", "includes", "regex", "number")
ANY_SYSTEM = {"type": "llm_api", "params": {"base_url": "http://localhost", "model": "any"}}
DATA_KEYS = ("data", "data_part", "columns", "prompt")
"""Without these the data cannot be read as it was meant."""


class CheckedData(NamedTuple):
    """`name` is the data set's among `inputs`. `kept` is for `source.lines`, if it was asked for."""

    name: str
    inputs: UserInputs
    systems: Json
    source: Source
    evaluation: Evaluation
    kept: IO[bytes] | None

    def lines(self) -> Iterator[bytes]:
        assert self.kept
        return self.source.lines(self.kept)

    def items(self) -> Iterator[Item]:
        """As a pack with no shards will read them."""
        with TemporaryDirectory() as folder:
            with Path(folder, layout.PINNED_DATA).open("wb") as file:
                file.writelines(self.lines())
            yield from DataSet(self.evaluation.settings, Folder(Path(folder))).share()


def declared_in(manifest: Manifest, evaluation: Evaluation) -> Manifest:
    """The manifest, with what this plan's rows will hold in place of what any might."""
    outcomes = msgspec.convert(evaluation.outcomes, list[Declaration])
    scores = msgspec.convert(evaluation.scores, list[Declaration])
    calibrates = next((each.name for each in outcomes if each.name == manifest.calibrates), None)
    return msgspec.structs.replace(
        manifest,
        outcomes=[*outcomes],
        scores=[*scores],
        calibrates=calibrates,
        labels=evaluation.checks.labels,
    )


def check(entry: PackEntry, params: Json, *, keep: bool) -> tuple[CheckedData | None, list[Problem]]:
    """`params` are those that have the right types. There is data only if it could be read as planned."""
    checker = Checker(entry, params)
    try:
        data = checker.check(keep)
    except Mistake as mistake:
        checker.report(mistake)
    except Refusal as refusal:
        checker.problems += refusal.problems
    except OSError as error:
        checker.problems.append(from_os_error(error))
    else:
        return (None if checker.mended else data), checker.problems
    return None, checker.problems


class Checker:
    """qa stops at its first mistake. Here each is noted and worked around, so that all are listed at once."""

    def __init__(self, entry: PackEntry, params: Json) -> None:
        self.entry = entry
        self.params: Json = as_locked(params)
        self.systems: Json = as_locked(described(entry.roles()))
        self.inputs = UserInputs(entry.input_paths())
        self.missing = [name for name, path in entry.input_paths().items() if not os.path.exists(path)]
        self.problems: list[Problem] = []
        self.mended = False

    def report(self, mistake: Mistake) -> None:
        if isinstance(mistake, SystemMistake) and mistake.key[0] in self.entry.roles():
            role, *steps = mistake.key
            self.problems.append(self.entry.system_problem("bad_system", str(mistake), str(role), *steps))
        else:
            self.problems.append(self.entry.problem("bad_parameter", str(mistake), "params", *mistake.key))

    def check(self, keep: bool) -> CheckedData | None:
        entry, pack = self.entry, self.entry.pack
        if layout.PINNED_DATA in map(str.casefold, pack.inputs):
            message = f"freeze makes the input {layout.PINNED_DATA}; give yours another name"
            self.problems.append(entry.problem("bad_input", message, "inputs", layout.PINNED_DATA))
        for role, key, problem in system_checks.misplaced(entry):
            self.problems.append(problem)
            del self.systems[role]["params"][key]
        if not (made := self.evaluation()) or self.missing:
            return None
        settings, evaluation = made
        self.check_earlier_run(settings)
        name = self.inputs.data_set(settings, entry.roles())
        hide_ids = pack.private and not pack.publish_ids
        source = Source(self.inputs.path(name), settings, evaluation, hide_ids=hide_ids)
        self.check_placeholders(source, evaluation)
        kept = TemporaryFile() if keep else None  # noqa: SIM115  (freeze reads it later)
        source.check(kept)
        self.problems += source.problems
        for column, message in source.absent.items():
            place = placeholders.naming(self.params, column)
            self.problems.append(entry.problem("no_column", message, "params", *place))
        if not source.problems and not source.absent:
            evaluation.prepare()
        count = min(source.rows, settings.max_items or source.rows)
        if pack.items and pack.items < count:
            self.problems.append(entry.problem("wrong_value", f"the data set gives {count:,} items", "items"))
        return CheckedData(name, self.inputs, self.systems, source, evaluation, kept)

    def check_earlier_run(self, settings: Settings) -> None:
        name, parameter = settings.earlier_run, "rescore" if settings.rescore else "reuse"
        if name and not (path := self.entry.input_paths().get(name)):
            remedy = f"add `earlier: FOLDER` to `inputs`, and write `{parameter}: earlier`"
            raise Mistake(f"{parameter}: the pack has no input named {name!r}; {remedy}", parameter)
        if name and path and not any(path.glob(f"{layout.RUNS}/*/*/{layout.STARTED}")):
            unpack = "; unpack it first" if rundir.is_archive(path) else ""
            message = f"{parameter}: {path} is not the folder of a run that ts-run has started{unpack}"
            self.report(Mistake(message, parameter))

    def check_placeholders(self, source: Source, evaluation: Evaluation) -> None:
        bodies = [system["params"].get("body") for system in self.systems.values()]
        slips = list(placeholders.mistaken(self.params, bodies, lambda name: has(source.table.columns, name)))
        for mistake in slips:
            self.report(mistake)
        if not (slips or self.mended or evaluation.prompts.columns or evaluation.body_columns):
            message = "the prompt names no column, so every item would be the same; write one as {name}"
            self.report(Mistake(message, "prompt"))

    def evaluation(self) -> tuple[Settings, Evaluation] | None:
        """None if a mistake leaves nothing to go on."""
        pack = self.entry.pack
        # The checks that every pack gets have already named these.
        for role in {UNDER_TEST, *pack.systems} - self.systems.keys():
            self.mend_system(role)
            self.mended = True
        for name in (
            name for name, value in pack.params.items() if value is not None and name not in self.params
        ):
            if name in DATA_KEYS:
                return None
            if name in CHECK_KEYS:
                self.mend_check()
            self.mended = True
        while True:
            try:
                settings = read_settings(self.params)
                return settings, Evaluation(settings, self.systems, self.inputs)
            except Mistake as mistake:
                # That an input does not exist has been said.
                if set(re.findall(r"[\w.-]+", str(mistake))).isdisjoint(self.missing):
                    self.report(mistake)
                self.mended = True
                if not self.mend(mistake):
                    return None

    def mend(self, mistake: Mistake) -> bool:
        """Whether anything could be changed."""
        name, inner, *_ = (*mistake.key, None, None)
        checks = self.params.get("checks")
        if isinstance(mistake, SystemMistake):
            return self.mend_system(str(name))
        if name == "checks" and isinstance(checks, dict) and inner in checks:
            return self.mend_check(str(inner))
        if name in CHECK_KEYS and not checks:
            return self.mend_check()
        return name not in (*DATA_KEYS, "checks") and self.params.pop(str(name), None) is not None

    def mend_system(self, role: str) -> bool:
        before, self.systems[role] = self.systems.get(role), ANY_SYSTEM
        return before != ANY_SYSTEM

    def mend_check(self, name: str | None = None) -> bool:
        """Put a check that cannot be wrong in its place. It looks at the targets, if the faulty one did."""
        before = copy.deepcopy(self.params)
        given: Any = self.params["checks"][name] if name else self.params
        typed: Any = given if name else self.entry.pack.params
        plain = {"scorer": "matches", "pattern": "."}
        if isinstance(typed, dict) and typed.get("scorer") in TEXT_SCORERS:
            column = given.get("target_column")
            plain = {"scorer": "includes", "target_column": column if isinstance(column, str) else "target"}
        else:
            # It may have been the check that looked at tool calls.
            self.params |= {"tools": None, "tools_column": None}
        if name:
            self.params["checks"][name] = plain
        else:
            self.params = {key: value for key, value in given.items() if key not in CHECK_KEYS} | plain
        checks = [self.params, *(self.params.get("checks") or {}).values()]
        if not any(isinstance(check, dict) and check.get("scorer") == "judge" for check in checks):
            self.systems.pop(JUDGE, None)
        return self.params != before
