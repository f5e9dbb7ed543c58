"""Each way of installing gives tools that work far from the checkout."""

import os
import sys
from pathlib import Path

import pyarrow.parquet
import pytest

from support import starter
from support.commands import ROOT, program, ts, write

INSPECT_PLAN = """
plan_name: p
access_tier: black_box
systems: {bot: {type: llm_api, params: {base_url: "http://127.0.0.1:1/v1", model: m}}}
packs: [{id: inspect, systems: {system_under_test: bot}, inputs: {task.py: task.py}, params: {task: task.py}}]
"""


def other_python(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} does not name a Python")


def pip_install(python, what):
    ts(python, "-m", "venv", "env")
    ts("env/bin/pip", "install", "--no-compile", what, timeout=600)
    return "env/bin"


def wheel_from_sdist(python):
    ts(sys.executable, "-m", "build", "--outdir", "dist", ROOT, timeout=600)
    return pip_install(python, *Path("dist").glob("*.whl"))


def from_git(python):
    program("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return pip_install(python, f"git+{ROOT.as_uri()}")


def uv_tool(python):
    places = {"UV_TOOL_DIR": os.path.abspath("tools"), "UV_TOOL_BIN_DIR": os.path.abspath("bin")}
    ts("uv", "tool", "install", "--system-certs", "--python", python, ROOT, env=places, timeout=600)
    return "bin"


def lowest_versions(python):
    ts("uv", "venv", "--python", python, "env")
    options = ["--system-certs", "--python", "env", "--resolution", "lowest-direct"]
    # Old releases have no wheels for a newer Python, and may not compile for it.
    options += ["--only-binary", ":all:", "--no-binary", "touchstone-tools"]
    ts("uv", "pip", "install", *options, f"{ROOT}[kubernetes,parquet]", timeout=600)
    return "env/bin"


@pytest.mark.parametrize(
    ("install", "python"),
    [
        (wheel_from_sdist, "TS_PYTHON3123"),  # Ubuntu 24.04's, whose compiler has faults of its own
        (from_git, "TS_PYTHON_NEWEST"),
        (uv_tool, None),
        (lowest_versions, None),
    ],
)
def test_an_installed_copy_takes_a_new_project_to_a_verified_bundle(install, python):
    tools = Path(install(other_python(python) if python else sys.executable)).absolute()
    bare = {"PATH": os.defpath, "MAKEFLAGS": ""}
    ts(tools / "ts-init", "my first", env=bare)
    made = ts(program("make"), "-C", starter.on_a_spare_port("my first"), env=bare)
    assert ": PASSED." in made.stdout
    assert "Grades" in Path("my first/out/latest.html").read_text(encoding="utf-8")
    ts(tools / "ts-recompute", "my first/out/latest", env=bare)
    scored = ts(tools / "manifest-score", "--kind", "workflow", stdin='{"output": "{}"}', env=bare, status=1)
    assert "/graph is missing" in scored.stdout

    pyarrow.parquet.write_table(pyarrow.table({"id": ["a"], "ok": [True]}), "table")
    read = [tools / "ts-import", "table", "--outcome", "ok"]
    if install is lowest_versions:
        assert '"outcome":{"ok":true}' in ts(*read, env=bare).stdout
        ts(tools / "python", "-c", "import ts_run.runtimes.kubernetes.runtime", env=bare)
    else:
        assert "pip install 'touchstone-tools[parquet]'" in ts(*read, env=bare, status=2).stderr
    if install is from_git:
        write("task.py", "")
        ts(tools / "ts-freeze", write("plan.yaml", INSPECT_PLAN), "-o", "run", env=bare)
        said = ts(tools / "ts-run", "run", env=bare, status=2).stderr
        assert "pip install 'touchstone-tools[inspect]'" in said
