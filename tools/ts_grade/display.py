"""The grades as a table for people."""

from ts_core import cli, table
from ts_format.records.scorecard import Scorecard
from ts_grading.grade_wording import figure, remarks, stopped, verdict

HEADER = ("indicator", "grade", "value", "95% interval", "n", "missing")
NUMBERS = ("value", "n", "missing")


def render(scorecard: Scorecard, late_options: bool) -> str:
    title, rows, notes = parts(scorecard, late_options)
    return "\n\n".join(filter(None, [title, table.render(HEADER, rows, NUMBERS), "\n".join(notes)]))


def parts(scorecard: Scorecard, late_options: bool) -> tuple[str, list[tuple[str, ...]], list[str]]:
    """The title, the rows and the notes."""
    tier = f", {scorecard.access_tier} access" if scorecard.access_tier else ""
    pinned = "fixed before the run" if scorecard.preregistered else "not fixed before the run"
    title = one_line(f"{scorecard.score_card_name}{tier}, thresholds {pinned}")
    rows = [(grade.id, verdict(grade), *figure(grade)) for grade in scorecard.indicators]
    notes = [f"{grade.id}: {'; '.join(said)}" for grade in scorecard.indicators if (said := remarks(grade))]
    if late_options and scorecard.preregistered:
        notes.append("graded on what the plan pinned: the options given to ts-estimate do not count")
    if scorecard.stopped:
        notes.append(f"{stopped(scorecard)}, and the intervals allow for that")
    if scorecard.prior_sha256:
        notes.append(f"prior: sha256 {scorecard.prior_sha256}")
    if scorecard.completeness == "unchecked":
        notes.append("completeness is unchecked: nothing says how many items there should be")
    return title, [*rows], list(map(one_line, notes))


def one_line(text: str) -> str:
    return cli.printable(" ".join(text.split()))
