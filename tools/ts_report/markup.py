"""HTML in which all text is escaped unless it was built here."""

from collections.abc import Collection, Iterable, Sequence
from html import escape
from typing import TypeAlias

from ts_core.cli import printable


class Html(str):
    """Finished markup."""


Content: TypeAlias = "str | Iterable[Content] | None"


def join(content: Content) -> Html:
    if isinstance(content, Html):
        return content
    if isinstance(content, str):
        return Html(_text(content))
    return Html("".join(map(join, content or ())))


def _text(text: str) -> str:
    """A mark that would reorder or hide the words around it is spelled out. Tabs and line ends stay."""
    if not text.isprintable():
        text = "\t".join(map(printable, text.replace("\r\n", "\n").split("\t")))
    return escape(text)


def tag(name: str, *content: Content, **attributes: str | float | bool) -> Html:
    """`name` may carry classes, as in `p.note`. An underscore in an attribute's name stands for a hyphen."""
    name, *classes = name.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    spelled = "".join(
        f' {key.replace("_", "-")}="{"" if value is True else _text(str(value))}"'
        for key, value in attributes.items()
        if value is not False
    )
    return Html(f"<{name}{spelled}>" + ("" if name in ("meta", "input") else f"{join(content)}</{name}>"))


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[Content]],
    right: Collection[str] = (),
    scale: Content = None,
) -> Html:
    """A column with an empty heading holds plots, under `scale`. A narrow screen labels each cell itself."""
    columns = [(".number" if name in right else "" if name else ".plot", name) for name in header]

    def line(row: Sequence[Content]) -> Html:
        cells = zip(columns, row, strict=True)
        return tag("tr", (tag(f"td{kind}", cell, data_label=name) for (kind, name), cell in cells))

    head = tag("tr", (tag(f"th{kind}", name or scale, scope="col") for kind, name in columns))
    return tag("table", tag("thead", head), tag("tbody", map(line, rows)))


def note(*content: Content) -> Html:
    return tag("p.note", *content)


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… ({len(text) - limit:,} more characters)"
