"""Take the systems' secrets out of a response, before it is scored or written."""

from collections.abc import Iterable
from typing import Any

import msgspec

from ts_core.secrets import Blanker
from ts_qa.trace import Exchange

TOKEN_LISTS = ("logprobs", "logprobsResult")


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        self._blanker = Blanker.of(values)

    def text(self, text: str) -> str:
        return self._blanker.text(text.encode(errors="replace").decode())

    def keep_body(self, exchange: Exchange, body: bytes) -> None:
        exchange.keep_body(body)
        # JSON can spell any character as an escape, so a secret may show only once that is read.
        plain = msgspec.json.encode(exchange.document()) if b"\\u00" in body else b""
        if not self._blanker.finds(body + plain):
            return
        if (document := exchange.document()) is not None:
            body = msgspec.json.encode(_without_tokens(document))
        exchange.keep_body(self._blanker.blank(body))
        exchange.blanked = True


def _without_tokens(value: Any) -> Any:
    """Log-probabilities would spell the secret again, in pieces."""
    if isinstance(value, dict):
        return {key: None if key in TOKEN_LISTS else _without_tokens(member) for key, member in value.items()}
    return [_without_tokens(member) for member in value] if isinstance(value, list) else value
