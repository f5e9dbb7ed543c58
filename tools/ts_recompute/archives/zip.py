"""A zip file. Its directory is judged whole before any entry is expanded."""

from __future__ import annotations

import hashlib
import stat
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from ..files import BLOCK
from .entries import Entries, refuse_if

ENCRYPTED, UTF_8, UNICODE_PATH = 0x41, 0x800, 0x7075
DEFERRED, IN_ZIP64 = 0x8, 0xFFFFFFFF


@contextmanager
def unzipping() -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError) as error:
        raise ValueError(f"the zip is damaged: {error}") from None


class ZipMember:
    def __init__(self, archive: ZipFile, info: ZipInfo) -> None:
        self.archive, self.info, self.size = archive, info, info.file_size

    def blocks(self) -> Iterator[bytes]:
        left, info = self.size, copy(self.info)
        info.file_size += 1  # zipfile stops there, and would not see that more follows
        with unzipping(), self.archive.open(info) as file:
            self.check_local_header()
            while block := file.read(BLOCK):
                left -= len(block)
                yield block
        refuse_if(left, "it does not have the size that the zip declares")

    def check_local_header(self) -> None:
        """zipfile compares only the name."""
        info, file = self.info, self.archive.fp
        assert file
        file.seek(info.header_offset + 6)
        flags, method, *numbers = struct.unpack("<HH4xLLL", file.read(20))
        due = info.CRC, info.compress_size, info.file_size
        differs = any(number not in (own, IN_ZIP64) for number, own in zip(numbers, due))
        refuse_if(
            method != info.compress_type or (differs and not flags & DEFERRED), "its two headers differ"
        )

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for block in self.blocks():
            digest.update(block)
        return digest.hexdigest()


def list_zip(path: str) -> Entries:
    with unzipping():
        entries, archive = Entries(path), ZipFile(path)
    entries.allow_expansion_to(sum(info.file_size for info in archive.infolist()))
    compressed = sum(info.compress_size for info in archive.infolist())
    refuse_if(compressed > entries.archive_size, "its entries overlap")
    for info in archive.infolist():
        raw_name = info.orig_filename.encode("utf-8" if info.flag_bits & UTF_8 else "cp437")
        with_slashes = raw_name.replace(b"\\", b"/")
        by_name = stat.S_IFDIR if with_slashes.endswith(b"/") else stat.S_IFREG
        kind = stat.S_IFMT(info.external_attr >> 16) or by_name
        name = entries.add(with_slashes, info.file_size, kind == stat.S_IFREG, kind == stat.S_IFDIR)
        readable = not info.flag_bits & ENCRYPTED and info.compress_type in (ZIP_STORED, ZIP_DEFLATED)
        refuse_if(not readable, f"the entry {name} is encrypted, or neither stored nor deflated")
        refuse_if(set(unicode_paths(info.extra)) - {raw_name}, f"the entry {name} has a second name")
        if kind == stat.S_IFREG:
            entries.members[name] = ZipMember(archive, info)
    return entries


def unicode_paths(extra: bytes) -> Iterator[bytes]:
    start = 0
    while start + 4 <= len(extra):
        tag, size = struct.unpack_from("<HH", extra, start)
        if tag == UNICODE_PATH:
            yield extra[start + 9 : start + 4 + size]  # after a version and a CRC
        start += 4 + size
