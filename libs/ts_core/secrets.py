"""Take secrets out of whatever a pack writes, in the spellings that programs commonly give them."""

import base64
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from urllib.parse import quote_from_bytes, quote_plus

SHORTEST_SECRET = 8
"""A shorter value is a dummy such as `none`, and blanking it would damage ordinary text."""
BLANK = b"[secret]"


def spellings(secret: str) -> Iterator[bytes]:
    raw = os.fsencode(secret)
    yield from (raw, raw.lower(), repr(raw)[2:-1].encode())
    yield from (quote_from_bytes(raw).encode(), quote_plus(raw).encode())
    for escaped in _in_json(secret):
        yield os.fsencode(escaped)
        yield from map(os.fsencode, _in_json(escaped))
    # Inside a longer base64 text, such as a Basic header, the value has one of three alignments.
    for shift in range(3):
        yield base64.b64encode(bytes(shift) + raw)[-(-8 * shift // 6) : 8 * (shift + len(raw)) // 6]


def _in_json(text: str) -> Iterator[str]:
    for ascii_only in (True, False):
        plain = json.dumps(text, ensure_ascii=ascii_only)[1:-1]
        yield plain
        yield plain.replace("/", "\\/")  # PHP
        yield re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", plain)  # Go
        yield re.sub("[<>&+'`]", lambda found: f"\\u{ord(found[0]):04X}", plain)  # .NET


class Blanker:
    def __init__(self, replacements: Mapping[bytes, bytes]) -> None:
        self._replacements = replacements
        self._longest_first = sorted(replacements, key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._longest_first)))

    @classmethod
    def of(cls, secrets: Mapping[str, str]) -> "Blanker":
        values = [value for secret in secrets.values() if len(value := secret.strip()) >= SHORTEST_SECRET]
        return cls({spelling: BLANK for value in values for spelling in spellings(value)})

    def and_places(self, run: Path) -> "Blanker":
        """For logs, where a traceback from the machine's own Python would name the operator's folders."""
        places = {"~": Path(os.path.expanduser("~")), "RUN": run.resolve()}
        if sys.prefix != sys.base_prefix:
            places["VENV"] = Path(sys.prefix)
        names = {
            os.fsencode(f"{place}/"): f"{word}/".encode()
            for word, place in places.items()
            # A folder at the top, such as /run or /tmp, names nobody and is common in other text.
            if place.is_absolute() and (len(place.parts) > 2 or place == Path("/root"))
        }
        return Blanker({**self._replacements, **names})

    def blank(self, data: bytes) -> bytes:
        if not any(spelling in data for spelling in self._longest_first):
            return data
        return self._pattern.sub(lambda found: self._replacements[found[0]], data)

    def text(self, text: str) -> str:
        return self.blank(text.encode(errors="surrogateescape")).decode(errors="surrogateescape")

    def split(self, data: bytes) -> tuple[bytes, bytes]:
        """For a stream: the blanked bytes that are safe to write, and an end that may begin a secret."""
        cut = min((_start_of_prefix(data, spelling) for spelling in self._longest_first), default=len(data))
        if cut < len(data):
            cut = next((m.start() for m in self._pattern.finditer(data) if m.start() < cut < m.end()), cut)
        return self.blank(data[:cut]), data[cut:]


def as_ending(held: bytes) -> bytes:
    """What to write for the end that `split` held back, if the stream stops there."""
    return held if len(held) < SHORTEST_SECRET else BLANK


def _start_of_prefix(data: bytes, spelling: bytes) -> int:
    at = data.find(spelling[0], max(0, len(data) - len(spelling) + 1))
    while at >= 0 and not spelling.startswith(data[at:]):
        at = data.find(spelling[0], at + 1)
    return len(data) if at < 0 else at
