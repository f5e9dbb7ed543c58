"""The embedded runtime: a pack's folder under bubblewrap, with neither Docker nor root."""

import asyncio
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

from ts_core.problems import Problem, Refusal
from ts_format.records.lock import LockedPack
from ts_format.records.manifest import Resources
from ts_format.records.run import Containment, Enforcement
from ts_run.runtimes import local
from ts_run.runtimes.interface import Exit, Job, Watcher, output_bytes
from ts_run.runtimes.sandbox import cgroups, mounts, placement, remedies
from ts_run.runtimes.sandbox.limits import LimitWatch, kernel_is_recent
from ts_run.runtimes.sandbox.start import NotStarted, StartedSandbox, started
from ts_run.waits import beside

OLDEST_BUBBLEWRAP = (0, 8)
# RLIMIT_NPROC is ignored for root, and before Linux 5.14 it counts the user's processes outside too.
# Where it holds, a third process fits under a limit of 3 and not under 2, and this exits with 2.
TRY_PROCESS_LIMIT = """
import posix, resource
for limit in (3, 2):
    resource.setrlimit(resource.RLIMIT_NPROC, (limit, limit))
    try:
        posix.fork() or posix._exit(0)
        posix.wait()
    except OSError:
        posix._exit(limit)
"""


def probe() -> Containment:
    """How a pack with the default resources would be held here."""

    async def try_defaults() -> Containment:
        sandbox = Sandbox()
        try:
            await sandbox.prepare([Resources()])
            return sandbox.containment_for(Resources())
        finally:
            await sandbox.close()

    return asyncio.run(try_defaults())


class Sandbox:
    def __init__(self) -> None:
        self._cgroups = placement.NoCgroup()
        self._by_cgroup: dict[Resources, set[str]] = {}
        self._rlimit_holds = False

    async def open(self, packs: Sequence[LockedPack]) -> None:
        await self.prepare({pack.resources for pack in packs})

    async def prepare(self, wanted: Iterable[Resources]) -> None:
        """Start a sandbox with each of these resources, to learn whether it works and how hard they are."""
        self._bwrap, self._version = _find_bubblewrap()
        self._cgroups = placement.available()
        if isinstance(self._cgroups, placement.SystemdScope):
            # The user may have no systemd of their own running.
            with suppress(Refusal):
                self._by_cgroup = {resources: await self._try(resources) for resources in wanted}
                return
            self._cgroups = placement.NoCgroup()
        self._by_cgroup = {resources: await self._try(resources) for resources in wanted}

    async def _try(self, resources: Resources) -> set[str]:
        reading, writing = os.pipe()
        bwrap = [self._bwrap, *mounts.around_python(1 << 20)]
        with open(reading, "rb") as log:
            with suppress(NotStarted), open(writing, "wb"), self._cgroups.placing(resources) as place:
                async with started(bwrap, place, writing) as box:
                    if "pids" not in box.cgroup.limits:
                        await box.order([local.PYTHON, "-I", "-S", "-c", TRY_PROCESS_LIMIT], {}, 0)
                        self._rlimit_holds = (await box.report())[0] == Exit(2)
                    return box.cgroup.limits
            cause = log.read().decode(errors="replace").strip() or "it did not start"
        raise _no_sandbox(f"bubblewrap does not work here ({cause}): {remedies.forbidden(self._bwrap)}")

    def containment_for(self, resources: Resources) -> Containment:
        hard = {*self._by_cgroup[resources], "output", *(["pids"] if self._rlimit_holds else [])}
        limits: dict[str, Enforcement] = {
            name: "hard" if name in hard else "soft" for name in (*cgroups.CONTROLLERS, "output")
        }
        return Containment(runtime="sandbox", version=self._version, limits=limits)

    def containment(self, pack: LockedPack) -> Containment:
        return self.containment_for(pack.resources)

    async def close(self) -> None:
        self._cgroups.close()

    async def run(self, job: Job, watcher: Watcher) -> Exit:
        shown = [*mounts.around_python(output_bytes(job.pack)), *mounts.for_job(job)]
        try:
            with local.LogPipe(watcher) as log, self._cgroups.placing(job.pack.resources) as place:
                async with started([self._bwrap, *shown], place, log.writing) as box:
                    # The attempt's record already says how hard its limits are.
                    if lost := self._by_cgroup[job.pack.resources] - box.cgroup.limits:
                        raise NotStarted(f"the pack's cgroup could not be given: {', '.join(sorted(lost))}")
                    return await self._run_in(box, job, watcher, log)
        except NotStarted as error:
            return Exit(None, "not_started", str(error))

    async def _run_in(self, box: StartedSandbox, job: Job, watcher: Watcher, log: local.LogPipe) -> Exit:
        variables = {**local.base_variables("/usr/local/bin:/usr/bin:/bin"), **job.variables(), **job.secrets}
        # Process 1 is ours, and counts too.
        tasks = job.pack.resources.pids + 1 if self._rlimit_holds else 0
        limits = LimitWatch(box, job.pack)
        with local.serving(box.listener, watcher):
            watcher.started()
            await box.order(local.command(job), variables, tasks)
            report = asyncio.create_task(box.report())
            try:
                async with beside(limits.watch(watcher.stop, report)):
                    await local.copy_until(box.ended, box.folders.output, job, watcher)
            finally:
                ended, tasks_ever = await report
        log.read()
        return limits.verdict(ended, tasks_ever, log.end)


def _find_bubblewrap() -> tuple[str, str]:
    if sys.platform != "linux":
        raise _no_sandbox(
            "only Linux has the sandbox; on a Mac, use Docker Desktop or a Linux virtual machine"
        )
    if not kernel_is_recent():
        raise _no_sandbox("the sandbox needs Linux 5.3 or later")
    if not (bwrap := shutil.which("bwrap")):
        raise _no_sandbox(f"bubblewrap is not installed: {remedies.not_installed()}")
    version = subprocess.run([bwrap, "--version"], capture_output=True, text=True).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", version))) < OLDEST_BUBBLEWRAP:
        raise _no_sandbox(
            f"{version} is too old: put bubblewrap 0.8 or later, such as conda-forge's, on PATH"
        )
    return bwrap, version


def _no_sandbox(cause: str) -> Refusal:
    return Refusal(Problem("no_sandbox", cause))
