"""The rules for a reply that gives a number without announcing it."""

from ts_qa.answers import cues, lazy, rules
from ts_qa.answers.numbers import DIGIT, NumbersInReply
from ts_qa.answers.passage import MAX_MENTIONS, MAX_SEARCHED, Mention, Passage
from ts_qa.answers.rules import Reading

OPENING_END = lazy.compile(rf"(?:\\?%| [a-z]+)?{cues.CLOSE}(?:[.\r\n]|,? ?(?:because|since)\b)")
CHECKING = lazy.compile(
    r"[\n.(][\s*#]{0,6}(?:to |let's |let me |we can )?(?:double[- ])?(?:check|verif|note\b|confidence)"
)
GUESS = lazy.compile(r"\b(?:maybe|perhaps|possibly|might be|could be|may be|between|if the answer)\b[^,]*\Z")
# Less than denies a choice: "the number that did not come is 5" gives 5.
DENIED_BEFORE = lazy.compile(
    r"(?:\bnot|n't|\bnever|cannot|instead of|rather than|anything but|nicht|\bpas|no es|不是|不等于)"
    rf"(?: (?:be|equal|equal to|have|get|(?:think|believe) (?:it's|it is|the answer is)))?{cues.OPEN}\Z"
)
DENIED_AFTER = lazy.compile(
    rf"{cues.CLOSE}(?:is|was|would be) (?:wrong|incorrect|not (?:the answer|correct|right))"
)
# "For 7 days" and "(in 3 steps)" are circumstances, and "is 7" is a result.
CIRCUMSTANCE = lazy.compile(
    r"\b(?:for|after|in|over|per|within|during|on|from|across|among|by|with|at|every|each|all|of|en|pour|für)"
    r"(?: (?:a|an|the first|the next|the last))? [$\\(]{0,3}\Z|\b(?:the|those|these|her|his|their) \Z"
)
ASIDE = lazy.compile(
    r"[a-z\d%*] \([^()]*\Z|\b(?:when|while|because|since|if|assuming|given that|although)\b(?:[^,]|,\d)*\Z"
)
RESULT = lazy.compile(
    r"(?:[=≈:]|\\approx|'s|\b(?:is|are|was|be|equals|makes?|gives|get|leaves|so"
    rf"|(?:total|profit|sum|average) of))(?: (?:about|approximately|exactly|us))?{cues.OPEN}\Z"
)
GOING_ON = lazy.compile(r"[.\n]\s{0,4}(?:next|now|then)\b[^.!\n]{0,200}\Z")
RESTATED = lazy.compile(r"\bor [$\\(*]*\Z")


def read(text: str, cut_off: bool = False) -> Reading:
    return rules.read(Passage(NumbersInReply(text), 0, len(text), cut_off), (opening, last_sentence))


def opening(passage: Passage) -> Reading | None:
    """The reply opens with a number that is a sentence by itself, and goes on to give reasons."""
    mention, at = passage.value_after(passage.start)
    if not mention or mention.start > at or not passage.follows(OPENING_END, mention):
        return None
    rest = passage.part(mention.end)
    last = last_sentence(rest)
    if last and last.mention and last.mention.value != mention.value:
        lead = rest.sentence_before(last.mention.start)
        if cues.CONCLUDING.search(lead) or RESULT.search(lead) or passage.alone_on_its_line(last.mention):
            return Reading("hedged")
    return Reading("opening", mention)


def last_sentence(passage: Passage) -> Reading | None:
    """The number of the last sentence that has any, or of several the one that is its result."""
    passage = _without_a_closing_check(passage)
    if not (found := _last_numbers(passage)):
        return None
    sentence = found[-1].start - len(passage.sentence_before(found[-1].start))
    # A reply that was cut off in its working has not come to its result.
    unfinished = passage.cut_off or GOING_ON.search(passage.text, found[-1].end, passage.end)
    if unfinished and (sentence > passage.start or len(found) > 1):
        return Reading("cut_off")
    if cues.DECLINING.search(passage.text, sentence, passage.end):
        return None
    if not (kept := [m for m in found if m.start >= sentence and not _is_denied(passage, m)]):
        return Reading("negated")
    if not (chosen := _result(passage, kept)):
        return None
    guessed = passage.follows(cues.DOUBTED_AFTER, chosen) or GUESS.search(
        passage.sentence_before(chosen.start)
    )
    return Reading("hedged") if guessed or passage.is_asked(chosen) else Reading("last_sentence", chosen)


def _without_a_closing_check(passage: Passage) -> Passage:
    check = CHECKING.search(passage.text, max(passage.start, passage.end - 400), passage.end)
    if not check or cues.CONCLUDING.search(passage.text, check.end(), passage.end):
        return passage
    checked = passage.part(passage.start, check.start() + 1)
    return checked if _last_numbers(checked) else passage


def _last_numbers(passage: Passage) -> list[Mention]:
    """The numbers on the last line that has any, as far back as a sentence can reach."""
    start, end = max(passage.start, passage.end - MAX_SEARCHED), passage.end
    backwards = passage.text[start:end][::-1]
    for _ in range(MAX_MENTIONS):
        if not (digit := DIGIT.search(backwards, passage.end - end)):
            break
        end = passage.end - digit.start()
        line = end - len(passage.sentence_before(end))
        if found := passage.values.between(max(start, line), end):
            return found
        end = line
    return []


def _is_denied(passage: Passage, mention: Mention) -> bool:
    before = passage.sentence_before(mention.start)[-50:]
    return bool(DENIED_BEFORE.search(before)) or passage.follows(DENIED_AFTER, mention)


def _result(passage: Passage, found: list[Mention]) -> Mention | None:
    """Which of a sentence's numbers it is about. Each sign of that is tried until one number is left."""
    if len({mention.value for mention in found}) == 1:
        return found[-1]
    before = {mention: passage.sentence_before(mention.start)[-70:] for mention in found}
    stated = [m for m in found if RESULT.search(before[m])]
    kept = [m for m in found if not ASIDE.search(before[m])] or found
    kept = [m for m in kept if ", so " in before[m]] or kept
    kept = [m for m in kept if m in stated or not CIRCUMSTANCE.search(before[m])] or kept
    # Only what follows the last equals sign can be the result.
    equals = passage.text.rfind("=", found[0].start, found[-1].start)
    kept = [m for m in kept if m.start > equals] or kept
    results = [m for m in kept if m in stated]
    worked_out = _worked_out(passage, found[0].start)
    for left in (
        [m for m in found if passage.is_bold(m)],
        [m for m in found if worked_out and equals < 0 and m.value == worked_out.value and m in kept],
        kept,
        results,
        [m for m in results if m == found[-1] and passage.closes_sentence(m)],
    ):
        others = (m for m in left if m.value != left[0].value)
        if left and all(RESTATED.search(before[m]) and not passage.values.differ(left[0], m) for m in others):
            return left[0]
    return None


def _worked_out(passage: Passage, position: int) -> Mention | None:
    """The right side of the last equation before this."""
    equals = passage.text.rfind("=", max(passage.start, position - 300), position)
    return passage.value_after(equals + 1)[0] if equals >= 0 else None
