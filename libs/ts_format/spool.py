"""Archives that are inflated once, however often and in whatever order their files are read."""

import io
import os
from collections.abc import Iterator

from ts_verify import ts_verify

BLOCK = 1 << 20


class Spool:
    """A nameless temporary file, to which bytes are only added."""

    def __init__(self) -> None:
        self.size = 0
        self._file: io.FileIO | None = None

    def add(self, block: bytes) -> None:
        try:
            if not self._file:
                from tempfile import TemporaryFile

                self._file = TemporaryFile(buffering=0)  # noqa: SIM115
            while block:
                self.size += (written := self._file.write(block))
                block = block[written:]
        except OSError as error:
            message = f"cannot write a temporary file: {error.strerror}; set TMPDIR to a folder with room"
            raise ts_verify.NoAnswer(message) from None

    def read(self, position: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, position) if self._file else b""

    def __del__(self) -> None:
        if self._file:
            self._file.close()


class SpooledGzip(io.BufferedIOBase):
    """`gzip.GzipFile` starts again for each step backwards. This inflates no further than it is read."""

    def __init__(self, path: str) -> None:
        import gzip

        self._packed, self._kept = gzip.open(path), Spool()  # noqa: SIM115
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
        while self._kept.size < self._position + size and (block := self._packed.read(BLOCK)):
            self._kept.add(block)
        data = self._kept.read(self._position, size)
        self._position += len(data)
        return data


class SpooledZip(ts_verify.Zip):
    """For an audit, which reads every trace after hashing it, and the data several times."""

    def __init__(self, path: str) -> None:
        self._kept = Spool()
        self._starts: dict[int, int] = {}
        super().__init__(path)

    def content(self, size: int, place: int) -> Iterator[bytes]:
        if place not in self._starts:
            start = self._kept.size
            for block in super().content(size, place):
                self._kept.add(block)
            self._starts[place] = start
        for done in range(0, size, BLOCK):
            yield self._kept.read(self._starts[place] + done, min(BLOCK, size - done))
