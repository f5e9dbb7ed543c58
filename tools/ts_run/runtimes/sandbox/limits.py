"""Watching a sandboxed pack from outside: its cgroup's counts, and its /proc for limits that none holds."""

import asyncio
import os
import re
import signal
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ts_format.records.lock import LockedPack
from ts_run.runtimes import follow, overruns
from ts_run.runtimes.interface import Exit
from ts_run.runtimes.sandbox.cgroups import CONTROLLERS
from ts_run.runtimes.sandbox.start import StartedSandbox

CPU_BURST_SECONDS = 0.1
TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")
PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
PIDFD_SEND_SIGNAL = 424
SHORTAGE = "the kernel killed a process of the pack: the machine, or ts-run's own cgroup, ran out of memory"


class Usage(NamedTuple):
    tasks: int
    resident_bytes: int
    cpu_seconds: float


class CpuShare:
    """Holds a pack to its share of the processors by pausing it, where no cgroup does that."""

    def __init__(self, cpus: float, now: float) -> None:
        self._cpus, self._then = cpus, now
        self._credit = self._used = 0.0

    def is_overdrawn(self, now: float, used: float) -> bool:
        """`used` is the pack's processor time so far."""
        burst = self._cpus * CPU_BURST_SECONDS
        earned = self._cpus * (now - self._then) - max(0.0, used - self._used)
        self._credit, self._then, self._used = min(self._credit + earned, burst), now, used
        return self._credit < -burst


class LimitWatch:
    def __init__(self, box: StartedSandbox, pack: LockedPack) -> None:
        self._folders, self._cgroup, self._pack = box.folders, box.cgroup, pack
        self._watched = CONTROLLERS.keys() - box.cgroup.limits
        self._most_tasks = 0
        self._output_filled = self._refused_a_task = False
        self._breach: Exit | None = None
        self._share, self._paused = CpuShare(pack.resources.cpus, time.monotonic()), False

    async def watch(self, stop: asyncio.Event, report: asyncio.Future[Any]) -> None:
        """End the sandbox when the pack has ended, is told to stop, or passes a limit."""
        try:
            while not (self._breach or stop.is_set() or report.done()):
                await asyncio.wait([report], timeout=follow.POLL_SECONDS)
                self._output_filled |= follow.is_full(self._folders.output)
                self._read_counts()
                if self._watched and not report.done():
                    self._enforce(self._usage())
        finally:
            # systemd removes a scope with its last process, so the counts are read first.
            self._read_counts()
            # The kernel kills all the others with it.
            self._signal("1", signal.SIGKILL)

    def verdict(self, ended: Exit, tasks_ever: int, log_end: bytes) -> Exit:
        """How the pack ended, given what is known of its limits."""
        if self._breach:
            return self._breach._replace(code=ended.code)
        if self._output_filled or follow.is_full(self._folders.output):
            return overruns.output_full(self._pack, ended.code)
        refused = self._refused_a_task
        if "pids" in self._watched:
            refused = overruns.seems_refused_a_task(self._pack, self._most_tasks, tasks_ever, log_end)
        return overruns.failed_for_tasks(self._pack, ended.code) if ended.code and refused else ended

    def _read_counts(self) -> None:
        self._refused_a_task |= self._cgroup.refused_a_task()
        if not self._breach and self._cgroup.killed_for_memory():
            own_fault = self._cgroup.reached_memory()
            self._breach = (
                overruns.out_of_memory(self._pack, None)
                if own_fault
                else Exit(None, "out_of_memory", SHORTAGE)
            )

    def _enforce(self, usage: Usage) -> None:
        self._most_tasks = max(self._most_tasks, usage.tasks)
        if "pids" in self._watched and usage.tasks > self._pack.resources.pids:
            self._breach = overruns.killed_for_tasks(self._pack, None)
        elif "memory" in self._watched and self._is_over_memory(usage):
            self._breach = overruns.out_of_memory(self._pack, None)
        elif "cpus" in self._watched:
            self._pause_while_in_debt(usage.cpu_seconds)

    def _is_over_memory(self, usage: Usage) -> bool:
        room = (self._pack.resources.memory_mb << 20) - _used(self._folders.output) - _used(self._folders.tmp)
        shared = _used(self._folders.shm)
        # Resident size is cheap to read, but counts shared and file pages in every process that maps them.
        return usage.resident_bytes + shared > room and self._own_bytes(shared) > room

    def _pause_while_in_debt(self, cpu_seconds: float) -> None:
        in_debt = self._share.is_overdrawn(time.monotonic(), cpu_seconds)
        if in_debt or self._paused:
            for pid in self._pids():
                self._signal(pid, signal.SIGSTOP if in_debt else signal.SIGCONT)
        self._paused = in_debt

    def _usage(self) -> Usage:
        tasks = pages = ticks = 0
        for pid in self._pids():
            # proc_pid_stat(5), counting from the field after the name: 11-14 times, 17 threads, 21 rss.
            if fields := self._folders.read_proc(f"{pid}/stat").rpartition(b")")[2].split():
                ticks += sum(map(int, fields[11:15]))
                tasks += int(fields[17])
                pages += int(fields[21])
        return Usage(tasks - 1, pages * PAGE_BYTES, ticks / TICKS_A_SECOND)

    def _own_bytes(self, in_shm: int) -> int:
        kib = {b"Anon": 0, b"Shmem": 0}
        for pid in self._pids():
            # A process can hide its share from us, and is then charged in full.
            text = self._folders.read_proc(f"{pid}/smaps_rollup") or self._folders.read_proc(f"{pid}/status")
            for kind, size in re.findall(rb"(?:Pss_|Rss)(Anon|Shmem):\s+(\d+)", text):
                kib[kind] += int(size)
        return (kib[b"Anon"] << 10) + max(kib[b"Shmem"] << 10, in_shm)

    def _pids(self) -> list[str]:
        """Parents come first, so that a child's time is not counted again when it is reaped meanwhile."""
        return sorted(filter(str.isdecimal, os.listdir(self._folders.proc)), key=int)

    def _signal(self, pid: str, number: signal.Signals) -> None:
        with suppress(FileNotFoundError, ProcessLookupError):
            process = os.open(pid, os.O_RDONLY, dir_fd=self._folders.proc)
            try:
                _send_signal(process, number)
            finally:
                os.close(process)


def _send_signal(process: int, number: int) -> bool:
    """`signal.pidfd_send_signal`, which Pythons built for old systems lack, as conda's and uv's may."""
    import ctypes

    return bool(ctypes.CDLL(None).syscall(PIDFD_SEND_SIGNAL, process, number, None, 0) == 0)


def kernel_is_recent() -> bool:
    """Whether it has what a LimitWatch needs, which Linux has since 5.3."""
    process = os.open("/proc/self", os.O_RDONLY)
    try:
        return _send_signal(process, 0) and "Pss_Anon" in Path("/proc/self/smaps_rollup").read_text()
    finally:
        os.close(process)


def _used(folder: int) -> int:
    status = os.fstatvfs(folder)
    return (status.f_blocks - status.f_bfree) * status.f_frsize
