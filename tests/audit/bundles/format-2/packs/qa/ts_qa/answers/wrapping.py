"""Quotes, Markdown, LaTeX, tags and JSON around a whole answer. A mark counts only with its partner."""

import re
from collections.abc import Iterator

from ts_qa.answers import lazy
from ts_qa.values import Span

MAX_LAYERS = 12
LATEX = r"\\(?:boxed|fbox|text(?:bf|it|rm|tt)?|math(?:bf|it|rm|sf)|mbox|boldsymbol|underline) ?\{"
# The last group that takes part is the inside.
WRAPPED = lazy.compile(
    r"```(?:[\w+-]*\n)?((?:(?!```).)+)```"
    r"|(\*{1,3}|`{1,2}|\${1,2}|[\"'])((?:(?!\2).|(?<=\w)(?=\2)'(?=\w))+)\2"
    r"|(_{1,2})([^_].*?)\4"
    r"|[“„]([^“”]+)[”“]|‘([^‘]+)’|«([^«]+)»|「([^「]+)」"
    r"|\\[(\[]((?:(?!\\[)\]]).)+)\\[)\]]"
    rf"|{LATEX}((?:[^{{}}]|\{{(?:[^{{}}]|\{{[^{{}}]*+\}})*+\}})++)\}}"
    r"|<(answer|final|final_answer|result|output|b|strong|i|em|code)>((?:(?!</\12>).)+)</\12>"
    r"|\{\s*+\"(?:final_)?answer\"\s*+:\s*+([^{}\[\],]+|\"[^\"]*\")\s*+\}"
    r"|[(\[]([A-Za-z])[)\]]",
    re.DOTALL,
)
# What is left of emphasis when a pattern has cut a sentence in two.
HALF_BOLD = lazy.compile(r"\*\*([^*]+)|([^*]+)\*\*")
OPENERS = frozenset("`*$\"'_“„‘«「\\<{([")


def layers(text: str, *, underscores: bool = True) -> Iterator[Span]:
    """The text, and then what is left of it as each wrapping or final stop comes off."""
    start, end = 0, len(text)
    for _ in range(MAX_LAYERS):
        part = text[start:end]
        start, end = end - len(part.lstrip()), start + len(part.rstrip())
        if start >= end:
            return
        yield start, end
        last = text[end - 1]
        # After a digit, an exclamation mark may be a factorial.
        if last in ".。" or (last in "!！" and not text[end - 2 : end - 1].isdigit()):
            end -= 1
            continue
        opens = text[start] in OPENERS and (underscores or text[start] != "_")
        match = WRAPPED.fullmatch(text, start, end) if opens else None
        if not match and "*" in (text[start], last):
            match = HALF_BOLD.fullmatch(text, start, end)
        if not match:
            return
        start, end = match.span(match.lastindex or 0)


def bare(text: str) -> Span:
    return [(0, len(text)), *layers(text)][-1]


def plain(text: str, case_sensitive: bool) -> str:
    """The form in which two texts are compared."""
    words = " ".join(text.split()).replace("’", "'")
    return words if case_sensitive else words.casefold()


def core(target: str) -> str:
    """A target or a choice without its wrapping. Its underscores are its own, as in `__init__`."""
    if target[:1].isalnum() and target[-1].isalnum():
        return target
    return target[slice(*[(0, len(target)), *layers(target, underscores=False)][-1])]
