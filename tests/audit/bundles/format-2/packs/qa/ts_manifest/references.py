"""Make a schema's faults cheap to list, however it refers to itself.

The validator decides in linear time, but lists errors along every path through the schema. Where three
branches of a `oneOf` each recurse, that is 3^depth. So errors are listed with a copy of the schema, in which
a reference only decides, and leaves a marker if it fails. Each marker is then followed once for each place.
"""

from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from jsonschema_rs import ValidationError, ValidationErrorKind

from ts_manifest.result import escaped

GUARD = "x-guard"
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
SCHEMAS_BY_NAME = {
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
}
NOT_SCHEMAS = {"const", "enum", "default", "examples", "x-fault"}
META_SCHEMAS = ("http://json-schema.org/", "https://json-schema.org/")


class Marker(NamedTuple):
    target: tuple[str, str]
    """The same for two references that lead to the same schema."""
    pointer: str
    """Where the copy has the reference without its guard."""


class GuardedSchema:
    def __init__(self, schema: dict[str, Any]) -> None:
        self.original = schema
        self.markers: list[Marker] = []
        self.has_if = not any(f"draft-0{draft}" in str(schema.get("$schema")) for draft in (4, 6))
        self.id_keyword = "id" if "draft-04" in str(schema.get("$schema")) else "$id"
        self.schema = self.copy(schema, "", "")

    def marker_of(self, error: ValidationError) -> Marker | None:
        negated = error.kind.schema if isinstance(error.kind, ValidationErrorKind.Not) else None
        number = negated.get(GUARD) if isinstance(negated, dict) else None
        return self.markers[number] if isinstance(number, int) else None

    def copy(self, part: Any, pointer: str, base: str) -> Any:
        """`base` points to the nearest schema with an id, which is what `#` means here."""
        if isinstance(part, list):
            return [self.copy(member, f"{pointer}/{index}", base) for index, member in enumerate(part)]
        if not isinstance(part, dict):
            return part
        if isinstance(own_id := part.get(self.id_keyword), str) and not own_id.startswith("#"):
            base = pointer
        copied: dict[str, Any] = {}
        for key, member in part.items():
            below = f"{pointer}/{escaped(key)}"
            if key in SCHEMAS_BY_NAME and isinstance(member, dict):
                copied[key] = {
                    name: self.copy(member[name], f"{below}/{escaped(name)}", base) for name in member
                }
            else:
                copied[key] = member if key in NOT_SCHEMAS else self.copy(member, below, base)
        references = {key: part[key] for key in REFERENCES if isinstance(part.get(key), str)}
        if any(self.may_recurse(reference, base) for reference in references.values()):
            copied = {key: member for key, member in copied.items() if key not in references}
            copied["$ref"] = f"#{quote(pointer.removeprefix(base))}/{GUARD}"
            copied[GUARD] = self.guard(references, f"{pointer}/{GUARD}", base)
        return copied

    def guard(self, references: dict[str, str], pointer: str, base: str) -> dict[str, Any]:
        """`if` passes on what `unevaluatedProperties` needs. Drafts without the one lack the other."""
        marker = {GUARD: len(self.markers)}
        self.markers.append(Marker((base, str(references)), pointer + ("/if" if self.has_if else "/not/not")))
        return (
            {"if": references, "else": {"not": marker}}
            if self.has_if
            else {"not": {"not": references, **marker}}
        )

    def may_recurse(self, reference: str, base: str) -> bool:
        """False only for the simple case, a pointer to a schema that refers no further."""
        if reference.startswith(META_SCHEMAS):
            return False
        return bool(base) or not reference.startswith("#/") or refers(part_at(self.original, reference))


def refers(part: Any) -> bool:
    if not isinstance(part, dict):
        return isinstance(part, list) and any(map(refers, part))
    own = (str(part[key]) for key in REFERENCES if key in part)
    return any(not reference.startswith(META_SCHEMAS) for reference in own) or any(map(refers, part.values()))


def part_at(schema: Any, reference: str) -> Any:
    """What a reference of the form `#/a/b` points to."""
    for step in unquote(reference).split("/")[1:]:
        key = step.replace("~1", "/").replace("~0", "~")
        schema = schema[int(key)] if isinstance(schema, list) else (schema or {}).get(key)
    return schema
