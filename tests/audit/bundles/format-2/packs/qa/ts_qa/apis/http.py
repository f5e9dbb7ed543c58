"""Any service that takes JSON by POST. The plan gives the body, and where in the response the reply is."""

import re
from collections.abc import Collection
from typing import Any

from ts_qa.apis import base
from ts_qa.apis.base import Api, NoReply, Question
from ts_qa.apis.openai import as_message
from ts_qa.item import Item
from ts_qa.records import Reply
from ts_qa.templates import OPTIONS, Template
from ts_qa.values import Json, as_text, dig

PROMPT, MESSAGES = "prompt", "messages"


class JsonService(Api):
    HAS_TOOLS = HAS_USAGE = False

    def configure(self) -> None:
        self.url = self.endpoint("")
        self.refuse(
            "the API http sends only `body`, so put it there", *(set(self.fields) - {"body", "reply"})
        )
        if not isinstance(body := self.fields.get("body"), dict | list):
            raise self.mistake('the API http needs a body in its params, as in `body: {text: "{prompt}"}`')
        # Where the reply stands changes no request, so mending it leaves the replies fit to be reused.
        self._path = self.fields.pop("reply", None)
        if not isinstance(self._path, str) or not self._path:
            where = "the path to the reply's text, as in `reply: data.answer`, or `.` for the whole response"
            raise self.mistake(f"the API http needs in its params {where}")
        steps = re.findall(r"[^.\[\]]+", self._path.removeprefix("$."))
        self._steps = [(step, int(step) if re.fullmatch("-?[0-9]+", step) else step) for step in steps]
        self._names: list[str] = []
        self._body = self._compile(body)
        self.columns = [name for name in dict.fromkeys(self._names) if name not in (PROMPT, MESSAGES)]
        self._sends_prompt = PROMPT in self._names or MESSAGES in self._names

    def cannot_carry(self, question: Question) -> str | None:
        if MESSAGES in self._names:
            return None
        if len(question.messages) > 1 or question.continues or question.messages[0].images:
            return "a system prompt, earlier turns, follow-ups or images unless its body has {messages}"
        # A body may name the columns itself, as long as what the trace calls the prompt is sent.
        text = question.messages[0].text
        if not self._sends_prompt and not any(
            text in as_text(leaf) for leaf in _leaves(self.body(question, ()))
        ):
            return "the prompt unless its body has {prompt} or {messages}"
        return None

    def body(self, question: Question, without: Collection[str]) -> Any:
        messages = [as_message(message) for message in question.messages] if MESSAGES in self._names else []
        return _fill(self._body, question.item, {PROMPT: question.messages[-1].text, MESSAGES: messages})

    def identity(self, question: Question) -> Any:
        return [question.item.get(column) for column in self.columns]

    def read(self, document: Any, text: str | None) -> Reply:
        if document is None and not (text and not self._steps):
            raise NoReply("it is empty or not JSON")
        found = text if document is None else document
        for key, index in self._steps:
            found = dig(found, index if isinstance(found, list) else key)
        if found is None:
            raise NoReply(f"it has nothing at {self._path}", "missing")
        return Reply(as_text(found), model=base.string(dig(document, "model")))

    def _compile(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._compile(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self._compile(member) for member in value]
        if not isinstance(value, str):
            return value
        template = Template(value, "the system's body")
        self._names += template.columns
        if len(template.columns) == 1 and value == f"{{{template.columns[0]}}}":
            return _Whole(template.columns[0])
        if MESSAGES in template.columns:
            raise self.mistake("{messages} is a list, so it must be a whole value in the body", "body")
        return template


class _Whole(str):
    """A placeholder that is a whole value. It keeps its type, so a number or a list is not sent as text."""


def _fill(value: Any, item: Item, extra: Json) -> Any:
    if isinstance(value, _Whole):
        if value == OPTIONS and item.options:
            return item.options
        return extra[value] if value in extra else item.value(str(value), "the system's body")
    if isinstance(value, Template):
        return value.fill(item, extra)
    if isinstance(value, dict):
        return {key: _fill(member, item, extra) for key, member in value.items()}
    return [_fill(member, item, extra) for member in value] if isinstance(value, list) else value


def _leaves(value: Any) -> list[Any]:
    if not isinstance(value, dict | list):
        return [value]
    return [
        leaf for member in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(member)
    ]
