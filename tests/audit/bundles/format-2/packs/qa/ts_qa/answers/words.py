"""Where a phrase stands in a text as itself, and not as part of a longer word or number."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal

from ts_qa.answers import lazy

# A letter, digit or accent of a script that puts spaces between words. Thai, Chinese and the like do not.
# A range takes time to compile for each character in it, so the wide one above U+2E7F is not spelt out.
SPACED = r"(?:(?=[\x00-\u0dff\u1100-\u177f\u1800-\u2e7f])[^\W_]|[\u0300-\u036f\u0900-\u0963])"
IS_SPACED = lazy.compile(SPACED)
WORD_BEFORE = lazy.compile(rf"(?<={SPACED})|(?<={SPACED}[-‐‑_])")
WORD_AFTER = lazy.compile(rf"[-‐‑_]?{SPACED}|['’]t\b|[+#](?![\w(])")
NUMBER_BEFORE = lazy.compile(
    r"(?<=\d[.,/:])|(?<=(?<!\w)[-−–.])|(?<=[√^])|(?<=[\^}]\{)|(?<=(?:sqrt|frac)\{)|(?<=\d\{,\})"
    r"|(?<=\d )(?=\d{3}\b|\d+/\d)"
)
NUMBER_AFTER = lazy.compile(
    r"[.,/:]\d|\{,\}\d|[\^π√]|\\(?:sqrt|pi|frac)| \d{3}\b| \d+/\d"
    r"| (?:hundred|thousand|[mb]illion|trillion)\b",
    re.IGNORECASE,
)
FULL_WIDTH = lazy.compile(r"[０-９Ａ-Ｚａ-ｚ]|－(?=\d)|．(?<=\d．)(?=\d)")
PILED_MARKS = lazy.compile(r"(?<![^\w\x00-\u02ff])[^\w\x00-\u02ff]{100}|[\uff9e\uff9f]{100}")
MAX_TRIES = 100_000


class TooCostly(Exception):
    """The reply cannot be read within the limits. Its verdict is missing."""


def composed(text: str, form: Literal["NFC", "NFKC"] = "NFC") -> str:
    """Unicode's normal form, except of a pile of accents, which takes time in the square of its height."""
    return text if text.isascii() or PILED_MARKS.search(text) else unicodedata.normalize(form, text)


class Effort:
    """A limit on work that depends on the input alone, so that every machine gives the same verdict."""

    def __init__(self) -> None:
        self._left: float = MAX_TRIES

    def spend(self, tries: float) -> None:
        self._left -= tries
        if self._left < 0:
            raise TooCostly(f"reading the reply takes more than the limit of {MAX_TRIES:,} tries")


def fold(text: str, case_sensitive: bool = False) -> str:
    """One spelling of each letter and mark, with every character in its place."""
    if not text.isascii():
        text = text.replace("’", "'").replace("\u00a0", " ")
        text = FULL_WIDTH.sub(lambda match: chr(ord(match[0]) - 0xFEE0), text)
    return text if case_sensitive else text.replace("İ", "i").lower().replace("ς", "σ")


def stands_alone(text: str, start: int, end: int) -> bool:
    first, last = text[start], text[end - 1]
    return not (
        (WORD_BEFORE.match(text, start) and IS_SPACED.match(first))
        or (WORD_AFTER.match(text, end) and IS_SPACED.match(last))
        or (first.isdigit() and NUMBER_BEFORE.match(text, start))
        or (last.isdigit() and NUMBER_AFTER.match(text, end))
    )


def occurrences(text: str, phrases: list[str], effort: Effort) -> Iterator[tuple[int, str]]:
    """Each place where each phrase stands, alone or not."""
    for phrase in phrases:
        effort.spend(len(text) / 50_000)
        at = text.find(phrase)
        while at >= 0:
            effort.spend(1 + len(phrase) / 100)
            yield at, phrase
            at = text.find(phrase, at + 1)


def places(text: str, sought: Sequence[str], start: int, end: int, most: int) -> list[int]:
    """Where any of these stand, in order. Of each, only the last `most`."""
    found = set()
    for word in sought:
        at = end
        for _ in range(most):
            if (at := text.rfind(word, start, at)) < 0:
                break
            found.add(at)
    return sorted(found)
