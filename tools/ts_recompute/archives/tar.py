"""A tar.gz file. It can only be read from its start, so one pass judges it, hashes every file, and notes how
to get back to those that the check parses.
"""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Iterator
from copy import copy

from ..bundle import PARSED_FILES
from ..files import BLOCK
from .entries import Entries, refuse_if

GZIP, CHUNK, HEADER = 16 + zlib.MAX_WBITS, 1 << 15, 512
MAX_EXTENDED_BYTES, MAX_RECORDS, MAX_EXTENDED_HEADERS = 1 << 20, 99, 3
KEPT_BYTES = 1 << 16
"""A file of this size takes no more memory than the state that would lead back to it."""


class Gunzip:
    """The uncompressed stream. A bookmark goes on from the same place, without reading what came before."""

    def __init__(self, path: str) -> None:
        self.file = open(path, "rb")  # noqa: SIM115 (bookmarks share it for as long as they live)
        self.inflater, self.input, self.consumed, self.position = zlib.decompressobj(GZIP), b"", 0, 0

    def bookmark(self) -> Gunzip:
        twin = copy(self)
        twin.inflater = self.inflater.copy()
        return twin

    def more_input(self) -> bytes:
        if not self.input:
            self.file.seek(self.consumed)
            self.input = self.file.read(CHUNK)
            self.consumed += len(self.input)
        return self.input

    def some(self, most: int) -> bytes:
        """At least one byte, unless the stream has ended."""
        while True:
            if self.inflater.eof:
                if not self.more_input():
                    return b""
                if self.input.startswith(b"\0"):
                    self.input = self.input.lstrip(b"\0")
                    continue
                self.inflater = zlib.decompressobj(GZIP)
            given = self.more_input()
            try:
                block = self.inflater.decompress(given, most)
            except zlib.error as error:
                raise ValueError(f"the gzip stream is damaged: {error}") from None
            self.input = self.inflater.unused_data if self.inflater.eof else self.inflater.unconsumed_tail
            self.position += len(block)
            if block:
                return block
            refuse_if(not given and not self.inflater.eof, "the gzip stream is cut short")

    def blocks(self, size: int) -> Iterator[bytes]:
        while size:
            refuse_if(not (block := self.some(min(size, BLOCK))), "the tar is cut short")
            size -= len(block)
            yield block

    def read(self, size: int) -> bytes:
        return b"".join(self.blocks(size))


class TarMember:
    def __init__(self, stream: Gunzip, size: int, parsed: bool) -> None:
        self.size, self.kept, digest = size, [], hashlib.sha256()
        self.start = stream.bookmark() if parsed and size > KEPT_BYTES else None
        for block in stream.blocks(size):
            digest.update(block)
            if parsed and not self.start:
                self.kept.append(block)
        self.digest = digest.hexdigest()

    def blocks(self) -> Iterator[bytes]:
        return self.start.bookmark().blocks(self.size) if self.start else iter(self.kept)

    def sha256(self) -> str:
        return self.digest


def list_tar(path: str) -> Entries:
    entries, stream = Entries(path), Gunzip(path)
    while header := read_header(stream, entries):
        kind, raw_name, size = header
        is_folder = kind == b"5" or (kind == b"\0" and raw_name.endswith(b"/"))
        name = entries.add(raw_name, size, kind in b"0\0" and not is_folder, is_folder)
        if not is_folder:
            entries.members[name] = TarMember(stream, size, name.rpartition("/")[2] in PARSED_FILES)
            stream.read(-size % HEADER)
    while block := stream.some(BLOCK):
        refuse_if(block.count(0) < len(block), "something follows the end of the tar")
        entries.allow_expansion_to(stream.position)
    return entries


def read_header(stream: Gunzip, entries: Entries) -> tuple[bytes, bytes, int] | None:
    """The next entry's type, name and size, as its extended headers leave them. None at the end."""
    extended: dict[bytes, bytes] = {}
    for before in range(MAX_EXTENDED_HEADERS + 1):
        if (block := stream.read(HEADER)) == bytes(HEADER) and not before:
            return None
        checksum = sum(block) - sum(block[148:156]) + 8 * ord(" ")
        refuse_if(number(block[148:156]) != checksum, "a tar header is damaged")
        kind, name, size = block[156:157], text(block[:100]), number(block[124:136])
        if kind not in b"Lxg":
            if block[257:263] == b"ustar\0" and (prefix := text(block[345:500])):
                name = prefix + b"/" + name
            size = int(extended.get(b"size", size))
            entries.allow_expansion_to(stream.position + size)
            return kind, extended.get(b"path", name), size
        refuse_if(size > MAX_EXTENDED_BYTES, "an extended header is larger than 1 MiB")
        entries.allow_expansion_to(stream.position + size)
        content = stream.read(size + -size % HEADER)[:size]
        fields = {b"path": text(content)} if kind == b"L" else posix_fields(content)
        refuse_if(fields and (extended or kind == b"g"), "extended headers give a name or a size ambiguously")
        extended |= fields
    raise ValueError(f"an entry has more than {MAX_EXTENDED_HEADERS} extended headers")


def posix_fields(content: bytes) -> dict[bytes, bytes]:
    """`path` and `size`, from records of the form "LENGTH KEY=VALUE" and a line feed."""
    fields: dict[bytes, bytes] = {}
    start = 0
    for _ in range(MAX_RECORDS + 1):
        if start == len(content):
            return fields
        digits = content[start : start + 20].partition(b" ")[0]
        end = start + int(digits) if digits.isdigit() else start
        key, equals, value = content[start + len(digits) + 1 : end].partition(b"=")
        is_whole = equals and end <= len(content) and value.endswith(b"\n")
        refuse_if(not is_whole, "an extended header is damaged")
        refuse_if(key.startswith(b"GNU.sparse."), "an entry is a sparse file")
        refuse_if(key == b"size" and not (len(value) < 22 and value[:-1].isdigit()), "a size is no number")
        if key in (b"path", b"size"):
            fields[key] = value[:-1]
        start = end
    raise ValueError(f"an extended header has more than {MAX_RECORDS} records")


def text(field: bytes) -> bytes:
    return field.partition(b"\0")[0]


def number(field: bytes) -> int:
    if field[0] == 0x80:  # GNU's form for large numbers
        return int.from_bytes(field[1:], "big")
    digits = text(field).strip()
    refuse_if(digits.strip(b"01234567"), "a tar header is damaged")
    return int(digits or b"0", 8)
