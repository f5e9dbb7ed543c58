"""After any fault, the next ts-run does only what is left, and every attempt stays on record."""

import os
import pty
import random
import shutil
import signal
import subprocess
from functools import partial
from pathlib import Path

import pytest

from support.commands import environment, ts, ts_json
from support.runs import REACHES_ITS_SYSTEM, Runtime, also_uncontained, wait_until
from support.servers import Web

RESUMES = {"resumes": True}


@also_uncontained
@pytest.mark.parametrize("is_caught", [True, False], ids=["caught", "SIGKILL"])
def test_a_signal_leaves_no_pack_running_and_loses_no_row(runtime, is_caught):
    """SIGINT and SIGTERM have one handler, so each runtime gets the one that it is likely to meet."""
    number = (signal.SIGTERM if runtime.engine else signal.SIGINT) if is_caught else signal.SIGKILL
    code = """
        for number in sorted(set(range(100)) - answered()):
            if number == 60 and params["replicate"] == 1 and not RESUME:
                put("items.jsonl", '{"item_id": "torn', "a")
                hang()
            put(f"traces/{number}.txt", "asked")
            row(number, trace_ref=f"traces/{number}.txt")
    """
    run = runtime.freeze(code, manifest=RESUMES, replicates=2)
    with run.started("--jobs", "1") as process:
        run.wait_for_rows(60, unit="probe-1")
        wait_until(run.running)
        process.send_signal(number)
        assert process.wait() == -number
    wait_until(lambda: not run.running())
    assert not run.merged()

    run.run()
    attempts = [(line["unit"], line["ending"], line["rows"]) for line in run.ledger()[:-1]]
    assert attempts == [
        ("probe-0", "succeeded", 100),
        ("probe-1", "interrupted", 60),
        ("probe-1", "succeeded", 40),
    ]
    assert len(run.rows()) == 200
    assert all((run.path / row["trace_ref"]).read_text() == "asked" for row in run.rows())
    assert run.leftovers() == []


def test_the_ledger_counts_what_a_crashed_attempt_spent(sandbox):
    code = """
        if not RESUME:
            rows(60, cost={"tokens": 10})
            sys.exit(1)
        assert answered() == set(range(60))
        rows(60, 100, cost={"tokens": 10})
    """
    run = sandbox.freeze(code, manifest=RESUMES)
    run.run(status=1)
    run.run()
    assert [line["cost"] for line in run.ledger()] == [{"tokens": 600}, {"tokens": 400}, {"tokens": 1000}]
    assert len(run.rows()) == 100


def test_a_pack_that_does_not_resume_sees_its_last_output_and_starts_afresh(runtime):
    code = """
        if not RESUME:
            rows(200, 203, cost={"tokens": 1})
            put("checkpoint", "half way")
            sys.exit(1)
        report(
            checkpoint=open(RESUME + "/checkpoint").read(),
            writable=attempted(lambda: open(RESUME + "/checkpoint", "a").close()) is None,
        )
    """
    run = runtime.freeze(code)
    run.run(status=1)
    run.run()
    assert run.facts(2) == {"checkpoint": "half way", "writable": False}
    assert [row["item_id"] for row in run.rows()] == ["q000"]
    assert run.ledger()[-1]["cost"] == {"tokens": 3}


def test_a_resumed_attempt_may_have_nothing_left_to_write(sandbox):
    run = sandbox.freeze("if not RESUME:\n    rows(5)\n    sys.exit(1)", manifest=RESUMES)
    run.run(status=1)
    run.run()
    assert len(run.rows()) == 5


def test_rows_of_an_attempt_with_bad_output_are_not_kept(sandbox):
    run = sandbox.freeze("rows(5, trace_ref='gone')\nsys.exit(3 if RESUME else 1)", manifest=RESUMES)
    for _ in range(2):
        run.run(status=1)
    assert [(run.attempt(n)["exit_code"], run.attempt(n)["counted"]) for n in (1, 2)] == [(1, False)] * 2


def test_a_finished_run_is_left_alone(sandbox):
    run = sandbox.freeze("rows(5)")
    run.run()
    before = run.everything()
    assert "nothing left to run" in run.run().stdout
    run.run("--retry-errors")
    assert run.everything() == before


def test_killed_at_random_moments_a_run_ends_as_an_undisturbed_one(runtime):
    code = """
        import random
        expect(range(40))
        for number in sorted(set(range(40)) - answered()):
            time.sleep(0.02)
            put(f"traces/{number}.txt", f"q{number:03}")
            correct = random.Random(params["seed"] + number).random() < 0.7
            row(number, outcome={"correct": correct}, trace_ref=f"traces/{number}.txt")
    """
    calm = Runtime("uncontained").freeze(code, manifest=RESUMES, replicates=4, into="calm")
    assert "160 row(s) merged" in calm.run().stdout
    undisturbed = figures(calm)
    chance, kills = random.Random(7), 0
    wanted = {"kubernetes": 2, "docker": 4}.get(runtime.name, 12)  # a pod takes seconds to start
    while kills < wanted:
        # A run may finish before all the kills are spent, and then another is started.
        run = runtime.freeze(code, manifest=RESUMES, replicates=4, into=f"after{kills}")
        while kills < wanted and not run.merged():
            enough = rows_written(run) + chance.randint(1, 50)
            with run.started("--jobs", "2") as process:
                wait_until(partial(has_got_to, run, enough, process))
            kills += 1
        run.run()
        assert figures(run) == undisturbed
        assert all((run.path / row["trace_ref"]).read_text() == row["item_id"] for row in run.rows())
        wait_until(lambda run=run: not run.running())
        assert run.leftovers() == []
        run.recompute()
    assert any(b"ts-run was killed" in path.read_bytes() for path in Path().glob("after*/ledger/*"))


