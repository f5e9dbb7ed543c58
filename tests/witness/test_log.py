"""The log's reader and the rule for hashing, on seeded inputs."""

import io
import json
import random
import re

import pytest

from ts_core.problems import Refusal
from ts_format import witness
from ts_format.witness_log import LogReader
from ts_qa.trace import Exchange

OPENED = {"event": "opened", "format": "ts-witness/1", "id": "1", "plan_sha256": "a" * 64, "upstream": "u"}
STARTED = {"event": "started", "utc": "t", "sets": [], "passes": []}
ASKED = {"event": "asked", "utc": "t", "request": "b" * 64}
CLOSED = {"event": "closed", "utc": "t"}


def answered(line):
    return {"event": "answered", "line": line, "status": 200, "reply": "c" * 64, "delivered": True}


def encoded(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def read(data):
    reader = LogReader(io.BytesIO(data), "log")
    return [(request, reply.line) for request, reply in reader.replies()], reader


def random_log(rng):
    """The lines, and the replies that they hold."""
    lines, waiting, replies = [OPENED, STARTED], [], []
    for _ in range(rng.randrange(30)):
        if (roll := rng.random()) < 0.05:
            lines, waiting = [*lines, STARTED], []
        elif roll < 0.55 or not waiting:
            lines.append(ASKED | {"request": rng.randbytes(32).hex()})
            waiting.append(len(lines))
        elif roll < 0.65:
            lines.append({"event": "failed", "line": waiting.pop(rng.randrange(len(waiting)))})
        else:
            lines.append(answered(line := waiting.pop(rng.randrange(len(waiting)))))
            replies.append((lines[line - 1]["request"], line))
    return [*lines, CLOSED], replies


def damaged(rng, data):
    at = rng.randrange(len(data))
    junk = rng.choice(
        [b"", b"\n", b"\xff", b"\0", b'"', b"[" * 3000, b"9" * 5000, b"-", b"\\ud800", data[at // 2 : at]]
    )
    return data[:at] + junk + data[at + rng.choice([0, 1, 1, 40]) :]


def test_any_log_reads_back_and_any_damage_is_read_or_refused_by_line():
    rng, refused = random.Random(16), 0
    for _ in range(400):
        lines, replies = random_log(rng)
        found, reader = read(data := encoded(lines))
        assert (found, reader.closed, reader.size) == (replies, True, len(data))
        cut = rng.randrange(data.index(b"\n") + 1, len(data))
        found, reader = read(data[:cut])
        assert (found, reader.closed) == (replies[: len(found)], False)
        assert reader.size == data.rindex(b"\n", 0, cut) + 1
        try:
            found, _ = read(damaged(rng, data))
            assert len({line for _, line in found}) == len(found)
        except Refusal as refusal:
            refused += 1
            assert re.match(r"log:\d+: ", str(refusal))
    assert refused > 200


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "log: does not begin"),
        ([ASKED], "log:1: does not begin"),
        ([OPENED | {"format": "ts-witness/9"}], "log:1: is not a line"),
        ([OPENED, OPENED], "log:2: is opened twice"),
        ([OPENED, ASKED, answered(2), answered(2)], "log:4: answers line 2"),
        ([OPENED, ASKED, STARTED, answered(2)], "log:4: answers line 2"),
        ([OPENED, CLOSED, ASKED], "log:2: goes on after"),
        ([OPENED, ASKED | {"utc": "t" * 70_000}], "log:2: is longer than the limit"),
    ],
)
def test_a_log_that_no_witness_writes_is_refused(lines, message):
    with pytest.raises(Refusal, match=message):
        read(encoded(lines))


def test_a_body_has_one_hash_on_the_wire_and_in_a_trace():
    rng, kinds = random.Random(16), set()
    whole = (
        '\r\n{ "z" : [1.50, -0, 1E+2, 123456789012345678901, {}],\t"a \\" é\\u00e9\\/": "x  y", "z": null } '
    )
    for body in [
        whole.encode(),
        b"",
        b" text ",
        b"NaN",
        *(damaged(rng, whole.encode()) for _ in range(2000)),
    ]:
        exchange = Exchange(step="")
        exchange.keep_body(body)
        kinds.add((bool(exchange.body), exchange.text is not None))
        assert witness.reply_hash(exchange.received()) == witness.reply_hash(body)
        if exchange.body:
            assert witness.canonical(body) == re.sub(rb'("(?:\\.|[^"\\])*")|\s+', rb"\1", body)
        elif exchange.text is not None:
            assert witness.canonical(body) == body
    assert len(kinds) == 3
