"""Which rows are shown."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from itertools import chain, repeat
from typing import NamedTuple

from ts_core import cli
from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_format.reader import Run
from ts_format.records.estimates import UNSET
from ts_format.records.row import DEFAULT_PACK, Row
from ts_items import failing, rows, transcripts
from ts_items.records import Transcript

Batches = Iterable[list[Row]]
FIELDS: dict[str, Callable[[Row], str]] = {
    "pack": lambda row: row.pack_id or DEFAULT_PACK,
    "pack_id": lambda row: row.pack_id or DEFAULT_PACK,
    "replicate": lambda row: str(row.replicate or 0),
    "cluster": lambda row: row.cluster or UNSET,
}
WORDS = {"true": True, "false": False, "missing": None, "null": None}
MAX_SUGGESTED = 2000


class Entry(NamedTuple):
    """`faults` is empty for a row that does not fail."""

    row: Row
    faults: list[str]
    transcript: Transcript


def conditions(given: list[str]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for each in given:
        key, equals, value = each.partition("=")
        if not (key and equals):
            cli.misuse(f"--where takes KEY=VALUE, as in language=Hausa or correct=false, not {each!r}")
        found[key].add(value)
    return found


class RowFilter:
    """Refuses a name or a value that no row has, since an empty list would look like good news."""

    def __init__(self, run: Run, items: list[str], where: dict[str, set[str]], only_failed: bool) -> None:
        self.run, self.failing = run, failing.Failing(run)
        self.matched = 0
        self.absent: dict[str, None] = {}
        self._items, self._where, self._only_failed = set(items), where, only_failed
        self._finished = rows.is_finished(run)
        self._read = rows.merged if self._finished else rows.so_far
        self._unseen = {(key, value) for key in where for value in where[key]}

    def batches(self) -> Iterator[list[Row]]:
        tests = {key: _test(key, values) for key, values in self._where.items()}
        unknown = set(self._items)
        for batch in self._read(self.run, self._items or self._texts_needed()):
            if self._items:
                batch = [row for row in batch if row.item_id in self._items]
                unknown -= {row.item_id for row in batch}
            self._unseen = {(k, v) for k, v in self._unseen if not any(map(_test(k, {v}), batch))}
            for test in [*tests.values(), *[self.failing.fails] * self._only_failed]:
                batch = list(filter(test, batch))
            self.matched += len(batch)
            if batch:
                yield batch
        if self._finished and (unknown or self._unseen):
            refuse_any(Problem("no_such_rows", each, str(self.run.path)) for each in self._slips(unknown))
        if self._only_failed and self.failing.undirected and not self.matched:
            raise Refusal(Problem("no_direction", self._no_direction()))

    def remarks(self, sample: int | None) -> Iterator[str]:
        yield from self.absent
        if self._only_failed and self.failing.undirected:
            yield self._no_direction()
        if sample and sample < self.matched:
            yield f"{sample:,} of {self.matched:,} rows"
        if not self._finished:
            yield "the run is not finished; these are its rows so far"
        if not self.matched:
            yield "no row matches"

    def _no_direction(self) -> str:
        names = sorted(self.failing.undirected)
        return f"{failing.NO_DIRECTION.format(', '.join(names))} Or use --where {names[0]}=false."

    def _texts_needed(self) -> set[str]:
        """Values of which a row must spell out one, as only a name can need to."""
        for values in self._where.values():
            if not any(_value(each) is not each or each in (UNSET, DEFAULT_PACK) for each in values):
                return values
        return set()

    def _slips(self, unknown: set[str]) -> Iterator[str]:
        """Reads the rows again, for what they do have."""
        ids: list[str] = []
        texts: dict[str, set[str]] = {key: set() for key in ("pack", *self._where.keys() & FIELDS.keys())}
        measures: set[str] = set()
        for batch in self._read(self.run):
            ids += [row.item_id for row in batch[: MAX_SUGGESTED - len(ids)]]
            for row in batch:
                measures.update(row.outcome, row.score)
                for key, value in row.stratum.items():
                    texts.setdefault(key, set()).add(value)
            for key in texts.keys() & FIELDS.keys():
                texts[key].update(map(FIELDS[key], batch))
        for item in sorted(unknown):
            yield f"has no item {item!r}{suggestion(item, ids)}"
        for key, value in sorted(self._unseen):
            if key in measures and _value(value) is value:
                yield f"{key} is true, false, a number or missing, and not {value!r}"
            elif key not in measures and key not in texts:
                yield f"no row has {key!r}{suggestion(key, [*texts, *measures, *FIELDS])}"
            elif key not in measures and value not in (*texts[key], UNSET):
                yield f"no row has the {key} {value!r}{suggestion(value, sorted(texts[key])[:MAX_SUGGESTED])}"


def _value(text: str) -> object:
    """What the text means for an outcome or a score, or else the text itself."""
    try:
        return WORDS[text.lower()] if text.lower() in WORDS else float(text)
    except ValueError:
        return text


def _test(key: str, texts: set[str]) -> Callable[[Row], bool]:
    values, field = set(map(_value, texts)), FIELDS.get(key)

    def holds(row: Row) -> bool:
        if key in row.stratum:
            return row.stratum[key] in texts
        if key in row.outcome:
            return row.outcome[key] in values
        if key in row.score:
            return row.score[key] in values
        if field:
            return field(row) in texts
        is_blank = row.error is not None or not (row.outcome or row.score)
        return UNSET in texts or (None in values and is_blank)

    return holds


def sample(batches: Batches, size: int, seed: int) -> Batches:
    """By a hash of each row's name, so that neither the order of rows nor a release changes the draw."""

    def lot(numbered: tuple[int, Row]) -> bytes:
        row = numbered[1]
        return sha256(f"{seed}:{row.pack_id}:{row.replicate or 0}:{row.item_id}".encode()).digest()

    drawn = heapq.nsmallest(size, enumerate(chain.from_iterable(batches)), key=lot)
    return [[row for _, row in sorted(drawn)]] if drawn else []


def entries(row_filter: RowFilter, batches: Batches, with_texts: bool) -> Iterator[Entry]:
    for batch in batches:
        found = transcripts.of(row_filter.run, batch) if with_texts else repeat(Transcript())
        for row, transcript in zip(batch, found, strict=False):
            if transcript.absent and len(row_filter.absent) < 3:
                row_filter.absent[transcript.absent] = None
            yield Entry(row, row_filter.failing.in_words(row), transcript)
