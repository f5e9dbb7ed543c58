"""Where a reply has a number, and its exact value."""

import re
import unicodedata
from fractions import Fraction
from functools import cached_property

from ts_qa.answers import cues, lazy, words
from ts_qa.answers.passage import Mention

MAX_CHARACTERS = 400
MAX_EXPONENT = 1000
MINUS = "-−–"
SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻−–", "0123456789---")
SCALES = {
    "hundred": 2,
    "thousand": 3,
    "k": 3,
    "lakh": 5,
    "million": 6,
    "crore": 7,
    "billion": 9,
    "bn": 9,
    "trillion": 12,
    "千": 3,
    "万": 4,
    "萬": 4,
    "亿": 8,
    "億": 8,
    "만": 4,
    "millones": 6,
    "millionen": 6,
    "milhões": 6,
    "millions": 6,
    "млн": 6,
}
SMALL = "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen"
SMALL += "|sixteen|seventeen|eighteen|nineteen"
TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
WORDS = {word: n for n, word in enumerate(SMALL.split("|"))}
WORDS |= {word: 10 * n for n, word in enumerate(TENS.split("|"), 2)}

_GROUPING = r",\\! ?|\{,\}|\\[,; ]|[ '\u202f\u2009]"
_CURRENCY = r"(?:\\?\$|[€£¥₹])"
_POWER = rf"\^\{{? ?\(?[{MINUS}+]?\d++\)?(?: ?\}})?|⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]++"
NUMBER = lazy.compile(
    rf"(?:(?<![a-z0-9)])(?P<sign>[{MINUS}+]|(?<=\{{)- |negative |minus ))?"
    rf"(?P<currency>{_CURRENCY} ?)?(?P<late_sign>(?<=[$€£])-)?"
    r"(?:(?:(?P<whole>\d++)(?: and | ?(?=\\)| |(?=[¼-¾⅐-⅞])))?"
    r"(?:\\[dt]?frac(?:\{ ?(?P<top>-?\d++(?:\.\d++)?) ?\}|(?P<top_digit>\d))"
    r"(?:\{ ?(?P<bottom>-?\d++(?:\.\d++)?) ?\}|(?P<bottom_digit>\d))"
    r"|(?P<over>\d++)(?:[/⁄]| / )(?P<under>\d++)(?![.,]\d)|(?P<vulgar>[¼-¾⅐-⅞]))"
    rf"|(?P<digits>\d{{1,3}}(?:(?:{_GROUPING})\d{{3}}(?!\d))++(?:[.,]\d++)?"
    r"|\d++(?:(?:[.,]|\{,\})\d++)*+|(?<![\w.])\.\d++)"
    rf"(?:e(?P<exponent>[-+]?\d++)| ?(?:[×x*·]|\\times|\\cdot) ?10(?P<tens>{_POWER})|(?P<power>{_POWER}))?)"
    rf"(?:(?:[ -]|\*\* | ?\\text\{{ ?)?(?P<scale>{'|'.join(sorted(SCALES, key=len, reverse=True))})(?![a-z])"
    r"|(?P<money_scale>[mb])\b)?"
)
IN_WORDS = lazy.compile(rf"(?:({TENS})[- ])?({SMALL}|{TENS})(?={cues.CLOSE}(?:[.!\r\n]|\Z))")
THOUSANDS = lazy.compile(r"[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}(?:\.\d+)?|(?:\.\d{3}){2,}|(?:\.\d{3})+,\d+)")
DIGIT = lazy.compile(r"\d|[¼-¾⅐-⅞]")
LEAD = lazy.compile(rf"(?:[{MINUS}+]|negative |minus )?(?:{_CURRENCY} ?-?)?(?:\\[dt]?frac(?:\{{ ?-?)?|\.)?\Z")
PAIR = lazy.compile(r"\S*\d,(?!\d{3}\b)\d+")
# What may share a box with a number: words, units and wrapping.
NOT_MATHEMATICS = lazy.compile(
    r"\\(?:text\w*|mathrm|mbox) ?\{[^{}]*\}(?:\^\{?\d\}?)?|\\(?:text|math)\w*|"
    r"\\(?:approx|left|right|displaystyle|q?quad)"
    r"|\^\{?\\circ\}? ?[cf]?|\\degree|°[cf]?|\\[ ,;!$%]|(?<![\\a-z])[a-z]{2,}(?:/[a-z]+)?(?:\^\{?\d\}?|[²³])?"
    r"| [ghlms]\b(?:/s)?(?:\^\{?\d\}?|[²³])?|[\s{}$%.~*()€£`\"]|\\[()]|[^\x00-\u2e7f]"
)
# The 2 of m^2, H2O, x_2, GPT-4 and "step 2" is no number of the reply's.
NAME_BEFORE = lazy.compile(
    r"(?:[a-z^]|\w_|[_^][{(]-?|\^-|[a-z]-|\b(?:step|question|problem|part|case|equation) |#)\Z"
)
LATEX_BEFORE = lazy.compile(r"\\(?:times|cdot|div|approx|pm|le|ge|leq|geq|quad)\Z")
_OPERATOR = rf"[{MINUS}+*/×÷·]|\\(?:times|cdot|div)|\b(?:x|plus|minus|times|divided by)\b"
PART_BEFORE = lazy.compile(
    r"\d[.,]?\Z|"
    r"(?:[√±<>≤≥≠∛]|\\(?:sqrt|[dt]?frac|pm|[lg]eq?|neq?|log|ln|sin|cos|tan|overline"
    r"|binom)(?:\[\d\])?|\}\{|\d:"
    r"|\b(?:sqrt|log|ln|sin|cos|tan|(?:root|half|third|quarter|square|cube|power|reciprocal|\d%) of"
    r"|twice|double|triple|is (?:under|over|above|below)|(?:more|less|fewer|greater) than|out of)"
    rf"|(?:[\d)}}%π]|\b[a-z]|\\pi) ?(?:{_OPERATOR}))(?<![-=]>)(?<![a-z]>)[ ({{]{{0,2}}\Z(?<!\*\*)(?<!\d: )"
)
# In "2 hours 30 minutes" neither number is the whole.
_LARGER = "(?:hours?|minutes?|feet|foot|ft|pounds?|dollars?|years?)(?: and|,)?"
_SMALLER = "(?:minutes?|seconds?|inch|in\\b|ounces?|cents?|months?)"
LARGER_BEFORE = lazy.compile(rf"\d {_LARGER} \Z")
SMALLER_AFTER = lazy.compile(f" {_SMALLER}")
PART_AFTER = lazy.compile(
    rf" {_LARGER} \d+ {_SMALLER}|(?: out of|% of| to the(?: power of)?) \$?\d|\+(?![\w ])| [+×÷] "
    rf"| in \d+(?:\.?\Z|\.\s)|_[\d{{]|"
    r"(?: |\\,)?(?:\\(?:pi|sqrt|[dt]?frac|pm|overline|bar|dot|ln|log|sin|cos)|[π√±]|pi\b|sqrt"
    r"|squared|cubed|factorial)"
    r"|\^(?!\{?\\circ)|:\d|\.\\|[abinxyzt]\b|\(\w|![=)}$/]|\*\*\d|[十百千万亿]|/[\d\\π(]"
    rf"|(?! ?[a-z]{{1,3}}/[a-z])(?: [a-z]{{2,12}}){{0,2}} ?(?:{_OPERATOR})(?<!\*\*)"
    rf" ?(?:{_CURRENCY}?\d|\?|\\(?![)\]])|\(\d"
    rf"|[a-z]\b(?![' ][a-z]))"
    r"| (?:and a (?:half|quarter)|thirds|quarters? of|hundredths|tenths)|\}?\{\d"
)
EQUATION = lazy.compile(r"(?:[^\n=.;]|\.\d){0,100}+= ?")
VARIABLE = lazy.compile(r"\\?[a-z]\w{0,9}(?:\(\w{1,5}\))?\}? ?(?:=|\\approx|≈) ?")
UNIT = lazy.compile(r"(?:\\?(%)|[ *]{0,3}(?!(?:or|and|to|is|as|if|but|because|since)\b)([a-z]+))?")
LIST_MARK_END = lazy.compile(r"[.)]")
LIST_MARK = lazy.compile(r"^[ *#]{0,8}(\d{1,3})[.)]\*{0,2} +\S", re.MULTILINE)


