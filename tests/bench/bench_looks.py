"""Stopping early: what it saves, and what the looks cost a run that never stops."""

import json
import shutil
import zlib
from contextlib import chdir

from bench.harness import Line, Timing, in_full, once
from support.chat import ChatEndpoint
from support.commands import read_json, ts, write
from support.looks import at_least, write_card
from support.qa import freeze_qa, many

PROJECTS = 10


def right(share):
    return lambda request: "yes" if zlib.crc32(request.prompt.encode()) % 1000 < 1000 * share else "no"


def overhead(count, at_once):
    timings = []
    with ChatEndpoint(lambda request: "yes" if int(request.prompt) % 5 else "no", delay=0.2) as endpoint:
        for stop_early in (True, False):
            shutil.rmtree("run", ignore_errors=True)
            freeze_qa("run", endpoint, many(count), {"concurrency": at_once})
            plan = read_json("plan.yaml") | {"stop_early": stop_early, "score_card": "card.yaml"}
            ts("ts-freeze", write("plan.yaml", json.dumps(plan)), "-o", "run")
            timings.append(once(["ts-run", "run"]))
        assert len(endpoint.requests) == 2 * count
    job = f"ts-run, six looks and no stop, {count:,} items, 200 ms each, {at_once} at once"
    return Line(job, *timings, "no looks", "+10%", timings[0].seconds < 1.1 * timings[1].seconds)


def savings():
    """The starter's make, on 14,000 items that are 5 points above the threshold."""
    ts("ts-init", "project")
    shutil.rmtree("project/demo")
    shutil.copyfile("card.yaml", "project/scorecard.yaml")
    with chdir("project"), ChatEndpoint(right(0.85)) as endpoint:
        freeze_qa("unused", endpoint, many(14_000))
        plan, timings = read_json("plan.yaml") | {"stop_early": True, "score_card": "scorecard.yaml"}, []
        for seed in range(PROJECTS):
            write("plan.yaml", json.dumps(plan | {"seed": seed}))
            timings.append(once(["make"]))
            ts(
                "ts-audit",
                "out/latest",
                "--expect-plan",
                ts("ts-freeze", "--hash", "plan.yaml").stdout.strip(),
            )
    share = len(endpoint.requests) / PROJECTS / 14_000
    mean = Timing(sum(each.seconds for each in timings) / PROJECTS, max(each.mib for each in timings))
    return Line(
        f"make, 14,000 items, stopping early: {share:.1%} asked", mean, target="1/8", met=share <= 1 / 8
    )


def measure(work):
    with chdir(work):
        write_card(main=at_least(0.8))
        for count, at_once in ((14_000, 64), *in_full((2000, 8))):
            yield overhead(count, at_once)
        yield savings()
