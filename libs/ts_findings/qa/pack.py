"""A qa pack of a bundle, made ready for its rows to be derived."""

import copy
import json
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from msgspec.structs import replace

from ts_findings.evidence import Evidence
from ts_findings.qa import inputs, recognition
from ts_findings.qa.replay import Replayer
from ts_format import layout
from ts_format.arguments import described
from ts_format.reader import Run, stream_of
from ts_format.records.lock import LockedPack
from ts_format.records.row import MAX_TRACE_BYTES
from ts_qa.dataset import DataSet
from ts_qa.inputs import Inputs
from ts_qa.item import Item
from ts_qa.scorers import load
from ts_qa.scorers.base import Scorer
from ts_qa.settings import read_settings
from ts_qa.system import UNDER_TEST, System
from ts_qa.templates import PLACEHOLDER
from ts_qa.values import Mistake

MAX_REQUEST_BYTES = 64 << 20
MAX_TRACE_VALUES = 3_000_000


class QaPack:
    """Making one raises Mistake or Refusal if today's qa cannot read the plan or its data.

    `traces` is where they lie, if the auditor has them. `is_own`: the code is the auditor's very own.
    """

    def __init__(self, evidence: Evidence, locked: LockedPack, given: Inputs, cleanup: ExitStack) -> None:
        run, private = evidence.run, evidence.options.private
        assert run.lock
        self.run, self.locked, self.id, self._cleanup = run, locked, locked.id, cleanup
        self.traces = (Run(private) if private else None) if locked.private else run
        self.is_own = recognition.is_own(run, locked)
        self.attempts = evidence.attempts[locked.id]
        if UNDER_TEST not in locked.systems or not run.lock.systems.keys() >= {*locked.systems.values()}:
            raise Mistake("the plan does not say which system is under test")
        self.systems = {role: run.lock.systems[name] for role, name in locked.systems.items()}
        settings = read_settings(locked.params)
        # The rows of qa 1.0 have no labels.
        self.settings = settings = settings if locked.manifest.labels else replace(settings, labels=False)
        if settings.shard or settings.shards != 1 or settings.part:
            raise Mistake("the plan sets a parameter that only ts-run may")
        self.is_pinned = not locked.private and layout.PINNED_DATA in locked.inputs
        self._given, self.inputs = given, inputs.WithRows(given, self._open_rows)
        self.evaluation = inputs.Lenient(settings, described(self.systems), self.inputs)
        self.data_rows = 0
        """Known once the items have been read."""
        self.data_name = inputs.data_name(locked, self.evaluation)

    @cached_property
    def scratch(self) -> Path:
        """Made only when needed, so that most bundles can be audited where nothing may be written."""
        return Path(self._cleanup.enter_context(TemporaryDirectory()))

    @property
    def rows_path(self) -> Path:
        return self.scratch / layout.PINNED_DATA

    def read_data(self) -> None:
        if not self.is_pinned:
            source = inputs.copy_out(self.inputs, self.data_name, self.scratch)
            if not self.locked.private:
                for _ in self._bounded_lines(source.open("rb")):
                    pass
            inputs.pin_rows(source, self.locked, self.evaluation, self.rows_path)
        # Admitting is a second pass over the data, which only a scorer that prepares has a use for.
        if self.is_pinned and any(
            load(each.scorer or "exact").prepare is not Scorer.prepare for each in self.settings.every_check
        ):
            for item in self.evaluation.data.every():
                self.evaluation.admit(item)
        self.evaluation.prepare()

    def _open_rows(self) -> IO[bytes]:
        file = self._given.open(layout.PINNED_DATA) if self.is_pinned else self.rows_path.open("rb")
        return stream_of(self._bounded_lines(file))

    def _bounded_lines(self, file: IO[bytes]) -> Iterator[bytes]:
        """Refuses a long one that a template names so many times as to fill the memory."""
        text = json.dumps([self.locked.params, described(self.systems)])
        longest, lines = MAX_REQUEST_BYTES // max(len(PLACEHOLDER.findall(text)), 1), 0
        with file:
            while line := file.readline(longest + 1):
                if len(line) > longest:
                    raise Mistake(f"a request could be over the limit of {MAX_REQUEST_BYTES >> 20} MiB")
                lines += 1
                yield line
        self.data_rows = lines

    def items(self) -> Iterator[Item]:
        """Those that the plan calls for, in all shards."""
        return DataSet(self.settings, self.inputs).share()

    def replayers(self) -> list[Replayer]:
        """One for each replicate, whose seed is in its requests."""
        kept = {
            name: end for name, end in self.settings.finish_reasons.items() if end not in ("retry", "missing")
        }
        plain = replace(self.settings, finish_reasons=kept)
        systems = {
            role: System(role, each, plain, self.inputs) for role, each in described(self.systems).items()
        }
        replayers = []
        for replicate, seed in enumerate(self.locked.seeds):
            evaluation = copy.copy(self.evaluation)
            evaluation.settings = replace(self.settings, seed=seed, replicate=replicate)
            replayers.append(Replayer(evaluation, systems, self.is_own))
        return replayers

    def read_trace(self, name: str) -> bytes:
        """Raises Mistake if it is not to be had."""
        assert self.traces
        if not self.traces.exists(name):
            raise Mistake("its trace is not among those that you were shown")
        if (data := self.traces.read_at_most(name, MAX_TRACE_BYTES)) is None:
            raise Mistake(f"its trace is over the limit of {MAX_TRACE_BYTES >> 20} MiB")
        # Each becomes an object, of many times the size.
        if len(data) > MAX_TRACE_VALUES and sum(map(data.count, b",[{")) > MAX_TRACE_VALUES:
            raise Mistake(f"its trace is over the limit of {MAX_TRACE_VALUES:,} values")
        return data
