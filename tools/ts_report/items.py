"""Rows to read, with their conversations and verdicts. page.js filters them."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from ts_figures.wording import count
from ts_format.records.row import DEFAULT_PACK, Row
from ts_items import transcripts, wording
from ts_items.failing import NO_DIRECTION, Failing, spelled
from ts_items.records import USER, Message, Transcript
from ts_report import checking, item_choice
from ts_report.evidence import Evidence
from ts_report.markup import Content, Html, facts, label, note, quoted, some, tag

MAX_BYTES = 2_000_000
TEXT_LIMITS = (3000, 1000, 300, 80)
"""The first with which the list fits."""
MAX_KEYS = 6
MAX_MESSAGES = 24
MAX_VERDICTS = 20
RESULTS = {"failed": "failed", "met": "passed", "ungraded": "neither"}
ERROR = "an error"


def section(evidence: Evidence) -> Content:
    if not (total := sum(pack.rows for pack in evidence.estimates.packs)):
        return None
    failing = Failing(evidence.run)
    chosen = item_choice.choose(evidence, failing)
    rows = [*chosen.failed, *chosen.passed]
    found = list(transcripts.of(evidence.run, rows))
    entries = _fitted(evidence, failing, rows, found)
    failed, passed = min(len(chosen.failed), len(entries)), max(len(entries) - len(chosen.failed), 0)
    failures = "at least " * (not chosen.is_exact) + count(chosen.failures, "failing row")
    others = count(passed, "other row")
    said = (
        f"Listed: {failed:,} of {failures}, and {others}, out of {total:,} in all."
        if failed
        else f"No row of {total:,} is known to fail. Listed: {count(passed, 'row')}."
    )
    absent = {each.absent for each in found}
    return [
        tag("p", said, id="listed"),
        note(
            "A row fails if a check went against it, or it has an error or a missing value. ",
            "The list is spread over the systems and groups, so its mix says nothing of their rates. ",
            NO_DIRECTION.format(some(sorted(failing.undirected), 10)) + " " if failing.undirected else None,
            min(absent) if len(absent) == 1 else None,
        ),
        _controls(failing, rows[: len(entries)]),
        tag("p.note", tag("output", id="shown")),
        tag("div", entries, id="rows"),
        tag("p.on-screen", tag("button", "Show more", id="more", type="button", hidden=True)),
        tag(
            "p.note.on-paper",
            "Only the rows that the screen showed are printed, and only opened ones in full.",
        ),
        note(
            "For every such row, in full: ",
            tag("code", tag("span", checking.command("ts-show", evidence)), tag("span", id="options")),
        ),
    ]


def _fitted(evidence: Evidence, failing: Failing, rows: list[Row], found: list[Transcript]) -> list[Html]:
    prompts = defaultdict(list)
    for row, transcript in zip(rows, found, strict=True):
        prompts[row.pack_id].append(transcript.prompt)
    templates = {pack_id: wording.SharedText(own) for pack_id, own in prompts.items()}
    heads = [
        _head(evidence, row, failing, transcript, templates[row.pack_id])
        for row, transcript in zip(rows, found, strict=True)
    ]
    for limit in TEXT_LIMITS:
        entries, size = [], 0
        for row, transcript, head in zip(rows, found, heads, strict=True):
            properties = json.dumps(_properties(row, failing), ensure_ascii=False)
            entry = tag(
                f"details.row.{_mark(row, failing)}", head, _body(row, transcript, limit), data_is=properties
            )
            if (size := size + len(entry.encode(errors="replace"))) > MAX_BYTES:
                break
            entries.append(entry)
        else:
            break
    return entries


def _properties(row: Row, failing: Failing) -> dict[str, list[str]]:
    """What the controls select by."""
    return {
        "result": [RESULTS[_mark(row, failing)]],
        "pack": [label(row.pack_id or DEFAULT_PACK, 200)],
        "check": [*map(label, failing.names(row)[:MAX_VERDICTS])] + [ERROR] * (row.error is not None),
        **{f"={label(key)}": [label(value, 200)] for key, value in sorted(row.stratum.items())[:MAX_KEYS]},
    }


def _controls(failing: Failing, rows: Sequence[Row]) -> Content:
    offered: dict[str, dict[str, str]] = defaultdict(dict)
    for row in rows:
        for name, values in _properties(row, failing).items():
            for value in values:
                offered[name][value] = _option(name, value, row, failing)
    titles = {"result": "Result", "pack": "System", "check": "Failed check"}
    selects = (
        tag(
            "label",
            tag("span", titles.get(name) or name[1:]),
            tag(
                "select",
                tag("option", "All", value=""),
                (tag("option", label(v, 60), value=f"={v}", data_option=values[v]) for v in sorted(values)),
                name=name,
            ),
        )
        for name, values in offered.items()
        if len(values) > 1 or name == "check"
    )
    search = tag(
        "label.search",
        tag("span", "Search"),
        tag("input", type="search", id="search", placeholder="Id, prompt or reply"),
    )
    return tag("div.controls.on-screen", selects, search, id="controls", hidden=True)


def _option(name: str, value: str, row: Row, failing: Failing) -> str:
    """The same choice, as ts-show takes it."""
    if name == "result" or (name, value) == ("check", ERROR):
        return "--failed" if value in ("failed", ERROR) else ""
    if name == "check":
        key, value = value, spelled(failing.bad_values(row.pack_id).get(value))
    else:
        key = name.removeprefix("=")
    return f"--where {shlex.quote(f'{key}={value}')}"


def _mark(row: Row, failing: Failing) -> str:
    """A row passes only if it has outcomes, and all are known to be good."""
    if failing.fails(row):
        return "failed"
    return "met" if row.outcome and failing.undirected.isdisjoint(row.outcome) else "ungraded"


def _head(
    evidence: Evidence, row: Row, failing: Failing, transcript: Transcript, template: wording.SharedText
) -> Html:
    packs = evidence.estimates.packs
    place = [row.pack_id or DEFAULT_PACK] * (len(packs) > 1) + list(row.stratum.values())
    place += [f"replicate {row.replicate or 0}"] * any(pack.replicates > 1 for pack in packs)
    answer, target = (
        wording.gist(each, 60) for each in (transcript.answer or transcript.reply, transcript.target)
    )
    values = [f"{name} is {spelled(value)}" for name, value in islice((row.outcome | row.score).items(), 2)]
    result = ["passed"] if _mark(row, failing) == "met" else failing.in_words(row) or values
    return tag(
        "summary",
        tag("span", template.gist(transcript.prompt, 150) or label(row.item_id), dir="auto"),
        tag(
            "span.answer",
            answer and ["answered ", tag("q", answer), ", " * bool(target)],
            target and ["expected ", tag("q", target)],
        ),
        tag(
            "small",
            tag("b", label(", ".join(result), 160)),
            label("".join(f" · {each}" for each in place), 200),
        ),
    )


def _body(row: Row, transcript: Transcript, limit: int) -> Html:
    own = [(name, label(text, limit)) for name, text in wording.of_row(row, transcript)]
    return tag(
        "div.transcript",
        _conversation(transcript, limit),
        transcript.raw and tag("div.turn", tag("b", "trace"), quoted(transcript.raw, limit)),
        [note(label(each, limit)) for each in filter(None, [transcript.absent, *transcript.remarks[-5:]])],
        facts([*_verdicts(transcript, limit), ("item", tag("code.own", label(row.item_id, 400))), *own]),
    )


def _conversation(transcript: Transcript, limit: int) -> Content:
    """What comes before the item's own question is mostly the same for every item, so it is folded."""
    said = transcript.messages
    start = max(
        (at for at, each in enumerate(said) if each.role == USER and each.text == transcript.prompt),
        default=0,
    )
    earlier = start and tag(
        "details.earlier", tag("summary", count(start, "earlier message")), _turns(said[:start], limit // 3)
    )
    return [earlier or None, tag("div.own", _turns(said[start:], limit))]


def _turns(said: Sequence[Message], limit: int) -> Iterator[Html]:
    half = MAX_MESSAGES // 2
    if len(said) > MAX_MESSAGES + 1:
        gap = note(f"{len(said) - MAX_MESSAGES:,} messages left out")
        yield from (*_turns(said[:half], limit), gap, *_turns(said[-half:], limit))
        return
    for each in said:
        if each.reasoning:
            yield tag("div.turn.soft", tag("b", "reasoning"), quoted(each.reasoning, limit // 2))
        yield tag("div.turn", tag("b", label(each.role, 20)), quoted(each.in_words() or "(nothing)", limit))


def _verdicts(transcript: Transcript, limit: int) -> Iterator[tuple[str, Content]]:
    for each in transcript.verdicts[:MAX_VERDICTS]:
        lines = (
            tag("div", tag("span.soft", f"{name}: "), label(text, limit))
            for name, text in wording.of_verdict(each, transcript)
        )
        yield each.check, [tag("strong", label(spelled(each.value))), lines]
    if more := len(transcript.verdicts[MAX_VERDICTS:]):
        yield "and", count(more, "more check")
