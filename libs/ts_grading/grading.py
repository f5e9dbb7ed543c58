"""A run's grades. For each indicator: read its figures, climb its ladder, and apply its ceiling."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ts_core import files
from ts_core.problems import refuse_any
from ts_format import layout
from ts_format.records.card import Indicator, Measure, Reference
from ts_format.records.scorecard import Grade, Scorecard, Stopped
from ts_grading import early, ladder, readings, reasons, two_strata, worst_stratum
from ts_grading.documents import CardAndAnswers, check_audit
from ts_grading.evidence import EstimatedRun, Prior
from ts_grading.readings import Located, Reading, Runs, Unread
from ts_plan import evaluation
from ts_plan.card_checks import check_against
from ts_stats.arithmetic import EVERYTHING

READERS = {
    "estimate": readings.estimate,
    "worst_stratum": worst_stratum.worst,
    "gap": two_strata.contrasted,
    "ratio": two_strata.contrasted,
    "calibration": readings.calibration,
    "replicate_variance": readings.spread,
}
SHOWN_BY_ROWS = ("unknown_name", "ambiguous_name", "unknown_stratum_key", "unknown_stratum_value")
"""Faults that a manifest may not reveal. A pinned card is past mending, so they cost only their indicator."""


class Ceiling(NamedTuple):
    level: str
    reason: Literal["access_tier", "summary_only"]


def grade_run(run: EstimatedRun, given: CardAndAnswers, tier: str | None, prior: Prior | None) -> Scorecard:
    card, audit = given.card.value, given.audit
    problems = check_against(card, given.card.locate, tier, run.offers, prior.offers if prior else ())
    if given.preregistered:
        # Version 0.1.0 could pin a card without a margin.
        problems = [problem for problem in problems if problem.code not in (*SHOWN_BY_ROWS, "needs_margin")]
    refuse_any([*problems, *(check_audit(audit, card) if audit else ())])
    runs = {"this": run, "prior": prior} if prior else {"this": run}
    grader = Grader(given, tier, runs)
    inputs = {name: files.sha256(data) for name, data in given.contents().items()}
    inputs |= run.files.hashes([layout.LOCK, layout.ESTIMATES])
    checked = all(pack.completeness == "checked" for pack in run.estimates.packs)
    packs = run.estimates.packs if run.stopped_early else []
    return Scorecard(
        format="ts-scorecard/2",
        method="grading/2",
        score_card_name=card.score_card_name,
        access_tier=tier,
        levels=card.levels,
        plan_sha256=run.files.plan_sha256,
        preregistered=given.preregistered and not (run.lock and run.lock.reuses_replies()),
        prior_sha256=prior.sha256 if prior else None,
        completeness="checked" if checked else "unchecked",
        stopped=[Stopped(pack_id=it.pack_id, items=it.items, of=it.items + it.not_due) for it in packs],
        inputs=inputs,
        indicators=[grader.grade(indicator) for indicator in card.indicators],
    )


class Grader:
    """Grades the indicators of a card that has passed its checks."""

    def __init__(self, given: CardAndAnswers, tier: str | None, runs: Runs) -> None:
        self.card = card = given.card.value
        self.tier, self.stopped_early = tier, runs["this"].stopped_early
        self.locate = partial(readings.locate, runs=runs, pinned=given.preregistered)
        self.answers = given.audit.value.responses if given.audit else {}
        self.ranks: dict[str | None, int] = {level: rank for rank, level in enumerate([*card.levels, None])}
        self.already_read: dict[tuple[bytes, float], Reading] = {}

    def grade(self, indicator: Indicator) -> Grade:
        blank = ungraded(indicator)
        if not self.card.assessable(indicator, self.tier):
            return replace(blank, assessable=False, reason=f"not assessable with {self.tier} access")
        if indicator.metric.source == "audit":
            if (answer := self.answers.get(indicator.id)) is None:
                return replace(blank, reason="it needs an assessor's answer; give one with --audit")
            grade = self.decide(replace(blank, audit=answer), {answer.level}, self.ceiling(indicator, False))
            return replace(grade, reason=reasons.capping(grade, answer.level, self.tier))
        try:
            return self.by_rules(indicator, self.measure(indicator.metric))
        except Unread as unread:
            return replace(blank, reason=str(unread))

    def by_rules(self, indicator: Indicator, reading: Reading) -> Grade:
        rules = indicator.assessment
        if self.stopped_early:
            reading = early.with_point_anywhere_in_limits(reading)
        deciders = ladder.possible_rules(rules, reading)
        first = min((index for index in deciders if index is not None), default=None)
        low, high = (reading.limits or EVERYTHING).written()
        grade = replace(
            ungraded(indicator),
            rule=None if first is None else rules[first],
            value=reading.value,
            low=low,
            high=high,
            measured=reading.measured,
        )
        possible = {None if index is None else rules[index].level for index in deciders}
        ceiling = self.ceiling(indicator, any(each.kind == "summary_only" for each in reading.measured))
        grade = self.decide(grade, possible, ceiling)
        if grade.verdict == "indeterminate":
            items = ladder.items_to_settle(rules, reading, lambda level: self.capped(level, ceiling))
            grade = replace(grade, items_to_settle=items)
        best = min(possible, key=self.ranks.__getitem__)
        doubt = reasons.doubt(grade.rule, reading) if grade.rule and len(possible) > 1 else None
        parts = [
            doubt if grade.rule else "no rule holds",
            *reasons.caveats(reading.measured),
            *reading.notes,
            reasons.capping(grade, best, self.tier),
        ]
        return replace(grade, reason="; ".join(filter(None, parts)) or None)

    def ceiling(self, indicator: Indicator, summary_only: bool) -> Ceiling | None:
        ceilings = []
        if self.tier and (level := self.card.ceilings(indicator).get(self.tier)):
            ceilings.append(Ceiling(level, "access_tier"))
        if summary_only and self.card.summary_only_ceiling:
            ceilings.append(Ceiling(self.card.summary_only_ceiling, "summary_only"))
        return max(ceilings, key=lambda ceiling: self.ranks[ceiling.level], default=None)

    def capped(self, level: str | None, ceiling: Ceiling | None) -> str | None:
        return ceiling.level if ceiling and self.ranks[level] < self.ranks[ceiling.level] else level

    def decide(self, grade: Grade, possible: Collection[str | None], ceiling: Ceiling | None) -> Grade:
        ordered = sorted(possible, key=self.ranks.__getitem__)
        best, worst = self.capped(ordered[0], ceiling), self.capped(ordered[-1], ceiling)
        if ceiling and best != ordered[0]:
            grade = replace(grade, ceiling=ceiling.level, ceiling_reason=ceiling.reason)
        if best != worst:
            return replace(grade, verdict="indeterminate", between=[best, worst])
        return replace(grade, verdict="graded", level=best, uncapped_level=ordered[0]) if best else grade

    def measure(self, metric: Measure) -> Reading:
        if not metric.expression:
            reference = Reference(**{key: getattr(metric, key) for key in Reference.__struct_fields__})
            return self.read(self.locate(reference), 1)
        from ts_plan import expression

        term = expression.parse(metric.expression)
        sources = {name: self.locate(metric.values[name]) for name in sorted(metric.values)}
        distinct = {
            files.canonical_json(replace(source.reference, pack_id=source.whole.pack_id))
            for source in sources.values()
        }
        m = 1 if expression.is_plain_arithmetic(term) else len(distinct)
        return combine(term, {name: self.read(source, m) for name, source in sources.items()})

    def read(self, source: Located, m: float) -> Reading:
        """Each figure is read once, since ranking many cells or pairing many rows is slow."""
        key = files.canonical_json(source.reference), m
        if key not in self.already_read:
            if source.reference.source == "paired_difference":
                other = self.locate(source.reference.other_side())
                reading = readings.difference(source, other, m)
            else:
                reading = READERS[source.reference.source](source, m * source.run.estimates.m)
            if source.run.stopped_early and source.reference.bundle == "this":
                reading = early.unless_strata_are_unseen(source, reading)
            self.already_read[key] = reading
        return self.already_read[key]


def combine(term: evaluation.Term, inputs: Mapping[str, Reading]) -> Reading:
    points = {name: evaluation.point(each.value) for name, each in inputs.items() if each.value is not None}
    limits = {name: each.limits for name, each in inputs.items() if each.limits}
    value = evaluation.evaluate(term, points) if len(points) == len(inputs) else EVERYTHING
    return Reading(
        value=value.low if value.low == value.high else None,
        filled=evaluation.evaluate(term, {name: each.filled for name, each in inputs.items()}),
        limits=evaluation.evaluate(term, limits) if len(limits) == len(inputs) else None,
        measured=[replace(each.measured[0], variable=name) for name, each in inputs.items()],
        items=max(each.items for each in inputs.values()),
        notes=[f"in {name}, {note}" for name, each in inputs.items() for note in each.notes],
    )


def ungraded(indicator: Indicator) -> Grade:
    return Grade(
        id=indicator.id,
        name=indicator.name,
        verdict="ungraded",
        level=None,
        between=[],
        uncapped_level=None,
        ceiling=None,
        ceiling_reason=None,
        assessable=True,
        rule=None,
        reason=None,
        expression=indicator.metric.expression,
        value=None,
        low=None,
        high=None,
        items_to_settle=None,
        measured=[],
        audit=None,
    )


def falls_short(grade: Grade, levels: list[str], required: str) -> bool:
    worse_end = grade.between[1] if grade.between else grade.level
    return grade.assessable and worse_end not in levels[: levels.index(required) + 1]
