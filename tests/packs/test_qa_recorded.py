"""What a trace is good for: scoring again, asking less, and deriving the row once more."""

import csv
import json
from pathlib import Path

from support import kept
from support.chat import ChatEndpoint, Response, completion, failure
from support.commands import write
from support.providers import CALL, anthropic
from support.qa import items, many, run_qa, system
from ts_qa import trace
from ts_qa.evaluation import Evaluation
from ts_qa.inputs import Folder
from ts_qa.settings import read_settings
from ts_qa.steps import recorded

CAPITALS = {
    "prompt": "What is the capital of {country}? Answer with its name alone.",
    "target_column": "capital",
}
RELEASED = {"params": {"base_url": "http://model.test/v1", "model": "mock"}}


def capitals():
    with (kept.QA / "inputs/capitals/data.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def as_run(ran):
    """The pack's output, where ts-run would have put it in a run that never finished."""
    attempt = write(ran.output.with_name("run") / "runs/qa-0/1/started.json", "{}").parent
    write(attempt / "started.json", json.dumps({"pack_id": "qa", "replicate": 0, "attempt": 1}))
    (attempt / "output").symlink_to(ran.output)
    return {"earlier": ran.output.with_name("run")}


def test_the_traces_of_qa_1_are_scored_again_from_a_finished_run_and_an_unfinished_one():
    for replicate in (0, 1):
        params = {"rescore": "earlier", "replicate": replicate, **CAPITALS}
        ran = run_qa(RELEASED, capitals(), inputs={"earlier": kept.QA}, **params)
        released = [json.loads(line) for line in (kept.QA / "items.jsonl").read_bytes().splitlines()]
        released = {row["item_id"]: row for row in released if row["replicate"] == replicate}
        assert ran.outcomes() == {name: row["outcome"]["correct"] for name, row in released.items()}
        assert ran.outcomes("retried") == {n: row["cost"]["requests"] > 1 for n, row in released.items()}
    ran = run_qa(RELEASED, capitals(), inputs={"earlier": kept.UNFINISHED}, **params)
    assert list(ran.outcomes().values()).count(None) == 7


def test_reuse_asks_only_what_an_unfinished_run_of_qa_1_lacks():
    with kept.model() as (endpoint, env):
        params = {"reuse": "earlier", "replicate": 1, **CAPITALS}
        ran = run_qa(RELEASED, capitals(), inputs={"earlier": kept.UNFINISHED}, env=env, **params)
    assert len(endpoint.requests) == 7
    assert [row["cost"] == {"reused": 1} for row in ran.rows.values()].count(True) == 5


def test_reuse_sends_only_new_or_changed_requests_the_judges_included():
    broken = {"failed"}
    with (
        ChatEndpoint(lambda request: failure(400) if request.prompt in broken else "yes") as endpoint,
        ChatEndpoint(lambda request: "VERDICT: PASS") as judge,
    ):
        params = {"judge": judge, "scorer": "judge", "rubric": "{target}", "follow_ups_column": "more"}
        first = run_qa(endpoint, items("same", "failed", "changed", "new rubric", "longer"), **params)
        broken.clear()
        endpoint.requests.clear()
        judge.requests.clear()
        data = [*items("same", "failed", "new"), *items("new rubric", target="no")]
        data += [items("changed")[0] | {"text": "other words"}, items("longer")[0] | {"more": ["Sure?"]}]
        ran = run_qa(endpoint, data, reuse="earlier", inputs=as_run(first), **params)
    assert set(ran.outcomes().values()) == {True}
    assert sorted(request.prompt for request in endpoint.requests) == [
        "Sure?",
        "failed",
        "new",
        "other words",
    ]
    assert len(judge.requests) == 5
    reused = {name: row["cost"]["reused"] for name, row in ran.rows.items() if "reused" in row["cost"]}
    assert reused == {"same": 2, "new rubric": 1, "longer": 1}
    assert [exchange["reused"] for exchange in ran.trace("same")["exchanges"]] == [True, True]


def test_items_that_fail_again_do_not_stop_a_run_that_reuses_the_rest():
    with ChatEndpoint(lambda request: failure(400) if int(request.prompt) % 2 == 0 else "yes") as endpoint:
        first = run_qa(endpoint, many(60))
        inputs = as_run(first)
        # Only a run that finished shows that the failures were not what stopped it.
        assert "that was left" in run_qa(endpoint, many(60), reuse="earlier", inputs=inputs, status=1).log
        write(inputs["earlier"] / "environment.json", "")
        ran = run_qa(endpoint, many(60), reuse="earlier", inputs=inputs)
    assert ran.outcomes() == first.outcomes()
    assert len(endpoint.requests) == 60 + 30 + 30


def test_a_reply_that_the_merge_left_out_is_used_only_where_it_has_no_other():
    with ChatEndpoint(lambda request: "yes" if request.repeat else "no") as endpoint:
        inputs = as_run(run_qa(endpoint, items("a", "b")))
        attempt = {"pack_id": "qa", "replicate": 0, "attempt": 1, "counted": False}
        write(inputs["earlier"] / "runs/qa-0/1/attempt.json", json.dumps(attempt))
        second = json.dumps(attempt | {"attempt": 2, "counted": True})
        folder = write(inputs["earlier"] / "runs/qa-0/2/started.json", second).parent
        (folder / "output").symlink_to(run_qa(endpoint, items("a")).output)
    ran = run_qa(endpoint, items("a", "b"), rescore="earlier", inputs=inputs)
    assert ran.outcomes() == {"a": True, "b": False}


def test_a_function_whose_code_has_changed_is_asked_again():
    function = {"api": "python", "params": {"call": "app:answer"}}
    inputs = {"app.py": write("app.py", "answer = lambda messages: 'no'")}
    first = run_qa(function, items("a"), inputs=inputs)
    write("app.py", "answer = lambda messages: 'yes'")
    assert run_qa(function, items("a"), reuse="earlier", inputs=inputs | as_run(first)).outcomes() == {
        "a": True
    }


def test_every_row_follows_from_its_item_and_its_trace_alone():
    long = "a long reply " * 200

    def respond(request):
        if "seed" in request.body:
            return failure(400, "seed is not supported")
        first_tries = {
            "flaky": failure(503, headers={"Retry-After": 0}),
            "torn": completion("")._replace(send=9),
        }
        if request.prompt in first_tries and request.repeat < 2:
            return first_tries[request.prompt]
        last = {
            "rejected": failure(413),
            "blocked": failure(400, code="content_filter"),
            "leak": "the-real-key",
        }
        return last.get(request.body["messages"][0]["content"], completion(long, tokens=[(long, -0.1)]))

    checks = {
        "correct": {"scorer": "includes"},
        "graded": {"scorer": "judge", "rubric": "r", "scale": [1, 5]},
    }
    checks |= {
        "own": {"scorer": "python", "call": "own:check"},
        "call": {"scorer": "tool_call", "target_column": "call"},
    }
    params = {"prompt": "{text}", "checks": checks, "follow_ups": ["Sure?"], "seed": 1}
    data = [
        row | {"call": CALL} for row in items("flaky", "torn", "rejected", "blocked", "leak", target="reply")
    ]
    with ChatEndpoint(respond) as endpoint, ChatEndpoint(lambda r: Response(anthropic("SCORE: 4"))) as judge:
        systems = {"system_under_test": system(endpoint, ["KEY"]) | {"price": {"input": 1, "output": 2}}}
        systems["judge"] = system(judge, api="anthropic")
        inputs = {"own.py": write("own.py", "check = lambda reply, row: len(reply) > 9 or 1 / 0")}
        env = {"KEY": "the-real-key"}
        ran = run_qa(
            systems["system_under_test"], data, judge=systems["judge"], inputs=inputs, env=env, **params
        )
    assert ran.outcomes() == {"flaky": True, "torn": True, "rejected": None, "blocked": False, "leak": None}
    assert ran.rows["flaky"]["score"]["graded"] == 4

    evaluation = Evaluation(read_settings(params), systems, Folder(ran.output.with_name("input")))
    for item in evaluation.data.every():
        evaluation.admit(item)
    evaluation.prepare()
    by_id = {item.id: item for item in evaluation.data.every()}
    for item_id, row in ran.rows.items():
        written = Path(ran.output, row["trace_ref"]).read_bytes()
        result = derive(evaluation, by_id[item_id], trace.decode(written))
        assert result.row == row
        assert json.loads(result.trace()) == json.loads(written)
    tries = [exchange for exchange in ran.trace("flaky")["exchanges"] if exchange["step"] == "turn 1"]
    assert [exchange["status"] for exchange in tries] == [400, 503, 200]
    assert "request" not in tries[-1]  # it is the one before, and is not written twice


def derive(evaluation, item, kept):
    steps = evaluation.steps(item)
    step = next(steps)
    try:
        while True:
            step = steps.send(recorded(step, kept))
    except StopIteration as end:
        return end.value
