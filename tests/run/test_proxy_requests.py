"""What the gate makes of a request is what the next reader will make of what it passes on."""

import asyncio
import random

import pytest

from ts_run.gate import proxy_requests
from ts_run.gate.proxy_requests import Malformed, Reader

POST = b"POST http://api.example/a HTTP/1.1\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
SOUND = [
    b"CONNECT api.example:443 HTTP/1.1\r\nHost: other.example\r\n\r\n",
    b"CONNECT [::1]:8000 HTTP/1.0\r\n\r\n",
    b"POST http://u:p@API.example.:80?q#f HTTP/1.1\r\nContent-Length: 3\r\n\r\nabc",
    CHUNKED + b"3;note\r\nabc\r\n0\r\nTrailer: x\r\n\r\n",
]
PIECES = [
    *(bytes([it]) for it in b"\r\n \t\x0b@:[]#?/\\%.0\0\xff"),
    b"",
    b"\r\n",
    b"9" * 5000,
    CHUNKED[-30:-2],
]


class Sender:
    def __init__(self, data):
        self.pieces = [data[at : at + 50] for at in range(0, len(data), 50)]

    async def receive(self):
        return self.pieces.pop(0) if self.pieces else b""


async def read(data):
    """The request, its body, and whether anything follows."""
    reader = Reader(Sender(data))
    request = proxy_requests.parse(await reader.until(b"\r\n\r\n"))
    body = b"".join([part async for part in proxy_requests.body(reader, request.length)])
    return request, body, bool(await reader.some())


@pytest.mark.parametrize(
    "data",
    [
        b"CONNECT api.example:0 HTTP/1.1\r\n\r\n",
        b"CONNECT other.example@api.example:443 HTTP/1.1\r\n\r\n",
        b"CONNECT api.example:443/path HTTP/1.1\r\n\r\n",
        b"CONNECT [:.]:8000 HTTP/1.1\r\n\r\n",
        b"GET http://[api.example]/ HTTP/1.1\r\n\r\n",
        POST + b"Content-Length: 3\x0b\r\n\r\nabc",
        POST + b"Transfer-Encoding: \x0cchunked\r\n\r\n0\r\n\r\n",
        CHUNKED + b"1\r\nabc\r\n0\r\n\r\n",
    ],
)
def test_a_request_that_could_be_read_in_two_ways_is_refused(data):
    with pytest.raises(Malformed):
        asyncio.run(read(data))


def test_a_password_and_a_fragment_are_not_passed_on():
    request, *_ = asyncio.run(read(SOUND[2]))
    assert request.head([]).startswith(b"POST http://api.example/?q HTTP/1.1\r\nHost: api.example\r\n")


def test_a_damaged_request_is_refused_or_passed_on_as_exactly_one_with_the_same_meaning():
    async def count_accepted(chance):
        accepted = 0
        for _ in range(10_000):
            data = bytearray(chance.choice(SOUND))
            for _ in range(chance.randint(1, 3)):
                at = chance.randrange(len(data) + 1)
                data[at : at + chance.choice([0, 1, 4])] = chance.choice(PIECES)
            try:
                request, body, _ = await read(bytes(data))
            except OSError:
                continue
            accepted += 1
            assert await read(request.head([]) + body) == (request, body, False), data
        return accepted

    assert asyncio.run(count_accepted(random.Random(1))) > 300
