"""Traces that only an editor could make, against the log of what really happened."""

import base64
import hashlib
from types import SimpleNamespace

import pytest
from msgspec import Raw

from ts_findings.best_rows import best_rows
from ts_findings.matching import Claims
from ts_format import witness
from ts_format.records.manifest import Declaration, Manifest
from ts_format.records.row import Row
from ts_format.records.witness import Answered
from ts_qa.apis.base import Question
from ts_qa.records import Message
from ts_qa.settings import read_settings
from ts_qa.steps import Answer, Ask
from ts_qa.system import UNDER_TEST, System
from ts_qa.trace import Exchange

ROW = ("qa", 0, "1")
DESCRIBED = {"api": "http", "params": {"base_url": "http://h/ask", "body": {"q": "{prompt}"}, "reply": "."}}
SYSTEM = System(UNDER_TEST, DESCRIBED, read_settings({"prompt": "{text}"}), None)
ASK = Ask("turn 1", SYSTEM, Question(SimpleNamespace(id="1"), [Message("user", "Well?")], []), "", 7)
YES, NO = {"status": 200, "text": "yes"}, {"status": 200, "text": "no"}
BUSY = {"status": 429, "text": "busy"}


def matched(tries, logged, stands=True):
    """How many exchanges are not in the log, and how many lines are surplus."""
    claims, exchanges = Claims(), [ASK.exchange() for _ in tries]
    for exchange, fields in zip(exchanges, tries, strict=True):
        for name, value in fields.items():
            setattr(exchange, name, value)
    claims.add(ROW, ASK, Answer(exchanges, None), stands)
    request = witness.request_hash("/ask", hashlib.sha256(b"7\nturn 1\n1").hexdigest(), b'{"q": "Well?"}')
    lines = [
        Answered(
            line=1,
            status=e["status"],
            reply=witness.reply_hash(e["text"].encode()),
            delivered=not e.get("gone"),
        )
        for e in logged
    ]
    found = claims.match((request, line) for line in lines)
    assert not found.unmatched
    return len(found.unlogged), found.surplus[ROW]


@pytest.mark.parametrize(
    ("tries", "logged", "expected"),
    [
        ([BUSY, YES], [BUSY, YES], (0, 0)),
        ([YES], [BUSY, NO | {"gone": True}, YES], (0, 0)),
        ([YES], [YES | {"gone": True}], (1, 0)),
        ([YES], [{"status": 400, "text": "filtered"}, YES], (0, 1)),
        # A wrong answer is kept as an earlier try, or passed off as a timeout, a 429 or a blanked secret.
        ([NO, YES], [NO, YES], (0, 1)),
        ([{"failure": "no whole reply"}, YES], [NO, YES], (0, 1)),
        ([NO | {"status": 429}, YES], [NO, YES], (1, 1)),
        ([{"status": 200, "text": "", "blanked": True}, YES], [NO, YES], (0, 1)),
        ([BUSY | {"blanked": True}, YES], [NO, YES], (1, 1)),
        # The true body is there to be hashed, but so that it is read otherwise or not at all.
        ([{"status": 200, "base64": base64.b64encode(b"no").decode()}, YES], [NO, YES], (1, 1)),
        ([NO | {"body": Raw(b'"yes"')}], [NO], (1, 1)),
        ([YES | {"blanked": True}], [], (1, 0)),
    ],
)
def test_no_reply_can_be_hidden_in_a_trace(tries, logged, expected):
    assert matched(tries, logged) == expected


def test_a_request_in_another_spelling_is_noticed():
    claims = Claims()
    for name, request in (("spaced", b'{ "q": "Well?" }'), ("escaped", b'{"q":"\\u0057ell?"}')):
        claims.add(name, ASK, Answer([Exchange(step="", request=Raw(request), **YES)], None), True)
    assert claims.respelt == {"escaped"}


def test_an_answer_in_a_superseded_attempt_is_surplus_and_a_failure_is_not():
    too_long = {"status": 400, "text": "too long"}
    assert matched([NO], [NO], stands=False) == (0, 1)
    assert matched([too_long], [too_long], stands=False) == (0, 0)


def test_the_best_rows_are_found_for_each_value_in_its_own_direction():
    outcomes = [
        Declaration(name="correct", higher_is_better=True),
        Declaration(name="leaked", higher_is_better=False),
    ]
    manifest = Manifest(
        name="qa", version="2", outcomes=outcomes, scores=[Declaration(name="mark", min=1, max=5)]
    )
    values = {
        "bad": (False, True, 1),
        "right": (True, True, 2),
        "safe": (False, False, 2),
        "lost": (None,) * 3,
    }
    values |= {"fair": (False, True, 4), "marked": (True, False, 5)}
    rows = [
        Row(item_id=name, pack_id="qa", outcome={"correct": correct, "leaked": leaked}, score={"mark": mark})
        for name, (correct, leaked, mark) in values.items()
    ]
    lock = SimpleNamespace(packs=[SimpleNamespace(id="qa", manifest=manifest)])
    run = SimpleNamespace(lock=lock, lines=lambda *_: rows)
    assert best_rows(run, ["qa"], 1, ()) == {("qa", 0, "marked")}
    assert {key[2] for key in best_rows(run, ["qa"], 1, {("qa", 0, "marked")})} == {"right", "safe", "fair"}
