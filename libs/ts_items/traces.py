"""From the bytes of a trace to its transcript. To add a form, write a function and list it in FORMS."""

from collections.abc import Callable
from typing import Any

import msgspec

from ts_format.records.row import Row
from ts_items import messages
from ts_items.records import ASSISTANT, USER, Message, ToolCall, Transcript, Verdict, as_text
from ts_qa.trace import Exchange
from ts_qa.values import Json, dig, objects

MAIN = "correct"
ENDINGS = {
    "cut_off": "The reply was cut off by the token limit.",
    "blocked": "The reply was refused or blocked.",
}


def read(data: bytes, row: Row) -> Transcript:
    exchange = Exchange(step="")
    exchange.keep_body(data)
    if isinstance(trace := exchange.document(), dict):
        for form in FORMS:
            if found := form(trace, row):
                return found
    text = msgspec.json.format(exchange.body).decode() if exchange.body else data.decode(errors="replace")
    return Transcript(raw=text)


def _qa(trace: Json, row: Row) -> Transcript | None:
    """Its last request holds every earlier turn."""
    if not isinstance(start := trace.get("asked"), str):
        return None
    request, reply, start = trace.get("request"), trace.get("reply"), start.removesuffix("...")
    said = messages.asked(request)
    texts = [each.text for each in said if each.role == USER] or [*messages.within(request)]
    prompt = next((each for each in reversed(texts) if isinstance(each, str) and start in each), start)
    said = said or [Message(USER, prompt)]
    if isinstance(reply, dict):
        calls = [
            ToolCall(as_text(c.get("name")), c.get("arguments")) for c in objects(reply.get("tool_calls"))
        ]
        reasoning = "".join(each.reasoning for each in messages.answered(trace.get("response")))
        said.append(Message(ASSISTANT, as_text(reply.get("text") or reply.get("refusal")), calls, reasoning))
    checks = trace["checks"] if isinstance(trace.get("checks"), dict) else {}
    verdicts = [_check(name, trace) for name in sorted(checks, key=lambda name: name != MAIN)]
    found = _with_answer(trace, said, prompt, verdicts)
    found.model = as_text(dig(reply, "model"))
    found.remarks += [words for key, words in ENDINGS.items() if dig(reply, key)]
    if any(each.get("reused") for each in objects(trace.get("exchanges"))):
        found.remarks.append("A reply was reused from an earlier run.")
    return found


def _check(name: str, trace: Json) -> Verdict:
    check = dig(trace, "checks", name)
    answer, rule, error = (as_text(dig(check, key)) for key in ("answer", "rule", "error"))
    verdict = Verdict(name, dig(check, "value"), answer, _target(dig(check, "target")), rule, error)
    for exchange in objects(trace.get("exchanges")):
        if exchange.get("step") == f"judge {name}":
            steps = as_text(exchange.get("body_at")).split("/")[1:]
            body = dig(trace, *(int(s) if s.isdecimal() else s for s in steps)) if steps else None
            verdict.explanation = _words(body or exchange.get("body") or exchange.get("text"))
    verdict.explanation = verdict.explanation or as_text(dig(check, "manifest"))
    return verdict


def _exchange(trace: Json, row: Row) -> Transcript | None:
    """A `request` and a `response`, as version 1.0 of qa kept them and any pack may."""
    if not (said := messages.asked(trace.get("request"))):
        return None
    prompt = next((each.text for each in reversed(said) if each.role == USER), "")
    if response := trace.get("response"):
        said += messages.answered(response) or [Message(ASSISTANT, as_text(response))]
    found = _with_answer(trace, said, prompt, [])
    if MAIN in row.outcome:
        judged = _words(dig(trace, "judge", "response"))
        found.verdicts = [Verdict(MAIN, row.outcome[MAIN], found.answer, found.target, explanation=judged)]
    found.model = as_text(dig(response, "model"))
    return found


def _inspect(trace: Json, row: Row) -> Transcript | None:
    """A sample, or any other trace with `messages`."""
    if not (said := messages.conversation(trace.get("messages"))) or not dig(trace, "messages", 0, "role"):
        return None
    given = messages.conversation(trace.get("input")) or said[::-1]
    prompt = next((each.text for each in reversed(given) if each.role == USER), "")
    target, scores = _target(trace.get("target")), trace.get("scores")
    verdicts = [
        Verdict(
            name,
            row.outcome.get(name, row.score.get(name, score.get("value"))),
            as_text(score.get("answer")),
            target,
            explanation=as_text(score.get("explanation")),
        )
        for name, score in (scores.items() if isinstance(scores, dict) else ())
        if isinstance(score, dict)
    ]
    found = _with_answer(trace, said, prompt, verdicts)
    found.answer = verdicts[0].answer if verdicts else found.answer
    found.model = as_text(dig(trace, "output", "model"))
    return found


def _with_answer(trace: Json, said: list[Message], prompt: str, verdicts: list[Verdict]) -> Transcript:
    failures, error = trace.get("failures"), dig(trace, "error", "message") or trace.get("error")
    remarks = [f"A try failed: {as_text(each)}" for each in (failures if isinstance(failures, list) else ())]
    if error and error not in [*(each.error for each in verdicts), dig(failures, -1)]:
        remarks.append(f"Error: {as_text(error)}")
    if verdicts:
        verdicts[0].answer = as_text(trace.get("answer")) or verdicts[0].answer
        verdicts[0].explanation = verdicts[0].explanation or as_text(trace.get("manifest"))
    return Transcript(
        messages=said,
        prompt=prompt,
        answer=as_text(trace.get("answer")),
        target=_target(trace.get("target")),
        verdicts=verdicts,
        tools=messages.tools(trace.get("request")),
        remarks=remarks,
    )


def _target(target: Any) -> str:
    """Several texts are answers of which any will do."""
    is_choice = isinstance(target, list) and all(isinstance(each, str) for each in target)
    return " or ".join(target) if is_choice else as_text(target)


def _words(response: Any) -> str:
    return "\n".join(each.text for each in messages.answered(response)) or as_text(response)


FORMS: list[Callable[[Json, Row], Transcript | None]] = [_qa, _exchange, _inspect]
