"""Do the figures and grades follow from the rows?"""

from ts_core import cli
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, Suspicion, contradiction, doubt, note
from ts_format import documents, layout
from ts_format.records.findings import Limit
from ts_recompute.check import recompute

OLD_METHODS = "old_methods"


def recomputed(evidence: Evidence) -> Found:
    """The independent checker does it, on the files that have just been hashed."""
    if evidence.prior and evidence.prior.run.seal and (scorecard := evidence.run.scorecard):
        if not scorecard.prior_sha256:
            cli.misuse(f"the grades of {evidence.run.path} compare with no prior; leave out --prior")
        if scorecard.prior_sha256 != evidence.prior.run.seal.sha256:
            said = f"The grades compare with the bundle {scorecard.prior_sha256}, and you gave another."
            yield contradiction("other_prior", said, layout.SCORECARD)
            return
    elif evidence.prior:
        cli.misuse(f"{evidence.run.path} has no grades; leave out --prior")
    found = recompute(evidence.run, evidence.prior.run if evidence.prior else None)
    for path, message, line in found.problems:
        if path in (layout.ESTIMATES, layout.SCORECARD) and path == _lacking(evidence):
            continue  # `withheld` speaks of it
        said = f"The figures do not follow from the records: {path}: {message}."
        yield contradiction("not_recomputed", said, f"{path}:{line}" if line else path)


def _lacking(evidence: Evidence) -> str | None:
    """The first of the estimates and the grades that the plan calls for, if the run ends before it."""
    run = evidence.run
    if not run.exists(layout.LOCK) or run.exists(layout.SCORECARD):
        return None
    if not run.exists(layout.ESTIMATES):
        return layout.ESTIMATES
    return layout.SCORECARD if run.lock and run.lock.score_card else None


def withheld(evidence: Evidence) -> Found:
    """All that is there may be true, but leaving out a grade is a way to hide it. A draft may yet get one."""
    if evidence.run.sealed and (name := _lacking(evidence)):
        what = "figures" if name == layout.ESTIMATES else "grades"
        yield doubt("not_graded", f"The plan calls for {what}, and the bundle was sealed without {name}.")


def todays_methods(evidence: Evidence) -> Found:
    """Otherwise a bundle could claim an older release for the sake of its narrower intervals."""
    run = evidence.run
    stated = [
        documents.format_of(run.read(name))
        for name in (layout.ESTIMATES, layout.SCORECARD)
        if run.exists(name)
    ]
    if any(each and each[1] == 1 for each in stated) or (
        run.scorecard and run.scorecard.method == "grading/1"
    ):
        yield Suspicion(OLD_METHODS, "The bundle uses the formulas of an earlier release. By today's")


def words_of_others(evidence: Evidence) -> Found:
    figures = evidence.run.estimates.estimates if evidence.run.estimates else []
    for each in figures:
        if "labels" in each.arguments and not each.stratum:
            reason = "it rests on people's labels, and nothing shows who gave them"
            evidence.limits.append(Limit(pack_id=each.pack_id, names=[each.metric], reason=reason))
    grades = evidence.run.scorecard.indicators if evidence.run.scorecard else []
    if answered := [grade.id for grade in grades if grade.audit]:
        said = f"An assessor's answer, and no figure, gives the grade of {', '.join(answered)}."
        yield note("assessor", said, layout.AUDIT)
