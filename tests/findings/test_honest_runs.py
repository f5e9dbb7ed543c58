"""No false alarm, and a clear answer whatever the bundle holds."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import jsonschema
import pytest

from support import forgery, kept, quiz
from support.bundles import reseal
from support.chat import STALL, ChatEndpoint, failure
from support.commands import ROOT, environment, read_json, ts, ts_json, write, write_rows
from support.forgery import Forger, audit, card, codes, pack, said
from support.runs import need_sandbox
from ts_findings import allowance
from ts_findings.codes import ADVICE

NEAR = card("quiz", threshold=0.815)
"""One row counted as missing would lower this grade."""


def test_the_output_opens_with_the_verdict_the_level_and_the_grades(honest):
    shutil.make_archive("sent", "gztar", honest.parent, "run")
    lines = ts("ts-audit", "sent.tar.gz", "--require", "replies").stdout.splitlines()
    assert lines[0].startswith("sent.tar.gz: PASSED.")
    assert lines[1].startswith("Level reached: replies.")
    assert lines[5].split() == ["quiz", "fail", "82.0%", "69.2%", "to", "90.2%", "replies"]
    jsonschema.validate(ts_json("ts-audit", honest), read_json(ROOT / "schemas/findings.schema.json"))


@pytest.mark.parametrize("bundle", kept.SEALED, ids=lambda path: path.name)
def test_the_bundles_of_earlier_releases_pass(bundle):
    found = audit(bundle, *(["--allow", "stopped_early"] if bundle == kept.STOPPED else []))
    assert (found["verdict"], found["level"]) == ("passed", "replies" if bundle == kept.QA else "figures")


def test_an_input_that_is_pinned_whole_is_compared_with_the_auditors_copy():
    found = audit(kept.QA, "--input", f"data.csv={kept.QA}/inputs/capitals/data.csv")
    assert found["established"] == ["The input data.csv of capitals is the same as yours."]
    assert codes(audit(kept.QA, "--input", f"data.csv={write('mine.csv', 'id')}")) == {"other_input"}


def test_a_trace_of_too_many_values_is_not_read(honest):
    forger = Forger(honest)
    write(forger.trace("q20"), "[" + "[]," * 2_000_000 + "[]]")
    assert "over the limit of 3,000,000 values" in said(audit(forger.mend()), "not_derived")


def test_a_run_that_one_release_began_and_this_one_finished_passes():
    need_sandbox()
    run = kept.copy(kept.UNFINISHED).resolve()
    with kept.model() as (_, env):
        ts("ts-run", run, env=env)
    assert audit(forgery.finish(run), "--require", "replies")["verdict"] == "passed"


def test_shards_replicates_rate_limits_refused_fields_errors_and_a_kill():
    def respond(request):
        n = quiz.number(request)
        if "seed" in request.body:
            return failure(400, "unknown field: seed")
        if n == 30 and not Path("killed").exists():
            Path("stalled").touch()
            return STALL
        if n == 40 and not Path("retrying").exists():
            return failure(400)
        return failure(429, headers={"Retry-After": 0}) if request.repeat % 3 == 0 else quiz.answer(request)

    write_rows("data.jsonl", quiz.DATA)
    with ChatEndpoint(lambda request: without_serial(respond(request))) as endpoint:
        run = forgery.freeze("run", endpoint, [pack(shards=2, replicates=2)], NEAR)
        with subprocess.Popen(["ts-run", run], env=environment(), stderr=subprocess.DEVNULL) as running:
            while not Path("stalled").exists() and running.poll() is None:
                time.sleep(0.01)
            running.send_signal(signal.SIGKILL)
        Path("killed").touch()
        ts("ts-run", run)
        Path("retrying").touch()
        ts("ts-run", run, "--retry-errors")
    found = audit(forgery.finish(run))
    assert (found["verdict"], found["level"], found["grades"][0]["grade"]) == ("passed", "replies", "pass")
    assert codes(found, "note") - {"uncontained"} == {"retries", "failed_attempts"}


def without_serial(response):
    if response is not STALL:
        response.body.pop("id", None)
    return response


def test_a_private_pack_stays_at_figures_until_the_auditor_is_shown_its_data_and_traces():
    write_rows("data.jsonl", quiz.DATA)
    data = ["--input", "data.jsonl=data.jsonl"]
    with ChatEndpoint(quiz.answer) as endpoint:
        run = forgery.evaluate("run", endpoint, [pack(private=True)], NEAR, data)
    everything = [*data, "--private", "run.private"]
    for options, level in (([], "figures"), (data, "figures"), (everything, "replies")):
        found = audit(run, *options)
        assert (found["verdict"], found["level"], len(found["limits"])) == (
            "passed",
            level,
            level == "figures",
        )
    write_rows("other.jsonl", quiz.DATA[1:])
    assert codes(audit(run, "--input", "data.jsonl=other.jsonl")) == {"other_input"}
    assert (
        "did you mean 'data.jsonl'" in ts("ts-audit", run, "--input", "data.json=data.jsonl", status=2).stderr
    )
    forger = Forger(run)
    rows = forger.output() / "items.jsonl"
    forger.edit_lines(rows, lambda row: row["outcome"].update(correct=True))
    assert audit(forger.mend())["verdict"] == "passed"
    assert codes(audit(forger.run, *everything)) == {"other_marks"}


def test_a_bundle_that_is_damaged_or_unsealed_or_not_the_expected_one_fails(honest):
    assert codes(audit(honest, "--expect", "0" * 64)) == {"not_verified"}
    run = Forger(honest).run
    write(run / "items.jsonl", "")
    assert "hash mismatch: items.jsonl" in said(audit(run), "not_verified")
    reseal(run)
    assert (codes(found := audit(run)), found["grades"]) == ({"not_recomputed"}, [])
    os.remove(run / "MANIFEST.json")
    assert audit(run)["level"] is None
    assert "FAILED" in ts("ts-audit", write("junk.zip", "PK junk"), status=1).stdout
    assert "does not exist" in ts("ts-audit", "absent", status=2).stderr


def test_a_run_sealed_before_it_was_estimated_or_graded_is_in_doubt_and_its_producer_is_told(honest):
    run = Forger(honest).run
    for name, level, steps in (
        ("scorecard.json", "replies", "through ts-grade."),
        ("estimates.json", "files", "through ts-estimate and ts-grade."),
    ):
        for each in (name, "MANIFEST.json"):
            (run / each).unlink()
        assert steps in ts("ts-bundle", run).stderr
        found = audit(run)
        assert (found["verdict"], found["level"], codes(found)) == ("doubted", level, {"not_graded"})
        assert name in said(found, "not_graded")
        assert f"{name}: is missing" in ts("ts-recompute", run, status=1).stdout
        if name == "scorecard.json":
            assert "not_graded" in ts("ts-report", run, "-o", "-").stdout
    (run / "MANIFEST.json").unlink()
    assert audit(forgery.finish(run))["verdict"] == "passed"


JUNK = [None, True, -1, 1e308, "", "\x1b[2J\n", "x" * 5000, [], [[]], {}, {"a": None}, [{"step": "turn 1"}]]


def test_junk_anywhere_in_a_trace_or_a_plan_gets_an_answer_and_never_a_silent_pass(honest):
    def spoil(value):
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if isinstance(value[key], dict | list) and value[key] and chance.random() < 0.8:
            spoil(value[key])
        else:
            value[key] = chance.choice(JUNK)

    chance, forger = random.Random(1), Forger(honest)
    for row in quiz.DATA:
        forger.edit_trace(row["id"], lambda trace: [spoil(trace) for _ in range(3)])
    for number, text in enumerate(["[" * 100_000, "null", "[]", '{"a": 1}', "\0", '{"format": 7}']):
        write(forger.trace(f"q{number}"), text)
    shown = ts("ts-audit", forger.mend(), status=1).stdout
    assert "[bad_trace]" in shown
    assert "\x1b" not in shown
    for params, verdict in (
        ({"turns": [1]}, "doubted"),
        ({"checks": {"a": []}}, "doubted"),
        ({"prompt": "{absent}"}, "doubted"),
        ({"shards": 2}, "doubted"),
        ({"reuse": "../x"}, "passed"),
    ):
        forger = Forger(honest)
        forger.pin_card(NEAR)
        forger.lock["packs"][0]["params"] |= params
        assert audit(forger.mend())["verdict"] == verdict, params


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"pattern": "(a|aa|a)+$"}, "far longer"),
        ({"target_pattern": "(a|aa|a)+$|b"}, "far longer"),
        ({"prompt": "{text}" * 20_000}, "over the limit of 64 MiB"),
    ],
)
def test_a_plan_that_is_made_to_be_slow_or_huge_is_given_up_on(honest, params, cause, monkeypatch):
    # The slow ones would take years, so any allowance runs out. The huge one must not meet it.
    monkeypatch.setattr(allowance, "AT_FIRST_S", 0.1 if cause == "far longer" else 1000)
    forger, slow = Forger(honest), "a" * 60 + "b"
    forger.pin_card(NEAR)
    forger.lock["packs"][0]["params"] |= params
    forger.claim_another_qa()
    forger.edit_data(lambda line: line["row"].update(target=slow, padding="x" * 4000 * ("prompt" in params)))
    for row in quiz.DATA:
        forger.edit_trace(row["id"], lambda t: t["response"]["choices"][0]["message"].update(content=slow))
    found = audit(forger.mend())
    assert (found["verdict"], found["level"]) == ("doubted", "figures")
    assert cause in said(found, "not_derived")


def test_the_reference_explains_every_code_and_no_other():
    page = (ROOT / "docs/reference/findings.md").read_text(encoding="utf-8").partition("## Codes")[2]
    assert sorted(re.findall(r"(?m)^\| `(\w+)` \|", page)) == sorted(ADVICE)
