"""A stretch of a reply, the values that it mentions, and what it says about each."""

import re
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple, Protocol

from ts_qa.answers import cues, lazy

# How far from a value its context reaches, and how much of a passage's end is searched for mentions.
CONTEXT = 240
MAX_SEARCHED = 20_000
MAX_MENTIONS = 200
AFTER_A_COLON = lazy.compile(r":[ *\r]{0,4}\n\s{0,4}(?=[^\n]*\Z)")
NOTHING_MORE = lazy.compile(rf"{cues.CLOSE}[.。]?{cues.CLOSE}\r?")
OWN_CLAUSE = lazy.compile(rf"{cues.CLOSE}(?!(?:or|and|are|because|since|depending)\b)[a-z]")
LINE_OPENING = lazy.compile(rf"(?:[-•>#] ?){{0,6}}{cues.OPEN}(?:{cues.OPTION}{cues.OPEN})?")
SENTENCE_CLOSING = lazy.compile(rf"{cues.CLOSE}(?:[.!。！\r\n]|\Z)")


class Mention(NamedTuple):
    """`value` is None for what cannot be read, such as the 3 in 3π."""

    start: int
    end: int
    value: Hashable
    letter: str = ""
    unit: str = ""


class Values(Protocol):
    """The choices, or the numbers, in one reply."""

    folded: str

    def at(self, position: int) -> Mention | None:
        """The value that begins here, where an answer is expected."""

    def between(self, start: int, end: int) -> list[Mention]:
        """The values that running text mentions, in order."""

    def differ(self, one: Mention, other: Mention) -> bool:
        """Whether these are two answers, and not one given twice."""

    def contradicts_itself(self, mention: Mention) -> bool:
        """Whether this is a letter with another letter's option."""

    def fills(self, mention: Mention, start: int, end: int) -> bool:
        """Whether this is all of the answer that stands in this box."""


