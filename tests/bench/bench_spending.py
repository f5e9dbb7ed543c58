"""requests_per_minute against an endpoint that counts, and by how much a budget is passed."""

from bisect import bisect_right
from contextlib import chdir

from bench.harness import Line, Timing, in_full
from support.chat import ChatEndpoint
from support.commands import ts
from support.qa import freeze_qa, many

PER_MINUTE, ITEMS = 600, 640
DELAY_S, CONCURRENCY, UNITS = 0.2, 8, 4


def paced(name, count, shards):
    with ChatEndpoint(lambda request: "yes", delay=DELAY_S) as endpoint:
        ts(
            "ts-run",
            freeze_qa(name, endpoint, many(count), bot={"requests_per_minute": PER_MINUTE}, shards=shards),
        )
    times = sorted(request.arrived for request in endpoint.requests)
    most = max(bisect_right(times, start + 60) - place for place, start in enumerate(times))
    ours, least = times[-1] - times[0], (count - 1) * 60 / PER_MINUTE
    job = f"ts-run, qa, {count} items in {shards} unit(s) at {PER_MINUTE} a minute, peak {most}"
    met = most <= PER_MINUTE and ours <= 1.1 * least
    return Line(job, Timing(ours, 0), Timing(least, 0), "the rate", "within 1.1x, and never over", met)


def budgeted():
    with ChatEndpoint(lambda request: "yes", delay=DELAY_S) as endpoint:
        ts(
            "ts-run",
            freeze_qa("budget", endpoint, many(4000), shards=UNITS),
            "--budget",
            "requests=500",
            status=1,
        )
    over, per_second = len(endpoint.requests) - 500, CONCURRENCY * UNITS / DELAY_S
    assert over >= 0, "the run stopped for another cause"
    job = f"ts-run --budget, {UNITS} units, passed by {over} requests, as seconds of work"
    allowed = DELAY_S + 1
    return Line(
        job,
        Timing(over / per_second, 0),
        Timing(allowed, 0),
        "in flight and 1 s",
        "no more",
        over / per_second <= allowed,
    )


def measure(work):
    with chdir(work):
        for name, count, shards in (*in_full(("shared", ITEMS, UNITS)), ("alone", 100, 1)):
            yield paced(name, count, shards)
        yield budgeted()
