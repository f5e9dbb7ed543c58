"""Each API: qa sends what the provider's own SDK sends, and reads what that SDK accepts."""

import hashlib
import json
import math
import random
from pathlib import Path

import pytest
import yaml

from support import sdks
from support.chat import ChatEndpoint, Response
from support.commands import ROOT
from support.providers import CALL, INPUT_TOKENS, OUTPUT_TOKENS, REPLIES, error
from support.qa import items, run_qa, system
from ts_qa import scorers, trace
from ts_qa.check import Check
from ts_qa.evaluation import Evaluation
from ts_qa.inputs import Folder
from ts_qa.item import Item
from ts_qa.settings import Settings, read_settings
from ts_qa.steps import Answer
from ts_qa.trace import Exchange
from ts_qa.values import Mistake

hosted = pytest.mark.parametrize("api", REPLIES)


def evaluation(described, **params):
    settings = read_settings({"prompt": "{text}", **params})
    return Evaluation(settings, {"system_under_test": described}, Folder(Path.cwd()))


def at(api, **params):
    return {"api": api, "params": {"base_url": "http://127.0.0.1:1/v1", "model": "m", **params}}


@hosted
def test_a_conversation_with_tools_and_an_image_is_sent_as_the_sdk_sends_it(api):
    Path("cat.png").write_bytes(sdks.PNG)
    reply = REPLIES[api]
    checks = {"correct": {}, "call": {"scorer": "tool_call", "target_column": "call"}}
    with ChatEndpoint(
        lambda request: Response(
            reply(call=CALL) if request.prompt == sdks.PROMPT else reply("yes", call=CALL)
        )
    ) as endpoint:
        ran = run_qa(
            system(endpoint, ["KEY"], api) | {"price": {"input": 3, "output": 15}},
            [{"id": "a", "text": sdks.PROMPT, "target": "yes", "call": CALL}],
            system_prompt=sdks.SYSTEM,
            turns=[
                {"role": "user", "content": sdks.EXAMPLE[0]},
                {"role": "assistant", "content": sdks.EXAMPLE[1]},
            ],
            images=["cat.png"],
            tools=[{"type": "function", "function": sdks.TOOL}],
            follow_ups=[sdks.FOLLOW_UP],
            checks=checks,
            temperature=0.5,
            max_tokens=9,
            inputs={"cat.png": "cat.png"},
            env={"KEY": sdks.KEY},
        )
        first = endpoint.requests[0].body
        seed = first.get("generationConfig", first).get("seed")
        sdks.CONVERSATIONS[api](sdks.client(api, endpoint.base_url), seed)
    assert len(endpoint.requests) == 4
    for ours, theirs in zip(endpoint.requests[:2], endpoint.requests[2:], strict=True):
        # Gemini takes a field by either spelling, and its SDK leaves two of them in Python's.
        spelled = (
            json.dumps(theirs.body).replace("mime_type", "mimeType").replace("_json_schema", "JsonSchema")
        )
        assert (ours.path, ours.body) == (theirs.path, json.loads(spelled))
        for name in ("authorization", "x-api-key", "x-goog-api-key", "content-type"):
            assert ours.headers.get(name) == theirs.headers.get(name)
        assert ("anthropic-version" in ours.headers) == ("anthropic-version" in theirs.headers)

    row, traced = ran.rows["a"], ran.trace("a")
    assert {name for name, value in row["outcome"].items() if value} == {"correct", "call"}
    usd = pytest.approx(2 * (3 * INPUT_TOKENS + 15 * OUTPUT_TOKENS) / 1e6)
    tokens = {"input_tokens": 2 * INPUT_TOKENS, "output_tokens": 2 * OUTPUT_TOKENS}
    assert (row["cost"], row["score"]["usd"]) == ({"requests": 2, **tokens, "usd": usd}, usd)
    assert row.get("confidence") == (None if api == "anthropic" else round(math.exp(-0.5), 6))
    assert [exchange["step"] for exchange in traced["exchanges"]] == ["turn 1", "turn 2"]
    hashed = json.dumps(endpoint.requests[1].body).replace(
        sdks.DATA, f"sha256:{hashlib.sha256(sdks.PNG).hexdigest()}"
    )
    assert traced["request"] == json.loads(hashed)
    assert sdks.DATA not in json.dumps(traced)


