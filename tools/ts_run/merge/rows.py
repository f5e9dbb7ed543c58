"""From one pack's attempts to its rows, in an order that depends on nothing but the rows.

Rows wait in a spool file, and memory holds only their ids and places.
"""

import os
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import suppress
from itertools import accumulate, groupby
from typing import IO, TypeVar

import msgspec
from msgspec.structs import force_setattr

from ts_core.problems import Problem, Refusal
from ts_format import layout
from ts_format.records.lock import LockedPack
from ts_format.records.row import Expected, Label, Row
from ts_format.records.run import Attempt
from ts_run.attempt import stored_rows
from ts_run.attempt.checks import trace_name
from ts_run.units import FrozenRun, History, Unit

NOT_REPORTED = "not reported"
MAX_BYTES_READ_AT_ONCE = 64 << 20

# A place in the spool is one integer: offset, length, and in the lowest bits what kind of row it is.
ABSENT, EXPECTED, ERRORED, ANSWERED = range(4)
KIND_MASK, LENGTH_SHIFT, LENGTH_MASK, OFFSET_SHIFT = 3, 2, (1 << 21) - 1, 23


class Named(msgspec.Struct, gc=False):
    item_id: str


IDS = msgspec.json.Decoder(Named)
R = TypeVar("R", Named, Row, Expected)


