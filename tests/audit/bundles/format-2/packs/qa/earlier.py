"""The replies of an earlier run, finished or not, for `rescore` and `reuse`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from stop import Stop

from ts_format import layout
from ts_format.attempt_rows import FirstAnswers, trace_name
from ts_qa import trace
from ts_qa.settings import Settings
from ts_qa.steps import Answer, Ask, recorded
from ts_qa.trace import Trace

T = TypeVar("T")


class _Attempt(msgspec.Struct):
    pack_id: str
    replicate: int
    attempt: int
    counted: bool = True


class _Row(msgspec.Struct):
    item_id: str
    trace_ref: str | None = None
    error: str | None = None


class EarlierRun:
    """A reply is used only for the very request that it answered: endpoint, model, settings and messages."""

    def __init__(self, inputs: Path, settings: Settings) -> None:
        parameter = "rescore" if settings.rescore else "reuse"
        self._inputs, name = inputs, getattr(settings, parameter)
        attempts = [
            (self._attempt(path), path.parent / layout.OUTPUT)
            for path in sorted((inputs / name).glob(f"{layout.RUNS}/*/*/{layout.STARTED}"))
        ]
        if not (packs := sorted({attempt.pack_id for attempt, _ in attempts})):
            raise Stop(f"{parameter}: the input {name} is not the folder of a run that ts-run has started")
        pack_id = getattr(settings, f"{parameter}_pack") or (packs[0] if len(packs) == 1 else None)
        if pack_id not in packs:
            raise Stop(f"{parameter}_pack must name a pack of the earlier run: {', '.join(packs)}")
        paths: dict[str, Path] = {}
        first = FirstAnswers()
        # What the merge left out has been paid for too, but gives way to what it took.
        for attempt, output in sorted(attempts, key=lambda each: (not each[0].counted, each[0].attempt)):
            if (attempt.pack_id, attempt.replicate) == (pack_id, settings.replicate):
                for row in self._rows(output / layout.ITEMS):
                    if row.trace_ref and first.takes(row.item_id, row.error):
                        paths[row.item_id] = output / trace_name(row.trace_ref)
        private = paths and not any(path.exists() for path in paths.values())
        if private or (settings.rescore and not paths):
            raise Stop(
                f"{parameter}: the earlier run has no traces of {pack_id}, replicate {settings.replicate}"
            )
        self.has_finished = (inputs / name / layout.ENVIRONMENT).exists()
        self.failed = paths.keys() - first.answered
        self._by_question: dict[str, dict[str, Path]] = {}
        for item_id in sorted(paths, key=lambda item_id: item_id in self.failed):
            question = self._read(paths[item_id]).question_sha256
            self._by_question.setdefault(question, {})[item_id] = paths[item_id]

    def __contains__(self, question: str) -> bool:
        return question in self._by_question

    def trace(self, first: Ask) -> Trace | None:
        """The trace of an item, found by its first question."""
        if not (by_item := self._by_question.get(first.sha256)):
            return None
        # Correcting a row's target changes its hash, and so its id, but not its question.
        return self._read(by_item.get(first.question.item.id) or next(iter(by_item.values())))

    def _attempt(self, started: Path) -> _Attempt:
        path = ended if (ended := started.with_name(layout.ATTEMPT)).exists() else started
        return self._decode(path, path.read_bytes(), _Attempt)

    def _rows(self, path: Path) -> Iterator[_Row]:
        if path.exists():
            with path.open("rb") as lines:
                # An attempt that was killed may end in half a line.
                whole = (line for line in lines if line.endswith(b"\n") and line.strip())
                yield from (self._decode(path, line, _Row) for line in whole)

    def _decode(self, path: Path, data: bytes, record: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=record)
        except (ValueError, RecursionError) as error:
            raise Stop(f"{path.relative_to(self._inputs)}: {error}") from None

    def _read(self, path: Path) -> Trace:
        try:
            return trace.decode(path.read_bytes())
        except (OSError, ValueError) as error:
            raise Stop(f"{path.relative_to(self._inputs)}: is not a trace that qa wrote: {error}") from None


def reused(ask: Ask, earlier: Trace | None) -> Answer:
    answer = recorded(ask, earlier)
    for exchange in answer.exchanges:
        exchange.reused = True
    return answer
