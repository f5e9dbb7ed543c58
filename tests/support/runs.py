"""Freeze and run a pack whose code the test writes, the same way in every runtime.

The `runtime` fixture repeats a test in the sandbox, Docker and Kubernetes; `sandbox` is the first alone.
The code runs in the scope of probe_pack.py.
"""

import functools
import json
import os
import shutil
import subprocess
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.commands import environment, read_json, read_rows, ts, write
from support.servers import Web
from ts_core import files

MANIFEST = {
    "name": "probe",
    "version": "1",
    "input_systems": [{"name": "system_under_test", "type": "llm_api"}],
    "input_schema": [{"name": "code", "type": "string"}, {"name": "mark", "type": "string"}],
}
# A manifest that named a port would need an image of its own each time.
REACHES_ITS_SYSTEM = {"network": {"egress": ["{system_under_test.base_url}"]}}


@functools.cache
def _probe():
    return ts("ts-run", "--probe", status=None)


def need_sandbox():
    if _probe().returncode:
        pytest.skip(_probe().stdout.strip())


class Runtime:
    """`engine` is the support module that can list what an engine holds for a run."""

    def __init__(self, name):
        self.name, self.options, self.engine = name, [], None
        if name in ("sandbox", "sandbox without cgroups"):
            need_sandbox()
        elif name == "uncontained":
            self.options = ["--uncontained"]
        elif name == "docker":
            from support import docker

            docker.engine()
            self.engine = docker
        else:
            from support import cluster

            self.options, self.engine = ["--kube", cluster.namespace()], cluster

    def image(self, folder):
        from support import docker

        tag = docker.build_image(folder)
        return docker.push(tag) if self.name == "kubernetes" else tag

    def pack(self, code, *, manifest=None, **entry):
        """A plan's entry for a pack that runs this code. `manifest` and `entry` add to the defaults."""
        text = json.dumps({**MANIFEST, **(manifest or {})})
        folder = Path("packs", f"probe_{files.sha256(text.encode())[:8]}")
        write(folder / "manifest.yaml", text)
        shutil.copyfile(Path(__file__).with_name("probe_pack.py"), folder / "entrypoint.py")
        return {
            "id": "probe",
            "pack": folder.name,
            "systems": {"system_under_test": "bot"},
            "params": {"code": textwrap.dedent(code), "mark": mark()},
            **({"image": self.image(folder)} if self.engine else {}),
            **entry,
        }

    def freeze(self, code, *, system=None, into="run", **pack):
        systems = {"bot": {"type": "llm_api", **(system or {})}}
        return self.freeze_plan([self.pack(code, **pack)], into=into, systems=systems)

    @contextmanager
    def run_with_pause(self, code, *words, manifest=None, status=0, **pack):
        """The pack waits at `pause()` until the block ends, and then runs to its end."""
        with Web("") as go:
            manifest = (manifest or {}) | REACHES_ITS_SYSTEM
            run = self.freeze(code, manifest=manifest, system={"params": {"base_url": go.url}}, **pack)
            with run.started(*words) as process:
                yield run
                go.text = "go"
                said = process.communicate(timeout=120)
                assert process.returncode == status, said

    def freeze_plan(self, packs, *, into="run", **plan):
        defaults = {"plan_name": "test", "access_tier": "black_box", "systems": {"bot": {"type": "llm_api"}}}
        write("plan.yaml", json.dumps({**defaults, "packs": packs, **plan}))
        ts("ts-freeze", "plan.yaml", "-o", into)
        return Frozen(Path(into), self)


def mark():
    """A word in the arguments of this test's packs, and of no other process."""
    return files.sha256(os.fsencode(Path.cwd()))[:16]


class Frozen:
    def __init__(self, path, runtime):
        self.path, self.runtime = path, runtime

    def run(self, *words, **options):
        return ts("ts-run", self.path, *self.runtime.options, *words, **options)

    @contextmanager
    def started(self, *words, env=None):
        argv = ["ts-run", self.path, *self.runtime.options, *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(argv, env=environment(env), **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    def folder(self, attempt=1, unit="probe-0"):
        return self.path / "runs" / unit / str(attempt)

    def attempt(self, attempt=1, unit="probe-0"):
        return read_json(self.folder(attempt, unit) / "attempt.json")

    def facts(self, attempt=1, unit="probe-0"):
        return read_json(self.folder(attempt, unit) / "output/facts.json")

    def wait_for_rows(self, count, attempt=1, unit="probe-0"):
        rows = self.folder(attempt, unit) / "output/items.jsonl"
        wait_until(lambda: rows.exists() and rows.read_bytes().count(b"\n") >= count)

    def rows(self):
        return read_rows(self.path / "items.jsonl")

    def ledger(self):
        return read_rows(self.path / "ledger/RUNLOG.jsonl")

    def environment(self):
        return read_json(self.path / "environment.json")

    def merged(self):
        return (self.path / "items.jsonl").exists()

    def recompute(self):
        """Seal the run, and have the independent implementation derive its merge and ledger again."""
        for tool in ("ts-estimate", "ts-bundle", "ts-recompute"):
            ts(tool, self.path)

    def everything(self):
        """The name and content of every file in the directory."""
        found = [path for path in self.path.rglob("*") if path.is_file()]
        assert found
        return b"\n".join(os.fsencode(path) + b"\n" + path.read_bytes() for path in found)

    def running(self):
        """The packs of this run that are still running."""
        return self.runtime.engine.running(self.path) if self.runtime.engine else marked_processes()

    def leftovers(self):
        """Whatever a finished run should not leave, in the directory, on the machine or in an engine."""
        held = self.runtime.engine.leftovers(self.path) if self.runtime.engine else marked_processes()
        return [*held, *self.path.rglob(".ts-*")]


def marked_processes():
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if mark().encode() in command.read_bytes():
                found.append(command.parent.name)
    return found


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


CONTAINED = ["sandbox", "docker", pytest.param("kubernetes", marks=pytest.mark.cluster)]
also_without_cgroups = pytest.mark.parametrize(
    "runtime", [*CONTAINED, "sandbox without cgroups"], indirect=True
)
without_cgroups = pytest.mark.parametrize("runtime", ["sandbox without cgroups"], indirect=True)
# For what a pod does with the same code as a container. Pods take most of CI's time.
not_on_a_cluster = pytest.mark.parametrize("runtime", ["sandbox", "docker"], indirect=True)
also_uncontained = pytest.mark.parametrize("runtime", [*CONTAINED, "uncontained"], indirect=True)


@pytest.fixture(params=CONTAINED)
def runtime(request, monkeypatch):
    if request.param == "sandbox without cgroups":
        monkeypatch.setenv("TS_NO_CGROUPS", "1")
    return Runtime(request.param)


@pytest.fixture
def sandbox():
    return Runtime("sandbox")


@pytest.fixture(autouse=True)
def without_the_machines_proxy(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
