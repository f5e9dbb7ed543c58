"""Rows to columns, a batch at a time.

A Python statement for each row would cost as much as decoding it, so the loops here run inside
comprehensions, `map` and numpy.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, BinaryIO, NoReturn

import msgspec
import numpy as np

from ts_core.problems import Problem, Refusal
from ts_format.records.base import Stratum
from ts_format.records.row import DEFAULT_PACK, Label, Row
from ts_format.row_rules import MAX_MAGNITUDE, MAX_NAMES
from ts_rows import decoding
from ts_rows.columns import ABSENT, NO_CLUSTER, Columns
from ts_rows.groups import Array, Ints, distinct, total
from ts_rows.ids import Ids

MAX_PACKS = 10_000
MAX_REPLICATE = 2**63 - 1
BATCH_ROWS = 500

NOTHING = msgspec.Raw(b"{}")
DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    "stratum": msgspec.json.Decoder(Stratum),
    "outcome": msgspec.json.Decoder(dict[str, bool | None]),
    "label": msgspec.json.Decoder(dict[str, Label]),
}


class ScannedRow(Row, frozen=True, kw_only=True, gc=False):
    """Strata, outcomes and labels repeat from row to row, so each spelling is decoded only once."""

    stratum: msgspec.Raw = NOTHING  # type: ignore[assignment]
    outcome: msgspec.Raw = NOTHING  # type: ignore[assignment]
    label: msgspec.Raw = NOTHING  # type: ignore[assignment]


def read(file: BinaryIO, path: str) -> dict[str, Columns]:
    """Each pack's columns."""
    builders: dict[str, Builder] = defaultdict(lambda: Builder(path))
    for lines, rows in decoding.batches(file, path, ScannedRow):
        pack_ids = [row.pack_id for row in rows]
        if pack_ids.count(pack_ids[0]) == len(rows):
            builders[pack_ids[0] or DEFAULT_PACK].add(lines, rows)
            continue
        places = defaultdict(list)
        for place, pack_id in enumerate(pack_ids):
            places[pack_id or DEFAULT_PACK].append(place)
        for pack_id, chosen in places.items():
            builders[pack_id].add([lines[place] for place in chosen], [rows[place] for place in chosen])
        if len(builders) > MAX_PACKS:
            message = f"has more than the limit of {MAX_PACKS:,} packs"
            raise Refusal(Problem("too_many_packs", message, path, lines[-1]))
    return {pack_id: builders.pop(pack_id).finish() for pack_id in sorted(builders)}


def no_rows(path: str) -> Columns:
    return Builder(path).finish()


class Codes(dict[Any, int]):
    """Numbers its keys in the order in which they are first looked up."""

    def __missing__(self, key: object) -> int:
        self[key] = code = len(self)
        return code

    def of(self, keys: Iterable[object]) -> Ints:
        return np.fromiter(map(self.__getitem__, keys), np.intp)


