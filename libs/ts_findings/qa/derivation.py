"""One pass over a qa pack's items. It shows each to the subjects beside this module, and holds no text."""

import posixpath
from collections.abc import Iterator

import msgspec

from ts_figures.wording import count
from ts_findings import attempts
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, RowKey, contradiction, doubt, key_of
from ts_findings.qa.edited_targets import EditedTargets
from ts_findings.qa.items import Items
from ts_findings.qa.leaks import Leaks
from ts_findings.qa.origins import Origins
from ts_findings.qa.pack import QaPack
from ts_findings.qa.replay import Fault, Replayed
from ts_findings.qa.row_comparison import TOO_SLOW, RowComparison
from ts_findings.reasked import Reasked
from ts_format import layout
from ts_format.records.row import Row
from ts_format.records.run import Attempt
from ts_qa.item import Item
from ts_qa.rows import trace_name
from ts_qa.values import Mistake

WRONG_SHAPE = (Mistake, ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)
"""What a made-up trace or item can trip. Its row then goes unchecked, which is never to its advantage."""
SLOW_ROWS_TRIED = 2


class Derivation:
    """`rows` has the pack's lines of items.jsonl, by item."""

    def __init__(self, evidence: Evidence, pack: QaPack, rows: dict[str, list[bytes]]) -> None:
        self._evidence, self._pack = evidence, pack
        self._unclaimed = dict(rows)
        self.comparison, self.origins = RowComparison(pack), Origins(pack)
        self._items, self._leaks, self._reasked = Items(pack), Leaks(pack), Reasked(pack.locked)
        self._targets = EditedTargets(pack)
        self._replayers = pack.replayers()
        self._slow_rows = 0
        self._traces: dict[tuple[int, str], list[tuple[Attempt, str]]] = {}
        """Every attempt's, by replicate and file name, until its item claims it."""
        for attempt in pack.attempts if pack.traces else ():
            for name in self._files_of(attempt):
                self._traces.setdefault((attempt.replicate, posixpath.basename(name)), []).append(
                    (attempt, name)
                )
        self._private_traces = self._standing_traces() if pack.locked.private and pack.traces else {}
        self._left_over: list[str] = []

    def _files_of(self, attempt: Attempt) -> Iterator[str]:
        assert self._pack.traces
        output = attempts.output_of(attempt)
        lists = {f"{output}/{layout.ITEMS}", f"{output}/{layout.EXPECTED}"}
        return (name for name in self._pack.traces.names(output) if name not in lists)

    def _standing_traces(self) -> dict[tuple[int, str], str]:
        """The merge takes `trace_ref` out of a private pack's rows."""
        standing, _ = attempts.merged(self._pack.run, self._pack.attempts)
        return {
            key: f"{attempts.output_of(attempt)}/{trace_name(row.item_id)}"
            for key, (attempt, row) in standing.items()
        }

    def run(self) -> None:
        decode = msgspec.json.Decoder(Row).decode
        for item in self._pack.items():
            rows = {row.replicate or 0: row for row in map(decode, self._unclaimed.pop(item.id, ()))}
            self._evidence.allowance.earn(0)
            counts = self._items.see(item, rows)
            if counts:
                self._leaks.see(item)
                self._targets.see(item)
            name = _file_name(item.id)
            for replicate in range(len(self._replayers)) if self._traces or rows else ():
                traces = self._traces.pop((replicate, name), [])
                if self._pack.traces and (traces or replicate in rows):
                    self._see(item, replicate, rows.get(replicate) if counts else None, traces)
        self._items.finish()
        self._targets.finish()
        self._leaks.finish(len(self._items))

    def _see(self, item: Item, replicate: int, row: Row | None, traces: list[tuple[Attempt, str]]) -> None:
        key = (self._pack.id, replicate, item.id)
        name = row and (row.trace_ref or self._private_traces.get((replicate, item.id)))
        attempt = next((attempt for attempt, each in traces if each == name), None)
        standing = self._derive(item, row, name, attempt) if row and name else None
        if row and not name:
            self.comparison.fault(row, Fault("bad_trace", "is missing"), b"", layout.ITEMS)
        for other_attempt, other in traces:
            if other != name and (replayed := self._other(item, key, other)) and row:
                is_first = not attempt or other_attempt.attempt < attempt.attempt
                if replayed.reply or replayed.unused:
                    is_same = bool(standing) and _said(replayed) == _said(standing)
                    values = msgspec.convert(replayed.result.row, Row)
                    self._reasked.see(key, row, values, is_first=is_first, is_same_reply=is_same)
                else:
                    self.origins.retried.add(key)

    def _derive(self, item: Item, row: Row, name: str, attempt: Attempt | None) -> Replayed | None:
        key, data = key_of(row), b""
        try:
            if TOO_SLOW in (row.error or "") and self._slow_rows >= SLOW_ROWS_TRIED:
                raise Mistake("its pattern is slow")
            data = self._pack.read_trace(name)
            self._evidence.allowance.earn(len(data))
            if not attempt:
                raise Fault("bad_trace", "is another item's")
            replayed = self._replay(item, key, data, stands=True)
            self.comparison.compare(row, replayed, data, name)
        except Fault as fault:
            self.comparison.fault(row, fault, data, name)
        except WRONG_SHAPE as error:
            self.comparison.underived(row, str(error)[:300], name)
        else:
            self._slow_rows += TOO_SLOW in replayed.result.row.get("error", "")
            self.origins.see(key, replayed, attempt)
            return replayed
        return None

    def _other(self, item: Item, key: RowKey, name: str) -> Replayed | None:
        """A trace whose row does not stand. A pack that is killed may leave half of one."""
        data = b""
        try:
            data = self._pack.read_trace(name)
            self._evidence.allowance.earn(len(data))
            return self._replay(item, key, data, stands=False)
        except (Fault, *WRONG_SHAPE):
            self._left_over += [name] * data.endswith((b"}", b"}\n")) * self._pack.is_own
            return None

    def _replay(self, item: Item, key: RowKey, data: bytes, *, stands: bool) -> Replayed:
        replayed = self._replayers[key[1]].replay(item, data)
        self.origins.see_tries(key, replayed, stands=stands)
        for observer in self._evidence.observers:
            for ask, answer in replayed.asked:
                observer(key, ask, answer, stands)
        return replayed

    def findings(self) -> Found:
        strangers = [
            msgspec.json.decode(line, type=Row) for lines in self._unclaimed.values() for line in lines
        ]
        yield from self._items.findings(strangers)
        yield from self._targets.findings()
        yield from self.comparison.findings()
        yield from self._stray_traces({row.trace_ref for row in strangers})
        yield from self._leaks.findings(len(self._items))
        yield from self._reasked.findings()
        yield from self.origins.findings()

    def _stray_traces(self, claimed: set[str | None]) -> Found:
        unclaimed = [name for traces in self._traces.values() for _, name in traces if name not in claimed]
        if stray := sorted([*self._left_over, *unclaimed]):
            said = f"The output of {self._pack.id} has {count(len(stray), 'trace')} that no row accounts for."
            yield (contradiction if self._pack.is_own else doubt)("traces_left_over", said, stray[0])


def _file_name(item_id: str) -> str:
    return posixpath.basename(trace_name(item_id))


def _said(replayed: Replayed | None) -> object:
    reply = replayed and replayed.reply
    return reply and (reply.text, reply.tool_calls, reply.refusal, reply.cut_off)
