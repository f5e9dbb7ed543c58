"""From the answers to an item's steps, to its row and its trace."""

from typing import NamedTuple

from ts_qa import apis, trace
from ts_qa.checks import MAIN, Checks, Verdict
from ts_qa.item import Item
from ts_qa.records import Reply
from ts_qa.steps import Answer, Ask
from ts_qa.system import UNDER_TEST, Failure, System
from ts_qa.trace import Exchange
from ts_qa.values import Json, digest

OUTCOMES = [{"name": name, "higher_is_better": False} for name in ("cut_off", "retried")]
LATENCY = {"name": "latency_s", "min": 0, "higher_is_better": False, "depends_on_load": True}
USD = {"name": "usd", "min": 0, "higher_is_better": False}
EXCERPT_CHARACTERS = 500


def cost_names(systems: Json) -> set[str]:
    """What asking these systems can cost a row. They are by role, as --systems-params gives them."""
    names = set()
    for role, system in systems.items():
        tokens = ["input_tokens", "output_tokens"] if apis.load(system.get("api", "openai")).HAS_USAGE else []
        usd = ["usd"] if system.get("price") else []
        names |= {
            *usd,
            *(name if role == UNDER_TEST else f"judge_{name}" for name in ("requests", *tokens, *usd)),
        }
    return names


class ItemResult(NamedTuple):
    """`asked` has each role that was sent a request for this row, and its failure if it had one.

    `unreadable` has each check that could make nothing of what it was given, and that text.
    """

    row: Json
    summary: Json
    exchanges: list[Exchange]
    asked: dict[str, Failure | None]
    unreadable: dict[str, str]

    def trace(self) -> bytes:
        return trace.encode(self.summary, self.exchanges)


class AnsweredStep:
    """`failures` are those of every try. Only the last try can be a reply."""

    def __init__(self, ask: Ask, answer: Answer) -> None:
        self.ask, self.exchanges, self.said = ask, answer.exchanges, answer.said
        tries = [*map(ask.system.read, self.exchanges[:-1]), self.said]
        self.failures = [said for said in tries if isinstance(said, Failure)]

    def summary(self) -> Json:
        last = self.exchanges[-1] if self.exchanges else None
        return {
            "request": (last.request or None) if last else None,
            "response": (last.body or None) if last and isinstance(self.said, Reply) else None,
            "failures": [failure.message for failure in self.failures],
        }


