"""Rows of totals and closing notes, which look like items and would change the figures.

No word counts, since an item may be called "mean" and a total anything. A row is suspect when its numbers
follow from the other rows', and chance is a poor explanation of that. The user then says which it is.
"""

import math
import re
from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, compress, count, filterfalse, islice, pairwise, repeat
from operator import eq, mul, not_
from typing import Any

USUAL_ROWS = 100
"""This many rows show what an item's label looks like."""
TOP_ROWS = 1000
"""Below these, a row among the items is examined only if its label lacks the digit that theirs have."""
CLOSING_ROWS = 8
MAX_GROUPS = 200
DIGIT = re.compile(r"\d")
NUMBERED_WORD = re.compile(r"\b(?=[^\W\d]*\d)\w+")

Column = list[Any]


def has_digit(text: str) -> bool:
    return bool(DIGIT.search(text))


def shape(label: str) -> str:
    return NUMBERED_WORD.sub("0", label[:200])


def is_shown_as(figure: float, value: float) -> bool:
    """Whether the value is the figure rounded. A whole number of one digit is that too often by chance."""
    places = len(f"{value:.10f}".rstrip("0").partition(".")[2])
    return abs(value - figure) <= 0.51 * 0.1 ** (places or (2 if abs(value) < 10 else 0))


