"""Messages and replies, in the one form that every API is translated to and from."""

import math
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from ts_qa.values import Json, Span


class Image(Struct, frozen=True):
    """`name` is the file's path among the pack's inputs. Its bytes are read only when a request is sent."""

    name: str
    media_type: str
    sha256: str


class ToolCall(Struct, frozen=True, omit_defaults=True):
    """`arguments` is an object, or else the text that the model wrote in place of one."""

    name: str
    arguments: Json | str
    id: str = ""


class Message(Struct, frozen=True):
    """A message with the role `tool` is the result of the call that `tool_call_id` names.

    `native` is the model's own reply in its API's form, which goes back unchanged in a later turn.
    """

    role: Literal["system", "developer", "user", "assistant", "tool"]
    text: str
    images: tuple[Image, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    native: Any = None


def images_in(messages: Iterable[Message]) -> tuple[Image, ...]:
    return tuple(image for message in messages for image in message.images)


class Prompt(Struct, frozen=True):
    """All that an item asks. Each tool is `{name, description, parameters}`, and perhaps `strict`."""

    messages: list[Message]
    tools: list[Json] = []
    follow_ups: list[str] = []


class Reply(Struct, frozen=True):
    """What a model said. `text` is as it was sent, so it may hold reasoning in tags.

    `refusal` is a refusal's words, where the API sets them apart. `blocked` says that the model refused or
    that a filter stopped the prompt or the reply. `tokens` holds each token's bytes and log-probability.
    """

    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    refusal: str = ""
    blocked: bool = False
    cut_off: bool = False
    model: str = ""
    fingerprint: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    tokens: list[tuple[bytes, float]] = []
    native: Any = None

    def confidence(self, span: Span) -> float | None:
        """The probability that the model gave to the tokens that spell this part of `text`."""
        if not self.tokens:
            return None
        # A character can be split over tokens, so they are lined up with the text as bytes.
        # Servers that move reasoning out of the text still list its tokens, first.
        origin = b"".join(piece for piece, _ in self.tokens).rfind(self.text.encode())
        if origin < 0:
            return None
        first, last = (origin + len(self.text[:at].encode()) for at in span)
        position, total = 0, 0.0
        for piece, logprob in self.tokens:
            if position < last and position + len(piece) > first:
                total += logprob
            position += len(piece)
        return round(math.exp(total), 6) if first < last and total < 1e-7 else None
