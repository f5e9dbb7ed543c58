"""One item's steps, answered from its trace. Unlike `rescore`, this believes nothing that it can check."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from ts_qa import trace
from ts_qa.apis.base import NoReply, Question
from ts_qa.evaluation import Evaluation
from ts_qa.item import Item
from ts_qa.records import Reply
from ts_qa.rows import ItemResult
from ts_qa.steps import NOT_ASKED, Answer, Ask, Call
from ts_qa.system import UNDER_TEST, System
from ts_qa.trace import Exchange


class BadTrace(Exception):
    """The trace is not one that the plan and the item give. Takes a finding's code, and what is wrong."""


class Replayed(NamedTuple):
    """`last_turn` is that of the system under test. `unused` says that a reply came that was not scored."""

    result: ItemResult
    asked: list[tuple[Ask, Answer]]
    last_turn: tuple[Ask, Answer]
    unused: bool

    @property
    def reply(self) -> Reply | None:
        said = self.last_turn[1].said
        return said if isinstance(said, Reply) else None


class Replayer:
    """`strict` is for the auditor's very own qa, of which all is known."""

    def __init__(self, evaluation: Evaluation, plain_systems: dict[str, System], strict: bool) -> None:
        """`plain_systems` read replies without the plan's own `finish_reasons`."""
        self._evaluation, self._plain_systems, self._strict = evaluation, plain_systems, strict

    def replay(self, item: Item, data: bytes) -> Replayed:
        try:
            exchanges = trace.decode(data).exchanges
        except (ValueError, AttributeError) as error:
            cause = f"is not a record of an exchange ({error})" if data.strip() else "is empty"
            raise BadTrace("bad_trace", cause) from None
        by_step: dict[str, list[Exchange]] = {}
        for exchange in exchanges:
            by_step.setdefault(exchange.step, []).append(exchange)
        asked, unused = [], False
        steps = self._evaluation.steps(item)
        step = next(steps)
        try:
            while True:
                tries = by_step.pop(step.step, [])
                if isinstance(step, Call):
                    answer = self._called(tries)
                else:
                    asked.append((step, answer := self._answered(step, tries)))
                    if step.system.role == UNDER_TEST:
                        last_turn = asked[-1]
                    for exchange in tries[:-1] if isinstance(answer.said, Reply) else tries:
                        unused |= self._holds_reply(step.system, exchange)
                step = steps.send(answer)
        except StopIteration as end:
            result: ItemResult = end.value
        # Another release may have asked the judge where today's finds nothing to grade.
        if by_step and any(self._strict or name.startswith("turn") for name in by_step):
            raise BadTrace("other_request", "holds an exchange that the plan does not call for")
        return Replayed(result, asked, last_turn, unused)

    def _called(self, tries: list[Exchange]) -> Answer:
        if any(exchange.status is not None for exchange in tries[:-1]):
            raise BadTrace("second_reply", "holds a second result of a Python check")
        return Answer(tries, Reply())

    def _answered(self, ask: Ask, tries: list[Exchange]) -> Answer:
        if not tries:
            if self._evaluation.settings.rescore and ask.system.role == UNDER_TEST:
                return Answer([], NOT_ASKED)
            raise BadTrace("bad_trace", f"lacks the exchange for {ask.step}")
        said = ask.system.read(tries[-1])
        for exchange in tries if self._strict else tries[-1:] if isinstance(said, Reply) else ():
            if not self._is_as_planned(ask, exchange):
                whom = "the system" if ask.system.role == UNDER_TEST else "the judge"
                raise BadTrace(
                    "other_request", f"holds a request to {whom} that the plan and item do not give"
                )
        for exchange in tries[:-1]:
            if isinstance(ask.system.read(exchange), Reply):
                raise BadTrace("second_reply", "asks again after a reply")
        return Answer(tries, said)

    def _is_as_planned(self, ask: Ask, exchange: Exchange) -> bool:
        system, question = ask.system, ask.question
        if self._strict and exchange.question_sha256 != ask.sha256:
            return False
        if not exchange.without and bytes(exchange.request) == system.encode(question, ()):
            return True
        try:
            sent = msgspec.json.decode(exchange.request)
        except (ValueError, RecursionError):
            return False
        if exchange.reused or self._evaluation.settings.rescore:
            return _same_but_for_extras(system, question, sent)
        optional = system.api.optional(question)
        # qa 1.0 did not record which optional fields an endpoint had refused.
        absent = [name for name in optional if isinstance(sent, dict) and name not in sent]
        choices = [exchange.without] if self._strict or exchange.without else [(), absent]
        return any(
            set(without) <= optional.keys() and sent == system.request(question, without).body
            for without in choices
        )

    def _holds_reply(self, system: System, exchange: Exchange) -> bool:
        """Whatever its status says. The error of an `http` service could be taken for a reply."""
        if exchange.blanked and 200 <= (exchange.status or 0) < 300:
            return True
        if not system.api.HAS_USAGE:
            return False
        try:
            reply = self._plain_systems[system.role].api.read(exchange.document(), exchange.text)
        except NoReply:
            return False
        return bool(reply.text or reply.tool_calls)


def _same_but_for_extras(system: System, question: Question, sent: Any) -> bool:
    """An earlier run had its own seed, and its scorer may not have asked for probabilities."""
    most, least = question._replace(seed=0, confidence=True), question._replace(seed=None, confidence=False)
    full = dict(_leaves(system.request(most).body))
    bare = dict(_leaves(system.request(least, system.api.optional(least)).body))
    given = dict(_leaves(sent))
    needed = {path: value for path, value in full.items() if path in bare and bare[path] == value}
    return all(given.get(path) == needed[path] for path in needed) and given.keys() <= {*full, *bare}


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _leaves(member, (*path, key))
    else:
        yield path, value
