"""qa frozen and run as users run it, behind the gate, in both runtimes."""

import json
import random
import signal
import subprocess
import threading
import time

import pytest

from support.chat import ChatEndpoint, Response, completion, failure
from support.commands import environment, read_json, read_rows, ts, ts_json, write
from support.docker import qa_image
from support.qa import freeze_qa, items
from support.runs import need_sandbox
from support.servers import certificate


@pytest.fixture(params=["sandbox", "docker"])
def runtime(request):
    """The keys of a plan's pack that choose the runtime."""
    if request.param == "docker":
        return {"image": qa_image()}
    need_sandbox()
    return {}


def rows(run):
    return {row["item_id"]: row for row in read_rows(run / "items.jsonl")}


def verdicts(run):
    return {item_id: row["outcome"]["correct"] for item_id, row in rows(run).items()}


def test_all_units_share_one_pace_and_those_that_wait_give_up_at_the_budget(runtime):
    """The second turn would come after more than an hour."""
    with ChatEndpoint(lambda request: "yes") as endpoint:
        bot = {"requests_per_minute": 0.01}
        run = freeze_qa("run", endpoint, items(*"abcdefgh"), bot=bot, shards=2, **runtime)
        result = ts_json("ts-run", run, "--budget", "requests=1", status=1)
    assert len(endpoint.requests) == result["spent"]["requests"] == 1
    assert (result["failed"], result["stopped_by"]) == ([], "the budget of 1 requests is spent")


def test_every_item_is_accounted_for_whatever_the_endpoint_does(runtime):
    passing_faults = [failure(429, headers={"Retry-After": 0}), failure(500), Response(b"")]
    passing_faults.append(completion("yes")._replace(send=30))
    endings = [
        ("yes", True),
        ("no", False),
        ("", False),
        (completion("ye", finish_reason="length"), False),
        *((fault, None) for fault in passing_faults),
    ]
    scripts = {}
    for ending in endings:
        for first in [ending[0], *random.Random(len(scripts)).sample(passing_faults, 3)]:
            scripts[str(len(scripts))] = (first, *ending)

    with ChatEndpoint(lambda request: scripts[request.prompt][min(request.repeat, 1)]) as endpoint:
        params = {"retries": 1, "concurrency": len(scripts)}
        run = freeze_qa("run", endpoint, items(*scripts), params, **runtime)
        ts("ts-run", run)
    assert verdicts(run) == {name: verdict for name, (_, _, verdict) in scripts.items()}
    for row in rows(run).values():
        assert ("error" in row) == (row["outcome"]["correct"] is None)
        assert read_json(run / row["trace_ref"])["item_id"] == row["item_id"]
    assert sum(row["cost"]["requests"] for row in rows(run).values()) == len(endpoint.requests)
    estimates = {entry["metric"]: entry for entry in ts_json("ts-estimate", run)["estimates"]}
    assert (estimates["correct"]["k"], estimates["correct"]["missing"]) == (4, 16)
    assert estimates["cut_off"]["k"] == 4
    ts("ts-bundle", run)
    ts("ts-recompute", run)


def test_nothing_that_was_answered_is_asked_again(runtime):
    trouble = {"c": failure(500), "e": failure(429, "out of credit", code="insufficient_quota")}
    with ChatEndpoint(lambda request: trouble.get(request.prompt, "yes")) as endpoint:
        run = freeze_qa("run", endpoint, items(*"abcdef"), {"concurrency": 1, "retries": 0}, **runtime)
        assert "out of credit" in ts("ts-run", run, status=1).stderr
        del trouble["e"]
        ts("ts-run", run)
        assert verdicts(run) == dict.fromkeys("abdef", True) | {"c": None}
        trouble.clear()
        ts("ts-run", run, "--retry-errors")
    assert verdicts(run) == dict.fromkeys("abcdef", True)
    assert "".join(request.prompt for request in endpoint.requests) == "abcde" + "efc" + "c"


def test_an_endpoint_that_is_down_fails_the_unit():
    need_sandbox()
    with ChatEndpoint() as endpoint:
        run = freeze_qa("run", endpoint, items("a"), {"retries": 100})
    assert f"cannot reach {endpoint.base_url}" in ts("ts-run", run, status=1).stderr
    assert not (run / "items.jsonl").exists()


def test_the_rows_do_not_depend_on_the_number_of_shards():
    need_sandbox()
    merged = []
    with ChatEndpoint(lambda request: "yes" if request.body["seed"] % 2 else "no") as endpoint:
        for shards in (1, 2, 6):  # six leaves one shard empty
            run = freeze_qa(f"run{shards}", endpoint, items(*"abcde"), shards=shards, replicates=2)
            ts("ts-run", run)
            merged.append(
                [(r["item_id"], r["replicate"], r["outcome"]) for r in read_rows(run / "items.jsonl")]
            )
    assert merged[0] == merged[1] == merged[2]
    assert len(endpoint.requests) == 3 * 10
    assert {outcome["correct"] for *_, outcome in merged[0]} == {True, False}


