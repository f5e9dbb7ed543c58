import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.commands import environment, read_json, ts, ts_json, write, write_rows
from support.manifests import NODE, TICKET_SCHEMA, WORKFLOW, without

FILE = ".punica/evals.yaml"
GOOD = json.dumps(NODE)
INVALID = json.dumps(without(NODE, "version"))


def suite(cases, target="{id: ivy.node.generate}", more="thresholds: {manifest.valid: 0.9}"):
    write_rows(".punica/evals/cases.jsonl", cases)
    return write(FILE, f"id: nodes\ntarget: {target}\ncases: .punica/evals/cases.jsonl\n{more}\n")


def scripted(script, cases, more):
    write("generate.sh", f"#!/bin/sh\n{script}\n").chmod(0o755)
    return suite(cases, "{id: ivy.node.generate, command: [./generate.sh]}", more)


def recorded(*outputs):
    return [{"id": f"c{at}", "outputs": texts} for at, texts in enumerate(outputs)]


def report(status):
    return ts_json("manifest-score", "--suite", FILE, status=status)["suites"][0]


def test_a_mean_equal_to_its_threshold_passes_and_one_below_fails():
    suite(recorded([GOOD] * 5, [GOOD] * 4 + [INVALID]))
    assert (
        "nodes passes, though the interval of manifest.valid" in ts("manifest-score", "--suite", FILE).stdout
    )
    suite(recorded([GOOD] * 2699 + ["no"] * 301))
    assert "manifest.valid is 89.97%, below 90%" in ts("manifest-score", "--suite", FILE, status=1).stdout


def test_rounding_does_not_fail_a_coverage_that_meets_its_threshold():
    sparse = json.dumps(without(NODE, "id", "version"))
    suite(recorded([sparse] * 109), more="thresholds: {schema.requiredCoverage: 0.6}")
    assert report(0)["pass"]


def test_without_thresholds_every_attempt_must_be_valid():
    suite(recorded([GOOD, GOOD]), more="")
    assert report(0)["pass"]
    suite(recorded([GOOD, INVALID]), more="")
    assert not report(1)["pass"]


def test_parse_failures_are_reported_apart_from_schema_failures():
    suite(recorded([GOOD, f"```json\n{GOOD}\n```", "Sorry"], [INVALID, "{}", "\ud83d"]))
    found = report(1)
    assert [found[key] for key in ("attempts", "parsed", "valid", "fencesStripped", "errors")] == [
        6,
        4,
        2,
        1,
        6,
    ]
    assert found["meanErrorCount"] == 1.5
    assert [(case["valid"], case["attempts"]) for case in found["cases"]] == [(2, 3), (0, 3)]
    assert [fault["message"] for fault in found["parseFailures"]] == [
        "is not JSON: invalid character",
        "is not JSON: it is not well-formed Unicode",
    ]
    text = ts("manifest-score", "--suite", FILE, status=1).stdout
    for part in (
        "2 of 3",
        "parse failures: 2 attempts",
        "schema failures: 2 attempts\n    2  /version is missing",
    ):
        assert part in text


def test_the_interval_is_the_one_that_the_rows_give():
    suite(
        recorded(*[[GOOD] * valid + [INVALID] * (3 - valid) for valid in [3] * 12 + [2] * 4 + [1, 0, 0, 0]])
    )
    rate = report(1)["rates"]["manifest.valid"]
    assert (rate["mean"], rate["low"], rate["high"]) == pytest.approx((0.75, 0.5533215275, 0.8737179947))
    ts(
        "ts-estimate",
        "-",
        "--out",
        "e.json",
        stdin=ts("manifest-score", "--suite", FILE, "--items", status=1).stdout,
    )
    (figure,) = [one for one in read_json("e.json")["estimates"] if one["metric"] == "manifest.valid"]
    assert (figure["low"], figure["high"]) == pytest.approx((rate["low"], rate["high"]))


def test_uneven_attempts_count_as_clusters():
    suite(recorded(*[[GOOD] * k + ["no"] * (n - k) for k, n in [(9, 10), (4, 5), (20, 20), (1, 5), (8, 10)]]))
    rate = report(1)["rates"]["manifest.valid"]
    assert (rate["mean"], rate["low"], rate["high"]) == pytest.approx((0.84, 0.3826483702, 0.9608096233))


def test_each_attempt_runs_in_the_project_with_its_input_and_at_the_same_time_as_the_others():
    wait_for_all = (
        'touch "seen.$TS_CASE_ID.$TS_ATTEMPT"; until [ "$(ls seen.* | wc -l)" -eq 4 ]; do sleep 0.02; done'
    )
    scripted(
        f"{wait_for_all}; cat",
        [{"id": "text", "input": GOOD}, {"id": 2, "input": NODE}],
        "attempts: 2",
    )
    assert ts_json("manifest-score", "--suite", Path(FILE).resolve(), cwd="/")["suites"][0]["valid"] == 4
    assert sorted(path.name for path in Path().glob("seen.*")) == [
        "seen.2.0",
        "seen.2.1",
        "seen.text.0",
        "seen.text.1",
    ]