class Column:
    """Grows by stretches; the rows between stretches hold `gap`."""

    def __init__(self, dtype: type, gap: float = 0) -> None:
        self.gap: Array = np.array([gap], dtype)
        self.data = bytearray()

    def put(self, start: int, values: Array) -> None:
        self._pad(start)
        self.data += values.astype(self.gap.dtype, copy=False).data

    def finish(self, size: int) -> Array:
        if not self.data:
            return np.broadcast_to(self.gap, size)
        self._pad(size)
        return np.frombuffer(self.data, self.gap.dtype)

    def _pad(self, size: int) -> None:
        self.data += self.gap.tobytes() * (size - len(self.data) // self.gap.itemsize)


class Builder:
    """Collects one pack's rows."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.size = 0
        self.rows: list[ScannedRow] = []
        self.lines: list[int] = []
        self.ids = Ids()
        self.stratum_codes = Codes()
        self.strata: list[Stratum] = []
        self.label_codes = Codes({bytes(NOTHING): 0})
        self.labels: list[dict[str, Label]] = [{}]
        self.label = Column(np.intp)
        self.cluster_codes = Codes({None: 0})
        self.line, self.id_hash = Column(np.intp), Column(np.intp)
        self.replicate, self.stratum, self.cluster = Column(np.intp), Column(np.intp), Column(np.intp)
        self.error, self.confidence = Column(bool), Column(float, np.nan)
        self.named: dict[str, dict[str, Column]] = {"outcome": {}, "score": {}, "cost": {}}

    def add(self, lines: Sequence[int], rows: list[ScannedRow]) -> None:
        self.lines += lines
        self.rows += rows
        if len(self.rows) >= BATCH_ROWS:
            self._flush()

    def _flush(self) -> None:
        rows, start = self.rows, self.size
        self.line.put(start, np.fromiter(self.lines, np.intp))
        ids = [row.item_id for row in rows]
        self.ids.extend(ids)
        self.id_hash.put(start, np.fromiter(map(hash, ids), np.intp))
        if any(replicates := [row.replicate or 0 for row in rows]):
            if (highest := max(replicates)) > MAX_REPLICATE:
                self._refuse("bad_row", f"replicate {highest} is too large", replicates.index(highest))
            self.replicate.put(start, np.fromiter(replicates, np.intp))
        if any(clusters := [row.cluster for row in rows]):
            self.cluster.put(start, self.cluster_codes.of(clusters))
        if any(errors := [row.error is not None for row in rows]):
            self.error.put(start, np.fromiter(errors, bool))
        if (stated := [row.confidence for row in rows]).count(None) < len(rows):
            self.confidence.put(start, np.fromiter(stated, float))

        strata, codes = self._decode_new("stratum", [row.stratum for row in rows], self.stratum_codes)
        self.strata += strata
        self.stratum.put(start, codes)
        if (labels := [row.label for row in rows]) != [NOTHING] * len(rows):
            meanings, codes = self._decode_new("label", labels, self.label_codes)
            self.labels += meanings
            self.label.put(start, codes)
        self._put_named("outcome", *self._decode_new("outcome", [row.outcome for row in rows], Codes()))
        self._put_named("score", [row.score for row in rows], np.arange(len(rows)))
        self._put_named("cost", [row.cost for row in rows], np.arange(len(rows)))
        self.size += len(rows)
        self.rows, self.lines = [], []

    def _decode_new(self, field: str, raw: list[msgspec.Raw], known: Codes) -> tuple[list[Any], Ints]:
        """The meanings of the spellings that were not yet known, and the code of every spelling."""
        # Twice as fast as bytes() on each, and no part of a line holds a line feed.
        spellings = b"\n".join(raw).split(b"\n")
        before = len(known)
        codes = known.of(spellings)
        meanings = []
        for spelling in reversed([*islice(reversed(known), len(known) - before)]):
            try:
                meanings.append(DECODERS[field].decode(spelling))
            except decoding.UNREADABLE as error:
                cause = decoding.cause(error, spelling, field)
                self._refuse("bad_row", cause, spellings.index(spelling))
        return meanings, codes

    def _put_named(self, field: str, objects: list[dict[str, Any]], codes: Ints) -> None:
        """`codes` says which of the objects each row has."""
        columns = self.named[field]
        for name in sorted(set[str]().union(*objects)):
            values = np.fromiter([each.get(name, ABSENT) for each in objects], np.float64)[codes]
            if name not in columns:
                if len(columns) == MAX_NAMES:
                    message = f"the pack has more than the limit of {MAX_NAMES:,} {field} names"
                    self._refuse("too_many_names", message, int((values != ABSENT).argmax()))
                columns[name] = Column(np.float16 if field == "outcome" else float, ABSENT)
            if (huge := (abs(values) > MAX_MAGNITUDE) & (values != ABSENT)).any():
                message = f"{field} {name!r} is beyond the limit of ±{MAX_MAGNITUDE:g}"
                self._refuse("bad_row", message, int(huge.argmax()))
            columns[name].put(self.size, values)

    def _refuse(self, code: str, message: str, place: int) -> NoReturn:
        raise Refusal(Problem(code, message, self.path, self.lines[place]))

    def finish(self) -> Columns:
        if self.rows:
            self._flush()
        size = self.size
        ids, items = self.ids.grouped(self.id_hash.finish(size))
        outcomes, scores, costs = (
            {name: column.finish(size) for name, column in sorted(self.named[field].items())}
            for field in ("outcome", "score", "cost")
        )
        label = self.label.finish(size)
        answered = [any(each.answer is not None for each in labels.values()) for labels in self.labels]
        has_value = np.array(answered)[label]
        for column in (*outcomes.values(), *scores.values()):
            has_value |= np.isfinite(column)
        error = self.error.finish(size)
        replicate_numbers, replicates = distinct(self.replicate.finish(size))
        row_cluster = self.cluster.finish(size) + NO_CLUSTER
        item_cluster = np.full(items.count, NO_CLUSTER)
        np.maximum.at(item_cluster, items.index, row_cluster)
        columns = Columns(
            path=self.path,
            line=self.line.finish(size),
            items=items,
            ids=ids,
            replicates=replicates,
            replicate_numbers=replicate_numbers.tolist(),
            stratum=self.stratum.finish(size),
            strata=self.strata,
            cluster=item_cluster,
            cluster_names=list(self.cluster_codes)[1:],
            outcomes=outcomes,
            scores=scores,
            label=label,
            labels=self.labels,
            confidence=self.confidence.finish(size) if self.confidence.data else None,
            blank=error | ~has_value,
            errors=int(error.sum()),
            cost={name: total(column[column != ABSENT]) for name, column in costs.items()},
        )
        _refuse_repeats(columns)
        _refuse_second_clusters(columns, row_cluster)
        return columns


def _refuse_repeats(columns: Columns) -> None:
    items, replicates = columns.items, columns.replicates
    if items.count == len(items.index):
        return
    slots = distinct(items.index * replicates.count + replicates.index)[1]
    if slots.count == len(items.index):
        return
    first_line = np.full(slots.count, columns.line.max())
    np.minimum.at(first_line, slots.index, columns.line)
    repeats = columns.line != first_line[slots.index]
    row = repeats.argmax()
    message = (
        f"item {columns.ids[items.index[row]]!r} is already on line {first_line[slots.index[row]]}; "
        "a second try at an item needs a `replicate` of its own"
    )
    columns.refuse("repeated_item", message, repeats)


def _refuse_second_clusters(columns: Columns, row_cluster: Ints) -> None:
    if not columns.cluster_names:
        return
    item_cluster = columns.cluster[columns.items.index]
    if (differs := (row_cluster != NO_CLUSTER) & (row_cluster != item_cluster)).any():
        row = differs.argmax()
        item = columns.items.index[row]
        other = ((columns.items.index == item) & (row_cluster == item_cluster)).argmax()
        here, there = (columns.cluster_names[row_cluster[each]] for each in (row, other))
        places = f"{here!r} here and {there!r} on line {columns.line[other]}"
        message = f"item {columns.ids[item]!r} is in cluster {places}"
        columns.refuse("two_clusters", message, differs)
