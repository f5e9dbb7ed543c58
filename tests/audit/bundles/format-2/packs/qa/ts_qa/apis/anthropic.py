"""Anthropic's Messages API."""

from collections.abc import Collection
from typing import Any

from ts_qa.apis import base
from ts_qa.apis.base import Api, ImageData, NoReply, Question
from ts_qa.records import Message, Reply
from ts_qa.values import Json, dig, objects

DEFAULT_MAX_TOKENS = 4096


class Messages(Api):
    # The later version, 2026-10-21, refuses temperature, top_p and top_k.
    HEADERS = {"anthropic-version": "2023-06-01"}
    RESERVED = ("messages", "stream", "system")
    ENDINGS = {
        "end_turn": "complete",
        "stop_sequence": "complete",
        "tool_use": "complete",
        "max_tokens": "cut_off",
        "model_context_window_exceeded": "cut_off",
        "refusal": "blocked",
        "pause_turn": "missing",
        "schema_enforcement_failed": "missing",
    }

    def configure(self) -> None:
        self.url = self.endpoint("/messages")
        self.required("model")
        self.refuse("the API anthropic has no such field", "seed", "logprobs", "top_logprobs")
        self.fields["max_tokens"] = self.fields.get("max_tokens") or DEFAULT_MAX_TOKENS

    def cannot_carry(self, question: Question) -> str | None:
        if any(
            not (m.text.strip() or m.images or m.tool_calls or m.role == "tool") for m in question.messages
        ):
            return "an empty message"
        return base.misplaced(question.messages)

    def body(self, question: Question, without: Collection[str]) -> Json:
        system, turns = base.split_instructions(question.messages)
        messages: list[Json] = []
        for before, message in zip([None, *turns], turns, strict=False):
            if before and before.role == "tool" and message.role != "assistant":
                # The results of one turn's calls all belong in the next message.
                messages[-1]["content"] += _blocks(message)
            elif message.native or message.images or message.tool_calls or message.role == "tool":
                role = "assistant" if message.role == "assistant" else "user"
                messages.append({"role": role, "content": _blocks(message)})
            elif message.text:  # a model's empty reply cannot be sent back
                messages.append({"role": message.role, "content": message.text})
        body = {**self.fields, "system": system or None, "messages": messages}
        if question.tools:
            body["tools"] = [_tool(tool) for tool in question.tools]
        return base.given(body)

    def read(self, document: Any, text: str | None) -> Reply:
        if not isinstance(content := dig(document, "content"), list):
            raise NoReply("it has no content")
        blocks, reason = objects(content), document.get("stop_reason")
        if not (reason or blocks):
            raise NoReply("it has no content and no stop_reason")
        cached = ("cache_read_input_tokens", "cache_creation_input_tokens")
        return Reply(
            text=base.joined(blocks, "text"),
            tool_calls=tuple(
                base.tool_call(block.get("name"), block.get("input"), block.get("id"))
                for block in blocks
                if block.get("type") == "tool_use"
            ),
            **self.ending(reason or "end_turn"),
            model=base.string(document.get("model")),
            input_tokens=base.count(document.get("usage"), "input_tokens", *cached),
            output_tokens=base.count(document.get("usage"), "output_tokens"),
            native=blocks,
        )


def _tool(tool: Json) -> Json:
    schema = tool.get("parameters") or {"type": "object", "properties": {}}
    return {name: value for name, value in tool.items() if name != "parameters"} | {"input_schema": schema}


def _blocks(message: Message) -> list[Json]:
    if message.native:
        return list(message.native)
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.text}]
    blocks: list[Json] = [{"type": "text", "text": message.text}] if message.text else []
    for image in message.images:
        source = {"type": "base64", "media_type": image.media_type, "data": ImageData(image, as_url=False)}
        blocks.append({"type": "image", "source": source})
    for call in message.tool_calls:
        blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments})
    return blocks
