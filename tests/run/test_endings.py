"""Each way for a pack to end has its own true message and record, and none gives merged rows."""

import json
import subprocess

from support.commands import environment, program, read_rows, ts
from support.runs import also_uncontained, also_without_cgroups, not_on_a_cluster, without_cgroups

SMALL = {"resources": {"memory_mb": 96, "pids": 24}}


def failed(run, ending, words):
    done = run.run(status=1)
    attempt = run.attempt()
    assert attempt["ending"] == ending, attempt["message"]
    assert words in attempt["message"]
    assert attempt["message"] in done.stderr
    assert not run.merged()
    assert run.leftovers() == []
    return done


@also_uncontained
def test_the_control_succeeds(runtime):
    run = runtime.freeze("rows(100)")
    assert "100 row(s) merged" in run.run().stdout
    assert [row["outcome"]["correct"] for row in run.rows()] == [True] * 50 + [False] * 50
    assert [line["event"] for line in run.ledger()] == ["attempt", "run_finished"]


@also_uncontained
def test_a_crash_keeps_its_rows_and_log_and_can_never_be_graded(runtime):
    run = runtime.freeze("rows(50)\nraise RuntimeError('the ' + 'model went away')")
    assert "RuntimeError: the model went away" in failed(run, "exit_code", "status 1").stderr
    assert len(read_rows(run.folder() / "output/items.jsonl")) == run.attempt()["rows"] == 50
    assert "the model went away" in (run.folder() / "pack.log").read_text()
    ts("ts-estimate", run.path, status=2)
    ts("ts-bundle", run.path, status=2)


def test_exit_137_is_not_taken_for_a_kill(runtime):
    run = runtime.freeze("rows(5)\nsys.exit(137)", manifest=SMALL)
    failed(run, "exit_code", "status 137")
    assert run.attempt()["exit_code"] == 137


@also_uncontained
def test_a_pack_that_hangs_is_stopped_at_its_timeout(runtime):
    failed(runtime.freeze("hang()", timeout_s=0.5), "timeout", "timeout of 0.5 s")


GROW = "import time\nheld = [time.sleep(0.01) or b'x' * (8 << 20) for _ in range(16)]\ntime.sleep(600)"


@also_without_cgroups
def test_a_pack_that_takes_too_much_memory_is_killed(runtime):
    failed(runtime.freeze(GROW, manifest=SMALL), "out_of_memory", "memory")


@also_without_cgroups
def test_a_child_that_takes_too_much_memory_fails_the_unit_too(runtime):
    code = f"import subprocess\nsubprocess.run([sys.executable, '-c', {GROW!r}])\nrows(5)"
    failed(runtime.freeze(code, manifest=SMALL), "out_of_memory", "memory")


@without_cgroups
def test_memory_that_forked_workers_share_is_counted_once(runtime):
    """ts-run looks at the memory as often as it moves traces, so it has looked by the time three are gone."""
    code = """
        held = b"x" * (40 << 20)
        workers = [os.fork() or hang() for _ in range(6)]
        for number in range(3):
            put(str(number), "")
            row(number, trace_ref=str(number))
            while os.path.exists(f"{OUTPUT}/{number}"):
                time.sleep(0.01)
    """
    assert "3 row(s) merged" in runtime.freeze(code, manifest=SMALL | {"moves_traces": True}).run().stdout


@also_without_cgroups
def test_a_pack_that_starts_too_many_processes_is_stopped(runtime):
    code = """
        import subprocess
        never = os.pipe()[0]
        for _ in range(60):
            subprocess.Popen(["/bin/sh", "-c", "read line"], stdin=never)
        hang()
    """
    failed(runtime.freeze(code, manifest=SMALL), "process_limit", "process")


def test_a_full_output_folder_fails_the_unit_even_if_the_pack_ignores_it(runtime):
    code = "rows(5)\nfor _ in range(80):\n    attempted(lambda: put('big', b'x' * (1 << 20), 'a'))"
    failed(runtime.freeze(code, manifest=SMALL), "output_full", "/output")


@not_on_a_cluster
def test_so_does_one_that_was_full_for_a_while(runtime):
    """What the pack wrote meanwhile may be cut short. A trace that is moved shows that ts-run has looked."""
    code = """
        names = "123"
        row(0)  # the later rows fit in the page that this one takes
        [put(name, "") for name in names]
        attempted(lambda: [put("big", bytes(1 << 20), "a") for _ in range(80)])
        for name in names:
            row(int(name), trace_ref=name)
            while os.path.exists(f"{OUTPUT}/{name}"):
                time.sleep(0.01)
        os.remove(OUTPUT + "/big")
    """
    failed(runtime.freeze(code, manifest=SMALL | {"moves_traces": True}), "output_full", "filled /output")


def test_a_sparse_file_cannot_fill_the_operators_disk(sandbox):
    run = sandbox.freeze("rows(5)\nopen(OUTPUT + '/sparse', 'w').truncate(1 << 30)", manifest=SMALL)
    failed(run, "output_full", "48 MiB")
    assert (run.folder() / "output/sparse").stat().st_size <= 48 << 20


def test_a_signal_is_named(sandbox):
    failed(sandbox.freeze("os.kill(os.getpid(), 11)"), "exit_code", "signal 11")


def test_a_command_that_does_not_exist_is_named(sandbox):
    failed(sandbox.freeze("", manifest={"command": ["no-such-program"]}), "not_started", "no-such-program")


@not_on_a_cluster
def test_a_long_log_is_capped_and_keeps_both_ends(runtime):
    code = r"""
        print("the start")
        for _ in range(9000):
            print("x" * 1000)
        print("the \x1b[2Jend")
        sys.exit(1)
    """
    run = runtime.freeze(code)
    done = failed(run, "exit_code", "status 1")
    log = (run.folder() / "pack.log").read_text()
    assert log.startswith("the start")
    assert "bytes left out" in log
    assert "the \x1b[2Jend" in log
    assert len(log) < 5.1 * 2**20
    assert "the \\x1b[2Jend" in done.stderr


def test_a_full_disk_is_recorded_and_the_run_goes_on_once_there_is_room(sandbox, tmp_path):
    run = sandbox.freeze("rows(5)\nput('big', b'x' * (4 << 20))", replicates=2)
    (tmp_path / "small").mkdir()
    # The small disk exists only in this mount namespace, so the run is copied in and out again.
    script = "cp -r run small/; ts-run small/run --json -j 1; status=$?; cp -r small/run .; exit $status"
    disk = ["--dev-bind", "/", "/", "--size", str(1 << 20), "--tmpfs", tmp_path / "small"]
    argv = [program("bwrap"), *disk, "sh", "-c", script]
    done = subprocess.run(argv, env=environment(), capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert [(it["unit"], it["ending"]) for it in json.loads(done.stdout)["failed"]] == [
        ("probe-0", "disk_full")
    ]
    assert "the disk is full" in done.stderr
    run.run()
    assert [line.get("ending") for line in run.ledger()] == ["disk_full", "succeeded", "succeeded", None]


def test_one_failed_unit_does_not_stop_the_others(sandbox):
    run = sandbox.freeze("rows(3)\nsys.exit(params['replicate'] == 1)", replicates=3)
    said = run.run("--jobs", "1", status=1).stdout
    assert "2 of 3 unit(s) done" in said
    assert "if the plan or the pack is at fault, put it right and freeze into a new directory" in said
    assert not run.merged()
