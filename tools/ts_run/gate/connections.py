"""Sockets as the `Connection`s of the runtimes' interface."""

import asyncio
import socket
from contextlib import suppress

CHUNK_BYTES = 128 << 10


class SocketConnection:
    """A connected socket, driven directly: a transport would cost more than a short exchange does."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._loop = asyncio.get_running_loop()
        self._wanted: asyncio.Future[bytes] | None = None
        """What `receive` last waited for. None while the loop is not watching the socket."""
        self._onward: socket.socket | None = None
        self.bytes_forwarded = 0
        connected.setblocking(False)
        with suppress(OSError):  # not every socket is TCP
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def forward_to(self, other: "SocketConnection") -> None:
        """While `receive` waits, what `other` takes at once goes straight there, and no task is woken."""
        self._onward = other._socket

    async def receive(self) -> bytes:
        """`sock_recv` would start and stop watching the socket for every message, at half the gate's cost."""
        if not self._wanted:
            with suppress(BlockingIOError):
                data = self._socket.recv(CHUNK_BYTES)
                if len(data) == CHUNK_BYTES:
                    # A socket that is always ready would otherwise keep the loop to itself.
                    await asyncio.sleep(0)
                return data
            self._loop.add_reader(self._socket.fileno(), self._read)
        self._wanted = self._loop.create_future()
        return await self._wanted

    def _read(self) -> None:
        if not self._wanted or self._wanted.done():
            self._stop_watching()
            return
        try:
            data = self._socket.recv(CHUNK_BYTES)
        except BlockingIOError:
            return
        except OSError as error:
            self._wanted.set_exception(error)
            return
        if data and self._onward:
            try:
                sent = self._onward.send(data)
            except OSError:  # it is full, or `send` will meet the fault again
                sent = 0
            self.bytes_forwarded += sent
            if not (data := data[sent:]):
                return
        self._wanted.set_result(data)

    def _stop_watching(self) -> None:
        if self._wanted:
            self._wanted = None
            self._loop.remove_reader(self._socket.fileno())

    async def send(self, data: bytes) -> None:
        await self._loop.sock_sendall(self._socket, data)

    def finish(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Call only when no task waits on this connection any more."""
        self._stop_watching()
        self._socket.close()


class TlsConnection:
    """A TLS connection to the user's proxy."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def receive(self) -> bytes:
        return await self._reader.read(CHUNK_BYTES)

    async def send(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    def finish(self) -> None:
        """TLS has no half-close."""
        self._writer.close()

    def close(self) -> None:
        self._writer.transport.abort()
