"""A container's standard streams, as Docker and Kubernetes carry them over one socket.

Their client libraries open the socket. From then on only the event loop touches it, since a TLS socket
cannot be read and written from two threads.
"""

import asyncio
import socket
import ssl
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress

STDOUT = 1
MAX_UNSENT = 1 << 30
WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Attachment(ABC):
    def __init__(self, connection: socket.socket, release: Callable[[], object]) -> None:
        """`release` has the library close the socket."""
        connection.setblocking(False)
        self._socket, self._release = connection, release
        self._descriptor = connection.fileno()
        self._loop = asyncio.get_running_loop()
        self._received, self._unsent = bytearray(), bytearray()
        self._readable, self._drained = asyncio.Event(), asyncio.Event()
        self._drained.set()
        self._closed = False

    @abstractmethod
    async def receive(self) -> tuple[int, bytes]:
        """The next piece of a stream, with its number. At the end, raises OSError."""

    @abstractmethod
    def send(self, data: bytes) -> None:
        """Queue bytes for standard input. A failure shows in `receive`."""

    async def drain(self) -> None:
        await self._drained.wait()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._loop.remove_reader(self._descriptor)
        self._loop.remove_writer(self._descriptor)
        self._readable.set()
        self._drained.set()
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._release()

    async def _read(self, size: int) -> bytes:
        while len(self._received) < size:
            if self._closed:
                raise ConnectionError("the connection closed")
            try:
                data = self._socket.recv(256 << 10)
            except WOULD_BLOCK:
                self._readable.clear()
                self._loop.add_reader(self._descriptor, self._wake)
                await self._readable.wait()
                continue
            if not data:
                raise ConnectionError("the connection closed")
            self._received += data
            await asyncio.sleep(0)  # one busy pack must not starve the others
        data = bytes(self._received[:size])
        del self._received[:size]
        return data

    def _wake(self) -> None:
        self._loop.remove_reader(self._descriptor)
        self._readable.set()

    def _write(self, data: bytes) -> None:
        if self._closed:
            return
        self._unsent += data
        if len(self._unsent) > MAX_UNSENT:
            self.close()
        elif self._drained.is_set():
            self._flush()

    def _flush(self) -> None:
        try:
            while self._unsent:
                del self._unsent[: self._socket.send(self._unsent)]
        except WOULD_BLOCK:
            self._drained.clear()
            self._loop.add_writer(self._descriptor, self._flush)
            return
        except OSError:
            self._unsent.clear()
        if not self._drained.is_set():
            self._loop.remove_writer(self._descriptor)
            self._drained.set()


class DockerAttachment(Attachment):
    """Output has a header of eight bytes before each piece. Input is bare."""

    async def receive(self) -> tuple[int, bytes]:
        stream, size = struct.unpack("!B3xI", await self._read(8))
        return stream, await self._read(size)

    def send(self, data: bytes) -> None:
        self._write(data)


class WebSocketAttachment(Attachment):
    """Each WebSocket message (RFC 6455, section 5) starts with the number of its stream."""

    CONTINUATION, BINARY, CLOSE, PING, PONG = 0, 2, 8, 9, 10
    _stream = STDOUT

    async def receive(self) -> tuple[int, bytes]:
        while True:
            first, size = await self._read(2)
            if size >= 126:
                size = int.from_bytes(await self._read(2 if size == 126 else 8))
            opcode, payload = first & 15, await self._read(size)
            if opcode == self.BINARY and payload:
                self._stream = payload[0]
                return self._stream, payload[1:]
            if opcode == self.CONTINUATION:
                return self._stream, payload
            if opcode == self.PING:
                self._message(self.PONG, payload)
            elif opcode == self.CLOSE:
                raise ConnectionError("the connection closed")

    def send(self, data: bytes) -> None:
        self._message(self.BINARY, b"\0" + data)

    def _message(self, opcode: int, payload: bytes) -> None:
        from websocket import ABNF

        self._write(ABNF.create_frame(payload, opcode).format())
