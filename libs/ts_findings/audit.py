"""The audit of a bundle, as a list of checks. It runs nothing from the bundle and opens no connection."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from ts_core.problems import Refusal
from ts_findings import result
from ts_findings.checks import figures, files
from ts_findings.evidence import Evidence, Options
from ts_findings.finding import Found, Suspicion, contradiction, doubt
from ts_format.records.findings import Finding, Findings

Check = Callable[[Evidence], Found]

OF_ANY_BUNDLE: list[Check] = []
"""Also made of a prior, since a prior that is too low raises a grade as well."""
OF_THE_GRADED_BUNDLE: list[Check] = [
    files.unchecked_attestations,
]


def audit(path: Path, options: Options, more: Sequence[Check] = ()) -> tuple[Findings, Evidence | None]:
    """`more` are the caller's own checks, made last. There is no evidence unless the files verify."""
    evidence = files.verified(path, options)
    if not isinstance(evidence, Evidence):
        return result.of_broken_seal(evidence), None
    if options.prior:
        prior = files.verified(options.prior, Options())
        if not isinstance(prior, Evidence):
            return result.of_unsound(evidence, list(map(_in_prior, prior))), evidence
        evidence.prior = prior
    try:
        # Every later check takes for granted that the documents agree with each other.
        if unsound := [each for each in figures.recomputed(evidence) if isinstance(each, Finding)]:
            return result.of_unsound(evidence, unsound), evidence
        return _examine(evidence, more), evidence
    except Refusal as refusal:
        unreadable = [contradiction("unreadable", f"{problem}.") for problem in refusal.problems]
        return result.of_unsound(evidence, unreadable), evidence


def _examine(evidence: Evidence, more: Sequence[Check]) -> Findings:
    of_prior, prior_suspicions = _make(OF_ANY_BUNDLE, evidence.prior) if evidence.prior else ([], [])
    findings, suspicions = _make([*OF_ANY_BUNDLE, *OF_THE_GRADED_BUNDLE, *more], evidence)
    findings += map(_in_prior, of_prior)
    at_worst: dict[str, str] = {}
    if suspicions or prior_suspicions:
        findings += _weighed(evidence, suspicions, prior_suspicions, at_worst)
    return result.of_sound(evidence, findings, at_worst)


def _make(checks: Sequence[Check], evidence: Evidence) -> tuple[list[Finding], list[Suspicion]]:
    found = [each for check in checks for each in check(evidence)]
    return [f for f in found if isinstance(f, Finding)], [s for s in found if isinstance(s, Suspicion)]


def _weighed(
    evidence: Evidence, own: list[Suspicion], of_prior: list[Suspicion], at_worst: dict[str, str]
) -> Iterator[Finding]:
    """Each alone, and then all at once: a producer could keep each just too small to matter."""
    from ts_figures.grade_wording import verdict
    from ts_findings import regrade

    has_grades, allowed = bool(evidence.run.scorecard), evidence.options.allow
    explained: set[str] = set()
    for suspicion, is_own in [*((each, True) for each in own), *((each, False) for each in of_prior)]:
        regraded = regrade.weigh(evidence, *(([suspicion], []) if is_own else ([], [suspicion])))
        found = regrade.as_finding(suspicion, regraded, has_grades)
        yield found if is_own else _in_prior(found)
        if suspicion.code not in allowed:
            explained.update(old.id for old, _ in regraded.fallen)
            at_worst |= {old.id: verdict(new) for old, new in regraded.fallen}
    own, of_prior = ([each for each in side if each.code not in allowed] for side in (own, of_prior))
    if has_grades and len(own) + len(of_prior) > 1:
        regraded = regrade.weigh(evidence, own, of_prior)
        at_worst |= {old.id: verdict(new) for old, new in regraded.fallen}
        if any(old.id not in explained for old, _ in regraded.fallen):
            codes = ", ".join(sorted({each.code for each in own + of_prior}))
            yield doubt("together", f"With all of these counted at once ({codes}), {regraded.in_words()}.")


def _in_prior(found: Finding) -> Finding:
    return replace(found, message=f"In the prior: {found.message}")
