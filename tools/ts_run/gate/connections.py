"""Sockets as `runtime.Connection`s."""

import asyncio
import socket
from contextlib import suppress

CHUNK_BYTES = 128 << 10


class SocketConnection:
    """A connected socket, driven directly: a transport would cost more than a short exchange does."""

    def __init__(self, connected: socket.socket) -> None:
        self._socket = connected
        self._loop = asyncio.get_running_loop()
        connected.setblocking(False)
        with suppress(OSError):  # not every socket is TCP
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    async def receive(self) -> bytes:
        data = await self._loop.sock_recv(self._socket, CHUNK_BYTES)
        if len(data) == CHUNK_BYTES:
            # A socket that is always ready would otherwise keep the loop to itself.
            await asyncio.sleep(0)
        return data

    async def send(self, data: bytes) -> None:
        await self._loop.sock_sendall(self._socket, data)

    def finish(self) -> None:
        self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        """Call only when no task waits on this connection any more."""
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
