"""The members of a zip file. `zipfile` itself reads Zstandard only from Python 3.14."""

import os
import struct
import zipfile
import zlib
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from ts_import.jsonfile import MAX_SAMPLE_BYTES
from ts_import.source_file import Unusable

MAX_EXPANSION = 1000
"""All members together may be this many times the file's size, beyond the size of one sample."""
ZSTANDARD = 93
LOCAL_HEADER = struct.Struct("<26xHH")


@lru_cache(1)
def members_of(path: Path) -> dict[str, zipfile.ZipInfo]:
    """Remembered, since it is needed to recognise a log and again to read it."""
    try:
        with zipfile.ZipFile(path) as archive:
            # A member that was written again is appended, and the last one counts.
            return {member.filename: member for member in archive.infolist()}
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise Unusable("is a zip file that was cut off or damaged") from None


class Archive:
    def __init__(self, file: BinaryIO) -> None:
        import zstandard

        self._file = file
        self._zstandard = zstandard.ZstdDecompressor()
        self._faults = (zstandard.ZstdError, zlib.error, struct.error, OverflowError)
        self.members = members_of(Path(file.name))
        size = os.fstat(file.fileno()).st_size
        sizes = [member.file_size for member in self.members.values()]
        if max(sizes, default=0) > MAX_SAMPLE_BYTES:
            raise Unusable(f"has a member that expands past the limit of {MAX_SAMPLE_BYTES:,} bytes")
        if sum(sizes) > MAX_SAMPLE_BYTES + MAX_EXPANSION * size:
            raise Unusable(f"expands past the limit of {MAX_EXPANSION:,} times its size")
        if sum(member.compress_size for member in self.members.values()) > size or any(
            not 0 <= member.header_offset < size for member in self.members.values()
        ):
            raise Unusable("is a damaged zip file: its members do not fit in it")

    def read(self, name: str) -> bytes:
        member = self.members[name]
        try:
            self._file.seek(member.header_offset)
            self._file.seek(sum(LOCAL_HEADER.unpack(self._file.read(LOCAL_HEADER.size))), os.SEEK_CUR)
            data = self._expand(self._file.read(member.compress_size), member)
            if len(data) == member.file_size and zlib.crc32(data) == member.CRC:
                return data
        except self._faults:
            pass
        raise Unusable(f"the member {name} is damaged")

    def _expand(self, packed: bytes, member: zipfile.ZipInfo) -> bytes:
        """Stops just past the declared size, which was checked against the limits."""
        most = member.file_size + 1
        if member.compress_type == ZSTANDARD:
            return self._zstandard.stream_reader(packed, read_across_frames=True).read(most)
        if member.compress_type == zipfile.ZIP_DEFLATED:
            return zlib.decompressobj(-zlib.MAX_WBITS).decompress(packed, most)
        if member.compress_type == zipfile.ZIP_STORED:
            return packed
        raise Unusable(
            f"the member {member.filename} has the unknown compression method {member.compress_type}"
        )
