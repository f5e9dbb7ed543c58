"""Where the steps of an item get their answers: an earlier run, an endpoint or a Python function."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from earlier import EarlierRun, reused
from gate import take_turn
from stop import Stop, Stopping

from ts_format.witness import secrets_of
from ts_qa.blanking import Secrets
from ts_qa.evaluation import Evaluation
from ts_qa.item import Item
from ts_qa.records import Reply
from ts_qa.rows import ItemResult
from ts_qa.steps import Answer, Ask, Call
from ts_qa.system import UNDER_TEST
from ts_qa.trace import Exchange, Trace

if TYPE_CHECKING:
    from client import Client
    from endpoint import Endpoint
    from functions import Function


class Sources:
    """aiohttp is slow to import, so it and the workers are started only for a plan that needs them."""

    def __init__(self, evaluation: Evaluation, inputs: Path) -> None:
        self._evaluation, self._settings, self._inputs = evaluation, evaluation.settings, inputs
        self._secrets = Secrets(
            os.environ.get(name, "")
            for system in evaluation.systems.values()
            for name in secrets_of(system.secrets, system.witness)
        )
        self.earlier = None
        if self._settings.rescore or self._settings.reuse:
            self.earlier = earlier = EarlierRun(inputs, self._settings)
            questions = (evaluation.first_ask(item).sha256 for item in evaluation.data.every())
            if self._settings.rescore and not any(question in earlier for question in questions):
                same = "the system's params, the prompts, temperature and max_tokens must be as they were"
                raise Stop(f"rescore: the earlier run made none of these requests; {same}")
        self.stopping = Stopping()
        self._client: Client | None = None
        self._endpoints: dict[str, Endpoint] = {}
        self._functions: dict[str, Function] = {}

    async def open(self) -> None:
        """The user's code is imported now, so that a mistake in it shows before anything is paid for."""
        for role, system in self._evaluation.systems.items():
            if role == UNDER_TEST and self._settings.rescore:
                continue
            if system.url:
                self._add_endpoint(role)
            else:
                self._add_function(role, system.api.fields["call"], self._settings.request_timeout_s)
        for name in self._evaluation.checks.calls.values():
            if name not in self._functions:
                self._add_function(name, name, self._settings.check_timeout_s)
        await asyncio.gather(*(function.shared.ready for function in self._functions.values()))

    def _add_endpoint(self, role: str) -> None:
        with _no_root_certificates():
            from client import Client
            from endpoint import Endpoint

        self._client = self._client or Client(self._settings.request_timeout_s)
        system = self._evaluation.systems[role]
        self._endpoints[role] = Endpoint(
            system, self._client, self._secrets, self._settings.retries, self.stopping
        )

    def _add_function(self, key: str, name: str, limit_s: float) -> None:
        from functions import Function

        self._functions[key] = Function(self._inputs.absolute(), name, limit_s, self._secrets)

    async def close(self) -> None:
        for function in self._functions.values():
            await function.close()
        if self._client:
            await self._client.close()

    async def observe(self, item: Item) -> ItemResult:
        steps = self._evaluation.steps(item)
        step = next(steps)
        assert isinstance(step, Ask)
        earlier = self.earlier.trace(step) if self.earlier else None
        is_paid = False
        try:
            while True:
                try:
                    answer = await (
                        self._ask(step, earlier, is_paid) if isinstance(step, Ask) else self._call(step)
                    )
                except Stop as stop:
                    if not (is_paid and stop.answer):
                        raise
                    # The replies so far were paid for, so they get their trace, in a row with an error.
                    self.stopping.begin(stop)
                    answer = stop.answer
                is_paid |= any(not exchange.reused for exchange in answer.exchanges)
                step = steps.send(answer)
        except StopIteration as end:
            result: ItemResult = end.value
            return result

    async def _ask(self, ask: Ask, earlier: Trace | None, is_paid: bool) -> Answer:
        role = ask.system.role
        if self._settings.rescore and role == UNDER_TEST:
            return reused(ask, earlier)
        if self._settings.reuse and isinstance((answer := reused(ask, earlier)).said, Reply):
            return answer
        if ask.system.url:
            return await self._endpoints[role].ask(ask, is_paid)
        if is_paid:
            await take_turn(ask.system)
        elif ask.system.is_paced and not await self.stopping.wait(take_turn(ask.system)):
            raise self.stopping.leave_undone()
        exchange = ask.exchange()
        arguments = msgspec.json.decode(ask.as_sent(exchange), type=dict[str, msgspec.Raw])["messages"]
        exchanges = await self._functions[role].call(
            exchange, b"[%s]" % bytes(arguments), partial(take_turn, ask.system)
        )
        return Answer(exchanges, ask.system.read(exchanges[-1]))

    async def _call(self, call: Call) -> Answer:
        arguments = msgspec.json.encode(call.arguments)
        return Answer(await self._functions[call.function].call(Exchange(step=call.step), arguments), Reply())


@contextmanager
def _no_root_certificates() -> Iterator[None]:
    """aiohttp spends a fifth of its import on loading them, for a TLS context that we do not use."""
    own = os.environ.get("SSL_CERT_FILE")
    os.environ["SSL_CERT_FILE"] = os.devnull
    try:
        yield
    finally:
        del os.environ["SSL_CERT_FILE"]
        os.environ.update({} if own is None else {"SSL_CERT_FILE": own})
