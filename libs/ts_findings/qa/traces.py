"""Each item's traces, of every replicate and attempt, replayed and set against its rows."""

from typing import Any

import msgspec

from ts_figures.wording import count
from ts_findings import attempts, processes
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, RowKey, contradiction, doubt
from ts_findings.qa.origins import Origins
from ts_findings.qa.pack import QaPack
from ts_findings.qa.replay import BadTrace, Replayed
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


class Traces:
    def __init__(self, evidence: Evidence, pack: QaPack) -> None:
        self._evidence, self._pack = evidence, pack
        self.comparison, self.origins = RowComparison(pack), Origins(pack)
        self._replayers = pack.replayers()
        self._files = _files_of(pack)
        self._private = self._private_traces() if pack.locked.private and pack.traces else {}
        self._slow_rows = 0
        self._claimed: set[str] = set()
        self._left_over: list[str] = []
        self._other_replies: list[tuple[RowKey, Row, Row, bool, bool]] = []

    def _private_traces(self) -> dict[tuple[int, str], str]:
        """The merge takes `trace_ref` out of a private pack's rows."""
        kept, _ = attempts.merged(self._pack.run, self._pack.attempts)
        return {
            key: f"{attempts.output_of(attempt)}/{trace_name(row.item_id)}"
            for key, (attempt, row) in kept.items()
        }

    def seen(self) -> list[Any]:
        """All that `see` gathers, for the process that has seen the earlier items to take in."""
        return [self.comparison.seen, self.origins.seen, self._claimed, self._left_over, self._other_replies]

    def take_in(self, seen: list[Any]) -> None:
        for own, later in zip(self.seen(), seen, strict=True):
            processes.add(own, later)

    def see(self, item: Item, rows: dict[int, Row]) -> None:
        """`rows` are the item's, by replicate."""
        name = trace_name(item.id).rpartition("/")[2]
        files = {} if name in self._claimed else self._files.get(name, {})
        self._claimed.add(name)
        for replicate in sorted({*files, *rows}) if self._pack.traces else ():
            self._see(item, replicate, rows.get(replicate), files.get(replicate, {}))

    def _see(self, item: Item, replicate: int, row: Row | None, files: dict[str, Attempt]) -> None:
        key = (self._pack.id, replicate, item.id)
        name = row and (row.trace_ref or self._private.get((replicate, item.id)))
        attempt, counted = files.get(name or ""), None
        if row and name:
            counted = self._derive(item, key, row, name, attempt)
        elif row:
            self.comparison.fault(row, BadTrace("bad_trace", "is missing"), b"", layout.ITEMS)
        for other, other_attempt in files.items():
            if other != name and (replayed := self._other(item, key, other)) and row:
                if replayed.reply or replayed.unused:
                    is_first = not attempt or other_attempt.attempt < attempt.attempt
                    is_same = bool(counted) and _said(replayed) == _said(counted)
                    values = msgspec.convert(replayed.result.row, Row)
                    self._other_replies.append((key, row, values, is_first, is_same))
                else:
                    self.origins.seen.retried.add(key)

    def _derive(
        self, item: Item, key: RowKey, row: Row, name: str, attempt: Attempt | None
    ) -> Replayed | None:
        data = b""
        try:
            if TOO_SLOW in (row.error or "") and self._slow_rows >= SLOW_ROWS_TRIED:
                raise Mistake("its pattern is slow")
            data = self._pack.read_trace(name)
            if not attempt:
                raise BadTrace("bad_trace", "is another item's")
            replayed = self._replay(item, key, data, counts=True)
            self.comparison.compare(row, replayed, data, name)
        except BadTrace as fault:
            self.comparison.fault(row, fault, data, name)
        except WRONG_SHAPE as error:
            self.comparison.underived(row, str(error)[:300], name)
        else:
            self._slow_rows += TOO_SLOW in replayed.result.row.get("error", "")
            self.origins.see(key, replayed, attempt)
            return replayed
        return None

    def _other(self, item: Item, key: RowKey, name: str) -> Replayed | None:
        """A trace whose row does not count. A pack that is killed may leave half of one."""
        data = b""
        try:
            return self._replay(item, key, data := self._pack.read_trace(name), counts=False)
        except (BadTrace, *WRONG_SHAPE):
            self._left_over += [name] * data.endswith((b"}", b"}\n")) * self._pack.is_own
            return None

    def _replay(self, item: Item, key: RowKey, data: bytes, *, counts: bool) -> Replayed:
        self._evidence.allowance.earn(len(data))
        replayed = self._replayers[key[1]].replay(item, data)
        self.origins.see_tries(key, replayed, counts=counts)
        if traffic := self._evidence.traffic:
            for ask, answer in replayed.asked:
                traffic.see(key, ask, answer, counts)
        return replayed

    def strays(self, claimed: set[str | None]) -> Found:
        unclaimed = (self._files[each] for each in self._files.keys() - self._claimed)
        names = (name for files in unclaimed for own in files.values() for name in own)
        if stray := sorted([*self._left_over, *(name for name in names if name not in claimed)]):
            said = f"The output of {self._pack.id} has {count(len(stray), 'trace')} that no row accounts for."
            yield (contradiction if self._pack.is_own else doubt)("traces_left_over", said, stray[0])

    def reasked(self) -> Found:
        reasked = Reasked(self._pack.locked)
        for key, row, other, is_first, is_same in self._other_replies:
            reasked.see(key, row, other, is_first=is_first, is_same_reply=is_same)
        return reasked.findings()


def _files_of(pack: QaPack) -> dict[str, dict[int, dict[str, Attempt]]]:
    """Every attempt's traces: by the last part of the name, by replicate, and by the whole name."""
    found: dict[str, dict[int, dict[str, Attempt]]] = {}
    for attempt in pack.attempts:
        output = attempts.output_of(attempt)
        lists = {f"{output}/{layout.ITEMS}", f"{output}/{layout.EXPECTED}"}
        for name in pack.traces.names(output) if pack.traces else ():
            if name not in lists:
                of_item = found.setdefault(name.rpartition("/")[2], {})
                of_item.setdefault(attempt.replicate, {})[name] = attempt
    return found


def _said(replayed: Replayed | None) -> object:
    reply = replayed and replayed.reply
    return reply and (reply.text, reply.tool_calls, reply.refusal, reply.cut_off)
