"""The pack's files: what it means to report, then a trace and a row for each item."""

import json
import threading
from collections import Counter
from pathlib import Path

from common import Json, digest
from dataset import Item


def answered_before(resume_dir: str | None) -> set[str]:
    if not resume_dir or not (path := Path(resume_dir, "items.jsonl")).exists():
        return set()
    with path.open("rb") as lines:
        return {json.loads(line)["item_id"] for line in lines if line.strip()}


def encode(value: Json, errors: str) -> bytes:
    """`errors` says what becomes of half a surrogate pair, which a JSON reply can hold and UTF-8 cannot."""
    return json.dumps(value, ensure_ascii=False).encode(errors=errors) + b"\n"


class Output:
    """Shared by all threads."""

    def __init__(self, folder: Path, expected: list[Item]) -> None:
        with (folder / "expected.jsonl").open("wb") as file:
            file.writelines(encode(item.identity(), "strict") for item in expected)
        self._folder = folder
        self._rows = (folder / "items.jsonl").open("wb")
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._models: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()

    def write(self, row: Json, trace: Json, answered_by: str | None) -> None:
        # An id can be any text, so it cannot be a file's name.
        name = digest(row["item_id"])[:24]
        row["trace_ref"] = f"traces/{name[:2]}/{name}.json"
        path = self._folder / row["trace_ref"]
        trace_bytes, row_bytes = encode(trace, "backslashreplace"), encode(row, "replace")
        with self._lock:
            if self._rows.closed:
                return
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(trace_bytes)
            self._rows.write(row_bytes)
            self._rows.flush()
            self._counts.update(["rows", *(name for name, value in row["outcome"].items() if value)])
            self._models.update(filter(None, [answered_by]))
            self._errors.update(filter(None, [trace.get("error")]))

    def close(self) -> None:
        """After this no thread writes, so the process can end with requests in flight and tear no line."""
        with self._lock:
            self._rows.close()

    def summary(self) -> list[str]:
        counts = self._counts
        return [
            f"{counts['rows']} item(s): {counts['correct']} correct, {counts['no_answer']} with no answer, "
            f"{counts['cut_off']} cut off by the token limit, {self._errors.total()} error(s)",
            *(f"{count} answered by {model}" for model, count in self._models.most_common(5)),
            *(f"{count} failed: {error}" for error, count in self._errors.most_common(3)),
        ]
