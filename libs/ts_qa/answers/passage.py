"""A stretch of a reply, the values that it mentions, and what it says about each."""

import re
from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple, Protocol

from ts_qa.answers import cues

# How far from a value its context reaches, and how much of a passage's end is searched for mentions.
CONTEXT = 240
MAX_SEARCHED = 20_000
MAX_MENTIONS = 200
CLOSING = re.compile(cues.CLOSE)
LINE_OPENING = re.compile(rf"(?:[-•>#] ?){{0,6}}{cues.OPEN}(?:{cues.OPTION}{cues.OPEN})?")
SENTENCE_CLOSING = re.compile(rf"{cues.CLOSE}(?:[.!。！\r\n]|\Z)")


class Mention(NamedTuple):
    """`value` is None for what cannot be read, such as the 3 in 3π. `tag` is a letter's or a unit's text."""

    start: int
    end: int
    value: Hashable
    tag: str = ""


class Values(Protocol):
    """The choices, or the numbers, in one reply."""

    folded: str

    def at(self, position: int) -> Mention | None:
        """The value that begins here, where an answer is expected."""

    def between(self, start: int, end: int) -> list[Mention]:
        """The values that running text mentions, in order."""

    def differ(self, one: Mention, other: Mention) -> bool: ...

    def contradicts_itself(self, mention: Mention) -> bool: ...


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

    def denied(self, mention: Mention) -> bool:
        clause = cues.CLAUSE_END.split(self.sentence_before(mention.start))[-1]
        return bool(
            cues.DENIED_BEFORE.search(clause)
            or self.follows(cues.DENIED_AFTER, mention)
            or (cues.LINE_DENIED.search(self._own_remark(mention)) and self.opens_line(mention))
        )

    def _own_remark(self, mention: Mention) -> str:
        """The rest of the mention's line, up to the next other value."""
        end = mention.end + len(self.line_after(mention.end))
        if not cues.LINE_DENIED.search(self.text, mention.end, end):
            return ""
        others = [m.start for m in self.values.between(mention.end, end) if m.value != mention.value]
        return self.text[mention.end : min([end, *others])].partition(" other")[0]

    def doubted(self, mention: Mention) -> bool:
        return bool(
            cues.DOUBTED_BEFORE.search(self.sentence_before(mention.start).rpartition(" but ")[2])
            or self.follows(cues.DOUBTED_AFTER, mention)
            or self.text[self.sentence_end(mention.end) - 1] in "?？"
        )

    def hedged(self, mention: Mention) -> bool:
        """Whether another value is offered beside this one."""
        values, text = self.values, self.text
        if values.contradicts_itself(mention):
            return True
        earlier = values.between(max(self.start, mention.start - 60), mention.start)
        if earlier and self._joined(earlier[-1], mention) and not self.denied(earlier[-1]):
            return True
        # The next sentence counts too, since a letter's own full stop looks like the end of one.
        last, end = mention, self.sentence_end(self.sentence_end(mention.end))
        for other in values.between(mention.end, end):
            if not values.differ(mention, other):
                last = other
            elif (
                self._joined(last, other)
                or self.follows(cues.ALTERNATIVE_AFTER, other)
                or (
                    cues.ALTERNATIVE_BEFORE.search(text, max(last.end, other.start - 40), other.start)
                    and not self._joined_to_a_third(last, other)
                )
            ) and not self.denied(other):
                return True
        return False

    def _joined(self, one: Mention, other: Mention) -> bool:
        if not (self.values.differ(one, other) and cues.JOINED.fullmatch(self.text, one.end, other.start)):
            return False
        # In "B, and C is slow" the second value opens a clause of its own.
        gap = self.text[one.end : other.start]
        return not (("," in gap or ";" in gap) and " or " not in gap and self.follows(OWN_CLAUSE, other))

    def _joined_to_a_third(self, mention: Mention, other: Mention) -> bool:
        """In "B, as it beats A or C" the "or" is not B's."""
        between = self.values.between(mention.end, other.start)
        return bool(between) and self._joined(between[-1], other)

    def listed(self, mention: Mention) -> bool:
        """Whether this value opens a list of the values, as when a reply echoes the options."""
        later = self.values.between(mention.end, min(self.end, mention.end + 4 * CONTEXT))
        for other in later:
            if other.value != mention.value and self._mark(other) == self._mark(mention):
                in_order = not (mention.tag and other.tag) or other.tag > mention.tag
                if self.opens_line(other) or (other.tag and self._mark(other) in (")", ".")):
                    return in_order and not self.denied(other) and self._heads_an_entry(other)
        return False

    def _heads_an_entry(self, mention: Mention) -> bool:
        return self.opens_line(mention) or bool(self.line_after(mention.end).strip(" ).*"))

    def _mark(self, mention: Mention) -> str:
        return self.line_after(mention.start + len(mention.tag) if mention.tag else mention.end).strip(
            "* \r"
        )[:1]


OWN_CLAUSE = re.compile(rf"{cues.CLOSE}(?!(?:or|and|are|because|since|depending)\b)[a-z]")
