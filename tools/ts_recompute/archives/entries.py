"""The rules that both kinds of archive share: which entries are refused, and which are the bundle."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Iterator
from typing import IO, Any, Protocol

from ..bundle import MANIFEST, parse

MAX_ENTRIES, MAX_NAME_BYTES = 1_000_000, 4096
MAX_EXPANSION, FREE_BYTES = 200, 256 << 20


class Member(Protocol):
    """A plain file in an archive."""

    size: int

    def blocks(self) -> Iterator[bytes]: ...
    def sha256(self) -> str: ...


def refuse_if(condition: object, message: str) -> None:
    if condition:
        raise ValueError(message)


class Entries:
    """An archive's entries, each judged as it is met. A folder has no member."""

    def __init__(self, path: str) -> None:
        self.members: dict[str, Member | None] = {}
        self.archive_size = os.path.getsize(path)

    def allow_expansion_to(self, size: int) -> None:
        too_large = size > MAX_EXPANSION * self.archive_size + FREE_BYTES
        refuse_if(too_large, f"the archive expands to more than {MAX_EXPANSION} times its size")

    def add(self, raw_name: bytes, size: int, is_file: bool, is_folder: bool) -> str:
        """Returns the name as it is used."""
        refuse_if(len(self.members) >= MAX_ENTRIES, f"the archive has more than {MAX_ENTRIES:,} entries")
        refuse_if(len(raw_name) > MAX_NAME_BYTES, f"an entry's name has more than {MAX_NAME_BYTES:,} bytes")
        given = raw_name.decode()
        parts = [part for part in given.split("/") if part not in ("", ".")]
        name = "/".join(parts)
        escapes = ".." in parts or re.search(r"^([A-Za-z]:)?/|[\\\0]", given)
        refuse_if(escapes, f"the entry {given} escapes from the archive")
        refuse_if(name in self.members, f"the entry {given} is repeated")
        is_plain = (is_file and given.rpartition("/")[2] not in ("", ".")) or (is_folder and not size)
        refuse_if(not is_plain, f"the entry {given} is not a plain file")
        self.members[name] = None
        return name

    def files(self) -> dict[str, Member]:
        ordered = sorted(self.members, key=lambda name: name.replace("/", "\0"))
        for name, following in zip(ordered, ordered[1:]):
            is_above = following.startswith(name + "/")
            refuse_if(self.members[name] and is_above, f"the entry {name} is both a file and a folder")
        return {name: member for name, member in self.members.items() if member}


class Archive:
    """The files of the one bundle that it holds."""

    def __init__(self, entries: Entries) -> None:
        files = entries.files()
        manifests = [name for name in files if name.rpartition("/")[2] == MANIFEST]
        refuse_if(not manifests, f"the archive has no {MANIFEST}")
        root = min(manifests, key=lambda name: name.count("/")).removesuffix(MANIFEST)
        self.members = {name.removeprefix(root): files[name] for name in files if name.startswith(root)}
        attestations = {f"{root[:-1]}.manifest.{ending}" for ending in ("sig", "sig.tsr", "tsr")}
        for name in sorted(files.keys() - attestations):
            belongs = name.startswith(root) or is_from_macos(name)
            refuse_if(not belongs, f"{name} lies outside the bundle")
        if added := set(filter(is_from_macos, self.members)):
            for name in added - {entry["path"] for entry in parse(self.open(MANIFEST).read())["files"]}:
                del self.members[name]

    def names(self) -> Iterable[str]:
        return self.members

    def exists(self, name: str) -> bool:
        return name in self.members

    def open(self, name: str) -> IO[bytes]:
        return io.BufferedReader(Stream(self.members[name].blocks()))

    def size(self, name: str) -> int:
        return self.members[name].size

    def sha256(self, name: str) -> str:
        return self.members[name].sha256()


def is_from_macos(name: str) -> bool:
    return name.rpartition("/")[2].startswith("._")


class Stream(io.RawIOBase):
    """Blocks, as a file."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self.blocks, self.rest = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self.rest = self.rest or memoryview(next(self.blocks, b""))
        part, self.rest = self.rest[: len(buffer)], self.rest[len(buffer) :]
        buffer[: len(part)] = part
        return len(part)
