"""Ask a system over HTTP, and try again as long as that may help."""

import asyncio
import email.utils
import json
import os
import random
import re
import time
import urllib.parse
from collections.abc import Mapping

import msgspec
from client import Broken, Client, Response, Unreachable
from gate import take_turn
from stop import Stop, Stopping
from yarl import URL

from ts_core.api_keys import filled, value_of
from ts_core.secrets import REFERENCE
from ts_format import witness
from ts_qa.blanking import Secrets
from ts_qa.records import Reply
from ts_qa.steps import Answer, Ask
from ts_qa.system import Failure, System
from ts_qa.trace import Exchange
from ts_qa.values import shorten

LONGEST_BACKOFF_S = 30
LONGEST_RETRY_AFTER_S = 900


class Endpoint:
    """One system, shared by all the items in flight."""

    def __init__(
        self, system: System, client: Client, secrets: Secrets, retries: int, stopping: Stopping
    ) -> None:
        self._system, self._client, self._secrets, self._retries = system, client, secrets, retries
        self._name = system.url.partition("?")[0]
        try:
            self._url = URL(
                REFERENCE.sub(lambda found: urllib.parse.quote(value_of(found[1]), ""), system.url)
            )
        except ValueError as error:
            raise Stop(f"base_url is no URL: {self._name}: {secrets.text(str(error))}") from None
        self._headers = {"user-agent": "ts-qa/2.0"} | filled(system.headers)
        if system.witness:
            self._go_through_witness()
        self._stopping, self._has_replied = stopping, False
        self._quiet_until = 0.0
        self._without: tuple[str, ...] = ()

    def _go_through_witness(self) -> None:
        system = self._system
        in_url = {name: value_of(name) for name in REFERENCE.findall(system.url)}
        plan_sha256 = os.environ.get(witness.PLAN_VARIABLE, "")
        intent = witness.Intent(plan_sha256, system.url, sorted(self._headers), in_url)
        self._headers[witness.INTENT_HEADER] = json.dumps(msgspec.to_builtins(intent))
        self._headers[witness.TOKEN_HEADER] = value_of(witness.TOKEN_VARIABLE)
        self._url = URL(system.witness + witness.target(system.url), encoded=True)
        self._name += f" through the witness {system.witness}"

    async def ask(self, ask: Ask, is_paid: bool) -> Answer:
        """`is_paid` says that the item has had a reply, and so must be finished even if the unit stops."""
        exchanges: list[Exchange] = []
        try:
            return Answer(exchanges, await self._try(ask, exchanges, is_paid))
        except Stop as stop:
            stop.answer = Answer(exchanges, self._system.read(exchanges[-1])) if exchanges else None
            raise

    async def _try(self, ask: Ask, exchanges: list[Exchange], is_paid: bool) -> Reply | Failure:
        exchange, tries, wait = ask.exchange(self._without), 0, 0.0
        # Giving way here and below lets the items in flight build, send and read in turn, each step for all
        # of them at once. That keeps the processor's caches warm, and saves a seventh of the pack's time.
        await asyncio.sleep(0)
        while await self._may_send(wait, is_paid):
            exchanges.append(exchange)
            await self._send(ask, exchange, is_last=tries == self._retries)
            await asyncio.sleep(0)
            said = self._system.read(exchange)
            if isinstance(said, Reply):
                self._has_replied = True
                if exchange.without and exchange.status == 200:
                    self._without = tuple(sorted({*self._without, *exchange.without}))
                return said
            if option := self._system.refused_option(ask.question, exchange):
                exchange, wait = ask.exchange(tuple(sorted([*exchange.without, option]))), 0
                continue
            if said.action == "stop":
                # With a key that has never worked, nothing on its way has been paid for.
                grace_s = 1 if exchange.status == 401 and not self._has_replied else None
                raise Stop(f"{self._name} answered {said.message}{self._hint(exchange)}", grace_s)
            if said.action != "retry":
                return said
            wait = self._wait(exchange, said, tries)
            if tries == self._retries:
                return said
            tries += 1
            exchange = exchange.again()
        stop = self._stopping.leave_undone()
        if not exchanges:
            raise stop
        return self._system.read(exchanges[-1])

    async def _may_send(self, wait: float, is_paid: bool) -> bool:
        if wait or self._system.is_paced or self._quiet_until > time.monotonic():
            await (self._hold_back(wait) if is_paid else self._stopping.wait(self._hold_back(wait)))
        return is_paid or not self._stopping.has_begun

    async def _hold_back(self, wait: float) -> None:
        while True:
            await asyncio.sleep(max(wait, self._quiet_until - time.monotonic()))
            await take_turn(self._system)
            if self._quiet_until <= time.monotonic():
                return
            wait = 0

    async def _send(self, ask: Ask, exchange: Exchange, *, is_last: bool) -> None:
        purpose = {witness.PURPOSE_HEADER: ask.purpose()} if self._system.witness else {}
        try:
            response = await self._client.post(self._url, self._headers | purpose, ask.as_sent(exchange))
            if self._system.witness and witness.LINE_HEADER not in response.headers:
                raise self._witness_refusal(response)
        except (Unreachable, Broken) as error:
            exchange.failure = shorten(self._secrets.text(str(error)))
            if isinstance(error, Unreachable) and (is_last or not self._client.has_reached(self._url)):
                raise Stop(f"cannot reach {self._name}: {exchange.failure}") from None
            return
        exchange.status, exchange.latency_s = response.status, response.seconds
        exchange.headers = {name: self._secrets.text(value) for name, value in response.headers.items()}
        self._secrets.keep_body(exchange, response.body)

    def _witness_refusal(self, response: Response) -> Exception:
        """What the witness, or a proxy in front of it, says for itself is no reply and is not in the log."""
        said = shorten(self._secrets.text(response.body.decode(errors="replace")))
        if response.status == 503:
            return Unreachable(f"the witness answered HTTP 503: {said}")
        if response.status >= 500 or response.status in (408, 413, 429):
            return Broken(f"the witness answered HTTP {response.status}: {said}")
        return Stop(f"the witness {self._system.witness} answered HTTP {response.status}: {said}")

    def _hint(self, exchange: Exchange) -> str:
        if location := exchange.headers.get("location"):
            return f" (it points to {shorten(location)}; check base_url)"
        if exchange.status not in (400, 401):
            return ""
        names = " and ".join(self._system.secrets)
        return f" (the key came from {names})" if names else " (the system names no secrets)"

    def _wait(self, exchange: Exchange, failure: Failure, tries: int) -> float:
        if (asked := retry_after(exchange.headers)) is None and (asked := failure.wait_s) is None:
            # Rate limits are counted by the minute, so five waits must add up to about that.
            doublings = tries + 2 if exchange.status == 429 else tries
            return min(0.5 * 2.0**doublings, LONGEST_BACKOFF_S) * random.uniform(0.75, 1.25)
        if asked > LONGEST_RETRY_AFTER_S:
            raise Stop(f"{self._name} asks for a wait of {asked:,.0f} s; run again after that")
        # The limit is the account's, so every item keeps it.
        self._quiet_until = max(self._quiet_until, time.monotonic() + asked)
        return 0


def retry_after(headers: Mapping[str, str]) -> float | None:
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
