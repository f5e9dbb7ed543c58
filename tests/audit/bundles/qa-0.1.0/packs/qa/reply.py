"""What a chat completion says."""

import math
import re
import unicodedata
from typing import Any

from common import Json

Span = tuple[int, int]

THOUGHT = re.compile(r"<think>.*?(?:</think>|\Z)", re.DOTALL)
JSON_SPACE = " \t\r\n"


class NotACompletion(Exception):
    """The response is no answer from the model, whatever its status said."""


class Reply:
    """`text` is the content without its reasoning. It is empty if the model refused or said nothing."""

    def __init__(self, response: Any) -> None:
        choices = dig(response, "choices")
        choice = choices[0] if isinstance(choices, list) and choices else None
        message = dig(choice, "message")
        if not isinstance(message, dict):
            raise NotACompletion("it has no choices[0].message")
        self.response: Json = response
        finish_reason = dig(choice, "finish_reason")
        self.cut_off = finish_reason == "length"
        self.refusal = message["refusal"] if isinstance(message.get("refusal"), str) else ""
        self._content = _content(message.get("content"))
        # A model that says nothing still has a reason for stopping. A server that gave up has none.
        if finish_reason in ("error", "abort") or not (finish_reason or self._content or self.refusal):
            raise NotACompletion(f"its finish_reason is {finish_reason or 'absent, and it has no content'}")
        self._tokens = dig(choice, "logprobs", "content")
        spoken = _blank_thoughts(self._content)
        self._offset = len(spoken) - len(spoken.lstrip(JSON_SPACE))
        self._as_sent = spoken.strip(JSON_SPACE)
        self.text = unicodedata.normalize("NFC", self._as_sent)

    def answered_by(self) -> str:
        model, fingerprint = self.response.get("model"), self.response.get("system_fingerprint")
        return f"{model or 'an unnamed model'}{f' ({fingerprint})' if fingerprint else ''}"

    def token_counts(self) -> dict[str, int]:
        names = {"input_tokens": "prompt_tokens", "output_tokens": "completion_tokens"}
        counts = {ours: dig(self.response, "usage", theirs) for ours, theirs in names.items()}
        return {name: count for name, count in counts.items() if type(count) is int and 0 <= count < 1 << 53}

    def confidence(self, span: Span) -> float | None:
        """The probability that the model gave to the tokens that spell this part of `text`."""
        start, end = span if self.text == self._as_sent else (0, len(self._as_sent))
        try:
            # A character can be split over tokens, so they are lined up with the content as bytes.
            tokens = [
                (bytes(list(t.get("bytes") or t["token"].encode())), t["logprob"]) for t in self._tokens
            ]
            # Servers that move reasoning out of the content still list its tokens, first.
            origin = b"".join(piece for piece, _ in tokens).rindex(self._content.encode())
            first, last = (origin + len(self._content[: self._offset + at].encode()) for at in (start, end))
            position, total = 0, 0.0
            for piece, logprob in tokens:
                if position < last and position + len(piece) > first:
                    total += logprob
                position += len(piece)
        except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
            return None  # none were offered, or they do not spell the content
        return round(math.exp(total), 6) if first < last and total < 1e-7 else None


def dig(value: object, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _content(content: object) -> str:
    if isinstance(content, list):
        texts = [dig(part, "text") for part in content if dig(part, "type") == "text"]
        return "".join(text for text in texts if isinstance(text, str))
    if content is None or isinstance(content, str):
        return content or ""
    raise NotACompletion("its content is not text")


def _blank_thoughts(content: str) -> str:
    """Spaces take the place of reasoning, so that the rest keeps its position."""
    spoken = THOUGHT.sub(lambda thought: " " * len(thought[0]), content)
    # Some chat templates put the opening tag in the prompt, so the reply has only the closing one.
    thought, tag, rest = spoken.partition("</think>")
    return " " * len(thought + tag) + rest if tag else spoken
