"""ts-audit --witnesses on runs that really went through a witness: honest ones, and each way to cheat."""

import base64
import gzip
import hashlib
import itertools
import json
import shutil
import signal
import subprocess
import threading
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import forgery, providers
from support.attestation import ssh_key
from support.chat import ChatEndpoint, Response, failure
from support.commands import environment, read_json, read_rows, ts, write
from support.qa import items, many, system
from support.runs import Frozen, need_sandbox, wait_until
from support.witness import WITH_TOKEN, Witness, freeze
from ts_findings.matching import Claims
from ts_format.witness import log_name, request_hash

KEY = "sk-test/91f0c2d7e4+"
ENV = WITH_TOKEN | {"KEY": KEY}


def card(threshold):
    return forgery.card("bot", threshold=threshold, condition="greater_equal_ci_lower")


def run_and_fetch(run):
    ts("ts-run", run, env=ENV)
    ts("ts-attest", "--witness", run, env=ENV)
    return run


def audit(run, *words, status):
    ended, printed = forgery.call("ts_audit", run, "--json", *words)
    assert ended == status, printed
    found = json.loads(printed)
    found["by_code"] = {each["code"]: each for each in found["findings"]}
    found["objections"] = {(e["kind"], e["code"]) for e in found["findings"] if e["kind"] != "note"}
    return found


def log_of(run):
    return next(run.glob("attestations/witness-*.jsonl"))


# Honest runs


def test_every_api_is_witnessed_whatever_its_bodies_hold(witness):
    need_sandbox()
    Path("dot.png").write_bytes(b"\x89PNG\r\n" + bytes(range(256)))

    def respond(request):
        api, prompt = request.path.split("/")[1], request.prompt
        if (api, prompt) not in asked_before:
            asked_before.add((api, prompt))
            return failure(429, f"slow down, {KEY}", headers={"Retry-After": 0})
        if api == "http":
            return Response({"bytes": b"\xffyes", "empty": b""}.get(prompt, b" yes\n"))
        if prompt == "filtered":
            return failure(400, code="content_filter")
        text = "GRADE: PASS" if api == "judge" else {"leak": KEY}.get(prompt, "yes, é  😀")
        body = json.dumps(providers.REPLIES.get(api, providers.openai)(text), indent=1).encode() + b"\n"
        return Response(gzip.compress(body), headers={"Content-Encoding": "gzip"})

    asked_before = set()
    with ChatEndpoint(respond) as endpoint:
        origin = endpoint.base_url.removesuffix("/v1")

        def at(name, api, **params):
            base_url = f"{origin}/{name}/é v1?v=1&key=${{KEY}}"
            params = {"base_url": base_url, **(params or {"model": "m-1", "max_tokens": 9})}
            return {
                "type": "llm_api",
                "api": api,
                "params": params,
                "secrets": ["KEY"],
                "witness": witness.url,
            }

        systems = {api: at(api, api) for api in providers.REPLIES} | {"judge": at("judge", "openai")}
        systems["http"] = at("http", "http", body={"text": "{prompt}", "n": 1e-7}, reply=".")
        params = {"scorer": "includes", "retries": 1}
        talking = {"params": params | {"images": ["dot.png"]}, "inputs": {"dot.png": "dot.png"}}
        packs = dict.fromkeys(providers.REPLIES, talking) | {"http": {"params": params, "replicates": 2}}
        packs["judged"] = {
            "systems": {"system_under_test": "anthropic", "judge": "judge"},
            "params": {
                "scorer": "judge",
                "rubric": "It says {target}.",
                "follow_ups": ["Sure about {text}?"],
            },
            "shards": 2,
        }
        run = freeze("run", systems, packs, items("plain", "né\n", "leak", "filtered", "bytes", "empty"))
        witness.start(origin, run)
        forgery.finish(run_and_fetch(run))
    assert {request.path.partition("?")[2] for request in endpoint.requests} == {
        "v=1&key=sk-test%2F91f0c2d7e4%2B"
    }
    traces = "".join(path.read_text() for path in run.glob("runs/*/*/output/traces/*/*"))
    assert all(
        mark in traces for mark in ('"blanked"', '"base64":', '"text":" yes', "sha256:", "judge correct")
    )
    ts("ts-bundle", run, "--archive", "run.zip")
    found = audit("run.zip", "--witnesses", witness.signers, status=0)
    assert {pack["level"] for pack in found["packs"]} == {"witnessed"} and len(found["packs"]) == 6
    assert "surplus_replies" not in found["by_code"]
    assert f"witness-key@example.org saw {len(endpoint.requests)} requests" in str(found["established"])


