"""A judge's verdict. The judge may quote what it grades, so nothing that could be a quotation counts."""

import re

from ts_qa.answers import lazy
from ts_qa.answers.reasoning import without_reasoning
from ts_qa.answers.words import composed

Scale = tuple[float, float] | None

_VALUE = r"(?P<value>pass|fail|-?\d{1,15}(?:\.\d{1,15})?)(?: ?(?:/|out of) ?(?P<of>\d{1,15}))?"
_LABEL = r"(?<![a-z])(?:verdict|score|rating|grade)(?:-(?P<mark>[0-9a-f]{8}))?[ *_`\"]{0,6}:[\s*_`\"\[]{0,9}"
VERDICT = lazy.compile(rf"{_LABEL}{_VALUE}(?P<closing>[ *_`.\"'”\]}}]{{0,9}})\r?$", re.MULTILINE)
ALONE = lazy.compile(rf"[\s*_`]{{0,9}}{_VALUE}[\s*_`.]{{0,9}}")
# As loose as can be, since a judge tidies what it quotes.
QUOTABLE = lazy.compile(
    r"(?:verdict|score|rating|grade)[\W_]{0,30}(pass|fail|(?<!-)-?\d{1,15}(?:\.\d{1,15})?)"
)
INVISIBLE = lazy.compile("[\u00ad\u034f\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufe00-\ufe0f\ufeff]")
NO_VERDICT = "the judge's reply does not end in a verdict"


def quotable(material: str, scale: Scale) -> set[bool | float]:
    """The verdicts that a judge could copy from the material."""
    text = INVISIBLE.sub("", composed(material, "NFKC").lower())
    values = {value for found in QUOTABLE.findall(text) if (value := _value(found, scale)) is not None}
    return values | {-value for value in values if scale}


def read(reply: str, scale: Scale, mark: str, quoted: set[bool | float], answer: str) -> bool | float | str:
    """The verdict, or else why there is none. `quoted` holds those that count only with the `mark`."""
    text = without_reasoning(reply).lower().strip()
    if last := ALONE.fullmatch(text):
        # What is left after a closing tag could be the end of a quotation.
        if last["value"] in answer.lower() and (
            text != reply.lower().strip() or ALONE.fullmatch(answer.lower())
        ):
            return "the judge's verdict may be a quotation"
        return _checked(last, scale)
    text = text.rstrip("`~} \t\r\n")
    found = [match for match in VERDICT.finditer(text) if _value(match["value"], scale) is not None]
    if not found or found[-1].end() < len(text):
        return NO_VERDICT
    last = found[-1]
    if last["mark"] == mark:
        rivals = [match for match in found if match["mark"] == mark]
    elif last["mark"] or _value(last["value"], scale) in quoted or _in_quotes(text, last):
        return "the judge's verdict may be a quotation"
    else:
        rivals = [
            match for match in found if match["mark"] == mark or _value(match["value"], scale) not in quoted
        ]
    if len({_value(match["value"], scale) for match in rivals}) > 1:
        return "the judge gave two verdicts"
    return _checked(last, scale)


def _in_quotes(text: str, verdict: re.Match[str]) -> bool:
    line = text[text.rfind("\n", 0, verdict.start()) + 1 : verdict.start()].strip()
    is_key = line.strip("{ ") == '"' or line.endswith(', "')
    return line.startswith(">") or (line.endswith(('"', "'", "“")) and not is_key)


def _value(word: str, scale: Scale) -> bool | float | None:
    if (word in ("pass", "fail")) == bool(scale):
        return None
    return float(word) if scale else word == "pass"


def _checked(verdict: re.Match[str], scale: Scale) -> bool | float | str:
    if (value := _value(verdict["value"], scale)) is None:
        return NO_VERDICT
    if scale and not (scale[0] <= value <= scale[1] and float(verdict["of"] or scale[1]) == scale[1]):
        return "the judge's score is not on the scale"
    return value
