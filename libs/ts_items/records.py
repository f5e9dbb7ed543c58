"""What happened to one row, in one form for every kind of trace."""

from typing import Any

import msgspec
from msgspec import Struct

USER, ASSISTANT, TOOL = "user", "assistant", "tool"


class ToolCall(Struct, gc=False):
    name: str
    arguments: Any

    def __str__(self) -> str:
        return f"{self.name}({as_text(self.arguments)})"


class Message(Struct, omit_defaults=True, gc=False):
    """`reasoning` is what the API set apart from the text."""

    role: str
    text: str
    tool_calls: list[ToolCall] = []
    reasoning: str = ""

    def in_words(self) -> str:
        return "\n".join(filter(None, [self.text, *(f"[calls {call}]" for call in self.tool_calls)]))


class Verdict(Struct, omit_defaults=True, gc=False):
    """One check. `rule` read the `answer` out of the reply, and `explanation` is a judge's or a scorer's."""

    check: str
    value: Any
    answer: str = ""
    target: str = ""
    rule: str = ""
    error: str = ""
    explanation: str = ""


class Transcript(Struct, kw_only=True, gc=False):
    """`prompt` is the item's own question among the `messages`. The main verdict comes first.

    A trace in no known form is in `raw`. `absent` says why there are no texts.
    """

    messages: list[Message] = []
    prompt: str = ""
    answer: str = ""
    target: str = ""
    verdicts: list[Verdict] = []
    tools: list[str] = []
    model: str = ""
    remarks: list[str] = []
    raw: str = ""
    absent: str = ""

    @property
    def reply(self) -> str:
        last = self.messages[-1] if self.messages else None
        return last.in_words() if last and last.role == ASSISTANT else ""


def as_text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.encode(value).decode()
