"""From one pack's attempts to its rows, in an order that depends on nothing but the rows.

Rows wait in a spool file, and memory holds only their ids and places.
"""

import os
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from io import BytesIO
from itertools import accumulate, groupby
from operator import attrgetter
from typing import IO, TypeVar

import msgspec
from msgspec.structs import force_setattr

from ts_core.problems import Problem, Refusal
from ts_format import layout
from ts_format.attempt_rows import FirstAnswers, trace_name
from ts_format.records.lock import LockedPack
from ts_format.records.row import Expected, Label, Row
from ts_format.records.run import Attempt
from ts_run.attempt import stored_rows
from ts_run.units import FrozenRun, Histories, Unit

NOT_REPORTED = "not reported"
MAX_BYTES_READ_AT_ONCE = 64 << 20
BATCH_BYTES = 256 << 10

# A place in the spool is one integer: offset, length, and in the lowest bits what kind of row it is.
ABSENT, EXPECTED, ERRORED, ANSWERED = range(4)
KIND_MASK, LENGTH_SHIFT, LENGTH_MASK, OFFSET_SHIFT = 3, 2, (1 << 21) - 1, 23


class Named(msgspec.Struct, gc=False):
    item_id: str


IDS = msgspec.json.Decoder(Named)
ITEM_ID = attrgetter("item_id")
R = TypeVar("R", Named, Row, Expected)
LinesAt = Callable[[list[int]], list[bytes]]


