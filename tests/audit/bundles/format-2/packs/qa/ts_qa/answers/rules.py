"""The rules that read a choice or a number. The first that applies decides, and may decide on no answer.

docs/reference/qa-checks.md describes each under its name.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ts_qa.answers import cues, lazy, words, wrapping
from ts_qa.answers.passage import CONTEXT, MAX_SEARCHED, Mention, Passage

MAX_ANNOUNCEMENTS = 50
MAX_CORRECTIONS = 5
ENCLOSED_END = {"tag": lazy.compile("</"), "key": lazy.compile(r"[\n}]|,\s{0,9}[\"']\w+[\"'] ?:")}
RETRACTION = lazy.compile(cues.RETRACTION)
BRACE = lazy.compile("[{}]")
HEADING = lazy.compile(r"[#*_ ]*(?:(?:the|final|correct|my) ){0,3}")
ONE_WORD = lazy.compile(rf"[^\s.]{{1,40}}+(?:\.\s|\.?{cues.CLOSE}(?:\n|\Z))")


class Reading(NamedTuple):
    """With no `mention` there is no answer, and `rule` says why."""

    rule: str
    mention: Mention | None = None


Rule = Callable[[Passage], Reading | None]


def read(passage: Passage, weaker: Sequence[Rule], corrections: int = 0) -> Reading:
    """`weaker` are the rules for a reply that announces nothing, which differ for choices and numbers."""
    reading = whole(passage) or announced(passage, weaker) or _first(weaker, passage)
    if not (mention := reading.mention) or reading.rule == "whole":
        return reading
    if mention.value is None:
        return Reading("longer_value")
    if passage.hedged(mention):
        return Reading("hedged")
    return corrected(passage, mention, weaker, corrections) or reading


def _first(rules: Sequence[Rule], passage: Passage) -> Reading:
    return next(filter(None, (rule(passage) for rule in rules)), Reading("nothing_certain"))


def whole(passage: Passage) -> Reading | None:
    if passage.end - passage.start > 2000:
        return None
    for start, end in wrapping.layers(passage.text[passage.start : passage.end]):
        found = passage.values.at(passage.start + start)
        if found and found.end == passage.start + end and found.value is not None:
            return None if passage.values.contradicts_itself(found) else Reading("whole", found)
    return None


def announced(passage: Passage, weaker: Sequence[Rule]) -> Reading | None:
    """The last announcement that is meant. One that hangs on an "if" counts only when it is the only one."""
    conditional: list[Mention] = []
    in_a_sentence: Reading | None = None
    denied: list[Hashable] = []
    for cue in _announcements(passage):
        before = passage.sentence_before(cue.start())
        if not (cue["key"] or cue["tag"]) and cues.NOT_MEANT.search(before[-100:]):
            continue
        if cue["heading"] and not HEADING.fullmatch(passage.line_before(cue.start())):
            continue
        if inside := _enclosed(passage, cue):
            if reading := _within(inside, bool(cue["box"]), weaker):
                return reading
            continue
        mention, at = passage.value_after(cue.end())
        is_final = "final" in before[-12:]
        if mention is None:
            if passage.text.startswith("not ", at) and (refused := passage.value_after(at + 4)[0]):
                denied.append(refused.value)
                if is_final:
                    return Reading("negated")
            elif cues.NO_VALUE.match(passage.text, at):
                return Reading("announced_no_value")
            elif in_a_sentence is None and not cues.ABOUT_THE_ANSWER.match(passage.text, at):
                in_a_sentence = _after_announcement(passage, cue, at, weaker)
                # Such a one withdraws any before it. Others may only be explaining one.
                if is_final or ONE_WORD.match(passage.text, at):
                    return in_a_sentence
        elif passage.opens_line(mention) and passage.listed(mention):
            return _first(weaker, passage.part(cue.end()))
        elif mention.value in denied or passage.follows(cues.NEGATED_AFTER, mention):
            return Reading("negated")
        elif "would be" in cue[0] and passage.follows(cues.COUNTERFACTUAL, mention):
            continue
        elif cues.CONDITION.search(before):
            conditional.append(mention)
        elif not passage.follows(cues.ASKED_AFTER, mention):
            return Reading("announced", mention)
    if len({mention.value for mention in conditional}) > 1:
        return Reading("hedged")
    reading = Reading("announced", conditional[0]) if conditional else in_a_sentence
    if denied:
        reading = reading or _first(weaker, passage)
        return reading if reading.mention and reading.mention.value not in denied else Reading("negated")
    return reading


def _within(inside: Passage, is_box: bool, weaker: Sequence[Rule]) -> Reading | None:
    mention, at = inside.value_after(inside.start)
    # An empty box, or a placeholder, is the instruction being repeated.
    if not mention and (at >= inside.end or inside.text.startswith(("...", "<", "your "), at)):
        return None
    if not mention or (
        not is_box and inside.sentence_end(mention.end) < inside.end - 2 and not mention.letter
    ):
        reading = (None if is_box else announced(inside, weaker)) or _first(weaker, inside)
        if not (mention := reading.mention):
            return reading
    is_all = not is_box or inside.values.fills(mention, inside.start, inside.end)
    return Reading("announced", mention) if is_all else Reading("longer_value")


def _after_announcement(passage: Passage, cue: re.Match[str], at: int, weaker: Sequence[Rule]) -> Reading:
    """What is announced is a sentence or more, and not a value. Nothing before it is the answer."""
    rest = passage.part(at)
    if cue.start() - passage.start > 20 and (gap := passage.text.find("\n\n", at, passage.end)) > 0:
        paragraph = passage.part(at, gap)
        if paragraph.sentence_end(at) >= paragraph.end - 2 and paragraph.mentions:
            rest = paragraph
    reading = _first(weaker, rest)
    return Reading("announced", reading.mention) if reading.mention else reading


def _announcements(passage: Passage) -> list[re.Match[str]]:
    """From the last to the first, but a tag or a key before any in prose, which may stand inside one."""
    text, found = passage.text, list[re.Match[str]]()
    for place in words.places(text, cues.ANNOUNCEMENT_WORDS, passage.start, passage.end, MAX_ANNOUNCEMENTS):
        if found and place < found[-1].end():
            continue
        # Few announcements begin with the word by which they are found, and none more than 14 before it.
        lead = cues.ANNOUNCEMENT_LEAD.search(text, max(passage.start, place - 14), place)
        cue = lead and cues.ANNOUNCEMENT.match(text, lead.start(), passage.end)
        if not (cue := cue or cues.ANNOUNCEMENT.match(text, place, passage.end)):
            continue
        goes_on = found and cues.NEXT_QUESTION.search(text, found[-1].end(), cue.start())
        if goes_on and passage.value_after(found[-1].end())[0]:
            break
        found.append(cue)
    found.sort(key=lambda cue: bool(cue["tag"] or cue["key"]))
    return found[::-1][:MAX_ANNOUNCEMENTS]


def _enclosed(passage: Passage, cue: re.Match[str]) -> Passage | None:
    limit = min(passage.end, cue.end() + MAX_SEARCHED // 10)
    if cue["box"]:
        depth = 1
        for brace in BRACE.finditer(passage.text, cue.end(), limit):
            if not (depth := depth + (1 if brace[0] == "{" else -1)):
                return passage.part(cue.end(), brace.start())
        return passage.part(cue.end(), limit)
    if ending := ENCLOSED_END.get(cue.lastgroup or ""):
        found = ending.search(passage.text, cue.end(), limit)
        return passage.part(cue.end(), found.start() if found else limit)
    return None


def corrected(passage: Passage, mention: Mention, weaker: Sequence[Rule], corrections: int) -> Reading | None:
    """After "wait" or "actually", the answer stands only if what follows does not put it in doubt."""
    cue = cues.CORRECTION.search(passage.text, mention.end, passage.end)
    if not cue:
        return None
    rest = passage.part(cue.end())
    retracted = cue["retraction"] or RETRACTION.search(passage.text, rest.start, rest.start + CONTEXT)
    retracted = retracted or any(
        m.value == mention.value and rest.denied(m) for m in rest.mentions[-3:] if m.letter
    )
    is_a_check = cues.ONLY_CHECKING.search(passage.text, cue.start(), cue.end() + 30)
    if not retracted and (is_a_check or not rest.mentions):
        return None
    if corrections < MAX_CORRECTIONS and (again := read(rest, weaker, corrections + 1).mention):
        if again.value == mention.value:
            return None
        lead = rest.sentence_before(again.start)
        if cues.ASSERTED_BEFORE.search(lead) or "answer" in lead or not any(map(str.isalnum, lead)):
            return Reading("corrected", again)
    rivals = [m for m in rest.mentions if m.value != mention.value and not rest.denied(m)]
    if cues.MILD.search(cue[0]) and not cues.CORRECTION.search(passage.text, cue.end() - 1, passage.end):
        rivals = [
            m
            for m in rivals
            if cues.ASSERTED_BEFORE.search(rest.sentence_before(m.start)) or rest.closes_sentence(m)
        ]
    return Reading("retracted") if retracted or rivals else None
