"""The whole job, from a plan to a report, beside promptfoo and Inspect. One instant mock answers all three.

It needs root, for a network namespace with only loopback: the other tools then cannot wait on the internet.
"""

import asyncio
import csv
import json
import os
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import msgspec
import pytest

from bench.harness import Timing, faster, in_full, once, removing, serving, timed
from support.chat import completion
from support.commands import ROOT, read_json, ts, write

PROMPTFOO = ROOT / "out/promptfoo/node_modules/.bin/promptfoo"
AT_ONCE = 32
PROMPT = "Answer yes or no. {question}"
RIGHT = 0.8

OURS = """\
ts-freeze plan.yaml -o run && ts-run run && ts-estimate run && ts-grade run && ts-bundle run && ts-report run
"""
CARD = """\
score_card_name: whole_job
levels: [good]
indicators:
  - id: accuracy
    metric: {name: correct, pack_id: qa}
    assessment: [{level: good, condition: greater_equal_ci_lower, threshold: 0.7}]
"""
INSPECT_TASK = f"""\
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, csv_dataset
from inspect_ai.scorer import match
from inspect_ai.solver import generate, prompt_template

@task
def quiz():
    data = csv_dataset("data.csv", FieldSpec(input="question", target="target", id="id"))
    template = prompt_template({PROMPT.format(question="{prompt}")!r})
    return Task(dataset=data, solver=[template, generate()], scorer=match("exact"))
"""
INSPECT_SCORE = """
import glob
from inspect_ai.log import read_eval_log
results = read_eval_log(glob.glob("logs/*.eval")[0], header_only=True).results
print(results.completed_samples, results.scores[0].metrics["accuracy"].value)
"""


class SaysYes(asyncio.Protocol):
    """Does the least that it can, so that the time is the client's."""

    body = msgspec.json.encode(
        completion("yes").body | {"id": "1", "object": "chat.completion", "created": 1}
    )
    reply = (
        b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body) + body
    )

    def connection_made(self, transport):
        self.transport, self.held = transport, b""

    def data_received(self, data):
        self.held += data
        head, blank, body = self.held.partition(b"\r\n\r\n")
        if blank and len(body) >= int(head.lower().partition(b"content-length:")[2].split()[0]):
            self.held = b""
            self.transport.write(self.reply)


def write_data(count):
    with open("data.csv", "w") as file:
        rows = (
            (f"q{n}", f"Is {n} other than a multiple of 5?", "yes" if n % 5 else "no") for n in range(count)
        )
        csv.writer(file).writerows([("id", "question", "target"), *rows])


def write_plan(url):
    params = {"data": "data.csv", "prompt": PROMPT, "id_column": "id", "concurrency": AT_ONCE}
    pack = {"id": "qa", "systems": {"system_under_test": "bot"}, "inputs": {"data.csv": "data.csv"}}
    plan = {
        "plan_name": "whole_job",
        "access_tier": "black_box",
        "score_card": write("card.yaml", CARD).name,
        "systems": {"bot": {"type": "llm_api", "params": {"base_url": url, "model": "mock-1"}}},
        "packs": [pack | {"params": params}],
    }
    write("plan.yaml", json.dumps(plan))


def ours(url):
    """Like the next two, it gives a timing, how many items were scored, and the share that were right."""
    write_plan(url)
    timing = timed(OURS, before=removing("run"))
    rows = Path("run/items.jsonl").read_bytes()
    return timing, rows.count(b"\n"), rows.count(b'"correct":true') / rows.count(b"\n")


def promptfoo(url):
    config = {
        "prompts": [PROMPT.format(question="{{question}}")],
        "providers": [{"id": "openai:chat:mock-1", "config": {"apiBaseUrl": url, "apiKey": "none"}}],
        "defaultTest": {"assert": [{"type": "equals", "value": "{{target}}"}]},
        "tests": "file://data.csv",
        "sharing": False,
    }
    write("promptfooconfig.yaml", json.dumps(config))
    env = {f"PROMPTFOO_DISABLE_{what}": "1" for what in ("TELEMETRY", "UPDATE", "SHARING")}
    env["PROMPTFOO_CONFIG_DIR"] = os.path.abspath("promptfoo")
    options = ["--no-cache", "--no-table", "--no-progress-bar", "--max-concurrency", AT_ONCE]
    timing = once([PROMPTFOO, "eval", *options, "--output", "out.json"], env=env, status=100)
    stats = read_json("out.json")["results"]["stats"]
    scored = stats["successes"] + stats["failures"]
    return timing, scored, stats["successes"] / scored


def inspect(url):
    write("quiz.py", INSPECT_TASK)
    env = {"MOCK_BASE_URL": url, "MOCK_API_KEY": "none", "XDG_DATA_HOME": os.path.abspath("inspect")}
    options = ["--model", "openai-api/mock/mock-1", "--max-connections", AT_ONCE, "--display", "none"]
    timing = once(["inspect", "eval", "quiz.py", *options], env=env)
    scored, share = ts(sys.executable, "-c", INSPECT_SCORE).stdout.split()
    return timing, int(scored), float(share)


def time_all(count):
    write_data(count)
    with serving(SaysYes) as address:
        for tool in (ours, promptfoo, inspect):
            timing, scored, share = tool(f"http://{address}/v1")
            assert (scored, round(share, 9)) == (count, RIGHT), (tool.__name__, scored, share)
            yield timing


def measure(work):
    if not PROMPTFOO.exists():
        pytest.skip("promptfoo is not installed: run `make promptfoo`")
    offline = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    for count in (2000, *in_full(20_000)):
        (work / str(count)).mkdir()
        with chdir(work / str(count)):
            inside = [*offline, sys.executable, "-m", "bench.bench_whole_job", str(count)]
            env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
            subprocess.run(inside, env=env | {"PYTHONPATH": str(ROOT / "tests")}, check=True)
            mine, *others = (Timing(*timing) for timing in read_json("timings.json"))
        for other, name, times in zip(others, ("promptfoo", "Inspect"), (5, 16), strict=True):
            yield faster(f"the whole job, {count:,} items", mine, other, times, name)


if __name__ == "__main__":
    write("timings.json", json.dumps(list(time_all(int(sys.argv[1])))))
