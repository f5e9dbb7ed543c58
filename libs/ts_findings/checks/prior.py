"""Is the earlier bundle, which some grades compare with, one that was chosen in advance?"""

from ts_findings.evidence import Evidence
from ts_findings.finding import Found, doubt, note
from ts_format import layout
from ts_format.records.scorecard import Grade


def reads_prior(grade: Grade) -> bool:
    return any(each.ref.needs_prior() for each in grade.measured)


def chosen_in_advance(evidence: Evidence) -> Found:
    scorecard = evidence.run.scorecard
    compared = [grade.id for grade in scorecard.indicators if reads_prior(grade)] if scorecard else []
    if not (scorecard and compared):
        return
    grades = ", ".join(compared)
    if not (evidence.run.lock and evidence.run.lock.prior_sha256):
        said = f"The grade of {grades} compares with an earlier bundle that the plan does not pin."
        yield doubt("unpinned_prior", f"{said} It may have been picked afterwards.", layout.SCORECARD)
    if not evidence.prior:
        said = f"The grade of {grades} was not checked. It needs the bundle {scorecard.prior_sha256}."
        yield note("prior_not_checked", said)
