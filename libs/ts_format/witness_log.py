"""The one reader of a witness's log: for the witness as it restarts, for ts-attest and for the audit."""

from collections.abc import Iterator
from typing import BinaryIO, NoReturn

import msgspec

from ts_core.problems import Problem, Refusal
from ts_format.records.witness import Answered, Asked, Closed, Failed, Line, Opened, Started

MAX_LINE_BYTES = 1 << 16


class LogReader:
    """Reads in flat memory. The counts are of the whole lines that have been read so far."""

    def __init__(self, file: BinaryIO, place: str) -> None:
        self._file, self._place = file, place
        self.lines = self.size = self.requests = 0
        self.closed = False
        self._records = self._decode()
        if not isinstance(first := next(self._records, None), Opened):
            self._refuse("does not begin as a witness's log does")
        self.opened = first

    def replies(self) -> Iterator[tuple[str, Answered]]:
        """Each reply, with the hash of its request."""
        waiting: dict[int, str] = {}
        for record in self._records:
            if type(record) is Asked:
                waiting[self.lines] = record.request
                self.requests += 1
            elif type(record) is Answered or type(record) is Failed:
                if (request := waiting.pop(record.line, None)) is None:
                    self._refuse(f"answers line {record.line}, where no request is waiting")
                if type(record) is Answered:
                    yield request, record
            elif type(record) is Started:
                waiting.clear()
            elif type(record) is Closed:
                self.closed = True
                if self._file.read(1):
                    self._refuse("goes on after it was closed")
            else:
                self._refuse("is opened twice")

    def read_to_end(self) -> None:
        for _ in self.replies():
            pass

    def _decode(self) -> Iterator[Line]:
        """Half a line at the end was never acted on, and is passed over."""
        decode = msgspec.json.Decoder(Line).decode
        while (line := self._file.readline(MAX_LINE_BYTES)).endswith(b"\n"):
            self.lines += 1
            self.size += len(line)
            try:
                yield decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                self._refuse(f"is not a line of a witness's log: {error}")
        if len(line) == MAX_LINE_BYTES:
            self.lines += 1
            self._refuse(f"is longer than the limit of {MAX_LINE_BYTES:,} bytes")

    def _refuse(self, message: str) -> NoReturn:
        raise Refusal(Problem("bad_witness_log", message, self._place, self.lines or None))
