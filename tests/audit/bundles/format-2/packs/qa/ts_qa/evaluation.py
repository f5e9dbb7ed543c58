"""The steps of an item, written once. The pack answers them with requests, and an audit with a trace."""

from collections.abc import Generator
from functools import cached_property

from ts_qa import rows
from ts_qa.apis.base import Question
from ts_qa.checks import AskJudge, CallPython, Checks, Verdict
from ts_qa.dataset import DataSet
from ts_qa.inputs import Inputs
from ts_qa.item import Item
from ts_qa.prompts import Prompts
from ts_qa.records import Message, Prompt, Reply, images_in
from ts_qa.rows import ItemResult, Transcript
from ts_qa.settings import Settings
from ts_qa.steps import Answer, Ask, Call
from ts_qa.system import JUDGE, UNDER_TEST, Request, System
from ts_qa.values import Json, Mistake, digest

NOT_RUN = "This call was not run."
"""Every API wants a result for each tool call before the conversation goes on."""

Steps = Generator[Ask | Call, Answer, ItemResult]


class Evaluation:
    """Making one checks the plan. Then `admit` every item and `prepare`, before any item's `steps`.

    `systems` are by role, as --systems-params gives them.
    """

    def __init__(self, settings: Settings, systems: Json, inputs: Inputs) -> None:
        self.settings, self._inputs = settings, inputs
        self.systems = {role: System(role, system, settings, inputs) for role, system in systems.items()}
        self._system = self.systems[UNDER_TEST]
        self.prompts = Prompts(settings, inputs)
        self.checks = Checks(
            settings.check,
            settings.checks,
            inputs,
            has_options=bool(settings.choices_column),
            has_tools=bool(settings.tools or settings.tools_column),
            labels=settings.labels,
        )
        if self.checks.needs_judge != (JUDGE in systems):
            both = "`scorer: judge` and a system in the role judge go together"
            raise Mistake(f"{both}; the plan has only one of them", "checks" if settings.checks else "scorer")
        self.body_columns = self._system.api.columns
        sent = [column for system in self.systems.values() for column in system.api.columns]
        self.columns = list(dict.fromkeys([*self.prompts.columns, *sent, *self.checks.columns]))
        self.outcomes = [*self.checks.outcomes, *rows.OUTCOMES]
        self.scores = [rows.LATENCY, *([rows.USD] if self._system.price else []), *self.checks.scores]

    @cached_property
    def data(self) -> DataSet:
        return DataSet(self.settings, self._inputs)

    def admit(self, item: Item) -> Prompt:
        """Raises if the item could not be asked or scored."""
        prompt = self.prompts.prompt(item)
        self._system.admit(Question(item, prompt.messages, prompt.tools, continues=bool(prompt.follow_ups)))
        if judge := self.systems.get(JUDGE):
            images = images_in(prompt.messages) if self.checks.shows_images else ()
            judge.admit(Question(item, [Message("system", "rubric"), Message("user", "answer", images)], []))
        self.checks.admit(item, prompt.messages)
        return prompt

    def prepare(self) -> None:
        self.checks.prepare()

    def first_ask(self, item: Item) -> Ask:
        prompt = self.prompts.prompt(item)
        return self._turn(item, prompt, prompt.messages, 1)

    def preview(self, item: Item) -> Request:
        return self._system.request(self.first_ask(item).question)

    def requests_per_item(self, item: Item) -> int:
        """If none fails, and every reply gives the judge something to grade."""
        turns = 0 if self.settings.rescore else 1 + len(self.prompts.prompt(item).follow_ups)
        return turns + sum(check.scorer == "judge" for check in self.settings.every_check)

    def steps(self, item: Item) -> Steps:
        """Yields each question and call in turn, is sent its answer, and returns the row and the trace."""
        prompt = self.prompts.prompt(item)
        transcript = Transcript(item)
        messages = prompt.messages
        for turn, follow_up in enumerate([*prompt.follow_ups, None], 1):
            ask = self._turn(item, prompt, messages, turn)
            reply = transcript.add(ask, (yield ask))
            if not isinstance(reply, Reply):
                return transcript.result(self.checks, self.checks.unknown(item))
            if follow_up is not None:
                messages = [*messages, *_as_messages(reply), Message("user", follow_up)]
        assert isinstance(reply, Reply)
        verdicts: dict[str, Verdict] = {}
        for name, need in self.checks.score(item, messages, reply).items():
            if isinstance(need, AskJudge):
                question, judge = Question(item, need.messages, []), self.systems[JUDGE]
                ask = Ask(f"judge {name}", judge, question, judge.fingerprint(question), self.settings.seed)
                said = transcript.add(ask, (yield ask))
                verdicts[name] = need.verdict(said) if isinstance(said, Reply) else need.failed(said.message)
            elif isinstance(need, CallPython):
                answer = yield Call(f"check {name}", need.call, [need.reply, need.row])
                last = transcript.add_call(answer)
                verdicts[name] = need.failed(last.failure) if last.failure else need.verdict(last.document())
                verdicts[name].unreadable |= bool(last.failure)
            else:
                verdicts[name] = need
        return transcript.result(self.checks, verdicts)

    def _turn(self, item: Item, prompt: Prompt, messages: list[Message], turn: int) -> Ask:
        # The seed depends on the replicate and the item alone, so order and shards change nothing.
        seed = int(digest([self.settings.seed, item.id]), 16) % (1 << 31)
        continues = turn <= len(prompt.follow_ups)
        confidence = self.checks.uses_confidence and not continues
        question = Question(item, messages, prompt.tools, seed, confidence, continues)
        return Ask(
            f"turn {turn}", self._system, question, self._system.fingerprint(question), self.settings.seed
        )


def _as_messages(reply: Reply) -> list[Message]:
    own = Message("assistant", reply.text or reply.refusal, (), reply.tool_calls, native=reply.native)
    return [own, *(Message("tool", NOT_RUN, tool_call_id=call.id) for call in reply.tool_calls)]
