"""Gemini's generateContent."""

import re
from collections.abc import Collection
from typing import Any

from ts_qa.apis import base
from ts_qa.apis.base import Api, ImageData, NoReply, Question
from ts_qa.records import Message, Reply
from ts_qa.settings import Ending
from ts_qa.values import Json, dig, objects

TOP_LEVEL = {"tools", "toolConfig", "safetySettings", "cachedContent", "labels", "serviceTier", "store"}
RENAMED = {"maxTokens": "maxOutputTokens", "stop": "stopSequences"}
_REASONS: dict[Ending, str] = {
    "complete": "STOP",
    "cut_off": "MAX_TOKENS CONTINUATION",
    "blocked": "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII MODEL_ARMOR"
    " IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION",
    # The model may be at fault, so asking again could hide a failure.
    "missing": "OTHER MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS"
    " MISSING_THOUGHT_SIGNATURE MALFORMED_RESPONSE",
}


class GenerateContent(Api):
    KEY_HEADER = ("x-goog-api-key", "")
    RESERVED = ("contents", "systemInstruction", "system_instruction", "stream", "n", "candidateCount")
    ENDINGS = {reason: ending for ending, reasons in _REASONS.items() for reason in reasons.split()}

    def configure(self) -> None:
        """Params that are no field of the request itself go into generationConfig."""
        model = self.required("model")
        self.url = self.endpoint(f"/{model if '/' in model else f'models/{model}'}:generateContent")
        fields = {_camel_case(name): value for name, value in self.fields.items() if name != "model"}
        if not isinstance(config := fields.pop("generationConfig", None) or {}, dict):
            raise self.mistake("generationConfig must be a mapping", "generationConfig")
        self.fields = {name: value for name, value in fields.items() if name in TOP_LEVEL}
        self._config = {_camel_case(name): value for name, value in config.items()}
        self._config |= {RENAMED.get(name, name): fields[name] for name in fields if name not in TOP_LEVEL}

    def cannot_carry(self, question: Question) -> str | None:
        if any(image.media_type == "image/gif" for m in question.messages for image in m.images):
            return "a GIF image"
        if any(tool.get("strict") for tool in question.tools):
            return "a tool with `strict: true`"
        made = {call.id for message in question.messages for call in message.tool_calls}
        if any(message.role == "tool" and message.tool_call_id not in made for message in question.messages):
            return "the result of a tool call that is not in the conversation"
        return base.misplaced(question.messages)

    def body(self, question: Question, without: Collection[str]) -> Json:
        system, turns = base.split_instructions(question.messages)
        extras = {"seed": ("seed", question.seed), "logprobs": ("responseLogprobs", True)}
        config = dict(extras[name] for name in self.optional(question) if name not in without)
        body = {
            **self.fields,
            "contents": _contents(turns),
            "systemInstruction": {"parts": [{"text": system}]} if system else None,
            "generationConfig": base.given(config | self._config),
        }
        if question.tools:
            body["tools"] = [{"functionDeclarations": [_declaration(tool) for tool in question.tools]}]
        return base.given(body)

    def optional(self, question: Question) -> dict[str, str]:
        wanted = {"seed": question.seed is not None, "logprobs": question.confidence}
        wanted["logprobs"] &= "responseLogprobs" not in self._config
        return {name: name for name in wanted if wanted[name] and name not in self._config}

    def read(self, document: Any, text: str | None) -> Reply:
        candidate = dig(document, "candidates", 0)
        parts = objects(dig(candidate, "content", "parts"))
        if dig(document, "promptFeedback", "blockReason"):
            ending = {"blocked": True}
        elif (reason := dig(candidate, "finishReason")) or parts:
            ending = self.ending(reason or "STOP")
        else:
            raise NoReply("it has no candidate with content or a finishReason")
        # A number that is zero is left out.
        usage = document.get("usageMetadata")
        usage = {"candidatesTokenCount": 0, **usage} if isinstance(usage, dict) else None
        chosen = objects(dig(candidate, "logprobsResult", "chosenCandidates"))
        calls = [call for part in parts if isinstance(call := part.get("functionCall"), dict)]
        return Reply(
            text="".join(base.string(part.get("text")) for part in parts if not part.get("thought")),
            tool_calls=tuple(base.tool_call(c.get("name"), c.get("args"), c.get("id")) for c in calls),
            cut_off=ending.get("cut_off", False),
            blocked=ending["blocked"],
            model=base.string(document.get("modelVersion")),
            input_tokens=base.count(usage, "promptTokenCount", "toolUsePromptTokenCount"),
            output_tokens=base.count(usage, "candidatesTokenCount", "thoughtsTokenCount"),
            tokens=base.tokens([token | {"logprob": token.get("logProbability", 0)} for token in chosen]),
            native=parts,
        )


def _camel_case(name: str) -> str:
    return re.sub("_([a-z])", lambda found: found[1].upper(), name)


def _declaration(tool: Json) -> Json:
    described = {"name": tool["name"], "description": tool.get("description")}
    return base.given(described | {"parametersJsonSchema": tool.get("parameters")})


def _contents(turns: list[Message]) -> list[Json]:
    contents: list[Json] = []
    unanswered: list[tuple[str, str]] = []
    for before, message in zip([None, *turns], turns, strict=False):
        if message.role != "tool":
            unanswered = [(call.id, call.name) for call in message.tool_calls]
            if parts := _parts(message):
                contents.append({"role": "model" if message.role == "assistant" else "user", "parts": parts})
            continue
        # Gemini's own calls may have no ids, and are then answered in order.
        call = next((call for call in unanswered if call[0] == message.tool_call_id), ("", ""))
        unanswered = [other for other in unanswered if other is not call]
        result = base.given({"id": call[0] or None, "name": call[1], "response": {"output": message.text}})
        if not before or before.role != "tool":
            contents.append({"role": "user", "parts": []})
        contents[-1]["parts"].append({"functionResponse": result})
    return contents


def _parts(message: Message) -> list[Json]:
    if message.native:
        return list(message.native)
    parts: list[Json] = [{"text": message.text}] if message.text else []
    for image in message.images:
        parts.append({"inlineData": {"mimeType": image.media_type, "data": ImageData(image, as_url=False)}})
    for call in message.tool_calls:
        made = {"id": call.id or None, "name": call.name, "args": call.arguments}
        parts.append({"functionCall": base.given(made)})
    return parts
