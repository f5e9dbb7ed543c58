"""JSON in a reply, and the comparison of JSON values."""

import re
from collections.abc import Callable
from typing import Any

from ts_qa.answers import lazy
from ts_qa.values import Span, parse_json

MAX_DEPTH = 100
MARK = lazy.compile(r'["\[\]{}]')
STRING_END = lazy.compile(r'(?:[^"\\\n]++|\\.)*+"')
FENCE = lazy.compile(
    r"^[ \t]*+```(?:json)?[ \t\r]*+\n(.*?)(?:```|\Z)", re.DOTALL | re.MULTILINE | re.IGNORECASE
)


def parsed(text: str) -> Any:
    """The object or list that a text spells, or None."""
    if text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        return parse_json(text)
    except (ValueError, RecursionError):
        return None


def read(text: str) -> tuple[Any, Span, str] | None:
    """The reply's one object or list, where it stands, and the name of the rule that found it."""
    if (value := parsed(text)) is not None:
        return value, (0, len(text)), "whole"
    for rule, spans in (
        ("code_fence", (fence.span(1) for fence in FENCE.finditer(text))),
        ("only_json", iter(_bracketed(text))),
    ):
        found = [(value, span) for span in spans if (value := parsed(text[slice(*span)])) is not None]
        # Beside an object, a list in a sentence is more often a citation such as [1].
        found = [each for each in found if isinstance(each[0], dict) or rule == "code_fence"] or found
        if found:
            value, span = found[-1]
            return (value, span, rule) if all(equal(value, other) for other, _ in found) else None
    return None


def _bracketed(text: str) -> list[Span]:
    """The outermost brackets. What is inside a broken object is only a part of the answer."""
    spans, depth, start, at = [], 0, 0, 0
    while mark := MARK.search(text, at):
        at = mark.end()
        if mark[0] in "[{":
            start, depth = start if depth else mark.start(), depth + 1
        elif depth and mark[0] == '"':
            if not (string := STRING_END.match(text, at)):
                break
            at = string.end()
        elif depth and not (depth := depth - 1):
            spans.append((start, at))
    return spans


def _identical(given: Any, wanted: Any) -> bool:
    return bool(given == wanted) and isinstance(given, bool) == isinstance(wanted, bool)


def equal(given: Any, wanted: Any, same: Callable[[Any, Any], bool] = _identical, depth: int = 0) -> bool:
    """Keys may come in any order, and 1.0 is 1, but true is not. `same` compares two single values."""
    if depth > MAX_DEPTH:
        return False
    if isinstance(given, dict) and isinstance(wanted, dict):
        return given.keys() == wanted.keys() and all(
            equal(given[k], wanted[k], same, depth + 1) for k in given
        )
    if isinstance(given, list) and isinstance(wanted, list):
        pairs = zip(given, wanted, strict=False)
        return len(given) == len(wanted) and all(equal(*pair, same, depth + 1) for pair in pairs)
    return not isinstance(given, dict | list) and not isinstance(wanted, dict | list) and same(given, wanted)
