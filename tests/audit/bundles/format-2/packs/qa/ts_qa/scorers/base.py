"""What a scorer is, and what it gives."""

import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from ts_qa.answers import lazy
from ts_qa.answers.patterns import Pattern
from ts_qa.answers.reasoning import without_reasoning
from ts_qa.answers.words import composed
from ts_qa.check import Check
from ts_qa.inputs import Inputs
from ts_qa.item import Item
from ts_qa.records import Message, Reply
from ts_qa.values import Json, Mistake, Span

DECLINED = lazy.compile(
    r"\s*+(?:(?:I.m |I am )?sorry|I (?:can.?t|cannot|won.t|apologi[sz]e|am unable)|I.m unable)", re.I
)


class Verdict(Struct, kw_only=True):
    """With an `error` the `value` is missing. With no `answer` there was nothing to read.

    `span` is where the answer stands in the reply's text, and `rule` names what read it or found none.
    `unreadable` says that there were words to read, and nothing came of them.
    `chosen` is the answer as its choices spell it. `outcome` and `score` hold the check's further values,
    and `detail` goes into the trace.
    """

    value: bool | float | None = None
    answer: Any = None
    chosen: str = ""
    span: Span | None = None
    rule: str | None = None
    target: Any = None
    error: str | None = None
    unreadable: bool = False
    outcome: dict[str, bool | None] = {}
    score: dict[str, float | None] = {}
    detail: Json = {}

    def trace(self) -> Json:
        optional = {"rule": self.rule, "target": self.target, "error": self.error}
        given = {name: value for name, value in optional.items() if value is not None}
        return {"value": self.value, "answer": self.answer, **given, **self.detail}


class AskJudge(NamedTuple):
    """The verdict needs the judge's reply to these messages."""

    messages: list[Message]
    verdict: Callable[[Reply], Verdict]
    failed: Callable[[str], Verdict]


class CallPython(NamedTuple):
    """The verdict needs what the function named `call` returns for this reply and row."""

    call: str
    reply: str
    row: Json
    verdict: Callable[[Any], Verdict]
    failed: Callable[[str], Verdict]


class Said(NamedTuple):
    """The part of a reply that is scored. `start` is its place there, or None if it had to be respelled."""

    text: str
    start: int | None

    def verdict(self, value: bool | float | None, rule: str, span: Span | None = None) -> Verdict:
        """The verdict on an answer that is this span of the text, or else all of it."""
        start, end = span or (0, len(self.text))
        place = None if self.start is None else (self.start + start, self.start + end)
        return Verdict(value=value, answer=self.text[start:end], span=place, rule=rule)


class Scorer:
    """A mistake in the check is raised on making one, and a mistake in the data by `admit` or `prepare`."""

    # The parameters that it takes besides `scorer` and `higher_is_better`, and those that it must have.
    takes: ClassVar[tuple[str, ...]] = ()
    needs: ClassVar[tuple[str, ...]] = ()
    gives_confidence: ClassVar[bool] = False
    gives_label: ClassVar[bool] = False
    sees_tool_calls: ClassVar[bool] = False

    def __init__(self, check: Check, inputs: Inputs) -> None:
        self.check = check
        self.case_sensitive = bool(check.case_sensitive)
        self.pattern = Pattern(check.pattern, "pattern", self.case_sensitive) if check.pattern else None
        if check.scale and not -1e15 < check.scale[0] < check.scale[1] < 1e15:
            raise Mistake("scale must be the lowest score and then the highest, such as [1, 5]", "scale")
        # A reply must not hide, behind a tag of its own, what a check holds against it.
        self.wary = check.higher_is_better is False
        self.columns: list[str] = []
        # Values besides the check's own, declared as in a pack's manifest.
        self.outcomes: list[Json] = []
        self.scores: list[Json] = []

    def admit(self, item: Item, messages: Sequence[Message]) -> None:
        """Raise Mistake if no reply could be scored for this item."""

    def prepare(self) -> None:
        """Called once every item of the data set is admitted, and before any is scored."""

    def classes(self) -> list[str]:
        """With `gives_label`, all that a target could be."""
        raise NotImplementedError

    def unknown(self, item: Item) -> Verdict:
        """The verdict with every value missing."""
        return Verdict(outcome={declared["name"]: None for declared in self.outcomes})

    def score(self, item: Item, messages: Sequence[Message], reply: Reply) -> Verdict | AskJudge | CallPython:
        raise NotImplementedError

    def said(self, reply: Reply) -> Said:
        """The reply without its reasoning, and within the last match of `pattern` if there is one."""
        spoken = without_reasoning(reply.text, only_leading=self.wary)
        text = composed(spoken)
        start, end = (self.pattern.last(text.strip()) or (0, 0)) if self.pattern else (0, len(text))
        part = text.strip()[start:end]
        start += len(text) - len(text.lstrip()) + len(part) - len(part.lstrip())
        return Said(part.strip(), start if text == spoken else None)

    def no_answer(self, reply: Reply, rule: str | None = None) -> Verdict:
        spoke = bool(reply.text.strip() or reply.tool_calls or reply.cut_off)
        declined = reply.blocked or bool(reply.refusal) or DECLINED.match(reply.text) is not None
        rule = rule or ("no_match" if self.pattern and spoke else "empty")
        lowest = self.check.scale[0] if self.check.scale else False
        return Verdict(value=lowest, rule=rule, unreadable=spoke and not declined)
