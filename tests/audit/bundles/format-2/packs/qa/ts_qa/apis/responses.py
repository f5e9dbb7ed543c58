"""OpenAI's Responses API."""

from collections.abc import Collection
from typing import Any

from ts_qa.apis import base
from ts_qa.apis.base import Api, ImageData, NoReply, Question
from ts_qa.records import Message, Reply
from ts_qa.values import Json, as_text, dig, objects

INCLUDED = {"logprobs": "message.output_text.logprobs", "encrypted": "reasoning.encrypted_content"}


class Responses(Api):
    RESERVED = ("input", "stream", "background")
    ENDINGS = {
        "completed": "complete",
        "max_output_tokens": "cut_off",
        "max_messages": "cut_off",
        "reasoning_deadline_exceeded": "cut_off",
        "content_filter": "blocked",
        "steered": "missing",
        "queued": "missing",
        "in_progress": "missing",
        "failed": "retry",
        "cancelled": "retry",
    }

    def configure(self) -> None:
        self.url = self.endpoint("/responses")
        self.required("model")
        self.refuse("the API responses has no such field", "seed", "logprobs")
        if "max_tokens" in self.fields:
            self.fields["max_output_tokens"] = self.fields.pop("max_tokens")

    def body(self, question: Question, without: Collection[str]) -> Json:
        included = [INCLUDED[name] for name in self.optional(question) if name not in without]
        items = [item for message in question.messages for item in _items(message)]
        body = {"store": False, "include": included or None, **self.fields, "input": items}
        if question.tools:
            # Here a tool is strict unless it says otherwise, and in chat completions it is not.
            body["tools"] = [{"type": "function", "strict": False, **tool} for tool in question.tools]
        return base.given(body)

    def optional(self, question: Question) -> dict[str, str]:
        if "include" in self.fields:
            return {}
        # With nothing stored, reasoning reaches the next turn only if we send it back.
        wanted = {"logprobs": question.confidence and "logprobs" not in self.fields}
        wanted["encrypted"] = question.continues
        return {name: f"{name}|\\binclude\\b" for name in wanted if wanted[name]}

    def read(self, document: Any, text: str | None) -> Reply:
        if not isinstance(output := dig(document, "output"), list):
            raise NoReply("it has no output")
        status = document.get("status") or "completed"
        reason = dig(document, "incomplete_details", "reason") if status == "incomplete" else None
        ending = self.ending(reason or status)
        items = objects(output)
        messages = [item for item in items if item.get("type") == "message"]
        answers = [message for message in messages if message.get("phase") != "commentary"]
        parts = [part for message in answers for part in objects(message.get("content"))]
        refusal = base.joined(parts, "refusal", "refusal")
        ending["blocked"] |= bool(refusal)
        # llama.cpp calls a reply completed although it has used up the limit.
        output_tokens = base.count(document.get("usage"), "output_tokens")
        ending["cut_off"] |= bool(output_tokens) and output_tokens == self.fields.get("max_output_tokens")
        return Reply(
            text=base.joined(parts, "output_text"),
            refusal=refusal,
            tool_calls=tuple(
                base.tool_call(item.get("name"), item.get("arguments"), item.get("call_id"))
                for item in items
                if item.get("type") == "function_call"
            ),
            **ending,
            model=base.string(document.get("model")),
            input_tokens=base.count(document.get("usage"), "input_tokens"),
            output_tokens=output_tokens,
            tokens=[token for part in parts for token in base.tokens(part.get("logprobs"))],
            native=items,
        )


def _items(message: Message) -> list[Json]:
    if message.native:
        return list(message.native)
    if message.role == "tool":
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": message.text}]
    content: Any = message.text
    if message.images:
        content = [{"type": "input_text", "text": message.text}] if message.text else []
        content += [
            {"type": "input_image", "image_url": ImageData(image, as_url=True), "detail": "auto"}
            for image in message.images
        ]
    calls = [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": as_text(call.arguments)}
        for call in message.tool_calls
    ]
    return [{"role": message.role, "content": content}, *calls] if content or not calls else calls
