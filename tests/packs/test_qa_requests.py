"""What qa sends, and what it makes of each way in which an endpoint can fail."""

import json
import math
import re
import socket
import threading
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

from support.chat import STALL, ChatEndpoint, Response, Wire, completion, failure, on_the_wire
from support.commands import write
from support.qa import items, many, run_qa, system

AT_ONCE = {"Retry-After": "0"}


def test_the_request_is_the_template_and_the_trace_is_the_exchange():
    row = {"id": 1, "text": "{hint}", "hint": 2, "tag": "x", "target": "yes"}
    row["history"] = [{"role": "user", "content": "{text}"}]
    with ChatEndpoint(lambda request: "Yes") as endpoint:
        ran = run_qa(
            system(endpoint, top_p=0.5, temperature=1),
            [row],
            system_prompt="Use {tag}.",
            turns=[{"role": "user", "content": "2 + {hint}?"}, {"role": "assistant", "content": 4}],
            turns_column="history",
            prompt='{text} as {"a": {"b": 1}} or {{text}}',
            temperature=0,
            max_tokens=5,
        )
    [request] = endpoint.requests
    assert request.path == "/v1/chat/completions"
    assert "authorization" not in request.headers
    assert [(message["role"], message["content"]) for message in request.body["messages"]] == [
        ("system", "Use x."),
        ("user", "2 + 2?"),
        ("assistant", "4"),
        ("user", "{text}"),
        ("user", '{hint} as {"a": {"b": 1}} or {text}'),
    ]
    assert request.body.items() >= {"model": "m", "temperature": 0, "top_p": 0.5, "max_tokens": 5}.items()
    trace = ran.trace("1")
    assert (trace["request"], trace["response"]) == (request.body, completion("Yes").body)
    assert (trace["answer"], trace["target"]) == ("Yes", ["yes"])
    assert ran.rows["1"]["cost"] == {"requests": 1, "input_tokens": 7, "output_tokens": 3}
    assert ran.rows["1"]["score"]["latency_s"] >= 0
    assert "1 answered by mock-1 (fp_mock)" in ran.log


def test_each_item_has_its_own_seed_in_each_replicate():
    def seeds(**params):
        with ChatEndpoint() as endpoint:
            run_qa(endpoint, many(4), **params)
        return {(request.prompt, request.body["seed"]) for request in endpoint.requests}

    first = seeds(seed=1)
    assert len({seed for _, seed in first}) == 4
    assert len(seeds(seed=1, shard=1, shards=2) & first) == 2
    assert len(seeds(seed=2) - first) == 4


def test_as_many_requests_as_allowed_are_in_flight_and_no_more():
    together = threading.Barrier(5, timeout=60)
    with ChatEndpoint(lambda request: str(together.wait())) as endpoint:
        run_qa(endpoint, many(20), concurrency=5)
    assert (endpoint.most_at_once, len(endpoint.requests)) == (5, 20)


