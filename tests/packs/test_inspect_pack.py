"""The inspect pack runs real Inspect in the sandbox, against an endpoint on loopback."""

import json
from pathlib import Path

import pytest

from support import providers
from support.chat import ChatEndpoint, Response, completion, failure
from support.commands import read_json, ts, write
from support.looks import at_least, write_card
from support.runs import Runtime

pytest.importorskip("inspect_ai")

TASKS = """
from inspect_ai import Task, task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.scorer import f1, match, model_graded_qa
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool

@tool
def double():
    async def execute(n: int):
        '''Double a number.

        Args:
            n: The number.
        '''
        return 2 * n
    return execute

def numbers(count):
    samples = [
        Sample(input=str(n), target=str(2 * n), metadata={"parity": ["even", "odd"][n % 2]})
        for n in range(count)
    ]
    dataset = MemoryDataset(samples)
    dataset.shuffle()
    return dataset

@task
def doubling(count):
    solver = [use_tools(double()), generate()]
    return Task(numbers(count), solver=solver, scorer=[match(), f1()], model="mockllm/model")

@task
def graded(count):
    return Task(numbers(count), scorer=model_graded_qa())

@task
def boxed(count):
    return Task(numbers(count), scorer=match(), sandbox="docker")
"""
KEY = "sk-test-4f9a0c1d7e2b"


def agent(request):
    """Calls the tool and repeats its result, but gets 3 wrong."""
    last = request.body["messages"][-1]
    if last["role"] == "tool":
        return "it is 7" if last["content"] == "6" else f"it is {last['content']}"
    function = {"name": "double", "arguments": json.dumps({"n": int(last["content"])})}
    call = {"id": "call_1", "type": "function", "function": function}
    return completion(None, finish_reason="tool_calls", tool_calls=[call])


def freeze(endpoint, *, pack=None, plan=None, **params):
    write("tasks.py", TASKS)
    settings = {"base_url": endpoint.base_url, "model": "m", "temperature": 0.5, "cache_prompt_id": "x"}
    entry = {
        "id": "agent",
        "pack": "inspect",
        "systems": {"system_under_test": "bot"},
        "inputs": {"tasks.py": "tasks.py"},
        "params": {"task": "tasks.py@doubling", "task_args": {"count": 6}, "score_names": ["f1"], **params},
        **(pack or {}),
    }
    bot = {"type": "llm_api", "params": settings, "secrets": ["BOT_KEY"]}
    return Runtime("sandbox").freeze_plan([entry], systems={"bot": bot}, **(plan or {}))


def values(rows):
    return {row["item_id"]: (row["stratum"], row["outcome"], row["score"]) for row in rows}


def test_a_task_stops_early():
    card = write_card(main=at_least(0.5, name="match")).name
    with ChatEndpoint(lambda request: str(2 * int(request.prompt))) as endpoint:
        plan = {"stop_early": True, "score_card": card}
        run = freeze(endpoint, task_args={"count": 60}, pack={"items": 60}, plan=plan)
        run.run(env={"BOT_KEY": KEY})
    assert len(endpoint.requests) == 30
    assert [row["outcome"]["match"] for row in run.rows()] == [True] * 30


def test_an_agent_task_gives_the_rows_that_importing_its_logs_gives():
    with ChatEndpoint(agent) as endpoint:
        run = freeze(endpoint, strata_keys=["parity"], pack={"shards": 2, "strata": ["parity"]})
        run.run(env={"BOT_KEY": KEY})
    rows = run.rows()
    assert sorted(row["outcome"]["match"] for row in rows) == [False, *[True] * 5]
    targets = {read_json(run.path / row["trace_ref"])["target"] for row in rows}
    assert targets == {"0", "2", "4", "6", "8", "10"}
    shown = ts("ts-show", run.path, "--where", "match=false", "--full").stdout
    assert '[calls double({"n":3})]\n\ntool:\n    6\n\nassistant:\n    it is 7' in shown
    assert "check match: false\n    answer: it is 7\n    target: 6" in shown
    logs = sorted(run.path.glob("runs/*/1/output/logs/*.json"))
    imported = ts("ts-import", *logs, "--stratum", "parity", "--score", "f1").stdout
    assert values(map(json.loads, imported.splitlines())) == values(rows)
    assert run.environment()["packs"][0]["completeness"] == "checked"
    assert len(endpoint.requests) == 12
    first = endpoint.requests[0]
    assert first.headers["authorization"] == f"Bearer {KEY}"
    assert (first.body["model"], first.body["temperature"], first.body["cache_prompt_id"]) == ("m", 0.5, "x")
    run.recompute()


