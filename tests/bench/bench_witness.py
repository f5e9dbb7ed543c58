"""What a witness costs a run, how much it can carry, and how fast its log is matched."""

import asyncio
import multiprocessing
import os
import re
import shutil
import socket
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import msgspec
from aiohttp import web

from bench.harness import Line, Timing, once
from support.chat import ChatEndpoint, completion
from support.commands import ts
from support.qa import many, system
from support.witness import TOKEN, WITH_TOKEN, Witness, freeze
from ts_findings.matching import Claims
from ts_format import witness as protocol
from ts_format.records.witness import Answered, Asked
from ts_format.witness_log import LogReader
from ts_qa.apis.base import Question
from ts_qa.records import Message
from ts_qa.settings import read_settings
from ts_qa.steps import Answer, Ask
from ts_qa.system import UNDER_TEST, System
from ts_qa.trace import Exchange

AT_ONCE, ROUNDS = 64, 50
LOAD, MILLION = 10_000, 1_000_000


def run_times():
    with ChatEndpoint(delay=0.2) as endpoint, Witness("rate") as witness:
        packs, data = {"bot": {"params": {"concurrency": AT_ONCE}}}, many(AT_ONCE * ROUNDS)
        direct = freeze("direct", {"bot": system(endpoint)}, packs, data)
        through = freeze("through", {"bot": system(endpoint) | {"witness": witness.url}}, packs, data)
        witness.start(endpoint.base_url, through)
        ours, other = once(["ts-run", through], env=WITH_TOKEN), once(["ts-run", direct])
    job = f"ts-run through a witness, {len(data):,} items, 200 ms each, {AT_ONCE} at once"
    return Line(job, ours, other, "no witness", "90%", other.seconds / ours.seconds >= 0.9)


@contextmanager
def instant_upstream():
    """In a process of its own, since the threaded mock could not keep up."""
    body = msgspec.json.encode(completion("word " * 200).body)

    async def answer(request):
        await request.read()
        return web.Response(body=body)

    async def serve():
        await (
            await asyncio.get_running_loop().create_server(web.Server(answer), sock=listening)
        ).serve_forever()

    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listening:
        server = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(serve()))
        server.start()
        try:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}/v1"
        finally:
            server.kill()
            server.join()


async def load(url, count):
    numbers = iter(range(count))

    async def ask(session):
        for number in numbers:
            body = {"model": "m", "messages": [{"role": "user", "content": f"{number} {'word ' * 200}"}]}
            async with session.post(f"{url}/v1/chat/completions", data=msgspec.json.encode(body)) as response:
                assert response.status == 200 and await response.read()

    async with asyncio.timeout(600), aiohttp.ClientSession(headers={"ts-witness-token": TOKEN}) as session:
        await asyncio.gather(*(ask(session) for _ in range(AT_ONCE)))


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def throughput():
    with instant_upstream() as upstream, Witness("load") as witness:
        witness.start(upstream)
        asyncio.run(load(witness.url, LOAD // 2))
        early, start = peak_mib(witness.process.pid), time.perf_counter()
        asyncio.run(load(witness.url, 5 * LOAD))
        ours = Timing(time.perf_counter() - start, peak_mib(witness.process.pid))
    met = 5 * LOAD / ours.seconds >= 1000 and ours.mib < early + 5
    return Line(
        f"ts-witness, {5 * LOAD:,} requests of 1 KB", ours, target="1,000 a second, flat memory", met=met
    )


def append_to_log(witness, pairs):
    """Lines as the witness writes them, since a million real requests would take a quarter of an hour."""
    first = len(witness.lines()) + 1
    with (witness.folder / "log.jsonl").open("ab") as log:
        for number, (request, reply) in enumerate(pairs):
            answered = Answered(line=first + 2 * number, status=200, reply=reply, delivered=True)
            lines = [Asked(utc="2027-01-01T00:00:00Z", request=request), answered]
            log.write(b"%s\n%s\n" % tuple(map(msgspec.json.encode, lines)))


def audit_of_a_long_log():
    with ChatEndpoint() as endpoint, Witness("long") as witness:
        run = freeze("long", {"bot": system(endpoint) | {"witness": witness.url}}, {"bot": {}}, many(1000))
        witness.start(endpoint.base_url, run)
        ts("ts-run", run, env=WITH_TOKEN)
        witness.kill()
        append_to_log(witness, ((os.urandom(32).hex(), os.urandom(32).hex()) for _ in range(MILLION - 1000)))
        witness.start(endpoint.base_url, run)
        yield Line(
            "ts-attest --witness, a log of a million", once(["ts-attest", "--witness", run], env=WITH_TOKEN)
        )
    ts("ts-estimate", run)
    ts("ts-bundle", run)
    ours = once(["ts-audit", "--witnesses", witness.signers, run])
    shutil.rmtree(run)
    shutil.rmtree(witness.folder)
    yield Line("ts-audit, 1,000 items and a log of a million", ours, target="30 s", met=ours.seconds < 30)


def matching_of_a_million():
    """All that the witness adds to the audit of a million items, whose traces are in hand by then."""
    described = {"params": {"base_url": "http://h/v1", "model": "m"}}
    under_test = System(UNDER_TEST, described, read_settings({"prompt": "{text}"}), None)
    reply = msgspec.json.encode(completion("%d " + "word " * 20).body)
    request = under_test.encode(Question(None, [Message("user", "%d " + "word " * 50)], []), ())

    def asks():
        for n in range(MILLION):
            question = Question(SimpleNamespace(id=str(n)), [Message("user", f"{n} {'word ' * 50}")], [])
            yield Ask("turn 1", under_test, question, "", 0), request % n, reply % n

    with Witness("matched") as witness:
        witness.start(witness.url)
    target = protocol.target(under_test.url)
    append_to_log(
        witness,
        (
            (protocol.request_hash(target, ask.purpose(), sent), protocol.reply_hash(body))
            for ask, sent, body in asks()
        ),
    )
    claims, start = Claims(), time.perf_counter()
    for ask, sent, body in asks():
        exchange = Exchange(step=ask.step, status=200, request=sent, body=body)
        claims.add(("qa", 0, ask.question.item.id), ask, Answer([exchange], None), True)
    with (witness.folder / "log.jsonl").open("rb") as log:
        matched = claims.match(LogReader(log, "log").replies())
    ours = Timing(time.perf_counter() - start, peak_mib(os.getpid()))
    assert not claims.respelt and matched == (MILLION, [], {}, 0, 0)
    shutil.rmtree(witness.folder)
    return Line("hashing a million exchanges, and matching a log", ours, target="30 s", met=ours.seconds < 30)


def measure(work):
    with chdir(work):
        yield run_times()
        yield throughput()
        yield from audit_of_a_long_log()
        yield matching_of_a_million()
