"""One pass over a qa pack's items. It shows each to the subjects beside this module, and holds no text."""

from collections.abc import Iterator
from functools import partial

import msgspec

from ts_findings import processes
from ts_findings.allowance import Allowance
from ts_findings.evidence import Evidence
from ts_findings.finding import Found
from ts_findings.qa.edited_targets import EditedTargets
from ts_findings.qa.items import Items
from ts_findings.qa.leaks import Leaks
from ts_findings.qa.pack import QaPack
from ts_findings.qa.traces import Traces
from ts_format.records.row import Row
from ts_qa.item import Item

ITEMS_WORTH_A_PROCESS = 500
WORK_BESIDE_TRACES = 0.25
"""What the other subjects take, where the traces take 1."""
DECODE = msgspec.json.Decoder(Row).decode


class Derivation:
    """`lines` has the pack's lines of items.jsonl, by item.

    The traces are most of the work, and each stands alone, so other processes take shares of them.
    """

    def __init__(self, evidence: Evidence, pack: QaPack, lines: dict[str, list[bytes]]) -> None:
        self._evidence, self._pack, self._lines = evidence, pack, lines
        self._items, self._leaks, self._targets = Items(pack), Leaks(pack), EditedTargets(pack)
        self.traces = Traces(evidence, pack)
        self._unclaimed: dict[str, list[bytes]] = {}

    def run(self) -> None:
        own, *others = self._shares()
        with processes.forked([partial(self._in_another_process, share) for share in others]) as results:
            for place, item, lines in self._numbered(self._unclaimed):
                rows = _by_replicate(lines)
                if self._items.see(item, rows):
                    self._leaks.see(item)
                    self._targets.see(item)
                if place in own:
                    self.traces.see(item, rows)
            self._items.finish()
            self._targets.finish()
            self._leaks.finish(len(self._items))
            for share, seen in zip(others, results, strict=True):
                if seen:
                    self.traces.take_in(seen)
                else:  # whatever stopped that process is met again here, where it can be reported
                    self._see_traces(share)

    def _shares(self) -> list[range]:
        """Of the items' places, in order. The first is this process's, and so is the smallest."""
        total = len(self._lines)
        count = min(processes.available(), total // ITEMS_WORTH_A_PROCESS)
        # A witness's log is matched against all the traces at once.
        if count < 2 or not self._pack.traces or self._evidence.traffic:
            return [range(total + 1)]
        first = max(int(total * ((1 + WORK_BESIDE_TRACES) / count - WORK_BESIDE_TRACES)), 0)
        starts = [0, *(first + (total - first) * at // (count - 1) for at in range(count - 1))]
        return list(map(range, starts, [*starts[1:], total + 1]))

    def _numbered(self, unclaimed: dict[str, list[bytes]]) -> Iterator[tuple[int, Item, list[bytes]]]:
        """Each item and its lines. Its place is how many before it have any."""
        unclaimed |= self._lines
        for item in self._pack.items():
            self._evidence.allowance.earn(0)
            yield len(self._lines) - len(unclaimed), item, unclaimed.pop(item.id, [])

    def _in_another_process(self, share: range) -> list[object]:
        self._evidence.run.after_fork()
        self._evidence.allowance = Allowance()
        with self._evidence.allowance.spending():
            self._see_traces(share)
        return self.traces.seen()

    def _see_traces(self, share: range) -> None:
        for place, item, lines in self._numbered({}):
            if place >= share.stop:
                break
            if place in share:
                self.traces.see(item, _by_replicate(lines))

    def findings(self) -> Found:
        strangers = [DECODE(line) for lines in self._unclaimed.values() for line in lines]
        yield from self._items.findings(strangers)
        yield from self._targets.findings()
        yield from self.traces.comparison.findings()
        yield from self.traces.strays({row.trace_ref for row in strangers})
        yield from self._leaks.findings(len(self._items))
        yield from self.traces.reasked()
        yield from self.traces.origins.findings()


def _by_replicate(lines: list[bytes]) -> dict[int, Row]:
    return {row.replicate or 0: row for row in map(DECODE, lines)}
