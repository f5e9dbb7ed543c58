"""Rows for programs and spreadsheets: one flat record for each, with names such as outcome.correct."""

import csv as csv_format
import sys
from collections.abc import Iterator
from functools import cache
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Any

import msgspec

from ts_core.table import spreadsheet_text
from ts_format.records.row import DEFAULT_PACK
from ts_items.records import as_text
from ts_show.filters import Entry

BATCH = 256
IN_MEMORY_BYTES = 32 << 20
ENCODE = msgspec.json.Encoder().encode_lines
ORDER = ["pack_id", "item_id", "replicate", "cluster", "stratum", "failed", "error", "outcome", "score"]
ORDER += ["label", "confidence", "prompt", "reply", "answer", "target", "check", "model", "cost"]
ORDER += ["messages", "trace", "trace_ref"]


def jsonl(entries: Iterator[Entry]) -> None:
    while batch := list(map(_flat, islice(entries, BATCH))):
        sys.stdout.buffer.write(ENCODE(batch))


def csv(entries: Iterator[Entry]) -> None:
    """The header must name the columns of the last row too, so the rows wait."""
    names: dict[str, Any] = {}
    with SpooledTemporaryFile(IN_MEMORY_BYTES) as waiting:
        while batch := list(map(_flat, islice(entries, BATCH))):
            for record in batch:
                names |= record
            waiting.write(msgspec.json.encode(batch) + b"\n")
        header = sorted(names or ORDER[:3], key=lambda name: ORDER.index(name.partition(".")[0]))
        sys.stdout.write("\ufeff")  # without which Excel does not take the file for UTF-8
        csv_format.writer(sys.stdout).writerow(header)
        # Quoted, a text cannot be split by a spreadsheet that also takes ; or a tab for a separator.
        writer = csv_format.writer(sys.stdout, quoting=csv_format.QUOTE_NONNUMERIC)
        waiting.seek(0)
        for batch in map(msgspec.json.decode, waiting):
            writer.writerows(
                zip(*(_cells([each.get(name) for each in batch]) for name in header), strict=True)
            )


def _cells(values: list[Any]) -> list[Any]:
    if set(map(type, values)) <= {bool, int, float, type(None)}:
        return values
    return [
        spreadsheet_text(as_text(each)) if isinstance(each, str | list | dict) else each for each in values
    ]


@cache
def _name(*parts: str) -> str:
    return ".".join(parts)


def _flat(entry: Entry) -> dict[str, Any]:
    row, faults, transcript = entry
    record: dict[str, Any] = {
        "pack_id": row.pack_id or DEFAULT_PACK,
        "item_id": row.item_id,
        "replicate": row.replicate or 0,
        "failed": bool(faults),
        "error": row.error,
    }
    parts = ("stratum", row.stratum), ("outcome", row.outcome), ("score", row.score), ("cost", row.cost)
    for part, values in parts:
        for name, value in values.items():
            record[_name(part, name)] = value
    for name, label in row.label.items():
        record[_name("label", name, "target")] = label.target
        record[_name("label", name, "answer")] = label.answer
    for name, given in ("cluster", row.cluster), ("confidence", row.confidence), ("trace_ref", row.trace_ref):
        if given is not None:
            record[name] = given
    if transcript.raw:
        record["trace"] = transcript.raw
    elif transcript.messages or transcript.target:
        record |= {key: getattr(transcript, key) for key in ("prompt", "reply", "answer", "target", "model")}
        for verdict in transcript.verdicts:
            for key in ("answer", "target", "rule", "error", "explanation"):
                if text := getattr(verdict, key):
                    record[_name("check", verdict.check, key)] = text
        record["messages"] = transcript.messages
    return record
