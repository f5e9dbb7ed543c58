"""A plan that names a witness: its checks, its run in each runtime, and the fetching of the log."""

import json
from pathlib import Path

from support import forgery
from support.chat import ChatEndpoint, failure
from support.commands import read_json, read_rows, ts, ts_json, write
from support.docker import push, qa_image
from support.qa import items, many, system
from support.runs import Runtime, need_sandbox
from support.servers import certificate
from support.witness import TOKEN, WITH_TOKEN, Witness, freeze


def test_a_witness_that_could_not_work_is_refused_in_the_plan():
    def at(host, witness, **more):
        return {
            "type": "llm_api",
            "params": {"base_url": f"https://{host}/v1", "model": "m"},
            "witness": witness,
        } | more

    systems = {
        "fine": at("a.example", "https://w.example/", secrets=["TS_WITNESS_TOKEN"]),
        "second": at("b.example", "https://w.example"),
        "bare": at("a.example", "w.example:8470"),
        "token": at("a.example", "https://me:hunter22@w.example"),
        "query": at("a.example", "https://w.example?token=hunter22"),
        "itself": at("x.example", "https://x.example:443"),
        "python": at("a.example", "https://y.example", api="python"),
        "none": at("a.example", None, secrets=["TS_WITNESS_TOKEN"]),
        "inside": at(
            "a.example", None, params={"base_url": "https://a.example", "model": "m", "witness": "w"}
        ),
    }
    write("data.jsonl", '{"text": "a", "target": "b"}\n')
    packs = [Runtime("uncontained").pack("", systems={"system_under_test": "fine"})]
    packs.append({"id": "qa", "systems": {"system_under_test": "inside"}, "params": {"prompt": "{text}"}})
    packs[-1]["inputs"] = {"data.jsonl": "data.jsonl"}
    plan = {"plan_name": "p", "access_tier": "black_box", "systems": systems, "packs": packs}
    problems = ts_json("ts-validate", write("plan.yaml", json.dumps(plan)), status=1)["problems"]
    said = {problem["message"].split("'")[1]: problem["message"] for problem in problems}
    causes = {
        "fine": "only qa",
        "second": "one upstream",
        "itself": "true address",
        "python": "Python function",
    }
    causes |= dict.fromkeys(["bare", "token", "query"], "plain address")
    causes |= {"none": "has no `witness`", "inside": "beside the system's `params`"}
    assert len(problems) == len(causes)
    assert all(cause in said[name] for name, cause in causes.items()), said
    assert "hunter22" not in str(said)


def test_every_request_goes_through_the_witness_in_every_runtime(runtime):
    entry = {"params": {"scorer": "judge", "rubric": "It says {target}."}}
    entry["systems"] = {"system_under_test": "bot", "judge": "judge"}
    if runtime.engine:
        image = qa_image()
        entry["image"] = push(image) if runtime.name == "kubernetes" else image
    tls, root = certificate(Path.cwd())
    trust = {"SSL_CERT_FILE": str(root)}
    with (
        ChatEndpoint(lambda request: "GRADE: PASS", tls=tls) as endpoint,
        Witness(scheme="https") as witness,
    ):
        described = system(endpoint) | {"witness": witness.url}
        systems = {"bot": described | {"secrets": ["TS_WITNESS_TOKEN"]}, "judge": described}
        run = freeze("run", systems, {"qa": entry}, items(*"abc"))
        egress = read_json(run / "plan.lock.json")["packs"][0]["egress"]
        assert egress == [{"host": "127.0.0.1", "port": witness.port, "named_by_plan": True}]
        write("both.pem", root.read_text() + Path("key.pem").read_text())
        witness.start(endpoint.base_url, run, "--cert", "both.pem", env=trust)
        ts("ts-run", run, *runtime.options, env=WITH_TOKEN | trust)
        assert (
            "certificate verify failed" in ts("ts-attest", "--witness", run, env=WITH_TOKEN, status=2).stderr
        )
        [fetched] = ts_json("ts-attest", "--witness", run, env=WITH_TOKEN | trust)["witnesses"]
    assert fetched["requests"] == len(endpoint.requests) == 6
    assert Path(fetched["log"]).read_bytes() == (witness.folder / "log.jsonl").read_bytes()
    assert TOKEN not in str(endpoint.requests)
    assert not [path for path in run.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]
    ts("ts-estimate", run)
    ts("ts-bundle", run)
    assert "attestations" not in ts("ts-recompute", run).stdout


def test_a_mistake_in_setting_up_is_named_before_anything_is_spent_or_closed(witness):
    need_sandbox()
    with ChatEndpoint() as endpoint:
        systems = {"bot": system(endpoint) | {"witness": witness.url, "headers": {"X-Shop": "7"}}}
        other = freeze("other", systems, {"bot": {}}, items("b"))
        run = freeze("run", systems, {"bot": {}}, items("a"))
        assert (
            f"# through the witness {witness.url}" in ts("ts-validate", "plan.yaml", "--preview", "1").stdout
        )
        assert "TS_WITNESS_TOKEN is not set" in ts("ts-run", run, status=2).stderr
        assert f"through the witness {witness.url}" in ts("ts-run", run, env=WITH_TOKEN, status=1).stderr
        witness.start(endpoint.base_url, run)
        wrong = {"TS_WITNESS_TOKEN": TOKEN[::-1]}
        assert "the token is missing or wrong" in ts("ts-run", run, env=wrong, status=1).stderr
        assert "for another plan" in ts("ts-run", other, env=WITH_TOKEN, status=1).stderr
        assert "--pass-header" in ts("ts-run", run, env=WITH_TOKEN, status=1).stderr
        assert "not finished" in ts("ts-attest", "--witness", run, env=WITH_TOKEN, status=2).stderr
        assert endpoint.requests == []
        witness.kill()
        witness.start(endpoint.base_url, run, "--pass-header", "x-shop")
        ts("ts-run", run, env=WITH_TOKEN)
    assert "HTTP 401" in ts("ts-attest", "--witness", run, env=wrong, status=2).stderr
    assert not witness.lines("closed") and not (run / "attestations").exists()
    first = ts("ts-attest", "--witness", run, env=WITH_TOKEN).stdout
    witness.kill()
    assert "1 request(s) witnessed" in first and first == ts("ts-attest", "--witness", run).stdout


def test_replies_beyond_the_look_that_is_graded_after_a_retry_are_not_surplus(witness):
    def respond(request):
        return failure(400) if int(request.prompt) % 3 == 0 and not request.repeat else "yes"

    with ChatEndpoint(respond) as endpoint:
        systems = {"bot": system(endpoint) | {"witness": witness.url}}
        scores = forgery.card("bot", threshold=0.6)
        run = freeze("run", systems, {"bot": {}}, many(60), scores=scores, stop_early=True)
        witness.start(endpoint.base_url, run)
        ts("ts-run", run, env=WITH_TOKEN)
        ts("ts-run", run, "--retry-errors", env=WITH_TOKEN)
    ts("ts-attest", "--witness", run, env=WITH_TOKEN)
    found = forgery.audit(forgery.finish(run), "--witnesses", witness.signers)
    assert len(read_rows(run / "items.jsonl")) == 30 < len({request.prompt for request in endpoint.requests})
    assert (found["level"], forgery.codes(found, "doubt", "note") & {"surplus_replies"}) == (
        "witnessed",
        set(),
    )
