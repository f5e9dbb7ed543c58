"""The audit of a bundle, as a list of checks. It runs nothing from the bundle and opens no connection."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ts_core.problems import Problem, Refusal
from ts_findings import result
from ts_findings.checks import (
    figures,
    files,
    inputs,
    models,
    plan,
    prior,
    replies,
    run_history,
    stopping,
    witness,
)
from ts_findings.evidence import AuditOptions, Evidence
from ts_findings.finding import Found, Suspicion, contradiction, in_prior
from ts_format.records.findings import Finding, Findings
from ts_verify.ts_verify import NoAnswer

Check = Callable[[Evidence], Found]

OF_ANY_BUNDLE: list[Check] = [
    replies.derived,
    witness.witnessed,
    models.as_planned,
    run_history.discarded_rows,
    run_history.retries,
    run_history.samples,
    run_history.containment,
]
"""Also made of a prior, since a prior that is too low raises a grade as well."""
OF_THE_GRADED_BUNDLE: list[Check] = [
    plan.expected_hash,
    inputs.as_given,
    plan.thresholds,
    plan.attestations_fit,
    plan.timestamps,
    prior.chosen_in_advance,
    stopping.seed_of_the_order,
    figures.withheld,
    figures.todays_methods,
    figures.words_of_others,
    files.unchecked_attestations,
]


def audit(path: Path, options: AuditOptions, more: Sequence[Check] = ()) -> tuple[Findings, Evidence | None]:
    """`more` are the caller's own checks, made last. There is no evidence unless the files verify."""
    try:
        evidence = files.verified(path, options)
        if not isinstance(evidence, Evidence):
            return result.of_broken_seal(evidence), None
        return of_evidence(evidence, more), evidence
    except NoAnswer as error:
        raise Refusal(Problem("cannot_check", str(error))) from None


def of_evidence(evidence: Evidence, more: Sequence[Check] = ()) -> Findings:
    """Every check but that of the seal, so ts-report can make them of a run that has none yet."""
    options = evidence.options
    if options.prior:
        earlier = files.verified(
            options.prior, AuditOptions(inputs=options.inputs, witnesses=options.witnesses)
        )
        if not isinstance(earlier, Evidence):
            return result.of_unsound(evidence, list(map(in_prior, earlier)))
        evidence.prior = earlier
    try:
        # Every later check takes for granted that the documents agree with each other.
        if unsound := [each for each in figures.recomputed(evidence) if isinstance(each, Finding)]:
            return result.of_unsound(evidence, unsound)
        inputs.refuse_unknown(evidence)
        return _examine(evidence, more)
    except Refusal as refusal:
        unreadable = [contradiction("unreadable", f"{problem}.") for problem in refusal.problems]
        return result.of_unsound(evidence, unreadable)


def _examine(evidence: Evidence, more: Sequence[Check]) -> Findings:
    findings, suspicions = [], []
    sides = [(evidence, [*OF_ANY_BUNDLE, *OF_THE_GRADED_BUNDLE, *more])]
    sides = [(evidence.prior, OF_ANY_BUNDLE), *sides] if evidence.prior else sides
    for side, checks in sides:
        for found in (each for check in checks for each in check(side)):
            if isinstance(found, Suspicion):
                suspicions.append((side, found))
            else:
                findings.append(found if side is evidence else in_prior(found))
    if not suspicions:
        return result.of_sound(evidence, findings, {})
    from ts_findings.suspicions import Regrader

    regrader = Regrader(evidence)
    return result.of_sound(evidence, [*findings, *regrader.findings(suspicions)], regrader.at_worst)
