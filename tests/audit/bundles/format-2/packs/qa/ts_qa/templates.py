"""Text with a row's values in it."""

import re
from collections.abc import Mapping
from typing import Any

from ts_qa.item import Item, letter
from ts_qa.values import as_text

# Only braces around a name are special, so that JSON in a prompt needs no escaping.
PLACEHOLDER = re.compile(r"\{\{(\w[\w .-]*)\}\}|\{(\w[\w .-]*)\}")
OPTIONS = "options"
MEDIA_PARTS = ("image", "image_url", "input_image", "input_audio", "input_file", "file", "document")


class Template:
    """`{name}` stands for a column, and `{{name}}` for the text {name}. Values are never searched again."""

    def __init__(self, text: str, parameter: str) -> None:
        self._parameter = parameter
        self.columns: list[str] = []
        self._texts = [""]
        parts = PLACEHOLDER.split(text)
        for before, escaped, column in zip(parts[::3], parts[1::3], parts[2::3], strict=False):
            self._texts[-1] += before if column else f"{before}{{{escaped}}}"
            if column:
                self.columns.append(column)
                self._texts.append("")
        self._texts[-1] += parts[-1]

    def fill(self, item: Item, extra: Mapping[str, Any] | None = None) -> str:
        """`extra` has values that are no columns."""
        pieces = [self._texts[0]]
        for column, after in zip(self.columns, self._texts[1:], strict=True):
            pieces += (
                as_text(extra[column]) if extra and column in extra else self._cell(item, column),
                after,
            )
        return "".join(pieces)

    def _cell(self, item: Item, column: str) -> str:
        if column == OPTIONS and item.options:
            return "\n".join(f"{letter(index)}. {option}" for index, option in enumerate(item.options))
        value = item.value(column, self._parameter)
        if isinstance(value, str):
            return value
        if _holds_media(value):
            remedy = "use `images` for files among the inputs, or `turns_column` for whole messages"
            raise item.mistake(f"{column!r} holds an image or a file, which would be sent as text; {remedy}")
        return as_text(value)


def _holds_media(value: object) -> bool:
    """Whether this is, or holds, a part of a message in the form of one of the APIs."""
    pending = [value]
    while pending:
        if isinstance(found := pending.pop(), list):
            pending += found
        elif isinstance(found, dict):
            kind = found.get("type")
            if kind in MEDIA_PARTS and not found.keys().isdisjoint(
                (kind, "image_url", "source", "file_data")
            ):
                return True
            pending += found.values()
    return False
