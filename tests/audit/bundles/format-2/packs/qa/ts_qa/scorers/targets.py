"""Scorers that compare the reply with a target from the item's row."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from ts_qa.answers import lazy
from ts_qa.answers.patterns import Pattern
from ts_qa.answers.words import TooCostly, composed
from ts_qa.check import Check
from ts_qa.inputs import Inputs
from ts_qa.item import Item, unpacked
from ts_qa.records import Message, Reply
from ts_qa.scorers import base
from ts_qa.scorers.base import Said, Verdict
from ts_qa.values import as_text, shorten

# How a worked solution gives its result, and the target_pattern that picks it out.
SOLUTION_ENDINGS = [
    (lazy.compile(r"\S\s+#### ?\S{1,30}\Z"), "#### (.*)"),
    (lazy.compile(r"[A-Za-z]{2} .{0,200}\\boxed\{", re.DOTALL), r"\\boxed\{(.*)\}"),
    (lazy.compile(r"[.\n].{0,40}\banswer(?: is|:) .{1,60}\Z", re.IGNORECASE), "answer(?: is|:) (.*)"),
]


class WithTarget(base.Scorer):
    def __init__(self, check: Check, inputs: Inputs) -> None:
        super().__init__(check, inputs)
        self.target_column = check.target_column or "target"
        self.columns = [self.target_column]
        self._within = check.target_pattern and Pattern(check.target_pattern, "target_pattern", True)

    def cell(self, item: Item) -> Any:
        """The row's target as it stands, or the part of it that `target_pattern` picks."""
        given = item.value(self.target_column, "target_column")
        if not self._within:
            return given
        if isinstance(given, list):
            return [self._picked(item, as_text(each)) for each in given]
        return self._picked(item, as_text(given))

    def _picked(self, item: Item, text: str) -> str:
        try:
            span = self._within.last(text) if self._within else None
        except TooCostly as error:
            raise item.mistake(f"target_pattern: {error}") from None
        if not span:
            raise item.mistake(f"target_pattern finds nothing in the target, which ends {text[-60:]!r}")
        return text[slice(*span)]


class TextScorer(WithTarget):
    """The target is a text, or a list of texts of which any is right."""

    takes: ClassVar[tuple[str, ...]] = ("target_column", "target_pattern", "pattern", "case_sensitive")
    gives_confidence = True

    def targets(self, item: Item) -> list[str]:
        return list(map(tidy, self.accepted(item)))

    def accepted(self, item: Item) -> list[Any]:
        given = unpacked(self.cell(item))
        return given if isinstance(given, list) else [given]

    def admit(self, item: Item, messages: Sequence[Message]) -> None:
        accepted = self.accepted(item)
        if any(isinstance(target, dict | list) for target in accepted):
            remedy = "use `scorer: json` to compare it by value, or `scorer: tool_call` if it is a call"
            raise item.mistake(f"the target in {self.target_column!r} is not text; {remedy}")
        targets = [tidy(target) for target in accepted if target is not None]
        if not accepted or len(targets) < len(accepted) or not all(targets):
            raise item.mistake(f"the target in {self.target_column!r} is empty")
        for target in targets if not self._within else ():
            for ending, pattern in SOLUTION_ENDINGS if " " in target else ():
                if ending.search(target[-1000:]):
                    remedy = f"pick out its result with `target_pattern: '{pattern}'`"
                    raise item.mistake(f"the target {shorten(target, 40)!r} is a worked solution; {remedy}")

    def unknown(self, item: Item) -> Verdict:
        return Verdict(target=self.targets(item))

    def score(self, item: Item, messages: Sequence[Message], reply: Reply) -> Verdict:
        said, targets = self.said(reply), self.targets(item)
        verdict = self.compare(said, targets, item, reply) if said.text else self.no_answer(reply)
        verdict.target = targets
        return verdict

    def compare(self, said: Said, targets: list[str], item: Item, reply: Reply) -> Verdict:
        raise NotImplementedError


def tidy(value: object) -> str:
    return composed(as_text(value).strip())
