"""Large qa runs with the default resources: ts-run, the pack and its /output together."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import chdir, suppress
from pathlib import Path

from bench.harness import Line, Timing, in_full
from support.chat import ChatEndpoint, Response, completion
from support.commands import environment
from support.qa import freeze_qa
from support.runs import need_sandbox


class Forgetful(ChatEndpoint):
    """Gives one reply to everything, and keeps no request."""

    def answer(self, path, headers, body):
        return self.respond


def family(pid):
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from family(child)


def mib_in_use(pid):
    """Resident memory, with shared pages counted once, and the files in the sandbox's tmpfs."""
    kib, folders = 0, {}
    for each in family(pid):
        kib += int(re.search(r"Pss:\s+(\d+)", Path(f"/proc/{each}/smaps_rollup").read_text())[1])
        if os.path.exists(f"/proc/{each}/root/app/entrypoint.py"):
            folders = {name: os.statvfs(f"/proc/{each}/root/{name}") for name in ("output", "tmp")}
    if not folders:
        return 0  # the pack is not running, and a peak of 0 would show that it was never seen
    return kib / 1024 + sum((it.f_blocks - it.f_bfree) * it.f_frsize for it in folders.values()) / 2**20


def run(count, prompt_bytes, reply):
    rows = ({"id": str(n), "text": f"{n} ".ljust(prompt_bytes, "q"), "target": "yes"} for n in range(count))
    with Forgetful(Response(json.dumps(reply.body).encode())) as endpoint:
        freeze_qa("run", endpoint, rows, {"concurrency": 32})
        began, peak = time.perf_counter(), 0
        with subprocess.Popen(["ts-run", "run"], stdout=subprocess.DEVNULL, env=environment()) as process:
            while process.poll() is None:
                with suppress(OSError, TypeError):  # a process ended meanwhile
                    peak = max(peak, mib_in_use(process.pid))
                time.sleep(0.1)
    timing = Timing(time.perf_counter() - began, peak)
    assert process.returncode == 0
    assert peak
    assert Path("run/items.jsonl").read_bytes().count(b'"trace_ref"') == count
    shutil.rmtree("run")
    return timing


def measure(work):
    need_sandbox()
    text = "yes " * 1000
    with chdir(work):
        usual = run(20_000, 4000, completion(text))
        job = "ts-run and qa together, 20,000 items with 4 KB prompts and replies"
        yield Line(job, usual, target="under 250 MiB", met=usual.mib < 250)
        with_tokens = completion(text, tokens=[("yes ", -0.0123456789)] * 1000)
        for job, count, prompt_bytes, reply in in_full(
            ("with log-probabilities", 11_500, 100, with_tokens),
            ("of 200 KB", 5_500, 200_000, completion("yes")),
        ):
            yield Line(f"the same, {count:,} items {job}", run(count, prompt_bytes, reply))
