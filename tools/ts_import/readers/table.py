"""A table with a row for each attempt at an item, and columns that the options name."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, compress
from operator import not_
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

import ts_tables
from ts_core.problems import Refusal
from ts_format.records.row import Label
from ts_format.row_rules import Spellings
from ts_import import cells, classes
from ts_import.collector import Collector, Origin, Pack, id_prefix
from ts_import.keys import TEXT_PARTS
from ts_import.observations import Block
from ts_import.source_file import SourceFile, Unusable
from ts_import.summary_rows import SummaryRows, has_digit
from ts_tables.table import listed

T = TypeVar("T")

USUAL_IDS = ("item_id", "id")


def read(file: SourceFile, collector: Collector) -> None:
    keys = collector.keys
    wanted = [*keys.labels(), *keys.table_only(), *keys.scores.values()]
    table = ts_tables.read(file.path, wanted, header=keys.header, part=keys.part, name=file.name)
    if not keys.value_columns():
        if table.format.startswith("JSON") and "item_id" in table.columns:
            raise Unusable("holds rows already; give it to ts-estimate, or name its --outcome or --score")
        raise Unusable(
            "is no log of Inspect, lm-eval or promptfoo, so name a column with --outcome or --score; "
            f"it has {listed(table.columns)}"
        )
    collector.read(file, table.format, lambda origin: TableReader(table, origin, collector).read())


class TableReader:
    """Works on a batch of one column at a time, and parses each distinct cell of it once."""

    def __init__(self, table: ts_tables.Table, origin: Origin, collector: Collector) -> None:
        self.table, self.origin, self.collector = table, origin, collector
        self.keys = keys = collector.keys
        origin.is_table = True
        self.name = Path(origin.name.removesuffix(".gz")).stem
        self.id = keys.id or next(filter(table.has, USUAL_IDS), None)
        self.label = self.id or next(filter(None, table.columns), "")
        """The column by which a reader would tell a total from an item."""
        self.yes_or_no = [*((keys.systems or keys.outcomes) if keys.outcomes else {}).values()]
        self.scored = [*((keys.systems or keys.scores) if keys.scores else {}).values()]
        self.numeric = [*self.scored, *keys.costs.values(), *filter(None, [keys.confidence])]
        self.texts = keys.text_columns
        if keys.texts and not self.texts:
            self.texts = {part: part for part in TEXT_PARTS if table.has(part)}
        self.packs: dict[str, Pack] = {}
        self.replicates: dict[str, int] = {}
        self.spellings: defaultdict[str, Spellings] = defaultdict(Spellings)
        self.categories: defaultdict[str, dict[str, str | None]] = defaultdict(lambda: {"": None})
        self.numbers_in = {
            name: cells.NumberColumn(partial(self.decimal_mark, name)) for name in self.numeric
        }
        self.marks_shown: set[str] = set()
        self.looked_ahead = False
        self.relied_on: dict[str, Refusal] = {}
        """For a decimal mark that settled a cell, what to say should it turn out not to be the only one."""
        self.summaries = SummaryRows(
            keys.lines_of(origin.name, "--summary"), keys.lines_of(origin.name, "--item")
        )
        self.classes = {
            name: classes.Classes(table, target, self.summaries.left_out)
            for name, (target, _) in keys.classes.items()
        }
        self.rows_read = 0
        # The batch in hand.
        self.lines: Sequence[int] = []
        self.cells: dict[str, list[str]] = {}

    def read(self) -> None:
        if self.id is None:
            if self.keys.replicate is not None:
                raise Unusable("has no column item_id or id, so --replicate needs --id")
            self.origin.remarks.append("has no column item_id or id, so each row is an item; see --id")
        if self.keys.texts and not self.texts:
            raise Unusable(
                "has no column prompt, reply or target; name them with --prompt, --reply or --target"
            )
        for batch in self.batches():
            self.lines, self.cells = batch
            self.add_batch()
        if found := self.summaries.find():
            raise Refusal(*(self.table.problem(line, message, "summary_row") for line, message in found))
        self.origin.summary_rows = sorted(self.summaries.left_out)

    def batches(self) -> Iterator[tuple[Sequence[int], dict[str, list[str]]]]:
        named = [*self.keys.labels(), *self.keys.table_only(), *self.numeric, *self.texts.values()]
        columns = list(dict.fromkeys([*named, *filter(None, [self.id])]))
        # The first column only serves to notice totals, so whatever it holds is no fault.
        extra = [self.label] if self.label and self.label not in columns else []
        for lines, found in self.table.batches(columns, unchecked=extra, skip=self.summaries.left_out):
            yield lines, dict(zip([*columns, *extra], found, strict=True))

    def add_batch(self) -> None:
        keys, size = self.keys, len(self.lines)
        outcomes = {column: self.outcomes(column) for column in self.yes_or_no}
        labels = {name: self.labels(name) for name in keys.classes}
        right = {name: classes.right(column) for name, column in labels.items()}
        self.note_marks(map(self.cells.__getitem__, self.numeric))
        numbers = {column: self.numbers(column) for column in self.numeric}
        self.refuse_out_of_range(numbers)
        if self.id is None:
            prefix = id_prefix(self.name)
            item_ids = [f"{prefix}{self.rows_read + at + 1}" for at in range(size)]
        else:
            item_ids = self.filled(self.id)
        self.rows_read += size
        replicates = [0] * size
        if keys.replicate is not None:
            for cell in dict.fromkeys(attempts := self.filled(keys.replicate)):
                self.replicates.setdefault(cell, len(self.replicates))
            replicates = list(map(self.replicates.__getitem__, attempts))
        packs = (
            [self.pack_of(next(iter(keys.systems), "")).number] * size
            if keys.pack is None
            else self.pack_numbers(keys.pack)
        )
        strata = {name: self.category(column) for name, column in keys.strata.items()}
        self.summaries.add(
            self.lines,
            self.cells.get(self.label, item_ids),
            (packs, replicates),
            [*outcomes.values(), *numbers.values(), *right.values()],
            list(strata.values()),
        )
        values = keys.value_columns()
        block = Block(
            packs=packs,
            item_ids=item_ids,
            replicates=replicates,
            strata=strata,
            clusters=None if keys.cluster is None else self.filled(keys.cluster),
            outcomes={name: outcomes[column] for name, column in keys.outcomes.items()} | right,
            scores={name: numbers[column] for name, column in keys.scores.items()},
            costs={name: numbers[column] for name, column in keys.costs.items()},
            confidences=None if keys.confidence is None else numbers[keys.confidence],
            said={part: [cell or None for cell in self.cells[column]] for part, column in self.texts.items()},
            absent={name: list(map(not_, self.cells[values[name]])) for name in keys.optional},
            labels=labels,
        )
        if keys.systems:
            block = self.widened(block, outcomes, numbers)
        self.note_in_packs(block)
        self.collector.add_block(block)

    def widened(
        self,
        block: Block,
        outcomes: Mapping[str, list[bool | None]],
        numbers: Mapping[str, list[float | None]],
    ) -> Block:
        """Each row becomes one for each system."""
        systems = self.keys.systems

        def each(columns: list[list[T]]) -> list[T]:
            return list(chain.from_iterable(zip(*columns, strict=True)))

        def same(column: list[T]) -> list[T]:
            return each([column] * len(systems))

        return Block(
            packs=[self.pack_of(system).number for system in systems] * len(block.packs),
            item_ids=same(block.item_ids),
            replicates=same(block.replicates),
            strata={name: same(column) for name, column in block.strata.items()},
            clusters=block.clusters and same(block.clusters),
            outcomes={
                name: each([outcomes[column] for column in systems.values()]) for name in block.outcomes
            },
            scores={name: each([numbers[column] for column in systems.values()]) for name in block.scores},
            costs={},
            confidences=None,
            said={part: same(column) for part, column in block.said.items()},
        )

    def note_in_packs(self, block: Block) -> None:
        packs = self.collector.packs
        if len(set(block.packs)) == len(set(block.replicates)) == 1 and are_new(
            block.item_ids, seen := packs[block.packs[0]].seen[block.replicates[0]]
        ):
            seen.update(block.item_ids)
        else:
            for at, item_id in enumerate(block.item_ids):
                if item_id in (seen := packs[block.packs[at]].seen[block.replicates[at]]):
                    message = f"the item {item_id!r} appears twice; name the --pack or --replicate column"
                    raise Refusal(
                        self.table.problem(self.lines[at // (len(self.keys.systems) or 1)], message)
                    )
                seen.add(item_id)
        for number, count in Counter(compress(block.packs, block.incomplete())).items():
            packs[number].incomplete_rows += count

    def pack_of(self, system: str) -> Pack:
        if system not in self.packs:
            pack = self.collector.new_pack(self.origin, None if system else self.name, system or None)
            pack.names = dict.fromkeys(self.keys.value_columns())
            self.packs[system] = pack
        return self.packs[system]

    def pack_numbers(self, column: str) -> list[int]:
        self.category(column)
        numbers = {system: self.pack_of(system).number for system in dict.fromkeys(self.filled(column))}
        return list(map(numbers.__getitem__, self.cells[column]))

    def filled(self, column: str) -> list[str]:
        if "" in self.cells[column]:
            raise self.fault(column, "", "the cell is empty; fill it in", may_be_summary=True)
        return self.composed(column)

    def composed(self, column: str) -> list[str]:
        """An accent may be stored with its letter or after it, and nobody can see which."""
        if not "".join(self.cells[column]).isascii():
            self.cells[column] = [normalize("NFC", cell) for cell in self.cells[column]]
        return self.cells[column]

    def category(self, column: str) -> list[str | None]:
        """A slip of the shift key must not split a system or a stratum in two."""
        known, found = self.categories[column], self.composed(column)
        if not known.keys() >= set(found):
            for line, cell in zip(self.lines, found, strict=True):
                if cell not in known:
                    if clash := self.spellings[column].clash(cell, self.table.place(line)):
                        raise self.fault(column, cell, clash)
                    known[cell] = cell
        return list(map(known.__getitem__, found))

    def labels(self, name: str) -> list[Label | None]:
        target, answer = self.keys.classes[name]
        targets = self.cells[target] if name in self.keys.optional else self.filled(target)
        return self.classes[name].labels(targets, self.cells[answer])

    def outcomes(self, column: str) -> list[bool | None]:
        try:
            return cells.outcomes(self.cells[column])
        except cells.BadCell as bad:
            raise self.fault(column, bad.cell, str(bad), may_be_summary=has_digit(bad.cell)) from None

    def numbers(self, column: str) -> list[float | None]:
        try:
            return self.numbers_in[column].read(self.cells[column])
        except cells.BadCell as bad:
            raise self.fault(column, bad.cell, str(bad)) from None

    def refuse_out_of_range(self, numbers: Mapping[str, list[float | None]]) -> None:
        names = {column: name for name, column in self.keys.scores.items()}
        for column, values in numbers.items():
            name = next(iter(self.keys.scores)) if self.keys.systems else names.get(column, "")
            known = [value for value in values if value is not None]
            for value in (min(known), max(known)) if known else ():
                fault = self.collector.out_of_range(name, value)
                if column == self.keys.confidence and not 0 <= value <= 1:
                    fault = f"a confidence is from 0 to 1, or has a % sign, and {value:g} is neither"
                if fault:
                    raise self.fault(
                        column, self.cells[column][values.index(value)], fault, may_be_summary=True
                    )

    def fault(self, column: str, cell: str, message: str, *, may_be_summary: bool = False) -> Refusal:
        """At the first row of the batch that has this cell."""
        line = self.lines[self.cells[column].index(cell)]
        hint = f"; if the row is a total or a note, leave it out with --summary {line}" * may_be_summary
        return Refusal(self.table.problem(line, f"{column}: {message}{hint}"))

    def decimal_mark(self, column: str, cell: str) -> str | None:
        """For a cell such as 1,234, which has two readings. The file's other numbers may show which."""
        if self.keys.decimal:
            return self.keys.decimal
        if self.table.format != "CSV" and "." in cell:
            # The point is the format's own, unless numbers have been typed as text with decimal commas.
            mark = None if "," in self.marks_shown else "."
        else:
            if not self.marks_shown and not self.looked_ahead:
                self.looked_ahead = True
                for _, columns in self.table.batches(self.numeric, skip=self.summaries.left_out):
                    if self.note_marks(columns):
                        break
            # Spreadsheets that write 1.234 for a thousand and more separate cells with semicolons.
            marks = self.marks_shown or ({"."} if "." in cell and not self.table.decimal_comma else set())
            mark = min(marks) if len(marks) == 1 else None
        if mark and mark not in self.relied_on:
            self.relied_on[mark] = self.fault(column, cell, cells.two_readings(cell))
        return mark

    def note_marks(self, columns: Iterable[list[str]]) -> set[str]:
        """A later row that shows the other mark puts what has been read with one in doubt."""
        for column in columns:
            if any(map("".join(column).__contains__, {".", ","} - self.marks_shown)):
                self.marks_shown |= cells.marks_shown(column)
        for mark, doubt in self.relied_on.items():
            if self.marks_shown - {mark}:
                raise doubt
        return self.marks_shown


def are_new(item_ids: list[str], seen: set[str]) -> bool:
    distinct = set(item_ids)
    return len(distinct) == len(item_ids) and seen.isdisjoint(distinct)
