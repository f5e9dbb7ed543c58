"""Check a value against a kind's JSON Schema, and count each fault once."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import jsonschema_rs
import msgspec
from jsonschema_rs import ValidationError, ValidationErrorKind, Validator

from ts_manifest.references import GuardedSchema
from ts_manifest.result import CallerError, Fault, pointer

# The mask keeps the model's text, which may be huge, out of the messages.
SETTINGS: dict[str, Any] = {"offline": True, "validate_formats": False, "mask": "value"}
URI = "https://kind.invalid/"  # only a name: nothing is fetched
MAX_EXPLAINED_BYTES = 16 << 10
TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}

Steps = tuple[str | int, ...]


class SchemaCheck:
    def __init__(self, kind: str, schema: dict[str, Any]) -> None:
        self.schema = schema
        self.parts: dict[str, Validator] = {}
        try:
            self.validator = jsonschema_rs.validator_for(schema, **SETTINGS)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            cause = str(error).partition("\n")[0]
            raise CallerError(f"the schema of the kind {kind!r} cannot be used: {cause}") from None

    def faults(self, manifest: dict[str, Any]) -> list[Fault]:
        if self.validator.is_valid(manifest):
            return []
        found = list(self.explain(manifest, all_errors))
        if len(found) == 1:
            return found
        # Whatever else a schema asks of a mistyped value follows from that one fault.
        mistyped = {fault.path: fault for fault in found if fault.code == "type"}
        return [fault for fault in found if mistyped.get(fault.path, fault) is fault]

    def first_fault(self, manifest: dict[str, Any]) -> list[Fault]:
        return [] if self.validator.is_valid(manifest) else [next(self.explain(manifest, first_error))]

    @cached_property
    def guarded(self) -> GuardedSchema:
        return GuardedSchema(self.schema)

    def part(self, place: str) -> Validator:
        """For the schema at this pointer in the guarded copy."""
        if not place and not self.guarded.markers:
            return self.validator
        if place not in self.parts:
            registry = jsonschema_rs.Registry([(URI, self.guarded.schema)])
            self.parts[place] = jsonschema_rs.validator_at(URI, place, registry=registry, **SETTINGS)
        return self.parts[place]

    def explain(
        self, manifest: Any, errors_of: Callable[[Validator, Any], Iterator[ValidationError]]
    ) -> Iterator[Fault]:
        """The faults of an invalid manifest, in the validator's order. There is always one."""
        stack: list[tuple[Steps, Iterator[ValidationError]]] = [((), errors_of(self.part(""), manifest))]
        followed, explained = set(), False
        while stack:
            above, errors = stack[-1]
            if (error := next(errors, None)) is None:
                stack.pop()
                continue
            steps = (*above, *error.instance_path)
            if not (marker := self.guarded.marker_of(error)):
                explained = True
                yield from self.describe(pointer(steps), error)
            elif (marker.target, steps) not in followed:
                followed.add((marker.target, steps))
                stack.append((steps, errors_of(self.part(marker.pointer), error.instance)))
        if not explained:  # only a schema that refers to itself without descending
            yield Fault("", "$ref", "does not fit the schema")

    def describe(self, path: str, error: ValidationError) -> Iterator[Fault]:
        kind = error.kind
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
        try:
            self.part(pointer([*error.schema_path, "not"])).validate(error.instance)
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


def all_errors(validator: Validator, value: Any) -> Iterator[ValidationError]:
    return validator.iter_errors(value)


def first_error(validator: Validator, value: Any) -> Iterator[ValidationError]:
    try:
        validator.validate(value)
    except ValidationError as error:
        yield error


def wrong_type(path: str, wanted: str, value: object) -> Fault:
    return Fault(path, "type", f"must be of type {wanted}, not {TYPE_NAMES.get(type(value), 'null')}")
