"""Messages and tools as plans and data sets write them, which is in OpenAI's form."""

from typing import Any, NamedTuple

from ts_qa.records import ToolCall
from ts_qa.values import Json, Mistake, as_text, parse_json

ROLES = ("system", "developer", "user", "assistant", "tool")
TURNS_FORM = f"must be a list of {{role, content}}, each role one of {', '.join(ROLES)}"
TOOLS_FORM = "must be a list of {name, description, parameters}, or of {type: function, function: {...}}"
TURN_KEYS = {"assistant": ("tool_calls",), "tool": ("tool_call_id", "name")}
TOOL_KEYS = ("name", "description", "parameters", "strict")


class Turn(NamedTuple):
    """A message whose images are still paths."""

    role: Any
    text: str
    images: list[str]
    tool_calls: tuple[ToolCall, ...]
    tool_call_id: str


def read_turns(given: object) -> list[Turn]:
    """A Mistake's message reads on from the name of what was given."""
    if not isinstance(given, list):
        raise Mistake(TURNS_FORM)
    turns = []
    unanswered: list[str] = []
    for turn in map(_turn, given):
        if turn.role == "tool" and turn.tool_call_id not in unanswered:
            raise Mistake("has a tool's result whose tool_call_id is that of no call just before it")
        if turn.role == "tool":
            unanswered.remove(turn.tool_call_id)
        elif unanswered:
            break
        unanswered += (call.id for call in turn.tool_calls)
        turns.append(turn)
    if unanswered:
        raise Mistake(f"has the tool call {unanswered[0]!r}, and no result for it with the role tool")
    return turns


def _turn(given: object) -> Turn:
    if not isinstance(given, dict) or given.get("role") not in ROLES:
        raise Mistake(TURNS_FORM)
    role, content = given["role"], given.get("content")
    for key, value in given.items():
        if key not in ("role", "content", *TURN_KEYS.get(role, ())) and value not in (None, "", []):
            raise Mistake(f"{TURNS_FORM}; a message from the {role} cannot carry {key!r}")
    listed = given.get("tool_calls") or []
    calls = tuple(map(_call, listed if isinstance(listed, list) else [listed]))
    if content is None and not calls:
        raise Mistake(f"{TURNS_FORM}; a message from the {role} has no content")
    text, images = _content("" if content is None else content, role)
    return Turn(role, text, images, calls, as_text(given.get("tool_call_id") or ""))


def _content(content: object, role: str) -> tuple[str, list[str]]:
    parts = content if isinstance(content, list) else []
    is_parts = parts and all(isinstance(part, dict) and "type" in part for part in parts)
    if not is_parts or (role == "tool" and not any("text" in part or "image_url" in part for part in parts)):
        return as_text(content), []
    texts: list[str] = []
    images: list[str] = []
    image_after_text = False
    for part in parts:
        path = part.get("image_url") or part.get("image")
        path = path.get("url") if isinstance(path, dict) else path
        if part["type"] in ("text", "input_text", "output_text") and isinstance(part.get("text"), str):
            if image_after_text:
                raise Mistake("has an image between two texts, which cannot be sent so; split the message")
            texts.append(part["text"])
        elif part["type"] in ("image_url", "input_image", "image") and isinstance(path, str):
            images.append(path)
            image_after_text = bool(texts)
        else:
            forms = "{type: text, text: ...} or {type: image_url, image_url: {url: PATH}}"
            raise Mistake(f"has a part of type {as_text(part['type'])[:40]!r}; a part is {forms}")
    if images and role != "user":
        raise Mistake(f"has an image from the {role}; only the user's messages can carry one")
    return "\n".join(texts), images


def _call(given: object) -> ToolCall:
    call = given if isinstance(given, dict) else {}
    function = call["function"] if isinstance(call.get("function"), dict) else call
    name, arguments = function.get("name"), function.get("arguments") or {}
    try:
        arguments = parse_json(arguments) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        arguments = None
    if not (call.get("id") and isinstance(name, str) and isinstance(arguments, dict)):
        raise Mistake(
            "has a tool call that is not {id, function: {name, arguments}}, with an object as those"
        )
    return ToolCall(name, arguments, as_text(call["id"]))


def read_tools(given: object) -> list[Json]:
    if not isinstance(given, list):
        raise Mistake(TOOLS_FORM)
    tools = {}
    for entry in given:
        if not isinstance(entry, dict) or entry.get("type", "function") != "function":
            raise Mistake(TOOLS_FORM)
        inner = entry["function"] if isinstance(entry.get("function"), dict) else {}
        outer = {key: value for key, value in entry.items() if key not in ("type", "function")}
        tool = {key: value for key, value in (outer | inner).items() if value is not None}
        name = tool.get("name")
        if not (name and isinstance(name, str) and isinstance(tool.get("description", ""), str)):
            raise Mistake(TOOLS_FORM)
        if unknown := [key for key in tool if key not in TOOL_KEYS]:
            raise Mistake(f"{TOOLS_FORM}; the tool {name!r} has the key {unknown[0]!r}")
        if (
            not isinstance(schema := tool.get("parameters", {}), dict)
            or schema.get("type", "object") != "object"
        ):
            raise Mistake(f"has the tool {name!r}, whose parameters are no JSON Schema with `type: object`")
        if name in tools:
            raise Mistake(f"has two tools named {name!r}")
        tools[name] = tool
    return list(tools.values())