def rows_written(run):
    return sum(path.read_bytes().count(b"\n") for path in run.path.glob("runs/*/*/output/items.jsonl"))


def has_got_to(run, rows, process):
    return process.poll() is not None or rows_written(run) >= rows


def figures(run):
    outcomes = [{**row, "trace_ref": None} for row in run.rows()]
    return outcomes, ts_json("ts-estimate", run.path)["estimates"]


FLAKY = """
    expect(range(10))
    state = fetch(systems["system_under_test"]["params"]["base_url"])[1]
    for number in sorted(set(range(10)) - answered()):
        if state == "outage" and params["replicate"] == 0 and number in (3, 7):
            row(number, outcome={}, error="HTTP 503")
        elif state != "outage" or params["replicate"] != 1 or number != 5:
            row(number)
            if state == "crash":
                sys.exit(1)
            if state == "hang":
                hang()
"""


@pytest.fixture
def after_an_outage(sandbox):
    """Replicate 0 has two errors, replicate 1 an unreported item, and replicate 2 is whole."""
    with Web("outage") as server:
        manifest = RESUMES | REACHES_ITS_SYSTEM
        run = sandbox.freeze(
            FLAKY, manifest=manifest, system={"params": {"base_url": server.url}}, replicates=3
        )
        run.run()
        assert errors(run) == ["HTTP 503", "HTTP 503", "not reported"]
        yield run, server


def errors(run):
    return [row["error"] for row in run.rows() if "error" in row]


def test_retry_errors_asks_again_for_just_the_errored_and_unreported_items(after_an_outage):
    run, server = after_an_outage
    ts("ts-estimate", run.path)
    server.text = "well"
    run.run("--retry-errors")
    assert errors(run) == []
    retries = [(line["unit"], line["rows"]) for line in run.ledger() if line.get("retry_errors")]
    assert retries == [("probe-0", 2), ("probe-1", 1)]
    assert "stale" in ts("ts-bundle", run.path, status=2).stderr


def test_a_retry_that_fails_still_merges(after_an_outage):
    run, server = after_an_outage
    server.text = "crash"
    run.run("--retry-errors", status=1)
    assert errors(run) == ["HTTP 503"]
    run.run()
    run.recompute()


def test_a_retry_that_is_killed_is_merged_by_the_next_run(after_an_outage):
    run, server = after_an_outage
    server.text = "hang"
    with run.started("--retry-errors", "--unit", "probe-0"):
        run.wait_for_rows(1, attempt=2)
    ts("ts-estimate", run.path, status=2)
    run.run()
    assert errors(run) == ["HTTP 503", "not reported"]
    assert run.ledger()[1]["ending"] == "interrupted"
    run.recompute()


def test_a_retry_cannot_replace_an_answer(sandbox):
    code = """
        row(0, outcome={"correct": bool(RESUME)})
        row(1, outcome={}, error="second" if RESUME else "first")
    """
    run = sandbox.freeze(code)
    run.run()
    run.run("--retry-errors")
    assert [(row.get("outcome"), row.get("error")) for row in run.rows()] == [
        ({"correct": False}, None),
        (None, "second"),
    ]


@pytest.mark.parametrize(
    "lost", [["items.jsonl"], ["items.jsonl", "environment.json", "ledger/RUNLOG.jsonl"]]
)
def test_a_merge_that_was_cut_short_is_made_again(sandbox, lost):
    run = sandbox.freeze("rows(5)")
    run.run()
    before = run.rows(), run.ledger(), run.environment()
    for name in lost:
        (run.path / name).rename((run.path / name).with_name(f".ts-{len(name)}.tmp"))
    run.run()
    assert (run.rows(), run.ledger(), run.environment()) == before
    assert run.leftovers() == []


def test_a_merged_attempt_cannot_be_dropped_and_made_again(sandbox):
    run = sandbox.freeze("rows(5)")
    run.run()
    shutil.rmtree(run.folder())
    (run.path / "items.jsonl").unlink()
    assert "attempt.json is missing" in run.run(status=2).stderr
    assert not run.folder().exists()


def test_a_terminal_that_closes_interrupts_the_run_and_leaves_no_litter(sandbox):
    run = sandbox.freeze("rows(3)\nRESUME or hang()", manifest={"network": {"egress": ["api.example"]}})
    ours, theirs = pty.openpty()
    streams = {"stdout": theirs, "stderr": theirs, "preexec_fn": lambda: os.login_tty(theirs)}
    with subprocess.Popen(["ts-run", run.path], env=environment(), **streams) as process:
        os.close(theirs)
        run.wait_for_rows(3)
        os.close(ours)
        assert process.wait(60) == -signal.SIGHUP
    assert (run.attempt()["ending"], run.attempt()["message"]) == ("interrupted", "ts-run got SIGHUP")
    assert run.leftovers() == []
