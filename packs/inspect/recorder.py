"""Writes each sample's trace and row as Inspect finishes it, and stops a run that cannot succeed."""

import signal
from collections.abc import Iterable
from pathlib import Path

import msgspec
from inspect_ai.hooks import Hooks, SampleEnd, hooks
from inspect_ai.log import EvalSample
from rows import SampleRows

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import layout
from ts_format.records.row import Expected

FAILURES_IN_A_ROW = 20
ONLY_IN_THE_LOG = {"events", "events_data", "timelines", "attachments"}


class Recorder:
    """`fault` is why it stopped the run. Inspect would only log an exception that a hook raised."""

    def __init__(
        self, output: Path, rows: SampleRows, expected: Iterable[Expected], *, tolerant: bool
    ) -> None:
        self._output, self._rows, self._tolerant = output, rows, tolerant
        self._failures: list[str] = []
        self._any_succeeded = False
        self.fault: Exception | None = None
        (output / "traces").mkdir()
        (output / layout.EXPECTED).write_bytes(msgspec.json.Encoder().encode_lines(list(expected)))
        (output / layout.ITEMS).touch()
        recorder = self

        @hooks(name="rows", description="Writes a row for each sample.")
        class _Hook(Hooks):
            async def on_sample_end(self, data: SampleEnd) -> None:
                recorder._take(data.sample)

    def _take(self, sample: EvalSample) -> None:
        if self.fault:
            return
        try:
            self._write(sample)
            if len(self._failures) >= FAILURES_IN_A_ROW:
                self._refuse_failures()
        except Exception as error:
            self.fault = error
            signal.raise_signal(signal.SIGINT)  # on which Inspect cancels the rest and writes its log

    def _write(self, sample: EvalSample) -> None:
        row = self._rows.of_sample(sample)
        trace = f"traces/{files.sha256(row.item_id.encode())[:32]}.json"
        text = sample.model_dump_json(exclude=ONLY_IN_THE_LOG, exclude_none=True)
        (self._output / trace).write_text(text, encoding="utf-8")
        with (self._output / layout.ITEMS).open("ab") as items:
            items.write(msgspec.json.encode(msgspec.structs.replace(row, trace_ref=trace)) + b"\n")
        self._failures = [*self._failures, sample.error.message] if sample.error else []
        self._any_succeeded |= not sample.error

    def finish(self, *, has_succeeded: bool) -> None:
        if self.fault:
            raise self.fault
        if self._failures and not (self._any_succeeded or has_succeeded):
            self._refuse_failures()

    def _refuse_failures(self) -> None:
        if not self._tolerant:
            count, last = len(self._failures), self._failures[-1][:1000]
            message = (
                f"{count} sample(s) in a row failed, the last with {last}\n"
                "run ts-run again when that is mended, or with --as-intended to record them as errors"
            )
            raise Refusal(Problem("all_failed", message))
