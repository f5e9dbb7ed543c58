"""Which of some choices a reply gives."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property

from ts_qa.answers import cues, rules, words
from ts_qa.answers.passage import MAX_MENTIONS, MAX_SEARCHED, Mention, Passage
from ts_qa.answers.rules import Reading

FEW = 30
TOKEN = re.compile(r"[a-z0-9]+|\S")
# The article and the pronoun are not the choices A and I, nor is "no" in "no idea" the choice no.
ORDINARY_WORD = re.compile(
    r"(?:a|i) (?!(?:is|or|and|as|because|since|seems|fits|looks|fails|matches)\b)[*\"']{0,2}\w|i'[a-z]"
    r"|no (?!(?:because|since|as|or|and|it|the|this|that|there|i|we|you|he|she|they|is)\b)\w"
)
A_WOULD = re.compile(r"a (?:would|could|might|may|must|has|does|can|was|also)\b")
ABBREVIATION = re.compile(
    r"(?<=\b[a-z]\.)[a-z]\.|[a-z]\.[a-z]\b|(?<=°).|(?<=° ).|[a-z]'s|(?<=[a-z]').|(?<=\\)."
)
# In running text a letter is a choice only where it is pointed at: not in "hepatitis B" or "f(A)".
POINTED_AT = re.compile(
    rf"(?:(?:\A|[.,;:!?\n/&•>→。，：、-]|\b(?:{cues.OPTION}s?|is|be|so|therefore|thus|hence|say|not|or|and|but|nor"
    r"|than|with|between|both|either|neither|maybe|perhaps|possibly|probably|definitely|leaves|meant?|out|pick"
    r"|choose|select|think|that|while|because|since|although|though|also|actually|es|est|ist|o|ou|oder|или)"
    rf"|'s|[^\x00-\u2e7f]){cues.OPEN}|(?<!\w)[(\[]|\*\*|\{{)\Z"
)
OPTION_TEXT = re.compile(rf"{cues.CLOSE}[.:,：–—-]?{cues.MARKS}")
OPENING_END = re.compile(
    rf"{cues.CLOSE}(?:[.,;:!：。，、！\r\n(（–—]|- |\Z|(?:because|since|as)\b)|\*{{0,2}}[)）]"
)
FIELD = re.compile(rf"[-{{ ]{{0,8}}{cues.OPEN}[^\W\d][\w ]{{1,30}}{cues.CLOSE}[:：]{cues.MARKS}")
FIELD_END = re.compile(rf"{cues.CLOSE}(?:[.,]?{cues.CLOSE}\r?\Z|, ?\")")
KEY = re.compile(r"\"\w+\" ?: ?\"?\Z")
SUBJECT = re.compile(rf"{cues.CLOSE}(?:is|are|has|says|seems|would|does)\b")


class Choices:
    """`spellings` gives the choice that each text stands for. A letter and its option are one choice."""

    def __init__(self, spellings: Mapping[str, str], case_sensitive: bool) -> None:
        self.case_sensitive = case_sensitive
        self.by_spelling = {self.fold(" ".join(text.split())): choice for text, choice in spellings.items()}
        for text, choice in list(self.by_spelling.items()):
            if "_" in text.strip("_"):
                self.by_spelling.setdefault(text.replace("_", " "), choice)
                self.by_spelling.setdefault(text.replace("_", "\\_"), choice)
        lengths = defaultdict(set)
        for text in self.by_spelling:
            lengths[text[0]].add(len(text))
        # Longest first, so that "not urgent" is not read as "urgent".
        self.lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}

    def fold(self, text: str) -> str:
        return words.fold(text, self.case_sensitive)

    def read(self, text: str, cut_off: bool = False) -> Reading:
        return rules.read(Passage(_InReply(self, text), 0, len(text), cut_off), WEAKER)

    def candidates(self, text: str) -> list[str]:
        """The spellings that may be in a text. With many, it costs the same as with few."""
        if len(self.by_spelling) <= FEW:
            return list(self.by_spelling)
        index = self._by_rarest_token
        return [spelling for token in index.keys() & set(TOKEN.findall(text)) for spelling in index[token]]

    @cached_property
    def _by_rarest_token(self) -> dict[str, list[str]]:
        tokens = {spelling: TOKEN.findall(spelling) for spelling in self.by_spelling}
        counts = Counter(token for found in tokens.values() for token in found)
        index = defaultdict(list)
        for spelling, found in tokens.items():
            index[min(found, key=counts.__getitem__)].append(spelling)
        return index


class _InReply:
    def __init__(self, choices: Choices, text: str) -> None:
        self._choices, self._text = choices, text
        self.folded = words.fold(text)
        self._compared = choices.fold(text) if choices.case_sensitive else self.folded

    def at(self, position: int) -> Mention | None:
        if not (found := self._spelled_at(position)) or not found.tag:
            return found
        # A letter's own option, where it follows, is part of the mention.
        option = self._option_after(found)
        return found._replace(end=option.end) if option and option.value == found.value else found

    def _spelled_at(self, position: int) -> Mention | None:
        text = self._compared
        for length in self._choices.lengths.get(text[position : position + 1], ()):
            spelling, end = text[position : position + length], position + length
            if end > len(text) or (choice := self._choices.by_spelling.get(spelling)) is None:
                continue
            is_letter = length == 1 and spelling.isascii() and spelling.isalpha()
            if words.stands_alone(text, position, end) and not self._is_a_word(position, length, is_letter):
                return Mention(position, end, choice, spelling.lower() if is_letter else "")
        return None

    def _is_a_word(self, position: int, length: int, is_letter: bool) -> bool:
        folded = self.folded
        if is_letter and ABBREVIATION.match(folded, position):
            return True
        if length > 2 or not ORDINARY_WORD.match(folded, position):
            return False
        if self._text[position] != "A":
            return is_letter or folded.startswith("no", position)
        before = folded[max(0, position - 8) : position].rstrip(" *\"'(")
        return not (before[-1:].isalnum() or before.endswith(",") or A_WOULD.match(folded, position))

    def _option_after(self, letter: Mention) -> Mention | None:
        gap = OPTION_TEXT.match(self.folded, letter.start + 1)
        option = self._spelled_at(gap.end()) if gap and gap[0] else None
        return option if option and not option.tag else None

    def between(self, start: int, end: int) -> list[Mention]:
        part = self._compared[start:end]
        places = {start + at for at, _ in words.occurrences(part, self._sought(part))}
        if self._letters:
            places.update(match.start() for match in self._letters.finditer(self._text, start, end))
        found: list[Mention] = []
        for place in sorted(places)[-10 * MAX_MENTIONS :]:
            if (found and place < found[-1].end) or not (mention := self.at(place)) or mention.end > end:
                continue
            if not mention.tag or POINTED_AT.search(self.folded[max(0, place - 24) : place]):
                found.append(mention)
        return found

    def _sought(self, part: str) -> list[str]:
        return [
            text
            for text in self._choices.candidates(part)
            if not (len(text) == 1 and "a" <= text.lower() <= "z")
        ]

    @cached_property
    def _letters(self) -> re.Pattern[str] | None:
        return LETTER if any(len(text) == 1 for text in self._choices.candidates(ALPHABET)) else None

    def differ(self, one: Mention, other: Mention) -> bool:
        return one.value != other.value

    def contradicts_itself(self, mention: Mention) -> bool:
        """A letter with another letter's option as all that follows it."""
        option = self._option_after(mention) if mention.tag else None
        return bool(option and option.value != mention.value and ENDED.match(self.folded, option.end))