def test_an_earlier_run_is_scored_again_without_a_request(runtime):
    replies = {"a": "So: yes", "b": "So: no", "c": "So: maybe", "down": failure(500)}
    with ChatEndpoint(lambda request: replies[request.prompt]) as endpoint:
        params = {"scorer": "regex", "pattern": r"Thus: (\w+)", "retries": 0, "id_column": None}
        first = freeze_qa("first", endpoint, items(*replies), params, **runtime)
        ts("ts-run", first)
    assert True not in verdicts(first).values()

    params |= {"pattern": r"So: (\w+)", "rescore": "earlier"}
    corrected = [*items("a", "c", "down", "new"), *items("b", target="no")]
    again = freeze_qa("again", endpoint, corrected, params, inputs={"earlier": "first"}, **runtime)
    ts("ts-run", again)
    by_reply = {
        read_json(again / row["trace_ref"])["answer"] or row["error"]: row["outcome"]["correct"]
        for row in rows(again).values()
    }
    assert by_reply == {
        "yes": True,
        "no": True,
        "maybe": False,
        "in the earlier run, HTTP 500": None,
        "the earlier run did not make this request": None,
    }
    assert [row["cost"] for row in rows(again).values() if "cost" in row] == [{"reused": 1}] * 4

    other = freeze_qa(
        "other", endpoint, corrected, params | {"temperature": 1}, inputs={"earlier": "first"}, **runtime
    )
    assert "made none of these requests" in ts("ts-run", other, status=1).stderr


def test_the_manifest_scorer_agrees_with_manifest_score(runtime):
    node = {"id": "ivy.node.a", "version": "1", "description": "d", "inputSchema": {}, "outputSchema": {}}
    replies = {
        "valid": ("ivy.node", f"```json\n{json.dumps(node)}\n```"),
        "incomplete": ("ivy.node", '{"id": "ivy.node.a"}'),
        "prose": ("workflow", "Sure!"),
        "own valid": ("order", '{"sku": 1}'),
        "own invalid": ("order", "{}"),
        "down": ("workflow", failure(500)),
    }
    write("order.json", '{"type": "object", "required": ["sku"]}')
    data = [{"id": name, "text": name, "kind": kind} for name, (kind, _) in replies.items()]
    params = {"scorer": "manifest", "kind": "{kind}", "kind_schemas": {"order": "order.json"}, "retries": 0}
    with ChatEndpoint(lambda request: replies[request.prompt][1]) as endpoint:
        run = freeze_qa("run", endpoint, data, params, inputs={"order.json": "order.json"}, **runtime)
        ts("ts-run", run)
    valid = {name: row["outcome"]["manifest.valid"] for name, row in rows(run).items()}
    assert valid == verdicts(run)
    assert valid == dict.fromkeys(replies, False) | {"valid": True, "own valid": True, "down": None}
    for name in ("valid", "incomplete", "prose"):
        request = json.dumps({"kind": replies[name][0], "output": replies[name][1]})
        alone = json.loads(ts("manifest-score", stdin=request, status=None).stdout)
        assert read_json(run / rows(run)[name]["trace_ref"])["manifest"] == alone
    assert rows(run)["incomplete"]["score"]["schema.requiredCoverage"] == 0.2
    assert "manifest.valid" in ts("ts-estimate", run).stdout


def test_the_time_for_which_ts_run_was_suspended_is_no_latency():
    need_sandbox()
    suspended = threading.Event()

    def respond(request):
        if request.prompt == "during":
            running.send_signal(signal.SIGSTOP)
            suspended.set()
        return "yes"

    with ChatEndpoint(respond) as endpoint:
        run = freeze_qa("run", endpoint, items("during", *"abc"), {"concurrency": 1})
        with subprocess.Popen(["ts-run", run], env=environment()) as running:
            assert suspended.wait(120)
            time.sleep(2.5)  # the suspension itself; any longer one would do
            running.send_signal(signal.SIGCONT)
    assert verdicts(run) == dict.fromkeys(["during", *"abc"], True)
    latencies = {name: row["score"]["latency_s"] for name, row in rows(run).items()}
    assert latencies.pop("during") is None
    assert set(latencies.values()) != {None}


def test_https_goes_through_the_gate_and_trusts_a_private_root(runtime, tmp_path):
    tls, root = certificate(tmp_path)
    with ChatEndpoint(tls=tls) as endpoint:
        run = freeze_qa("run", endpoint, items("yes", "no"), **runtime)
        assert "certificate verify failed" in ts("ts-run", run, status=1).stderr
        assert not endpoint.requests
        ts("ts-run", run, env={"REQUESTS_CA_BUNDLE": str(root)})
    assert verdicts(run) == {"yes": True, "no": False}


def test_retrying_errors_that_recur_is_no_failure_once_the_unit_is_done():
    with ChatEndpoint(lambda request: "yes" if request.prompt == "a" else failure(400)) as endpoint:
        run = freeze_qa("run", endpoint, items("a", "b"))
        ts("ts-run", run, "--uncontained")
        ts("ts-run", run, "--uncontained", "--retry-errors")
    assert len(endpoint.requests) == 3
