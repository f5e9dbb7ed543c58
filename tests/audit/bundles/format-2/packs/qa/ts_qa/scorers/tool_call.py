"""`tool_call`: the reply makes the calls that the target lists, and no others."""

from collections.abc import Sequence
from typing import Any

from ts_qa.answers import json_values
from ts_qa.item import Item
from ts_qa.records import Message, Reply
from ts_qa.scorers.base import Verdict
from ts_qa.scorers.json_fields import ByValue
from ts_qa.values import Json, as_text, shorten

MAX_CALLS = 100
FORM = '{"name": ..., "arguments": {...}}, a list of those, or [] for no call'


class Scorer(ByValue):
    takes = ("target_column", "case_sensitive", "tolerance")
    sees_tool_calls = True

    def calls(self, item: Item) -> list[Json]:
        wanted = self.wanted(item)
        listed = wanted if isinstance(wanted, list) else [wanted]
        calls = [call for call in map(_call, listed) if call]
        if len(calls) < len(listed):
            raise item.mistake(f"the target {shorten(as_text(wanted), 60)!r} must be {FORM}")
        if len(calls) > MAX_CALLS:
            raise item.mistake(f"the target lists more than the limit of {MAX_CALLS} calls")
        return calls

    def admit(self, item: Item, messages: Sequence[Message]) -> None:
        self.calls(item)

    def unknown(self, item: Item) -> Verdict:
        return Verdict(target=self.calls(item))

    def score(self, item: Item, messages: Sequence[Message], reply: Reply) -> Verdict:
        wanted = self.calls(item)
        made = [{"name": call.name, "arguments": call.arguments} for call in reply.tool_calls]
        # Silence, or a reply that ends before it could call, is not a decision to make no call.
        if not made and (reply.cut_off or not (self.said(reply).text or reply.refusal)):
            verdict = self.no_answer(reply, "cut_off" if reply.cut_off else None)
        else:
            right = len(made) == len(wanted) and self._paired(made, wanted)
            verdict = Verdict(value=right, answer=made, rule="tool_calls")
        verdict.target = wanted
        return verdict

    def _paired(self, made: list[Json], wanted: list[Json]) -> bool:
        """Whether each call has a partner of its own. Calls made together have no order."""
        fits = [[n for n, call in enumerate(made) if self._fits(call, target)] for target in wanted]
        partners: dict[int, int] = {}

        def place(target: int, tried: set[int]) -> bool:
            for call in fits[target]:
                if call not in tried:
                    tried.add(call)
                    if call not in partners or place(partners[call], tried):
                        partners[call] = target
                        return True
            return False

        return all(place(target, set()) for target in range(len(wanted)))

    def _fits(self, call: Json, target: Json) -> bool:
        if call["name"] != target["name"]:
            return False
        return "arguments" not in target or self.equal(call["arguments"], target["arguments"])


def _call(target: Any) -> Json | None:
    """A call in our form or in OpenAI's. Without `arguments`, any will do."""
    if isinstance(target, dict) and isinstance(target.get("function"), dict):
        target = target["function"]
    # Another key, such as `args`, would leave the arguments unchecked.
    if not isinstance(target, dict) or target.keys() - {"name", "arguments", "id", "type"}:
        return None
    if not (isinstance(name := target.get("name"), str) and name):
        return None
    if "arguments" not in target:
        return {"name": name}
    arguments = target["arguments"]
    arguments = json_values.parsed(arguments) if isinstance(arguments, str) else arguments
    return {"name": name, "arguments": arguments} if isinstance(arguments, dict) else None
