"""Whether what the earlier stages left is finished and fresh."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import msgspec

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import layout, rundir

REMEDIES = {
    layout.SOURCES: "run ts-import again",
    layout.ESTIMATES: "run ts-estimate again",
    layout.SCORECARD: "run ts-grade again",
}


class Derived(msgspec.Struct):
    """As much of a derived file as says what it was made from."""

    inputs: dict[str, str]


def check(run: Path, known: Mapping[str, str]) -> Literal["complete", "absent"]:
    """The manifest's `run_ledger`. `known` has the hash of every file in the folder."""
    frozen = layout.LOCK in known or layout.PLAN_HASH in known
    if frozen:
        _check_run(run, known)
    for name, remedy in REMEDIES.items():
        # Any folder can be sealed, and another program's estimates.json is just a file.
        if name in known and b'"ts-%s/' % name.removesuffix(".json").encode() in (run / name).read_bytes():
            rundir.check_fresh(run, name, files.read_json(run / name, Derived).inputs, remedy, known)
    return "complete" if frozen else "absent"


def _check_run(run: Path, known: Mapping[str, str]) -> None:
    try:
        locked = rundir.load_lock(run)
    except Refusal as refusal:
        if refusal.problems[0].code != "foreign_lock":
            raise
        _check_touchstone_run(run, known)
        return
    assert locked
    rundir.check_pins(run, locked[0])
    for name in rundir.load_merged(run, known).inputs:
        if name.endswith(f"/{layout.ATTEMPT}"):
            made_from = files.read_json(run / name, Derived).inputs
            rundir.check_fresh(run, name, made_from, "restore it, since it is evidence", known)


def _check_touchstone_run(run: Path, known: Mapping[str, str]) -> None:
    """Touchstone 0.8.0 marks a finished run in its ledger."""
    events = files.read_jsonl(run / layout.LEDGER, dict) if layout.LEDGER in known else ()
    if layout.ITEMS not in known or not any(event.get("event") == "run_finished" for event in events):
        raise Refusal(Problem("unfinished", "the run is not finished", str(run)))
