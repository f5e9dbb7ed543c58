"""The rules for a reply that gives a choice without announcing it."""

from collections import Counter

from ts_qa.answers import cues, lazy, rules
from ts_qa.answers.choices import Choices, ChoicesInReply
from ts_qa.answers.passage import MAX_MENTIONS, MAX_SEARCHED, Mention, Passage
from ts_qa.answers.rules import Reading

OPENING_END = lazy.compile(
    rf"{cues.CLOSE}(?:[.,;:!：。，、！\r\n(（–—]|- |\Z|(?:because|since|as)\b)|\*{{0,2}}[)）]"
)
FIELD = lazy.compile(rf"[-{{ ]{{0,8}}{cues.OPEN}[^\W\d][\w ]{{1,30}}{cues.CLOSE}[:：]{cues.MARKS}")
FIELD_END = lazy.compile(rf"{cues.CLOSE}(?:[.,]?{cues.CLOSE}\r?\Z|, ?\")")
KEY = lazy.compile(r"\"\w+\" ?: ?\"?\Z")
SUBJECT = lazy.compile(rf"{cues.CLOSE}(?:is|are|has|says|seems|would|does)\b")
NOT_A_WORD_MORE = lazy.compile(rf"{cues.CLOSE}(?:[^\w\s-]|\s*\n|\Z|(?:because|since|as)\b)")


def read(choices: Choices, text: str, cut_off: bool = False) -> Reading:
    passage = Passage(ChoicesInReply(choices, text), 0, len(text), cut_off)
    reading = rules.read(passage, (own_line, called_right, opening, conclusion, in_bold, only_mention))
    # A reply may change its mind with no word to say so.
    if (given := reading.mention) and passage.end - given.end > 5:
        rest = passage.part(given.end)
        later = rest.mentions and _last_word(rest)
        if later and later.value != given.value and _is_plainly_stated(rest, later):
            return Reading("hedged")
    return reading


def own_line(passage: Passage) -> Reading | None:
    """A choice alone on a line, or as the value of a field such as `Sentiment:`."""
    found = [m for m in passage.mentions if passage.alone_on_its_line(m) or _fills_a_field(passage, m)]
    if not found or any(passage.denied(m) for m in found):
        return None
    *earlier, last = found
    if any(mention.value != last.value for mention in earlier):
        # After the options have been echoed, one of them may be said again.
        echoed = Counter(mention.value for mention in earlier)
        return Reading("own_line", last) if len(echoed) == len(earlier) > 1 and last.value in echoed else None
    # Further down, such a line may head a discussion of each choice in turn.
    others = [m for m in passage.mentions if m.value != last.value and m.start > last.start]
    return None if others and last.start > passage.start + 30 else Reading("own_line", last)


def _fills_a_field(passage: Passage, mention: Mention) -> bool:
    before = passage.line_before(mention.start)
    if ":" not in before and "：" not in before:
        return False
    named = KEY.search(before) or (FIELD.fullmatch(before) and not cues.DOUBTED_BEFORE.search(before))
    return bool(named and FIELD_END.match(passage.line_after(mention.end)))


def called_right(passage: Passage) -> Reading | None:
    """The one choice of which the reply says that it is correct."""
    found = []
    for mention, following in zip(passage.mentions, [*passage.mentions[1:], None], strict=False):
        end = following.start if following and following.value != mention.value else passage.end
        said = cues.CALLED_RIGHT.match(passage.text, mention.end, end)
        if said and not cues.DENIED_BEFORE.search(said[0]) and _is_meant(passage, mention):
            found.append(mention)
    if len({mention.value for mention in found}) > 1:
        return Reading("hedged")
    return Reading("called_right", found[-1]) if found else None


