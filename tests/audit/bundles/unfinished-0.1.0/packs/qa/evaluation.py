"""One unit's work: which items it has, and what is recorded of each."""

import dataset
import scorers
from chat import Chat, Exchange, Question
from common import Fatal, Json, digest
from dataset import Item
from earlier import EarlierRun
from judge import Judge
from output import Output
from prompts import Conversation
from settings import Settings


class Evaluation:
    """Making one checks everything that can be checked without a request."""

    def __init__(self, systems: Json, settings: Settings, *, resumed: bool) -> None:
        self._settings = settings
        system = systems["system_under_test"]
        sampling = {"temperature": settings.temperature, "max_tokens": settings.max_tokens}
        given = {name: value for name, value in sampling.items() if value is not None}
        self._question = Question("system_under_test", system, given)
        self._conversation = Conversation(settings)
        self._scorer = _scorer(systems.get("judge"), settings, resumed)

        self._source = (
            EarlierRun(settings)
            if settings.rescore
            else Chat(self._question, system, settings, proven=resumed)
        )
        self._any_asked_earlier = False
        columns = self._conversation.columns + self._scorer.columns
        self.items = dataset.load(settings, columns, self._check, with_targets=self._scorer.uses_targets)
        self._scorer.prepare()
        if settings.rescore and not self._any_asked_earlier:
            same = "the system's params, the prompts, temperature and max_tokens must be as they were"
            raise Fatal(f"rescore: the earlier run made none of these requests; {same}")

    def _check(self, item: Item) -> None:
        messages = self._conversation.messages(item.record)
        self._scorer.check(item)
        if isinstance(self._source, EarlierRun) and not self._any_asked_earlier:
            self._any_asked_earlier = self._question.fingerprint(messages) in self._source

    def observe(self, item: Item, output: Output) -> None:
        messages = self._conversation.messages(item.record)
        question = self._question.fingerprint(messages)
        exchange = self._exchange(item, messages, question)
        reply = exchange.reply
        verdict = self._scorer.score(item, messages, reply) if reply else self._scorer.unknown(item)
        error = verdict.error if reply else exchange.failures[-1]
        row = item.identity()
        row["outcome"] = {
            "correct": verdict.correct,
            "no_answer": verdict.span is None if reply else None,
            "cut_off": reply.cut_off if reply else None,
            **verdict.outcome,
        }
        row["score"] = {"latency_s": exchange.latency_s, **verdict.score}
        confidence = answer = None
        if reply and verdict.span:
            answer = reply.text[slice(*verdict.span)]
            confidence = reply.confidence(verdict.span) if self._scorer.uses_confidence else None
        # An endpoint's complaint can quote the item, so it stays in the trace, which a plan can keep private.
        cause = error and error.partition(": ")[0]
        optional = {"confidence": confidence, "cost": exchange.cost() | verdict.cost or None, "error": cause}
        row |= {name: value for name, value in optional.items() if value is not None}
        trace = {
            "item_id": item.id,
            "target": item.targets,
            "answer": answer,
            **exchange.trace(),
            "latency_s": exchange.latency_s,
            "question_sha256": question,
            **verdict.trace,
        }
        output.write(row, trace | ({"error": error} if error else {}), reply.answered_by() if reply else None)

    def _exchange(self, item: Item, messages: list[Json], question: str) -> Exchange:
        if isinstance(self._source, EarlierRun):
            return self._source.exchange(item.id, question)
        # The seed depends on the replicate and the item alone, so order and shards change nothing.
        optional: Json = {"seed": int(digest([self._settings.seed, item.id]), 16) % (1 << 31)}
        if self._scorer.uses_confidence:
            # Left to itself, llama.cpp lists twenty alternatives for every token.
            optional |= {"top_logprobs": 1, "logprobs": True}
        return self._source.ask(messages, optional)


def _scorer(judge: Json | None, settings: Settings, resumed: bool) -> scorers.Scorer:
    if (settings.scorer == "judge") != (judge is not None):
        raise Fatal(
            "`scorer: judge` and a system in the role judge go together; the plan has only one of them"
        )
    if judge is not None:
        return Judge(settings, Chat(Question("judge", judge, {}), judge, settings, proven=resumed))
    if settings.scorer != "manifest":
        return scorers.BY_NAME[settings.scorer](settings)
    try:
        from manifest_scorer import ManifestScorer
    except ImportError as error:
        raise Fatal(
            f"the scorer manifest cannot load ({error}); build the image with `make images`"
        ) from None
    return ManifestScorer(settings)
