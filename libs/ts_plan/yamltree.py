"""YAML text to a tree of untyped nodes, with aliases and merge keys resolved within limits."""

from collections.abc import Iterator
from typing import NamedTuple

import yaml

from ts_core.problems import Problem, Refusal

MAX_BYTES = 4 << 20
MAX_DEPTH = 64
MAX_NODES = 200_000
MAX_TEXT = 16 << 20

Loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader


class Node(NamedTuple):
    """A value in a mapping is placed at its key. `plain` is an unquoted scalar."""

    value: "str | list[Node] | dict[str, Node]"
    plain: bool
    line: int
    column: int


def compose(data: bytes, name: str) -> tuple[Node, list[Problem]]:
    """The file's one document, and its repeated keys."""
    if len(data) > MAX_BYTES:
        raise Refusal(Problem("too_large", f"is larger than the limit of {MAX_BYTES >> 20} MiB", name))
    composer = Composer(yaml.parse(data, Loader), name)
    try:
        documents = composer.documents()
    except yaml.MarkedYAMLError as error:
        raise Refusal(syntax_problem(error, data, name)) from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise Refusal(Problem("not_utf8", f"is not UTF-8 text: {error.reason}", name, line)) from None
    if not documents:
        raise Refusal(Problem("empty", "is empty", name))
    if len(documents) > 1:
        raise Refusal(Problem("bad_yaml", "a second YAML document starts here", name, documents[1].line))
    return documents[0], composer.problems


def syntax_problem(error: yaml.MarkedYAMLError, data: bytes, name: str) -> Problem:
    mark = error.problem_mark or error.context_mark
    line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    lines = data.splitlines()
    text = b"".join(lines[line - 1 : line])
    cause = f"{error.problem} {error.context or ''}".strip()
    if b"\t" in text[: len(text) - len(text.lstrip())]:
        cause = "indent with spaces, not tabs"
    elif text.startswith(b"```"):
        cause = "take out the Markdown fence"
    elif any("\N{NO-BREAK SPACE}".encode() in near for near in lines[max(line - 2, 0) : line]):
        cause = "this line or the one above has a no-break space; type a plain one"
    return Problem("bad_yaml", f"not valid YAML: {cause}", name, line, column)


class Composer:
    """Works from events, since the library's own composer recurses without a limit."""

    def __init__(self, events: Iterator[yaml.Event], name: str) -> None:
        self.events = events
        self.name = name
        self.problems: list[Problem] = []
        self.anchors: dict[str, tuple[Node, int, int, int]] = {}
        self.nodes = self.text = self.deepest = 0

    def refusal(self, event: yaml.Event, code: str, message: str) -> Refusal:
        return Refusal(Problem(code, message, self.name, *place(event)))

    def documents(self) -> list[Node]:
        roots = [self.node(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent)]
        return [root for root in roots if root.value != ""]

    def grow(self, event: yaml.Event, nodes: int, text: int, depth: int) -> None:
        self.nodes += nodes
        self.text += text
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise self.refusal(event, "too_deep", f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self.nodes > MAX_NODES or self.text > MAX_TEXT:
            limit = f"{MAX_NODES:,} values or {MAX_TEXT >> 20} MiB of text"
            raise self.refusal(event, "too_large", f"holds more than the limit of {limit}, aliases expanded")

    def node(self, event: yaml.Event, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.refusal(
                    event, "bad_yaml", f"the alias *{event.anchor} has no finished anchor above it"
                )
            node, nodes, text, height = self.anchors[event.anchor]
            self.grow(event, nodes, text, depth + height)
            return node
        nodes, text, deepest = self.nodes, self.text, self.deepest
        self.deepest = depth
        tag = getattr(event, "tag", None)
        if tag and not tag.startswith("tag:yaml.org,2002:"):
            raise self.refusal(
                event, "bad_yaml", f"the tag {tag} has no meaning here; quote the value if it is text"
            )
        self.grow(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            if "\0" in event.value:
                raise self.refusal(
                    event, "bad_yaml", "text cannot hold \\0; write a backslash in single quotes"
                )
            node = Node(event.value, not event.style and tag != "tag:yaml.org,2002:str", *place(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = Node([self.node(child, depth + 1) for child in self.children()], False, *place(event))
        else:
            node = Node(self.mapping(depth + 1), False, *place(event))
        if event.anchor:
            self.anchors[event.anchor] = node, self.nodes - nodes, self.text - text, self.deepest - depth
        self.deepest = max(self.deepest, deepest)
        return node

    def children(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self.children():
            key, value = self.node(event, depth), self.node(next(self.events), depth)
            if not isinstance(key.value, str):
                raise self.refusal(event, "bad_yaml", "a key must be text; quote a value that starts with {")
            if key.plain and key.value == "<<":
                for source in value.value if isinstance(value.value, list) else [value]:
                    if not isinstance(source.value, dict):
                        raise self.refusal(event, "bad_yaml", "<< merges a mapping or a list of mappings")
                    merged = source.value | merged
            elif key.value in own:
                message = f"{key.value!r} is given twice, on lines {own[key.value].line} and {key.line}"
                self.problems.append(Problem("repeated_key", message, self.name, *place(event)))
            else:
                own[key.value] = Node(value.value, value.plain, *place(event))
        return merged | own


def place(event: yaml.Event) -> tuple[int, int]:
    mark = event.start_mark
    return (mark.line + 1, mark.column + 1) if mark else (1, 1)
