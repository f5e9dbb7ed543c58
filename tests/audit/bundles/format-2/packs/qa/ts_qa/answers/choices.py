"""Where a reply mentions one of some choices."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from ts_qa.answers import cues, lazy, words
from ts_qa.answers.passage import MAX_MENTIONS, Mention

if TYPE_CHECKING:
    from ts_qa.answers.numbers import NumbersInReply

FEW = 30
TOKEN = lazy.compile(r"[a-z0-9]+|\S")
# The article and the pronoun are not the choices A and I, nor is "no" in "no idea" the choice no.
ORDINARY_WORD = lazy.compile(
    r"(?:a|i) (?!(?:is|or|and|as|if|because|since|seems|fits|looks|fails|matches)\b)[*\"']{0,2}[a-z0-9]"
    r"|no (?!(?:because|since|as|or|and|it|the|this|that|there|i|we|you|he|she|they|is)\b)\w|no\. ?\d"
)
A_WOULD = lazy.compile(r"a (?:would|could|might|may|must|has|does|can|was|also)\b")
PART_OF_A_NAME = lazy.compile(
    r"(?<=\b[a-z]\.)[a-z]\.|[a-z]\.[a-z]\b|(?<=[°\\]).|(?<=° ).|[a-z]'[a-z]|(?<=[a-z]')."
    r"|[a-z]\. (?:coli|elegans|aureus|difficile|pylori|albicans|pneumoniae|cerevisiae)\b"
)
LETTER = lazy.compile(r"\b(?:[A-Z]\b|[a-h](?=\))|[a-z](?:(?<=ption .)|(?<=\n.)|(?<=or .))\b)", re.ASCII)
# In running text a letter is a choice only where it is pointed at: not in "hepatitis B" or "f(A)".
POINTED_AT = lazy.compile(
    rf"(?:(?:\A|[.,;:!?\n/&|•>→。，：、]|\s-|(?<![^\s:])[b-z] \+?|\b(?:{cues.OPTION}s?|is|are|be|so"
    rf"|therefore|thus|hence"
    rf"|say|not|or|and"
    r"|but|nor|than|with|between|both|either|neither|maybe|perhaps|possibly|probably|definitely|leaves"
    r"|meant?|out|pick|choose|select|think|that|while|because|since|although|though|also|actually|wait"
    rf"|es|est|ist|o|ou|oder|или)|'s|[^\x00-\u2e7f]){cues.OPEN}|(?<!\w)[(\[]|\*\*|\{{)\Z"
)
IN_A_FORMULA = lazy.compile(r" ?[=^_+]| ?<(?!/)|\(\w")
A_NUMBER = lazy.compile(r"[-−]?[\d.,/]+")
BEFORE_ITS_OPTION = lazy.compile(rf"{cues.CLOSE}[.:,：–—-]?{cues.MARKS}")
ENDED = lazy.compile(rf"{cues.CLOSE}(?:[.\r\n]|\Z)")


class Choices:
    """`spellings` gives the choice that each text stands for. A letter and its option are one choice."""

    def __init__(self, spellings: Mapping[str, str], case_sensitive: bool) -> None:
        self.case_sensitive = case_sensitive
        self.by_spelling = {
            words.fold(" ".join(text.split()), case_sensitive): choice for text, choice in spellings.items()
        }
        for text, choice in list(self.by_spelling.items()):
            if "_" in text.strip("_"):
                self.by_spelling.setdefault(text.replace("_", " "), choice)
                self.by_spelling.setdefault(text.replace("_", "\\_"), choice)
        self._phrases = [text for text in self.by_spelling if not _is_letter(text)]
        self.has_letters = len(self._phrases) < len(self.by_spelling)
        lengths = defaultdict(set)
        for text in self.by_spelling:
            lengths[text[0]].add(len(text))
        # Longest first, so that "not urgent" is not read as "urgent".
        self.lengths = {first: sorted(found, reverse=True) for first, found in lengths.items()}

    def phrases_in(self, text: str) -> list[str]:
        """The spellings, other than letters, that may be in a text. Many cost no more than few."""
        if len(self._phrases) <= FEW:
            return self._phrases
        index = self._by_rarest_token
        tokens = TOKEN.findall(" ".join(set(text.split())))
        return [phrase for token in index.keys() & tokens for phrase in index[token]]

    @cached_property
    def _by_rarest_token(self) -> dict[str, list[str]]:
        tokens = {phrase: TOKEN.findall(phrase) for phrase in self._phrases}
        counts = Counter(token for found in tokens.values() for token in found)
        index = defaultdict(list)
        for phrase, found in tokens.items():
            index[min(found, key=counts.__getitem__)].append(phrase)
        return index


def _is_letter(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text.isalpha()


class ChoicesInReply:
    def __init__(self, choices: Choices, text: str) -> None:
        self._choices, self._effort = choices, words.Effort()
        self._cased, self.folded = words.fold(text, case_sensitive=True), words.fold(text)
        self._compared = self._cased if choices.case_sensitive else self.folded

    def at(self, position: int) -> Mention | None:
        if not (found := self._spelled_at(position)) or not found.letter:
            return found
        # A letter's own option, where it follows, is part of the mention.
        option = self._option_after(found)
        return found._replace(end=option.end) if option and option.value == found.value else found

    def _spelled_at(self, position: int) -> Mention | None:
        text = self._compared
        for length in self._choices.lengths.get(text[position : position + 1], ()):
            self._effort.spend(0.1 + length / 1000)
            spelling, end = text[position : position + length], position + length
            if end > len(text) or (choice := self._choices.by_spelling.get(spelling)) is None:
                continue
            letter = spelling.lower() if _is_letter(spelling) else ""
            if words.stands_alone(text, position, end) and not self._is_something_else(position, end, choice):
                return Mention(position, end, choice, letter)
        return None

    def _is_something_else(self, start: int, end: int, choice: str) -> bool:
        folded, written = self.folded, self._cased[start:end]
        if not _is_letter(written):
            # Past Z the letters go on as AA and AB, and "an" is not AN.
            if len(choice) == len(written) == 2 and choice.isupper() and self._choices.has_letters:
                return written != choice
            if A_NUMBER.fullmatch(written):
                return not self._numbers.stands_alone(start)
            return folded[start:end] == "no" and bool(ORDINARY_WORD.match(folded, start))
        if PART_OF_A_NAME.match(folded, start):
            return True
        if not ORDINARY_WORD.match(folded, start):
            return False
        # In the middle of a sentence the article has no capital.
        before = folded[max(0, start - 8) : start].rstrip(" *\"'(")
        return written != "A" or not (
            before[-1:].isalnum() or before[-1:] == "," or A_WOULD.match(folded, start)
        )

    @cached_property
    def _numbers(self) -> "NumbersInReply":
        from ts_qa.answers.numbers import NumbersInReply

        return NumbersInReply(self.folded)

    def _option_after(self, letter: Mention) -> Mention | None:
        gap = BEFORE_ITS_OPTION.match(self.folded, letter.start + 1)
        option = self._spelled_at(gap.end()) if gap and gap[0] else None
        return option if option and not option.letter else None

    def between(self, start: int, end: int) -> list[Mention]:
        part = self._compared[start:end]
        places = {
            start + at for at, _ in words.occurrences(part, self._choices.phrases_in(part), self._effort)
        }
        if self._choices.has_letters:
            places.update(match.start() for match in LETTER.finditer(self._cased, start, end))
        found: list[Mention] = []
        for place in sorted(places)[-10 * MAX_MENTIONS :]:
            if (found and place < found[-1].end) or not (mention := self.at(place)) or mention.end > end:
                continue
            if not mention.letter or self._is_pointed_at(mention):
                found.append(mention)
        return found

    def _is_pointed_at(self, mention: Mention) -> bool:
        if mention.end > mention.start + 1:
            return True
        before = self.folded[max(0, mention.start - 24) : mention.start]
        return bool(POINTED_AT.search(before)) and not IN_A_FORMULA.match(self.folded, mention.end)

    def differ(self, one: Mention, other: Mention) -> bool:
        return one.value != other.value

    def contradicts_itself(self, mention: Mention) -> bool:
        option = self._option_after(mention) if mention.letter else None
        return bool(option and option.value != mention.value and ENDED.match(self.folded, option.end))

    def fills(self, mention: Mention, start: int, end: int) -> bool:
        return True
