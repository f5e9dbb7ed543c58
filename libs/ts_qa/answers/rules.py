"""The rules that read a choice or a number. The first that applies decides, and may decide on no answer.

docs/reference/qa-checks.md describes each under its name.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ts_qa.answers import cues, wrapping
from ts_qa.answers.passage import CONTEXT, MAX_SEARCHED, Mention, Passage

MAX_ANNOUNCEMENTS = 50
MAX_CORRECTIONS = 5
ENCLOSED_END = {"tag": re.compile("</"), "key": re.compile(r"[\n}]|,\s{0,9}[\"']\w+[\"'] ?:")}
BRACE = re.compile("[{}]")
NOTHING_MORE = re.compile(rf"{cues.CLOSE}[.。]?{cues.CLOSE}\r?")
HEADING = re.compile(r"[#*_ ]*(?:(?:the|final|correct|my) ){0,3}")
HINT = re.compile("|".join(cues.ANNOUNCEMENT_HINTS))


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
    denied = []
    for cue in _announcements(passage):
        before = passage.sentence_before(cue.start())
        if cues.NOT_MEANT.search(before[-100:]) and not (cue["key"] or cue["tag"]):
            continue
        if cue["heading"] and not HEADING.fullmatch(before):
            continue
        inside = _enclosed(passage, cue)
        mention, at = (inside or passage).value_after(cue.end())
        if mention and passage.opens_line(mention) and passage.listed(mention):
            return _first(weaker, passage.part(cue.end()))
        if mention:
            if mention.value in denied:
                return Reading("negated")
            if passage.text.startswith(("?", "？"), passage.sentence_end(mention.end) - 1) and _ends(
                passage, mention
            ):
                continue
            if cues.CONDITION.search(before) and not inside:
                conditional.append(mention)
                continue
            return Reading("announced", mention)
        if inside:
            # An empty box, or a placeholder, is the instruction being repeated.
            if at < inside.end and not passage.text.startswith(("...", "<", "}"), at):
                return _named("announced", _first(weaker, inside))
            continue
        if passage.text.startswith("not ", at) and (refused := passage.value_after(at + 4)[0]):
            denied.append(refused.value)
        elif cues.NO_VALUE.match(passage.text, at):
            return Reading("announced_no_value")
        elif in_a_sentence is None and not cues.ABOUT_THE_ANSWER.match(passage.text, at):
            in_a_sentence = _after_announcement(passage, cue, at, weaker)
            if "final" in before[-12:] or _ends(passage, Mention(at, _word_end(passage, at), None)):
                return in_a_sentence
    if len({mention.value for mention in conditional}) > 1:
        return Reading("hedged")
    return Reading("announced", conditional[0]) if conditional else in_a_sentence


def _ends(passage: Passage, mention: Mention) -> bool:
    """Whether nothing but marks stand between this and the end of its sentence."""
    return not any(map(str.isalnum, passage.text[mention.end : passage.sentence_end(mention.end)]))


def _word_end(passage: Passage, at: int) -> int:
    return at + len(passage.line_after(at).partition(" ")[0].rstrip(".*)"))


def _after_announcement(passage: Passage, cue: re.Match[str], at: int, weaker: Sequence[Rule]) -> Reading:
    """What is announced is a sentence or more, and not a value. Nothing before it is the answer."""
    rest = passage.part(at)
    if cue.start() - passage.start > 20 and (gap := passage.text.find("\n\n", at, passage.end)) > 0:
        paragraph = passage.part(at, gap)
        if paragraph.sentence_end(at) >= paragraph.end - 2 and paragraph.mentions:
            rest = paragraph
    return _named("announced", _first(weaker, rest))


def _named(rule: str, reading: Reading) -> Reading:
    return Reading(rule, reading.mention) if reading.mention else reading


def _announcements(passage: Passage) -> Iterator[re.Match[str]]:
    """From the last to the first, but a tag or a key before any in prose, which may stand inside another."""
    text, found = passage.text, list[re.Match[str]]()
    reached = passage.start
    for hint in HINT.finditer(text, passage.start, passage.end):
        if hint.start() >= reached:
            # The longest opening before a hint is "appropriate " or "<|begin_of_".
            near = max(reached, hint.start() - 14)
            cue = cues.ANNOUNCEMENT.search(text, near, min(passage.end, hint.end() + 1))
            starts = [cue.start()] if cue else range(near, hint.start() + 1)
            tried = (cues.ANNOUNCEMENT.match(text, start, passage.end) for start in starts)
            if cue := next(filter(None, tried), None):
                if (
                    found
                    and cues.NEXT_QUESTION.search(text, found[-1].end(), cue.start())
                    and _gives(passage, found[-1])
                ):
                    break
                found.append(cue)
                reached = cue.end()
    found.sort(key=lambda cue: bool(cue["tag"] or cue["key"]))
    return islice(reversed(found), MAX_ANNOUNCEMENTS)


def _gives(passage: Passage, cue: re.Match[str]) -> bool:
    return passage.value_after(cue.end())[0] is not None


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
    if not rest.mentions:
        retracted = cue["retraction"] or re.search(
            cues.RETRACTION, passage.text[rest.start : rest.start + CONTEXT]
        )
        return Reading("retracted") if retracted else None
    if corrections < MAX_CORRECTIONS and (again := read(rest, weaker, corrections + 1).mention):
        if again.value == mention.value:
            return None
        lead = rest.sentence_before(again.start)
        if cues.ASSERTED_BEFORE.search(lead) or "answer" in lead or not any(map(str.isalnum, lead)):
            return Reading("corrected", again)
    if not cue["retraction"] and all(rest.denied(m) != (m.value == mention.value) for m in rest.mentions):
        return None
    return Reading("retracted")


def alone_on_its_line(passage: Passage, mention: Mention) -> bool:
    return passage.opens_line(mention) and bool(NOTHING_MORE.fullmatch(passage.line_after(mention.end)))
