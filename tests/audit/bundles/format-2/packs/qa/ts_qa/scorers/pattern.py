"""`regex`: what `pattern` picks out of the reply is the target."""

from collections.abc import Sequence

from ts_qa.answers.words import TooCostly
from ts_qa.item import Item
from ts_qa.records import Message
from ts_qa.scorers import exact
from ts_qa.values import shorten


class Scorer(exact.Scorer):
    needs = ("pattern",)

    def admit(self, item: Item, messages: Sequence[Message]) -> None:
        super().admit(item, messages)
        for target in self.targets(item) if self.pattern and not self.check.target_pattern else ():
            # A target of several lines or sentences, of which the pattern itself takes only a little.
            if self.pattern and ("\n" in target or ". " in target) and len(target) > 60:
                try:
                    span = self.pattern.last(target)
                except TooCostly as error:
                    raise item.mistake(f"on the target, {error}") from None
                if span and span[1] - span[0] < len(target) / 4:
                    remedy = "pick out its result with `target_pattern`"
                    raise item.mistake(f"the target {shorten(target, 40)!r} is a worked solution; {remedy}")
