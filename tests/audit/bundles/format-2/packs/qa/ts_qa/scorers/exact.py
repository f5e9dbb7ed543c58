"""`exact`: the reply is the target, apart from its wrapping."""

from typing import Any

from ts_qa.answers import json_values
from ts_qa.answers.wrapping import core, layers, plain
from ts_qa.item import Item
from ts_qa.records import Reply
from ts_qa.scorers.base import Said, Verdict
from ts_qa.scorers.targets import TextScorer


class Scorer(TextScorer):
    def accepted(self, item: Item) -> list[Any]:
        """A text that spells a list may itself be the answer, as when the task is to sort one."""
        given = self.cell(item)
        return given if isinstance(given, list) else [given]

    def compare(self, said: Said, targets: list[str], item: Item, reply: Reply) -> Verdict:
        spans = list(layers(said.text))
        forms = [said.text[start:end] for start, end in spans]
        given = {plain(form, self.case_sensitive) for form in forms}
        right = any(
            plain(core(target), self.case_sensitive) in given
            or (target[0] == "{" and _same_object(forms, target))
            for target in targets
        )
        return said.verdict(right, "pattern" if self.pattern else "whole", spans[-1])


def _same_object(forms: list[str], target: str) -> bool:
    """A table can hold an object only as text, and the order of its keys must not decide."""
    wanted = json_values.parsed(target)
    return wanted is not None and any(json_values.equal(json_values.parsed(form), wanted) for form in forms)
