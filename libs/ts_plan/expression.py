"""The arithmetic of score cards. Python's parser reads it; nothing in a card is ever compiled or run."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from ts_core.problems import suggestion
from ts_plan.evaluation import Operation, Term

MAX_LENGTH = 4_000
MAX_DEPTH = 100
MAX_DIGITS = 15

ARITHMETIC = ("+", "-", "*", "/", "negate")
OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.USub: "negate",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
}
FUNCTIONS = {
    "abs": ("one value", range(1, 2)),
    "avg": ("one or more values", range(1, MAX_LENGTH)),
    "max": ("two or more values", range(2, MAX_LENGTH)),
    "min": ("two or more values", range(2, MAX_LENGTH)),
    "round": ("a value and at most a number of digits", range(1, 3)),
}
TOO_DEEP = f"is nested deeper than the limit of {MAX_DEPTH} operations"


class Unreadable(ValueError):
    """The text is not an expression. The message completes "the expression ..."."""


def parse(text: str) -> Term:
    if len(text) > MAX_LENGTH:
        raise Unreadable(f"is longer than the limit of {MAX_LENGTH:,} characters")
    one_line = " ".join(re.sub("#.*", "", text).split())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(one_line, mode="eval")
    except SyntaxError as error:
        rest = one_line[error.offset - 1 :][:20] if error.offset else ""
        raise Unreadable(f"cannot be read at {repr(rest) if rest else 'its end'}: {error.msg}") from None
    except ValueError as error:
        raise Unreadable(f"cannot be read: {error}") from None
    except (RecursionError, MemoryError):
        raise Unreadable(TOO_DEEP) from None
    return Reader(one_line).term(tree.body, 0)


class Reader(NamedTuple):
    """Takes from a syntax tree only the forms listed here."""

    text: str

    def term(self, node: ast.expr, depth: int) -> Term:
        if depth > MAX_DEPTH:
            raise Unreadable(TOO_DEEP)

        def terms(*children: ast.expr) -> list[Term]:
            return [self.term(child, depth + 1) for child in children]

        match node:
            case ast.Name(name):
                return name
            case ast.Constant(int() | float() as number) if not isinstance(number, bool):
                if number > sys.float_info.max:
                    raise Unreadable("has a number that is too large")
                return float(number)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.term(operand, depth + 1)
            case ast.UnaryOp(operator, operand) if type(operator) in OPERATORS:
                return Operation(OPERATORS[type(operator)], terms(operand))
            case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
                return Operation(OPERATORS[type(operator)], terms(left, right))
            case ast.BoolOp(operator, operands):
                return Operation(OPERATORS[type(operator)], terms(*operands))
            case ast.Compare(left, signs, others) if all(type(sign) in OPERATORS for sign in signs):
                return Operation("compare", terms(left, *others), tuple(OPERATORS[type(s)] for s in signs))
            case ast.IfExp(test, body, otherwise):
                return Operation("if", terms(test, body, otherwise))
            case ast.Call(ast.Name(function), arguments, []):
                return call(function, terms(*arguments))
        raise Unreadable(f"may not contain {(ast.get_source_segment(self.text, node) or '')[:60]!r}")


def call(function: str, arguments: list[Term]) -> Operation:
    if function not in FUNCTIONS:
        raise Unreadable(f"calls the unknown function {function!r}{suggestion(function, FUNCTIONS)}")
    wanted, counts = FUNCTIONS[function]
    if len(arguments) not in counts:
        raise Unreadable(f"must give {function} {wanted}")
    if function == "round" and arguments[1:] and not is_digit_count(arguments[1]):
        raise Unreadable(f"must give round its digits as a whole number from -{MAX_DIGITS} to {MAX_DIGITS}")
    return Operation(function, arguments)


def is_digit_count(term: Term) -> bool:
    if isinstance(term, Operation) and term.symbol == "negate":
        term = term.operands[0]
    return term in range(MAX_DIGITS + 1)


def walk(term: Term) -> Iterator[Term]:
    yield term
    if isinstance(term, Operation):
        for operand in term.operands:
            yield from walk(operand)


def variables(term: Term) -> list[str]:
    return list(dict.fromkeys(part for part in walk(term) if isinstance(part, str)))


def is_plain_arithmetic(term: Term) -> bool:
    return all(part.symbol in ARITHMETIC for part in walk(term) if isinstance(part, Operation))
