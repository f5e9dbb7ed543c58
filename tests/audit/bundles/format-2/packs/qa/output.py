"""The pack's files: what it means to report, then a trace and a row for each item."""

import asyncio
import os
from collections import Counter, deque
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ts_format import layout
from ts_qa.rows import ItemResult
from ts_qa.values import Json

MAX_PENDING_BYTES = 16 << 20
PAGE_BYTES = 4096


def earlier_ids(name: str) -> set[str]:
    """The items in one of the files that ts-run writes for an attempt that resumes."""
    folder = os.environ.get("TS_RESUME_DIR")
    if not folder or not (path := Path(folder, name)).exists():
        return set()
    with path.open("rb") as lines:
        return {msgspec.json.decode(line)["item_id"] for line in lines if line.strip()}


class Output:
    def __init__(self, folder: Path, expected: Iterable[Json]) -> None:
        with (folder / layout.EXPECTED).open("wb") as file:
            file.writelines(msgspec.json.encode(identity) + b"\n" for identity in expected)
        self._folder = folder
        self._rows = (folder / layout.ITEMS).open("wb")
        self._is_moved = os.environ.get("TS_MOVES_TRACES") == "1"
        self._pending: deque[tuple[str, int]] = deque()
        self._pending_bytes = 0
        self._total = 0
        self._outcomes: Counter[str] = Counter()
        self._models: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()

    def write(self, result: ItemResult) -> None:
        path = f"{self._folder}/{result.row['trace_ref']}"
        trace = result.trace()
        try:
            _write(path, trace)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(path))
            _write(path, trace)
        self._rows.write(msgspec.json.encode(result.row) + b"\n")
        self._rows.flush()
        if self._is_moved:
            self._pending.append((path, len(trace) + PAGE_BYTES))
            self._pending_bytes += len(trace) + PAGE_BYTES
        self._total += 1
        for name, value in result.row["outcome"].items():
            self._outcomes[name] += bool(value)
        if reply := result.summary["reply"]:
            fingerprint = f" ({reply['fingerprint']})" if "fingerprint" in reply else ""
            self._models[reply.get("model", "an unnamed model") + fingerprint] += 1
        if error := result.summary.get("error"):
            self._errors[error] += 1

    async def room(self) -> None:
        """/output is memory, so wait for ts-run to take traces out of it."""
        while self._pending_bytes > MAX_PENDING_BYTES:
            if os.path.exists(self._pending[0][0]):
                await asyncio.sleep(0.01)
            else:
                self._pending_bytes -= self._pending.popleft()[1]

    def summary(self, checks: Iterable[str]) -> list[str]:
        counts = self._outcomes
        passed = "".join(f"{counts[name]} {name}, " for name in checks if name in counts)
        return [
            f"{self._total} item(s): {passed}{counts['no_answer']} with no answer, "
            f"{counts['cut_off']} cut off by the token limit, {self._errors.total()} error(s)",
            *(f"{count} answered by {model}" for model, count in self._models.most_common(5)),
            *(f"{count} failed: {error}" for error, count in self._errors.most_common(3)),
        ]


def _write(path: str, data: bytes) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    try:
        while data:
            data = data[os.write(file, data) :]
    finally:
        os.close(file)
