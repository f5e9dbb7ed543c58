"""What the readers of logs share: labels from metadata, numbers, and names that are safe to record."""

import json
import math
import re
from typing import Any
from unicodedata import normalize

from ts_core.problems import suggestion
from ts_import.cells import NumberColumn
from ts_import.collector import id_prefix
from ts_import.keys import Keys
from ts_import.observations import Labels, Said
from ts_import.source_file import Unusable
from ts_tables.table import look_up

MAX_UNRUN_SAMPLES = 1_000_000


class Labeller:
    """Reads the id, strata and cluster that the user asked for from one log's metadata."""

    def __init__(self, keys: Keys, task: str | None = None) -> None:
        self.keys, self.prefix = keys, id_prefix(task) if task else ""
        self.wanted = keys.labels()
        self.unseen = set(self.wanted)
        self.offered: set[str] = set()

    def default_id(self, own_id: str | int) -> str:
        text = str(own_id)
        return self.prefix + text if text.isdigit() else text

    def label(self, own_id: str | int, metadata: dict[str, Any]) -> Labels:
        if own_id == "":
            raise Unusable("a sample has an empty id")
        if not self.wanted:
            return Labels(self.default_id(own_id))
        if self.prefix:
            # So that --id id gives the bare number back.
            metadata = {"id": own_id, **metadata}
        found = {key: text for key in self.wanted if (text := text_of(metadata, key))}
        self.unseen -= found.keys()
        if self.unseen:
            self.offered |= metadata.keys()
        keys = self.keys
        for key in (keys.id, keys.cluster):
            if key is not None and key not in found:
                raise Unusable(
                    f"the sample {own_id!r} has no {key!r}{suggestion(key, metadata.keys() - {key})}"
                )
        return Labels(
            self.default_id(own_id) if keys.id is None else found[keys.id],
            {name: found[key] for name, key in keys.strata.items() if key in found},
            None if keys.cluster is None else found[keys.cluster],
        )

    def refuse_unseen(self) -> None:
        """A slip in a key must not quietly give rows without that stratum."""
        for key in sorted(self.unseen):
            raise Unusable(f"no sample has a value for {key!r}{suggestion(key, self.offered - {key})}")


def text_of(metadata: dict[str, Any], key: str) -> str:
    value = look_up(metadata, key)
    if isinstance(value, dict | list):
        inside = f"; try {key}.{next(iter(value))}" if isinstance(value, dict) and value else ""
        raise Unusable(f"{key!r} holds several values, so it cannot label an item{inside}")
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None or value != value else normalize("NFC", str(value).strip())


def said(**parts: object) -> Said:
    """Half of a pair of escapes, as when a reply was cut inside an emoji, becomes a question mark."""
    texts = {part: as_text(value) for part, value in parts.items()}
    return {part: text.encode(errors="replace").decode() for part, text in texts.items() if text}


def as_text(value: object) -> str:
    """Messages are set out under their roles, a picture or the like is only named, and the rest is JSON."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and value and all(isinstance(part, dict) for part in value):
        if all("role" in part for part in value):
            return "\n\n".join(f"{part['role']}: {as_text(part.get('content'))}" for part in value)
        if all("type" in part and "function" not in part for part in value):
            return "\n".join(str(part.get("text", f"[{part['type']}]")) for part in value)
    return json.dumps(value, ensure_ascii=False)


def finite(value: float | str | None) -> float | None:
    """A log that someone has edited may have text, such as n/a, where its tool writes a number."""
    if type(value) is float:
        return value if math.isfinite(value) else None
    if isinstance(value, str):
        return NumberColumn(lambda _: ".").read([value.strip()])[0]
    return None if value is None else float(value)


def agree(ours: float | None, reported: object) -> bool:
    if ours is None or not isinstance(reported, int | float):
        return False
    return math.isclose(ours, reported, rel_tol=1e-6, abs_tol=1e-9)


def model_name(name: str) -> str:
    """Without what a URL, a command or a local path would give away."""
    name = normalize("NFC", name.strip())
    if url := re.search(r"(?:https?|wss?)://(?:[^/?#]*@)?([^/?#]*)", name):
        return url[1]
    if command := re.match(r"(exec|python|ruby|golang):\s*(\S+)", name):
        return f"{command[1]}:{command[2].rpartition('/')[2]}"
    if re.search(r"^[/~.]|//|\\", name):
        return re.split(r"[/\\]", name.rstrip("/\\"))[-1]
    return name
