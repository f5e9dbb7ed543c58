"""Records as plain values, less their defaults."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec


def without_defaults(value: Any, always: Mapping[type, Collection[str]] = {}) -> Any:
    """`always` has fields to keep in any case.

    msgspec's own `omit_defaults` goes by identity, so it would keep a default that a user had typed.
    """
    if isinstance(value, list):
        return [without_defaults(child, always) for child in value]
    if isinstance(value, dict):
        return {key: without_defaults(child, always) for key, child in value.items()}
    if not isinstance(value, msgspec.Struct):
        return value
    kept = {}
    for field in msgspec.structs.fields(value):
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        if (child := getattr(value, field.name)) != default or field.name in always.get(type(value), ()):
            kept[field.encode_name] = without_defaults(child, always)
    return kept
