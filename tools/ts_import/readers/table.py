"""A table with a row for each attempt at an item, and columns that the options name."""

from collections import defaultdict
from functools import cached_property
from pathlib import Path

from ts_import import cells
from ts_import.collector import Collector, Labels, Observation, Origin, Pack, Unusable, positional_id
from ts_import.sheet import NOT_UTF8, Sheet, is_utf8
from ts_import.summary_rows import Margins, Numbers

TOOL = "CSV"
USUAL_IDS = ("item_id", "id")


def read(path: Path, origin: Origin, collector: Collector) -> None:
    keys = collector.keys
    sheet = Sheet(path, [*keys.labels(), *keys.table_only(), *keys.scores.values()])
    if not keys.outcomes and not keys.scores:
        columns = ", ".join(filter(None, sheet.header))[:300]
        raise Unusable(f"is read as a table, so name a column with --outcome or --score; it has {columns}")
    Table(sheet, origin, collector).read()


class Table:
    def __init__(self, sheet: Sheet, origin: Origin, collector: Collector) -> None:
        self.sheet, self.origin, self.collector, keys = sheet, origin, collector, collector.keys
        self.name = Path(origin.name).stem
        self.outcomes, self.scores, self.costs, self.strata, self.systems = (
            {name: at for name, column in named.items() if (at := sheet.column(column)) is not None}
            for named in (keys.outcomes, keys.scores, keys.costs, keys.strata, keys.systems)
        )
        self.cluster, self.pack, self.replicate, self.confidence = (
            None if column is None else sheet.column(column)
            for column in (keys.cluster, keys.pack, keys.replicate, keys.confidence)
        )
        ids = (sheet.column(column) for column in (USUAL_IDS if keys.id is None else [keys.id]))
        self.id = next((at for at in ids if at is not None), None)
        self.values = self.outcomes | self.scores
        self.yes_or_no = [*(self.systems if self.systems and self.outcomes else self.outcomes).values()]
        scores = self.systems if self.systems and self.scores else self.scores
        self.numeric = [
            at for at in (*scores.values(), *self.costs.values(), self.confidence) if at is not None
        ]
        labels = (*self.strata.values(), self.cluster, self.pack, self.replicate, self.id)
        self.last_needed = max(at for at in (*self.yes_or_no, *self.numeric, *labels) if at is not None)
        self.packs: dict[str, Pack] = {}
        self.replicates: dict[str, int] = {}
        self.spellings: defaultdict[int, dict[str, str]] = defaultdict(dict)
        self.scales: defaultdict[int, dict[bool, str]] = defaultdict(dict)

    def read(self) -> None:
        if self.id is None:
            if self.replicate is not None:
                raise Unusable("has no column item_id or id, so --replicate needs --id")
            self.origin.remarks.append("has no column item_id or id, so each row is an item; see --id")
        margins = Margins(self.id)
        for position, (line, record) in enumerate(self.sheet.records(self.last_needed), 1):
            try:
                outcomes = {at: self.outcome(record, at) for at in self.yes_or_no}
                numbers = {at: self.number(record, at) for at in self.numeric}
                margins.add(line, record, outcomes | numbers)
                self.add(record, position, outcomes, numbers)
            except Unusable as fault:
                # A total under a column of passes is no pass, but it is the row that has to go.
                hint = "; remove the row if it is a summary" * (
                    not fault.line and margins.is_labelled(record)
                )
                raise Unusable(f"{fault}{hint}", line) from None
        margins.finish()

    def add(self, record: list[str], position: int, outcomes: Numbers, numbers: Numbers) -> None:
        labels = Labels(
            positional_id(self.name, position) if self.id is None else self.filled(record, self.id),
            {name: self.category(record, at) for name, at in self.strata.items() if record[at]},
            None if self.cluster is None else self.filled(record, self.cluster),
        )
        replicate = 0
        if self.replicate is not None:
            replicate = self.replicates.setdefault(self.filled(record, self.replicate), len(self.replicates))
        cost = {name: amount for name, at in self.costs.items() if (amount := numbers[at]) is not None}
        confidence = None if self.confidence is None else numbers[self.confidence]
        if confidence is not None and not 0 <= confidence <= 1:
            raise Unusable(f"a confidence is from 0 to 1, or has a % sign, and {confidence:g} is neither")
        read = outcomes | numbers
        for system, columns in self.columns_by_system(record):
            pack = self.pack_of(system)
            if (labels.item_id, replicate) in pack.seen:
                raise Unusable(
                    f"the item {labels.item_id!r} appears twice; name the --pack or --replicate column"
                )
            values = {name: read[at] for name, at in columns.items()}
            self.collector.add(
                pack, Observation(labels, replicate, values, cost, "the cell has no value", confidence)
            )

    def columns_by_system(self, record: list[str]) -> list[tuple[str, dict[str, int]]]:
        if self.systems:
            return [(system, dict.fromkeys(self.values, at)) for system, at in self.systems.items()]
        return [("" if self.pack is None else self.category(record, self.pack), self.values)]

    def pack_of(self, system: str) -> Pack:
        if system not in self.packs:
            self.packs[system] = self.collector.new_pack(
                self.origin, None if system else self.name, system or None
            )
        return self.packs[system]

    def filled(self, record: list[str], at: int) -> str:
        if not record[at]:
            raise self.fault(at, "the cell is empty; fill it in, or remove the row if it is no item")
        if not is_utf8(record[at]):
            raise self.fault(at, f"the cell {NOT_UTF8}")
        return record[at]

    def category(self, record: list[str], at: int) -> str:
        """A slip of the shift key must not split a system or a stratum in two."""
        cell = self.filled(record, at)
        if (first := self.spellings[at].setdefault(cell.casefold(), cell)) != cell:
            raise self.fault(at, f"{cell!r} and {first!r} differ only in letter case; spell it one way")
        return cell

    def outcome(self, record: list[str], at: int) -> float | None:
        try:
            return cells.outcome(record[at])
        except Unusable as fault:
            raise self.fault(at, str(fault)) from None

    def number(self, record: list[str], at: int) -> float | None:
        cell = record[at]
        try:
            number = cells.number(cell, self.decimal_mark)
        except Unusable as fault:
            raise self.fault(at, str(fault)) from None
        # Beside 85%, 0.4 is a share, but 40 has most likely lost its sign.
        if number is not None and ((percent := cell.endswith("%")) or abs(number) > 1):
            scales = self.scales[at]
            scales[percent] = cell
            if len(scales) > 1:
                message = f"{scales[True]!r} has a % sign and {scales[False]!r} has none; write both one way"
                raise self.fault(at, message)
        return number

    def fault(self, at: int, message: str) -> Unusable:
        return Unusable(f"{self.sheet.header[at]}: {message}")

    def decimal_mark(self, cell: str) -> str:
        if given := self.collector.keys.decimal:
            return given
        if len(self.marks_shown) == 1:
            return next(iter(self.marks_shown))
        # Spreadsheets that write 1.234 for a thousand and more separate cells with semicolons.
        if not self.marks_shown and "." in cell and self.sheet.separator != ";":
            return "."
        choices = " or ".join(f"{value:g}" for value in sorted(cells.readings(cell).values()))
        raise Unusable(f"{cell!r} could be {choices}; say which with --decimal point or --decimal comma")

    @cached_property
    def marks_shown(self) -> set[str]:
        """The decimal marks of the numbers that have only one reading."""
        marks: set[str] = set()
        for _, record in self.sheet.records(self.last_needed):
            for at in self.numeric:
                if not record[at].isdigit() and len(found := cells.readings(record[at])) == 1:
                    marks |= found.keys()
        return marks