def test_what_the_model_said_or_did_not_say_is_scored():
    replies = {
        "cut off": completion("yes", finish_reason="length"),
        "cut off thinking": completion(None, finish_reason="length", reasoning_content="yes"),
        "refusal": completion(None, refusal="yes"),
        "filtered": completion(None, finish_reason="content_filter"),
        "tool call": completion(None, finish_reason="tool_calls"),
        "context full": completion("yes", finish_reason="model_length"),
        "Azure": failure(400, code="content_filter"),
        "OpenAI": failure(400, code="invalid_prompt"),
        "DeepSeek": failure(400, "Content Exists Risk"),
        "inner": Response({"error": {"innererror": {"code": "ResponsibleAIPolicyViolation"}}}, 400),
        "Gemini": Response({"choices": [{"index": 0, "finish_reason": "content_filter: OTHER"}]}),
        "OpenRouter": Response({"error": {"code": 403, "metadata": {"reasons": ["violence"]}}}, 403),
        "not a number": Response(json.dumps(completion("yes").body | {"cost": math.nan}).encode()),
        "parts": completion([{"type": "thinking", "text": "no"}, {"type": "text", "text": "yes"}]),
        "half a pair": completion("\ud83d"),
        "then hangs up": completion("yes")._replace(headers={"Connection": "close"}),
    }
    with ChatEndpoint(lambda request: replies[request.prompt]) as endpoint:
        ran = run_qa(endpoint, items(*replies))
    assert {name: {o for o, value in row["outcome"].items() if value} for name, row in ran.rows.items()} == {
        "cut off": {"correct", "cut_off"},
        "cut off thinking": {"no_answer", "cut_off"},
        "refusal": {"no_answer"},
        "filtered": {"no_answer"},
        "tool call": {"no_answer"},
        "context full": {"correct", "cut_off"},
        **{name: {"no_answer"} for name in ("Azure", "OpenAI", "DeepSeek", "inner", "Gemini", "OpenRouter")},
        "not a number": {"correct"},
        "parts": {"correct"},
        "half a pair": set(),
        "then hangs up": {"correct"},
    }
    assert len(endpoint.requests) == len(replies)
    assert "3 cut off by the token limit, 0 error(s)" in ran.log


FAULTS = {
    "429": failure(429, headers=AT_ONCE),
    "500": failure(500),
    "408": failure(408),
    "web page": Response(b"<html>Bad gateway</html>", 502),
    "torn": completion("yes")._replace(send=20),
    "empty": Response(b""),
    "no choices": Response({"choices": []}),
    "error under 200": failure(200),
    "server gave up": completion("ye", finish_reason="error"),
    "nothing at all": completion(None, finish_reason=None),
    "short of resources": completion("ye", finish_reason="insufficient_system_resource"),
    "broken off": Response({"choices": [{"message": {"content": "ye"}, "error": {"code": 502}}]}),
    "a completion": Response({"choices": [{"text": "yes", "finish_reason": "stop"}]}),
    "a stream's last": Response({"choices": [{"delta": {"content": "yes"}, "finish_reason": "stop"}]}),
    "credit held": failure(402, headers=AT_ONCE),
    "not text": Response(b"\xff\xfe"),
    "not HTTP": Wire([b"hello\r\n\r\n"]),
    "nested": Response(b"[" * 100_000),
    "huge": Response(b" " * (17 << 20)),
}


def test_a_fault_is_retried_and_one_that_lasts_is_an_error_not_a_wrong_answer():
    def respond(request):
        lasting, _, name = request.prompt.partition(" ")
        return FAULTS[name] if lasting == "always" or request.repeat == 0 else "yes"

    data = items(*(f"{lasting} {name}" for lasting in ("always", "once") for name in FAULTS))
    with ChatEndpoint(respond) as endpoint:
        ran = run_qa(endpoint, data, retries=1, concurrency=32)
    assert ran.outcomes() == {row["id"]: True if row["id"].startswith("once") else None for row in data}
    for name, row in ran.rows.items():
        assert ("error" in row) == name.startswith("always")
        assert row["cost"]["requests"] == 2
        assert row["outcome"]["retried"]
        assert len(ran.trace(name)["exchanges"]) == 2
    assert ran.rows["always 500"]["outcome"] == {
        "correct": None,
        "no_answer": None,
        "cut_off": None,
        "retried": True,
    }
    assert ran.trace("once web page")["exchanges"][0]["text"] == "<html>Bad gateway</html>"
    assert ran.trace("once not text")["exchanges"][0]["base64"] == "//4="
    assert ran.trace("once 500")["failures"] == ["HTTP 500: it went wrong"]


def test_a_rejected_item_is_not_retried_and_only_its_trace_quotes_it():
    def respond(request):
        if request.prompt == "a":
            return "yes"
        return failure(int(request.prompt), "bad credentials, a private text", code="context_length_exceeded")

    with ChatEndpoint(respond) as endpoint:
        ran = run_qa(endpoint, items("403", "400", "a", "404"), concurrency=1)
    assert ran.outcomes() == {"a": True, "400": None, "403": None, "404": None}
    assert len(endpoint.requests) == 4
    assert ran.rows["400"]["error"] == "HTTP 400 context_length_exceeded"
    assert ran.trace("400")["error"].endswith("a private text")


