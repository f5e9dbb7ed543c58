"""Which number a reply gives, and its exact value."""

import re
import unicodedata
from fractions import Fraction
from functools import cached_property

from ts_qa.answers import cues, rules, words
from ts_qa.answers.passage import MAX_SEARCHED, Mention, Passage
from ts_qa.answers.rules import Reading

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
NUMBER = re.compile(
    rf"(?:(?<![a-z0-9)])(?P<sign>[{MINUS}+]|negative "
    rf"|minus ))?(?P<currency>{_CURRENCY} ?)?(?P<late_sign>(?<=[$€£])-)?"
    r"(?:(?:(?P<whole>\d++)(?: and | ?(?=\\)| |(?=[¼-¾⅐-⅞])))?"
    r"(?:\\[dt]?frac(?:\{ ?(?P<top>-?\d++(?:\.\d++)?) ?\}|(?P<top_digit>\d))"
    r"(?:\{ ?(?P<bottom>-?\d++(?:\.\d++)?) ?\}|(?P<bottom_digit>\d))"
    r"|(?P<over>\d++)[/⁄](?P<under>\d++)(?![.,]\d)|(?P<vulgar>[¼-¾⅐-⅞]))"
    rf"|(?P<digits>\d{{1,3}}(?:(?:{_GROUPING})\d{{3}}(?!\d))++(?:[.,]\d++)?"
    r"|\d++(?:(?:[.,]|\{,\})\d++)*+|(?<![\w.])\.\d++)"
    rf"(?:e(?P<exponent>[-+]?\d++)| ?(?:[×x*·]|\\times|\\cdot) ?10(?P<tens>{_POWER})|(?P<power>{_POWER}))?)"
    rf"(?:(?:[ -]|\*\* | ?\\text\{{ ?)?(?P<scale>{'|'.join(sorted(SCALES, key=len, reverse=True))})(?![a-z])"
    r"|(?P<money_scale>[mb])\b)?"
)
IN_WORDS = re.compile(rf"(?:({TENS})[- ])?({SMALL}|{TENS})(?={cues.CLOSE}(?:[.!\r\n]|\Z))")
THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}(?:\.\d+)?|(?:\.\d{3}){2,}|(?:\.\d{3})+,\d+)")
DIGIT = re.compile(r"\d|[¼-¾⅐-⅞]")
# The 2 of m^2, H2O, x_2, GPT-4 and "step 2" is no number of the reply's.
NAME_BEFORE = re.compile(
    r"(?:[a-z_^]|[_^][{(]-?|\^-|[a-z]-|\b(?:step|question|problem|part|case|equation) |#)\Z"
)
LATEX_BEFORE = re.compile(r"\\(?:times|cdot|div|approx|pm|le|ge|leq|geq|quad)\Z")
_OPERATOR = rf"[{MINUS}+*/×÷·]|\\(?:times|cdot|div)|\b(?:x|plus|minus|times|divided by)\b"
PART_BEFORE = re.compile(
    r"(?:[√±<>≤≥≠∛]|\\(?:sqrt|[dt]?frac|pm|[lg]eq?|neq?|log|ln|sin|cos|tan|overline"
    r"|binom)(?:\[\d\])?|\}\{|\d:"
    r"|\b(?:sqrt|log|ln|sin|cos|tan|root of|(?:more|less|fewer|greater) than)"
    rf"|(?:[\d)}}%π]|\b[a-z]|\\pi) ?(?:{_OPERATOR}))(?<![-=]>)(?<![a-z]>)[ ({{]{{0,2}}\Z(?<!\*\*)(?<!\d: )"
)
PART_AFTER = re.compile(
    r"(?: |\\,)?(?:\\(?:pi|sqrt|[dt]?frac|pm|overline|bar|dot|ln|log|sin|cos)|[π√±]|pi\b|sqrt"
    r"|squared|cubed|factorial)"
    r"|\^(?!\{?\\circ)|:\d|\.\\|[abinxyzt]\b|\(\w|![=)}$/]|\*\*\d|[十百千万亿]|/[\d\\π(]"
    rf"|(?: [a-z]{{2,12}}){{0,2}} ?(?:{_OPERATOR})(?<!\*\*) ?(?:{_CURRENCY}?\d|\\(?![)\]])|\(\d"
    rf"|[a-z]\b(?![' ][a-z]))"
    r"| (?:and a (?:half|quarter)|thirds|quarters? of|hundredths|tenths)|\}?\{\d"
)
EQUATION = re.compile(r"(?:[^\n=.;]|\.\d){0,100}+= ?")
VARIABLE = re.compile(r"\\?[a-z]\w{0,9}(?:\(\w{1,5}\))?\}? ?(?:=|\\approx|≈) ?")
UNIT = re.compile(r"(?:\\?(%)|[ *]{0,3}(?!(?:or|and|to|is|as|if|but|because|since)\b)([a-z]+))?")
LIST_MARK = re.compile(r"^[ *#]{0,8}(\d{1,3})[.)]\*{0,2} +\S", re.MULTILINE)
# "For 7 days" and "(in 3 steps)" are circumstances, and "is 7." is a result.
ASIDE = re.compile(
    r"\b(?:for|after|in|over|per|within|during|on|from|across|among|by|with|at|every|each|all|of|en|pour|für)"
    r"(?: (?:the|all|all the|those|these|her|his|their|a|an|the first|the next|the last))? [$\\(]{0,3}\Z"
    r"|\bthe \Z|[a-z\d] \([^()]{0,60}\Z"
)
RESULT = re.compile(
    r"(?:[=≈:]|\\approx|'s|\b(?:is|are|was|be|equals|makes?|gives|get|leaves|(?:total|profit|sum"
    r"|average) of|so))"
    rf"(?: (?:about|approximately|exactly|us))?{cues.OPEN}\Z"
)
CHECKING = re.compile(
    r"[\n.(][\s*#]{0,6}(?:to |let's |let me |we can )?(?:double[- ])?(?:check|verif|note\b|confidence)"
)
OPENING_END = re.compile(rf"(?:\\?%| [a-z]+)?{cues.CLOSE}(?:[.\r\n]|,? ?(?:because|since)\b)")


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


