"""What is particular to Docker. The tests that every runtime passes are in tests/run."""

import asyncio
import os
import shutil
import ssl
from contextlib import contextmanager

import pytest

from support import docker
from support.commands import write
from support.relay import relay
from support.runs import REACHES_ITS_SYSTEM, Runtime, wait_until
from support.servers import Web, certificate
from ts_run.runtimes.keeper.link import ATTEMPT_LABEL, RUN_LABEL, UNIT_LABEL
from ts_run.units import run_id

HANGS_ONCE = "rows(5, 10) if RESUME else (rows(5), hang())"
RESUMES = {"resumes": True}


@pytest.fixture
def runtime():
    return Runtime("docker")


@contextmanager
def remote_engine(folder):
    """The engine behind TLS with a client certificate, and the variables that lead there."""
    if not (path := os.environ["DOCKER_HOST"].partition("unix://")[2]):
        pytest.skip("the engine is not on a local socket")
    tls, public = certificate(folder)
    tls.verify_mode = ssl.CERT_REQUIRED
    tls.load_verify_locations(public)
    for name in ("ca.pem", "cert.pem"):
        shutil.copyfile(public, folder / name)
    with relay(lambda: asyncio.open_unix_connection(path), tls=tls) as network:
        variables = {"DOCKER_TLS_VERIFY": "1", "DOCKER_CERT_PATH": str(folder)}
        # Set for the sake of some other program, this must not replace the engine's own authority.
        (folder / "other").mkdir()
        variables["REQUESTS_CA_BUNDLE"] = str(certificate(folder / "other")[1])
        yield network, {**variables, "DOCKER_HOST": f"tcp://{network.address}"}


def containers(run):
    """The keeper and the pack, as the engine describes them."""
    found = [docker.engine().api.inspect_container(it["Id"]) for it in run.running()]
    return sorted(found, key=lambda it: it["HostConfig"]["NetworkMode"] != "none")


def test_a_remote_engine_reaches_a_server_and_files_on_this_machine(runtime, tmp_path):
    write("data/inner/large.txt", "i" * 3_000_000)
    with Web("x" * 3_000_000) as server, remote_engine(tmp_path) as (_, variables):
        run = runtime.freeze(
            f'report(size=len(fetch("{server.url}", open(INPUT + "/data/inner/large.txt", "rb").read())[1]))',
            manifest=REACHES_ITS_SYSTEM,
            system={"params": {"base_url": server.url}},
            inputs={"data": "data"},
        )
        run.run(env=variables)
    assert run.facts() == {"size": 3_000_000}
    assert server.asked[0].body == b"i" * 3_000_000
    assert run.leftovers() == []


def test_a_lost_engine_is_named_leaves_nothing_and_loses_no_row(runtime, tmp_path):
    run = runtime.freeze(HANGS_ONCE, manifest=RESUMES)
    with remote_engine(tmp_path) as (network, variables), run.started(env=variables) as process:
        run.wait_for_rows(5)
        network.cut()
        assert process.wait() == 1
    assert run.attempt()["ending"] == "engine_lost"
    assert "the connection to the Docker engine was lost" in run.attempt()["message"]
    wait_until(lambda: not run.leftovers())
    run.run()
    assert len(run.rows()) == 10


def test_without_an_engine_no_attempt_begins(runtime, tmp_path):
    run = runtime.freeze("rows(1)")
    done = run.run(env={"DOCKER_HOST": f"unix://{tmp_path}/absent"}, status=2)
    assert "no Docker engine answers" in done.stderr
    assert not run.folder().exists()


@pytest.mark.parametrize(
    ("which", "signal", "words"),
    [(0, "KILL", "keeper's container was lost"), (1, "TERM", "stopped the pack")],
)
def test_a_container_stopped_from_outside_is_no_success(runtime, which, signal, words):
    run = runtime.freeze("import signal\nsignal.signal(15, lambda *_: sys.exit(0))\nrows(5)\nhang()")
    with run.started() as process:
        run.wait_for_rows(5)
        docker.engine().api.kill(containers(run)[which]["Id"], signal)
        assert process.wait() == 1
    assert (run.attempt()["ending"], run.attempt()["rows"]) == ("engine_lost", 5)
    assert words in run.attempt()["message"]
    assert run.leftovers() == []