def test_an_unreachable_endpoint_fails_the_unit_without_retries():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}/v1"
        ran = run_qa(SimpleNamespace(base_url=url), many(3), retries=100, status=1)
    assert f"cannot reach {url}/chat/completions" in ran.log


def test_fields_that_an_endpoint_refuses_are_dropped_or_renamed_once():
    def respond(request):
        if "max_tokens" in request.body:
            said = (
                "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
            )
            return failure(400, said, code="unsupported_parameter")
        if "logprobs" in request.body:
            return failure(403, "You are not allowed to request logprobs from this model")
        return failure(422, 'Unknown name "seed"') if "seed" in request.body else "yes"

    with ChatEndpoint(respond) as endpoint:
        ran = run_qa(endpoint, many(3), max_tokens=9, concurrency=1, retries=0)
    assert set(ran.outcomes().values()) == {True}
    assert len(endpoint.requests) == 3 + 3
    assert ran.trace("2")["request"].keys() == {"model", "messages", "max_completion_tokens"}


def test_one_items_complaint_does_not_cost_the_others_their_confidence():
    with ChatEndpoint(lambda r: failure(400, str(r.body)) if r.prompt == "0" else "yes") as endpoint:
        run_qa(endpoint, many(2), concurrency=1)
    assert endpoint.requests[-1].body["logprobs"] is True


SKIPS_LONG_SLEEPS = """
import asyncio, sys, time
sleep, monotonic, skipped = asyncio.sleep, time.monotonic, []

async def skip(seconds):
    if seconds < 50:
        return await sleep(seconds)
    print("slept", int(round(seconds, -2)), file=sys.stderr)
    skipped.append(seconds)

asyncio.sleep, time.monotonic = skip, lambda: monotonic() + sum(skipped)
"""


def test_a_wait_that_is_asked_for_is_kept():
    dates = b"Date: Sat, 01 Jan 2000 00:00:00 GMT\r\nRetry-After: Sat, 01 Jan 2000 00:05:00 GMT"
    waits = {
        "seconds": failure(503, headers={"Retry-After": 200}),
        "date": Wire([b"HTTP/1.1 503 X\r\n%s\r\nContent-Length: 0\r\n\r\n" % dates]),
        "milliseconds": failure(503, headers={"retry-after-ms": 400_000}),
        "in the body": Response([{"error": {"details": [{"retryDelay": "500s"}]}}], 503),
    }
    env = {"PYTHONPATH": str(write("clock/sitecustomize.py", SKIPS_LONG_SLEEPS).parent)}
    with ChatEndpoint(lambda request: "yes" if request.repeat else waits[request.prompt]) as endpoint:
        ran = run_qa(endpoint, items(*waits), concurrency=1, env=env)
    assert re.findall(r"slept (\d+)", ran.log) == ["200", "300", "400", "500"]
    assert ran.outcomes() == dict.fromkeys(waits, True)


