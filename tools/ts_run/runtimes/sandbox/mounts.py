"""The arguments that tell bubblewrap what a pack may see."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from ts_run.runtimes.interface import INPUT_DIR, OUTPUT_DIR, Job
from ts_run.runtimes.local import PYTHON, package_folders

APP_DIR = "/app"
ISOLATION = [
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--as-pid-1", "--clearenv"),
    *("--uid", "65534", "--gid", "65534", "--hostname", "pack"),
]
SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"]
SYSTEM_FILES = [
    *("/etc/ld.so.cache", "/etc/alternatives", "/etc/ssl/certs", "/etc/ssl/cert.pem"),
    *("/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust/extracted"),
    *("/etc/ca-certificates/extracted", "/nix/store"),
]
# Not a whole prefix, which may be a project's folder or ~/.local.
PYTHON_PARTS = ["bin", "lib", "lib64", "ssl", "pyvenv.cfg"]


def around_python(scratch_bytes: int) -> list[str]:
    """A machine with a system, a Python and empty folders to write in."""
    words = [*ISOLATION, "--proc", "/proc", "--dev", "/dev"]
    for folder in (OUTPUT_DIR, "/tmp", "/dev/shm"):
        words += ["--size", str(scratch_bytes), "--tmpfs", folder]
    return [*words, *_system(), "--dir", INPUT_DIR, "--dir", APP_DIR, "--chdir", APP_DIR]


def for_job(job: Job) -> Iterator[str]:
    assert job.folder
    shown = {f"{INPUT_DIR}/{name}": path for name, path in job.inputs.items()}
    if any(prefix.is_relative_to(APP_DIR) for prefix in _prefixes()):
        # One mount would hide a Python that is installed there, as it often is in a container.
        shown |= {f"{APP_DIR}/{path.name}": path for path in job.folder.iterdir()}
    else:
        shown[APP_DIR] = job.folder
    for inside, outside in (shown | job.other_folders()).items():
        yield from ("--ro-bind", str(outside), inside)


SEAL = ["--remount-ro", "/dev", "--remount-ro", "/"]


def _prefixes() -> list[Path]:
    given = [Path(os.path.normpath(prefix)) for prefix in (sys.base_prefix, sys.prefix)]
    return sorted({*given, *(prefix.resolve() for prefix in given)})


@cache
def _system() -> list[str]:
    words: list[str] = []
    shown: list[Path] = []

    def hidden(path: Path) -> bool:
        return not any(path.is_relative_to(folder) for folder in shown)

    for folder in map(Path, SYSTEM_FOLDERS):
        if folder.is_symlink():
            words += ["--symlink", os.readlink(folder), str(folder)]
        elif folder.exists():
            words += ["--ro-bind", str(folder), str(folder)]
        shown.append(folder)
    for path in [
        *map(Path, [*SYSTEM_FILES, *package_folders()]),
        *(prefix / part for prefix in _prefixes() for part in PYTHON_PARTS),
    ]:
        if path.exists() and hidden(path):
            words += ["--ro-bind", str(path), str(path)]
            shown.append(path)
    # A virtual environment's python is a chain of links, and one may lie outside every prefix.
    link = Path(PYTHON)
    while link.is_symlink():
        if hidden(link):
            words += ["--symlink", os.path.realpath(link), str(link)]
        link = Path(os.path.normpath(link.parent / os.readlink(link)))
    return words