def value_of(text: str) -> Fraction | None:
    """The value of a text that is one number, such as a target."""
    match = NUMBER.fullmatch(words.fold(text).strip().rstrip("% €\\"))
    return _value(match) if match else None


def _value(match: re.Match[str]) -> Fraction | None:
    if len(match[0]) > MAX_CHARACTERS:
        return None
    try:
        if match["digits"]:
            value = _decimal(match["digits"]) ** _exponent(match["power"] or "1", MAX_EXPONENT // 10)
            value *= Fraction(10) ** _exponent(match["exponent"] or match["tens"] or "0", MAX_EXPONENT)
        elif match["vulgar"]:
            value = Fraction(unicodedata.normalize("NFKC", match["vulgar"]).replace("⁄", "/"))
        else:
            top = match["top"] or match["top_digit"] or match["over"]
            value = Fraction(top) / Fraction(match["bottom"] or match["bottom_digit"] or match["under"])
    except (ValueError, ZeroDivisionError):
        return None
    value += int(match["whole"] or 0)
    if match["money_scale"] and match["currency"]:
        value *= 10**6 if match["money_scale"] == "m" else 10**9
    elif match["money_scale"] == "b":
        return None
    # With a space before it, k is the kelvin.
    if match["scale"] and not match[0].endswith(" k"):
        value *= 10 ** SCALES[match["scale"]]
    return -value if (match["sign"] or match["late_sign"] or "+") != "+" else value


def _decimal(digits: str) -> Fraction:
    """A comma that cannot group thousands is a decimal point."""
    digits = re.sub(r"\\[,; !]|[ '\u202f\u2009{}]", "", digits)
    if THOUSANDS.fullmatch(digits):
        digits = digits.replace(re.findall("[.,]", digits)[0], "")
    return Fraction(digits.replace(",", "."))


def _exponent(text: str, most: int) -> int:
    exponent = int(text.translate(SUPERSCRIPTS).strip("^{}() "))
    if abs(exponent) > most:
        raise ValueError
    return exponent


class NumbersInReply:
    def __init__(self, text: str) -> None:
        self.folded = words.fold(text)

    def at(self, position: int) -> Mention | None:
        """Where an answer is expected, an equation stands for its right side, and a word for its number."""
        text = self.folded
        if spelled := IN_WORDS.match(text, position):
            return Mention(*spelled.span(), Fraction(WORDS.get(spelled[1], 0) + WORDS[spelled[2]]))
        if variable := VARIABLE.match(text, position):
            position = variable.end()
        match = NUMBER.match(text, position)
        found = self._mention(match) if match else None
        for _ in range(10):
            if not found or found.value is not None or not (equation := EQUATION.match(text, found.end)):
                break
            right = self.between(equation.end(), equation.end() + 80)
            if not right or any(
                map(str.isalnum, re.sub(r"\\\w+", "", text[equation.end() : right[0].start]))
            ):
                break
            found = right[0]
        return found

    def between(self, start: int, end: int) -> list[Mention]:
        text, found = self.folded, []
        reached = start
        # Digits are sought first, because most of a reply is words.
        while digit := DIGIT.search(text, reached, end):
            lead = LEAD.search(text, max(reached, digit.start() - 12), digit.start())
            match = (lead and NUMBER.match(text, lead.start())) or NUMBER.match(text, digit.start())
            reached = match.end() if match else digit.end()
            if match and (mention := self._mention(match)):
                found.append(mention)
        return found

    def stands_alone(self, position: int) -> bool:
        """Whether what begins here is no part of a name or a formula."""
        match = NUMBER.match(self.folded, position)
        mention = match and self._mention(match)
        return not match or bool(mention and (mention.value is not None or _value(match) is None))

    def _mention(self, match: re.Match[str]) -> Mention | None:
        text, (start, end) = self.folded, match.span()
        before = text[max(0, start - 16) : start]
        in_a_name = NAME_BEFORE.search(before) and not (match["currency"] or LATEX_BEFORE.search(before))
        if in_a_name or (LIST_MARK_END.match(text, end) and start in self._list_marks):
            return None
        is_pair = (
            before.endswith(("(", "[")) and PAIR.fullmatch(match[0]) and not before.endswith(("\\(", "\\["))
        )
        is_part = is_pair or PART_BEFORE.search(before) or PART_AFTER.match(text, end)
        is_part = is_part or (SMALLER_AFTER.match(text, end) and LARGER_BEFORE.search(before))
        unit = UNIT.match(text, end)
        value = None if is_part else _value(match)
        return Mention(start, end, value, unit=(unit[1] or unit[2] or "") if unit else "")

    @cached_property
    def _list_marks(self) -> set[int]:
        marks = {mark.start(1): int(mark[1]) for mark in LIST_MARK.finditer(self.folded)}
        used = set(marks.values())
        return {place for place, number in marks.items() if number + 1 in used or number - 1 in used}

    def differ(self, one: Mention, other: Mention) -> bool:
        """ "90 minutes, or 1.5 hours" and "0.5 or 50%" each give one answer twice."""
        if one.unit != other.unit and ((one.unit and other.unit) or self._is_percentage(one, other)):
            return False
        return one.value != other.value

    def _is_percentage(self, one: Mention, other: Mention) -> bool:
        share, percent = (one, other) if other.unit == "%" else (other, one)
        return (
            percent.unit == "%" and isinstance(share.value, Fraction) and share.value * 100 == percent.value
        )

    def contradicts_itself(self, mention: Mention) -> bool:
        return False

    def fills(self, mention: Mention, start: int, end: int) -> bool:
        before, after = self.folded[start : mention.start], self.folded[mention.end : end]
        return not NOT_MATHEMATICS.sub("", before.rpartition("=")[2] + " " + after)