class MergedRows:
    """`units` are some or all of one pack's, in the plan's order. `spool` is an empty temporary file.

    With `due`, those items are the pack's, and no others. Without `traces`, the rows name none.
    """

    def __init__(
        self,
        run: FrozenRun,
        units: Sequence[tuple[Unit, History]],
        spool: IO[bytes],
        due: Set[str] | None,
        traces: bool,
    ) -> None:
        self._due, self._planned = due, units[0][0].pack.items if due is None else None
        self._run, self._pack, self._spool = run, units[0][0].pack, spool
        self._traces = traces and not self._pack.private
        self._encode = msgspec.json.Encoder().encode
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

    def lines(self) -> Iterator[bytes]:
        """The merged rows. The counts hold once all are taken."""
        planned, known = self._planned, len(self._numbers)
        if planned and known > planned:
            raise self._refusal(f"reported {known:,} different items, but the plan says `items: {planned}`")
        if not known:
            raise self._refusal("wrote no rows in any shard")
        for number in range(1, (planned or 0) - known + 1):
            self._numbers.setdefault(f"(unreported {number})", len(self._numbers))
        ids, line_at, numbers = sorted(self._numbers), self._reader(), self._numbers
        for replicate, places in self._places.items():
            places.extend([ABSENT] * (len(ids) - len(places)))
            self.count += len(ids)
            for item_id in ids:
                place = places[numbers[item_id]]
                if place & KIND_MASK >= ERRORED:
                    yield line_at(place)
                else:
                    self.unreported += 1
                    yield self._unreported(item_id, replicate, line_at)

    def _read_replicate(self, replicate: int, shards: list[tuple[Unit, History]]) -> None:
        places = self._places[replicate] = array("Q", [ABSENT]) * len(self._numbers)
        for unit, history in shards:
            start = self._size
            for attempt in history.counted:
                for chunk in stored_rows.chunks(self._run.path, attempt, layout.ITEMS):
                    self._take_rows(places, attempt, start, stored_rows.ROWS.decode_lines(chunk))
            for chunk in stored_rows.expected_chunks(self._run.path, history.counted):
                self._take_expected(places, chunk)
            self._spans[unit.name] = range(start, self._size)

    def _take_rows(self, places: "array[int]", attempt: Attempt, start: int, rows: list[Row]) -> None:
        """`start` is where this unit's rows begin in the spool."""
        pack_id, replicate, numbers = attempt.pack_id, attempt.replicate, self._numbers
        rows = self._only_due(rows)
        # The rows were decoded a moment ago and nobody else has them, so they are stamped in place.
        for row in rows:
            force_setattr(row, "pack_id", pack_id)
            force_setattr(row, "replicate", replicate)
            if row.trace_ref is not None:
                force_setattr(row, "trace_ref", self._rebase(attempt, row.trace_ref))
        for row, place in zip(rows, self._keep(rows), strict=True):
            place |= ANSWERED if row.error is None else ERRORED
            known = len(places)
            if (number := numbers.setdefault(row.item_id, known)) == known:
                places.append(place)
                continue
            kind, offset = places[number] & KIND_MASK, places[number] >> OFFSET_SHIFT
            if kind >= ERRORED and offset < start:
                other = next(name for name, span in self._spans.items() if offset in span)
                raise self._refusal(f"reported {row.item_id!r} in two shards, {other} and {attempt.unit}")
            if kind != ANSWERED:
                places[number] = place

    def _take_expected(self, places: "array[int]", chunk: bytes) -> None:
        # Nearly every expected item arrives, and then nothing but its id is needed.
        with suppress(KeyError):
            named = self._only_due(IDS.decode_lines(chunk))
            if ABSENT not in [places[self._numbers[item.item_id]] for item in named]:
                return
        items = self._only_due(stored_rows.EXPECTED_ITEMS.decode_lines(chunk))
        for item, place in zip(items, self._keep(items), strict=True):
            number = self._numbers.setdefault(item.item_id, len(places))
            if number == len(places):
                places.append(ABSENT)
            if places[number] == ABSENT:
                places[number] = place | EXPECTED

    def _only_due(self, records: list[R]) -> list[R]:
        return records if (due := self._due) is None else [each for each in records if each.item_id in due]

    def _keep(self, records: Sequence[Row | Expected]) -> list[int]:
        """Add records to the spool, and return their places, as yet without a kind."""
        lines = list(map(self._encode, records))
        lengths = [len(line) + 1 for line in lines]
        offsets = accumulate(lengths, initial=self._size)
        self._size += self._spool.write(b"\n".join([*lines, b""]))
        return [
            at << OFFSET_SHIFT | length << LENGTH_SHIFT for at, length in zip(offsets, lengths, strict=False)
        ]

    def _reader(self) -> Callable[[int], bytes]:
        """From a place to its line. A spool of ordinary size is read at once, to spare a call for each."""
        spool = self._spool.fileno()
        if self._size > MAX_BYTES_READ_AT_ONCE:
            return lambda place: os.pread(spool, place >> LENGTH_SHIFT & LENGTH_MASK, place >> OFFSET_SHIFT)
        whole = os.pread(spool, self._size, 0)
        return lambda place: whole[(at := place >> OFFSET_SHIFT) : at + (place >> LENGTH_SHIFT & LENGTH_MASK)]

    def _rebase(self, attempt: Attempt, reference: str) -> str | None:
        if not self._traces:
            return None
        name = stored_rows.output_name(attempt, trace_name(reference))
        if not os.path.isfile(path := f"{self._run.path}/{name}"):
            raise Refusal(Problem("missing_trace", "is missing; restore it, since it is evidence", path))
        return name

    def _unreported(self, item_id: str, replicate: int, line_at: Callable[[int], bytes]) -> bytes:
        number = self._numbers[item_id]
        stratum: dict[str, str] = {}
        cluster, targets = None, dict[str, Label]()
        for places in (self._places[replicate], *self._places.values()):
            if number < len(places) and (place := places[number]) != ABSENT:
                known = stored_rows.ROWS.decode(line_at(place))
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
        return self._encode(row) + b"\n"

    def _refusal(self, fault: str) -> Refusal:
        return cannot_merge(self._run, self._pack, fault)


def cannot_merge(run: FrozenRun, pack: LockedPack, fault: str) -> Refusal:
    message = f"{pack.id} {fault}; put the pack or the plan right, and freeze into a new directory"
    return Refusal(Problem("cannot_merge", message, str(run.path)))
