"""What a run holds and what its audit found, before any of it is shown."""

from pathlib import Path
from typing import NamedTuple, NoReturn

from ts_core.problems import Problem, Refusal
from ts_findings import audit
from ts_findings import evidence as audited
from ts_format import layout, reader, rundir
from ts_format.records.card import Rule
from ts_format.records.estimates import Estimates
from ts_format.records.findings import Finding, Findings
from ts_format.records.scorecard import Grade

MAX_CONTRADICTIONS = 20


class Evidence(NamedTuple):
    run: reader.Run
    estimates: Estimates
    findings: Findings

    @property
    def packs(self) -> list[str]:
        """In the plan's order."""
        lock = self.run.lock
        return [each.id for each in lock.packs] if lock else [each.pack_id for each in self.estimates.packs]

    @property
    def grades(self) -> list[Grade]:
        return self.run.scorecard.indicators if self.run.scorecard else []

    @property
    def doubts(self) -> list[Finding]:
        return [each for each in self.findings.findings if each.kind == "doubt"]

    def ladder(self, grade: Grade) -> tuple[list[str], list[Rule]]:
        """The card's levels, and this indicator's rules."""
        card = self.run.card
        assert card
        return card.levels, next(each.assessment for each in card.indicators if each.id == grade.id)

    def graded(self) -> list[tuple[str, str | None]]:
        """The pack and metric of each figure that a grade rests on."""
        return [(each.pack_id, each.ref.name) for grade in self.grades for each in grade.measured]


def audit_any(path: Path, options: audited.AuditOptions) -> tuple[Findings, audited.Evidence | None]:
    """A run that is not sealed gets every check but that of the seal."""
    if rundir.is_sealed(path):
        return audit.audit(path, options)
    if options.signers or options.tsa_ca:
        message = "is not sealed, so it has no signature or timestamp to check"
        raise Refusal(Problem("not_sealed", message, str(path)))
    _estimates(run := reader.open_run(path))
    return audit.of_evidence(checked := audited.Evidence(run, options)), checked


def of_audit(path: Path, found: Findings, checked: audited.Evidence | None) -> Evidence:
    """Refuses a run that has a contradiction."""
    estimates = _estimates(checked.run) if checked else None
    if not (checked and estimates) or found.verdict == "contradicted":
        _refuse(found, path)
    return Evidence(checked.run, estimates, found)


def _estimates(run: reader.Run) -> Estimates:
    """The reader's own refusals come first, since they say which step to run again."""
    if not run.estimates:
        raise Refusal(
            Problem("no_estimates", f"has no {layout.ESTIMATES}; run ts-estimate first", str(run.path))
        )
    _ = run.scorecard
    return run.estimates


def _refuse(found: Findings, path: Path) -> NoReturn:
    contradictions = [each for each in found.findings if each.kind == "contradiction"]
    problems = [Problem(each.code, each.message, str(path)) for each in contradictions[:MAX_CONTRADICTIONS]]
    ending = "no report is written of evidence with a contradiction; ts-audit says more"
    raise Refusal(*problems, Problem("contradicted", ending))