def test_a_run_survives_the_killing_of_ts_run_and_of_the_witness(witness):
    need_sandbox()
    numbers, release = itertools.count(1), threading.Event()

    def respond(request):
        """Each kill finds all four requests that can be in flight held here."""
        if next(numbers) in (*range(21, 25), *range(45, 49)):
            release.wait()
        return "yes"

    with ChatEndpoint(respond) as endpoint:
        systems = {"bot": system(endpoint) | {"witness": witness.url}}
        run = freeze("run", systems, {"bot": {"params": {"concurrency": 4}}}, many(100), scores=card(0.7))
        witness.start(endpoint.base_url, run)
        with subprocess.Popen(["ts-run", run], env=environment(ENV), stderr=subprocess.DEVNULL) as first:
            wait_until(lambda: len(endpoint.requests) == 24)
            Frozen(run, None).wait_for_rows(20, unit="bot-0")
            first.send_signal(signal.SIGKILL)
        with subprocess.Popen(["ts-run", run], env=environment(ENV), stderr=subprocess.DEVNULL):
            wait_until(lambda: len(endpoint.requests) == 48)
            witness.kill()
            release.set()
            witness.start(endpoint.base_url, run)
        assert witness.post("as if this had been lost too, whatever the kills cost").status == 200
        forgery.finish(run_and_fetch(run))
    assert len(witness.lines("asked")) == 109
    found = audit(run, "--witnesses", witness.signers, status=0)
    assert "no grade falls" in found["by_code"]["surplus_replies"]["message"]
    assert [(grade["grade"], grade["level"]) for grade in found["grades"]] == [("pass", "witnessed")]


def test_the_judge_needs_a_witness_too_and_a_private_pack_raises_no_alarm(witness):
    need_sandbox()
    with ChatEndpoint(lambda request: "yes. GRADE: PASS") as endpoint, Witness("second") as second:
        systems = {"bot": system(endpoint) | {"witness": witness.url}, "unseen": system(endpoint)}
        systems["seen"] = system(endpoint) | {"witness": f"{second.url}/"}
        bot, judged = {"system_under_test": "bot"}, {"scorer": "judge", "rubric": "{target}"}
        packs = {name: {"systems": bot | {"judge": name}, "params": judged} for name in ("seen", "unseen")}
        run = freeze("run", systems, packs | {"hidden": {"systems": bot, "private": True}}, many(3))
        witness.start(endpoint.base_url, run)
        second.start(endpoint.base_url, run)
        ts("ts-run", run, "--input", "data.jsonl=data.jsonl", env=ENV)
        ts("ts-attest", "--witness", run, env=ENV)
    copy = Path(shutil.copytree(run, "copy"))
    both = write("both", witness.signers.read_text() + second.signers.read_text())
    found = audit(forgery.finish(run), "--witnesses", both, status=1)
    levels = {pack["pack_id"]: pack["level"] for pack in found["packs"]}
    assert levels == {"seen": "witnessed", "unseen": "replies", "hidden": "figures"}
    assert not found["objections"] and "surplus_replies" not in found["by_code"]
    assert "its system unseen has no witness" in found["by_code"]["not_witnessed"]["message"]

    for end in ("", ".sig"):
        shutil.copyfile(copy / (log_name(witness.url) + end), copy / (log_name(second.url) + end))
    found = audit(forgery.finish(copy), "--witnesses", both, status=1)
    assert "a copy of another witness's" in found["by_code"]["wrong_witness_log"]["message"]


# Cheats


class Lottery:
    """A system that is right as often as it is told to be, on an API whose replicates send equal requests."""

    def __init__(self):
        self.wrong = lambda request: False

    def __call__(self, request):
        return Response(providers.anthropic("no" if self.wrong(request) else "yes"))


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """One frozen plan, of two replicates of 40 items, whose grade needs nearly every answer to be right."""
    need_sandbox()
    folder, lottery = tmp_path_factory.mktemp("lab"), Lottery()
    with chdir(folder):
        witness = Witness()
    with witness, ChatEndpoint(lottery) as endpoint:
        with chdir(folder):
            systems = {
                "bot": system(endpoint, api="anthropic", model="m-1", max_tokens=9) | {"witness": witness.url}
            }
            frozen = freeze("frozen", systems, {"bot": {"replicates": 2}}, many(40), scores=card(0.9))

        def start(log="log", upstream=endpoint.base_url, plan=frozen):
            witness.kill()
            witness.folder, lottery.wrong = Path(log).resolve(), lambda request: False
            return witness.start(upstream, plan)

        def copy(name="run"):
            return Path(shutil.copytree(frozen, name)).resolve()

        start(folder / "log")
        honest = run_and_fetch(copy(folder / "honest"))
        trusting = ("--witnesses", witness.signers)
        yield SimpleNamespace(**locals())


