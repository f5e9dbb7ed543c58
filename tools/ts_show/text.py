"""Rows for people: a line for each, or each one's whole conversation."""

import shutil
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice

from ts_core import table
from ts_core.cli import printable, printable_line
from ts_format.records.row import DEFAULT_PACK
from ts_items import wording
from ts_items.failing import spelled
from ts_show.filters import Entry

LOOK_AHEAD = 1000
"""The rows that decide the columns and their widths. The rest are printed as they are read."""
SHORT, LONG = 24, 40


def listing(entries: Iterator[Entry]) -> None:
    first = list(islice(entries, LOOK_AHEAD))
    if not first:
        return
    template = wording.SharedText(each.transcript.prompt for each in first)
    more = len(first) == LOOK_AHEAD
    columns: dict[str, Callable[[Entry], str]] = {
        "pack": lambda each: each.row.pack_id or "",
        "item": lambda each: each.row.item_id,
        "replicate": lambda each: str(each.row.replicate or 0),
        "stratum": lambda each: ", ".join(each.row.stratum.values()),
        "result": _result,
        "answer": lambda each: wording.gist(each.transcript.answer or each.transcript.reply, SHORT),
        "target": lambda each: wording.gist(each.transcript.target, SHORT),
        "prompt": lambda each: template.gist(each.transcript.prompt or each.transcript.raw, room),
    }
    for name in ("pack", "replicate"):
        if not more and len(set(map(columns[name], first))) == 1:
            del columns[name]
    room = LONG
    widths = {name: max(table.width(cell(each)) for each in first) for name, cell in columns.items()}
    widths = {name: max(width, len(name)) for name, width in widths.items() if width}
    used = sum(width + 2 for name, width in widths.items() if name != "prompt")
    room = max(LONG, shutil.get_terminal_size((160, 0)).columns - used)
    cells, layout = [columns[name] for name in widths], "  ".join(f"%-{n}s" for n in widths.values())

    def line(texts: list[str]) -> str:
        plain = layout % tuple(texts)
        if not (plain.isascii() and plain.isprintable()):
            texts = [printable_line(each) for each in texts]
            plain = "  ".join(
                t + " " * (n - table.width(t)) for t, n in zip(texts, widths.values(), strict=True)
            )
        return plain.rstrip() + "\n"

    sys.stdout.write(line(list(widths)))
    sys.stdout.writelines(line([cell(each) for cell in cells]) for each in chain(first, entries))


def _result(entry: Entry) -> str:
    if entry.faults:
        return wording.gist(", ".join(entry.faults), LONG)
    values = entry.row.outcome | entry.row.score
    main = entry.transcript.verdicts[0].check if entry.transcript.verdicts else None
    name = main if main in values else "correct" if "correct" in values else next(iter(values), None)
    return f"{name} is {spelled(values[name])}" if name else wording.labels(entry.row)


def in_full(entries: Iterator[Entry]) -> None:
    for number, entry in enumerate(entries):
        print("\n" * bool(number) + "\n".join(_whole(entry)))


def _whole(entry: Entry) -> Iterator[str]:
    row, transcript = entry.row, entry.transcript
    yield printable_line(
        f"== {row.item_id} (pack {row.pack_id or DEFAULT_PACK}, replicate {row.replicate or 0})"
    )
    if entry.faults:
        yield printable_line(f"failed: {', '.join(entry.faults)}")
    for message in transcript.messages:
        if message.reasoning:
            yield from _block(f"{message.role}, reasoning", message.reasoning)
        yield from _block(message.role, message.in_words())
    if transcript.raw:
        yield from _block("trace", transcript.raw)
    for verdict in transcript.verdicts:
        yield from ("", printable_line(f"check {verdict.check}: {spelled(verdict.value)}"))
        yield from _facts(wording.of_verdict(verdict, transcript), "    ")
    yield ""
    yield from map(printable_line, transcript.remarks)
    yield from _facts([*wording.of_row(row, transcript), ("trace", row.trace_ref or "")], "")


def _block(title: str, text: str) -> Iterator[str]:
    yield from ("", printable_line(f"{title}:"), _indented(text or "(nothing)", "    "))


def _facts(facts: list[tuple[str, str]], indent: str) -> Iterator[str]:
    for name, text in facts:
        if text:
            yield f"{indent}{printable_line(name)}: {_indented(text, indent + '    ').lstrip()}"


def _indented(text: str, indent: str) -> str:
    """So that no reply can pass for a heading or a verdict."""
    lines = printable(text.replace("\r\n", "\n").expandtabs(4)).rstrip().split("\n")
    return "\n".join(line and indent + line for line in lines)