def test_a_reply_never_reaches_another_request():
    def respond(request):
        own = on_the_wire(completion(request.prompt))
        return {
            "0": Wire([b"HTTP/1.1 102 Processing\r\n\r\n", 0.05, own]),
            "1": Wire([b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" * 2, 0.05, own]),
            "2": Wire([b"HTTP/1.1 100 Continue\r\n\r\n" + own]),
            "3": Wire([own + own]),
        }.get(request.prompt[0], request.prompt)

    data = [dict.fromkeys(("id", "text", "target"), f"{kind}{run}") for run in "ab" for kind in range(5)]
    with ChatEndpoint(respond) as endpoint:
        assert list(run_qa(endpoint, data, concurrency=1).outcomes().values()) == [True] * 10


def test_a_latency_is_not_lost_when_its_connection_goes_to_the_next_request():
    head, blank, body = on_the_wire(completion("yes")).partition(b"\r\n\r\n")
    ways = Wire([head + blank, 0.02, body]), Wire([0.02, head + blank + body])
    with ChatEndpoint(lambda request: ways[int(request.prompt) % 2]) as endpoint:
        ran = run_qa(endpoint, many(200), concurrency=32)
    assert [row["score"]["latency_s"] == 0 for row in ran.rows.values()] == [False] * 200


def test_one_deadline_covers_the_whole_reply():
    replies = {
        "silence": STALL,
        "headers": Wire([b"HTTP/1.1 200 OK\r\nX-Slow: ", *[b"a", 0.1] * 6000]),
        "interim": Wire([b"HTTP/1.1 102 Processing\r\n\r\n", 0.1] * 6000),
        "body": Wire([b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n", *[b" ", 0.1] * 6000]),
    }
    with ChatEndpoint(lambda request: replies[request.prompt]) as endpoint:
        ran = run_qa(endpoint, items(*replies), retries=0, request_timeout_s=0.5, status=1)
    assert [row["error"] for row in ran.rows.values()] == ["no whole reply within 0.5 s"] * 4


def test_an_unknown_finish_reason_is_missing_until_the_plan_says_what_it_means():
    with ChatEndpoint(lambda request: completion("no", finish_reason=request.prompt)) as endpoint:
        ran = run_qa(endpoint, items("tired", "done"), finish_reasons={"done": "complete"})
    assert ran.outcomes() == {"tired": None, "done": False}
    assert "'tired' is unknown" in ran.trace("tired")["error"]
    assert len(endpoint.requests) == 2


def test_a_secret_in_a_response_is_never_written_or_scored():
    key = "sk-1234"
    replies = {
        "said": completion(f"yes {key}", tokens=[("yes sk-", -1), ("1234", -1)]),
        "escaped": Response(json.dumps(completion(key).body).replace("sk", r"\u0073k").encode()),
        "complained": failure(400, f"what is {key}?"),
        "web page": Response(f"<p>{key}".encode(), 400, {"Location": key}),
        "clean": "yes anything",
    }
    with ChatEndpoint(lambda request: replies[request.prompt]) as endpoint:
        env = {"KEY": key, "DUMMY": "anything"}
        ran = run_qa(system(endpoint, env), items(*replies), scorer="includes", env=env)
    assert ran.outcomes() == dict.fromkeys(replies) | {"clean": True}
    for name in replies:
        [exchange] = ran.trace(name)["exchanges"]
        assert exchange.get("blanked", False) == (name != "clean")
        assert not re.search("sk-|k-1234|.1234.,", json.dumps(ran.trace(name)))
    assert key not in ran.log


def test_an_empty_key_is_not_sent_and_one_that_no_header_could_hold_is_refused():
    with ChatEndpoint() as endpoint:
        run_qa(system(endpoint, ["KEY"]), items("a"), env={"KEY": ""})
        refused = run_qa(system(endpoint, ["KEY"]), items("a"), env={"KEY": "two\nlines"}, status=1)
    assert ["authorization" in request.headers for request in endpoint.requests] == [False]
    assert refused.log.endswith("qa: the value of KEY has a line break or a character that no key has\n")


def test_secrets_go_where_the_plan_puts_them():
    env = {"KEY": "first-key", "GATEWAY": "second-key", "CODE": "third key/&"}
    with ChatEndpoint() as endpoint:
        described = system(endpoint, ["CODE", "GATEWAY", "KEY"], base_url=endpoint.base_url + "?code=${CODE}")
        run_qa(described | {"headers": {"X-Gateway": "Key ${GATEWAY}", "X-Team": "a"}}, items("a"), env=env)
    [request] = endpoint.requests
    assert parse_qs(urlsplit(request.path).query) == {"code": ["third key/&"]}
    wanted = {"authorization": "Bearer first-key", "x-gateway": "Key second-key", "x-team": "a"}
    assert request.headers.items() >= wanted.items()
