"""`matches`: the pattern is found in the reply.

It gives no confidence: only a reply that matches has an answer, and calibration on those would mislead.
"""

from collections.abc import Sequence

from ts_qa.item import Item
from ts_qa.records import Message, Reply
from ts_qa.scorers import base
from ts_qa.scorers.base import Verdict


class Scorer(base.Scorer):
    takes = ("pattern", "case_sensitive")
    needs = ("pattern",)

    def score(self, item: Item, messages: Sequence[Message], reply: Reply) -> Verdict:
        said = self.said(reply)
        return said.verdict(True, "pattern") if said.text else Verdict(value=False, rule="no_match")
