"""Rows of totals and closing notes, which look like items and would change the figures."""

import re
from collections import defaultdict
from typing import NamedTuple

from ts_import.collector import Unusable

SUMMARY_WORDS = (
    "totals?|subtotal|sum|average|avg|mean|median|overall|accuracy|rate|count|std|stdev"
    "|summe|gesamt|gesamtergebnis|ergebnis|mittelwert|durchschnitt"
    "|somme|moyenne|suma|promedio|totale|totaal|gemiddelde"
)
SUMMARY_LABEL = re.compile(rf"(?:\w+ )?(?:{SUMMARY_WORDS})(?: [^\W\d]+)?(?: ?\(.*\))?[ .:%]*", re.IGNORECASE)
DECIMALS = re.compile(r"[.,]([0-9]*)\W*$")
USUAL_ROWS = 100
"""This many rows at the top show what an item looks like."""

Numbers = dict[int, float | None]


class Entry(NamedTuple):
    line: int
    cells: list[str]
    numbers: Numbers

    def has_value(self) -> bool:
        return any(number is not None for number in self.numbers.values())


class Margins:
    """An item may be called "sum", or happen to equal the mean, so one sign alone is seldom enough."""

    def __init__(self, id_column: int | None) -> None:
        self.id_column = id_column
        self.top: list[Entry] = []
        self.last: Entry | None = None
        self.last_valued: Entry | None = None
        # Of the rows above `last_valued`, by column.
        self.sums: defaultdict[int, float] = defaultdict(float)
        self.counts: defaultdict[int, int] = defaultdict(int)

    def add(self, line: int, cells: list[str], numbers: Numbers) -> None:
        self.last = entry = Entry(line, cells, numbers)
        if len(self.top) < USUAL_ROWS:
            self.top.append(entry)
        if not entry.has_value():
            return
        if above := self.last_valued:
            for at, number in above.numbers.items():
                if number is not None:
                    self.sums[at] += number
                    self.counts[at] += 1
        self.last_valued = entry
        if self.is_labelled(cells) and self.adds_up(entry):
            raise refusal(entry, "a summary")

    def finish(self) -> None:
        if (first := next(filter(Entry.has_value, self.top), None)) and self.is_labelled(first.cells):
            raise refusal(first, "a summary")
        if (last := self.last_valued) and (
            self.is_labelled(last.cells) or (self.adds_up(last) and self.stands_out(last))
        ):
            raise refusal(last, "a summary")
        if self.last and self.last is not self.last_valued and self.is_note(self.last):
            raise refusal(self.last, "a note")

    def label(self, cells: list[str]) -> str:
        return (self.id_column is not None and cells[self.id_column]) or first_filled(cells)

    def is_labelled(self, cells: list[str]) -> bool:
        """A label that other rows have too, such as "Accuracy", is a category."""
        label = self.label(cells)
        return bool(SUMMARY_LABEL.fullmatch(label)) and not any(
            other.cells is not cells and self.label(other.cells) == label for other in self.top
        )

    def adds_up(self, entry: Entry) -> bool:
        """Whether a cell is the sum or the mean of those above. A 0 or a 1 is so too often by chance."""
        return any(
            abs(number - figure) <= rounding(entry.cells[at])
            for at, number in entry.numbers.items()
            if number is not None and number not in (0, 1) and self.counts[at] > 1
            for figure in (self.sums[at], self.sums[at] / self.counts[at])
        )

    def stands_out(self, entry: Entry) -> bool:
        """Whether it lacks a label that each item has, or has a word where each has a numbered id."""
        others = self.others(entry)
        for at, cell in enumerate(entry.cells):
            if at not in entry.numbers and all(at < len(cells) and cells[at] for cells in others):
                numbered = at == (self.id_column or 0) and all(has_digit(cells[at]) for cells in others)
                if not cell or (numbered and not has_digit(cell)):
                    return True
        return False

    def is_note(self, entry: Entry) -> bool:
        """Whether it is a phrase by itself, in a column that holds none."""
        at = entry.cells.index(text := first_filled(entry.cells))
        if " " not in text or any(entry.cells[at + 1 :]) or not (others := self.others(entry)):
            return False
        return not any(" " in cell for cells in others for cell in cells[at : at + 1])

    def others(self, entry: Entry) -> list[list[str]]:
        return [other.cells for other in self.top if other.line < entry.line]


def first_filled(cells: list[str]) -> str:
    return next(filter(None, cells))


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def rounding(cell: str) -> float:
    """The most that a number can have lost in being shown as this cell."""
    places = len(found[1]) if (found := DECIMALS.search(cell)) else 0
    return 0.51 * 0.1 ** (places + 2 * cell.endswith("%"))


def refusal(entry: Entry, what: str) -> Unusable:
    label = first_filled(entry.cells)[:60]
    message = f"the row {label!r} reads as {what}; remove it, or if it is an item, move it among the others"
    return Unusable(message, entry.line)
