"""Check a value against a kind's JSON Schema, and count each fault once."""

from collections.abc import Iterator
from typing import Any

import jsonschema_rs
import msgspec
from jsonschema_rs import ValidationError, ValidationErrorKind

from ts_manifest.result import CallerError, Fault, pointer

# The mask keeps the model's text, which may be huge, out of the messages.
SETTINGS: dict[str, Any] = {"offline": True, "validate_formats": False, "mask": "value"}
MAX_EXPLAINED_BYTES = 16 << 10
TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}


class Shape:
    def __init__(self, kind: str, schema: dict[str, Any]) -> None:
        self.schema = schema
        self.parts: dict[str, jsonschema_rs.Validator] = {}
        try:
            self.validator = jsonschema_rs.validator_for(schema, **SETTINGS)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).partition("\n")[0]
            raise CallerError(f"the schema of the kind {kind!r} cannot be used: {cause}") from None

    def faults(self, manifest: dict[str, Any]) -> list[Fault]:
        if self.validator.is_valid(manifest):
            return []
        found = [fault for error in self.validator.iter_errors(manifest) for fault in self.describe(error)]
        if len(found) == 1:
            return found
        # Whatever else a schema asks of a mistyped value follows from that one fault.
        mistyped = {fault.path: fault for fault in found if fault.code == "type"}
        return [fault for fault in found if mistyped.get(fault.path, fault) is fault]

    def first_fault(self, manifest: dict[str, Any]) -> list[Fault]:
        try:
            self.validator.validate(manifest)
        except ValidationError as error:
            return [next(self.describe(error))]
        return []

    def describe(self, error: ValidationError) -> Iterator[Fault]:
        path, kind = pointer(error.instance_path), error.kind
        if isinstance(kind, ValidationErrorKind.Required):
            yield Fault(path + pointer([kind.property]), "required", "is missing")
        elif isinstance(kind, ValidationErrorKind.Type):
            yield wrong_type(path, " or ".join(kind.types), error.instance)
        elif isinstance(
            kind, ValidationErrorKind.AdditionalProperties | ValidationErrorKind.UnevaluatedProperties
        ):
            for key in kind.unexpected:
                yield Fault(path + pointer([key]), kind.name, "is not allowed")
        else:
            wording = self.wording(error.schema_path)
            message = str(wording.get("message") or error.message.removeprefix("value "))
            if wording and isinstance(kind, ValidationErrorKind.Not) and (place := self.first_cause(error)):
                message += f" (see {path}{place})"
            yield Fault(path, str(wording.get("code", kind.name)), message)

    def first_cause(self, error: ValidationError) -> str:
        """Where a value goes wrong under `not: {not: ...}`. Finding that is dear, so only in a small one."""
        if len(msgspec.json.encode(error.instance)) > MAX_EXPLAINED_BYTES:
            return ""
        inner = pointer([*error.schema_path, "not"])
        try:
            if inner not in self.parts:
                part = {"$ref": f"urn:kind#{inner}", "$defs": {"kind": self.schema | {"$id": "urn:kind"}}}
                self.parts[inner] = jsonschema_rs.validator_for(part, **SETTINGS)
            self.parts[inner].validate(error.instance)
        except ValidationError as cause:
            return pointer(cause.instance_path)
        except (ValueError, LookupError, jsonschema_rs.ReferencingError):
            pass  # a single negation has no such part
        return ""

    def wording(self, keyword_path: list[str | int]) -> dict[str, Any]:
        """The `x-fault` that stands beside the keyword that failed, if any."""
        try:
            part: Any = self.schema
            for step in keyword_path[:-1]:
                part = part[step]
            return dict(part.get("x-fault", ()))
        except (LookupError, TypeError, ValueError, AttributeError):
            return {}  # the keyword is in a meta-schema


def wrong_type(path: str, wanted: str, value: object) -> Fault:
    return Fault(path, "type", f"must be of type {wanted}, not {TYPE_NAMES.get(type(value), 'null')}")
