"""Freezing an image, and the cost of a pod. Units under Docker are in bench_run.py."""

import json
import os
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from bench.bench_run import example_image, example_plan, through_the_gate
from bench.harness import PEER, Line, Timing, cpu_seconds, faster, once, removing, timed
from support import cluster
from support.commands import ROOT, ts


def freezing():
    plan = example_plan("image", 1, image=example_image())
    ours, peer = (
        timed([*command, plan, "-o", "frozen"], before=removing("frozen"))
        for command in (["ts-freeze"], [PEER, "freeze"])
    )
    return faster("ts-freeze, an image", ours, peer)


def on_the_cluster(run, jobs):
    """The timing of one run, and the seconds of processor time that ts-run itself took."""
    before = cpu_seconds()
    timing = once(["ts-run", run, "--kube", cluster.namespace(), "--jobs", jobs])
    return timing, cpu_seconds() - before


def example_run(name, units, jobs):
    ts("ts-freeze", example_plan(name, units, image=example_image()), "-o", name)
    return on_the_cluster(name, jobs)


def pods():
    example_run("pulled", 1, 1)
    one, own_for_one = example_run("one", 1, 1)
    in_turn, _ = example_run("in_turn", 6, 1)
    many, own_for_many = example_run("many", 32, 8)
    yield "ts-run --kube, 1 unit, with the canary", one
    yield "ts-run --kube, each further pod, one at a time", ((in_turn.seconds - one.seconds) / 5, in_turn.mib)
    yield "ts-run --kube, 32 units, 8 at a time", many
    yield "ts-run --kube, its own processor time for a pod", ((own_for_many - own_for_one) / 31, many.mib)
    for job, count, run in through_the_gate("kubernetes", 20_000):
        timing, _ = on_the_cluster(run, 1)
        seconds = timing.seconds - one.seconds
        yield f"{job}, a pod: {count / seconds:,.0f} a second", (seconds, timing.mib)


def measure(work):
    with chdir(work):
        yield freezing()
        if not (ROOT / "out/kubernetes/bin/kubelet").exists() or "TS_TEST_REGISTRY_CONFIG" not in os.environ:
            pytest.skip(
                "pods need the engine of .ci/engine, and the programs that `make test-cluster` installs"
            )
        # The cluster is in a network namespace of its own, so this module runs again inside it.
        inside = [ROOT / ".ci/cluster", sys.executable, "-m", "bench.bench_engines"]
        subprocess.run(inside, env={**os.environ, "PYTHONPATH": str(ROOT / "tests")}, check=True)
        for job, timing in json.loads(Path("pods.json").read_text()):
            yield Line(job, Timing(*timing))


if __name__ == "__main__":
    Path("pods.json").write_text(json.dumps(list(pods())))
