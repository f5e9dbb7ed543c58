"""Whether what the earlier stages left is finished and fresh."""

from typing import Literal

import msgspec

from ts_core.problems import Problem, Refusal
from ts_format import documents, layout
from ts_format.reader import Run

DERIVED = {layout.SOURCES: "sources", layout.ESTIMATES: "estimates", layout.SCORECARD: "scorecard"}


class AttemptInputs(msgspec.Struct):
    inputs: dict[str, str]


def check(run: Run) -> Literal["complete", "absent"]:
    """The manifest's `run_ledger`."""
    frozen = run.exists(layout.LOCK) or run.exists(layout.PLAN_HASH)
    try:
        environment = run.environment
    except Refusal as refusal:
        if refusal.problems[0].code != "foreign_lock":
            raise
        environment = None
        _check_touchstone_run(run)
    for name in environment.inputs if environment else ():
        if name.endswith(f"/{layout.ATTEMPT}") and (attempt := run.document(name, AttemptInputs)):
            run.check_fresh(name, attempt.inputs)
    for name, checked_document in DERIVED.items():
        # Any folder can be sealed, and another program's estimates.json is just a file.
        if run.exists(name) and documents.format_of(run.read(name)):
            getattr(run, checked_document)
    return "complete" if frozen else "absent"


def _check_touchstone_run(run: Run) -> None:
    """Touchstone 0.8.0 marks a finished run in its ledger."""
    events = run.lines(layout.LEDGER, dict)
    if not run.exists(layout.ITEMS) or not any(event.get("event") == "run_finished" for event in events):
        raise Refusal(Problem("unfinished", "the run is not finished", str(run.path)))
