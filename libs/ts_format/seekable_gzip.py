"""A gzip file that can be read in any order. `gzip.GzipFile` starts again for each step backwards."""

import io
from functools import lru_cache

BLOCK = 64 << 10
CACHED_BLOCKS = 64


class SeekableGzip(io.BufferedIOBase):
    """Inflates each part once, and keeps it in memory in small blocks, each compressed by itself.

    That takes about as much memory as the file's own size, and writes nothing to disk.
    """

    def __init__(self, path: str) -> None:
        import gzip

        import zstandard

        self._packed = gzip.open(path)  # noqa: SIM115
        self._compress = zstandard.ZstdCompressor(level=1).compress
        self._decompress = zstandard.ZstdDecompressor().decompress
        self._kept: list[bytes] = []
        self._block = lru_cache(CACHED_BLOCKS)(self._inflated)
        self._position = 0

    def close(self) -> None:
        self._packed.close()
        super().close()

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        assert whence == io.SEEK_SET
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        assert size is not None and size >= 0
        parts = []
        while size:
            number, start = divmod(self._position, BLOCK)
            if not (part := self._block(number)[start : start + size]):
                break
            parts.append(part)
            self._position += len(part)
            size -= len(part)
        return b"".join(parts)

    def _inflated(self, number: int) -> bytes:
        if number < len(self._kept):
            return self._decompress(self._kept[number])
        block = b""
        while number >= len(self._kept) and (block := self._packed.read(BLOCK)):
            # The copy gives back the room that the compressor took for the worst case.
            self._kept.append(bytes(memoryview(self._compress(block))))
        return block
