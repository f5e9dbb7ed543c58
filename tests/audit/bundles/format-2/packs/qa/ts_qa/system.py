"""A system in one role: the requests that it is sent, and what its responses mean."""

import base64
import re
from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from ts_core.api_keys import key_among
from ts_core.secrets import REFERENCE
from ts_format.witness import TOKEN_VARIABLE
from ts_qa import apis
from ts_qa.apis import failures
from ts_qa.apis.base import ImageData, NoReply, Question
from ts_qa.apis.failures import Action
from ts_qa.inputs import Inputs
from ts_qa.records import Message, Reply
from ts_qa.settings import Settings
from ts_qa.trace import Exchange
from ts_qa.values import Json, Mistake, digest, shorten

UNDER_TEST, JUDGE = "system_under_test", "judge"
REFUSING_STATUSES = (400, 403, 422)
COMPLAINT_CHARACTERS = 4000


class Request(NamedTuple):
    """As it is sent, except that a secret is `${NAME}` and an image is its hash."""

    url: str
    headers: dict[str, str]
    body: Any


class Failure(NamedTuple):
    """In `message`, what follows the first colon may be the endpoint's own words."""

    action: Action
    message: str
    wait_s: float | None = None


class System:
    """`described` is the system as --systems-params gives it. `url` is empty for a Python function."""

    def __init__(self, role: str, described: Json, settings: Settings, inputs: Inputs) -> None:
        self.role, self._inputs = role, inputs
        self._api_name = name = described.get("api", "openai")
        params = described.get("params", {})
        sampling = {"temperature": settings.temperature, "max_tokens": settings.max_tokens}
        overrides = {
            key: value for key, value in sampling.items() if value is not None and role == UNDER_TEST
        }
        try:
            self.api = apis.load(name)(role, params | overrides, settings, inputs)
        except Mistake as mistake:
            raise (
                Mistake(str(mistake), mistake.key[-1]) if mistake.key[-1] in overrides else mistake
            ) from None
        self.url = self.api.url
        # A plan may list the witness's token too, and that is no key for the endpoint.
        self.secrets: list[str] = [name for name in described.get("secrets", []) if name != TOKEN_VARIABLE]
        self.witness: str = (described.get("witness") or "").rstrip("/")
        self.price: dict[str, float] | None = described.get("price")
        self.is_paced = "requests_per_minute" in described
        own = {header.lower(): value for header, value in described.get("headers", {}).items()}
        if self.price and not self.api.HAS_USAGE:
            raise self.api.mistake(f"the API {name} counts no tokens, so it can have no price", key="price")
        if own and not self.url:
            raise self.api.mistake(f"the API {name} sends no headers", key="headers")
        self._own_tools = bool(params.get("tools"))
        self.headers = self._headers(own) if self.url else {}

        # The form is qa 1.0's, so that its replies are still found.
        fields = {
            key: value for key, value in (params | overrides).items() if key not in ("base_url", "reply")
        }
        fields |= {"model": self.api.fields["model"]} if "model" in self.api.fields else {}
        self._identity = [params.get("base_url"), fields]
        plain = {header: value for header, value in own.items() if not REFERENCE.search(value)}
        self._variant = {"api": name, "headers": plain} if name != "openai" or plain else {}

    def _headers(self, own: dict[str, str]) -> dict[str, str]:
        headers = {"content-type": "application/json", **self.api.HEADERS}
        if key := key_among(self.secrets, [self.url, *own.values()]):
            header, scheme = self.api.KEY_HEADER
            headers[header] = f"{scheme}${{{key}}}"
        return headers | own

    def admit(self, question: Question) -> None:
        """Raises if the request could not say all that the question does."""
        lost = self.api.cannot_carry(question)
        if question.tools and not self.api.HAS_TOOLS:
            lost = "tools"
        elif question.tools and self._own_tools:
            lost = "the pack's tools as well as those in the system's params"
        if lost:
            raise Mistake(f"the API {self._api_name}, in the role {self.role}, cannot carry {lost}")

    def fingerprint(self, question: Question) -> str:
        """The same for two requests that differ only in their seed, optional fields and secrets."""
        parts = [*self._identity, list(map(_essence, question.messages))]
        more = self._variant | {"tools": question.tools, "of": self.api.identity(question)}
        if any(more.values()):
            parts.append({name: value for name, value in more.items() if value})
        return digest(parts)

    def request(self, question: Question, without: Collection[str] = ()) -> Request:
        return Request(self.url, self.headers, msgspec.json.decode(self.encode(question, without)))

    def encode(self, question: Question, without: Collection[str], *, with_images: bool = False) -> bytes:
        def image(data: ImageData) -> str:
            if not with_images:
                return f"{data.prefix}sha256:{data.image.sha256}"
            with self._inputs.open(data.image.name) as file:
                return data.prefix + base64.b64encode(file.read()).decode()

        return msgspec.json.encode(self.api.body(question, without), enc_hook=image)

    def read(self, exchange: Exchange) -> Reply | Failure:
        status = exchange.status
        if status is None:
            if self.url:
                return Failure("retry", exchange.failure or "no response")
            return Failure("missing", f"the function failed, {exchange.failure}")
        document, lack = exchange.document(), None
        if 200 <= status < 300:
            try:
                reply = self.api.read(document, exchange.text)
                return Failure("missing", "a secret was blanked in the reply") if exchange.blanked else reply
            except NoReply as no_reply:
                lack = no_reply
        error = failures.read_error(status, exchange.headers, document, exchange.words())
        action = lack.action if lack and not error.details else self.api.classify(error)
        if action == "blocked":
            return Reply(blocked=True, input_tokens=0, output_tokens=0)
        code = next((code for code in error.codes if re.fullmatch("[A-Za-z_]{1,60}", code)), None)
        head = f"HTTP {status}{f' {code}' if code else ''}" if self.url else "the function gave a value"
        if lack:
            head += f", but no reply: {'it is empty or not JSON' if self.url and document is None else lack}"
        message = shorten(f"{head}: {error.message}" if error.message and self.url else head, 400)
        return Failure(action, exchange.failure or message, failures.wait_s(error))

    def refused_option(self, question: Question, exchange: Exchange) -> str | None:
        """A field that the endpoint complains of, and that can go or be renamed with no loss of meaning."""
        if exchange.status not in REFUSING_STATUSES:
            return None
        complaint = exchange.words()[:COMPLAINT_CHARACTERS]
        options = self.api.optional(question).items()
        named = (name for name, pattern in options if re.search(pattern, complaint, re.IGNORECASE))
        return next((name for name in named if name not in exchange.without), None)

    def usd(self, reply: Reply) -> float | None:
        if not self.price or reply.input_tokens is None or reply.output_tokens is None:
            return None
        return (reply.input_tokens * self.price["input"] + reply.output_tokens * self.price["output"]) / 1e6


def _essence(message: Message) -> Json:
    essence: Json = {"role": message.role, "content": message.text}
    if message.images or message.tool_calls or message.tool_call_id:
        calls = msgspec.to_builtins(message.tool_calls)
        essence["with"] = [[image.sha256 for image in message.images], calls, message.tool_call_id]
    return essence
