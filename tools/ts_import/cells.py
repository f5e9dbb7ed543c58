"""What people and spreadsheets write for an outcome and for a number."""

import math
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import filterfalse

from ts_tables.outcomes import MISSING, NEITHER, OUTCOMES, word

FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
PERCENT = ("%", "％")
CURRENCY = "$€£¥ \xa0"
GROUPING = {".": ", '’\xa0\u202f", ",": ". '’\xa0\u202f"}
NUMBER = {
    mark: re.compile(
        rf"[-+−]?(?=[{mark}]?[0-9])([0-9]*|[1-9][0-9]{{0,2}}([{between}][0-9]{{3}})+)([{mark}][0-9]*)?(e[-+]?[0-9]+)?\s?%?"
    )
    for mark, between in GROUPING.items()
}
TO_PYTHON = {
    mark: str.maketrans({**dict.fromkeys(between + "%"), mark: ".", "−": "-"})
    for mark, between in GROUPING.items()
}
PLAIN = re.compile(
    r"-?(?:[0-9]{1,15}|0[.,][0-9]+|[0-9]{1,15}[.,](?:[0-9]{1,2}|[0-9]{4,})|[0-9]{4,15}[.,][0-9]{3})"
)
TWO_READINGS = re.compile(r"-?[1-9][0-9]{0,2}([.,])[0-9]{3}")


class BadCell(Exception):
    def __init__(self, cell: str, message: str) -> None:
        super().__init__(message)
        self.cell = cell


def outcomes(cells: list[str]) -> list[bool | None]:
    known = dict.fromkeys(cells)
    for cell in known:
        if (said := word(cell)) not in OUTCOMES:
            raise BadCell(cell, f"{cell[:60]!r} {NEITHER}")
        known[cell] = OUTCOMES[said]
    return list(map(known.__getitem__, cells))


@lru_cache(1 << 14)
def readings(cell: str) -> dict[str, float]:
    """The number under each decimal mark that allows it."""
    text = cell.translate(FULL_WIDTH).lower().strip(CURRENCY)
    scale = 100 if cell.endswith(PERCENT) else 1
    return {
        mark: float(text.translate(TO_PYTHON[mark])) / scale
        for mark in NUMBER
        if NUMBER[mark].fullmatch(text)
    }


def two_readings(cell: str) -> str:
    choices = " or ".join(f"{value:g}" for value in sorted(readings(cell).values()))
    return f"{cell!r} could be {choices}; say which with --decimal point or --decimal comma"


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of the numbers that have only one reading."""
    marks: set[str] = set()
    for cell in filterfalse(TWO_READINGS.fullmatch, filterfalse(str.isdigit, set(cells))):
        if len(found := readings(cell)) == 1:
            marks |= found.keys()
    return marks


class NumberColumn:
    """`decimal_mark` is asked only about a cell such as 1,234, which has two readings."""

    def __init__(self, decimal_mark: Callable[[str], str | None]) -> None:
        self._decimal_mark = decimal_mark
        self._plain = PLAIN
        """What `float` can read. It takes in 1.234 once that is known to be a fraction."""
        self._by_sign: dict[bool, str] = {}
        """A cell with a % sign, and one above 1 without."""

    def read(self, cells: list[str]) -> list[float | None]:
        distinct = dict.fromkeys(cells)
        plain = list(filter(self._plain.fullmatch, distinct))
        known: dict[str, float | None] = {}
        if plain:
            values = list(map(float, " ".join(plain).replace(",", ".").split()))
            known.update(zip(plain, values, strict=True))
            largest = max(values, key=abs)
            self._check_scale(plain[values.index(largest)], largest)
        for cell in filterfalse(known.__contains__, distinct):
            known[cell] = self._number(cell)
        return list(map(known.__getitem__, cells))

    def _number(self, cell: str) -> float | None:
        if cell.casefold() in MISSING:
            return None
        found = readings(cell)
        values = set(found.values())
        if not values or not all(map(math.isfinite, values)):
            raise BadCell(cell, f"{cell[:60]!r} is not a number")
        if len(values) == 1:
            return self._check_scale(cell, values.pop())
        if mark := self._decimal_mark(cell):
            self._plain = re.compile(rf"{PLAIN.pattern}|-?[0-9]{{1,3}}[{mark}][0-9]{{3}}")
            return self._check_scale(cell, found[mark])
        raise BadCell(cell, two_readings(cell))

    def _check_scale(self, cell: str, number: float) -> float:
        """Beside 85%, 0.4 is a share, but 40 has most likely lost its sign."""
        if (percent := cell.endswith(PERCENT)) or abs(number) > 1:
            signs = self._by_sign
            signs[percent] = cell
            if len(signs) > 1:
                message = f"{signs[True]!r} has a % sign and {signs[False]!r} has none; write both one way"
                raise BadCell(cell, message)
        return number