@hosted
def test_each_ending_that_the_sdk_accepts_is_scored_for_what_it_is(api):
    reply = REPLIES[api]
    replies = {
        "right": reply("yes"),
        "wrong": reply("no"),
        "cut off": reply("yes", ending="cut_off"),
        "refused": reply(ending="refused"),
        "filtered": reply(ending="filtered"),
        "only a call": reply(call=CALL),
    }
    for body in replies.values():
        sdks.reply_type(api).model_validate_json(json.dumps(body))
    replies["unknown"] = reply("no", ending="a_new_reason")
    with (
        ChatEndpoint(lambda request: Response(replies[request.prompt])) as endpoint,
        ChatEndpoint(lambda request: Response(reply("VERDICT: PASS"))) as judge,
    ):
        checks = {"correct": {}, "call": {"scorer": "tool_call", "target_column": "call"}}
        checks["judged"] = {"scorer": "judge", "rubric": "r"}
        data = [row | {"call": CALL} for row in items(*replies)]
        grader = system(judge, api=api, temperature=0) | {"price": {"input": 1, "output": 0}}
        ran = run_qa(system(endpoint, api=api), data, checks=checks, judge=grader)
    assert {name: {o for o, value in row["outcome"].items() if value} for name, row in ran.rows.items()} == {
        "right": {"correct", "judged"},
        "wrong": {"judged"},
        "cut off": {"correct", "cut_off", "judged"},
        "refused": {"no_answer", *(["judged"] if api in ("openai", "responses") else [])},
        "filtered": {"no_answer"},
        "only a call": {"no_answer", "call", "judged"},
        "unknown": set(),
    }
    assert [name for name, value in ran.outcomes().items() if value is None] == ["unknown"]
    assert ran.rows["right"]["cost"]["usd"] == ran.rows["right"]["cost"]["judge_usd"] == INPUT_TOKENS / 1e6


PER_DAY = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel"}]}]
FAILURES = {
    "any": [
        ("stop", 401),
        ("suspect", 403),
        ("suspect", 404),
        ("missing", 400, "your prompt mentions credentials and an API key"),
        ("missing", 413),
        ("retry", 408),
        ("retry", 429),
        ("retry", 500),
        ("retry", 529),
    ],
    "openai": [
        ("stop", 429, "", "insufficient_quota"),
        ("stop", 429, "", "project_spend_limit_exceeded"),
        ("blocked", 400, "", "invalid_prompt"),
        ("blocked", 400, "", "content_filter"),
    ],
    "anthropic": [
        ("stop", 402, "", "billing_error"),
        ("stop", 400, "Your credit balance is too low to access the API.", "invalid_request_error"),
        ("blocked", 400, "Output blocked by content filtering policy", "invalid_request_error"),
    ],
    "gemini": [("stop", 400, "API key not valid. Please pass a valid API key.", "INVALID_ARGUMENT")],
}


@hosted
def test_each_class_of_failure(api):
    cases = [*FAILURES["any"], *FAILURES.get(api, FAILURES["openai"])]
    responses = [(action, error(api, *failure)) for action, *failure in cases]
    responses.append(("missing", error(api, 500, headers={"x-should-retry": "false"})))
    if api == "gemini":
        spent = error(api, 429, details=PER_DAY)
        responses += [("stop", spent), ("stop", spent._replace(body=[spent.body]))]
    under_test = evaluation(at(api)).systems["system_under_test"]
    with ChatEndpoint(lambda request: responses[int(request.prompt)][1]) as endpoint:
        sdk = sdks.client(api, endpoint.base_url)
        for number, (action, response) in enumerate(responses):
            with pytest.raises(Exception, match=str(response.status)) as raised:
                sdks.ask(api, sdk, str(number))
            assert (getattr(raised.value, "status_code", None) or raised.value.code) == response.status
            exchange = Exchange(step="", status=response.status, headers=response.headers)
            exchange.keep_body(json.dumps(response.body).encode())
            said = under_test.read(exchange)
            assert (said.blocked and "blocked" if hasattr(said, "blocked") else said.action) == action, (
                response
            )


def test_a_reply_that_used_up_its_limit_is_cut_off_even_if_it_is_called_completed():
    exchange = Exchange(step="", status=200)
    exchange.keep_body(json.dumps(REPLIES["responses"]("yes")).encode())
    for limit, cut_off in ((OUTPUT_TOKENS, True), (OUTPUT_TOKENS + 1, False)):
        under_test = evaluation(at("responses"), max_tokens=limit).systems["system_under_test"]
        assert under_test.read(exchange).cut_off == cut_off


def damaged(value, chance):
    if chance.random() < 0.06:
        return chance.choice([None, "", "x", -1, 1e308, True, [], [None], [[]], {}, {"a": 1}, "\ud83d"])
    if isinstance(value, dict):
        return {key: damaged(member, chance) for key, member in value.items() if chance.random() > 0.03}
    return [damaged(member, chance) for member in value] if isinstance(value, list) else value


