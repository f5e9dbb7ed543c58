"""Aligned tables for people."""

import unicodedata
from collections.abc import Collection, Sequence

from ts_core.cli import printable


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    spacing = (letter for letter in text if unicodedata.category(letter) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in spacing)


def render(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[str] = ()) -> str:
    """The columns whose headings are in `right` align to the right."""
    columns = []
    for index, heading in enumerate(header):
        cells = [heading, *(row[index] for row in rows)]
        cells = [cell if cell.isprintable() else printable(cell).replace("\n", "\\n") for cell in cells]
        widths = [width(cell) for cell in cells]
        widest = max(widths)
        pad = str.rjust if heading in right else str.ljust
        columns.append(
            [pad(cell, widest + len(cell) - used) for cell, used in zip(cells, widths, strict=True)]
        )
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