class Transcript:
    """Collects an item's answers."""

    def __init__(self, item: Item) -> None:
        self._item = item
        self._exchanges: list[Exchange] = []
        self._turns: list[AnsweredStep] = []
        self._judgements: dict[str, AnsweredStep] = {}
        self._asked: dict[str, Failure | None] = {}
        self._cost: dict[str, float] = {}

    def add(self, ask: Ask, answer: Answer) -> Reply | Failure:
        step, said, role = AnsweredStep(ask, answer), answer.said, ask.system.role
        self._exchanges += answer.exchanges
        if role == UNDER_TEST:
            self._turns.append(step)
        else:
            self._judgements[ask.step.removeprefix("judge ")] = step
        if answer.exchanges and answer.exchanges[-1].reused:
            self._spend("reused", 1)
        elif answer.exchanges:
            self._asked[role] = said if isinstance(said, Failure) else self._asked.get(role)
            self._pay(ask.system, answer)
        return said

    def add_call(self, answer: Answer) -> Exchange:
        self._exchanges += answer.exchanges
        return answer.exchanges[-1] if answer.exchanges else Exchange(step="", failure="it was not called")

    def _pay(self, system: System, answer: Answer) -> None:
        whose = "" if system.role == UNDER_TEST else "judge_"
        self._spend(f"{whose}requests", len(answer.exchanges))
        if isinstance(said := answer.said, Reply):
            self._spend(f"{whose}input_tokens", said.input_tokens)
            self._spend(f"{whose}output_tokens", said.output_tokens)
            self._spend(f"{whose}usd", system.usd(said))
            if whose:  # `usd` is all the money, so that one number can be held to a budget
                self._spend("usd", system.usd(said))

    def _spend(self, name: str, amount: float | None) -> None:
        if amount is not None:
            self._cost[name] = round(self._cost.get(name, 0) + amount, 12)

    def result(self, checks: Checks, verdicts: dict[str, Verdict]) -> ItemResult:
        last = self._turns[-1]
        reply = last.said if isinstance(last.said, Reply) else None
        row = self._item.identity() | checks.row_values(verdicts, reply)
        actions = [failure.action for turn in self._turns for failure in turn.failures]
        retried = "retry" in actions if last.exchanges else None
        row["outcome"] |= {"cut_off": reply.cut_off if reply else None, "retried": retried}
        row["score"] = self._measures(reply) | row["score"]
        error = "; ".join(verdict.error for verdict in verdicts.values() if verdict.error)
        if isinstance(last.said, Failure):
            is_reused = last.exchanges and last.exchanges[-1].reused
            error = f"in the earlier run, {last.said.message}" if is_reused else last.said.message
            # An endpoint's complaint can quote the item, so it stays in the trace, which can be private.
            row["error"] = error.partition(": ")[0]
        if self._cost:
            row["cost"] = self._cost
        row["trace_ref"] = trace_name(self._item.id)
        summary = self._summary(verdicts, row["score"]["latency_s"])
        if error:
            summary["error"] = error
        unreadable = {name: self._read_by(name, v) for name, v in verdicts.items() if v.unreadable}
        return ItemResult(row, summary, self._exchanges, self._asked, unreadable)

    def _measures(self, reply: Reply | None) -> Json:
        last = self._turns[-1]
        measures = {"latency_s": last.exchanges[-1].latency_s if reply else None}
        if (system := last.ask.system).price:
            prices = [system.usd(t.said) if isinstance(t.said, Reply) else None for t in self._turns]
            measures["usd"] = None if None in prices else round(sum(filter(None, prices)), 12)
        return measures

    def _read_by(self, check: str, verdict: Verdict) -> str:
        said = self._judgements.get(check, self._turns[-1]).said
        text = said.text if isinstance(said, Reply) else ""
        return f"{verdict.error}: {text}" if verdict.error else text

    def _summary(self, verdicts: dict[str, Verdict], latency_s: float | None) -> Json:
        last = self._turns[-1]
        main = MAIN if MAIN in verdicts else next(iter(verdicts))
        summary = {
            "item_id": self._item.id,
            "target": verdicts[main].target or [],
            "answer": verdicts[main].answer,
            **last.summary(),
            "latency_s": latency_s,
            "question_sha256": self._turns[0].ask.sha256,
            "asked": _excerpt(self._turns[0].ask.question.messages[-1].text),
            "reply": _reply(last.said) if isinstance(last.said, Reply) else None,
            "checks": {},
            **verdicts[main].detail,
        }
        if main in self._judgements:
            summary["judge"] = self._judgements[main].summary()
        for name, verdict in verdicts.items():
            entry = summary["checks"][name] = verdict.trace()
            # Many checks take the whole reply as their answer, and it is in the trace already.
            entry["answer"] = _excerpt(verdict.answer) if isinstance(verdict.answer, str) else verdict.answer
            for key in verdict.detail if name == main else ():
                del entry[key]
        return summary


def trace_name(item_id: str) -> str:
    """An id can be any text, so it cannot be a file's name."""
    name = digest(item_id)[:24]
    return f"traces/{name[:2]}/{name}.json"


def _reply(reply: Reply) -> Json:
    keys = ("tool_calls", "refusal", "blocked", "cut_off", "model", "fingerprint")
    return {"text": reply.text} | {key: value for key in keys if (value := getattr(reply, key))}


def _excerpt(text: str) -> str:
    return text if len(text) <= EXCERPT_CHARACTERS else f"{text[:EXCERPT_CHARACTERS]}..."