def unsealed_copy(lab):
    return Path(shutil.copytree(lab.honest, "run")).resolve()


def test_the_run_that_the_cheats_imitate_passes(lab):
    run = forgery.finish(unsealed_copy(lab))
    found = audit(run, *lab.trusting, status=0)
    assert [(grade["grade"], grade["level"]) for grade in found["grades"]] == [("pass", "witnessed")]
    unchecked = audit(run, status=0)
    assert unchecked["level"] == "replies" and "witness_not_checked" in unchecked["by_code"]
    _, stranger = ssh_key("stranger", "")
    for_bundles = write("bundles", lab.witness.signers.read_text().replace("-witness", "-bundle"))
    for signers in (stranger, for_bundles):
        assert audit(run, "--witnesses", signers, status=1)["objections"] == {
            ("contradiction", "wrong_witness_log")
        }


def test_a_unit_that_is_deleted_and_run_again_is_a_doubt(lab):
    lab.start()
    run, lab.lottery.wrong = lab.copy(), lambda request: int(request.prompt) % 4 == 0
    ts("ts-run", run, "--unit", "bot-1", env=ENV)
    shutil.rmtree(run / "runs/bot-1")
    lab.lottery.wrong = lambda request: False
    found = audit(forgery.finish(run_and_fetch(run)), *lab.trusting, status=1)
    assert found["objections"] == {("doubt", "surplus_replies")} and found["grades"][0]["grade"] == "pass"
    assert "40 responses that no row uses" in found["by_code"]["surplus_replies"]["message"]
    assert "the 40 rows" in found["by_code"]["surplus_replies"]["message"]


def test_the_best_of_three_runs_is_a_doubt_and_cannot_be_hidden_by_fetching_early(lab):
    lab.start()
    for name, misses in (("first", 9), ("second", 0), ("third", 5)):
        lab.lottery.wrong = lambda request, misses=misses: int(request.prompt) < misses
        ts("ts-run", lab.copy(name), env=ENV)
    found = audit(forgery.finish(run_and_fetch(Path("second"))), *lab.trusting, status=1)
    assert found["objections"] == {("doubt", "surplus_replies")}
    assert "has been closed" in ts("ts-run", lab.copy("fourth"), env=ENV, status=1).stderr


def test_a_rehearsal_in_other_words_marks_the_best_rows(lab):
    witness = lab.start()
    for number in range(6):
        assert witness.post(f"{number}", "/v1/messages").status == 200
    found = audit(forgery.finish(run_and_fetch(lab.copy())), *lab.trusting, status=1)
    assert found["objections"] == {("doubt", "surplus_replies")}
    assert "the 6 rows" in found["by_code"]["surplus_replies"]["message"]
    assert audit("run", *lab.trusting, "--allow", "surplus_replies", status=0)["level"] == "witnessed"


def test_a_rehearsal_cannot_be_put_down_as_failed_tries_of_one_row():
    planned = b'{"text":"0"}'
    ask = SimpleNamespace(
        system=SimpleNamespace(url="http://a.example/v1", encode=lambda *_: planned),
        question=None,
        purpose=lambda: "0" * 64,
        as_sent=lambda exchange: bytes(exchange.request),
    )
    bodies = [b'{"text":"%d"}' % number for number in range(4)]
    tries = [SimpleNamespace(request=body, without=(), status=None) for body in bodies]
    (claims := Claims()).add(row := ("bot", 0, "0"), ask, SimpleNamespace(exchanges=tries), counts=False)
    line = SimpleNamespace(delivered=True, status=200, reply="")
    matched = claims.match((request_hash("/v1", ask.purpose(), body), line) for body in bodies)
    assert (matched.surplus, matched.unmatched) == ({row: 1}, 3)


def test_a_reply_that_was_rewritten_in_trace_and_row_is_a_contradiction(lab):
    lab.start()
    lab.lottery.wrong = lambda request: request.prompt == "7"
    forger = forgery.Forger(forgery.finish(run_and_fetch(lab.copy())))
    trace = forger.trace("7", "bot-1")
    trace.write_text(trace.read_text().replace('"no"', '"yes"').replace('"value":false', '"value":true'))
    forger.edit_rows(["7"], lambda row: row["outcome"].update(correct=True), "bot-1")
    forger.mend()
    for words in (lab.trusting, ()):
        found = audit(forger.run, *words, status=1)
        assert found["objections"] == {("contradiction", "not_in_witness_log")}
        assert "1 of the 80 replies" in (message := found["by_code"]["not_in_witness_log"]["message"])
        assert "item 7 of bot, replicate 1" in message