def opening(passage: Passage) -> Reading | None:
    """The reply opens with a choice, and then gives its text or its reasons."""
    mention, _ = passage.value_after(passage.start)
    with_its_option = mention and mention.letter and mention.end > mention.start + 1
    if not mention or not (with_its_option or passage.follows(OPENING_END, mention)):
        return None
    if passage.follows(SUBJECT, mention) or passage.listed(mention) or passage.denied(mention):
        return None
    # "A:" opens the answer to a "Q:", and a bullet opens a list.
    is_entry = (
        passage.text.startswith("- ", passage.start) and "\n" in passage.text[mention.end : passage.end]
    )
    if (
        is_entry
        or passage.text.startswith("a:", mention.start)
        or passage.follows(cues.DOUBTED_AFTER, mention)
    ):
        return None
    if cues.DECLINING.search(passage.text, mention.end, passage.sentence_end(mention.end)):
        return None
    concluded = conclusion(passage)
    if concluded and concluded.mention and concluded.mention.value != mention.value:
        return Reading("hedged")
    return Reading("opening", mention)


def conclusion(passage: Passage) -> Reading | None:
    """The choice that the reply ends by stating: "so C", or "the only gas is C"."""
    if passage.cut_off or not (last := _last_word(passage)):
        return None
    sentence = passage.sentence_before(last.start)
    if signals := list(cues.CONCLUDING.finditer(sentence)):
        since = last.start - len(sentence) + signals[-1].start()
    elif passage.sentence_end(last.end) >= passage.end and cues.ASSERTED_BEFORE.search(sentence[-40:]):
        # With no word that concludes, "one is positive. The other is negative" is no conclusion.
        stated = cues.PLAIN_STATEMENT.search(sentence) if passage.closes_sentence(last) else None
        if not (last.letter or stated):
            return None
        since = last.start - len(sentence) + (stated.start() if stated else 0)
    else:
        return None
    rivals = [m for m in passage.mentions if m.start >= since and m.value != last.value]
    if not _is_asserted(passage, last) or not all(map(passage.denied, rivals)):
        return None
    return None if cues.DECLINING.search(passage.text, since, passage.end) else Reading("conclusion", last)


def _last_word(passage: Passage) -> Mention | None:
    """The last choice that is not denied, if it is meant, is not denied later, and stands near the end."""
    denied = set()
    for mention in reversed(passage.mentions):
        if passage.sentence_end(passage.sentence_end(passage.sentence_end(mention.end))) < passage.end:
            break
        if not passage.denied(mention):
            return None if mention.value in denied or passage.doubted(mention) else mention
        denied.add(mention.value)
    return None


def _is_plainly_stated(passage: Passage, mention: Mention) -> bool:
    """ "It is B.", "So B." or "B is the correct one.", and nothing that a mere explanation would say."""
    if passage.follows(cues.CALLED_THE_ANSWER, mention):
        return True
    before = passage.sentence_before(mention.start)
    return bool(cues.PLAIN_STATEMENT.search(before)) and passage.closes_sentence(mention)


def in_bold(passage: Passage) -> Reading | None:
    """The one choice in bold, where the reply states it."""
    found = [m for m in passage.mentions if passage.is_bold(m)]
    if len({mention.value for mention in found}) != 1 or not _is_meant(passage, found[-1]):
        return None
    last = found[-1]
    # A bold letter may only be under discussion, and a bold word that opens a line may be a heading.
    stated = _is_asserted(passage, last) if last.letter else not passage.opens_line(last)
    return Reading("in_bold", last) if stated else None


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
    meant = (m for m in kept if not passage.doubted(m) and (not m.letter or _is_asserted(passage, m)))
    if not (first := next(meant, None)):
        return None
    for start, end in (passage.start, passage.start + 200), (first.start - 200, first.end + 200):
        if cues.DECLINING.search(passage.text, max(start, passage.start), min(end, passage.end)):
            return None
    return Reading("only_mention", first)


def _is_meant(passage: Passage, mention: Mention) -> bool:
    return not (passage.denied(mention) or passage.doubted(mention))


def _is_asserted(passage: Passage, mention: Mention) -> bool:
    """Whether the choice is what the sentence says, and not what it speaks of."""
    if passage.follows(SUBJECT, mention):
        return False
    if cues.ASSERTED_BEFORE.search(passage.sentence_before(mention.start)[-40:]):
        return (
            not mention.letter
            or passage.follows(NOT_A_WORD_MORE, mention)
            or passage.text[mention.end] == ")"
        )
    return passage.closes_sentence(mention) and not (mention.letter and passage.opens_line(mention))