@pytest.mark.parametrize(("api", "grader_api"), [("gemini", "anthropic"), ("responses", "openai")])
def test_the_plan_gives_the_model_and_the_grader_on_any_hosted_api(api, grader_api):
    def system(endpoint, api, **more):
        base_url = endpoint.base_url + "beta" * (api == "gemini")
        # With more tokens Inspect would ask Anthropic for a stream.
        params = {"base_url": base_url, "model": "m", "max_tokens": 100}
        return {"type": "llm_api", "api": api, "params": params, **more}

    counted = {"input_tokens": 1}  # Inspect also asks Anthropic to count the tokens of a thought
    write("tasks.py", TASKS)
    entry = {
        "id": "inspect",
        "systems": {"system_under_test": "bot", "grader": "grader"},
        "inputs": {"tasks.py": "tasks.py"},
        "params": {"task": "tasks.py@graded", "task_args": {"count": 1}, "retries": 0},
    }
    with (
        ChatEndpoint(lambda _: Response(providers.REPLIES[api]("zero"))) as bot,
        ChatEndpoint(lambda _: Response(providers.REPLIES[grader_api]("GRADE: C") | counted)) as grader,
    ):
        keyed = system(bot, api, headers={"x-gateway": "${BOT_KEY}"}, secrets=["BOT_KEY"])
        systems = {"bot": keyed, "grader": system(grader, grader_api)}
        run = Runtime("sandbox").freeze_plan([entry], systems=systems)
        run.run(env={"BOT_KEY": f"{KEY}\n"})
    assert [row["outcome"] for row in run.rows()] == [{"model_graded_qa": True}]
    assert [name for name, value in bot.requests[0].headers.items() if KEY in value] == ["x-gateway"]
    assert "zero" in json.dumps(grader.requests[0].body)
    assert KEY not in json.dumps(grader.requests[0].headers)
    paths = {"gemini": "/v1beta/models/m:generateContent", "responses": "/v1/responses"}
    paths |= {"anthropic": "/v1/messages", "openai": "/v1/chat/completions"}
    assert (bot.requests[-1].path, grader.requests[0].path) == (paths[api], paths[grader_api])


def test_a_streak_of_failures_stops_the_run_and_resuming_asks_only_what_is_left():
    broken = True

    def respond(request):
        if broken and len(endpoint.requests) > 3:
            return failure(400, f"no credit on {KEY}")
        return "0"

    with ChatEndpoint(respond) as endpoint:
        run = freeze(endpoint, task_args={"count": 40}, concurrency=1)
        assert "20 sample(s) in a row failed" in run.run(env={"BOT_KEY": KEY}, status=1).stderr
        broken, before = False, len(endpoint.requests)
        run.run(env={"BOT_KEY": KEY})
    assert before < 26
    assert len(endpoint.requests) - before == 37
    assert [row.get("error") for row in run.rows()] == [None] * 40
    assert b"no credit on [secret]" in run.everything()
    assert KEY.encode() not in run.everything()


@pytest.mark.parametrize(
    ("params", "cause", "most_requests"),
    [
        ({"task": "tasks.py@boxed"}, "give the log to ts-import", 0),
        ({"score_names": [], "concurrency": 1}, "list it in the parameter score_names", 4),
    ],
)
def test_what_cannot_work_is_refused_with_the_remedy(params, cause, most_requests):
    with ChatEndpoint(agent) as endpoint:
        assert cause in freeze(endpoint, **params).run(env={"BOT_KEY": KEY}, status=1).stderr
    assert len(endpoint.requests) <= most_requests


def test_a_private_task_publishes_no_id_unless_the_plan_says_so():
    with ChatEndpoint() as endpoint:
        freeze(endpoint, pack={"private": True, "publish_ids": True})
    plan = read_json("plan.yaml")
    del plan["packs"][0]["publish_ids"]
    write("plan.yaml", json.dumps(plan))
    assert "add `publish_ids: true`" in ts("ts-validate", "plan.yaml", status=1).stdout


def test_without_the_extra_nothing_starts_and_the_install_command_is_given():
    hidden = write("hidden/sitecustomize.py", "import sys\nsys.modules['inspect_ai'] = None\n").parent
    with ChatEndpoint() as endpoint:
        freeze(endpoint, task="tasks.py@graded")
    refused = ts("ts-run", "run", status=2, env={"PYTHONPATH": str(hidden.resolve()), "BOT_KEY": KEY})
    assert "pip install 'touchstone-tools[inspect]'" in refused.stderr
    assert not Path("run/runs").exists()
