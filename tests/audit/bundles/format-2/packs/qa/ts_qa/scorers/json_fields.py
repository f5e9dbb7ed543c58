"""`json`: the JSON in the reply has the target's values."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from ts_qa.answers import json_values
from ts_qa.answers.wrapping import plain
from ts_qa.check import Check
from ts_qa.inputs import Inputs
from ts_qa.item import Item, unpacked
from ts_qa.records import Message, Reply
from ts_qa.scorers.base import Verdict
from ts_qa.scorers.targets import WithTarget, tidy
from ts_qa.values import Mistake, as_text, shorten

ABSENT = object()


class ByValue(WithTarget):
    """The target is JSON, which a table holds as text."""

    def wanted(self, item: Item) -> Any:
        given = unpacked(self.cell(item))
        wanted = json_values.parsed(given) if isinstance(given, str) else given
        if not isinstance(wanted, dict | list):
            raise item.mistake(f"the target {shorten(as_text(given), 60)!r} is not a JSON object or list")
        return wanted

    def equal(self, given: Any, wanted: Any) -> bool:
        return json_values.equal(given, wanted, self._same)

    def _same(self, given: Any, wanted: Any) -> bool:
        if isinstance(given, str) and isinstance(wanted, str):
            return plain(tidy(given), self.case_sensitive) == plain(tidy(wanted), self.case_sensitive)
        if type(given) in (int, float) and type(wanted) in (int, float):
            try:
                apart = abs(Fraction(str(given)) - Fraction(str(wanted)))
                return apart <= Fraction(str(self.check.tolerance or 0))
            except ValueError:  # 1e999 is read as infinity
                return False
        return given is wanted


class Scorer(ByValue):
    takes = ("target_column", "target_pattern", "pattern", "case_sensitive", "tolerance", "fields")

    def __init__(self, check: Check, inputs: Inputs) -> None:
        super().__init__(check, inputs)
        if check.fields is not None and not (check.fields and all(check.fields)):
            raise Mistake("fields is empty; leave it out to compare the whole target", "fields")
        self._fields = list(dict.fromkeys(check.fields or ()))

    def admit(self, item: Item, messages: Sequence[Message]) -> None:
        wanted = self.wanted(item)
        for field in self._fields:
            if _field(wanted, field) is ABSENT:
                raise item.mistake(f"the target has no field {field!r}; write null where there is no value")

    def unknown(self, item: Item) -> Verdict:
        return Verdict(target=self.wanted(item))

    def score(self, item: Item, messages: Sequence[Message], reply: Reply) -> Verdict:
        said, wanted = self.said(reply), self.wanted(item)
        if found := json_values.read(said.text):
            given, span, rule = found
            # A field that is left out says what null says.
            values = {
                field: None if (value := _field(given, field)) is ABSENT else value for field in self._fields
            }
            wrong = [field for field, value in values.items() if not self.equal(value, _field(wanted, field))]
            right = not wrong and type(given) is type(wanted) if self._fields else self.equal(given, wanted)
            verdict = said.verdict(right, rule, span)
            verdict.detail = {"wrong_fields": wrong} if wrong else {}
        else:
            verdict = self.no_answer(reply, "nothing_certain" if said.text else None)
        verdict.target = wanted
        return verdict


def _field(value: Any, name: str) -> Any:
    """`a.b` and `a.0` reach inside a."""
    if isinstance(value, dict) and name in value:
        return value[name]
    for step in name.split("."):
        if isinstance(value, list) and step.isdecimal() and len(step) < 10 and int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step, ABSENT) if isinstance(value, dict) else ABSENT
    return value