LETTER = re.compile(
    r"\b(?:[A-Z]\b|[a-z](?:(?=\))|(?:(?<=ption .)|(?<=\n.)|(?<=or .))\b))",
    re.ASCII,
)
ALPHABET = " ".join(map(chr, [*range(65, 91), *range(97, 123)]))
ENDED = re.compile(rf"{cues.CLOSE}(?:[.\r\n]|\Z)")


def own_line(passage: Passage) -> Reading | None:
    """A choice alone on a line, or as the value of a field such as `Sentiment:`."""
    found = [m for m in passage.mentions if rules.alone_on_its_line(passage, m) or _fills_a_field(passage, m)]
    if not found or any(passage.denied(m) for m in found):
        return None
    if len({mention.value for mention in found}) > 1:
        # After the options have been echoed, one of them may be said again.
        *options, last = found
        repeated = Counter(mention.value for mention in options)
        is_answer = len(repeated) == len(options) > 1 and last.value in repeated
        return Reading("own_line", last) if is_answer else None
    last = found[-1]
    # A line such as "Option A:" or "**Positive**" may head a discussion of each choice in turn.
    others = [m for m in passage.mentions if m.value != last.value and m.start > last.start]
    return None if others and last.start > passage.start + 30 else Reading("own_line", last)


def _fills_a_field(passage: Passage, mention: Mention) -> bool:
    before = passage.line_before(mention.start)
    named = KEY.search(before) or (FIELD.fullmatch(before) and not cues.DOUBTED_BEFORE.search(before))
    return bool(named and FIELD_END.match(passage.line_after(mention.end)))


