"""The earlier bundle that a plan pins, so that nobody can choose "last quarter" after seeing this one."""

from pathlib import Path
from typing import TYPE_CHECKING

from ts_core.problems import Problem, Refusal

if TYPE_CHECKING:
    from ts_format.reader import Run
    from ts_grading.evidence import Prior


def read(path: Path | str, for_pinned_card: bool = True) -> "Prior":
    from ts_format import reader
    from ts_grading.evidence import Prior

    return Prior(reader.open_run(path), for_pinned_card)


def for_grading(run: "Run", given: str | None = None, for_pinned_card: bool = True) -> "Prior | None":
    """A pinned card is graded against the pinned prior and no other. By default it is where freeze saw it."""
    from ts_format import rundir

    pinned = run.lock.prior_sha256 if run.lock else None
    if given is None and pinned and (link := rundir.prior_link(run.path)).exists():
        given = str(link.resolve())
    prior = None if given is None else read(given, for_pinned_card)
    if pinned and for_pinned_card and (not prior or prior.sha256 != pinned):
        cause = "is not the prior that the plan pinned" if prior else "its pinned prior cannot be found"
        remedy = f"give --prior with the bundle whose hash is {pinned}"
        raise Refusal(Problem("prior_pinned", f"{cause}; {remedy}", given or str(run.path)))
    return prior
