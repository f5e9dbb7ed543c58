"""What ts-run refuses, and what it shows."""

import fcntl
import os
import pty
import re
import shutil
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from support.commands import environment, ts, write


@pytest.mark.parametrize("name", ["plan.lock.json", "packs/*/entrypoint.py", "inputs/probe/data.txt"])
def test_a_change_to_anything_pinned_is_refused(sandbox, name):
    write("data.txt", "pinned")
    run = sandbox.freeze("rows(1)", inputs={"data.txt": "data.txt"})
    (path,) = run.path.glob(name)
    path.write_bytes(path.read_bytes() + b" ")
    assert "has changed since it was frozen" in run.run(status=2).stderr
    assert not (run.path / "runs").exists()


def test_an_input_that_changes_during_a_run_fails_the_unit(sandbox):
    write("data.txt", "pinned")
    code = "rows(1)\nwhile open('/input/data.txt').read() == 'pinned':\n    time.sleep(0.01)"
    run = sandbox.freeze(code, inputs={"data.txt": "data.txt"}, manifest={"resumes": True})
    with run.started() as process:
        run.wait_for_rows(1)
        write(run.path / "inputs/probe/data.txt", "edited!")
        assert process.wait() == 1
    assert "inputs changed while it ran" in run.attempt()["message"]
    assert not run.attempt()["counted"]


@pytest.mark.parametrize(("name", "words"), [("items.jsonl", "has changed"), ("trace.txt", "is missing")])
def test_an_attempts_files_are_checked_before_they_are_merged(sandbox, name, words):
    run = sandbox.freeze("put('trace.txt', '')\nrows(60, trace_ref='trace.txt')")
    run.run("--unit", "probe-0")
    path = run.folder() / "output" / name
    path.write_text(path.read_text().replace("false", "true")) if name == "items.jsonl" else path.unlink()
    assert words in run.run(status=2).stderr
    assert not run.merged()


def test_merged_rows_that_were_edited_are_refused_and_not_rebuilt(sandbox):
    run = sandbox.freeze("rows(3)")
    run.run()
    write(run.path / "items.jsonl", "")
    assert "items.jsonl has changed" in run.run(status=2).stderr


def test_a_sealed_run_is_refused(sandbox):
    run = sandbox.freeze("row(0, error='down')")
    run.run()
    ts("ts-bundle", run.path)
    assert "is sealed" in run.run("--retry-errors", status=2).stderr
    ts("ts-verify", run.path)


def test_a_run_can_be_moved_or_copied_half_way_but_not_used_read_only(sandbox):
    run = sandbox.freeze("rows(3)\nsys.exit(not RESUME)")
    run.run(status=1)
    read_only = ["--dev-bind", "/", "/", "--ro-bind", run.path, run.path.resolve()]
    assert "work on a writable copy" in ts("bwrap", *read_only, "ts-run", run.path, status=2).stderr
    shutil.copytree(run.path, "a copy")
    run.path.rename("moved")
    for path in ("a copy", "moved"):
        assert "3 row(s) merged" in ts("ts-run", path).stdout


def test_an_attempt_that_was_deleted_is_named(sandbox):
    run = sandbox.freeze("sys.exit(1)")
    run.run(status=1), run.run(status=1)
    shutil.rmtree(run.folder(1))
    assert "probe-0/1: is missing; restore it" in run.run(status=2).stderr


def test_the_longest_parameters_that_a_plan_may_have_reach_the_pack(sandbox):
    code = "report(length=len(systems['system_under_test']['params']['prompt']))"
    run = sandbox.freeze(code, system={"params": {"prompt": "x" * 130_000}})
    run.run()
    assert run.facts() == {"length": 130_000}


def test_mistakes_on_the_command_line_are_named(sandbox):
    run = sandbox.freeze("rows(1)")
    for words, message in [
        ([], "name one RUN"),
        (["nowhere"], "does not exist; ts-freeze"),
        (["plan.yaml"], "is not a directory"),
        (["packs"], "has no plan.lock.json"),
        (["run", "--unit", "probe-O"], "did you mean 'probe-0'"),
        (["run", "--jobs", "0"], "whole number above 0"),
        (["run", "--input", "data"], "NAME=PATH"),
        (["run", "--kube", "evals"], "a cluster runs only images"),
    ]:
        assert message in ts("ts-run", *words, status=2).stderr
    assert not (run.path / "runs").exists()


def test_a_pack_can_be_any_program(sandbox):
    script = """echo '{"item_id": "a"}' > /output/items.jsonl; echo logged > /dev/stderr"""
    run = sandbox.freeze("", manifest={"command": ["sh", "-c", script]})
    run.run()
    assert len(run.rows()) == 1
    assert (run.folder() / "pack.log").read_text() == "logged\n"


def test_the_sandbox_has_a_localhost_and_a_user(sandbox):
    code = "import getpass, socket\nreport(host=socket.gethostbyname('localhost'), user=getpass.getuser())"
    run = sandbox.freeze(code)
    run.run()
    assert run.facts() == {"host": "127.0.0.1", "user": "pack"}


def test_packages_from_pip_install_user_are_there_and_nothing_else_of_that_home(sandbox, tmp_path):
    base = tmp_path / "home/.local"
    write(base / "lib/python{}.{}/site-packages/mine.py".format(*sys.version_info), "value = 7")
    other = write(base / "share/other.txt", "")
    run = sandbox.freeze(f"import mine\nreport(value=mine.value, other=os.path.exists('{other}'))")
    outside_any_venv = {"PYTHONUSERBASE": str(base), "PYTHONPATH": os.pathsep.join(sys.path)}
    ts(sys._base_executable, "-c", "from ts_run.main import main; main()", "run", env=outside_any_venv)
    assert run.facts() == {"value": 7, "other": False}


def test_a_terminal_gets_a_bar_with_items_rate_and_time_left(sandbox):
    run = sandbox.freeze("expect(range(900))\nrows(5)\nhang()")
    bar = rb"5/900 \[\d\d:\d\d<[\d:]+, +[\d.]+( items/s|s/ items)\]"
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    shown = b""
    with subprocess.Popen(["ts-run", run.path], stderr=theirs, env=environment()) as process:
        os.close(theirs)
        with suppress(OSError):
            while not re.search(bar, shown) and (data := os.read(ours, 4096)):
                shown += data
        process.terminate()
    os.close(ours)
    assert re.search(bar, shown)


def test_anything_else_gets_plain_lines(sandbox):
    run = sandbox.freeze("rows(2)\nrow(2, error='down')", replicates=2)
    done = run.run("--jobs", "1")
    assert done.stderr == "probe-0: 3 row(s), 1 with an error\nprobe-1: 3 row(s), 1 with an error\n"
    assert done.stdout == "run: 2 of 2 unit(s) done, 6 row(s) merged\n"


def test_a_run_needs_no_standard_input_or_error(sandbox):
    run = sandbox.freeze("rows(2)")
    assert ts("sh", "-c", "ts-run run <&- 2>&-").stdout == "run: 1 of 1 unit(s) done, 2 row(s) merged\n"
    assert run.merged()