@hosted
def test_any_body_gives_a_row_and_a_trace(api):
    chance, verdicts = random.Random(api), set()
    under_test = evaluation(at(api) | {"price": {"input": 1, "output": 1}}, follow_ups=["Sure?"])
    bodies = [REPLIES[api]("yes", call=CALL), error(api, 429, details=PER_DAY).body]
    for _ in range(500):
        steps = under_test.steps(Item("a", {"text": "question", "target": "yes"}))
        ask = next(steps)
        with pytest.raises(StopIteration) as end:
            while True:
                exchange, failed = ask.exchange(), chance.random() < 0.2
                exchange.status = chance.choice([200, 400, 429]) if failed else 200
                exchange.keep_body(json.dumps(damaged(bodies[failed], chance)).encode())
                ask = steps.send(Answer([exchange], ask.system.read(exchange)))
        assert trace.decode(end.value.value.trace()).exchanges[-1].body == exchange.body
        verdicts.add(end.value.value.row["outcome"]["correct"])
    assert verdicts == {True, False, None}


def test_a_service_of_ones_own_is_sent_its_body_and_read_at_its_path():
    answers = {"a": {"data": [{"text": "yes"}]}, "b": {"data": [{"text": 7}]}, "c": {"data": []}}
    body = {
        "text": "{prompt}",
        "user": {"age": "{age}", "note": "aged {age}"},
        "history": "{messages}",
        "v": 2,
    }
    with ChatEndpoint(lambda request: Response(answers[request.prompt])) as endpoint:
        params = {"base_url": endpoint.base_url + "/ask/", "body": body, "reply": "data.0.text"}
        shop = {"api": "http", "params": params, "headers": {"x-api-key": "${KEY}"}, "secrets": ["KEY"]}
        data = [row | {"age": 30} for row in items(*answers)]
        ran = run_qa(shop, data, concurrency=1, env={"KEY": sdks.KEY})
    first = endpoint.requests[0]
    assert (first.path, first.headers["x-api-key"], first.headers.get("authorization")) == (
        "/v1/ask/",
        sdks.KEY,
        None,
    )
    history = [{"role": "user", "content": "a"}]
    assert first.body == {"text": "a", "user": {"age": 30, "note": "aged 30"}, "history": history, "v": 2}
    assert ran.outcomes() == {"a": True, "b": False, "c": None}
    assert "it has nothing at data.0.text" in ran.trace("c")["error"]


SERVICE = {
    "api": "http",
    "params": {"base_url": "http://127.0.0.1:1", "body": {"q": "{prompt}"}, "reply": "a"},
}
FUNCTION = {"api": "python", "params": {"call": "app:answer"}}
TOOLS = {"tools": [{"type": "function", "function": sdks.TOOL}], "scorer": "tool_call"}
LATE_SYSTEM = {"turns": [{"role": "user", "content": "a"}, {"role": "system", "content": "b"}]}


@pytest.mark.parametrize(
    ("described", "params", "message"),
    [
        (SERVICE, {"system_prompt": "s"}, "unless its body has {messages}"),
        (SERVICE, {"follow_ups": ["s"]}, "unless its body has {messages}"),
        (SERVICE, {"images": ["cat.png"]}, "unless its body has {messages}"),
        (SERVICE, {"temperature": 0}, "temperature cannot be sent"),
        (SERVICE, TOOLS, "cannot carry tools"),
        (SERVICE | {"price": {"input": 1, "output": 1}}, {}, "counts no tokens"),
        (
            SERVICE | {"params": SERVICE["params"] | {"body": {"q": "{target}"}}},
            {},
            "cannot carry the prompt",
        ),
        (FUNCTION, {"max_tokens": 5}, "max_tokens cannot be sent"),
        (FUNCTION, TOOLS, "cannot carry tools"),
        (FUNCTION | {"headers": {"a": "b"}}, {}, "sends no headers"),
        (FUNCTION | {"params": {"call": "other:answer"}}, {}, "no input named other.py"),
        (at("anthropic"), LATE_SYSTEM, "a system message after"),
        (at("anthropic", seed=0), {}, "seed cannot be sent"),
        (at("gemini"), LATE_SYSTEM, "a system message after"),
        (at("responses", seed=1), {}, "seed cannot be sent"),
        (at("openai", stream=True), {}, "qa sets stream itself"),
        (at("openai", tools=[{}]), TOOLS, "as well as those in the system's params"),
    ],
)
def test_what_an_api_cannot_carry_is_refused(described, params, message):
    Path("cat.png").write_bytes(sdks.PNG)
    Path("app.py").touch()
    with pytest.raises(Mistake) as raised:
        evaluation(described, **params).admit(Item("a", {"text": "question", "target": "[]"}))
    assert message in str(raised.value)


def test_the_manifest_lists_every_parameter():
    manifest = yaml.safe_load((ROOT / "packs/qa/manifest.yaml").read_bytes())
    parameters = {parameter["name"]: parameter for parameter in manifest["input_schema"]}
    supplied = {"seed", "replicate", "shard", "shards", "part", "check"}
    assert parameters.keys() == {*Settings.__struct_fields__, *Check.__struct_fields__} - supplied
    assert set(parameters["scorer"]["values"]) == set(scorers.MODULES)
