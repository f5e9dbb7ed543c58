"""Aligned tables for people."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from ts_core.cli import printable_line

# An underscore within a word is plain. Addresses and :emoji: are markup on GitHub.
MARKUP = re.compile(
    r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+](?!\d)|^[=#]", re.IGNORECASE
)
MENTION = re.compile(r"[@#](?=\w)")
FORMULA = re.compile(r"[\s\x00-\x1f]*[-+=@\uff0b\uff0d\uff1d\uff20]|[\t\r]")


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
        cells = [cell if cell.isprintable() else printable_line(cell) for cell in cells]
        widths = [width(cell) for cell in cells]
        widest = max(widths)
        pad = str.rjust if heading in right else str.ljust
        columns.append(
            [pad(cell, widest + len(cell) - used) for cell, used in zip(cells, widths, strict=True)]
        )
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def markdown(header: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[str] = ()) -> str:
    """The same table in GitHub's Markdown, in which every cell shows as the text that it is."""
    lines = [[markdown_text(cell) for cell in line] for line in (header, *rows)]
    lines.insert(1, ["--:" if heading in right else "---" for heading in header])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def markdown_text(text: str) -> str:
    """Text that makes no markup, link or second line."""
    escaped = MARKUP.sub(r"\\\g<0>", printable_line(text))
    # GitHub finds mentions and issue numbers after it has removed escapes, so a word joiner goes between.
    return MENTION.sub(r"\g<0>&#8288;", escaped)


def spreadsheet_text(text: str) -> str:
    """A cell of a CSV file that no spreadsheet takes for a formula."""
    return f"'{text}" if FORMULA.match(text) else text
