"""A keeper may run in the pack's own image, so ts-run must survive whatever it sends."""

import asyncio
import itertools
import os
import random
import socket
import struct
from contextlib import suppress

import pytest

from ts_run.runtimes import follow
from ts_run.runtimes.keeper import frames
from ts_run.runtimes.keeper.attachments import DockerAttachment, WebSocketAttachment
from ts_run.runtimes.keeper.link import Link, Lost

ROUNDS = int(os.environ.get("TS_FUZZ_ROUNDS", "200"))


class Echo:
    """A watcher whose gate sends back what it gets."""

    def __init__(self):
        self.tasks, self.changes = [], []

    def output(self, change):
        self.changes.append(change)

    def connect(self, connection):
        async def echo():
            with suppress(OSError):
                while data := await connection.receive():
                    await connection.send(data)
            connection.close()

        self.tasks.append(asyncio.create_task(echo()))


def as_docker_sends(data, chance):
    cuts = sorted({0, len(data), *(chance.randint(0, len(data)) for _ in range(5))})
    return b"".join(struct.pack("!B3xI", 1, b - a) + data[a:b] for a, b in itertools.pairwise(cuts))


async def hear(data, chance):
    """Why the link ended, and the watcher, after a keeper has sent these bytes and hung up."""
    ours, theirs = socket.socketpair()
    link, watcher = Link(DockerAttachment(ours, ours.close)), Echo()
    beginning = asyncio.create_task(link.begin(watcher))
    await asyncio.sleep(0)
    with theirs, suppress(OSError):
        theirs.setblocking(False)
        await asyncio.get_running_loop().sock_sendall(theirs, as_docker_sends(data, chance))
        theirs.shutdown(socket.SHUT_WR)
        await asyncio.wait([link.lost], timeout=30)
    reason = await link.lost
    link.close()
    with suppress(Lost):
        await beginning
    await asyncio.wait_for(asyncio.gather(*watcher.tasks), 30)
    return reason, watcher


def some_frame(chance):
    payloads = [
        b"",
        b"null",
        b"\xff{",
        b"[" * 5000,
        b"../a\0b",
        b"\xff" * 9,
        chance.randbytes(20),
        b"x" * 100_000,
    ]
    frame = frames.frame(chance.randint(0, frames.BEAT), chance.randint(0, 4), chance.choice(payloads))
    return frame if chance.random() < 0.97 else frame[: chance.randint(0, len(frame))]


def test_no_run_of_frames_raises_or_hangs():
    reasons, kinds = set(), set()
    for seed in range(ROUNDS):
        chance = random.Random(seed)
        data = b"".join(some_frame(chance) for _ in range(chance.randint(1, 40)))
        reason, watcher = asyncio.run(hear(data, chance))
        kinds |= {change.kind for change in watcher.changes}
        reasons.add(reason)
    assert kinds == {follow.START, follow.APPEND, follow.REMOVE, follow.REFUSE}
    assert {"the connection closed", "it broke the protocol: not a frame"} <= reasons


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (frames.HEADER.pack(frames.FILE, 0, 1 << 31), "not a frame"),
        (frames.frame(frames.OPEN, 1) * 2, "opened twice"),
        (frames.frame(frames.OPEN, 1) + frames.frame(frames.DATA, 1, bytes(frames.WINDOW)) * 4, "window"),
    ],
    ids=["a huge frame", "a number used twice", "no regard for credit"],
)
def test_a_keeper_cannot_make_ts_run_hold_more_and_more(data, words):
    assert words in asyncio.run(hear(data, random.Random(0)))[0]


def test_a_websocket_message_may_come_in_pieces_with_a_ping_between():
    async def exchange():
        ours, theirs = socket.socketpair()
        attachment = WebSocketAttachment(ours, ours.close)
        with theirs:
            theirs.sendall(b"\x02\x03\x02ab" + b"\x89\x01?" + b"\x80\x7e\x01\x00" + b"c" * 256 + b"\x88\x00")
            pieces = [await attachment.receive(), await attachment.receive()]
            with pytest.raises(ConnectionError):
                await attachment.receive()
            attachment.close()
            return pieces, theirs.recv(100)

    pieces, pong = asyncio.run(exchange())
    assert pieces == [(2, b"ab"), (2, b"c" * 256)]
    assert (pong[:2], pong[2] ^ pong[6]) == (b"\x8a\x81", ord("?"))
