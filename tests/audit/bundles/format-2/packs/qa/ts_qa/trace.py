"""The evidence of one item: every exchange, and what was read from it. The format is in docs/reference."""

import base64
import re
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from ts_qa.values import Json, dig, parse_json

FORMAT = "ts-qa-trace/2"
NO_BODY = Raw()
HALF_A_PAIR = re.compile("[\ud800-\udfff]")


class Exchange(Struct, kw_only=True, omit_defaults=True):
    """One try of one step. `request` and `body` are JSON, kept as the bytes that were sent and received.

    A body that is not JSON is in `text`, or in `base64` if it is not UTF-8. With no `status`, nothing came
    back and `failure` says why. `without` names the optional fields that the endpoint would not take.
    """

    step: str
    question_sha256: str = ""
    without: tuple[str, ...] = ()
    request: Raw = NO_BODY
    request_at: str = ""
    status: int | None = None
    headers: dict[str, str] = {}
    body: Raw = NO_BODY
    body_at: str = ""
    text: str | None = None
    base64: str | None = None
    failure: str | None = None
    latency_s: float | None = None
    blanked: bool = False
    reused: bool = False

    def again(self) -> "Exchange":
        """A new try of the same request."""
        same = {name: getattr(self, name) for name in ("step", "question_sha256", "without", "request")}
        return Exchange(**same)

    def keep_body(self, data: bytes) -> None:
        self.body, self.text, self.base64 = NO_BODY, None, None
        try:
            text = data.decode()
        except UnicodeDecodeError:
            self.base64 = base64.b64encode(data).decode()
            return
        try:
            self.body = msgspec.json.decode(data, type=Raw)
        except (msgspec.DecodeError, RecursionError):
            self.text = text

    def received(self) -> bytes:
        """The body as it came, less any white space around JSON."""
        return self.text.encode() if self.text else bytes(self.body) or base64.b64decode(self.base64 or "")

    def document(self) -> Any:
        """The body's value, or None. NaN reads as null, and half a surrogate pair as U+FFFD."""
        try:
            return msgspec.json.decode(self.body)
        except (msgspec.DecodeError, RecursionError):
            pass
        try:
            return _whole_characters(parse_json(self.words().removeprefix("\ufeff")))
        except (ValueError, RecursionError):
            return None

    def words(self) -> str:
        """The body as text."""
        return self.text or self.received().decode(errors="replace")


class Trace(Struct):
    """What is needed to read an item's replies again."""

    exchanges: list[Exchange]
    question_sha256: str


def encode(summary: Json, exchanges: list[Exchange]) -> bytes:
    """A request or body that stands earlier in the file is not written again: a JSON pointer names it."""
    places: dict[int, str] = {}
    for prefix, holder in (("", summary), ("/judge", summary.get("judge", {}))):
        for key in ("request", "response"):
            if holder.get(key):
                places[id(holder[key])] = f"{prefix}/{key}"
    stored = []
    for index, exchange in enumerate(exchanges):
        request, request_at = _once(exchange.request, f"/exchanges/{index}/request", places)
        body, body_at = _once(exchange.body, f"/exchanges/{index}/body", places)
        stored.append(replace(exchange, request=request, request_at=request_at, body=body, body_at=body_at))
    return msgspec.json.encode({"format": FORMAT, **summary, "exchanges": stored}) + b"\n"


def _once(value: Raw, place: str, places: dict[int, str]) -> tuple[Raw, str]:
    """The value, or else the pointer to where it stands already."""
    first = places.setdefault(id(value), place) if value else place
    return (value, "") if first == place else (NO_BODY, first)


class _Pair(Struct):
    request: Raw = NO_BODY
    response: Raw = NO_BODY


class _Stored(_Pair, kw_only=True):
    format: str
    question_sha256: str
    exchanges: list[Exchange]
    judge: _Pair = msgspec.field(default_factory=_Pair)


def decode(data: bytes) -> Trace:
    """Raises ValueError if this is no trace of qa, of any version."""
    try:
        try:
            stored = msgspec.json.decode(data, type=_Stored)
        except msgspec.DecodeError:
            if "format" in (old := _whole_characters(parse_json(data))):
                raise
            return _upgrade(old)
        if stored.format != FORMAT:
            raise ValueError(f"its format is {stored.format}, and this qa reads {FORMAT}")
        places = {"/request": stored.request, "/response": stored.response}
        places |= {"/judge/request": stored.judge.request, "/judge/response": stored.judge.response}
        for index, exchange in enumerate(stored.exchanges):
            exchange.request = places[exchange.request_at] if exchange.request_at else exchange.request
            exchange.body = places[exchange.body_at] if exchange.body_at else exchange.body
            exchange.request_at = exchange.body_at = ""
            places[f"/exchanges/{index}/request"] = exchange.request
            places[f"/exchanges/{index}/body"] = exchange.body
        return Trace(stored.exchanges, stored.question_sha256)
    except (msgspec.DecodeError, LookupError, TypeError, RecursionError) as error:
        raise ValueError(f"{type(error).__name__}: {error}") from None


def _upgrade(old: Json) -> Trace:
    """qa 1.0 kept only the last request of a step, and only the message of each failure."""
    exchanges = []
    question = old["question_sha256"]
    for step, holder, asked in (("turn 1", old, question), ("judge correct", old.get("judge"), "")):
        if not holder:
            continue
        request = Raw(msgspec.json.encode(holder["request"]))
        for failure in holder["failures"]:
            status = int(found[1]) if (found := re.match(r"HTTP (\d+)", failure)) else None
            exchanges.append(
                Exchange(step=step, question_sha256=asked, request=request, status=status, failure=failure)
            )
        if holder["response"] is not None:
            exchange = Exchange(step=step, question_sha256=asked, request=request, status=200)
            exchange.body = Raw(msgspec.json.encode(holder["response"]))
            exchange.latency_s = dig(holder, "latency_s")
            exchanges.append(exchange)
    return Trace(exchanges, question)


def _whole_characters(value: Any) -> Any:
    if isinstance(value, str):
        return HALF_A_PAIR.sub("\ufffd", value)
    if isinstance(value, list):
        return [_whole_characters(member) for member in value]
    if isinstance(value, dict):
        return {_whole_characters(key): _whole_characters(member) for key, member in value.items()}
    return value