def read(text: str, cut_off: bool = False) -> Reading:
    return rules.read(Passage(_InReply(text), 0, len(text), cut_off), WEAKER)


class _InReply:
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
            starts = range(max(reached, digit.start() - 12), digit.start() + 1)
            near = NUMBER.search(text, starts[0], digit.end() + 40)
            match = near and NUMBER.match(text, near.start())
            reached = match.end() if match else digit.end()
            if match and match.start() < end and (mention := self._mention(match)):
                found.append(mention)
        return found

    def _mention(self, match: re.Match[str]) -> Mention | None:
        text, (start, end) = self.folded, match.span()
        before = text[max(0, start - 16) : start]
        if start in self._list_marks or (
            NAME_BEFORE.search(before)
            and not LATEX_BEFORE.search(before)
            and not match["currency"]
            and not before.endswith((" _", "__"))
            and before != "_"
        ):
            return None
        is_part = PART_BEFORE.search(before) or PART_AFTER.match(text, end)
        unit = UNIT.match(text, end)
        return Mention(
            start, end, None if is_part else _value(match), (unit[1] or unit[2] or "") if unit else ""
        )

    @cached_property
    def _list_marks(self) -> set[int]:
        marks = {mark.start(1): int(mark[1]) for mark in LIST_MARK.finditer(self.folded)}
        used = set(marks.values())
        return {place for place, number in marks.items() if number + 1 in used or number - 1 in used}

    def differ(self, one: Mention, other: Mention) -> bool:
        """ "90 minutes, or 1.5 hours" and "0.5 or 50%" each give one answer twice."""
        if one.tag != other.tag and ((one.tag and other.tag) or self._is_percentage(one, other)):
            return False
        return one.value != other.value

    def _is_percentage(self, one: Mention, other: Mention) -> bool:
        share, percent = (one, other) if other.tag == "%" else (other, one)
        return percent.tag == "%" and isinstance(share.value, Fraction) and share.value * 100 == percent.value

    def contradicts_itself(self, mention: Mention) -> bool:
        return False


def opening(passage: Passage) -> Reading | None:
    """The reply opens with a number that is a sentence by itself, and goes on to give reasons."""
    mention, _ = passage.value_after(passage.start)
    if (
        not mention
        or not passage.follows(OPENING_END, mention)
        or VARIABLE.match(passage.text, passage.start)
    ):
        return None
    if "=" in passage.text[passage.start : mention.start]:
        return None
    rest = passage.part(mention.end)
    if rest.mentions and all(rules.alone_on_its_line(passage, other) for other in rest.mentions):
        return Reading("hedged") if any(other.value != mention.value for other in rest.mentions) else None
    last = last_sentence(rest)
    if last and last.mention and last.mention.value != mention.value:
        lead = rest.sentence_before(last.mention.start)
        if cues.CONCLUDING.search(lead) or RESULT.search(lead):
            return Reading("hedged")
    return Reading("opening", mention)


