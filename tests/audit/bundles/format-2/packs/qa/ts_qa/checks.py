"""All the checks of a pack: what they need, and what they put in a row."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ts_qa import scorers
from ts_qa.answers.reasoning import without_reasoning
from ts_qa.answers.words import TooCostly
from ts_qa.check import Check
from ts_qa.inputs import Inputs
from ts_qa.item import Item
from ts_qa.records import Message, Reply
from ts_qa.scorers.base import AskJudge, CallPython, Scorer, Verdict
from ts_qa.values import Json, Mistake

__all__ = ["AskJudge", "CallPython", "Checks", "Verdict"]

# The check that a top-level `scorer` is short for. `no_answer` and `confidence` speak of it.
MAIN = "correct"
MAX_CHECKS = 100
NAME = re.compile(r"[^\W\d]\w{0,63}(?:-\w+){0,9}")
TAKEN = ("no_answer", "cut_off", "retried", "latency_s", "usd", "confidence")
# At the top level, these serve every check that has no target_column of its own.
SHARED = ("target_column", "target_pattern", "target_index_from")


class Checks:
    """Admit every item of the data set and then call `prepare`, before any is scored."""

    def __init__(
        self,
        top: Check,
        named: Mapping[str, Check] | None,
        inputs: Inputs,
        *,
        has_options: bool = False,
        has_tools: bool = False,
        labels: bool = True,
    ) -> None:
        self._short_form = named is None
        if named is not None:
            _refuse_bad_names(named)
            if stray := [name for name in top.given() if name not in SHARED]:
                raise Mistake(
                    f"{stray[0]} stands beside checks; move it into the check that it is for", stray[0]
                )
        self._scorers: dict[str, Scorer] = {}
        # In the order of their names, so that nothing depends on how a plan was stored.
        for name, check in sorted((named or {MAIN: top}).items()):
            try:
                self._scorers[name] = _scorer(check, top, inputs)
                if check.choices is not None and has_options:
                    raise Mistake("give choices or choices_column, not both", "choices")
            except Mistake as mistake:
                raise self._placed(name, mistake) from None
        every = self._scorers.values()
        if has_tools and not any(scorer.sees_tool_calls for scorer in every):
            remedy = "add a check with `scorer: tool_call`"
            raise Mistake(
                f"the model is offered tools, but no check would see it call one; {remedy}", "tools"
            )
        self.columns = list(dict.fromkeys(column for scorer in every for column in scorer.columns))
        judged = [scorer.check for scorer in every if scorer.check.scorer == "judge"]
        self.needs_judge = bool(judged)
        self.shows_images = any(check.show_images is not False for check in judged)
        self.uses_confidence = MAIN in self._scorers and self._scorers[MAIN].gives_confidence
        self.labels = [name for name, scorer in self._scorers.items() if labels and scorer.gives_label]
        self.calls = {name: scorer.check.call for name, scorer in self._scorers.items() if scorer.check.call}
        self.outcomes: list[Json] = []
        self.scores: list[Json] = []
        for name, scorer in self._scorers.items():
            self._declare(name, scorer)
        self.outcomes.append({"name": "no_answer", "higher_is_better": False})

    def _declare(self, name: str, scorer: Scorer) -> None:
        own = {"name": name, "higher_is_better": scorer.check.higher_is_better is not False}
        if scale := scorer.check.scale:
            self.scores.append(own | {"min": scale[0], "max": scale[1]})
        else:
            self.outcomes.append(own)
        self.outcomes += [each | {"name": _further(name, each["name"])} for each in scorer.outcomes]
        self.scores += [each | {"name": _further(name, each["name"])} for each in scorer.scores]

    def _placed(self, name: str, mistake: Mistake) -> Mistake:
        if self._short_form:
            return mistake
        if mistake.key:
            return Mistake(f"the check {name}: {mistake}", "checks", name, *mistake.key)
        return Mistake(f"{mistake} (the check {name})")

    def admit(self, item: Item, messages: Sequence[Message]) -> None:
        for name, scorer in self._scorers.items():
            try:
                scorer.admit(item, messages)
            except Mistake as mistake:
                raise self._placed(name, mistake) from None

    def prepare(self) -> None:
        for name, scorer in self._scorers.items():
            try:
                scorer.prepare()
            except Mistake as mistake:
                raise self._placed(name, mistake) from None

    def score(
        self, item: Item, messages: Sequence[Message], reply: Reply
    ) -> dict[str, Verdict | AskJudge | CallPython]:
        """`messages` are those that the reply answers."""
        steps: dict[str, Verdict | AskJudge | CallPython] = {}
        for name, scorer in self._scorers.items():
            try:
                steps[name] = scorer.score(item, messages, reply)
            except TooCostly as error:
                steps[name] = replace(scorer.unknown(item), error=str(error), unreadable=True)
        return steps

    def unknown(self, item: Item) -> dict[str, Verdict]:
        """The verdicts on an item that has no reply to score."""
        return {name: scorer.unknown(item) for name, scorer in self._scorers.items()}

    def classes(self) -> dict[str, list[str]]:
        return {name: self._scorers[name].classes() for name in self.labels}

    def targets(self, item: Item) -> Json:
        """What a line of expected.jsonl says of the labels."""
        found = {name: {"target": self._scorers[name].unknown(item).target[0]} for name in self.labels}
        return {"label": found} if found else {}

    def row_values(self, verdicts: Mapping[str, Verdict], reply: Reply | None) -> Json:
        """A row's `outcome` and `score`, and its `label`, `confidence` and `error` where it has them."""
        row: Json = {"outcome": {}, "score": {}}
        errors = []
        for name, verdict in verdicts.items():
            row["score" if self._scorers[name].check.scale else "outcome"][name] = verdict.value
            for part, values in (("outcome", verdict.outcome), ("score", verdict.score)):
                for further, value in values.items():
                    row[part][_further(name, further)] = value
            if verdict.error:
                # What follows a colon can quote the item, so it stays in the trace, which can be private.
                cause = verdict.error.partition(": ")[0]
                errors.append(cause if self._short_form else f"{cause} (the check {name})")
        if self.labels:
            row["label"] = {name: _label(verdicts[name]) for name in self.labels}
        main = verdicts.get(MAIN)
        row["outcome"]["no_answer"] = _no_answer(main, reply) if reply else None
        if reply and main and main.answer is not None and self.uses_confidence:
            confidence = reply.confidence(main.span or (0, len(reply.text)))
            if confidence is not None:
                row["confidence"] = confidence
        if errors:
            row["error"] = "; ".join(errors)
        return row


