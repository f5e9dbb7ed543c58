"""A function among the pack's inputs, which takes the messages and returns the reply."""

import hashlib
import re
from collections.abc import Collection
from typing import Any

from ts_qa.apis.base import Api, NoReply, Question
from ts_qa.apis.failures import Action, Error
from ts_qa.apis.openai import as_message
from ts_qa.records import Reply
from ts_qa.settings import CALL, inputs_of_call
from ts_qa.values import Json, as_text, shorten


class PythonFunction(Api):
    HAS_TOOLS = HAS_USAGE = False

    def configure(self) -> None:
        self._call = self.required("call")
        self.refuse("the API python passes only the messages", *(set(self.fields) - {"call"}))
        if not re.fullmatch(CALL, self._call):
            raise self.mistake(f"call must be like app:answer, not {self._call!r}", "call")
        file, folder = inputs_of_call(self._call)
        if not {file, folder} & set(self.inputs.names()):
            raise self.mistake(f"the pack has no input named {file} or {folder}, which call needs", "call")
        self._code: dict[str, str] = {}

    def body(self, question: Question, without: Collection[str]) -> Json:
        return {"call": self._call, "messages": [as_message(message) for message in question.messages]}

    def identity(self, question: Question) -> Any:
        """Once the code has changed, its earlier replies are another system's."""
        if not self._code:
            for name in set(inputs_of_call(self._call)) & set(self.inputs.names()):
                for path in self.inputs.files(name):
                    with self.inputs.open(path) as file:
                        self._code[path] = hashlib.sha256(file.read()).hexdigest()
        return self._code

    def read(self, document: Any, text: str | None) -> Reply:
        if not isinstance(document, str):
            raise NoReply(f"it is not text: {shorten(as_text(document), 60)}", "missing")
        return Reply(document, model=self._call)

    def classify(self, error: Error) -> Action:
        return "missing"
