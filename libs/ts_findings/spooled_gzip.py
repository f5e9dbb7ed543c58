"""A gzip file for an audit, which reads every trace in an order unlike the archive's.

`SeekableGzip` would hold hundreds of megabytes for that, or inflate a whole segment for each trace.
"""

import gzip
import io
from tempfile import TemporaryFile

from ts_verify.ts_verify import NoAnswer

BLOCK = 1 << 20


class SpooledGzip(io.BufferedIOBase):
    """Keeps what it has inflated in a nameless temporary file. It inflates no further than it is read."""

    def __init__(self, path: str) -> None:
        self._packed, self._kept = gzip.open(path), TemporaryFile()  # noqa: SIM115
        self._size = self._position = 0

    def close(self) -> None:
        self._packed.close()
        self._kept.close()
        super().close()

    def tell(self) -> int:
        return self._position

    def seek(self, position: int, whence: int = io.SEEK_SET) -> int:
        assert whence == io.SEEK_SET
        self._position = position
        return position

    def read(self, size: int | None = -1) -> bytes:
        assert size is not None and size >= 0
        while self._size < self._position + size and (block := self._packed.read(BLOCK)):
            try:
                self._kept.seek(self._size)
                self._size += self._kept.write(block)
                self._kept.flush()
            except OSError as error:
                raise NoAnswer(f"cannot write a temporary file: {error.strerror}") from None
        self._kept.seek(self._position)
        data = self._kept.read(size)
        self._position += len(data)
        return data
