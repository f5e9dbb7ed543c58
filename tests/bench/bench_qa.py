"""qa through the gate: how near it comes to the rate that the endpoint allows."""

import shutil
from contextlib import chdir

from bench.harness import Line, Timing, timed
from support.chat import ChatEndpoint
from support.docker import qa_image
from support.qa import freeze_qa, items

DELAY_S = 0.2
AT_ONCE = 64
ROUNDS = 50


def run_time(endpoint, count, runtime):
    def freeze():
        shutil.rmtree("run", ignore_errors=True)
        freeze_qa("run", endpoint, items(*map(str, range(count))), {"concurrency": AT_ONCE}, **runtime)

    return timed(["ts-run", "run"], before=freeze)


def measure(work):
    image = qa_image()
    with chdir(work):
        for name, runtime in {"sandbox": {}, "Docker": {"image": image}}.items():
            with ChatEndpoint(delay=DELAY_S) as endpoint:
                ours = run_time(endpoint, AT_ONCE * ROUNDS, runtime)
            ideal = Timing(ROUNDS * DELAY_S, 0)
            job = f"ts-run, qa, {AT_ONCE * ROUNDS:,} items, 200 ms each, {AT_ONCE} at once, {name}"
            yield Line(job, ours, ideal, "ideal", "85%", ideal.seconds / ours.seconds >= 0.85)
            with ChatEndpoint() as endpoint:
                yield Line(
                    f"ts-run, qa, 10,000 items, instant replies, {name}", run_time(endpoint, 10_000, runtime)
                )
