"""What an item needs from the world, and what it gets back."""

import hashlib
from typing import Any, NamedTuple

import msgspec

from ts_qa.apis.base import Question
from ts_qa.records import Reply
from ts_qa.system import Failure, System
from ts_qa.trace import Exchange, Trace

NOT_ASKED = Failure("missing", "the earlier run did not make this request")


class Ask(NamedTuple):
    """A question for a system. `step` is `turn N`, or `judge CHECK`."""

    step: str
    system: System
    question: Question
    sha256: str
    unit_seed: int

    def purpose(self) -> str:
        """Tells a witness the step and the row, since two rows can make the very same request."""
        return hashlib.sha256(f"{self.unit_seed}\n{self.step}\n{self.question.item.id}".encode()).hexdigest()

    def exchange(self, without: tuple[str, ...] = ()) -> Exchange:
        """A try that is yet to be made."""
        request = msgspec.Raw(self.system.encode(self.question, without))
        return Exchange(step=self.step, question_sha256=self.sha256, without=without, request=request)

    def as_sent(self, exchange: Exchange) -> bytes:
        """The request's body, with the images that the trace has only hashes of."""
        if any(message.images for message in self.question.messages):
            return self.system.encode(self.question, exchange.without, with_images=True)
        return bytes(exchange.request)


class Call(NamedTuple):
    """A call of a Python check. `step` is `check CHECK`, and `function` is module:name."""

    step: str
    function: str
    arguments: list[Any]


class Answer(NamedTuple):
    """Every try of a step, and what the last one means. A call's result is in its last exchange."""

    exchanges: list[Exchange]
    said: Reply | Failure


def recorded(step: Ask | Call, trace: Trace | None) -> Answer:
    """The answer that a trace holds to this very question. If it holds none, there are no exchanges."""
    wanted = (step.step, step.sha256 if isinstance(step, Ask) else "")
    found = [each for each in trace.exchanges if (each.step, each.question_sha256) == wanted] if trace else []
    if not found:
        return Answer([], NOT_ASKED)
    return Answer(found, step.system.read(found[-1]) if isinstance(step, Ask) else Reply())
