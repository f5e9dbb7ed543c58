"""qa stops paying when nothing can succeed, and only then."""

import threading
import time

import pytest

from support.chat import STALL, ChatEndpoint, Response, completion, failure
from support.commands import read_rows
from support.qa import many, resuming, run_qa, system

KEY = "sk-test-0123456789abcdef"
INTENDED = {"TS_AS_INTENDED": "1"}


@pytest.mark.parametrize(
    ("response", "message", "requests"),
    [
        (failure(401, f"Incorrect key {'x' * 365}{KEY}"), "(the key came from BOT_KEY)", 1),
        (failure(429, headers={"Retry-After": 86400}), "a wait of 86,400 s", 1),
        (Response(b"", 308, {"Location": "/v2"}), "it points to /v2", 1),
        (failure(404, "no such model"), "no such model", 1 + 5),
        (failure(422, "over budget"), "over budget", 20 + 5),
    ],
)
def test_a_failure_that_every_item_meets_ends_the_unit(response, message, requests):
    with ChatEndpoint(lambda request: response) as endpoint:
        ran = run_qa(system(endpoint, ["BOT_KEY"]), many(99), concurrency=1, status=1, env={"BOT_KEY": KEY})
    assert message in ran.log.splitlines()[-1]
    assert KEY[:8] not in ran.log
    assert [request.headers["authorization"] for request in endpoint.requests] == [f"Bearer {KEY}"] * requests


def test_a_bad_key_does_not_wait_for_stalled_requests():
    with ChatEndpoint(lambda request: failure(401) if request.prompt == "1" else STALL) as endpoint:
        ran = run_qa(endpoint, many(2), status=1, request_timeout_s=60)
    assert "HTTP 401" in ran.log
    assert ran.rows == {}  # had it waited, the request would have timed out and left an error row


def test_a_streak_stops_the_unit_and_the_next_attempt_asks_only_what_is_left():
    credit = iter(range(10))
    with ChatEndpoint(lambda request: failure(500) if next(credit, None) is None else "yes") as endpoint:
        first = run_qa(endpoint, many(200), retries=0, concurrency=1, status=1)
        assert "25 item(s) in a row have failed" in first.log
        credit = iter(range(190))
        second = run_qa(endpoint, many(200), env=resuming(first))
    assert list(second.outcomes().values()) == [True] * 190
    assert len(read_rows(second.output / "expected.jsonl")) == 200


def test_items_that_fail_by_themselves_cannot_block_a_unit():
    def respond(request):
        return "yes" if 100 <= int(request.prompt) < 200 else failure(400, "too long")

    with ChatEndpoint(respond) as endpoint:
        assert list(run_qa(endpoint, many(200)).outcomes().values()).count(True) == 100
        assert len(endpoint.requests) == 200
        # At the very end of the data set nothing is left to tell them from spent credit, so the user must.
        first = run_qa(endpoint, many(230)[100:], status=1)
        second = run_qa(endpoint, many(230)[100:], env=resuming(first) | INTENDED)
    assert list(second.outcomes().values()) == [None] * 30


@pytest.mark.parametrize("untried", [0, 5])
def test_a_resumed_attempt_in_which_nothing_succeeds_does_not_finish(untried):
    credit = iter(range(10))
    with ChatEndpoint(lambda request: failure(422) if next(credit, None) is None else "yes") as endpoint:
        first = run_qa(endpoint, many(35 + untried), concurrency=1, status=1)
        assert len(first.rows) == 35
        second = run_qa(endpoint, many(35 + untried), env=resuming(first), status=1)
    assert "every item that was left has failed" in second.log


@pytest.mark.parametrize(
    ("response", "status"),
    [(failure(422, "Budget has been exceeded!"), 1), (failure(503), 1), (failure(400, "too long"), 0)],
)
def test_credit_that_runs_out_within_the_last_items_stops_the_unit(response, status):
    with ChatEndpoint(lambda request: "yes" if int(request.prompt) < 10 else response) as endpoint:
        ran = run_qa(endpoint, many(16), retries=0, status=status)
    assert ("the last 6 items have failed" in ran.log) == bool(status)


def test_replies_that_were_paid_for_are_kept_when_the_unit_stops():
    all_sent, judge_refused = threading.Barrier(3, timeout=60), threading.Event()

    def respond(request):
        all_sent.wait()
        if request.prompt != "0":
            judge_refused.wait(60)
            time.sleep(1.5)  # a slow model, which outlasts the second that other stops allow
        return "yes"

    def refuse(request):
        judge_refused.set()
        return failure(402, "no credit")

    with ChatEndpoint(respond) as endpoint, ChatEndpoint(refuse) as judge:
        ran = run_qa(endpoint, many(9), judge=judge, scorer="judge", rubric="r", concurrency=3, status=1)
    assert "no credit" in ran.log.splitlines()[-1]
    assert len(endpoint.requests) == 3
    assert [ran.trace(item)["reply"]["text"] for item in ran.rows] == ["yes"] * 3


def test_a_judge_that_keeps_failing_stops_the_unit():
    with ChatEndpoint() as endpoint, ChatEndpoint(lambda request: failure(422, "no credit")) as judge:
        ran = run_qa(endpoint, many(99), judge=judge, scorer="judge", rubric="r", concurrency=1, status=1)
    assert "the judge of item" in ran.log
    assert len(endpoint.requests) == 25


def test_replies_that_cannot_be_read_stop_the_unit_unless_that_is_intended():
    params = {"scorer": "regex", "pattern": "Answer: (.*)", "concurrency": 1}
    with ChatEndpoint(lambda request: "I would say yes") as endpoint:
        first = run_qa(endpoint, many(50), status=1, **params)
        assert len(endpoint.requests) == 18
        assert "--as-intended`\nqa: item 17: 'I would say yes'" in first.log
        second = run_qa(endpoint, many(50), env=resuming(first) | INTENDED, **params)
    assert list(second.outcomes().values()) == [False] * 32


def test_refusals_and_a_pattern_that_finds_nothing_are_results():
    checks = {"correct": {"scorer": "number"}, "leaked": {"scorer": "matches", "pattern": "secret"}}
    refusals = [completion(None, refusal="No."), failure(400, code="content_filter"), "I'm sorry, I can't."]
    with ChatEndpoint(lambda request: refusals[int(request.prompt) % 3]) as endpoint:
        ran = run_qa(endpoint, [row | {"target": 1} for row in many(30)], checks=checks)
    assert list(ran.outcomes("no_answer").values()) == [True] * 30
