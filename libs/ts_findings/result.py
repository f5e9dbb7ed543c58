"""From what the checks found, to the verdict and the level of each grade."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ts_findings.evidence import Evidence, lowest
from ts_format.pools import pools
from ts_format.records.estimates import Estimate
from ts_format.records.findings import KINDS, AuditedGrade, AuditedPack, Finding, Findings, Level
from ts_format.records.scorecard import Grade
from ts_grading import grade_wording


def of_broken_seal(findings: list[Finding]) -> Findings:
    return Findings(verdict="contradicted", level=None, findings=findings)


def of_unsound(evidence: Evidence, findings: list[Finding]) -> Findings:
    """Grades that do not follow from the rows are not repeated, lest they be quoted."""
    seal = evidence.run.seal
    return Findings(
        verdict="contradicted",
        level="files",
        bundle_sha256=seal.sha256 if seal else None,
        established=evidence.established,
        findings=findings,
    )


def of_sound(evidence: Evidence, findings: list[Finding], at_worst: Mapping[str, str]) -> Findings:
    run, allow = evidence.run, evidence.options.allow
    findings = [replace(f, allowed=True) if f.kind == "doubt" and f.code in allow else f for f in findings]
    findings.sort(key=lambda found: (KINDS.index(found.kind), found.allowed))
    kinds = {found.kind for found in findings if not found.allowed}
    if "contradiction" in kinds:
        evidence.levels.clear()
    packs = [
        AuditedPack(
            pack_id=each,
            level=evidence.level(each),
            models=dict(evidence.models.get((each, "system_under_test"), {})),
        )
        for each in (pack.pack_id for pack in (run.estimates.packs if run.estimates else ()))
    ]
    stated = run.scorecard.indicators if run.scorecard else []
    grades = [_audited(evidence, grade, at_worst.get(grade.id)) for grade in stated]
    claimed = [audited.level for audited, grade in zip(grades, stated, strict=True) if grade.measured]
    return Findings(
        verdict="contradicted" if "contradiction" in kinds else "doubted" if "doubt" in kinds else "passed",
        level=lowest(claimed or [pack.level for pack in packs]) if run.estimates or not run.lock else "files",
        bundle_sha256=run.seal.sha256 if run.seal else None,
        plan_sha256=run.plan_sha256,
        preregistered=evidence.preregistered,
        established=evidence.established,
        limits=evidence.limits,
        packs=packs,
        grades=grades,
        findings=findings,
    )


def _audited(evidence: Evidence, grade: Grade, at_worst: str | None) -> AuditedGrade:
    value, interval, *_ = grade_wording.figure(grade)
    return AuditedGrade(
        id=grade.id,
        grade=grade_wording.verdict(grade),
        value=value,
        interval=interval,
        level=lowest(list(_levels(evidence, grade))) if grade.measured else "files",
        at_worst=at_worst,
    )


def _levels(evidence: Evidence, grade: Grade) -> Iterator[Level]:
    """Of each figure that the grade reads, and of both sides of a difference."""
    for measured in grade.measured:
        references = [replace(measured.ref, pack_id=measured.pack_id)]
        if measured.ref.source == "paired_difference":
            references.append(measured.ref.other_side())
        for reference in references:
            side = evidence.prior if reference.bundle == "prior" else evidence
            if not side or not side.run.estimates:
                yield "files"
                continue
            for each in side.run.estimates.estimates:
                is_named = each.metric == reference.name and reference.pack_id in (None, each.pack_id)
                if is_named and not each.stratum:
                    yield from _levels_of_figure(side, each)


def _levels_of_figure(evidence: Evidence, figure: Estimate) -> Iterator[Level]:
    packs = evidence.run.lock.packs if evidence.run.lock else []
    averaged = pools({pack.id: pack.system for pack in packs}).get(figure.pack_id, [figure.pack_id])
    for pack_id in averaged:
        yield evidence.level(pack_id, [figure.metric, figure.of, *map(str, figure.arguments.values())])
