"""One row of the pinned data set, ready to be asked about."""

from typing import Any

from msgspec import Struct

from ts_qa.values import Json, Mistake, shorten


class Item(Struct, frozen=True):
    """`place` is file:line. `options` are the row's own choices, from `choices_column`.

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
        """The value or None. Letter case counts only between two columns; `a.b` and `a.0` reach inside a."""
        if column in self.fields:
            return self.fields[column]
        found = _child(self.fields, column)
        if found is None and "." in column:
            found = self.fields
            for step in column.split("."):
                found = _child(found, step)
        return found

    def value(self, column: str, use: str) -> Any:
        if (value := self.get(column)) is None:
            columns = shorten(", ".join(self.fields))
            raise self.mistake(f"no value for {column!r}, which {use} names; the row has: {columns}")
        return value

    def mistake(self, message: str) -> Mistake:
        return Mistake(f"{self.place}: {message}")

    def identity(self) -> Json:
        """A line of expected.jsonl, and the start of a row."""
        fields = {"item_id": self.id, "stratum": self.stratum, "cluster": self.cluster}
        return {name: value for name, value in fields.items() if value}


def _child(parent: object, name: str) -> Any:
    if isinstance(parent, list):
        return parent[int(name)] if name.isdecimal() and int(name) < len(parent) else None
    if not isinstance(parent, dict):
        return None
    if name in parent:
        return parent[name]
    folded = name.strip().casefold()
    return next((value for key, value in parent.items() if key.strip().casefold() == folded), None)
