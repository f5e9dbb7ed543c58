"""The sandbox's limits are hard where the machine offers a cgroup, and said to be so only there."""

import fnmatch
import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.commands import ts, ts_json, write
from support.runs import wait_until, without_cgroups
from ts_run.runtimes.sandbox import cgroups, placement
from ts_run.runtimes.sandbox.limits import CpuShare

SMALL = {"resources": {"memory_mb": 96, "pids": 24}}


@pytest.fixture
def hard(sandbox):
    limits = ts_json("ts-run", "--probe")["limits"]
    if limits["memory"] != "hard":
        pytest.skip("this user can have no cgroup")
    return sandbox


@pytest.fixture
def outer(hard):
    """Runs ts-run in version 1 cgroups of the test's own, with the settings given."""
    own = cgroups.own_folders()
    if any(folder.unified or not os.access(folder.path, os.W_OK) for folder in own.values()):
        pytest.skip("this needs cgroup v1")
    made = []

    def run(limit, settings, status):
        made.append(folder := own[limit].path / f"ts-test-{os.getpid()}")
        folder.mkdir()
        for name, value in settings.items():
            (folder / name).write_text(str(value))
        ts("sh", "-c", 'echo 0 > "$0/tasks" && exec ts-run run', folder, status=status)

    yield run
    for folder in made:
        folder.rmdir()


def cgroups_of(process):
    # Unlike a glob, a walk is not upset by a folder that goes meanwhile.
    names = [name for _, folders, _ in os.walk("/sys/fs/cgroup") for name in folders]
    return fnmatch.filter(names, f"ts-run-*-{process.pid}-*")


def test_memory_that_no_process_shows_is_held_too(hard):
    code = "import ctypes\nfile = ctypes.CDLL(None).memfd_create(b'x', 0)\n"
    run = hard.freeze(
        code + "for _ in range(300):\n    os.write(file, bytes(1 << 20))\nrows(5)", manifest=SMALL
    )
    assert "limit of 96 MiB" in run.run(status=1).stderr
    assert run.attempt()["ending"] == "out_of_memory"
    assert run.attempt()["containment"]["limits"]["memory"] == "hard"


def test_the_kernel_refuses_the_first_process_past_the_limit(hard):
    code = """
        count = 1
        while attempted(lambda: os.fork() or hang()) != "BlockingIOError" and count < 60:
            count += 1
        report(count=count)
        sys.exit(3)
    """
    run = hard.freeze(code, manifest=SMALL)
    run.run(status=1)
    assert (run.facts()["count"], run.attempt()["ending"]) == (24, "process_limit")


def test_many_processes_in_turn_are_not_taken_for_the_limit(hard):
    code = "[os.fork() and os.wait() or os._exit(0) for _ in range(30)]\nsys.exit('EAGAIN from a socket')"
    run = hard.freeze(code, manifest=SMALL)
    run.run(status=1)
    assert run.attempt()["ending"] == "exit_code"


SPIN = "rows(1)\nwhile True:\n    pass"


def process_of_pack(run):
    run.wait_for_rows(1)
    (pid,) = run.running()
    return Path("/proc", pid)


def test_the_kernel_holds_a_pack_to_its_share_of_the_processor(hard):
    run = hard.freeze(SPIN, manifest={"resources": {"cpus": 0.2}})
    with run.started():
        folder = cgroups.folders((process_of_pack(run) / "cgroup").read_text())["cpus"]
        names = ["cpu.max"] if folder.unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        assert " ".join(map(folder.read, names)) == "20000 100000"


@without_cgroups
def test_without_cgroups_a_pack_that_takes_more_than_its_share_is_paused_and_goes_on(runtime):
    run = runtime.freeze(SPIN, manifest={"resources": {"cpus": 0.1}})
    with run.started():
        status = process_of_pack(run) / "status"
        wait_until(lambda: "(stopped)" in status.read_text())
        wait_until(lambda: "(running)" in status.read_text())