def test_two_rows_that_make_the_same_request_cannot_swap_their_replies(lab):
    lab.start()
    luck = iter([True, False])
    lab.lottery.wrong = lambda request: request.prompt == "7" and next(luck)
    forger = forgery.Forger(forgery.finish(run_and_fetch(lab.copy())))
    first, second = forger.trace("7", "bot-0"), forger.trace("7", "bot-1")
    kept = first.read_bytes()
    first.write_bytes(second.read_bytes())
    second.write_bytes(kept)
    for unit in ("bot-0", "bot-1"):
        latency = read_json(forger.trace("7", unit))["latency_s"]
        forger.edit_rows(["7"], lambda row, latency=latency: swapped(row, latency), unit)
    found = audit(forger.mend(), *lab.trusting, status=1)
    assert found["objections"] == {("contradiction", "not_in_witness_log")}
    assert "2 of the 80 replies" in found["by_code"]["not_in_witness_log"]["message"]


def swapped(row, latency):
    row["outcome"]["correct"] = not row["outcome"]["correct"]
    row["score"]["latency_s"] = latency


def signed_log(lab, run):
    """Close the log without ts-attest, which would refuse, and put it in the run."""
    closed, log = lab.witness.close(), log_of(run)
    log.write_bytes(closed.body)
    Path(f"{log}.sig").write_bytes(base64.b64decode(closed.getheader("ts-witness-signature")))
    return forgery.finish(run)


def test_one_logged_reply_does_not_serve_two_replicates(lab):
    lab.start()
    ts("ts-run", lab.copy("once"), "--unit", "bot-0", env=ENV)
    found = audit(signed_log(lab, unsealed_copy(lab)), *lab.trusting, status=1)
    assert "40 of the 80 replies" in found["by_code"]["not_in_witness_log"]["message"]


@pytest.mark.parametrize("other", ["plan", "upstream", "path"])
def test_the_same_bodies_logged_for_something_else_are_a_contradiction(lab, other):
    run = unsealed_copy(lab)
    with ChatEndpoint(lab.lottery) as elsewhere:
        witness = lab.start(
            **{"plan": {"plan": "cd" * 32}, "upstream": {"upstream": elsewhere.base_url}}.get(other, {})
        )
        seeds = read_json(run / "plan.lock.json")["packs"][0]["seeds"]
        for row in read_rows(run / "items.jsonl"):
            body = json.dumps(read_json(run / row["trace_ref"])["request"]).encode()
            purpose = hashlib.sha256(
                f"{seeds[row['replicate']]}\nturn 1\n{row['item_id']}".encode()
            ).hexdigest()
            # Half go by the planned path, which shows that nothing else about them is amiss.
            path = "/v1/better/messages" if other == "path" and row["replicate"] else "/v1/messages"
            assert witness.post(body, path, {"ts-witness-purpose": purpose}).status == 200
    [(kind, code)] = (found := audit(signed_log(lab, run), *lab.trusting, status=1))["objections"]
    assert kind == "contradiction"
    assert ("40 of the 80" if other == "path" else f"is for another {other}") in found["by_code"][code][
        "message"
    ]


EDITS = {
    "cut short": lambda lines: lines[:-1],
    "a line changed": lambda lines: [*lines[:-2], lines[-2].replace(b"true", b"false"), lines[-1]],
    "its headers changed": lambda lines: [
        lines[0],
        lines[1].replace(b'"sets":[]', b'"sets":["a"]'),
        *lines[2:],
    ],
    "emptied": lambda lines: [],
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_log_is_a_contradiction(lab, edit):
    log = log_of(run := unsealed_copy(lab))
    log.write_bytes(b"".join(EDITS[edit](log.read_bytes().splitlines(keepends=True))))
    assert audit(forgery.finish(run), *lab.trusting, status=1)["objections"] == {
        ("contradiction", "wrong_witness_log")
    }
    if edit in ("cut short", "emptied"):
        assert audit(run, status=1)["objections"] == {("contradiction", "wrong_witness_log")}


def test_a_named_witness_with_no_log_is_a_doubt(lab):
    shutil.rmtree((run := unsealed_copy(lab)) / "attestations")
    assert audit(forgery.finish(run), status=1)["objections"] == {("doubt", "no_witness_log")}
    assert audit(run, *lab.trusting, "--allow", "all", status=1)["level"] == "replies"
