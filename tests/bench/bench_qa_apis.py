"""qa on each API, by the CPU that ts-run and the pack use; and whether slow scoring shows in the latency."""

import json
import shutil
import statistics
from contextlib import chdir

from bench.bench_qa import assert_all_scored
from bench.harness import Timing, by_cpu, within
from support.chat import ChatEndpoint, Response
from support.commands import read_rows, ts, write, write_rows
from support.providers import REPLIES
from support.qa import freeze_qa, many, system

ITEMS = 3000
TEXT = "lorem ipsum " * 340
DELAY_S = 0.2


def run_on(api, endpoint):
    described = system(endpoint, api=api)
    if api == "http":
        described["params"] = {"base_url": endpoint.base_url, "body": {"text": "{prompt}"}, "reply": "text"}
    elif api == "python":
        described["params"] = {"call": "app:answer"}
    pack = {"id": "qa", "systems": {"system_under_test": "bot"}}
    pack["inputs"] = {name: name for name in ("data.jsonl", "app.py")}
    pack["params"] = {"data": "data.jsonl", "prompt": "{text}", "scorer": "includes", "concurrency": 32}
    plan = {"plan_name": "p", "access_tier": "black_box", "systems": {"bot": described}, "packs": [pack]}
    shutil.rmtree("run", ignore_errors=True)
    ts("ts-freeze", write("plan.yaml", json.dumps(plan)), "-o", "run")
    timing = by_cpu(["ts-run", "run"])
    assert_all_scored("run", ITEMS)
    return timing


def each_api():
    write_rows("data.jsonl", [{"text": f"{number} {TEXT}", "target": "ipsum"} for number in range(ITEMS)])
    write("app.py", f"def answer(messages):\n    return {TEXT!r}\n")
    bodies = {api: reply(TEXT, logprobs=False) for api, reply in REPLIES.items()}
    timings = {}
    for api, body in (bodies | {"http": {"text": TEXT}, "python": None}).items():
        response = Response(json.dumps(body).encode())
        with ChatEndpoint(lambda request, response=response: response) as endpoint:
            timings[api] = min(run_on(api, endpoint) for _ in range(2))
    openai = timings.pop("openai")
    for api, ours in timings.items():
        job = f"ts-run, qa, {ITEMS:,} items of 4 KB on the API {api}, CPU"
        yield within(job, ours, openai, "openai", 1.3)


def latency_with_slow_scoring():
    with ChatEndpoint(
        lambda request: "a" * 64 + "!" if int(request.prompt) % 4 == 0 else "yes", delay=DELAY_S
    ) as endpoint:
        params = {"scorer": "regex", "pattern": r"^((?:a|aa|\w+ ?)+)$", "concurrency": 16}
        ts("ts-run", freeze_qa("slow", endpoint, many(16), params))
    rows = read_rows("slow/items.jsonl")
    assert sum("error" in row for row in rows) == 4
    mean = statistics.mean(filter(None, (row["score"]["latency_s"] for row in rows)))
    job = "qa, mean latency_s while other replies exhaust a pattern's time"
    return within(job, Timing(mean, 0), Timing(DELAY_S, 0), "the endpoint", 1.2)


def measure(work):
    with chdir(work):
        yield from each_api()
        yield latency_with_slow_scoring()