def _label(verdict: Verdict) -> Json:
    """Where several answers are right, the first stands for them all. No answer is a wrong one."""
    target = verdict.target[0]
    answer = None if verdict.value is None else target if verdict.value else verdict.chosen
    return {"target": target, "answer": answer}


def _no_answer(main: Verdict | None, reply: Reply) -> bool | None:
    if main is None:
        return not (reply.tool_calls or without_reasoning(reply.text).strip())
    if main.answer is None and main.error:
        return None
    return main.answer is None or (bool(reply.refusal) and not reply.text)


def _further(check: str, name: str) -> str:
    return name if check == MAIN else f"{check}.{name}"


def _refuse_bad_names(named: Mapping[str, Check]) -> None:
    if not 1 <= len(named) <= MAX_CHECKS:
        raise Mistake(f"checks must name 1 to {MAX_CHECKS} checks", "checks")
    for name in named:
        if not NAME.fullmatch(name):
            raise Mistake(f"a check's name is one word, such as is_polite, and not {name!r}", "checks", name)
        if name in TAKEN:
            raise Mistake(f"qa reports {name} itself; give the check another name", "checks", name)


def _scorer(check: Check, top: Check, inputs: Inputs) -> Scorer:
    name = check.scorer or "exact"
    if name not in scorers.MODULES:
        raise Mistake(f"there is no scorer {name!r}; choose from {', '.join(scorers.MODULES)}", "scorer")
    kind = scorers.load(name)
    for parameter in check.given():
        # A plan may keep its target_column while it tries a scorer that has no use for one.
        if parameter not in (*kind.takes, "scorer", "higher_is_better", *SHARED[: check is top]):
            # Ignoring it would give a figure, but not the one that the plan's author meant.
            takes = ", ".join(kind.takes)
            raise Mistake(f"{parameter} is not for the scorer {name}, which takes: {takes}", parameter)
    for parameter in kind.needs:
        if not getattr(check, parameter):
            raise Mistake(f"the scorer {name} needs the parameter {parameter}", "scorer")
    if check.target_column is None:
        shared = {
            key: getattr(top, key) for key in SHARED if key in kind.takes and getattr(check, key) is None
        }
        check = replace(check, **shared)
    return kind(check, inputs)
