"""One row of the pinned data set, ready to be asked about."""

from typing import Any

from msgspec import Struct

from ts_qa.values import Json, Mistake, parse_json


class NoValue(Mistake):
    """A row lacks a column that it must have."""

    column = ""


class Item(Struct, frozen=True):
    """`fields` has the columns that the plan uses, as it spells them. `place` is file:line.

    `options` are the row's own choices, from `choices_column`.
    `decimal_comma` is set for CSV with semicolons, where 1,234 may be a fraction.
    """

    id: str
    fields: Json
    place: str = ""
    stratum: dict[str, str] = {}
    cluster: str | None = None
    options: list[str] = []
    decimal_comma: bool = False

    def get(self, column: str) -> Any:
        return self.fields.get(column)

    def value(self, column: str, use: str) -> Any:
        if (value := self.fields.get(column)) is None:
            mistake = NoValue(f"{self.place}: no value for {column!r}, which {use} names")
            mistake.column = column
            raise mistake
        return value

    def mistake(self, message: str) -> Mistake:
        return Mistake(f"{self.place}: {message}")

    def identity(self) -> Json:
        """A line of expected.jsonl, and the start of a row."""
        fields = {"item_id": self.id, "stratum": self.stratum, "cluster": self.cluster}
        return {name: value for name, value in fields.items() if value}


def unpacked(cell: Any) -> Any:
    """The list that a sheet's cell spells out, as JSON or as Python and pandas print one. Else the cell."""
    if not (isinstance(cell, str) and cell.startswith("[") and cell.endswith("]")):
        return cell
    try:
        return parse_json(cell)
    except (ValueError, RecursionError):
        return _python_list(cell)


def _python_list(cell: str) -> Any:
    import ast
    import json
    import re

    # numpy prints no commas, and Python would read its ['a' 'b'] as ['ab'].
    between_texts = re.sub(r"""'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?""", "\0", cell)
    if re.search(r"\0\s*\0", between_texts):
        return cell
    try:
        return parse_json(json.dumps(ast.literal_eval(cell)))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell


def letter(index: int) -> str:
    """A to Z, and then AA, AB and so on."""
    return (letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)
