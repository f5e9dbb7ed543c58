"""JSON values and text, as every part of qa treats them."""

import hashlib
import json
from typing import Any

Json = dict[str, Any]
Span = tuple[int, int]


class Mistake(Exception):
    """The plan or its data cannot be used. `key` is the path to the cause within the pack's params."""

    def __init__(self, message: str, *key: str | int) -> None:
        super().__init__(message)
        self.key = key


class SystemMistake(Mistake):
    """`key` is a role, and then the path to the cause within the system that fills it."""


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False)
_LENIENT = json.JSONDecoder(parse_constant=lambda _: None)


def digest(value: object) -> str:
    return hashlib.sha256(_CANONICAL.encode(value).encode()).hexdigest()


def parse_json(text: str | bytes) -> Any:
    """NaN and Infinity, which are not JSON but which Python programs write, read as null."""
    return _LENIENT.decode(text if isinstance(text, str) else text.decode("utf-8-sig"))


def dig(value: object, *steps: str | int) -> Any:
    """The value at a path of keys and indexes, or None."""
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and -len(value) <= step < len(value):
            value = value[step]
        else:
            return None
    return value


def objects(value: object) -> list[Json]:
    """The objects in what should be a list of them."""
    return [member for member in value if isinstance(member, dict)] if isinstance(value, list) else []


def shorten(text: str, length: int = 300) -> str:
    line = " ".join(text[: length * 20].split())
    return line if len(line) <= length else line[:length] + "..."
