"""Ask a chat-completions endpoint: which failures are tried again, which end an item, and which the unit."""

import email.utils
import json
import os
import random
import re
import threading
import time
from dataclasses import dataclass, field
from http.client import HTTPMessage

from common import Fatal, Json, as_text, digest, parse_json, shorten
from reply import NotACompletion, Reply, dig
from settings import Settings
from transport import Broken, Response, Transport, Unreachable

LONGEST_BACKOFF_S = 30
LONGEST_RETRY_AFTER_S = 900
REJECTIONS_BEFORE_GIVING_UP = 20

FATAL_STATUSES = {401, 402, 404, 405, 407}
FATAL_CODES = {"insufficient_quota", "model_not_found", "unsupported_parameter", "unsupported_value"}
ABOUT_THE_KEY = re.compile(r"api[ _-]?key|credential|authenticat", re.IGNORECASE)
RESERVED_FIELDS = ("messages", "stream", "n")


@dataclass
class Exchange:
    """One question, through all its tries. Without a `reply`, the last of the `failures` says why.

    In a failure, what follows the first colon may be the endpoint's own words.
    """

    request: Json
    reply: Reply | None = None
    latency_s: float | None = None
    failures: list[str] = field(default_factory=list)
    requests: int = 0

    def trace(self) -> Json:
        response = self.reply.response if self.reply else None
        return {"request": self.request, "response": response, "failures": self.failures}

    def cost(self) -> dict[str, int]:
        if not self.requests:
            return {}
        return {"requests": self.requests, **(self.reply.token_counts() if self.reply else {})}


class Question:
    """The request that a plan calls for, apart from how it is sent."""

    def __init__(self, role: str, system: Json, overrides: Json) -> None:
        self.fields = {**system.get("params", {}), **overrides}
        for name in ("base_url", "model"):
            if self.fields.get(name) in (None, ""):
                raise Fatal(f"the system in the role {role} needs {name} in its params")
        if taken := [name for name in RESERVED_FIELDS if self.fields.get(name)]:
            raise Fatal(
                f"qa sets {taken[0]} itself; take it out of the params of the system in the role {role}"
            )
        self.base_url = as_text(self.fields.pop("base_url"))
        self.fields["model"] = as_text(self.fields["model"])

    def fingerprint(self, messages: list[Json]) -> str:
        return digest([self.base_url, self.fields, messages])


