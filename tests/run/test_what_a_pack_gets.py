"""What reaches a pack besides its parameters, and what its attempt records of that."""

import platform
from importlib.metadata import version
from pathlib import Path

from support.commands import write
from support.runs import also_uncontained


def test_the_option_as_intended_reaches_the_pack_and_the_record(sandbox):
    run = sandbox.freeze("report(meant=os.environ['TS_AS_INTENDED'])")
    run.run(status=1, env={"TS_AS_INTENDED": "1"})
    run.run("--as-intended")
    assert run.facts(2) == {"meant": "1"}
    assert ["as_intended" in run.attempt(1), run.attempt(2)["as_intended"]] == [False, True]
    run.recompute()


def test_an_attempt_records_the_python_and_the_packages_that_its_pack_can_import(sandbox):
    write("modules/site-packages/left_pad.py", "WIDTH = 3")
    write("modules/site-packages/Left_Pad-1.2.dist-info/METADATA", "")
    write("sources/unpinned.py", "")
    code = "import left_pad\nreport(width=left_pad.WIDTH, other=attempted(lambda: __import__('unpinned')))"
    run = sandbox.freeze(code)
    run.run(env={"PYTHONPATH": f"{Path.cwd()}/modules/site-packages:{Path.cwd()}/sources"})
    assert run.facts() == {"width": 3, "other": "ModuleNotFoundError"}
    python = run.attempt()["python"]
    assert python["version"] == platform.python_version()
    assert python["distributions"].items() >= {"left-pad": "1.2", "msgspec": version("msgspec")}.items()


def test_a_resumed_pack_learns_which_items_failed(sandbox):
    code = """
        if not RESUME:
            row(1), row(2, error="first"), row(3, error="first")
            sys.exit(1)
        if answered() == {1}:
            row(2), row(3, error="second")
            sys.exit(1)
        report(errors=[json.loads(line)["error"] for line in open(RESUME + "/errors.jsonl")])
    """
    run = sandbox.freeze(code, manifest={"resumes": True})
    for status in (1, 1, 0):
        run.run(status=status)
    assert run.facts(3) == {"errors": ["second"]}


@also_uncontained
def test_traces_that_are_moved_need_not_fit_in_memory(runtime):
    code = """
        assert os.environ["TS_MOVES_TRACES"] == "1"
        for number in range(5):
            put(f"traces/{number}", bytes([number]) * (7 << 20))
            row(number, trace_ref=f"traces/{number}")
            while os.path.exists(f"{OUTPUT}/traces/{number}"):
                time.sleep(0.01)
        row(5, trace_ref="traces/0")
    """
    run = runtime.freeze(code, manifest={"moves_traces": True, "resources": {"memory_mb": 64}})
    run.run()
    for number, row in enumerate(run.rows()):
        assert (run.path / row["trace_ref"]).read_bytes() == bytes([number % 5]) * (7 << 20)
    assert len(run.rows()) == 6


def test_a_moved_trace_cannot_be_replaced(sandbox):
    code = """
        put("trace", "first")
        row(0, trace_ref="trace")
        while os.path.exists(OUTPUT + "/trace"):
            time.sleep(0.01)
        put("trace", "second", "a")
    """
    run = sandbox.freeze(code, manifest={"moves_traces": True})
    assert "/output/trace: was written after its row" in run.run(status=1).stderr
    assert (run.folder() / "output/trace").read_text() == "first"
