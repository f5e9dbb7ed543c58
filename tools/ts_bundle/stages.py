"""Whether what the earlier stages left is finished and fresh."""

from typing import Literal

import msgspec

from ts_core import cli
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
    if environment and run.lock and not run.exists(layout.SCORECARD):
        _note_unfinished_analysis(run, has_card=bool(run.lock.score_card))
    return "complete" if frozen else "absent"


def _note_unfinished_analysis(run: Run, has_card: bool) -> None:
    """Such a bundle is sound, and keeps the replies safe, so it is not refused."""
    if steps := ["ts-estimate"] * (not run.exists(layout.ESTIMATES)) + ["ts-grade"] * has_card:
        cli.note(
            f"ts-bundle: an audit will doubt {run.path}, as it has not been through {' and '.join(steps)}. "
            f"To mend that, delete {run.place(layout.MANIFEST)}, run what is missing, and seal it again."
        )


def _check_touchstone_run(run: Run) -> None:
    """Touchstone 0.8.0 marks a finished run in its ledger."""
    events = run.lines(layout.LEDGER, dict)
    if not run.exists(layout.ITEMS) or not any(event.get("event") == "run_finished" for event in events):
        raise Refusal(Problem("unfinished", "the run is not finished", str(run.path)))
