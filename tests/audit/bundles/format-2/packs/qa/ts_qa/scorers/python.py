"""`python`: the user's own function gives the verdict. The pack calls it, and the trace keeps its result."""

import re
from collections.abc import Sequence
from typing import Any

from ts_qa.check import Check
from ts_qa.inputs import Inputs
from ts_qa.item import Item
from ts_qa.records import Message, Reply
from ts_qa.scorers import base
from ts_qa.scorers.base import CallPython, Verdict
from ts_qa.settings import CALL
from ts_qa.values import Mistake, shorten


class Scorer(base.Scorer):
    takes = ("call", "columns", "scale", "pattern", "case_sensitive")
    needs = ("call",)

    def __init__(self, check: Check, inputs: Inputs) -> None:
        super().__init__(check, inputs)
        self.columns = list(check.columns or ())
        if not (call := re.fullmatch(CALL, check.call or "")):
            raise Mistake("call must be a module and a function in it, such as checks:polite", "call")
        path = call[1].replace(".", "/")
        if not (inputs.exists(f"{path}.py") or inputs.exists(f"{path}/__init__.py")):
            raise Mistake(
                f"call names the module {call[1]}, but {path}.py is not among the pack's inputs", "call"
            )

    def score(self, item: Item, messages: Sequence[Message], reply: Reply) -> CallPython:
        text = self.said(reply).text or reply.refusal
        answer = text or None

        def failed(cause: str) -> Verdict:
            return Verdict(answer=answer, error=f"the function failed, {cause}")

        def verdict(value: Any) -> Verdict:
            if scale := self.check.scale:
                wanted = f"a number from {scale[0]:g} to {scale[1]:g}"
                fits = type(value) in (int, float) and scale[0] <= value <= scale[1]
            else:
                wanted, fits = "true or false", isinstance(value, bool)
            if not fits:
                error = f"the function did not return {wanted}: it returned {shorten(repr(value), 60)}"
                return Verdict(answer=answer, error=error, unreadable=True)
            return Verdict(value=float(value) if scale else value, answer=answer, rule="python")

        row = dict.fromkeys(self.columns) | item.fields
        return CallPython(self.check.call or "", text, row, verdict, failed)
