"""Every stage in the awkward places where scripts put it."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.commands import environment, program, ts, write
from support.runs import need_sandbox, wait_until

RUN = "my run é"
PLAN = """\
plan_name: naïve 日本
access_tier: black_box
score_card: my card.yaml
systems: {bot: {type: llm_api}}
packs: [{id: example_pack, systems: {system_under_test: bot}, params: {max_items: 40}}]
"""
CARD = """\
score_card_name: 日本
levels: [très bien]
indicators:
  - id: all
    metric: {name: correct}
    assessment: [{level: très bien, condition: greater_equal, threshold: 0}]
"""
# Each command, and the file that tells make that it is done.
STAGES = {
    "init": (["ts-init", "new é"], "new é/Makefile"),
    "import": (
        ["ts-import", "my sheet.csv", "--outcome", "correct", "-o", "imported é"],
        "imported é/items.jsonl",
    ),
    "freeze": (["ts-freeze", "my plan.yaml", "-o", RUN], f"{RUN}/plan.lock.json"),
    "run": (["ts-run", "--uncontained", RUN], f"{RUN}/items.jsonl"),
    "estimate": (["ts-estimate", RUN], f"{RUN}/estimates.json"),
    "grade": (["ts-grade", RUN], f"{RUN}/scorecard.json"),
    "bundle": (["ts-bundle", RUN], f"{RUN}/MANIFEST.json"),
    "report": (["ts-report", RUN], f"{RUN}.html"),
}
READERS = [
    ["ts-validate", "my plan.yaml"],
    ["ts-verify", RUN],
    ["ts-recompute", RUN],
    ["ts-compare", RUN, "imported é"],
    ["ts-estimate", f"{RUN}/items.jsonl"],
    ["ts-import", "my sheet.csv", "--outcome", "correct"],
    ["ts-report", RUN, "-o", "-"],
    ["ts-size", "--half-width", "0.05"],
    ["manifest-score", "--kind", "workflow", "--raw", "my output.txt"],
]
ASCII_LOCALE = {"LANG": "C", "LC_ALL": "C"}


@pytest.fixture(scope="session")
def before(tmp_path_factory):
    """The working folder as it was before each stage, and at the `end`. All ran under LANG=C."""
    home = tmp_path_factory.mktemp("pipelines")
    work = home / "end"
    write(work / "my plan.yaml", PLAN)
    write(work / "my card.yaml", CARD)
    write(work / "my sheet.csv", "id,correct\né,yes\n日本,no\n")
    write(work / "my output.txt", '{"graph": {"nodes": [{"id": "é", "capability": "a"}]}}')
    for name, (command, done) in STAGES.items():
        shutil.copytree(work, home / name)
        ts(*command, cwd=work, env=ASCII_LOCALE)
        assert (work / done).exists()
    return home


def within(*mounts):
    need_sandbox()
    return [program("bwrap"), "--dev-bind", "/", "/", *mounts]


def name_of(command):
    return command[0]


@pytest.mark.parametrize("command", READERS, ids=name_of)
def test_a_reader_needs_no_locale_and_writes_nothing(before, command):
    usual = ts(*command, cwd=before / "end").stdout
    read_only = within("--ro-bind", before, before)
    assert ts(*read_only, *command, cwd=before / "end", env=ASCII_LOCALE).stdout == usual != ""


@pytest.mark.parametrize("command", READERS, ids=name_of)
def test_a_result_that_nobody_can_take_is_not_a_success(before, command):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        command, stdout=writer, stderr=subprocess.PIPE, env=environment(), cwd=before / "end"
    )
    os.close(writer)
    assert done.returncode == -signal.SIGPIPE
    assert b"Traceback" not in done.stderr
    full = ts("sh", "-c", f"{shlex.join(command)} > /dev/full", cwd=before / "end", status=2)
    assert full.stderr.count("No space left") == 1


@pytest.mark.parametrize("stage", STAGES)
def test_a_read_only_directory_is_named_as_the_cause(before, stage):
    refused = ts(*within("--ro-bind", before, before), *STAGES[stage][0], cwd=before / stage, status=2)
    assert "Read-only file system" in refused.stderr
    assert ".ts-" not in refused.stderr


@pytest.mark.parametrize("stage", STAGES)
def test_on_a_full_disk_a_stage_leaves_nothing_done_and_works_once_there_is_room(before, stage):
    command, done = shlex.join(STAGES[stage][0]), shlex.quote(STAGES[stage][1])
    script = f"""
        cd small && cp -R {shlex.quote(str(before / stage))}/. . || exit 10
        cat /dev/zero > ballast 2> /dev/null
        {command} && exit 11
        test ! -e {done} || exit 12
        rm ballast
        {command} && test -e {done} && test -z "$(find . -name '.ts-*')"
    """
    Path("small").mkdir()
    small_disk = within("--size", 8 << 20, "--tmpfs", Path("small").absolute())
    assert "No space left" in ts(*small_disk, "sh", "-c", script).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "command",
    [
        ["ts-validate", "slow"],
        ["ts-freeze", "slow", "-o", "run"],
        ["ts-estimate", "slow", "--out", "estimates.json"],
        ["ts-compare", "slow", "slow"],
        ["ts-import", "slow", "-o", "run"],
        ["manifest-score", "slow"],
    ],
    ids=name_of,
)
def test_an_interrupted_tool_dies_quietly_of_the_signal_and_leaves_nothing(command, number):
    os.mkfifo("slow")
    options = {"env": environment(), "stderr": subprocess.PIPE, "preexec_fn": _heed_interrupts}
    # Opening a FIFO to write returns only once the tool has opened it to read.
    with subprocess.Popen(command, **options) as tool, open("slow", "w"):
        # Python acts on a signal that comes just before a blocking read only once the read returns.
        wait_until(lambda: ts(program("ps"), "-o", "stat=", "-p", tool.pid).stdout.lstrip().startswith("S"))
        tool.send_signal(number)
        assert tool.communicate(timeout=60)[1] == b""
    assert tool.returncode == -number
    assert os.listdir() == ["slow"]


def _heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