def last_sentence(passage: Passage) -> Reading | None:
    """The number of the last sentence that has any, or of several the one that is its result."""
    if (check := CHECKING.search(passage.text, max(passage.start, passage.end - 400), passage.end)) and (
        not cues.CONCLUDING.search(passage.text, check.end(), passage.end)
    ):
        checked = passage.part(passage.start, check.start() + 1)
        passage = checked if _last_numbers(checked) else passage
    if not (found := _last_numbers(passage)):
        return None
    last = found[-1]
    sentence = last.start - len(passage.sentence_before(last.start))
    # A reply that was cut off in its working has not come to its result.
    if passage.cut_off and (sentence > passage.start or len(found) > 1):
        return Reading("cut_off")
    if cues.DECLINING.search(passage.text, sentence, passage.end):
        return None
    found = [mention for mention in found if mention.start >= sentence]
    if not (kept := [mention for mention in found if not _is_denied(passage, mention)]):
        return Reading("negated")
    chosen = _result(passage, kept)
    if (
        not chosen
        or passage.follows(cues.DOUBTED_AFTER, chosen)
        or GUESS.search(passage.sentence_before(chosen.start))
    ):
        return Reading("hedged")
    return (
        None
        if passage.text[passage.sentence_end(chosen.end) - 1] == "?"
        else Reading("last_sentence", chosen)
    )


GUESS = re.compile(r"\b(?:maybe|perhaps|possibly|might be|could be|may be|between|if the answer)\b[^,]*\Z")
DENIED = re.compile(
    rf"(?:\bnot|n't|\bnever|cannot|instead of|rather than)(?: (?:be|equal|equal to|have|get"
    rf"|think it's|think it is|think the answer is))?{cues.OPEN}\Z"
)


def _is_denied(passage: Passage, mention: Mention) -> bool:
    return bool(DENIED.search(passage.sentence_before(mention.start)[-50:])) or passage.follows(
        WRONG, mention
    )


WRONG = re.compile(rf"{cues.CLOSE}(?:is|was|would be) (?:wrong|incorrect|not (?:the answer|correct|right))")


def _last_numbers(passage: Passage) -> list[Mention]:
    """The numbers on the last line that has any, as far back as a sentence can reach."""
    start = max(passage.start, passage.end - MAX_SEARCHED)
    end = passage.end
    while digit := DIGIT.search(passage.text[start:end][::-1]):
        end -= digit.start()
        line = max(start, passage.text.rfind("\n", start, end), end - 400)
        if found := passage.values.between(line, end):
            return found
        end = line
    return []


def _result(passage: Passage, found: list[Mention]) -> Mention | None:
    text = passage.text

    def before(mention: Mention) -> str:
        return text[max(passage.start, mention.start - 70) : mention.start]

    def is_bold(mention: Mention) -> bool:
        return passage.line_before(mention.start).count("**") % 2 == 1

    if len({mention.value for mention in found}) == 1:
        return found[-1]
    # Only what follows the last equals sign can be the result.
    equals = text.rfind("=", found[0].start, found[-1].start)
    outside = [m for m in found if not (ASIDE.search(before(m)) and not RESULT.search(before(m)))]
    outside = [m for m in outside if not OPEN_BRACKET.search(before(m))] or outside
    if any(m.start > equals for m in outside):
        outside = [m for m in outside if m.start > equals]
    results = [m for m in outside if RESULT.search(before(m))]
    for narrowed in (list(filter(is_bold, found)), outside, results):
        if narrowed and not any(
            passage.values.differ(narrowed[0], m)
            or (m.value != narrowed[0].value and not RESTATED.search(before(m)))
            for m in narrowed
        ):
            return narrowed[0]
    return found[-1] if results and results[-1] == found[-1] and passage.closes_sentence(found[-1]) else None


OPEN_BRACKET = re.compile(r"[a-z\d%*] \([^()]*\Z")
RESTATED = re.compile(r"\bor [$\\(*]*\Z")
WEAKER = (opening, last_sentence)
