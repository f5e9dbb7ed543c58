"""Placeholders as other tools write them, which qa would send to the model as they are."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from ts_qa.templates import PLACEHOLDER, Template
from ts_qa.values import Json, Mistake

REQUEST_TEMPLATES = ("prompt", "system_prompt", "turns", "images", "follow_ups")
# Jinja's {{ q }} and {{ doc.q | trim }}, and Python's {q[0]} and {q!r}.
FOREIGN = re.compile(
    r"\{{1,3}[ \t]*(?:(?:item|doc|row|vars|sample)\.)?(\w[\w -]{0,200})([.\[|!][^{}]{0,200})?\}{1,3}"
)
Key = tuple[str | int, ...]


def mistaken(params: Json, bodies: list[Any], is_column: Callable[[str], bool]) -> Iterator[Mistake]:
    """`{{name}}` is the way to write braces, so only the sole mention of a real column is a slip."""
    texts = list(_texts(params, ()))
    request = [(key, text) for key, text in texts if key[0] in REQUEST_TEMPLATES]
    request += _texts(bodies, ())
    # A prompt may well show the form of an answer, as in "end with {{answer}}".
    targets = {"target", *(text for key, text in texts if key[-1] == "target_column")}
    yield from _in_group(request, targets, is_column)
    for key, text in texts:
        if key[-1] in ("rubric", "kind"):
            yield from _in_group([(key, text)], set(), is_column)


def _in_group(
    texts: list[tuple[Key, str]], allowed: set[str], is_column: Callable[[str], bool]
) -> Iterator[Mistake]:
    named = allowed.union(*(Template(text, "").columns for _, text in texts))
    mentioned = {name.casefold() for name in named}
    for key, text in texts:
        for found in FOREIGN.finditer(text):
            name, ours = found[1].strip(), PLACEHOLDER.fullmatch(found[0])
            if (ours and ours[2]) or name.casefold() in mentioned or not is_column(name):
                continue
            mentioned.add(name.casefold())
            index = re.match(r"\[(\d+)\]", found[2] or "")
            meant = f"{name}.{index[1]}" if index else name
            message = f"{found[0]} would be sent as text, without the column {name!r}; write {{{meant}}}"
            yield Mistake(message, *key)


def _texts(value: Any, key: Key) -> Iterator[tuple[Key, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(child, (*key, step))


def naming(params: Json, column: str) -> Key:
    """The place of a parameter that names the column, if one does."""
    return next((key for key, text in _texts(params, ()) if text == column or f"{{{column}}}" in text), ())
