"""YAML, read as its author meant it: a scalar takes the type of its field, and every fault has a place."""

import math
import re
import types
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from ts_core.problems import Problem, Refusal, refuse_any, suggestion
from ts_plan import yamltree
from ts_plan.yamltree import Node

T = TypeVar("T")
Step = str | int

INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
PLAIN_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
NULLS = ("", "~", "null", "Null", "NULL")
WANTED = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}


class Document(Generic[T]):
    """A record, and the places in the file that its parts came from."""

    def __init__(self, value: T, name: str, root: Node) -> None:
        self.value = value
        self.name = name
        self.root = root

    def node(self, *steps: Step) -> Node:
        """The node at these keys and indexes, or the nearest above it that the file has."""
        node = self.root
        for step in steps:
            if isinstance(node.value, dict) and step in node.value:
                node = node.value[str(step)]
            elif isinstance(node.value, list) and isinstance(step, int) and step < len(node.value):
                node = node.value[step]
            else:
                break
        return node

    def problem(self, code: str, message: str, *steps: Step) -> Problem:
        node = self.node(*steps)
        return Problem(code, message, self.name, node.line, node.column)


def load(path: Path, record: type[T]) -> Document[T]:
    """Raises Refusal with every problem in the file."""
    return parse(read(path), str(path), record)


def read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(yamltree.MAX_BYTES + 1)


def parse(data: bytes, name: str, record: type[T]) -> Document[T]:
    document, problems = parse_partly(data, name, record)
    refuse_any(problems)
    return document


def parse_partly(data: bytes, name: str, record: type[T]) -> tuple[Document[T], list[Problem]]:
    """Whatever can be read and the problems with the rest, so that later checks can add theirs.

    A faulty optional field takes its default, and a faulty entry of a list or mapping becomes None.
    Raises Refusal if nothing can be read.
    """
    root, problems = yamltree.compose(data, name)
    typer = Typer(name)
    value = typer.convert(root, record, "the file")
    problems = sorted(
        {*problems, *typer.problems}, key=lambda found: (found.line, found.column, found.message)
    )
    if value is FAULT:
        raise Refusal(*problems)
    return Document(value, name, root), problems


FAULT = object()
"""Stands for a value whose problem has been recorded."""


def is_null(node: Node) -> bool:
    return node.plain and node.value in NULLS


def free_form(node: Node) -> Any:
    """Without a field to go by, only true, false, null and plain decimal numbers are not text."""
    if isinstance(node.value, dict):
        return {key: free_form(child) for key, child in node.value.items()}
    if isinstance(node.value, list):
        return [free_form(child) for child in node.value]
    if not node.plain:
        return node.value
    if is_null(node):
        return None
    if node.value.lower() in ("true", "false"):
        return node.value.lower() == "true"
    if number := PLAIN_DECIMAL.fullmatch(node.value):
        return float(node.value) if number[2] or number[3] else int(node.value)
    return node.value


def scalar(node: Node, kind: type) -> Any:
    """The node as text, a whole number, a number or a boolean; FAULT if it is not one."""
    text = node.value
    if not isinstance(text, str) or (node.plain and not text):
        return FAULT
    if kind is str:
        return text
    text = text.strip()
    if kind is bool:
        return BOOLEANS.get(text.lower(), FAULT)
    if kind is int:
        return int(text) if INTEGER.fullmatch(text) else FAULT
    return float(text) if NUMBER.fullmatch(text) and math.isfinite(float(text)) else FAULT


def describe(node: Node) -> str:
    if isinstance(node.value, str):
        return repr(node.value[:60]) if node.value else "empty"
    return "a mapping" if isinstance(node.value, dict) else "a list"


class Typer:
    """Converts nodes to records and gathers every problem, where msgspec would stop at the first."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.problems: list[Problem] = []

    def fault(self, node: Node, code: str, message: str) -> object:
        self.problems.append(Problem(code, message, self.name, node.line, node.column))
        return FAULT

    def mismatch(self, node: Node, label: str, wanted: str) -> object:
        return self.fault(node, "wrong_type", f"{label} must be {wanted}, not {describe(node)}")

    def convert(self, node: Node, kind: Any, label: str) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if kind is Any:
            return free_form(node)
        if origin is Annotated:
            return self.bounded(node, self.convert(node, arguments[0], label), arguments[1], label)
        if origin in (Union, types.UnionType):
            if type(None) in arguments and is_null(node):
                return None
            choices = [choice for choice in arguments if choice is not type(None)]
            fitting = [choice for choice in choices if shape_of(choice) is type(node.value)]
            return self.convert(node, (fitting or choices)[0], label)
        if origin is Literal:
            if isinstance(node.value, str) and node.value in arguments:
                return node.value
            hint = suggestion(node.value if isinstance(node.value, str) else "", arguments)
            return self.fault(node, "wrong_value", f"{label} cannot be {describe(node)}{hint}")
        if kind in WANTED:
            value = scalar(node, kind)
            return self.mismatch(node, label, WANTED[kind]) if value is FAULT else value
        return self.collection(node, kind, label)

    def collection(self, node: Node, kind: Any, label: str) -> Any:
        shape = shape_of(kind)
        children = shape() if is_null(node) else node.value
        if not isinstance(children, shape):
            return self.mismatch(node, label, "a list" if shape is list else "a mapping")
        if isinstance(children, list):
            return [self.entry(child, get_args(kind)[0], f"an entry of {label}") for child in children]
        if get_origin(kind) is dict:
            return {key: self.entry(child, get_args(kind)[1], repr(key)) for key, child in children.items()}
        return self.record(node, children, kind, label)

    def entry(self, node: Node, kind: Any, label: str) -> Any:
        value = self.convert(node, kind, label)
        return None if value is FAULT else value

    def record(self, node: Node, children: dict[str, Node], kind: Any, label: str) -> Any:
        fields = fields_of(kind)
        values = {}
        for key, child in children.items():
            if key not in fields:
                self.fault(child, "unknown_key", f"unknown key {key!r}{suggestion(key, fields)}")
            elif (value := self.convert(child, fields[key].type, repr(key))) is not FAULT:
                values[key] = value
        absent = [name for name, field in fields.items() if field.required and name not in values]
        for name in absent:
            if name not in children:
                self.fault(node, "missing_key", f"{label} needs the key {name!r}")
        return FAULT if absent else kind(**values)

    def bounded(self, node: Node, value: Any, meta: msgspec.Meta, label: str) -> Any:
        if value is FAULT:
            return FAULT
        if meta.min_length and len(value) < meta.min_length:
            return self.fault(node, "empty", f"{label} must not be empty")
        if meta.ge is not None and value < meta.ge:
            return self.mismatch(node, label, f"at least {meta.ge:,}")
        if meta.gt is not None and value <= meta.gt:
            return self.mismatch(node, label, f"above {meta.gt:,}")
        if meta.lt is not None and value >= meta.lt:
            return self.mismatch(node, label, f"below {meta.lt:,}")
        if meta.le is not None and value > meta.le:
            return self.mismatch(node, label, f"at most {meta.le:,}")
        return value


@cache
def fields_of(record: Any) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.name: field for field in msgspec.structs.fields(record)}


def shape_of(kind: Any) -> Any:
    """Which of str, list and dict a node of this type holds."""
    origin = get_origin(kind)
    if origin is Annotated:
        return shape_of(get_args(kind)[0])
    if origin in (list, dict):
        return origin
    return dict if isinstance(kind, type) and issubclass(kind, msgspec.Struct) else str
