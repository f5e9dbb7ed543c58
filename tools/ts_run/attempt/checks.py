"""Checks on what a pack reports. They run while it writes, so that a faulty pack stops spending at once."""

import codecs
import math
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from ts_core.secrets import BLANK
from ts_format import layout
from ts_format.attempt_rows import trace_name
from ts_format.records.row import MAX_LINE_BYTES, Expected, Row
from ts_format.rowfile import CHUNK_BYTES
from ts_run.attempt.copier import AttemptFault, bad_output, check_distinct
from ts_run.attempt.declared import BadRow, Declared, PackSpellings
from ts_run.units import Unit

T = TypeVar("T")
JSON_SPACE = b" \t\r"
STAMP_BYTES = 256
"""Room in a line for what the merge adds."""


class Lines(Generic[T]):
    """Decodes a JSON Lines file as its bytes arrive. At a bad line it keeps the fault, and stops."""

    def __init__(self, name: str, record: type[T], take: Callable[[T, bytes], None]) -> None:
        self._name, self._take = name, take
        self._decode = msgspec.json.Decoder(record).decode
        self._unfinished = b""
        self.number = 0
        self.blanked = False
        """Whether a secret was taken out of this file, so that a blank in it is not the pack's own text."""
        self.fault: AttemptFault | None = None

    def feed(self, data: bytes) -> None:
        if self.fault:
            return
        *lines, self._unfinished = (self._unfinished + data).split(b"\n")
        if len(self._unfinished) > MAX_LINE_BYTES:
            lines.append(self._unfinished)
        self._read(lines)

    def feed_file(self, path: Path) -> None:
        with path.open("rb") as file:
            while not self.fault and (data := file.read(CHUNK_BYTES)):
                self.feed(data)

    def end(self) -> None:
        """Take a last line that has no line feed. Only a pack that succeeded can have meant it."""
        if self._unfinished and not self.fault:
            self._read([self._unfinished], "the last line is cut short or malformed: ")

    def _read(self, lines: list[bytes], preface: str = "") -> None:
        if lines and not self.number:
            lines[0] = lines[0].removeprefix(codecs.BOM_UTF8)
        decode, take = self._decode, self._take
        try:
            for line in lines:
                self.number += 1
                if len(line) > MAX_LINE_BYTES:
                    raise BadRow(f"the line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
                if self.blanked and BLANK in line:
                    _check_blanks(decode(line))
                if line.strip(JSON_SPACE):
                    take(decode(line), line)
        except (BadRow, msgspec.ValidationError) as error:
            self.fault = bad_output(f"{self._name}:{self.number}", str(error)[:500])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            self.fault = bad_output(f"{self._name}:{self.number}", preface + _why_not_json(line, error))


def _check_blanks(record: Any) -> None:
    """A changed id would not pair with other runs, and a changed name or value would be another figure."""
    for field, value in msgspec.structs.asdict(record).items():
        if field not in ("error", "trace_ref") and BLANK in msgspec.json.encode(value):
            raise BadRow(f"`{field}` holds the value of a secret, and blanking it would change the results")


def _why_not_json(data: bytes, error: Exception) -> str:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return "the bytes are not UTF-8"
    if "NaN" in text or "Infinity" in text:
        return f"{error}; NaN and Infinity are not JSON: write null for a missing value"
    if "truncated" in str(error) and text.rstrip().endswith(("{", "[", ",")):
        return f"{error}; JSON Lines has one whole object on each line, without indenting"
    return str(error)


class ReportedRows:
    """An attempt's items.jsonl."""

    def __init__(self, unit: Unit, declared: Declared) -> None:
        self._unit, self._declared = unit, declared
        self._most = unit.pack.items or math.inf
        self.lines = Lines(layout.ITEMS, Row, self._take)
        self.ids: set[str] = set()
        self.errors = 0
        self.cost: dict[str, float] = {}
        self.traces: dict[str, int] = {}

    def _take(self, row: Row, line: bytes) -> None:
        unit = self._unit
        if row.item_id in self.ids:
            raise BadRow(f"item_id {row.item_id!r} appears twice")
        if len(self.ids) >= self._most:
            raise BadRow(f"there are more rows than the plan's `items: {self._most}`")
        if row.replicate is not None and row.replicate != unit.replicate:
            raise BadRow(f"`replicate` is {row.replicate}, but this is replicate {unit.replicate}")
        if row.pack_id is not None and row.pack_id != unit.pack.id:
            raise BadRow(f"`pack_id` is {row.pack_id!r}, but the plan calls this pack {unit.pack.id!r}")
        if len(line) > MAX_LINE_BYTES // 8 and len(msgspec.json.encode(row)) > MAX_LINE_BYTES - STAMP_BYTES:
            raise BadRow(f"once merged, the line would be longer than the limit of {MAX_LINE_BYTES:,} bytes")
        # It could mean either, and an answer taken for an error would be asked for again.
        if row.error == "" and any(it is not None for it in (*row.outcome.values(), *row.score.values())):
            raise BadRow("`error` is empty, beside values; leave it out, or say what went wrong")
        self._declared.check_row(row)
        for name, amount in row.cost.items():
            self.cost[name] = self.cost.get(name, 0.0) + amount
        if row.trace_ref is not None:
            self.traces.setdefault(trace_name(row.trace_ref), self.lines.number)
        self.errors += row.error is not None
        self.ids.add(row.item_id)


class ExpectedItems:
    """An attempt's expected.jsonl."""

    def __init__(self, unit: Unit, declared: Declared) -> None:
        self._declared, self._most = declared, unit.pack.items or math.inf
        self.lines = Lines(layout.EXPECTED, Expected, self._take)
        self.count = 0

    def _take(self, item: Expected, line: bytes) -> None:
        if self.count >= self._most:
            raise BadRow(f"it lists more items than the plan's `items: {self._most}`")
        self._declared.check_stratum(item.stratum)
        if item.label:
            if any(label.answer is not None for label in item.label.values()):
                raise BadRow("a label has an `answer`; here it gives only its `target`")
            self._declared.check_labels(item.label)
        self.count += 1


class Output:
    """Everything that one attempt reported.

    `resumed` says that earlier attempts' rows stand too, and `in_part` that the pack was given a `part`.
    """

    def __init__(
        self, unit: Unit, attempt: int, spellings: PackSpellings, resumed: bool = False, in_part: bool = False
    ) -> None:
        self._unit, self._resumed, self._in_part = unit, resumed, in_part
        self._declared = partial(Declared, unit.pack, spellings, layout.attempt_folder(unit.name, attempt))
        self.rows, self.expected = ReportedRows(unit, self._declared()), ExpectedItems(unit, self._declared())

    def restart(self, name: str) -> None:
        if name == layout.ITEMS:
            # It and its Lines refer to each other, so a million ids would otherwise wait for the collector.
            self.rows.ids.clear()
            self.rows = ReportedRows(self._unit, self._declared())
        elif name == layout.EXPECTED:
            self.expected = ExpectedItems(self._unit, self._declared())

    def lines(self, name: str) -> Lines[Row] | Lines[Expected] | None:
        if self._unit.pack.emits_items and name in (layout.ITEMS, layout.EXPECTED):
            return self.rows.lines if name == layout.ITEMS else self.expected.lines
        return None

    def reread(self, folder: Path, blanked: Collection[str] = ()) -> None:
        for name in (layout.ITEMS, layout.EXPECTED):
            self.restart(name)
            if (lines := self.lines(name)) and (folder / name).is_file():
                lines.blanked = name in blanked
                lines.feed_file(folder / name)

    def faults(self, folder: Path, names: set[str], complete: bool) -> Iterator[AttemptFault]:
        """`names` are the files in `folder`. An output that is not `complete` may lack its end."""
        for lines in (self.rows.lines, self.expected.lines):
            if complete:
                lines.end()
            if lines.fault:
                yield lines.fault
        for name, number in self.rows.traces.items():
            if name not in names:
                yield bad_output(f"{layout.ITEMS}:{number}", f"trace_ref {name!r} is not a file in /output")
        try:
            check_distinct(names)
            if complete and not self._unit.pack.emits_items:
                read_result(folder / layout.RESULT, self._unit)
        except AttemptFault as fault:
            yield fault
        if complete and self._in_part and layout.EXPECTED not in names:
            yield bad_output(layout.EXPECTED, "the pack was given a `part`, and did not list its items")
        if complete and self._unit.pack.emits_items and not self.rows.ids and not self._may_be_empty(names):
            others = sorted(names - {layout.ITEMS, layout.EXPECTED})
            instead = f"; it wrote {', '.join(others[:3])}{' and more' * (len(others) > 3)}" if others else ""
            yield bad_output(layout.ITEMS, f"the pack wrote no rows{instead}")

    def _may_be_empty(self, names: set[str]) -> bool:
        none_due = not self.expected.count or self._in_part
        nothing_to_do = none_due and bool(names & {layout.ITEMS, layout.EXPECTED})
        return self._resumed or (self._unit.shard is not None and nothing_to_do)


def read_result(path: Path, unit: Unit) -> dict[str, float]:
    """A summary-only pack's figures."""
    if not path.is_file():
        raise bad_output(
            layout.RESULT, "the pack did not write it, and its manifest says `emits_items: false`"
        )
    if path.stat().st_size > MAX_LINE_BYTES:
        raise bad_output(layout.RESULT, f"it is larger than the limit of {MAX_LINE_BYTES:,} bytes")
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        found = msgspec.json.decode(data, type=dict[str, object])
        if not found:
            raise BadRow("it holds no figures")
        declared, values = Declared(unit.pack, PackSpellings(), unit.name), {}
        for name, value in found.items():
            if not name or isinstance(value, bool) or not isinstance(value, int | float):
                raise BadRow(f"{name!r} is not a named number; write a flat object of names and numbers")
            values[name] = float(value)
            declared.check_number(name, values[name])
    except (BadRow, msgspec.ValidationError, OverflowError) as error:
        raise bad_output(layout.RESULT, str(error)[:500]) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise bad_output(layout.RESULT, _why_not_json(data, error)) from None
    return values