@pytest.mark.parametrize(("cpus", "threads", "given"), [(0.2, 1, 0.2), (2, 8, 2), (2, 1, 1)])
def test_pausing_gives_a_pack_its_share_and_idling_saves_up_no_more(cpus, threads, given):
    share, used, idle = CpuShare(cpus, now=0), 0.0, 1000
    for step in range(2000):
        if not share.is_overdrawn(idle + step * 0.05, used):
            used += threads * 0.05
    assert used / 100 == pytest.approx(given, rel=0.01)


def test_a_pack_is_handed_nothing_of_its_cgroup(hard):
    code = """
        opened = [attempted(lambda: os.readlink("/proc/1/fd/" + it)) for it in os.listdir("/proc/1/fd")]
        report(seen=str(opened) + open("/proc/1/environ").read())
    """
    run = hard.freeze(code)
    run.run()
    assert "socket" in run.facts()["seen"]
    assert not any(word in run.facts()["seen"] for word in ("cgroup", "XDG", "DBUS"))


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_cgroup_is_left(hard, ending):
    run = hard.freeze("rows(1)\nhang()")
    with run.started() as process:
        run.wait_for_rows(1)
        assert cgroups_of(process)
        process.send_signal(ending)
        process.wait()
    wait_until(lambda: not cgroups_of(process))


def test_what_a_dead_ts_run_left_is_swept_and_a_living_ones_is_not(outer):
    with subprocess.Popen(["true"]) as dead:
        pass
    namespace, parent = os.stat("/proc/self/ns/pid").st_ino, cgroups.own_folders()["pids"].path
    left, used = (parent / f"ts-run-{namespace}-{pid}-1" for pid in (dead.pid, os.getpid()))
    left.mkdir(), used.mkdir()
    ts("ts-run", "--probe")
    used.rmdir()
    assert not left.exists()


def test_the_limit_that_ts_run_is_under_still_holds_and_is_not_blamed_on_the_pack(hard, outer):
    run = hard.freeze("held = b'x' * (400 << 20)\nrows(5)")
    outer("memory", {"memory.limit_in_bytes": 200 << 20, "memory.swappiness": 0}, status=1)
    assert run.attempt()["ending"] == "out_of_memory"
    assert "ts-run's own cgroup" in run.attempt()["message"]


def test_a_limit_that_the_kernel_refuses_is_recorded_as_soft(hard, outer):
    run = hard.freeze("rows(1)", manifest={"resources": {"cpus": 2}})
    outer("cpus", {"cpu.cfs_quota_us": 100_000}, status=0)
    limits = run.attempt()["containment"]["limits"]
    assert (limits["memory"], limits["cpus"]) == ("hard", "soft")


def test_without_cgroups_memory_and_processor_are_soft(sandbox):
    limits = ts_json("ts-run", "--probe", env={"TS_NO_CGROUPS": "1"})["limits"]
    assert (limits["memory"], limits["cpus"]) == ("soft", "soft")


@pytest.mark.parametrize(
    ("place", "settings", "free"),
    [
        ("user-UID.slice/session-1.scope", {"pids.max": "max", "cpu.max": "max 100000"}, True),
        ("user-UID.slice/session-1.scope", {"../memory.max": "1000000"}, True),
        ("user-UID.slice/session-1.scope", {"pids.max": "77"}, False),
        ("user-UID.slice/user@UID.service/app.slice/job.scope", {"memory.high": "1000000"}, False),
        ("user-UID.slice/user@UID.service/app.slice/job.scope", {"../cpu.max": "50000 100000"}, False),
        ("system.slice/slurmstepd.scope/job_1", {}, False),
    ],
)
def test_a_scope_is_used_only_if_no_limit_would_be_left_behind(tmp_path, place, settings, free):
    own = tmp_path / place.replace("UID", str(os.getuid()))
    own.mkdir(parents=True)
    for name, text in settings.items():
        write(own / name, text)
    assert placement.free_to_leave(own) is free
