"""What every part of the pack shares."""

import hashlib
import json
from typing import Any

Json = dict[str, Any]


class Fatal(Exception):
    """The unit cannot go on. The message is its last word to the user."""


def as_text(value: object) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def parse_json(text: str | bytes) -> Any:
    """NaN and Infinity, which are not JSON but which Python programs write, read as null."""
    return json.loads(text, parse_constant=lambda _: None)


def shorten(text: str, length: int = 300) -> str:
    line = " ".join(text.split())
    return line if len(line) <= length else line[:length] + "..."
