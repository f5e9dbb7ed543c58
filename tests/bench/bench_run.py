"""ts-run: the cost of a unit, of a row, of a trace and of a request through the gate."""

import asyncio
import json
import shutil
from contextlib import chdir
from pathlib import Path

from bench.harness import PEER, Line, Timing, example_pack, faster, in_full, serving, timed, within
from support import docker
from support.commands import ts, write
from support.runs import REACHES_ITS_SYSTEM, Runtime

MANY_ROWS = """
    with open(OUTPUT + "/items.jsonl", "w") as items, open(OUTPUT + "/expected.jsonl", "w") as expected:
        for n in range(1_000_000):
            item = '{"item_id": "%016x", "stratum": {"part": "p%d"}' % (n * 0x9E3779B97F4A7C15 % 2**64, n % 7)
            expected.write(item + "}\\n")
            items.write(item + ', "outcome": {"ok": true}, "score": {"s": 0.%d}, "cost": {"t": 9}}\\n' % n)
"""
MANY_TRACES = """
    os.mkdir(OUTPUT + "/traces")
    with open(OUTPUT + "/items.jsonl", "w") as items:
        for n in range({count}):
            with open(f"{{OUTPUT}}/traces/{{n}}.json", "w") as trace:
                trace.write("x" * 2000)
            items.write('{{"item_id": "%d", "trace_ref": "traces/%d.json"}}\\n' % (n, n))
"""
# The least work that a client can do, so that the time is the gate's.
REQUESTS = """
    import socket
    def connect():
        return socket.create_connection(("127.0.0.1", 3128))
    def ask(gate, target):
        gate.sendall(b"POST %s HTTP/1.1\\r\\nContent-Length: 1000\\r\\n\\r\\n%s." % (target, b"x" * 999))
        return gate
    def read(gate):
        while not gate.recv(65536).endswith(b"!"):
            pass
    tunnels = [connect() for _ in range(50 * {kept_alive})]
    for gate in tunnels:
        gate.sendall(b"CONNECT {address} HTTP/1.1\\r\\n\\r\\n")
        gate.recv(100)
    target = b"/" if tunnels else b"http://{address}/"
    for _ in range({count} // 50):
        for gate in [ask(gate, target) for gate in tunnels or (connect() for _ in range(50))]:
            read(gate)
    row(0)
"""


def run_time(frozen, command=("ts-run", "copy")):
    def copy():
        # Moved aside, not deleted: a file system that is still freeing files is slow to make new ones.
        if Path("copy").exists():
            Path("copy").rename(f"used-{len(list(Path().glob('used-*')))}")
        shutil.copytree(frozen, "copy")

    return timed(command, before=copy)


def example_plan(name, replicates, **entry):
    pack = {"id": "example_pack", "systems": {"system_under_test": "bot"}, "params": {"max_items": 200}}
    plan = {"plan_name": "bench", "access_tier": "black_box", "systems": {"bot": {"type": "llm_api"}}}
    return write(f"{name}.yaml", json.dumps({**plan, "packs": [{**pack, "replicates": replicates, **entry}]}))


def example_time(name, replicates, **entry):
    ts("ts-freeze", example_plan(name, replicates, **entry), "-o", name)
    return run_time(name)


def example_image():
    return docker.push(docker.build_image(example_pack(Path("image"))))


def beside_touchstone():
    image = example_image()
    ts(PEER, "freeze", example_plan("peer", 16, image=image), "-o", "peer")
    peer = run_time("peer", (PEER, "run", "copy", "-o", "copy"))
    yield faster("ts-run, 16 units of example_pack, Docker", example_time("docker", 16, image=image), peer)
    yield faster("ts-run, 16 units of example_pack, sandbox", example_time("sandbox", 16), peer, 5)
    large = {"image": image, "params": {"max_items": 200_000}}
    ts(PEER, "freeze", example_plan("peer_large", 1, **large), "-o", "peer_large")
    peer = run_time("peer_large", (PEER, "run", "copy", "-o", "copy"))
    yield faster("ts-run, 200,000 rows of example_pack, Docker", example_time("large", 1, **large), peer)


def many_units():
    few, many = example_time("few", 100), example_time("many", 1000)
    yield within("ts-run, 1,000 units, sandbox", many, Timing(10 * few.seconds, 0), "10 x 100 units", 1.2)


def large_outputs():
    sandbox = Runtime("sandbox")
    rows = run_time(sandbox.freeze(MANY_ROWS, into="rows").path)
    yield Line("ts-run, a unit of 1,000,000 rows", rows, target="under 300 MiB", met=rows.mib < 300)
    for count in (10_000, 100_000):
        run = sandbox.freeze(MANY_TRACES.format(count=count), into=f"traces{count}")
        yield Line(f"ts-run, a unit of {count:,} rows with a trace each", run_time(run.path))


class InstantAnswers(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.last = transport, False

    def data_received(self, data):
        self.last |= b"Connection: close" in data
        if data.endswith(b"."):
            self.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n" + b"x" * 999 + b"!")
            if self.last:
                self.transport.close()


def through_the_gate(runtime, connections):
    """Each job's name, its number of requests, and a frozen run that makes them."""
    with serving(InstantAnswers) as address:
        for how, count in {"kept alive": 100_000, "a connection each": connections}.items():
            code = REQUESTS.format(address=address, count=count, kept_alive=how == "kept alive")
            system = {"params": {"base_url": f"http://{address}"}}
            run = Runtime(runtime).freeze(
                code, manifest=REACHES_ITS_SYSTEM, system=system, into=f"{runtime}{count}"
            )
            yield f"the gate, {count:,} requests of 1 kB, {how}", count, run.path


def gate_ceiling():
    for name in ("sandbox", "docker"):
        for job, count, run in through_the_gate(name, 10_000):
            ours = run_time(run)
            yield Line(f"{job}, {name}: {count / ours.seconds:,.0f} a second", ours)


def measure(work):
    with chdir(work):
        for part in (beside_touchstone, *in_full(many_units, large_outputs, gate_ceiling)):
            yield from part()
