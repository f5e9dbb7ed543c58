"""An item's facts in words, the same in the terminal and in the report."""

from collections.abc import Collection, Iterable
from os.path import commonprefix

from ts_format.records.row import Row
from ts_items.failing import spelled
from ts_items.records import Transcript, Verdict

SHORTEST_SHARED = 20
WHOLE_REPLY = "(the whole reply)"


def gist(text: str, limit: int) -> str:
    """On one line. The end stays, since that is where a prompt has its question and a reply its answer."""
    if len(text) > 8 * limit:
        text = text[: 4 * limit] + text[-4 * limit :]
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[limit // 2 + 1 - limit :]}"


class SharedText:
    """The long start and end that many prompts share, which would hide each one's own words in a list."""

    def __init__(self, prompts: Iterable[str]) -> None:
        different = set(prompts) - {""}
        self._start = _shared_start(different)
        self._end = _shared_start({each[len(self._start) :][::-1] for each in different})[::-1]

    def gist(self, prompt: str, limit: int) -> str:
        return gist(prompt.removeprefix(self._start).removesuffix(self._end).strip() or prompt, limit)


def _shared_start(texts: set[str]) -> str:
    """Whole lines only, so that what is left still reads well."""
    shared = commonprefix(list(texts)) if len(texts) > 1 else ""  # noqa: RUF071
    lines = shared[: shared.rfind("\n") + 1]
    return lines if len(lines) >= SHORTEST_SHARED else ""


def of_verdict(verdict: Verdict, transcript: Transcript) -> list[tuple[str, str]]:
    reply, start = transcript.reply.strip(), verdict.answer.removesuffix("...")
    is_all = len(start) > 80 and (verdict.answer == reply or (start != verdict.answer and start in reply))
    facts = {
        "answer": WHOLE_REPLY if is_all else verdict.answer or "(none)",
        "target": verdict.target,
        "read by": verdict.rule,
        "error": verdict.error,
        "explanation": "" if verdict.explanation.strip() == reply else verdict.explanation,
    }
    return [(name, text) for name, text in facts.items() if text]


def of_row(row: Row, transcript: Transcript) -> list[tuple[str, str]]:
    """What the verdicts have not said."""
    checks = {each.check for each in transcript.verdicts}
    values = {name: value for name, value in (row.outcome | row.score).items() if name not in checks}
    facts = {
        "answer": "" if checks else transcript.answer,
        "target": "" if checks else transcript.target,
        "stratum": ", ".join(map("=".join, row.stratum.items())),
        "cluster": row.cluster,
        "values": ", ".join(f"{name}={spelled(value)}" for name, value in values.items()),
        "labels": labels(row, checks),
        "confidence": "" if row.confidence is None else spelled(row.confidence),
        "cost": ", ".join(f"{name}={amount:.10g}" for name, amount in row.cost.items()),
        "tools offered": ", ".join(transcript.tools),
        "answered by": transcript.model,
    }
    return [(name, text) for name, text in facts.items() if text]


def labels(row: Row, but: Collection[str] = ()) -> str:
    own = ((name, label) for name, label in row.label.items() if name not in but)
    return "; ".join(f"{name}: {spelled(label.answer)}, target {label.target}" for name, label in own)
