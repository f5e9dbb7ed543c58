"""The frames that ts-run and a keeper exchange over the keeper's standard input and output.

This file also runs in the keeper: standard library only, Python 3.8.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator

from ts_run.runtimes.follow import Change

HEADER = struct.Struct("!BII")  # kind, number, length
MAX_PAYLOAD = 1 << 20

WINDOW = 256 << 10
"""The bytes that one connection may have under way in each direction, so that a reader that stalls
holds up no other. CREDIT gives back what has been passed on.
"""

BEAT_SECONDS = 5

# Of a connection to the gate's port, which `number` names. Only the keeper sends OPEN.
OPEN, DATA, CREDIT, FINISH, CLOSE = range(5)
# A Change to a file; `number` is its kind.
FILE = 5
# ts-run calls a method of the keeper, one at a time. Both payloads are JSON.
CALL, RESULT = 6, 7
# The keeper is alive.
BEAT = 8


def frame(kind: int, number: int = 0, payload: bytes = b"") -> bytes:
    return HEADER.pack(kind, number, len(payload)) + payload


def credit(number: int, size: int) -> bytes:
    return frame(CREDIT, number, size.to_bytes(4, "big"))


def file_frame(change: Change) -> bytes:
    return frame(FILE, change.kind, os.fsencode(change.name) + b"\0" + change.data)


def file_change(number: int, payload: bytes) -> Change:
    name, _, data = payload.partition(b"\0")
    return Change(number, os.fsdecode(name), data)


class Splitter:
    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[tuple[int, int, bytes]]:
        """The kind, number and payload of each frame that these bytes complete."""
        self._buffer += data
        while len(self._buffer) >= HEADER.size:
            kind, number, length = HEADER.unpack_from(self._buffer)
            if kind > BEAT or length > MAX_PAYLOAD:
                raise ValueError("not a frame")
            if len(self._buffer) < (end := HEADER.size + length):
                return
            payload = bytes(self._buffer[HEADER.size : end])
            del self._buffer[:end]
            yield kind, number, payload
