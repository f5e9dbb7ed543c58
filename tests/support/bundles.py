"""Seal folders, forge manifests, and run a checker as an auditor would."""

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.commands import ROOT, program, read_json, ts, write


def folder_of(name, contents):
    for path, text in contents.items():
        write(Path(name, path), text)
    return Path(name)


def sealed(name="run", contents=None):
    folder = folder_of(
        name, contents or {"items.jsonl": "one\ntwo\n", "traces/a.txt": "a\n", "plan.yaml": "p\n"}
    )
    ts("ts-bundle", folder)
    return folder


def reseal(folder):
    """Seal as a forger would: with none of ts-bundle's refusals."""
    folder = Path(folder)
    manifest = read_json(folder / "MANIFEST.json")
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path != folder / "MANIFEST.json")
    manifest["files"] = [
        {"path": path.relative_to(folder).as_posix(), "size": path.stat().st_size, "sha256": sha256_of(path)}
        for path in paths
    ]
    write_manifest(folder, manifest)


def write_manifest(folder, manifest):
    """With the bundle hash put right, so that only the fault under test is left."""
    manifest["sha256"] = hashlib.sha256(canonical(manifest["files"])).hexdigest()
    write(Path(folder, "MANIFEST.json"), json.dumps(manifest))


def canonical(value):
    text = json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return text.encode(errors="surrogatepass")


def sha256_of(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def python39():
    named = os.environ.get("TS_PYTHON39") or shutil.which("python3.9")
    ask = "import sys; assert sys.version_info[:2] == (3, 9); print(sys.executable)"
    # A pyenv shim may be on PATH and yet refuse to run.
    if named and not (done := subprocess.run([named, "-c", ask], capture_output=True, text=True)).returncode:
        return Path(done.stdout.strip()).resolve()
    pytest.skip("no Python 3.9: name one in TS_PYTHON39, or put python3.9 on PATH")


def as_auditor(tool, handed_over, *words, status=0):
    """Run a lone copy of a checker under Python 3.9: not root, with no network, and nothing writable.

    It sees the system's programs, the interpreter, and the folder `handed_over`, where it starts.
    """
    python, sandbox = python39(), [program("bwrap"), "--unshare-all", "--cap-drop", "ALL"]
    sandbox += ["--unshare-user", "--uid", "1234", "--gid", "1234", "--dev", "/dev", "--proc", "/proc"]
    for path in ("/usr", "/bin", "/lib", "/lib64", "/etc/ssl", python.parents[1]):
        sandbox += ["--ro-bind-try", path, path]
    if ts(*sandbox, "true", status=None).returncode:
        pytest.skip("bubblewrap cannot make a sandbox here")
    with tempfile.TemporaryDirectory() as scratch:
        # ssh-keygen will not start for a user who has no name.
        sandbox += [
            "--ro-bind",
            write(Path(scratch, "passwd"), "auditor:x:1234:1234::/:/bin/sh\n"),
            "/etc/passwd",
        ]
        folder = ROOT / "tools" / tool
        sandbox += [
            "--ro-bind",
            folder if (folder / "__main__.py").exists() else folder / f"{tool}.py",
            "/lone",
        ]
        sandbox += [
            "--ro-bind",
            Path(handed_over).resolve(),
            "/desk",
            "--chdir",
            "/desk",
            "--remount-ro",
            "/",
        ]
        return ts(*sandbox, python, "-I", "-S", "/lone", *words, status=status)