def test_a_command_that_fails_never_passes_whatever_it_printed():
    script = 'cat; case $TS_ATTEMPT in 1) echo "bad key sk-1" >&2; exit 3;; 2) kill -9 $$;; esac'
    scripted(script, [{"id": "a", "input": GOOD}], "attempts: 3\nthresholds: {json.parse: 0.5}")
    found = report(1)
    assert (found["commandsFailed"], found["parseFailures"]) == (2, [])
    assert found["rates"]["json.parse"]["mean"] == 1 / 3
    assert found["cases"][0]["reasons"][1:] == [
        "the command exited with status 3: bad key sk-1",
        "the command was killed by signal 9",
    ]
    scripted("cat; sleep 600", [{"id": "a", "input": GOOD}], "timeout_s: 0.2")
    assert report(1)["cases"][0]["reasons"] == ["the command timed out after 0.2 s"]


def test_a_failed_command_is_a_missing_value_without_its_own_words():
    suite([{"id": "a", "input": ""}], '{id: ivy.node.x, command: "echo sk-1 >&2; exit 3"}')
    row = json.loads(ts("manifest-score", "--suite", FILE, "--items", status=1).stdout)
    assert row == {
        "item_id": "a",
        "pack_id": "nodes",
        "replicate": 0,
        "error": "the command exited with status 3",
    }


def test_endless_output_is_cut_off_and_unparsed():
    scripted("yes", [{"id": "a", "input": "x" * 1_000_000}], "")
    assert "longer than the limit" in report(1)["parseFailures"][0]["message"]


@pytest.mark.parametrize("ending", ["cat", "sleep 600"])
def test_nothing_is_left_running_after_the_command_ends_or_the_suite_is_stopped(ending):
    os.mkfifo("alive")
    scripted(f"exec 3>alive; sleep 600 & {ending}", [{"id": "a", "input": GOOD}], "")
    argv = ["manifest-score", "--suite", FILE]
    with (
        subprocess.Popen(argv, env=environment(), stdout=subprocess.DEVNULL) as runner,
        open("alive") as alive,
    ):
        if ending != "cat":
            runner.terminate()
        assert alive.read() == ""  # returns when the last process that holds the pipe is gone
    assert runner.returncode == (0 if ending == "cat" else -signal.SIGTERM)


def test_several_suites_each_with_their_own_options():
    write_rows("tickets.jsonl", recorded(['{"title": "x", "priority": "low"}']))
    write_rows("flows.jsonl", recorded([json.dumps(WORKFLOW)]))
    write("ticket.json", json.dumps(TICKET_SCHEMA))
    write(
        FILE,
        """suites:
  - target: {id: helpdesk}
    cases: tickets.jsonl
    engines: [{id: manifest, options: {kind: ticket, schemas: {ticket: ticket.json}}}]
  - target: {id: workflow.plan}
    cases: flows.jsonl
    engines: [{id: manifest, options: {capabilities: [files.*]}}]
""",
    )
    found = ts_json("manifest-score", "--suite", FILE, status=1)["suites"]
    assert [(one["kind"], one["pass"], one["unknownCapabilities"]) for one in found] == [
        ("ticket", True, 0),
        ("workflow", False, 1),
    ]


@pytest.mark.parametrize(
    ("target", "more", "message"),
    [
        (
            "ivy.node.x",
            "thresholds: {manifest.errorCount: 1}",
            "evals.yaml:4:14: manifest.errorCount is a counter",
        ),
        ("ivy.node.x", "thresholds: {manifest.vaild: 1}", "did you mean 'manifest.valid'"),
        ("ivy.node.x", "thresholds: {manifest.valid: 90}", "did you mean 0.9?"),
        ("ivy.node.x", "treshold: {manifest.valid: 1}", "did you mean 'thresholds'"),
        ("ivy.node.x", "attempts: 0", "at least 1"),
        ("ivy.node.x", "engines: [manifest, judge]", "unknown engine 'judge'"),
        ("workflow.x", "thresholds: {schema.requiredCoverage: 1}", "workflow has no schema.requiredCoverage"),
        ("assistant", "", "names no kind"),
    ],
)
def test_a_bad_suite_is_refused_before_any_command_runs(target, more, message):
    suite([{"id": "a", "input": "x"}], f"{{id: {target}, command: [touch, ran]}}", more)
    assert message in ts("manifest-score", "--suite", FILE, status=2).stderr
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("cases", "command", "message"),
    [
        ([], "", "no attempts to score"),
        ([{"id": "a", "outputs": []}], "", "cases.jsonl:1: bad case"),
        ([{"id": "a", "output": GOOD}], "", "needs an input"),
        (
            [{"id": 1, "outputs": [GOOD]}, {"id": "1", "outputs": [GOOD]}],
            "",
            "cases.jsonl:2: the id '1' is given twice",
        ),
        ([{"id": "a", "input": "x"}], "", "needs a command"),
        ([{"id": "a", "input": "x"}], ", command: [./absent]", "'./absent' is not found"),
    ],
)
def test_cases_that_cannot_be_attempted_are_refused(cases, command, message):
    suite(cases, f"{{id: ivy.node.x{command}}}")
    assert message in ts("manifest-score", "--suite", FILE, status=2).stderr
