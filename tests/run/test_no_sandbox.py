"""On a machine with no sandbox the shipped qa runs all the same, and any other pack gets the remedy."""

import shutil
from pathlib import Path

import pytest

from support.chat import ChatEndpoint
from support.commands import BIN, ROOT, read_json, ts, ts_json, write
from support.qa import freeze_qa, items
from ts_run.runtimes.sandbox import remedies

NO_BUBBLEWRAP = {"PATH": str(BIN)}


def test_another_pack_runs_only_when_told_to(sandbox):
    run = sandbox.freeze("rows(1)")
    (problem,) = ts_json("ts-run", run.path, status=2, env=NO_BUBBLEWRAP)["problems"]
    assert problem["code"] == "no_sandbox"
    assert "bubblewrap is not installed" in problem["message"]
    assert not (run.path / "runs").exists()
    ts("ts-run", "--probe", status=1, env=NO_BUBBLEWRAP)
    run.run("--uncontained", env=NO_BUBBLEWRAP)


def test_the_shipped_qa_runs_through_the_gate_and_the_evidence_says_how():
    forbidden = write("bin/bwrap", '#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap 0.9.0\n')
    forbidden.chmod(0o755)
    with ChatEndpoint() as endpoint:
        run = freeze_qa("run", endpoint, items("yes", "no"))
        done = ts("ts-run", run, env={"PATH": f"{Path.cwd()}/bin:{BIN}"})
    assert "2 row(s) merged, NOT CONTAINED" in done.stdout
    environment = read_json(run / "environment.json")
    assert environment["contained"] is False
    assert [contact["port"] for contact in environment["packs"][0]["contacts"]] == [endpoint.port]


def test_a_changed_qa_is_another_pack():
    shutil.copytree(ROOT / "packs/qa", "packs/qa")
    write("packs/qa/json.py", "")
    with ChatEndpoint() as endpoint:
        run = freeze_qa("run", endpoint, items("yes"))
        assert "is not the qa that came" in ts("ts-run", run, status=2, env=NO_BUBBLEWRAP).stderr


@pytest.mark.parametrize(
    ("system", "params"),
    [
        ({"api": "python", "params": {"call": "app:run"}}, {}),
        ({}, {"scorer": "python", "call": "app:run"}),
        ({}, {"checks": {"polite": {"scorer": "python", "call": "app:run"}}}),
    ],
)
def test_qa_with_the_users_code_needs_the_sandbox(sandbox, system, params):
    write("app.py", "def run(*given):\n    return True\n")
    write("data.csv", "text,target\nhello,yes\n")
    pack = {
        "id": "qa",
        "systems": {"system_under_test": "bot"},
        "inputs": {name: name for name in ("app.py", "data.csv")},
        "params": {"prompt": "{text}", **params},
    }
    bot = {"type": "llm_api", "params": {"base_url": "http://127.0.0.1:9/v1", "model": "m"}, **system}
    run = sandbox.freeze_plan([pack], systems={"bot": bot})
    assert "qa runs Python code from its inputs" in run.run(status=2, env=NO_BUBBLEWRAP).stderr


@pytest.mark.parametrize(
    ("name", "text", "remedy"),
    [
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "sudo tee /etc/apparmor.d/bwrap"),
        ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "0\n", "ask the administrator"),
        ("proc/sys/kernel/unprivileged_userns_clone", "0\n", "sysctl -w kernel.unprivileged_userns_clone=1"),
        ("proc/sys/user/max_user_namespaces", "0\n", "sysctl -w user.max_user_namespaces="),
        (".dockerenv", "", "--security-opt seccomp=unconfined"),
        ("etc/os-release", "ID=ubuntu\nID_LIKE=debian\n", "sudo apt install bubblewrap"),
        ("etc/os-release", 'ID="rocky"\nID_LIKE="rhel centos fedora"\n', "sudo dnf install bubblewrap"),
        ("etc/os-release", "ID=nixos\n", "install the package bubblewrap"),
    ],
)
def test_the_remedy_fits_the_system(tmp_path, name, text, remedy):
    write(tmp_path / name, text)
    said = remedies.not_installed(tmp_path) if "os-release" in name else remedies.forbidden("bwrap", tmp_path)
    assert remedy in said