class Passage:
    def __init__(self, values: Values, start: int, end: int, cut_off: bool = False) -> None:
        self.values, self.text, self.cut_off = values, values.folded, cut_off
        part = self.text[start:end]
        self.start = end - len(part.lstrip())
        self.end = max(self.start, start + len(part.rstrip()))

    def part(self, start: int, end: int | None = None) -> "Passage":
        end = self.end if end is None else min(end, self.end)
        return Passage(self.values, min(start, end), end, self.cut_off and end == self.end)

    @cached_property
    def mentions(self) -> list[Mention]:
        return self.values.between(max(self.start, self.end - MAX_SEARCHED), self.end)[-MAX_MENTIONS:]

    def value_after(self, position: int) -> tuple[Mention | None, int]:
        """The value that follows, beyond any wrapping and words such as "option", and where those end."""
        for _ in range(40):
            if position >= self.end:
                break
            if self.text[position] != " " and (found := self.values.at(position)):
                return found, position
            if not (step := cues.LEAD_IN.match(self.text, position, self.end)):
                break
            position = step.end()
        return None, position

    def sentence_before(self, position: int) -> str:
        before = self.text[max(self.start, position - CONTEXT) : position]
        # A colon carries a sentence on to the next line.
        if "\n" in before:
            before = AFTER_A_COLON.sub(lambda match: match[0].replace("\n", " "), before)
        return cues.SENTENCE_END.split(before)[-1]

    def sentence_end(self, position: int) -> int:
        limit = min(self.end, position + CONTEXT)
        found = cues.SENTENCE_END.search(self.text, position, limit)
        return found.end() if found else limit

    def line_before(self, position: int) -> str:
        return self.text[max(self.start, position - CONTEXT) : position].rpartition("\n")[2]

    def line_after(self, position: int) -> str:
        return self.text[position : min(self.end, position + CONTEXT)].partition("\n")[0]

    def follows(self, cue: re.Pattern[str], mention: Mention) -> bool:
        return bool(cue.match(self.text, mention.end, self.end))

    def opens_line(self, mention: Mention) -> bool:
        return bool(LINE_OPENING.fullmatch(self.line_before(mention.start)))

    def closes_sentence(self, mention: Mention) -> bool:
        return self.follows(SENTENCE_CLOSING, mention)

    def alone_on_its_line(self, mention: Mention) -> bool:
        return bool(NOTHING_MORE.fullmatch(self.line_after(mention.end))) and self.opens_line(mention)

    def is_bold(self, mention: Mention) -> bool:
        return self.line_before(mention.start).count("**") % 2 == 1

    def is_asked(self, mention: Mention) -> bool:
        return self.text[self.sentence_end(mention.end) - 1] in "?？"

    def denied(self, mention: Mention) -> bool:
        sentence = self.sentence_before(mention.start)
        if "not" in sentence or "n't" in sentence:
            sentence = cues.RELATIVE_CLAUSE.sub("", cues.INTERJECTION.sub("", sentence))
        clause = cues.CLAUSE_END.split(sentence)[-1]
        return bool(
            cues.DENIED_BEFORE.search(clause)
            or self.follows(cues.DENIED_AFTER, mention)
            or (self.opens_line(mention) and cues.LINE_DENIED.search(self._own_remark(mention)))
        )

    def _own_remark(self, mention: Mention) -> str:
        """The rest of the mention's line, up to the next other value."""
        end = mention.end + len(self.line_after(mention.end))
        others = [m.start for m in self.values.between(mention.end, end) if m.value != mention.value]
        return self.text[mention.end : min([end, *others])].partition(" other")[0]

    def doubted(self, mention: Mention) -> bool:
        return bool(
            cues.DOUBTED_BEFORE.search(self.sentence_before(mention.start).rpartition(" but ")[2])
            or self.follows(cues.DOUBTED_AFTER, mention)
            or self.is_asked(mention)
        )

    def hedged(self, mention: Mention) -> bool:
        """Whether another value is offered beside this one."""
        values = self.values
        if values.contradicts_itself(mention):
            return True
        if cues.MAY_BE_JOINED.search(self.text, max(self.start, mention.start - 40), mention.start):
            earlier = values.between(max(self.start, mention.start - 60), mention.start)
            if earlier and self._joined(earlier[-1], mention):
                # "Not A, B" gives B, and "not A and B" does not.
                gap = self.text[earlier[-1].end : mention.start]
                if any(map(str.isalpha, gap)) or not self.denied(earlier[-1]):
                    return True
        # The next sentence counts too, since a letter's own full stop looks like the end of one.
        previous = own = mention
        for other in values.between(mention.end, self.sentence_end(self.sentence_end(mention.end))):
            if not values.differ(mention, other):
                own = other
            elif self._is_offered(own, previous, other) and not self.denied(other):
                return True
            previous = other
        return False

    def _is_offered(self, own: Mention, previous: Mention, other: Mention) -> bool:
        if self._joined(previous, other):
            # In "B, as it beats A or C" the "or" is not B's.
            return previous == own
        if self.follows(cues.ON_CONDITION, own) and other.start < self.sentence_end(own.end):
            # "B if it is ideal, and C otherwise", or "B, unless it is ideal, when it is C".
            stated = self.closes_sentence(other) and cues.ASSERTED_BEFORE.search(
                self.sentence_before(other.start)
            )
            if self.follows(cues.ON_CONDITION, other) or (
                stated and "unless" in self.text[own.end : other.start]
            ):
                return True
        lead = max(previous.end, other.start - 40)
        offered = cues.ALTERNATIVE_BEFORE.search(self.text, lead, other.start)
        if offered and other.start >= self.sentence_end(own.end):
            # "If you meant mass, it could be C" answers another question.
            return not cues.CONDITION.search(self.sentence_before(other.start))
        return bool(offered) or self.follows(cues.ALTERNATIVE_AFTER, other)

    def _joined(self, one: Mention, other: Mention) -> bool:
        gap = self.text[one.end : other.start]
        if not ((gap == " " or cues.JOINED.fullmatch(gap)) and self.values.differ(one, other)):
            return False
        # In "B, and C is slow" the second value opens a clause of its own.
        return not (("," in gap or ";" in gap) and " or " not in gap and self.follows(OWN_CLAUSE, other))

    def listed(self, mention: Mention) -> bool:
        """Whether this value opens a list of the values, as when a reply echoes the options."""
        mark, end = self._mark(mention), min(self.end, mention.end + 4 * CONTEXT)
        if mention.letter and mark in (")", "."):
            entry = re.compile(rf"(?<=[\s(*]){re.escape(chr(ord(mention.letter) + 1) + mark)}")
            found = entry.search(self.text, mention.end, end)
            other = self.values.at(found.start()) if found else None
            return bool(other and self.line_after(other.start + 2).strip() and not self.denied(other))
        for other in self.values.between(mention.end, end):
            if other.value != mention.value and self._mark(other) == mark and self.opens_line(other):
                return other.letter >= mention.letter and not self.denied(other)
        return False

    def _mark(self, mention: Mention) -> str:
        """The first character after a value, or after the letter that it begins with."""
        return self.line_after(mention.start + 1 if mention.letter else mention.end).strip("* \r")[:1]
