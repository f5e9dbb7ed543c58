"""What an expression can come to, given what its variables can be. A point is an interval of no width."""

import math
from collections.abc import Callable, Mapping
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

from ts_stats import arithmetic
from ts_stats.arithmetic import UNIT, Interval

TOLERANCE = 1e-12
FALSE, TRUE = Interval(0.0, 0.0), Interval(1.0, 1.0)


class Operation(NamedTuple):
    """An operator or a function. `compare` has one of `signs` between each two operands."""

    symbol: str
    operands: list["Term"]
    signs: tuple[str, ...] = ()


Term = float | str | Operation
"""A number, a variable or an operation."""

HOLDS_WHEN = {">": {1}, ">=": {0, 1}, "<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}}


def point(value: float) -> Interval:
    return Interval(value, value)


def order(a: float, b: float) -> int:
    """-1, 0 or 1. Rounding must not decide a grade, so 0.8 - 0.7 is equal to 0.1."""
    if math.isclose(a, b, rel_tol=TOLERANCE, abs_tol=TOLERANCE):
        return 0
    return -1 if a < b else 1


def compare(a: Interval, sign: str, b: Interval) -> Interval:
    """TRUE or FALSE if that is so for all their values, and otherwise UNIT."""
    orders = range(order(a.low, b.high), order(a.high, b.low) + 1)
    answers = [float(each in HOLDS_WHEN[sign]) for each in orders]
    return Interval(min(answers), max(answers))


def truth(a: Interval) -> Interval:
    return compare(a, "!=", FALSE)


def all_of(*operands: Interval) -> Interval:
    return arithmetic.minimum(*map(truth, operands))


def any_of(*operands: Interval) -> Interval:
    return arithmetic.maximum(*map(truth, operands))


def choose(test: Interval, body: Interval, otherwise: Interval) -> Interval:
    if truth(test) == UNIT:
        return Interval(min(body.low, otherwise.low), max(body.high, otherwise.high))
    return body if truth(test) == TRUE else otherwise


def average(*operands: Interval) -> Interval:
    return arithmetic.divide(reduce(arithmetic.add, operands), point(len(operands)))


def rounded(a: Interval, digits: Interval = FALSE) -> Interval:
    return Interval(round(a.low, int(digits.low)), round(a.high, int(digits.low)))


OPERATIONS: dict[str, Callable[..., Interval]] = {
    "+": arithmetic.add,
    "-": arithmetic.subtract,
    "*": arithmetic.multiply,
    "/": arithmetic.divide,
    "negate": arithmetic.negate,
    "abs": arithmetic.absolute,
    "min": arithmetic.minimum,
    "max": arithmetic.maximum,
    "avg": average,
    "round": rounded,
    "and": all_of,
    "or": any_of,
    "not": lambda a: compare(a, "==", FALSE),
    "if": choose,
}


def evaluate(term: Term, values: Mapping[str, Interval]) -> Interval:
    if not isinstance(term, Operation):
        return values[term] if isinstance(term, str) else point(term)
    operands = [evaluate(operand, values) for operand in term.operands]
    if term.symbol == "compare":
        links = zip(term.signs, pairwise(operands), strict=True)
        return all_of(*(compare(a, sign, b) for sign, (a, b) in links))
    # A limit that overflowed, in either direction, is no limit.
    return arithmetic.between(*OPERATIONS[term.symbol](*operands).written())
