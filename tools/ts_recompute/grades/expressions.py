"""Expressions are parsed, and evaluated on intervals. Nothing in a card is ever run."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from functools import reduce
from typing import Any

from ..bundle import CARD
from ..findings import Contradiction, brief, require
from ..formulas.spans import UNIT, Span, add, below, divide, multiply, subtract

MAX_LENGTH = 100_000
YES, NO = Span(1.0, 1.0), Span(0.0, 0.0)


class Expression:
    def __init__(self, text: str) -> None:
        require(len(text) <= MAX_LENGTH, CARD, "an expression is too long")
        try:
            self.tree = ast.parse(" ".join(re.sub("#.*", "", text).split()), mode="eval").body
        except (SyntaxError, MemoryError):
            raise Contradiction(CARD, f"the expression {brief(text)} is not understood") from None

    @property
    def is_arithmetic(self) -> bool:
        """Adding half-widths allows for any correlation, but only with + - * / and signs."""
        others = (ast.Call, ast.Compare, ast.BoolOp, ast.IfExp, ast.Not)
        return not any(isinstance(node, others) for node in ast.walk(self.tree))

    def on(self, variables: dict[Any, Span]) -> Span:
        return evaluate(self.tree, variables)


def evaluate(node: ast.expr, variables: dict[str, Span]) -> Span:
    def of(child: ast.expr) -> Span:
        return evaluate(child, variables)

    if isinstance(node, ast.Name):
        return variables[node.id]
    if isinstance(node, ast.Constant) and isinstance(node.value, (int, float)):
        return Span(float(node.value), float(node.value))
    if isinstance(node, ast.BinOp) and type(node.op) in ARITHMETIC:
        return ARITHMETIC[type(node.op)](of(node.left), of(node.right))
    if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Invert):
        operand = of(node.operand)
        return {ast.UAdd: operand, ast.USub: -operand}.get(type(node.op)) or negation(unequal(operand, NO))
    if isinstance(node, ast.Compare):
        sides = [of(side) for side in [node.left, *node.comparators]]
        return each_end(min, [COMPARISONS[type(op)](a, b) for op, a, b in zip(node.ops, sides, sides[1:])])
    if isinstance(node, ast.BoolOp):
        truths = [unequal(of(value), NO) for value in node.values]
        return each_end(min if isinstance(node.op, ast.And) else max, truths)
    if isinstance(node, ast.IfExp):
        test, a, b = unequal(of(node.test), NO), of(node.body), of(node.orelse)
        return a if test == YES else b if test == NO else Span(min(a.low, b.low), max(a.high, b.high))
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.keywords:
        return Span(*FUNCTIONS[node.func.id](*map(of, node.args)))
    raise Contradiction(CARD, f"{type(node).__name__} in an expression is not understood")


def less(a: Span, b: Span) -> Span:
    return YES if below(a.high, b.low) else UNIT if below(a.low, b.high) else NO


def negation(truth: Span) -> Span:
    return Span(1 - truth.high, 1 - truth.low)


def each_end(function: Any, spans: Sequence[Span]) -> Span:
    return Span(function([span.low for span in spans]), function([span.high for span in spans]))


def unequal(a: Span, b: Span) -> Span:
    return each_end(max, [less(a, b), less(b, a)])


ARITHMETIC = {ast.Add: add, ast.Sub: subtract, ast.Mult: multiply, ast.Div: divide}
COMPARISONS: dict[type, Any] = {
    ast.Lt: less,
    ast.Gt: lambda a, b: less(b, a),
    ast.LtE: lambda a, b: negation(less(b, a)),
    ast.GtE: lambda a, b: negation(less(a, b)),
    ast.NotEq: unequal,
    ast.Eq: lambda a, b: negation(unequal(a, b)),
}
FUNCTIONS: dict[str, Any] = {
    "min": lambda *spans: each_end(min, spans),
    "max": lambda *spans: each_end(max, spans),
    "avg": lambda *spans: Span(*(end / len(spans) for end in reduce(add, spans))),
    "abs": lambda a: Span(max(a.low, -a.high, 0.0), max(-a.low, a.high)),
    "round": lambda a, digits=NO: Span(*(round(float(end), int(digits.low)) for end in a)),
}
