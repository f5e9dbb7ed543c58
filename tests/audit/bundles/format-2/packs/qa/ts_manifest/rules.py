"""The rules that a JSON Schema cannot state. Each passes over whatever the schema check reports."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeGuard

from ts_manifest.result import CallerError, Detail, Fault, pointer

# What \s means in a schema's pattern, so that the rules and the schemas agree on what is blank.
SPACES = "\t\n\v\f\r \xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)
TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")
REFERENCE = re.compile(r"\$\{([^.{}]+)\}")
GENERATED = "ivy.node."

Entries = list[tuple[int, dict[str, Any]]]


class Catalogue:
    """The capabilities that exist. Without a list, all but those that would have been generated."""

    def __init__(self, entries: Iterable[str] | None) -> None:
        self.given = entries is not None
        if isinstance(entries, str):
            raise CallerError("capabilities must be a list of ids, not one text")
        self.ids = set(entries or ())
        for entry in self.ids:
            if not is_text(entry) or "*" in entry[:-1]:
                raise CallerError(f"the capability {entry!r} is neither an id nor a prefix that ends in *")
        self.prefixes = tuple(entry[:-1] for entry in self.ids if entry.endswith("*"))

    def __contains__(self, capability: str) -> bool:
        if not self.given:
            return not capability.startswith(GENERATED)
        return capability in self.ids or capability.startswith(self.prefixes)


def is_text(value: object) -> TypeGuard[str]:
    return type(value) is str and value.strip(SPACES) != ""


def objects_in(array: object) -> Entries:
    return [entry for entry in enumerate(array) if type(entry[1]) is dict] if type(array) is list else []


def quoted(name: str) -> str:
    return repr(name if len(name) <= 60 else name[:60] + "...")


def check_tool_names(manifest: dict[str, Any], catalogue: Catalogue, detail: Detail) -> None:
    seen = set()
    for index, tool in objects_in(manifest.get("tools")):
        if is_text(name := tool.get("name")):
            if name in seen:
                detail.errors.append(
                    Fault(f"/tools/{index}/name", "repeated_name", f"repeats {quoted(name)}")
                )
            if not TOOL_NAME.fullmatch(name):
                message = "should be up to 128 letters, digits, _, - and ."
                detail.warnings.append(Fault(f"/tools/{index}/name", "unusual_name", message))
            seen.add(name)


def check_graph(manifest: dict[str, Any], catalogue: Catalogue, detail: Detail, *, strict: bool) -> None:
    graph = manifest.get("graph")
    if type(graph) is not dict or type(graph.get("nodes")) is not list:
        return
    nodes = objects_in(graph["nodes"])
    successors: dict[str, list[str]] = {}
    for index, node in nodes:
        if is_text(name := node.get("id")):
            if name in successors:
                detail.errors.append(
                    Fault(f"/graph/nodes/{index}/id", "repeated_id", f"repeats {quoted(name)}")
                )
            successors[name] = []
    detail.errors += link(objects_in(graph.get("edges")), successors)
    if has_cycle(successors):
        detail.errors.append(Fault("/graph/edges", "cycle", "form a cycle"))

    unresolved = detail.errors if strict else detail.warnings
    unknown = list(unknown_capabilities(nodes, catalogue))
    detail.unknown_capabilities = len(unknown)
    unresolved += unknown
    unresolved += unknown_references(nodes, successors)


def link(edges: Entries, successors: dict[str, list[str]]) -> list[Fault]:
    """Add each sound edge to `successors`, and report each end that names no node."""
    faults = []
    for index, edge in edges:
        source, target = edge.get("from"), edge.get("to")
        if type(source) is str and type(target) is str and source in successors and target in successors:
            successors[source].append(target)
            continue
        for end, name in (("from", source), ("to", target)):
            if is_text(name) and name not in successors:
                message = f"names {quoted(name)}, which is not a node"
                faults.append(Fault(f"/graph/edges/{index}/{end}", "unknown_node", message))
    return faults


def has_cycle(successors: dict[str, list[str]]) -> bool:
    """Kahn's algorithm: take away nodes that nothing leads to, and see whether any are left."""
    waiting = dict.fromkeys(successors, 0)
    for targets in successors.values():
        for target in targets:
            waiting[target] += 1
    free = [name for name, count in waiting.items() if not count]
    for name in free:
        for target in successors[name]:
            waiting[target] -= 1
            if not waiting[target]:
                free.append(target)
    return len(free) < len(successors)


def unknown_capabilities(nodes: Entries, catalogue: Catalogue) -> Iterator[Fault]:
    for index, node in nodes:
        if is_text(name := node.get("capability")) and name not in catalogue:
            message = f"names {quoted(name)}, which is not in the catalogue"
            yield Fault(f"/graph/nodes/{index}/capability", "unknown_capability", message)


def unknown_references(nodes: Entries, names: dict[str, Any]) -> Iterator[Fault]:
    for index, node in nodes:
        if type(given := node.get("input")) is dict:
            for steps, name in references(given, ()):
                if name not in names or name == node.get("id"):
                    message = f"refers to {quoted(name)}, which is not another node"
                    yield Fault(f"/graph/nodes/{index}/input{pointer(steps)}", "unknown_reference", message)


def references(parent: Any, steps: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], str]]:
    for key, value in parent.items() if type(parent) is dict else enumerate(parent):
        if type(value) is str:
            if match := REFERENCE.fullmatch(value):
                yield (*steps, key), match[1]
        elif type(value) in (dict, list):
            yield from references(value, (*steps, key))


Rule = Callable[[dict[str, Any], Catalogue, Detail], None]
GRAPH_RULES: dict[str, Rule] = {
    "strict-graph": partial(check_graph, strict=True),
    "best-effort-graph": partial(check_graph, strict=False),
}
RULES: dict[str, Rule] = {**GRAPH_RULES, "tool-names": check_tool_names}
