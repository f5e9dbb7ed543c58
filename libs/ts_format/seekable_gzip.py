"""A gzip file that can be read in any order. `gzip.GzipFile` starts again for each step backwards."""

import io
import zlib
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zlib import _Decompress

SEGMENT = 256 << 10
"""No read inflates more than this in vain. Each segment's saved state takes 40 KB."""
CACHED_SEGMENTS = 1024
GZIP = 16 + zlib.MAX_WBITS


class SeekableGzip(io.BufferedIOBase):
    """Saves the inflater's state at the start of each segment, the first time that it gets there."""

    def __init__(self, path: str) -> None:
        self._file = io.FileIO(path)
        self._starts: list[tuple[int, _Decompress]] = [(0, zlib.decompressobj(GZIP))]
        self._segment = lru_cache(CACHED_SEGMENTS)(self._inflate)
        self._position = 0

    def close(self) -> None:
        self._file.close()
        super().close()

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        assert whence == io.SEEK_SET and position // SEGMENT < len(self._starts), "only to what was read"
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        assert size is not None and size >= 0
        parts = []
        while size:
            number, start = divmod(self._position, SEGMENT)
            if not (part := self._segment(number)[start : start + size]):
                break
            parts.append(part)
            self._position += len(part)
            size -= len(part)
        return b"".join(parts)

    def _inflate(self, number: int) -> bytes:
        offset, saved = self._starts[number]
        inflater, parts, room = saved.copy(), [], SEGMENT
        while room:
            self._file.seek(offset)
            packed = self._file.read(16 << 10)
            offset += len(packed)
            if inflater.eof:  # another member may follow, or padding
                if not packed:
                    break
                if not (packed := packed.lstrip(b"\0")):
                    continue
                inflater = zlib.decompressobj(GZIP)
            parts.append(inflater.decompress(packed, room))
            if not (packed or parts[-1] or inflater.eof):
                raise EOFError("it is cut short")
            room -= len(parts[-1])
            offset -= len(inflater.unused_data if inflater.eof else inflater.unconsumed_tail)
        if not room and number + 1 == len(self._starts):
            self._starts.append((offset, inflater))
        return b"".join(parts)
