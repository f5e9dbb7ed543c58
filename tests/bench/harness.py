"""Time whole commands. Each bench_*.py has `measure(work)`, which yields Lines."""

import asyncio
import os
import re
import resource
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from typing import NamedTuple

from support.commands import ROOT, environment

PEER = ROOT / "out/peer/bin/touchstone"
QUICK = bool(os.environ.get("QUICK"))


def in_full(*jobs):
    """Slow jobs that QUICK=1 leaves out."""
    return () if QUICK else jobs


def example_pack(folder):
    """A copy of it, without the manifest's keys that Touchstone would refuse."""
    shutil.copytree(ROOT / "packs/example_pack", folder, dirs_exist_ok=True)
    manifest = folder / "manifest.yaml"
    manifest.write_text(re.sub(r"(?m)^(resumes|parts):.*\n", "", manifest.read_text()))
    return folder


class Timing(NamedTuple):
    seconds: float
    mib: float


class Line(NamedTuple):
    """`other` is Touchstone's timing, unless `versus` names something else. No target leaves `met` None."""

    job: str
    ours: Timing
    other: Timing | None = None
    versus: str = "Touchstone"
    target: str = ""
    met: bool | None = None


def once(argv, *, stdin=None, env=None, cwd=None, status=0):
    """Wall time, and the peak resident memory of the largest process. A string is run by the shell."""
    words = ["sh", "-c", argv] if isinstance(argv, str) else [str(word) for word in argv]
    with open(stdin or os.devnull, "rb") as source, tempfile.NamedTemporaryFile("r") as memory:
        # GNU time forks the command, so the figure does not inherit this process's own peak.
        measured = ["time", "-f", "%M", "-o", memory.name, *words]
        start = time.perf_counter()
        done = subprocess.run(
            measured,
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment(env),
            cwd=cwd,
        )
        seconds = time.perf_counter() - start
        assert done.returncode == status, f"{argv} exited {done.returncode}: {done.stderr[-2000:]}"
        return Timing(seconds, int(memory.read().split()[-1]) / 1024)


def by_cpu(argv):
    """Like `once`, with the processor time of the command and its children in place of wall time."""
    before = cpu_seconds()
    mib = once(argv).mib
    return Timing(cpu_seconds() - before, mib)


def cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def removing(folder):
    return lambda: shutil.rmtree(folder, ignore_errors=True)


def timed(argv, *, before=None, **options):
    """The median of up to 15 runs, fewer for a slow command. `before` resets the state for each."""
    timings = []
    while len(timings) < 15 and sum(timing.seconds for timing in timings) < (1 if QUICK else 3):
        if before:
            before()
        timings.append(once(argv, **options))
    return Timing(statistics.median(t.seconds for t in timings), max(t.mib for t in timings))


def faster(job, ours, other, times=2, versus="Touchstone"):
    return Line(job, ours, other, versus, f"{times}x", other.seconds / ours.seconds >= times)


def within(job, ours, other, versus, times):
    return Line(job, ours, other, versus, f"within {times}x", ours.seconds <= times * other.seconds)


@contextmanager
def serving(protocol):
    """The address of a server on loopback that speaks the asyncio protocol."""
    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(loop.create_server(protocol, "127.0.0.1", 0, backlog=1024))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()