class MergedRows:
    """`units` are some or all of one pack's, in the plan's order. `spool` is an empty temporary file.

    With `due`, those items are the pack's, and no others. Without `traces`, the rows name none.
    """

    def __init__(
        self,
        run: FrozenRun,
        units: Histories,
        spool: IO[bytes],
        due: Set[str] | None,
        traces: bool,
    ) -> None:
        self._due, self._planned = due, units[0][0].pack.items if due is None else None
        self._run, self._pack, self._spool = run, units[0][0].pack, spool
        self._traces = traces and not self._pack.private
        self._encode = msgspec.json.Encoder().encode_lines
        self._size = 0
        self._numbers: dict[str, int] = {}
        self._places: dict[int, array[int]] = {}
        self._spans: dict[str, range] = {}
        for replicate, shards in groupby(units, key=lambda pair: pair[0].replicate):
            self._read_replicate(replicate, list(shards))
        spool.flush()
        self.count = self.unreported = 0

    def units_with_gaps(self, units: Sequence[Unit], complete: bool) -> Iterator[Unit]:
        """Those with an error row or an unreported item. Only a `complete` pack shows what none expected."""
        planned = max(len(self._numbers), self._planned or 0)
        for replicate, shards in groupby(units, key=lambda unit: unit.replicate):
            places = self._places[replicate]
            unclaimed = complete and len(places) - places.count(ABSENT) < planned
            gaps = sorted(place >> OFFSET_SHIFT for place in places if ABSENT < place & KIND_MASK < ANSWERED)
            for unit in shards:
                span = self._spans[unit.name]
                if unclaimed or bisect_left(gaps, span.start) < bisect_left(gaps, span.stop):
                    yield unit

    def batches(self) -> Iterator[list[bytes]]:
        """The merged rows' lines. The counts hold once all are taken."""
        planned, known = self._planned, len(self._numbers)
        if planned and known > planned:
            raise self._refusal(f"reported {known:,} different items, but the plan says `items: {planned}`")
        if not known:
            raise self._refusal("wrote no rows in any shard")
        for number in range(1, (planned or 0) - known + 1):
            self._numbers.setdefault(f"(unreported {number})", len(self._numbers))
        ids, lines_at = list(self._numbers), self._reader()
        order = sorted(self._numbers.values(), key=ids.__getitem__)
        step = max(1, BATCH_BYTES * len(ids) * len(self._places) // self._size)
        for replicate, places in self._places.items():
            places.extend([ABSENT] * (len(ids) - len(places)))
            self.count += len(ids)
            for start in range(0, len(order), step):
                lines = lines_at(batch := list(map(places.__getitem__, order[start : start + step])))
                for at in [at for at, place in enumerate(batch) if place & KIND_MASK < ERRORED]:
                    self.unreported += 1
                    lines[at] = self._unreported(ids[order[start + at]], replicate, lines_at)
                yield lines

    def _read_replicate(self, replicate: int, shards: Histories) -> None:
        places = self._places[replicate] = array("Q", [ABSENT]) * len(self._numbers)
        for unit, history in shards:
            start, first, attempts = self._size, FirstAnswers(), history.counted
            for attempt in attempts:
                for chunk in stored_rows.chunks(self._run.path, attempt, layout.ITEMS):
                    rows = self._only_due(stored_rows.ROWS.decode_lines(chunk))
                    if len(attempts) > 1:  # no attempt has an item twice
                        rows = [row for row in rows if first.takes(row.item_id, row.error)]
                    self._take_rows(places, attempt, start, rows)
            for chunk in stored_rows.expected_chunks(self._run.path, attempts):
                self._take_expected(places, chunk)
            self._spans[unit.name] = range(start, self._size)

    def _take_rows(self, places: "array[int]", attempt: Attempt, start: int, rows: list[Row]) -> None:
        """`start` is where this unit's rows begin in the spool."""
        pack_id, replicate, numbers = attempt.pack_id, attempt.replicate, self._numbers
        # The rows were decoded a moment ago and nobody else has them, so they are stamped in place.
        for row in rows:
            force_setattr(row, "pack_id", pack_id)
            force_setattr(row, "replicate", replicate)
            if row.trace_ref is not None:
                force_setattr(row, "trace_ref", self._rebase(attempt, row.trace_ref))
        kept = self._keep(rows, [ANSWERED if row.error is None else ERRORED for row in rows])
        for item_id, place in zip(map(ITEM_ID, rows), kept, strict=True):
            if (number := numbers.setdefault(item_id, known := len(places))) == known:
                places.append(place)
                continue
            kind, offset = places[number] & KIND_MASK, places[number] >> OFFSET_SHIFT
            if kind >= ERRORED and offset < start:
                other = next(name for name, span in self._spans.items() if offset in span)
                raise self._refusal(f"reported {item_id!r} in two shards, {other} and {attempt.unit}")
            places[number] = place

    def _take_expected(self, places: "array[int]", chunk: bytes) -> None:
        # Nearly every expected item arrives, and then nothing but its id is needed.
        with suppress(KeyError):
            ids = list(map(ITEM_ID, self._only_due(IDS.decode_lines(chunk))))
            if all(map(places.__getitem__, list(map(self._numbers.__getitem__, ids)))):
                return
        items = self._only_due(stored_rows.EXPECTED_ITEMS.decode_lines(chunk))
        for item, place in zip(items, self._keep(items, [EXPECTED] * len(items)), strict=True):
            number = self._numbers.setdefault(item.item_id, len(places))
            if number == len(places):
                places.append(ABSENT)
            if places[number] == ABSENT:
                places[number] = place

    def _only_due(self, records: list[R]) -> list[R]:
        return records if (due := self._due) is None else [each for each in records if each.item_id in due]

    def _keep(self, records: Sequence[Row | Expected], kinds: list[int]) -> list[int]:
        """Add records to the spool, and return their places."""
        lines = self._encode(records)
        lengths = list(map(len, BytesIO(lines)))
        offsets = accumulate(lengths, initial=self._size)
        self._size += self._spool.write(lines)
        return [
            at << OFFSET_SHIFT | length << LENGTH_SHIFT | kind
            for at, length, kind in zip(offsets, lengths, kinds, strict=False)
        ]

    def _reader(self) -> LinesAt:
        """From places to their lines. A spool of ordinary size is read at once, to spare a call for each."""
        spool = self._spool.fileno()
        if self._size > MAX_BYTES_READ_AT_ONCE:
            return lambda places: [
                os.pread(spool, it >> LENGTH_SHIFT & LENGTH_MASK, it >> OFFSET_SHIFT) for it in places
            ]
        whole = os.pread(spool, self._size, 0)
        return lambda places: [
            whole[(at := it >> OFFSET_SHIFT) : at + (it >> LENGTH_SHIFT & LENGTH_MASK)] for it in places
        ]

    def _rebase(self, attempt: Attempt, reference: str) -> str | None:
        if not self._traces:
            return None
        name = stored_rows.output_name(attempt, trace_name(reference))
        if not os.path.isfile(path := f"{self._run.path}/{name}"):
            raise Refusal(Problem("missing_trace", "is missing; restore it, since it is evidence", path))
        return name

    def _unreported(self, item_id: str, replicate: int, lines_at: LinesAt) -> bytes:
        number = self._numbers[item_id]
        stratum: dict[str, str] = {}
        cluster, targets = None, dict[str, Label]()
        for places in (self._places[replicate], *self._places.values()):
            if number < len(places) and (place := places[number]) != ABSENT:
                known = stored_rows.ROWS.decode(lines_at([place])[0])
                stratum, cluster = stratum or known.stratum, cluster or known.cluster
                targets = {name: Label(target=each.target) for name, each in known.label.items()} | targets
        row = Row(
            item_id=item_id,
            pack_id=self._pack.id,
            replicate=replicate,
            stratum=stratum,
            cluster=cluster,
            label=targets,
            error=NOT_REPORTED,
        )
        return self._encode([row])

    def _refusal(self, fault: str) -> Refusal:
        return cannot_merge(self._run, self._pack, fault)


def cannot_merge(run: FrozenRun, pack: LockedPack, fault: str) -> Refusal:
    message = f"{pack.id} {fault}; put the pack or the plan right, and freeze into a new directory"
    return Refusal(Problem("cannot_merge", message, str(run.path)))
