"""qa through the gate: how near it comes to the rate that the endpoint allows."""

import shutil
from contextlib import chdir
from functools import partial

from bench.harness import Line, Timing, timed
from support.chat import ChatEndpoint
from support.commands import read_rows
from support.docker import qa_image
from support.qa import freeze_qa, many

DELAY_S = 0.2
AT_ONCE = 64
ROUNDS = 50


def assert_all_scored(run, count):
    """A run that fails its items may be a fast one."""
    assert [row["outcome"]["correct"] is None for row in read_rows(f"{run}/items.jsonl")] == [False] * count


def run_time(respond, data, params, *, delay=0.0, **pack):
    def freeze():
        shutil.rmtree("run", ignore_errors=True)
        freeze_qa("run", endpoint, data, params, **pack)

    with ChatEndpoint(respond, delay=delay) as endpoint:
        timing = timed(["ts-run", "--as-intended", "run"], before=freeze)
    assert_all_scored("run", len(data))
    return timing


def measure(work):
    image = qa_image()
    with chdir(work):
        for name, runtime in {"sandbox": {}, "Docker": {"image": image}}.items():
            time_of = partial(run_time, lambda request: "yes", params={"concurrency": AT_ONCE}, **runtime)
            ours = time_of(many(AT_ONCE * ROUNDS), delay=DELAY_S)
            ideal = Timing(ROUNDS * DELAY_S, 0)
            job = f"ts-run, qa, {AT_ONCE * ROUNDS:,} items, 200 ms each, {AT_ONCE} at once, {name}"
            yield Line(job, ours, ideal, "ideal", "85%", ideal.seconds / ours.seconds >= 0.85)
            yield Line(f"ts-run, qa, 10,000 items, instant replies, {name}", time_of(many(10_000)))
