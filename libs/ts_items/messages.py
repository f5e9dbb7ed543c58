"""Messages as traces keep them: in the forms of OpenAI, Anthropic, Gemini and Inspect.

This is for showing, so it needs no plan, and shows what it does not know as JSON. Scoring is `ts_qa`'s.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from ts_items.records import ASSISTANT, TOOL, USER, Message, ToolCall, as_text
from ts_qa.values import Json, dig, objects

ROLES = {"model": ASSISTANT, "human": USER, "ai": ASSISTANT}


def asked(request: Any) -> list[Message]:
    """The conversation in a request's body, wherever a service of one's own has it."""
    turns = next((each for each in within(request) if _is_conversation(each)), None)
    if turns is None:
        return []
    instructions = dig(request, "system") or dig(request, "instructions")
    instructions = instructions or dig(request, "systemInstruction", "parts")
    return conversation([{"role": "system", "content": instructions}] * bool(instructions) + turns)


def answered(response: Any) -> list[Message]:
    """The messages in a response's body. There are none if its form is unknown."""
    if isinstance(output := dig(response, "output"), list):
        return conversation(output)
    whole = response if isinstance(dig(response, "content"), list) else None
    found = dig(response, "choices", 0, "message") or dig(response, "candidates", 0, "content") or whole
    return conversation([{"role": ASSISTANT} | each for each in objects([found])])


def tools(request: Any) -> list[str]:
    offered = objects(dig(request, "tools"))
    offered += [each for tool in offered for each in objects(tool.get("functionDeclarations"))]
    return [as_text(name) for tool in offered if (name := dig(tool, "function", "name") or tool.get("name"))]


def conversation(turns: Any) -> list[Message]:
    found: list[Message] = []
    for message in (each for turn in objects(turns) for each in _turn(turn)):
        # The Responses API makes several items of one reply.
        if found and found[-1].role == message.role == ASSISTANT:
            last = found[-1]
            last.text, last.reasoning = _lines(last.text, message.text), last.reasoning + message.reasoning
            last.tool_calls += message.tool_calls
        else:
            found.append(message)
    return found


def within(value: Any) -> Iterator[Any]:
    """The value and all that it holds, the outermost first."""
    level = [value]
    while level:
        yield from level
        holders = (each for each in level if isinstance(each, dict | list))
        level = [one for each in holders for one in (each.values() if isinstance(each, dict) else each)]


def _is_conversation(value: Any) -> bool:
    first = dig(value, 0) if isinstance(value, list) else None
    return isinstance(first, dict) and "role" in first and ("content" in first or "parts" in first)


def _turn(turn: Json) -> Iterator[Message]:
    role = as_text(turn.get("role")) or ASSISTANT
    message = Message(ROLES.get(role, role), "", [*map(_call, objects(turn.get("tool_calls")))])
    message.reasoning = as_text(turn.get("reasoning_content") or turn.get("reasoning"))
    content = turn.get("content", turn.get("parts")) if "role" in turn else [turn]
    results = []
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            message.text = _lines(message.text, as_text(part))
        elif result := _take(part, message):
            results.append(result)
    message.text = _lines(message.text, as_text(turn.get("refusal") or dig(turn, "error", "message")))
    yield from results
    if message.text or message.tool_calls or not results:
        yield message


def _take(part: Json, message: Message) -> Message | None:
    """Adds a part to its message, unless it is a tool's result, which is a message of its own."""
    kind = as_text(part.get("type"))
    if kind in ("tool_result", "function_call_output") or "functionResponse" in part:
        result = part.get("content") or part.get("output") or dig(part, "functionResponse", "response")
        return Message(TOOL, as_text(result))
    if kind in ("tool_use", "function_call") or "functionCall" in part:
        message.tool_calls.append(_call(part))
    elif kind in ("thinking", "redacted_thinking", "reasoning") or part.get("thought"):
        summary = _lines(*(as_text(each.get("text")) for each in objects(part.get("summary"))))
        thought = part.get("thinking") or part.get("reasoning") or part.get("text") or summary
        message.reasoning = _lines(message.reasoning, "" if part.get("redacted") else as_text(thought))
    elif "image" in kind or "inlineData" in part:
        message.text = _lines(message.text, "[an image]")
    else:
        message.text = _lines(message.text, as_text(part.get("text", part.get("refusal", part))))
    return None


def _call(given: Json) -> ToolCall:
    call = next(iter(objects([given.get("function"), given.get("functionCall")])), given)
    arguments = call.get("arguments") or call.get("input") or call.get("args") or {}
    if isinstance(arguments, str):
        with suppress(msgspec.DecodeError, RecursionError):
            arguments = msgspec.json.decode(arguments)
    return ToolCall(as_text(call.get("name") or call.get("function")), arguments)


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))
