"""`number`: the reply's number is within `tolerance` of the target."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction

from ts_qa.answers import number_rules, numbers
from ts_qa.answers.wrapping import core
from ts_qa.check import Check
from ts_qa.inputs import Inputs
from ts_qa.item import Item
from ts_qa.records import Message, Reply
from ts_qa.scorers.base import Said, Verdict
from ts_qa.scorers.targets import TextScorer
from ts_qa.values import Mistake, shorten

PLAIN = re.compile(r"-?(?:[0-9]{1,30}|[1-9][0-9]{0,2}(?:,[0-9]{3}){1,9})(?:\.[0-9]{1,30})?")
THOUSANDS_OR_FRACTION = re.compile(r"\D?[1-9][0-9]{0,2}[.,][0-9]{3}\D*")
# 2,5 or 1.234,56 or 1.500.000: no one who writes a decimal point writes these.
DECIMAL_COMMA = re.compile(
    r"\D*(?:[0-9.]+,(?:[0-9]{1,2}|[0-9]{4,})|0,[0-9]+|[0-9]+\.[0-9]{3}[.,][0-9.,]+)\D*"
)
REMEDY = "add a 0 to a fraction, or write thousands with no mark"


class Scorer(TextScorer):
    takes = (*TextScorer.takes, "tolerance")

    def __init__(self, check: Check, inputs: Inputs) -> None:
        super().__init__(check, inputs)
        if not math.isfinite(check.tolerance or 0):
            raise Mistake("tolerance must be a finite number", "tolerance")
        self._tolerance = Fraction(str(check.tolerance or 0))
        self._ambiguous = self._with_comma = ""

    def admit(self, item: Item, messages: Sequence[Message]) -> None:
        super().admit(item, messages)
        for target in self.targets(item):
            if not PLAIN.fullmatch(target) and _value(target) is None:
                remedy = "if it holds one, pick that out with `target_pattern`"
                raise item.mistake(f"the target {shorten(target, 60)!r} is not a number; {remedy}")
            self._refuse_ambiguity(item, target)

    def _refuse_ambiguity(self, item: Item, target: str) -> None:
        """1.250 and 1,250 are read as in English, unless the data set shows that it may not be."""
        if THOUSANDS_OR_FRACTION.fullmatch(target):
            self._ambiguous = f"{target!r} at {item.place}"
            if item.decimal_comma or self._with_comma:
                where = f"beside {self._with_comma}" if self._with_comma else "in a file with semicolons"
                raise item.mistake(
                    f"the target {target!r} could be thousands or a fraction {where}; {REMEDY}"
                )
        elif DECIMAL_COMMA.fullmatch(target) and not (item.decimal_comma or self._with_comma):
            self._with_comma = f"{target!r} at {item.place}"
            if self._ambiguous:
                doubt = f"{self._ambiguous} could be thousands or a fraction"
                raise item.mistake(f"beside the target {target!r}, {doubt}; {REMEDY}")

    def compare(self, said: Said, targets: list[str], item: Item, reply: Reply) -> Verdict:
        rule, found = number_rules.read(said.text, reply.cut_off and not self.pattern)
        if not found or not isinstance(found.value, Fraction):
            return self.no_answer(reply, rule)
        value = found.value
        least, most = (_roughly(value + sign * self._tolerance) for sign in (-1, 1))
        # Exact arithmetic is slow, and rounding to a float keeps order, so it rules out most targets.
        near = [t for t in targets if not PLAIN.fullmatch(t) or least <= float(t.replace(",", "")) <= most]
        right = any(
            abs(value - target) <= self._tolerance for target in map(_value, near) if target is not None
        )
        return said.verdict(right, rule, (found.start, found.end))


def _roughly(value: Fraction) -> float:
    return float(value) if abs(value) < 10**300 else math.inf if value > 0 else -math.inf


def _value(target: str) -> Fraction | None:
    return numbers.value_of(core(target))
