"""Seeded damage to each part of a request. The witness refuses it, or logs exactly what it passes on."""

import hashlib
import json
import posixpath
import random
import re
from collections import Counter
from urllib.parse import unquote

from support.servers import Web

TARGET, BODY = "/v1/a/$%7BA%7D?k=1", b'{"n": 1, "a": {"a": [1, "b c"]}, "m": 1}'
INTENT = '{"secrets": {"A": "x"}, "headers": ["accept"]}'
PIECES = [*'@:[]{}#?/\\%.0;,"', "", "..", "/..", "%2e", "%2f", "\\ud800", "9" * 5000, "[" * 3000]


def damaged(chance, text, *more):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(1, len(text) + 1)
        text = text[:at] + chance.choice([*PIECES, *more]) + text[at + chance.choice([0, 0, 1, 4]) :]
    return text


def documented_hash(target, purpose, body):
    try:
        json.loads(body.decode("latin-1"), parse_int=str)
        body = re.sub(rb'("(?:\\.|[^"\\])*")|\s+', rb"\1", body)
    except ValueError:
        pass
    return hashlib.sha256(f"POST {target}\n{purpose}\n".encode() + body).hexdigest()


def test_a_damaged_request_is_refused_or_is_logged_as_it_was_passed_on(witness):
    chance, statuses, passed = random.Random(20), Counter(), []
    with Web("{}") as upstream:
        witness.start(f"{upstream.url}/v1")
        for _ in range(250):
            parts = [TARGET, INTENT, "0a", BODY.decode()]
            which = chance.randrange(4)
            parts[which] = damaged(chance, parts[which], *[" ", "\xff", '"m":1,'] * bool(which))
            target, intent, purpose, body = parts[0], parts[1], parts[2].strip(), parts[3].encode("latin-1")
            headers = {"ts-witness-intent": intent, "ts-witness-purpose": purpose}
            status = witness.post(body, target, headers).status
            statuses[status] += 1
            passed += [(target, purpose, body)] * (status == 200)
    assert statuses.keys() == {200, 400, 421} and statuses[200] > 30
    assert [asked.body for asked in upstream.asked] == [body for *_, body in passed]
    assert [line["request"] for line in witness.lines("asked")] == [documented_hash(*it) for it in passed]
    for asked in upstream.asked:
        path = unquote(unquote(asked.target.partition("?")[0])).replace("\\", "/")
        assert f"{posixpath.normpath(path)}/".startswith("/v1/"), asked.target


def test_nothing_that_comes_before_a_repeated_key_hides_it(witness):
    before = [b"9" * 5000, b"[" * 200_000 + b"]" * 200_000, b'"\xff"', b'"a\nb"', b"NaN"]
    with Web() as upstream:
        witness.start(f"{upstream.url}/v1")
        refusals = [witness.post(b'{"a": %s, "model": "x", "model": "y"}' % it) for it in before]
    assert [(each.status, b"repeat" in each.body) for each in refusals] == [(400, True)] * len(before)
    assert upstream.asked == []