def called_right(passage: Passage) -> Reading | None:
    """The one choice of which the reply says that it is correct."""
    found = []
    for mention, following in zip(passage.mentions, [*passage.mentions[1:], None], strict=False):
        end = following.start if following and following.value != mention.value else passage.end
        said = cues.CALLED_RIGHT.match(passage.text, mention.end, passage.end)
        if (
            said
            and said.end() <= end
            and _is_meant(passage, mention)
            and not cues.DENIED_BEFORE.search(said[0])
        ):
            found.append(mention)
    if len({mention.value for mention in found}) > 1:
        return Reading("hedged")
    return Reading("called_right", found[-1]) if found else None


def opening(passage: Passage) -> Reading | None:
    """The reply opens with a choice, and then gives its text or its reasons."""
    mention, _ = passage.value_after(passage.start)
    with_its_option = mention and mention.tag and mention.end > mention.start + 1
    if not mention or not (with_its_option or passage.follows(OPENING_END, mention)):
        return None
    if passage.follows(SUBJECT, mention) or passage.listed(mention) or passage.denied(mention):
        return None
    # "A:" opens the answer to a "Q:".
    if passage.text.startswith("a:", mention.start) or passage.follows(cues.DOUBTED_AFTER, mention):
        return None
    concluded = conclusion(passage)
    if concluded and concluded.mention and concluded.mention.value != mention.value:
        return Reading("hedged")
    return Reading("opening", mention)


def conclusion(passage: Passage) -> Reading | None:
    """The last choice that is not denied, in a sentence that concludes."""
    last = next((m for m in reversed(passage.mentions) if not passage.denied(m)), None)
    if passage.cut_off or not last or passage.doubted(last) or not _is_asserted(passage, last):
        return None
    sentence = passage.sentence_before(last.start)
    if not (signals := list(cues.CONCLUDING.finditer(sentence))):
        return None
    since = last.start - len(sentence) + signals[-1].start()
    rivals = [m for m in passage.mentions if m.start >= since and m.value != last.value]
    if not all(map(passage.denied, rivals)) or cues.DECLINING.search(passage.text, since, passage.end):
        return None
    if any(m.value == last.value for m in passage.mentions if m.start > last.start):
        return None
    return Reading("conclusion", last)


def only_mention(passage: Passage) -> Reading | None:
    """One choice is mentioned, apart from those that are denied."""
    if passage.end - passage.start > MAX_SEARCHED or len(passage.mentions) == MAX_MENTIONS:
        return None
    kept: list[Mention] = []
    denied = set()
    for mention in passage.mentions:
        if passage.denied(mention):
            denied.add(mention.value)
        elif kept and kept[0].value != mention.value:
            return None
        else:
            kept.append(mention)
    if denied and (not kept or kept[0].value in denied):
        return Reading("negated")
    if not kept or cues.DECLINING.search(passage.text, passage.start, passage.end):
        return None
    meant = (m for m in kept if not passage.doubted(m) and (not m.tag or _is_asserted(passage, m)))
    return Reading("only_mention", first) if (first := next(meant, None)) else None


def _is_meant(passage: Passage, mention: Mention) -> bool:
    return not (passage.denied(mention) or passage.doubted(mention))


def _is_asserted(passage: Passage, mention: Mention) -> bool:
    """Whether the choice is what the sentence says, and not what it speaks of."""
    if passage.follows(SUBJECT, mention):
        return False
    before = passage.sentence_before(mention.start)
    is_entry = mention.tag and passage.opens_line(mention)
    return bool(
        cues.ASSERTED_BEFORE.search(before[-40:]) or (passage.closes_sentence(mention) and not is_entry)
    )


WEAKER = (own_line, called_right, opening, conclusion, only_mention)
