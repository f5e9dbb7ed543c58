"""Control groups, version 1 or 2, as the kernel shows them. Nothing here changes one."""

import re
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ts_format.records.manifest import Resources

CONTROLLERS = {"memory": "memory", "cpus": "cpu", "pids": "pids"}
"""The controller for each of a pack's limits."""
CPU_PERIOD = 100_000


class Folder(NamedTuple):
    """One cgroup in one hierarchy. `unified` is version 2."""

    path: Path
    unified: bool

    def read(self, name: str) -> str:
        """Empty if this kernel has no such file, or the cgroup is gone."""
        with suppress(OSError):
            return (self.path / name).read_text().strip()
        return ""

    def counter(self, name: str, key: str) -> int:
        found = re.search(rf"^{key} (\d+)$", self.read(name), re.MULTILINE)
        return int(found[1]) if found else 0


class Caps(NamedTuple):
    memory_bytes: int
    cpu_percent: int
    tasks: int

    @classmethod
    def of(cls, resources: Resources, own_tasks: int) -> "Caps":
        """`own_tasks` are ours, and share the pack's cgroup."""
        return cls(resources.memory_mb << 20, round(resources.cpus * 100), resources.pids + own_tasks)

    def files(self, limit: str, unified: bool) -> dict[str, str]:
        """What the files of a cgroup hold when this limit is in force."""
        quota = self.cpu_percent * CPU_PERIOD // 100
        match limit, unified:
            case "memory", _:
                return {"memory.max" if unified else "memory.limit_in_bytes": str(self.memory_bytes)}
            case "cpus", True:
                return {"cpu.max": f"{quota} {CPU_PERIOD}"}
            case "cpus", False:
                return {"cpu.cfs_period_us": str(CPU_PERIOD), "cpu.cfs_quota_us": str(quota)}
        return {"pids.max": str(self.tasks)}


class AppliedLimits:
    """The limits that a process is really under, in a cgroup called `name`, and the kernel's counts there."""

    def __init__(self, membership: str, name: str, caps: Caps) -> None:
        self._caps = caps
        self._folders = {
            limit: folder
            for limit, folder in folders(membership).items()
            if folder.path.name == name
            and all(folder.read(file) == text for file, text in caps.files(limit, folder.unified).items())
        }
        self.limits = set(self._folders)

    def killed_for_memory(self) -> bool:
        folder = self._folders.get("memory")
        name = "memory.events" if folder and folder.unified else "memory.oom_control"
        return bool(folder and folder.counter(name, "oom_kill"))

    def reached_memory(self) -> bool:
        """The count of kills includes those for a shortage outside this cgroup."""
        folder = self._folders["memory"]
        if folder.unified:
            return bool(folder.counter("memory.events", "oom"))
        return int(folder.read("memory.max_usage_in_bytes") or 0) > self._caps.memory_bytes - (1 << 20)

    def refused_a_task(self) -> bool:
        return "pids" in self._folders and bool(self._folders["pids"].counter("pids.events", "max"))


def own_folders() -> dict[str, Folder]:
    with suppress(OSError):
        return folders(Path("/proc/self/cgroup").read_text(errors="replace"))
    return {}


def folders(membership: str) -> dict[str, Folder]:
    """For each limit, where a process is. `membership` is its /proc/PID/cgroup; see cgroups(7)."""
    paths = {
        controller: Path(path)
        for controllers, path in re.findall(r"^\d+:([^:]*):(.*)$", membership, re.MULTILINE)
        for controller in controllers.split(",")
    }
    found = {}
    for limit, controller in CONTROLLERS.items():
        hierarchy = controller if controller in paths else ""
        path = paths.get(hierarchy)
        for names, root, mount in _mounts():
            if path and hierarchy in names and path.is_relative_to(root) and ".." not in path.parts:
                found[limit] = Folder(mount / path.relative_to(root), unified=not hierarchy)
    return found


@cache
def _mounts() -> list[tuple[list[str], Path, Path]]:
    """Each mounted hierarchy's controllers, the cgroup at its top, and where. Version 2 is called ""."""
    table = Path("/proc/self/mountinfo").read_text(errors="replace")
    mounts = re.findall(r"^\S+ \S+ \S+ (\S+) (\S+) .* - cgroup(2?) \S+ (\S+)$", table, re.MULTILINE)
    return [([""] if two else names.split(","), Path(root), Path(at)) for root, at, two, names in mounts]