class Chat:
    """One endpoint, shared by all threads. `proven` says that an earlier attempt had answers from it."""

    def __init__(self, question: Question, system: Json, settings: Settings, *, proven: bool) -> None:
        self._question, self._retries, self._proven = question, settings.retries, proven
        self._secrets = [os.environ.get(name, "").strip() for name in system.get("secrets", [])]
        self._key_name = next(iter(system.get("secrets", [])), None)
        key = self._secrets[0] if self._secrets else None
        if key and not (key.isascii() and key.isprintable()):
            raise Fatal(f"the value of {self._key_name} has a line break or a character that no key has")
        self._transport = Transport(question.base_url, key, settings.request_timeout_s)
        self._lock = threading.Lock()
        self._quiet_until = 0.0
        self._rejections = 0
        self._unsupported: frozenset[str] = frozenset()

    def ask(self, messages: list[Json], optional: Json) -> Exchange:
        """`optional` holds fields that are worth having, and are dropped if the endpoint refuses them."""
        exchange = Exchange({})
        unsupported = self._unsupported
        tries = 0
        while True:
            exchange.request = self._request(messages, optional, unsupported)
            try:
                response = self._send(exchange)
            except (Unreachable, Broken) as error:
                hopeless = tries == self._retries or not self._transport.ever_connected
                if isinstance(error, Unreachable) and hopeless:
                    raise Fatal(f"cannot reach {self._transport.url}: {error}") from None
                exchange.failures.append(self._hide_secrets(str(error)))
                wait = _backoff(tries)
            else:
                if exchange.reply:
                    self._proven = True
                    self._unsupported |= unsupported
                    return exchange
                if refused := self._refused_field(response, exchange.request, optional):
                    unsupported |= {refused}
                    continue
                if not self._may_recover(response, exchange.failures[-1]):
                    return exchange
                wait = self._wait_after(response, tries)
            if tries == self._retries:
                return exchange
            tries += 1
            time.sleep(wait)

    def _request(self, messages: list[Json], optional: Json, unsupported: frozenset[str]) -> Json:
        kept = {name: value for name, value in optional.items() if name not in unsupported}
        request = {**kept, **self._question.fields, "messages": messages}
        if not request.get("logprobs"):
            request.pop("top_logprobs", None)
        if "max_tokens" in unsupported:
            request["max_completion_tokens"] = request.pop("max_tokens")
        return {name: value for name, value in request.items() if value is not None}

    def _send(self, exchange: Exchange) -> Response:
        """Post the request, and note in the exchange either the reply or the failure."""
        while (pause := self._quiet_until - time.monotonic()) > 0:
            time.sleep(pause)
        exchange.requests += 1
        response = self._transport.post(json.dumps(exchange.request).encode())
        document = _document(response)
        said = dig(document, "error", "message") or response.body.decode(errors="replace")
        code = str(dig(document, "error", "code") or "")
        failure = f"HTTP {response.status}" + (f" {code}" if re.fullmatch("[a-z_]{1,60}", code) else "")
        if response.status == 200:
            try:
                exchange.reply, exchange.latency_s = Reply(document), round(response.seconds, 4)
                return response
            except NotACompletion as error:
                failure += f", but no chat completion: {error if document else 'it is empty or not JSON'}"
        # Hidden before it is shortened: half a key would not be recognised later.
        exchange.failures.append(shorten(self._hide_secrets(f"{failure}: {said}" if said else failure)))
        return response

    def _refused_field(self, response: Response, request: Json, optional: Json) -> str | None:
        """A field that the endpoint complains of, and that can go or be renamed with no loss of meaning."""
        if response.status not in (400, 403, 422):
            return None
        complaint = response.body.decode(errors="replace")
        # OpenAI's reasoning models take only the newer name, which many other servers do not know.
        if "max_tokens" in request and re.search("(?i)support.*max_completion_tokens", complaint[:2000]):
            return "max_tokens"
        ours = [name for name in optional if name in request and name not in self._question.fields]
        return next((name for name in ours if name in complaint.lower()), None)

    def _may_recover(self, response: Response, failure: str) -> bool:
        """True if another try may help, and False if this item is rejected. Raises if every item would be."""
        status, document = response.status, _document(response)
        codes = {str(dig(document, "error", name)) for name in ("code", "type")}
        bad_key = status == 401 or (status in (400, 403) and ABOUT_THE_KEY.search(failure))
        # Once the endpoint has answered, a 403 is a filter that dislikes this one item.
        forbidden = status == 403 and not self._proven
        stop = f"{self._transport.url} answered {failure}"
        if bad_key or forbidden:
            hint = f"the key came from {self._key_name}" if self._key_name else "the system names no secrets"
            raise Fatal(f"{stop} ({hint})")
        if 300 <= status < 400:
            raise Fatal(
                f"{stop} (it points to {shorten(response.headers['Location'] or '')}; check base_url)"
            )
        if status in FATAL_STATUSES or codes & FATAL_CODES:
            raise Fatal(stop)
        if status in (408, 409, 429) or not 400 <= status < 500:
            return True
        with self._lock:
            self._rejections += 1
            if not self._proven and self._rejections >= REJECTIONS_BEFORE_GIVING_UP:
                raise Fatal(f"{stop} (it rejected the first {REJECTIONS_BEFORE_GIVING_UP} requests)")
        return False

    def _wait_after(self, response: Response, tries: int) -> float:
        asked = retry_after(response.headers)
        if asked is None:
            # Rate limits are counted by the minute, so five waits must add up to about that.
            return _backoff(tries + 2 if response.status == 429 else tries)
        if asked > LONGEST_RETRY_AFTER_S:
            raise Fatal(f"{self._transport.url} asks for a wait of {asked:,.0f} s; run again after that")
        with self._lock:  # the limit is the account's, so every thread keeps it
            self._quiet_until = max(self._quiet_until, time.monotonic() + asked)
        return 0

    def _hide_secrets(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= 8:  # shorter ones are the dummies that local servers take
                text = text.replace(secret, "[secret]")
        return text


def _document(response: Response) -> object:
    try:
        return parse_json(response.body)
    except (ValueError, RecursionError):
        return None


def _backoff(tries: int) -> float:
    return min(0.5 * 2.0**tries, LONGEST_BACKOFF_S) * random.uniform(0.75, 1.25)


def retry_after(headers: HTTPMessage) -> float | None:
    """Seconds to wait. Retry-After is a number of seconds or a date; OpenAI also sends milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    if (then := _timestamp(headers.get("retry-after"))) is None:
        return None
    # The date is by the server's clock, which may not be ours.
    return max(0, then - (_timestamp(headers.get("date")) or time.time()))


def _timestamp(date: str | None) -> float | None:
    try:
        parts = email.utils.parsedate_tz(date)
        return email.utils.mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None
