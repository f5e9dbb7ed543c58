"""Chat completions: OpenAI, Azure, and the many servers and gateways that copy them."""

import re
from collections.abc import Collection
from typing import Any

from ts_qa.apis import base
from ts_qa.apis.base import Api, ImageData, NoReply, Question
from ts_qa.records import Message, Reply
from ts_qa.settings import Ending
from ts_qa.values import Json, as_text, dig, objects

_REASONS: dict[Ending, str] = {
    "complete": "stop tool_calls function_call eos eos_token end_turn stop_sequence tool_use complete",
    "cut_off": "length model_length max_tokens model_context_window_exceeded",
    "blocked": "content_filter content_filtered refusal safety sensitive recitation guardrail_intervened",
    "retry": "error abort insufficient_system_resource network_error",
}


class ChatCompletions(Api):
    RESERVED = ("messages", "stream", "n")
    ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}

    def configure(self) -> None:
        self.url = self.endpoint("/chat/completions")
        self.required("model")

    def body(self, question: Question, without: Collection[str]) -> Json:
        body = _extras(question)
        for name in without:
            body.pop(name, None)
        body |= {**self.fields, "messages": list(map(as_message, question.messages))}
        if question.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in question.tools]
        if not body.get("logprobs"):
            body.pop("top_logprobs", None)
        if "max_tokens" in without:
            body["max_completion_tokens"] = body.pop("max_tokens", None)
        return base.given(body)

    def optional(self, question: Question) -> dict[str, str]:
        # OpenAI's reasoning models take only the newer name, which many other servers do not know.
        renamed = {"max_tokens": "support.*max_completion_tokens"} if self.fields.get("max_tokens") else {}
        return renamed | {name: re.escape(name) for name in _extras(question) if name not in self.fields}

    def read(self, document: Any, text: str | None) -> Reply:
        choice = dig(document, "choices", 0)
        choice = choice if isinstance(choice, dict) else {}
        reason, message = choice.get("finish_reason"), choice.get("message")
        # A completion's `text` and a stream's `delta` hold words that would be scored as silence.
        if not isinstance(message, dict) and (not reason or choice.get("text") or choice.get("delta")):
            raise NoReply("it has no choices[0].message")
        if choice.get("error"):
            raise NoReply("a gateway says that it broke off")
        said = read_message(message)
        # A model that says nothing still has a reason for stopping. A server that gave up has none.
        if not (reason or said["text"] or said["refusal"] or said["tool_calls"]):
            raise NoReply("it has no content and no finish_reason")
        ending = self.ending(reason or "stop")
        # Gemini leaves the message out when it has blocked the prompt.
        ending["blocked"] |= bool(said["refusal"]) or (message is None and not ending["cut_off"])
        return Reply(
            **said,
            **ending,
            model=base.string(document.get("model")),
            fingerprint=base.string(document.get("system_fingerprint")),
            input_tokens=base.count(document.get("usage"), "prompt_tokens"),
            output_tokens=base.count(document.get("usage"), "completion_tokens"),
            tokens=base.tokens(dig(choice, "logprobs", "content")),
            # Gemini's signatures are in the calls, and must come back with them.
            native=dig(message, "tool_calls"),
        )


def _extras(question: Question) -> Json:
    extras: Json = {} if question.seed is None else {"seed": question.seed}
    # Left to itself, llama.cpp lists twenty alternatives for every token.
    return extras | ({"top_logprobs": 1, "logprobs": True} if question.confidence else {})


def as_message(message: Message) -> Json:
    sent: Json = {"role": message.role, "content": message.text}
    if message.images:
        urls = [ImageData(image, as_url=True) for image in message.images]
        sent["content"] = [{"type": "text", "text": message.text}] if message.text else []
        sent["content"] += [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    if message.tool_calls:
        sent["content"] = sent["content"] or None
        sent["tool_calls"] = message.native or [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": as_text(c.arguments)}}
            for c in message.tool_calls
        ]
    if message.role == "tool":
        sent["tool_call_id"] = message.tool_call_id
    return sent


def read_message(message: object) -> Json:
    """The fields of a Reply that an assistant's message gives."""
    message = message if isinstance(message, dict) else {}
    content = message.get("content")
    if not isinstance(content, str | list | None):
        raise NoReply("its content is not text")
    parts = objects(content)
    calls = objects(message.get("tool_calls"))
    if not calls and (older := message.get("function_call")):
        calls = [{"function": older}]
    return {
        "text": base.string(content) or base.joined(parts, "text"),
        "refusal": base.string(message.get("refusal")) or base.joined(parts, "refusal", "refusal"),
        "tool_calls": tuple(
            base.tool_call(dig(call, "function", "name"), dig(call, "function", "arguments"), call.get("id"))
            for call in calls
        ),
    }
