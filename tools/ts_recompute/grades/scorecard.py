"""Each indicator's grade, and scorecard.json against them."""

from __future__ import annotations

from typing import NamedTuple

from ..bundle import AUDIT, CARD, ESTIMATES, LOCK, SCORECARD, Bundle
from ..figures import Figures
from ..findings import UNCHECKED, Findings, Json, reading, require
from ..records import Answer, Audit, Card, Indicator, Lock, Rule
from ..upgrades import methods_of, read_document
from .reading import Measured
from .rules import possible_rules
from .sources import Runs, needs_prior, read_indicator


class Grade(NamedTuple):
    id: str
    name: str | None = None
    expression: str | None = None
    assessable: bool = True
    verdict: str = "ungraded"
    level: str | None = None
    between: list[str | None] = []
    uncapped_level: str | None = None
    ceiling: str | None = None
    ceiling_reason: str | None = None
    rule: Rule | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    measured: list[Measured] = []
    audit: Answer | None = None
    reason: Json = UNCHECKED
    items_to_settle: Json = UNCHECKED


class Grader(NamedTuple):
    card: Card
    tier: str
    runs: Runs
    answers: dict[str, Answer]
    findings: Findings

    def grade(self, indicator: Indicator) -> Grade:
        grade = Grade(indicator.id, indicator.name, indicator.expression)
        rules, levels = indicator.assessment, self.card.levels
        if (indicator.tier_ceilings or {}).get(self.tier, "") is None:
            return grade._replace(assessable=False)
        if indicator.is_audit_question:
            if not (answer := self.answers.get(indicator.id)):
                return grade
            return self.with_verdict(grade._replace(audit=answer), indicator, {levels.index(answer.level)})
        if not (found := read_indicator(self.runs, indicator, self.findings)):
            return grade
        self.findings.uses("rules", possible_rules)
        places = possible_rules(rules, found)
        ranks = [levels.index(rule.level) for rule in rules] + [len(levels)]
        low, high = found.limits or (None, None)
        rule = [*rules, None][min(places)]
        grade = grade._replace(rule=rule, value=found.value, low=low, high=high, measured=found.measured)
        return self.with_verdict(grade, indicator, {ranks[place] for place in places})

    def with_verdict(self, grade: Grade, indicator: Indicator, possible: set[int]) -> Grade:
        """`possible` holds places among the levels, where one past the end is no level."""
        levels = [*self.card.levels, None]
        cap, reason = self.ceiling(grade, indicator)
        if min(possible) < cap:
            grade = grade._replace(ceiling=levels[cap], ceiling_reason=reason)
        better, worse = levels[max(min(possible), cap)], levels[max(*possible, cap)]
        if better != worse:
            return grade._replace(verdict="indeterminate", between=[better, worse])
        if better is None:
            return grade
        return grade._replace(verdict="graded", level=better, uncapped_level=levels[min(possible)])

    def ceiling(self, grade: Grade, indicator: Indicator) -> tuple[int, str | None]:
        """The place of the best level that may be reached, and why."""
        card, tier = self.card, self.tier
        by_tier = {**card.tier_ceilings, **(indicator.tier_ceilings or {})}
        require(tier in by_tier or not by_tier, CARD, f"{indicator.id} has no ceiling for the tier {tier}")
        ceilings = [(by_tier[tier], "access_tier")] if by_tier else []
        if any(measured.kind == "summary_only" for measured in grade.measured):
            require(card.summary_only_ceiling, CARD, "grades a summary, and has no summary_only_ceiling")
            ceilings.append((card.summary_only_ceiling, "summary_only"))
        places = [(card.levels.index(level), reason) for level, reason in ceilings if level]
        return max(places, key=lambda place: place[0], default=(0, None))


def check_grades(
    bundle: Bundle, lock: Lock | None, derived: dict[str, list[Figures]], prior_sha256: str | None
) -> None:
    findings, stated, card = bundle.findings, read_document(bundle, SCORECARD), bundle.record(CARD, Card)
    tier = lock.access_tier if lock else stated.get("access_tier")
    pinned, methods = bool(lock and lock.score_card), methods_of(bundle, SCORECARD)
    findings.uses(methods.grading, Grader)
    grader = Grader(card, tier, Runs(derived, methods, pinned), read_answers(bundle, card), findings)
    absent_prior = None if prior_sha256 else stated.get("prior_sha256")
    check_indicators(grader, stated.pop("indicators"), absent_prior)

    seen_before = lock and any(pack.reuses_replies for pack in lock.packs)
    complete = all(figures.pack.completeness == "checked" for figures in derived["this"])
    heading = Heading(
        method=methods.grading,
        score_card_name=card.score_card_name,
        levels=card.levels,
        preregistered=pinned and not (seen_before and methods.grading != "grading/1"),
        completeness="checked" if complete else "unchecked",
        inputs=bundle.hashes([ESTIMATES, CARD, LOCK, AUDIT]),
        access_tier=tier,
        plan_sha256=bundle.sha256(LOCK) if lock else None,
        prior_sha256=prior_sha256 or absent_prior,
        stopped=[
            {"pack_id": pack.id, "items": pack.items, "of": pack.items + pack.part.not_due.size}
            for pack in sorted((figures.pack for figures in derived["this"]), key=lambda pack: pack.id)
            if pack.part.share < 1
        ],
    )
    findings.compare(SCORECARD, "", stated, heading, "the files")
    if lock and pinned and lock.prior_sha256:
        findings.compare(SCORECARD, "prior_sha256", heading.prior_sha256, lock.prior_sha256, "the plan")
    if not pinned:
        findings.not_checked.append("that the thresholds were fixed in advance: no plan pins the card")


class Heading(NamedTuple):
    """All of scorecard.json but its grades."""

    method: str
    score_card_name: str
    levels: list[str]
    preregistered: bool
    completeness: str
    inputs: dict[str, str]
    access_tier: str | None = None
    plan_sha256: str | None = None
    prior_sha256: str | None = None
    stopped: list[Json] = []


def read_answers(bundle: Bundle, card: Card) -> dict[str, Answer]:
    answers = bundle.record(AUDIT, Audit).responses if AUDIT in bundle.names else {}
    asked = {indicator.id for indicator in card.indicators if indicator.is_audit_question}
    bundle.findings.check(answers.keys() <= asked, AUDIT, "answers a question that the card does not ask")
    return answers


def check_indicators(grader: Grader, stated: list[Json], absent_prior: str | None) -> None:
    findings, by_id = grader.findings, {entry["id"]: entry for entry in stated}
    as_in_card = [indicator.id for indicator in grader.card.indicators if indicator.id in by_id]
    in_order = [entry["id"] for entry in stated] == as_in_card
    findings.check(in_order, SCORECARD, "has an indicator twice, misplaced, or that the card does not have")
    findings.checked["grade"] = 0
    for indicator in grader.card.indicators:
        with reading(CARD):
            name, grade = indicator.id, grader.grade(indicator)
        if name not in by_id:
            findings.contradict(SCORECARD, f"{name} is in the card, and is absent")
        elif absent_prior and grade.assessable and needs_prior(indicator):
            findings.not_checked.append(f"the grade {name}: give the bundle {absent_prior} with --prior")
        else:
            findings.compare(SCORECARD, name, by_id[name], grade, "the card")
            findings.checked["grade"] += 1
        if grade.audit:
            findings.not_checked.append(f"the grade {name}: it is an assessor's answer")
