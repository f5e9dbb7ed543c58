import errno
import json
import os
import shutil
import signal
import subprocess
import tomllib
from pathlib import Path

import pytest

from support.commands import ROOT, environment, read_json, ts, ts_json, write, write_rows
from ts_core import __version__, cli, files, table

COMMANDS = sorted(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"])


@pytest.mark.parametrize("command", COMMANDS)
def test_every_tool_has_help_and_a_version_and_refuses_an_unknown_option(command):
    assert ts(command, "--help").stdout.startswith(f"usage: {command} ")
    assert ts(command, "--version").stdout == f"{command} {__version__}\n"
    assert "--bogus" in ts(command, "--bogus", status=2).stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe_ends_a_tool_quietly(command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([command, "--help"], stdout=writer, stderr=subprocess.PIPE, env=environment())
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


@pytest.mark.parametrize("command", COMMANDS)
def test_output_that_cannot_be_written_is_no_answer(command):
    done = ts("sh", "-c", f"{command} --help > /dev/full", status=2)
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_prefix_of_an_option_is_refused_with_the_full_name():
    assert "did you mean '--manifests'?" in ts("ts-validate", "--manifest", "x", "plan.yaml", status=2).stderr


def test_json_changes_the_form_of_a_refusal_and_not_the_status():
    (problem,) = ts_json("ts-freeze", "absent.yaml", "-o", "run", status=2)["problems"]
    assert list(problem) == ["code", "column", "line", "message", "path"]
    assert problem["path"] == "absent.yaml"


def test_a_table_aligns_wide_text_and_disarms_control_characters():
    shown = table.render(["name", "n"], [["日本", "1"], ["\x1b[2J\n", "10"]], right={"n"})
    assert shown.splitlines() == ["name        n", "日本        1", "\\x1b[2J\\n  10"]


def test_an_output_path_may_be_a_stream_and_not_a_directory():
    row = '{"item_id": "a", "outcome": {"ok": true}}'
    assert ".: Is a directory" in ts("ts-estimate", "-", "--out", ".", stdin=row, status=2).stderr
    ts("sh", "-c", "ts-estimate - --out /dev/fd/3 3> written", stdin=row)
    assert read_json("written")["estimates"][0]["k"] == 1


def test_text_that_would_reorder_or_hide_a_line_is_shown_and_other_scripts_are_kept():
    assert cli.printable("a\u202eb\u2067c\u200b\u2028\U000e0041") == r"a\u202eb\u2067c\u200b\u2028\U000e0041"
    for name in ("हिन्दी", "Doe\u0308", "می\u200cخواهم"):
        assert cli.printable(name) == name
    assert table.width("नेपाल") == 4


def test_no_tool_lets_a_name_reverse_the_terminals_line():
    name = "a\u202eb"
    row = {"pack_id": name, "stratum": {name: name}, "outcome": {name: True}, "cost": {name: 1}}
    write_rows(f"{name}/items.jsonl", [row | {"item_id": f"{name}{number}"} for number in range(3)])
    shutil.copytree(name, "copy")
    write("table.csv", f"id,{name},model\n1,true,{name}\n")
    rule = {"level": name, "condition": "greater_equal", "threshold": 0}
    indicator = {"id": "i", "name": name, "metric": {"name": name}, "assessment": [rule]}
    write("card.yaml", json.dumps({"score_card_name": name, "levels": [name], "indicators": [indicator]}))
    for command in (
        ["ts-estimate", name, "--by", name],
        ["ts-compare", name, "copy", "--by", name],
        ["ts-grade", name, "--score-card", "card.yaml"],
        ["ts-bundle", name, "--archive", f"{name}.zip"],
        ["ts-verify", name],
        ["ts-recompute", name],
        ["ts-report", name],
        ["ts-import", "table.csv", "--outcome", name, "--pack", "model", "-o", f"{name}2"],
        ["ts-init", f"{name}3"],
    ):
        done = ts(*command)
        assert "\u202e" not in done.stdout + done.stderr, command
        assert r"a\u202eb" in done.stdout + done.stderr, command
    assert "\u202e" not in Path(f"{name}.html").read_text("utf-8")


def test_ctrl_c_while_a_tool_is_being_imported_ends_it_quietly():
    write("early/getopt.py", "import os, signal\nos.kill(os.getpid(), signal.SIGINT)\n")
    done = ts("ts-size", "--help", env={"PYTHONPATH": "early"}, status=-signal.SIGINT)
    assert not done.stderr


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGINT, signal.SIGTERM])
def test_a_signal_in_the_middle_of_a_write_leaves_nothing_behind(number):
    write("run/a", "")
    write("hook/sitecustomize.py", f"import os\nos.fsync = lambda _: os.kill(os.getpid(), {number:d})\n")
    assert not ts("ts-bundle", "run", env={"PYTHONPATH": "hook"}, status=-number).stderr
    assert os.listdir("run") == ["a"]
    ts("sh", "-c", f"trap '' {number:d}; ts-bundle run", env={"PYTHONPATH": "hook"})


def test_without_hard_links_a_new_file_is_written_and_none_is_replaced(monkeypatch):
    def link(*_):
        raise OSError(errno.EPERM, "as on exFAT")

    monkeypatch.setattr(os, "link", link)
    files.write(Path("a"), b"first", replace=False)
    with pytest.raises(FileExistsError):
        files.write(Path("a"), b"second", replace=False)
    assert (os.listdir(), Path("a").read_bytes()) == (["a"], b"first")