class SummaryRows:
    """Keeps every row's label and numbers, to look at the whole table and at each pack and replicate."""

    def __init__(self, left_out: set[int], items: set[int]) -> None:
        """The lines that the user has said are summaries, and are not."""
        self.left_out, self.items = left_out, items
        self._columns: list[Any] = []
        self._values = 0

    def add(
        self,
        lines: Sequence[int],
        labels: list[str],
        group: tuple[list[int], list[int]],
        values: list[Column],
        strata: list[Column],
    ) -> None:
        self._values = len(values)
        columns = [*group, lines, labels, *values, *strata]
        self._columns = self._columns or [array("I") if at < 3 else [] for at in range(len(columns))]
        for kept, column in zip(self._columns, columns, strict=True):
            kept.extend(column)

    def find(self) -> list[tuple[int, str]]:
        """Each suspect row's line, and what to tell the user."""
        if not self._columns:
            return []
        packs, replicates, *whole = self._columns
        views: Iterable[tuple[int, list[Column]]] = [(TOP_ROWS, whole)]
        if 1 < len(set(packs)) * len(set(replicates)) <= MAX_GROUPS:
            groups = defaultdict(list)
            for at, key in enumerate(zip(packs, replicates, strict=True)):
                groups[key].append(at)
            parts = ([list(map(column.__getitem__, rows)) for column in whole] for rows in groups.values())
            views = chain(views, zip(repeat(max(USUAL_ROWS, TOP_ROWS // len(groups))), parts))
        found = {}
        for depth, (lines, labels, *rest) in views:
            rows = RowGroup(lines, labels, rest[: self._values], rest[self._values :])
            for at, cause in rows.suspects(self.left_out, self.items, depth):
                choice = f"leave it out with --summary {lines[at]}, or keep it with --item {lines[at]}"
                found[lines[at]] = f"the row {labels[at][:60]!r} {cause}; {choice}"
        return sorted(found.items())


class Totals:
    """The sum and count of each column over some rows."""

    def __init__(self, width: int) -> None:
        self.sums, self.counts, self.rows = [0.0] * width, [0] * width, 0

    def add(self, columns: list[Column]) -> None:
        self.rows += len(columns[0])
        for at, column in enumerate(columns):
            self.sums[at] += sum(filter(None, column))
            self.counts[at] += len(column) - column.count(None)

    def means(self, at: int) -> list[float]:
        """A spreadsheet may count an empty cell as 0, and may show a share as a percentage."""
        mean = self.sums[at] / self.counts[at]
        return [mean, self.sums[at] / self.rows, *([100 * mean] if 0 < mean <= 1 else [])]


class RowGroup:
    def __init__(self, lines: Column, labels: Column, values: list[Column], strata: list[Column]) -> None:
        self.lines, self.labels, self.values, self.strata = lines, labels, values, strata
        self.size = len(lines)
        self.usual = range(min(self.size, USUAL_ROWS))
        self.shapes = Counter(shape(labels[at]) for at in self.usual)
        alike = sum(map(self.is_like_others, self.usual))
        self.numbered = alike > 1 and len(self.usual) - alike <= max(3, len(self.usual) // 5)
        self._distinct: dict[int, Counter[Any]] = {}
        self.statistics = cache(self._statistics)

    def suspects(self, left_out: set[int], items: set[int], depth: int) -> Iterator[tuple[int, str]]:
        """A row is set against all the rows above it, and against those since the last summary."""
        summaries = {bisect_left(self.lines, line) for line in left_out}
        above, since = Totals(len(self.values)), Totals(len(self.values))
        done, closing, found = 0, False, []
        for at in sorted({*self.examined(depth), *summaries} - {self.size}):
            between = [column[done:at] for column in self.values]
            above.add(between)
            since.add(between)
            done = at
            if at in summaries:
                since = Totals(len(self.values))
            closing = (at in summaries or closing) and not since.rows and at >= self.size - CLOSING_ROWS
            if self.lines[at] not in items and (cause := self.cause(at, [above, since], closing)):
                yield at, cause
                found.append(at)
                since, done, closing = Totals(len(self.values)), at + 1, True
        if self.size > 2 and self.lines[0] not in items and not self.is_like_others(0):
            below = Totals(len(self.values))
            for start, end in pairwise([0, *found, self.size]):
                below.add([column[start + 1 : end] for column in self.values])
            if self.adds_up(0, below, at_edge=True):
                yield 0, "holds the sum or mean of the rows below it"

    def examined(self, depth: int) -> Iterator[int]:
        yield from range(max(0, self.size - CLOSING_ROWS), self.size)
        yield from filterfalse(self.is_like_others, range(min(self.size, depth)))
        if self.numbered and self.size > depth:
            yield from islice(compress(count(), map(not_, map(DIGIT.search, self.labels))), depth)

    def cause(self, at: int, sections: list[Totals], after_summary: bool) -> str | None:
        if self.is_like_others(at):
            return None
        if not self.numbers(at):
            if (
                at == 0
                and self.lines[at] > 1
                and not self.labels[at]
                and self.size > 1
                and self.lacks_label(at)
            ):
                return "has no value, and reads as a line of units under the header"
            last = at >= self.size - CLOSING_ROWS and not any(map(self.numbers, range(at, self.size)))
            return "has no value, and reads as a note" if last and self.is_note(at) else None
        closing = at >= self.size - CLOSING_ROWS
        if any(self.adds_up(at, totals, at_edge=False) for totals in sections) or (
            closing
            and any(self.adds_up(at, totals, at_edge=True) for totals in sections)
            and all(self.describes(below, at) for below in range(at + 1, self.size))
        ):
            return "holds the sum or mean of the rows above it"
        unusual = closing and self.stands_out(at) and any(self.is_new(*pair) for pair in self.numbers(at))
        if (after_summary or unusual) and self.describes(at, at):
            return "holds a statistic of the rows above it"
        return None

    def numbers(self, at: int) -> list[tuple[int, float]]:
        return [(place, column[at]) for place, column in enumerate(self.values) if column[at] is not None]

    def adds_up(self, at: int, totals: Totals, *, at_edge: bool) -> bool:
        """A value that items have, such as 1, is often a sum or mean by chance, so it needs other signs."""
        numbers = self.numbers(at)
        matched, telling = 0, False
        for place, value in numbers:
            if totals.counts[place] < 2:
                continue
            is_sum, means = is_shown_as(totals.sums[place], value), totals.means(place)
            if not is_sum and not any(is_shown_as(mean, value) for mean in means):
                continue
            if not self.is_new(place, value):
                matched += any(math.isclose(figure, value) for figure in (totals.sums[place], *means))
            elif self.stands_out(at) or (is_sum and totals.counts[place] > 2 and abs(value) > 1):
                return True
            else:
                matched += 1
                telling = telling or value % 1 != 0 or (abs(value) >= 10 and totals.counts[place] >= 10)
        return at_edge and 0 < matched == len(numbers) and (telling or self.stands_out(at))

    def describes(self, at: int, items_end: int) -> bool:
        """Whether each of its numbers is a usual statistic of the rows up to `items_end`, or nearly."""
        return all(
            any(
                is_shown_as(figure, value)
                for end in range(max(2, min(items_end, self.size - CLOSING_ROWS)), items_end + 1)
                for figure in self.statistics(place, end)
            )
            for place, value in self.numbers(at)
        )

    def _statistics(self, place: int, end: int) -> list[float]:
        known = sorted(value for value in self.values[place][:end] if value is not None)
        if (size := len(known)) < 2:
            return []
        total = sum(known)
        squares = max(0.0, sum(map(mul, known, known)) - total * total / size)
        median = (known[size // 2] + known[(size - 1) // 2]) / 2
        spreads = [math.sqrt(squares / divisor) for divisor in (size, size - 1, size * (size - 1))]
        return [total, total / size, median, size, known[0], known[-1], *spreads]

    def is_new(self, place: int, value: float) -> bool:
        """Whether no item has it. Two summaries may, as a subtotal and a total can be equal."""
        if value in (0, 1):
            return False
        if place not in self._distinct:
            self._distinct[place] = Counter(self.values[place])
        if self._distinct[place][value] > CLOSING_ROWS:
            return False
        alike = compress(count(), map(eq, self.values[place], repeat(value)))
        return self._distinct[place][value] == 1 or all(map(self.stands_out, alike))

    def is_like_others(self, at: int) -> bool:
        """Whether it is numbered as items are."""
        label = self.labels[at]
        return (
            has_digit(label)
            and self.shapes[shape(label)] > max(at in self.usual, len(self.usual) // 10)
            and not self.lacks_label(at)
        )

    def stands_out(self, at: int) -> bool:
        return self.lacks_label(at) or (self.numbered and not self.is_like_others(at))

    def lacks_label(self, at: int) -> bool:
        """One that nearly all other rows have."""
        return any(
            not column[at] and sum(map(not_, column[:USUAL_ROWS])) <= max(1, len(self.usual) // 10)
            for column in (self.labels, *self.strata)
        )

    def is_note(self, at: int) -> bool:
        phrases = sum(" " in self.labels[other] for other in self.usual if other < at)
        unnumbered = self.numbered and self.stands_out(at)
        return at > 0 and (unnumbered or (" " in self.labels[at] and not phrases))
