"""Kinds are data: one JSON Schema each, built in or brought by the caller."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import msgspec

from ts_core import data
from ts_manifest.references import part_at
from ts_manifest.result import CallerError
from ts_manifest.rules import RULES

Schemas = Mapping[str, dict[str, Any]]


class Keywords(msgspec.Struct, frozen=True):
    """What the scorer itself reads from the top of a schema."""

    required: list[str] = []
    rules: list[str] = msgspec.field(name="x-rules", default=[])
    coverage: bool = msgspec.field(name="x-coverage", default=True)


@cache
def built_in() -> Schemas:
    paths = sorted((data.folder("schemas") / "kinds").glob("*.json"))
    return {path.stem: msgspec.json.decode(path.read_bytes()) for path in paths}


def choose(kind: str | None, target_id: str | None, own: Schemas) -> tuple[str, dict[str, Any]]:
    """The kind that was named, or else the longest one that the target's id starts with, and its schema."""
    known = {**built_in(), **own}
    choices = ", ".join(sorted(known))
    if kind is None:
        if target_id is None:
            raise CallerError(f"no kind is given, and no target whose id names one; choose from {choices}")
        if not (fitting := [name for name in known if target_id.startswith(name + ".")]):
            raise CallerError(f"the target {target_id!r} names no kind, so give one; choose from {choices}")
        kind = max(fitting, key=len)
    if kind not in known:
        raise CallerError(f"unknown kind {kind!r}; choose from {choices}, or give its schema")
    return kind, known[kind]


def keywords(kind: str, schema: dict[str, Any]) -> Keywords:
    """A schema that replaces a built-in one keeps its `x-` keywords unless it has its own."""
    inherited = {key: value for key, value in built_in().get(kind, {}).items() if key.startswith("x-")}
    try:
        found = msgspec.convert({**inherited, **schema, "required": required_by(schema)}, Keywords)
    except msgspec.ValidationError as error:
        raise CallerError(f"the schema of the kind {kind!r} cannot be used: {error}") from None
    if unknown := [name for name in found.rules if name not in RULES]:
        raise CallerError(
            f"the kind {kind!r} has the unknown rule {unknown[0]!r}; choose from {', '.join(RULES)}"
        )
    return found


def required_by(schema: dict[str, Any]) -> list[str]:
    """The top-level `required`, also through `allOf` and local `$ref`, where generators put it."""
    names: list[str] = []
    parts: list[Any] = [schema]
    seen = set()
    for part in parts:
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            names += part.get("required", [])
            parts += part.get("allOf", [])
            if (reference := part.get("$ref", "")).startswith("#/"):
                parts.append(part_at(schema, reference))
    return list(dict.fromkeys(names))