def test_the_engine_keeps_no_log_and_after_sigkill_nothing_at_all(runtime):
    write("data.txt", "pinned")
    resources = {"memory_mb": 100, "cpus": 0.5, "pids": 20}
    run = runtime.freeze("rows(5)\nhang()", manifest={"resources": resources}, inputs={"data": "data.txt"})
    with run.started():
        run.wait_for_rows(5)
        keeper, pack = (it["HostConfig"] for it in containers(run))
        assert len(docker.leftovers(run.path)) == 4  # and two volumes
    assert keeper["LogConfig"]["Type"] == pack["LogConfig"]["Type"] == "none"
    limits = [pack[name] for name in ("Memory", "MemorySwap", "CpuQuota", "CpuPeriod", "PidsLimit")]
    assert limits == [100 << 20, 100 << 20, 50_000, 100_000, 20]
    wait_until(lambda: not docker.leftovers(run.path))


def test_a_container_that_a_killed_run_never_started_is_swept_up(runtime):
    run = runtime.freeze("rows(1)", replicates=2)
    for unit in ("probe-0", "probe-1"):
        labels = {RUN_LABEL: run_id(run.path), UNIT_LABEL: unit, ATTEMPT_LABEL: "1"}
        docker.engine().containers.create(docker.BASE_IMAGE, ["true"], labels=labels)
    run.run("--unit", "probe-0")
    # The other may be about to start, for another ts-run.
    assert [it["Labels"][UNIT_LABEL] for it in run.leftovers()] == ["probe-1"]
    run.run()
    assert run.leftovers() == []


def test_the_sweep_comes_before_a_unit_can_be_finished(runtime):
    run = runtime.freeze("(rows(1), hang()) if RESUME else sys.exit(1)")
    run.run(status=1)
    labels = {RUN_LABEL: run_id(run.path), UNIT_LABEL: "probe-0", ATTEMPT_LABEL: "1"}
    docker.engine().containers.create(docker.BASE_IMAGE, ["true"], labels=labels)
    with run.started():
        run.wait_for_rows(1, attempt=2)
    wait_until(lambda: not docker.leftovers(run.path))


def test_a_unit_finds_nothing_of_the_one_before_and_cannot_touch_the_keeper(runtime):
    code = """
        import signal, socket
        found = [os.listdir(folder) for folder in (OUTPUT, "/tmp", "/dev/shm")]
        others = [name for name in os.listdir("/proc") if name.isdigit() and int(name) != os.getpid()]
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGSTOP, signal.SIGKILL):
            os.kill(1, number)
        reach = [attempted(lambda: open(f"/proc/1/{name}", "w")) for name in ("fd/1", "mem")]
        report(found=found, others=others, reach=reach, keeper=socket.gethostname())
        put("folder/file", "left")
        for folder in ("/tmp", "/dev/shm"):
            open(folder + "/left", "w").close()
        os.fork() or hang()
    """
    run = runtime.freeze(code, replicates=2)
    run.run("--jobs", "1")
    first, second = run.facts(unit="probe-0"), run.facts(unit="probe-1")
    assert first == second  # the same keeper, too
    assert (second["found"], second["others"]) == ([[], [], []], ["1"])
    assert second["reach"] == ["PermissionError"] * 2


def test_as_many_units_run_at_once_as_were_asked_for(runtime):
    jobs = min(docker.engine().info()["NCPU"] + 1, 9)
    run = runtime.freeze("rows(1)\nhang()", replicates=jobs)
    with run.started("--jobs", str(jobs)):
        for replicate in range(jobs):
            run.wait_for_rows(1, unit=f"probe-{replicate}")
        assert len(run.running()) == 2 * jobs


def test_a_burst_of_threads_past_the_limit_is_named_and_many_in_turn_are_not(runtime):
    code = """
        import threading
        rows(1)
        for _ in range(100):
            thread = threading.Thread(target=int if params["replicate"] else hang, daemon=True)
            thread.start()
            thread.join(params["replicate"])
        sys.exit(3)
    """
    run = runtime.freeze(code, manifest={"resources": {"pids": 20}}, replicates=2)
    run.run(status=1)
    assert [run.attempt(unit=f"probe-{n}")["ending"] for n in (0, 1)] == ["process_limit", "exit_code"]
