"""An image for the keeper, made from the Python that runs ts-run, for packs that have none."""

import io
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import docker

from ts_core import files
from ts_docker import engine
from ts_run.runtimes.keeper import link as keeper_link

PYTHON = os.path.realpath(sys.executable)
LIST_MODULES = """
for module in list(sys.modules.values()):
    print(getattr(module, "__file__", None) or "", getattr(module, "__cached__", None) or "", sep="\\n")
"""


def import_own_python(client: docker.APIClient) -> str:
    """Copy the interpreter and what the keeper loads to the engine, once, and return the image."""
    tag = files.sha256(f"{PYTHON}{sys.version}{keeper_link.source()}".encode())[:16]
    if not engine.find(client, f"ts-keeper:{tag}"):
        listed = _output(PYTHON, *keeper_link.PYTHON_OPTIONS, keeper_link.source() + LIST_MODULES)
        modules = {name for name in listed.splitlines() if os.path.isfile(name)}
        # Whole packages, because one of their modules may stand aside for another once it has loaded.
        packages = [Path(name).parent for name in modules if name.endswith("/__init__.py")]
        modules |= {str(path) for package in packages for path in package.glob("*.py")}
        linked = _output("ldd", PYTHON, *(name for name in modules if name.endswith(".so")))
        libraries = set(re.findall(r"(?:=> |\t)(/.*) \(0x", linked))
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for name in sorted({PYTHON, *modules, *libraries}):
                tar.add(name, os.path.normpath(name), filter=_open_to_all)
        search_path = ":".join(sorted({os.path.normpath(Path(name).parent) for name in libraries}))
        changes = [f'ENV LD_LIBRARY_PATH="{search_path}"']
        client.import_image_from_data(archive.getvalue(), f"ts-keeper:{tag}", changes=changes)
    return f"ts-keeper:{tag}"


def _output(*command: str) -> str:
    return os.fsdecode(subprocess.run(command, capture_output=True).stdout)


def _open_to_all(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode, member.uid, member.gid = 0o755, 0, 0
    return member
