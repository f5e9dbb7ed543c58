"""The two ways to give a sandbox a cgroup of its own. Neither takes it from under a limit that it had."""

import itertools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ts_format.records.manifest import Resources
from ts_run.runtimes.sandbox import cgroups
from ts_run.runtimes.sandbox.cgroups import Caps, Folder

# Its input closes when ts-run ends, however that happens. A cgroup can go only once its processes have.
GUARD = """
read line
for try in 1 2 3 4 5 6 7 8 9 10; do
    left=
    for start; do for made in "$start"*; do [ -d "$made" ] && ! rmdir "$made" && left=1; done; done
    [ "$left" ] && sleep "0.$try" || exit
done
"""
BUS_VARIABLES = ["XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"]
SETTINGS = ["memory.max", "memory.high", "memory.swap.max", "cpu.max", "io.max", "cpuset.cpus", "cpuset.mems"]

_numbers = itertools.count(1)


class Placement(NamedTuple):
    """How one sandbox gets into the cgroup `name`. Whether it did is for `cgroups.AppliedLimits` to say.

    `launcher` goes before its command, with these `variables`. Process 1 writes 0 to each of `join_files`.
    """

    name: str
    caps: Caps
    launcher: list[str]
    variables: dict[str, str]
    join_files: list[int]


class NoCgroup:
    @contextmanager
    def placing(self, resources: Resources) -> Iterator[Placement]:
        yield Placement(_new_name(), Caps.of(resources, 0), [], {}, [])

    def close(self) -> None:
        """Nothing is left."""


class ChildCgroup(NoCgroup):
    """A child of each cgroup that ts-run is in and may write to."""

    def __init__(self, parents: dict[str, Folder]) -> None:
        self._parents = parents
        paths = {parent.path for parent in parents.values()}
        for path in paths:
            _sweep(path)
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", GUARD, "sh", *(path / _own_prefix() for path in paths)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            start_new_session=True,
        )

    @contextmanager
    def placing(self, resources: Resources) -> Iterator[Placement]:
        name, caps, join_files = _new_name(), Caps.of(resources, own_tasks=1), []
        with ExitStack() as cleanup:
            for limit, parent in self._parents.items():
                # A limit can be refused, such as a CPU quota above the parent's, and is then watched for.
                with suppress(OSError):
                    (path := parent.path / name).mkdir(exist_ok=True)
                    cleanup.callback(_remove, path)
                    for file, text in caps.files(limit, parent.unified).items():
                        _set(path / file, text)
                    if limit == "memory":
                        _forbid_swapping_and_waiting(path, caps)
                    # A thread that moves itself through `tasks` spares the kernel a pause of milliseconds.
                    join_files.append(
                        os.open(path / ("cgroup.procs" if parent.unified else "tasks"), os.O_WRONLY)
                    )
                    cleanup.callback(os.close, join_files[-1])
            yield Placement(name, caps, [], {}, join_files)

    def close(self) -> None:
        self._guard.communicate()


class SystemdScope(NoCgroup):
    """A scope of the user's systemd, which removes it once it is empty."""

    def __init__(self, systemd_run: str) -> None:
        self._systemd_run = systemd_run

    @contextmanager
    def placing(self, resources: Resources) -> Iterator[Placement]:
        name, caps = f"{_new_name()}.scope", Caps.of(resources, own_tasks=2)
        properties = {
            "MemoryMax": caps.memory_bytes,
            "MemorySwapMax": 0,
            "CPUQuota": f"{caps.cpu_percent}%",
            "TasksMax": caps.tasks,
            # Otherwise systemd 253 and later stop a scope at a kill for memory, and its counts go with it.
            "Delegate": "yes",
        }
        launcher = [self._systemd_run, "--user", "--scope", "--quiet", "--collect", f"--unit={name}"]
        launcher += ["--description=ts-run", *(f"--property={key}={it}" for key, it in properties.items())]
        variables = {key: os.environ[key] for key in BUS_VARIABLES if key in os.environ}
        yield Placement(name, caps, [*launcher, "--"], variables, [])


def available() -> NoCgroup:
    """The way that this machine seems to offer. Only a trial shows whether it works."""
    own = {} if os.environ.get("TS_NO_CGROUPS") else cgroups.own_folders()
    if parents := {limit: folder for limit, folder in own.items() if _takes_children(limit, folder)}:
        return ChildCgroup(parents)
    systemd_run = shutil.which("systemd-run")
    if systemd_run and (memory := own.get("memory")) and memory.unified and free_to_leave(memory.path):
        return SystemdScope(systemd_run)
    return NoCgroup()


def _takes_children(limit: str, folder: Folder) -> bool:
    if not os.access(folder.path, os.W_OK):
        return False
    if folder.unified:
        return cgroups.CONTROLLERS[limit] in folder.read("cgroup.subtree_control").split()
    # Before Linux 5.11 a child could be exempt from its parent's memory limit.
    return folder.read("memory.use_hierarchy") != "0"


def free_to_leave(own: Path) -> bool:
    """Whether a scope would be under every limit that ts-run is under. A Slurm job's, for one, it is not."""
    shared = (f"user-{os.getuid()}.slice", f"user@{os.getuid()}.service")
    for path in (own, *own.parents):
        if path.name in shared:
            return True
        folder = Folder(path, unified=True)
        if any(folder.read(name).partition(" ")[0] not in ("", "max") for name in SETTINGS):
            return False
        if (tasks := folder.read("pids.max")) not in ("", "max") and tasks != _default_tasks():
            return False
    return False


def _default_tasks() -> str:
    """What systemd gives any unit, such as a terminal window, when nobody has asked for a limit."""
    with suppress(OSError):
        words = ["systemctl", "--user", "show", "--value", "--property=DefaultTasksMax"]
        return subprocess.run(words, capture_output=True, text=True).stdout.strip()
    return ""


def _forbid_swapping_and_waiting(cgroup: Path, caps: Caps) -> None:
    """A kernel has only some of these files. With oom_control inherited as 1, a pack would hang."""
    settings = {"swap.max": 0, "memsw.limit_in_bytes": caps.memory_bytes, "swappiness": 0, "oom_control": 0}
    for name, value in settings.items():
        with suppress(OSError):
            _set(cgroup / f"memory.{name}", str(value))


def _set(file: Path, text: str) -> None:
    with open(os.open(file, os.O_WRONLY), "wb", buffering=0) as setting:
        setting.write(text.encode())


def _remove(cgroup: Path) -> None:
    with suppress(OSError):
        cgroup.rmdir()


def _sweep(parent: Path) -> None:
    """Remove what is left by any ts-run that was killed together with its guard."""
    for path in parent.glob(f"{_machine_prefix()}*"):
        if (owner := re.search(r"-(\d+)-\d+$", path.name)) and not os.path.exists(f"/proc/{owner[1]}"):
            _remove(path)


def _machine_prefix() -> str:
    """A process id means something only within its namespace."""
    return f"ts-run-{os.stat('/proc/self/ns/pid').st_ino}-"


def _own_prefix() -> str:
    return f"{_machine_prefix()}{os.getpid()}-"


def _new_name() -> str:
    return f"{_own_prefix()}{next(_numbers)}"
