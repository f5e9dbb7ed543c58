"""Take secrets out of what a pack writes, in the spellings that programs commonly give them.

ts-run blanks everything on its way to the disk. qa blanks a reply before that, so as not to score it.
"""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote_from_bytes, quote_plus

PLACEHOLDER = re.compile(
    r"any|anything|apikey|blank|dummy|empty|fake|ignored|key|lmstudio|local|na|no|none|notneeded|null|ollama"
    r"|placeholder|test|token|unused|vllm|whatever|(sk)?(?:(.)\2*)?"
)
REFERENCE = re.compile(r"\$\{([^{}]*)\}")
"""`${NAME}` in a header or a URL, which stands for a secret's value. ts-validate checks the name."""
SHORTEST_SECRET, SHORTEST_NUMBER = 6, 12
TELLING_PREFIX = 8
BLANK = b"[secret]"


def is_placeholder(value: str) -> bool:
    """Whether this only says "no key", as local servers are given. It is no secret, and is never blanked."""
    return bool(PLACEHOLDER.fullmatch(re.sub(r"[\s_./-]", "", value.lower())))


def is_too_short(value: str) -> bool:
    """Whether this would turn up by chance in ordinary text, or among the digits of a measurement."""
    return len(value) < (SHORTEST_NUMBER if re.fullmatch(r"[\d.]+", value) else SHORTEST_SECRET)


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
    def of(cls, secrets: Iterable[str]) -> "Blanker":
        values = [secret.strip() for secret in secrets if not is_placeholder(secret)]
        return cls({spelling: BLANK for value in values for spelling in spellings(value)})

    def also(self, replacements: Mapping[bytes, bytes]) -> "Blanker":
        return Blanker({**self._replacements, **replacements})

    def finds(self, data: bytes) -> bool:
        return any(map(data.__contains__, self._longest_first))

    def blank(self, data: bytes) -> bytes:
        if not self.finds(data):
            return data
        return self._pattern.sub(lambda found: self._replacements[found[0]], data)

    def text(self, text: str) -> str:
        return self.blank(text.encode(errors="surrogateescape")).decode(errors="surrogateescape")

    def split(self, data: bytes) -> tuple[bytes, bytes]:
        """For a stream: the blanked bytes that are safe to write, and an end that may begin a secret."""
        if not self._replacements:
            return data, b""
        cut = min(_start_of_prefix(data, spelling) for spelling in self._longest_first)
        if cut < len(data):
            cut = next((m.start() for m in self._pattern.finditer(data) if m.start() < cut < m.end()), cut)
        return self.blank(data[:cut]), data[cut:]

    def as_ending(self, held: bytes) -> bytes:
        """What to write for the end that `split` held back, if the stream stops there."""
        return self.blank(held) if len(held) < TELLING_PREFIX else BLANK


def _start_of_prefix(data: bytes, spelling: bytes) -> int:
    at = data.find(spelling[0], max(0, len(data) - len(spelling) + 1))
    while at >= 0 and not spelling.startswith(data[at:]):
        at = data.find(spelling[0], at + 1)
    return len(data) if at < 0 else at
