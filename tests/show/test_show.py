import csv
import io
import json
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest

from support import providers
from support.chat import ChatEndpoint, Response
from support.commands import ROOT, environment, ts, write, write_rows
from support.qa import freeze_qa, items, many, run_qa, system
from ts_format.records.row import Row
from ts_items import traces

OLD = ROOT / "tests/audit/bundles/qa-0.1.0"


def records(*words, **options):
    return list(map(json.loads, ts("ts-show", *words, "--format", "jsonl", **options).stdout.splitlines()))


def ids(*words, **options):
    return [each["item_id"] for each in records(*words, **options)]


@pytest.mark.parametrize("api", providers.REPLIES)
def test_turns_tool_calls_and_verdicts_of_each_api(api):
    reply, prompt = providers.REPLIES[api], "Long. " * 200 + "Weather?"

    def respond(request):
        if "Kind?" in json.dumps(request.body):
            return Response(reply("It is kind.\nVERDICT: PASS"))
        return Response(reply("Sunny.") if request.prompt == "Sure?" else reply("", call=providers.CALL))

    checks = {"correct": {"scorer": "includes"}, "kind": {"scorer": "judge", "rubric": "Kind?"}}
    with ChatEndpoint(respond) as endpoint:
        bot = system(endpoint, api=api)
        params = {"system_prompt": "Be brief.", "tools": [{"name": "weather"}], "follow_ups": ["Sure?"]}
        data = [{"id": "q", "text": prompt, "target": "Sunny"}]
        ran = run_qa(bot, data, judge=bot, checks=checks, **params)
    (record,) = records(ran.output)
    said = [
        (each["role"], each["text"].removeprefix("Let me see."), each.get("tool_calls"))
        for each in record["messages"]
    ]
    assert said[:3] == [
        ("system", "Be brief.", None),
        ("user", prompt, None),
        ("assistant", "", [providers.CALL]),
    ]
    assert said[3][0] == "tool" and "was not run" in said[3][1]
    assert said[4:] == [("user", "Sure?", None), ("assistant", "Sunny.", None)]
    assert (record["prompt"], record["target"], record["check.kind.rule"]) == (prompt, "Sunny", "judge")
    assert "It is kind." in record["check.kind.explanation"]
    text = ts("ts-show", ran.output, "q").stdout
    assert '[calls weather({"city":"Oslo"})]' in text and "check correct: true\n" in text


def test_a_services_own_body_gives_the_whole_prompt():
    prompt = "Long. " * 200 + "Open?"
    with ChatEndpoint(lambda request: Response({"says": "yes"})) as endpoint:
        params = {"base_url": endpoint.base_url, "body": {"q": {"text": "{prompt}"}}, "reply": "says"}
        ran = run_qa({"type": "llm_api", "api": "http", "params": params}, items(prompt))
    (record,) = records(ran.output)
    assert record["messages"] == [{"role": "user", "text": prompt}, {"role": "assistant", "text": "yes"}]


@pytest.mark.parametrize(
    "trace",
    [
        b"plain \xff",
        b"[1]",
        b'{"messages": [{"role": 3, "content": [[], {"type": []}]}], "scores": 1}',
        b'{"asked": "x", "request": 1, "checks": {"a": 1}, "reply": {"tool_calls": [{}]}}',
        b"[" * 9999,
    ],
)
def test_any_trace_shows_something(trace):
    found = traces.read(trace, Row(item_id="a"))
    assert found.raw or found.messages


def test_a_bundle_of_the_first_release_and_its_archive():
    shutil.make_archive("old", "zip", OLD)
    text = ts("ts-show", "old.zip", "nigeria", "--where", "replicate=1").stdout
    assert "capital of Nigeria?" in text and "answer: Lagos\n    target: Abuja" in text
    assert ids(OLD, "--failed") == ["nigeria", "nigeria", "switzerland"]
    assert ids(OLD, "--failed", "-w", "continent=Europe") == ["switzerland"]
    assert "did you mean 'Europe'" in ts("ts-show", OLD, "-w", "continent=europe", status=2).stderr
    assert "did you mean 'continent'" in ts("ts-show", OLD, "-w", "contnent=Europe", status=2).stderr
    assert "did you mean 'egypt'" in ts("ts-show", OLD, "egipt", status=2).stderr
    assert ts("ts-show", OLD, "egypt", "--failed", status=1).stdout == ""


def test_where_matches_whole_values_and_a_sample_does_not_depend_on_order():
    rows = [
        {
            "item_id": f"é{n}",
            "stratum": {"land": f"Land {n % 12}"},
            "outcome": {"ok": [True, False, None][n % 3]},
        }
        for n in range(36)
    ]
    write_rows("run/items.jsonl", rows)
    write_rows("reversed/items.jsonl", rows[::-1])
    assert ids("run", "-w", "land=Land 1") == ["é1", "é13", "é25"]
    assert ids("run", "é1", "é2", "é3", "-w", "ok=missing", "-w", "ok=TRUE") == ["é2", "é3"]
    drawn = ids("run", "--sample", "5", "--seed", "1")
    assert len(drawn) == 5 and drawn == ids("reversed", "--sample", "5", "--seed", "1")[::-1]
    assert drawn != ids("run", "--sample", "5")
    assert "the failure for ok" in ts("ts-show", "run", "--failed", "-w", "ok=false", status=2).stderr


def test_imported_texts_stay_text_in_a_spreadsheet_and_a_terminal():
    replies = ["=1+1", "@SUM(A1)", "-2", 'a,"b"\nc', "\x1b[2J\ncheck ok: true"]
    write_rows(
        "log.jsonl", [{"id": f"+{n}", "ok": False, "prompt": "q", "reply": r} for n, r in enumerate(replies)]
    )
    ts("ts-import", "log.jsonl", "--outcome", "ok", "--texts", "-o", "run")
    table = csv.DictReader(io.StringIO(ts("ts-show", "run", "-f", "csv").stdout.removeprefix("\ufeff")))
    cells = [(row["item_id"], row["reply"]) for row in table]
    assert cells == [(f"'+{n}", "'" * (n < 3) + reply) for n, reply in enumerate(replies)]
    assert [each["reply"] for each in records("run")] == replies
    assert "\\x1b[2J\n    check ok: true" in ts("ts-show", "run", "+4").stdout
    ts("ts-import", "log.jsonl", "--outcome", "ok", "-o", "bare")
    assert "were not imported" in ts("ts-show", "bare").stderr


def test_it_shows_the_rows_of_a_run_that_is_going():
    go_on = threading.Event()

    def respond(request):
        return "no" if len(endpoint.requests) <= 2 else go_on.wait() and "yes"

    with ChatEndpoint(respond) as endpoint:
        freeze_qa("run", endpoint, many(4), {"concurrency": 1})
        assert "not finished" in ts("ts-show", "run", status=1).stderr
        with subprocess.Popen(["ts-run", "--uncontained", "run"], env=environment()) as running:
            try:
                for _ in range(900):
                    early = records("run", "--failed", status=None)
                    if (len(early) == 2 and "reply" in early[1]) or running.poll() is not None:
                        break
                    time.sleep(0.2)
            finally:
                go_on.set()
    assert [each["reply"] for each in early] == ["no", "no"]
    assert records("run", "--failed") == sorted(early, key=lambda each: each["item_id"])
    write("run/items.jsonl", Path("run/items.jsonl").read_text().replace("false", "true"))
    assert "is stale" in ts("ts-show", "run", status=2).stderr
