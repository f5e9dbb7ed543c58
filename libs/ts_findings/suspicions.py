"""From suspicions to doubts and notes."""

from collections.abc import Iterator, Sequence

from ts_core.problems import Refusal
from ts_findings import regrade
from ts_findings.checks.figures import OLD_METHODS
from ts_findings.evidence import Evidence
from ts_findings.finding import Suspicion, doubt, harmless, in_prior
from ts_findings.regrade import Change, Graded
from ts_format.records.findings import Finding, Limit
from ts_grading.grade_wording import verdict

Sided = tuple[Evidence, Suspicion]
"""With the bundle that it is about: the graded one, or its prior."""
MAX_ALONE = 30
"""Beyond so many, the suspicions of one code are tried as one, since each grading reads every row."""


class Regrader:
    """`at_worst` has each grade that falls by what the auditor has not allowed."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._base = Graded(evidence.run.estimates, evidence.run.scorecard)
        self.at_worst: dict[str, str] = {}

    def findings(self, suspicions: list[Sided]) -> Iterator[Finding]:
        """Each alone, and then all at once: a producer could keep each just too small to matter."""
        groups: dict[object, list[Sided]] = {}
        # What today's methods change by themselves must not be laid at the door of the others.
        for at, each in enumerate(sorted(suspicions, key=lambda each: each[1].code != OLD_METHODS)):
            groups.setdefault(at if len(suspicions) <= MAX_ALONE else each[1].code, []).append(each)
        try:
            for group in groups.values():
                yield from self._alone(group)
            yield from self._together([each for each in suspicions if each[1].code != OLD_METHODS])
        except Refusal as refusal:
            said = f"The bundle cannot be graded again by today's rules: {refusal.problems[0]}."
            codes = ", ".join(sorted({suspicion.code for _, suspicion in suspicions}))
            yield doubt("not_regraded", f"{said} So nothing shows what these are worth: {codes}.")
            for side, suspicion in suspicions:
                _lower(side, suspicion)

    def _alone(self, group: list[Sided]) -> Iterator[Finding]:
        code = group[0][1].code
        graded, change = self._change(group)
        if code == OLD_METHODS:
            self._base = graded
        if code not in self._evidence.options.allow:
            self.at_worst |= {old.id: verdict(new) for old, new in change.fallen}
        for side, suspicion in group:
            said = f"{suspicion.message}, {change.in_words()}."
            found = (doubt if change.fallen else harmless)(code, said, suspicion.place)
            yield found if side is self._evidence else in_prior(found)
            if change.fallen or not graded.scorecard:
                _lower(side, suspicion)

    def _together(self, suspicions: list[Sided]) -> Iterator[Finding]:
        left = [each for each in suspicions if each[1].code not in self._evidence.options.allow]
        if len(left) > 1 and self._base.scorecard:
            _, change = self._change(left)
            if any(old.id not in self.at_worst for old, _ in change.fallen):
                codes = ", ".join(sorted({suspicion.code for _, suspicion in left}))
                yield doubt("together", f"With all of these at once ({codes}), {change.in_words()}.")
            self.at_worst |= {old.id: verdict(new) for old, new in change.fallen}

    def _change(self, suspicions: Sequence[Sided]) -> tuple[Graded, Change]:
        evidence = self._evidence
        own, of_prior = ([s for each, s in suspicions if each is side] for side in (evidence, evidence.prior))
        graded = regrade.again(evidence, own, of_prior)
        return graded, regrade.compare(self._base, graded, has_prior=bool(evidence.prior))


def _lower(evidence: Evidence, suspicion: Suspicion) -> None:
    if (pack_id := suspicion.lowers) and evidence.level(pack_id) != "figures":
        evidence.limits.append(
            Limit(pack_id=pack_id, reason="some of its marks do not follow from its replies")
        )
