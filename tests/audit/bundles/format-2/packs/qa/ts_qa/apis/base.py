"""What an API module provides: it builds a request, reads a reply and classifies a failure."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import msgspec

from ts_qa.apis.failures import Action, Error, classify
from ts_qa.inputs import Inputs
from ts_qa.item import Item
from ts_qa.records import Image, Message, Reply, ToolCall
from ts_qa.settings import Ending, Settings
from ts_qa.values import Json, SystemMistake, as_text, dig, objects


class Question(NamedTuple):
    """One request, before an API gives it a form.

    `seed` and `confidence` add optional fields. `continues` says that a follow-up will come.
    """

    item: Item
    messages: list[Message]
    tools: list[Json]
    seed: int | None = None
    confidence: bool = False
    continues: bool = False


class ImageData:
    """In a request, stands for the prefix and then the image in base64; in a trace, for its hash."""

    def __init__(self, image: Image, *, as_url: bool) -> None:
        self.image = image
        self.prefix = f"data:{image.media_type};base64," if as_url else ""


class NoReply(Exception):
    """The body is no answer from the model, whatever its status said."""

    def __init__(self, message: str, action: Action = "retry") -> None:
        super().__init__(message)
        self.action = action


class Api:
    """One system's API. `fields` begins as its params, and ends as what every request carries."""

    KEY_HEADER: ClassVar[tuple[str, str]] = ("authorization", "Bearer ")
    HEADERS: ClassVar[dict[str, str]] = {}
    RESERVED: ClassVar[tuple[str, ...]] = ()
    ENDINGS: ClassVar[dict[str, Ending]] = {}
    HAS_TOOLS = HAS_USAGE = True

    def __init__(self, role: str, params: Json, settings: Settings, inputs: Inputs) -> None:
        self.role, self.fields, self.inputs = role, dict(params), inputs
        self.columns: list[str] = []
        self.url = ""
        self._endings = {**self.ENDINGS, **settings.finish_reasons}
        if taken := [name for name in self.RESERVED if self.fields.get(name)]:
            message = f"qa sets {taken[0]} itself; take it out of the params of the system in the role {role}"
            raise self.mistake(message, taken[0])
        self.configure()

    def configure(self) -> None:
        """Set `url`, and refuse params that the API cannot carry."""
        raise NotImplementedError

    def cannot_carry(self, question: Question) -> str | None:
        """What the API has no place for, as the end of the sentence "the API cannot carry"."""
        return None

    def body(self, question: Question, without: Collection[str]) -> Any:
        raise NotImplementedError

    def optional(self, question: Question) -> dict[str, str]:
        """What `body` can do without, each with a pattern that finds the endpoint's complaint about it."""
        return {}

    def identity(self, question: Question) -> Any:
        """Whatever besides the params and the messages decides the reply."""
        return None

    def read(self, document: Any, text: str | None) -> Reply:
        """`text` is the body if it is not JSON. Raises NoReply."""
        raise NotImplementedError

    def classify(self, error: Error) -> Action:
        """Hosted APIs share one table of failures. Override this for one that has its own."""
        return classify(error)

    def mistake(self, message: str, name: str | None = None, *, key: str = "params") -> SystemMistake:
        return SystemMistake(message, self.role, key, *filter(None, [name]))

    def required(self, name: str) -> str:
        if self.fields.get(name) in (None, ""):
            raise self.mistake(f"the system in the role {self.role} needs {name} in its params")
        self.fields[name] = text = as_text(self.fields[name])
        return text

    def refuse(self, reason: str, *names: str) -> None:
        for name in names:
            if self.fields.get(name) is not None:
                raise self.mistake(f"{name} cannot be sent: {reason}", name)

    def endpoint(self, path: str) -> str:
        """Takes base_url out of the fields. One that already ends in the path is left so."""
        given = self.required("base_url")
        del self.fields["base_url"]
        if not re.match(r"https?://[^/?#\s]", given, re.IGNORECASE):
            raise self.mistake(f"base_url must be like https://host/v1, not {given!r}", "base_url")
        base, mark, query = given.partition("#")[0].partition("?")
        return (base.rstrip("/").removesuffix(path) + path if path else base) + mark + query

    def ending(self, reason: object) -> Json:
        """The fields of a Reply that the reason for stopping decides. Raises NoReply if it leaves none."""
        # Gemini's chat completions say `content_filter: OTHER`.
        name = str(reason).partition(":")[0]
        ending = self._endings.get(name) or self._endings.get(name.lower())
        if ending is None:
            remedy = "if the reply is whole, say so with the parameter finish_reasons"
            raise NoReply(f"its finish reason {name[:60]!r} is unknown: {remedy}", "missing")
        if ending in ("retry", "missing"):
            raise NoReply(f"its finish reason is {name}", ending)
        return {"cut_off": ending == "cut_off", "blocked": ending == "blocked"}


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def joined(parts: list[Json], kind: str, key: str = "text") -> str:
    return "".join(string(part.get(key)) for part in parts if part.get("type") == kind)


def count(usage: object, first: str, *others: str) -> int | None:
    """The sum of some token counts, or None if the first is not given."""
    total = 0
    for name in (first, *others):
        amount = dig(usage, name) if name == first else dig(usage, name) or 0
        if type(amount) is not int or not 0 <= amount < 1 << 50:
            return None
        total += amount
    return total


def tool_call(name: object, arguments: object, call_id: object) -> ToolCall:
    """Arguments come as an object or as JSON text. A function that takes none may be given nothing."""
    parsed = arguments or {}
    if isinstance(parsed, str):
        with suppress(msgspec.DecodeError, RecursionError):
            parsed = msgspec.json.decode(parsed)
    return ToolCall(string(name), parsed if isinstance(parsed, dict) else as_text(arguments), string(call_id))


def tokens(entries: object) -> list[tuple[bytes, float]]:
    """Nothing, unless every entry is sound."""
    try:
        return [
            (bytes(list(entry.get("bytes") or entry["token"].encode())), float(entry["logprob"]))
            for entry in objects(entries)
        ]
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        return []


def given(fields: Json) -> Json:
    """`null` in a system's params leaves a field out."""
    return {name: value for name, value in fields.items() if value is not None}


def split_instructions(messages: list[Message]) -> tuple[str, list[Message]]:
    """For APIs that take the system's messages apart from the conversation."""
    start = next(at for at, message in enumerate(messages) if message.role not in ("system", "developer"))
    return "\n\n".join(message.text for message in messages[:start]), messages[start:]


def misplaced(messages: list[Message]) -> str | None:
    """What such an API cannot carry."""
    turns = split_instructions(messages)[1]
    if any(message.role in ("system", "developer") for message in turns):
        return "a system message after the conversation has begun"
    if any(isinstance(call.arguments, str) for m in turns if not m.native for call in m.tool_calls):
        return "a tool call whose arguments are not a JSON object"
    return None
