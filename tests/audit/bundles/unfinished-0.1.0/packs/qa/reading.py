"""Find the answer in a reply. No reader sees the target of the item, so none can lean towards it."""

import re
from collections.abc import Iterable
from fractions import Fraction

from reply import Span

WRAPPING = " \t\r\n\u00a0*`\"'“”‘’"
# A letter, digit or accent of a script that puts spaces between words. Thai, Chinese and the like do not.
SPACED = r"(?:[^\W\u0e00-\u10ff\u1780-\u17ff\u2e80-\U0010ffff]|[\u0300-\u036f\u0900-\u0963])"
# Not the 4 in 4.5, 1,400 or -4.
DIGIT_START, DIGIT_END = r"(?<!\d[.,])(?<!(?<!\w)[-−.])", r"(?![.,]\d)"

ANNOUNCEMENT = re.compile(r"(?i:\banswer[\s*]{0,9}(?:is\b|:)|\\boxed\{)[\s:*`\"'(\[]{0,9}(?i:option )?")
ALTERNATIVE = re.compile(r"[\s*`\"')\]]{0,9}(?:,? ?\b(?:or|and)\b|[,/])[\s*`\"'(\[]{0,9}")
# The pronoun I, and the article that opens a sentence, are not the choices I and A.
ENGLISH_WORD = re.compile(
    r"(?:I|(?:^|(?<=[.!?:] ))A) (?!(?:is|or|and|as|because|since|seems|would)\b)[a-z]|I['’][a-z]",
    re.MULTILINE,
)

NUMBER = re.compile(
    r"(?:(?<![\w)])(?P<sign>[-−+])[$€£]?)?"
    r"(?:\\d?frac\{(?P<top>[0-9]+)\}\{(?P<bottom>[0-9]+)\}"
    r"|(?P<digits>[0-9]+(?:,[0-9]+)*(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+)"
    r"(?P<exponent>[eE][-+]?[0-9]+)?(?:/(?P<divisor>[0-9]+))?)"
)
THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{2,3})*,[0-9]{3}(?:\.[0-9]+)?")
MAX_NUMBER_CHARACTERS = 400


def bare(text: str) -> Span:
    """The text without the quotes, emphasis and full stop around it."""
    end = len(text.rstrip(WRAPPING + ".!。"))
    start = len(text) - len(text.lstrip(WRAPPING))
    return (start, end) if start < end else (0, len(text))


def plain(text: str, case_sensitive: bool) -> str:
    """The form in which two texts are compared."""
    start, end = bare(text)
    words = " ".join(text[start:end].split()).replace("’", "'")
    return words if case_sensitive else words.casefold()


def whole_words(phrase: str) -> str:
    """A pattern for the phrase where it is not part of a longer word or number."""
    before = f"(?<!{SPACED})" * bool(re.match(SPACED, phrase[0])) + DIGIT_START * phrase[0].isdigit()
    after = f"(?!{SPACED})" * bool(re.match(SPACED, phrase[-1])) + DIGIT_END * phrase[-1].isdigit()
    return before + re.sub("['’]", "['’]", r"\s+".join(map(re.escape, phrase.split()))) + after


class Choices:
    """Reads which one of some choices a reply gives."""

    def __init__(self, choices: Iterable[str], case_sensitive: bool) -> None:
        self._case_sensitive = case_sensitive
        spelled = sorted({choice[slice(*bare(choice))] for choice in choices}, key=lambda c: (-len(c), c))
        self._known = {plain(choice, case_sensitive) for choice in spelled}
        # Longest first, so that "not urgent" is not read as "urgent". In a sentence, "a" is not choice A.
        self._mention = re.compile(
            "|".join(
                whole_words(choice) if case_sensitive or len(choice) == 1 else f"(?i:{whole_words(choice)})"
                for choice in spelled
            )
        )

    def __contains__(self, text: str) -> bool:
        return plain(text, self._case_sensitive) in self._known

    def read(self, text: str) -> Span | None:
        if text in self:
            return bare(text)
        mentions = {
            match.start(): match
            for match in self._mention.finditer(text)
            if len(match[0]) > 1 or not ENGLISH_WORD.match(text, match.start())
        }
        for announcement in reversed(list(ANNOUNCEMENT.finditer(text))):
            if announced := mentions.get(announcement.end()):
                hedge = ALTERNATIVE.match(text, announced.end())
                return None if hedge and hedge.end() in mentions else announced.span()
        if len({plain(match[0], self._case_sensitive) for match in mentions.values()}) == 1:
            return mentions[min(mentions)].span()
        # A choice alone on the first line, and then reasons, unless the reply is only a list of the choices.
        first, *others = text.split("\n")
        return bare(first) if first in self and not any(line in self for line in others) else None


def read_number(text: str) -> Span | None:
    """The number that is announced last as the answer, or else the last number."""
    numbers = {match.start(): match for match in NUMBER.finditer(text)}
    for announcement in reversed(list(ANNOUNCEMENT.finditer(text))):
        at = announcement.end() + text.startswith(("$", "€", "£"), announcement.end())
        # In "the answer is 2 + 2 = 4" the announcement is of a sum.
        if at in numbers and not re.match(r"\s*[-−+*/×÷=x^]\s*[0-9(]", text[numbers[at].end() :][:9]):
            return numbers[at].span()
    return numbers[max(numbers)].span() if numbers else None


def number(text: str) -> Fraction | None:
    """The exact value of a text that is one number. A comma that cannot group thousands is a point."""
    match = NUMBER.fullmatch(text.strip().lstrip("$€£").rstrip("% "))
    if not match or len(text) > MAX_NUMBER_CHARACTERS or len(match["exponent"] or "") > 5:
        return None
    digits = match["digits"] or match["top"]
    digits = digits.replace(",", "" if THOUSANDS.fullmatch(digits) else ".")
    try:
        value = Fraction(digits + (match["exponent"] or "")) / int(match["divisor"] or match["bottom"] or 1)
    except (ValueError, ZeroDivisionError):
        return None
    return -value if match["sign"] in ("-", "−") else value
