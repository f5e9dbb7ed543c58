"""HTML in which all text is escaped unless it was built here."""

from collections.abc import Collection, Iterable, Sequence
from html import escape
from typing import TypeAlias

from ts_core.cli import printable


class Html(str):
    """Finished markup."""


Content: TypeAlias = "str | Iterable[Content] | None"


def join(content: Content) -> Html:
    return Html(_joined(content))


def _joined(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else _text(content)
    return "".join([_joined(each) for each in content]) if content else ""


def _text(text: str) -> str:
    """A mark that would reorder or hide the words around it is spelled out. Tabs and line ends stay."""
    if not text.isprintable():
        text = "\t".join(map(printable, text.replace("\r\n", "\n").split("\t")))
    return escape(text)


def tag(name: str, /, *content: Content, **attributes: str | float | bool) -> Html:
    """`name` may carry classes, as in `p.note`. An underscore in an attribute's name stands for a hyphen."""
    name, _, classes = name.partition(".")
    spelled = ""
    for key, value in attributes.items():
        if value is not False:
            spelled += f' {key.replace("_", "-")}="{"" if value is True else _text(str(value))}"'
    if classes:
        spelled += f' class="{_text(classes).replace(".", " ")}"'
    rest = "" if name in ("meta", "input") else f"{_joined(content)}</{name}>"
    return Html(f"<{name}{spelled}>{rest}")


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[Content]],
    right: Collection[str] = (),
    scale: Content = None,
) -> Html:
    """A column with an empty heading holds plots, under `scale`. One that is empty throughout is left out.

    A narrow screen has no room for the heading, so there each number is labelled.
    """
    body = [[join(cell) for cell in row] for row in rows]
    columns = [
        (at, name, "number" if name in right else "text" if name else "plot")
        for at, name in enumerate(header)
        if any(row[at] for row in body)
    ]
    head = tag("tr", (tag(f"th.{kind}", name or scale, scope="col") for _, name, kind in columns))
    openings = [(at, f'<td class="{kind}" data-label="{_text(name)}">') for at, name, kind in columns]
    lines = ("".join(f"{opening}{row[at]}</td>" for at, opening in openings) for row in body)
    return tag("table.rows", tag("thead", head), tag("tbody", (Html(f"<tr>{line}</tr>") for line in lines)))


def facts(pairs: Iterable[tuple[str, Content]]) -> Html:
    """Labelled values. Empty ones are left out."""
    shown = ((name, join(value)) for name, value in pairs)
    return tag("dl.facts", ([tag("dt", label(name)), tag("dd", value)] for name, value in shown if value))


def folded(title: Content, *content: Content, is_open: bool = False) -> Html:
    """On paper it is always open."""
    return tag("details.fold", tag("summary", title), content, open=is_open)


def note(*content: Content) -> Html:
    return tag("p.note", *content)


def cut_short(total: int, shown: int, things: str, where: str = "estimates.json has") -> Content:
    return note(f"{shown:,} of {total:,} {things} are shown; {where} them all.") if total > shown else None


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:].removesuffix('.')}."


def some(names: Sequence[str], most: int = 3) -> str:
    """As a sentence lists them."""
    shown = [*map(label, names[:most]), *[f"{len(names) - most:,} more"] * (len(names) > most)]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def label(text: str, limit: int = 120) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-limit // 2 :]}"


def quoted(text: str, limit: int) -> Html:
    """A prompt or a reply. Its end stays, since that is where the question or the answer is."""
    if len(text) <= limit + 50:
        return tag("div.quote", text, dir="auto")
    gap = tag("span.gap", f"{len(text) - limit:,} characters left out")
    return tag("div.quote", text[: limit // 2], gap, text[-limit // 2 :], dir="auto")
