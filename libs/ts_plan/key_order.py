"""The order of keys in a lock, and so in the requests that are made from it."""

from typing import Any


def as_locked(value: Any, *, keep: bool = False) -> Any:
    """Sorted, but for a JSON Schema's `properties`: a model writes its fields in their order."""
    if isinstance(value, list | tuple):
        return [as_locked(each) for each in value]
    if not isinstance(value, dict):
        return value
    keys = value if keep else sorted(value)
    return {key: as_locked(value[key], keep=key == "properties" and not keep) for key in keys}
