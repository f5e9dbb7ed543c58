"""What a grade amounts to for someone who must say yes or no, and which threshold stood in its way."""

from collections.abc import Sequence
from typing import Literal

from ts_figures.wording import exactly
from ts_format.records.card import INTERVAL_CONDITIONS, Rule
from ts_format.records.scorecard import Grade
from ts_grading import grade_wording

Result = Literal["failed", "unsettled", "ungraded", "met"]
CONDITIONS = {
    "greater_equal": "a value of at least {}",
    "greater_than": "a value above {}",
    "less_equal": "a value of at most {}",
    "less_than": "a value below {}",
    "equal_to": "a value of exactly {}",
    "threshold_crossed_by_interval": "an interval that includes {}",
    "greater_equal_ci_lower": "the whole interval at {} or above",
    "less_equal_ci_upper": "the whole interval at {} or below",
}


def result(grade: Grade, levels: Sequence[str], rules: Sequence[Rule]) -> Result:
    """A card has no pass mark. Failing is to meet no rule, or only one that takes whatever is left."""
    if grade.verdict == "indeterminate":
        return "unsettled"
    if grade.verdict == "ungraded":
        return "failed" if grade.measured and grade.assessable else "ungraded"
    if grade.level != levels[-1] or len(levels) == 1:
        return "met"
    earned = grade.ceiling is not None or (grade.rule and is_a_bar(grade, grade.rule, rules))
    return "met" if earned else "failed"


def is_a_bar(grade: Grade, rule: Rule, rules: Sequence[Rule]) -> bool:
    """Whether the lowest level asks for something, as `bronze` at 60% does and `fail` at 0 does not."""
    better = [each for each in rules if each.level != rule.level]
    if not better or rule.condition[0] != better[0].condition[0] or not rule.threshold:
        return False
    return (
        abs(rule.threshold) < 1
        if grade_wording.kind(grade) == "rate"
        else rule.condition in INTERVAL_CONDITIONS
    )


def missed(grade: Grade, levels: Sequence[str], rules: Sequence[Rule]) -> Rule | None:
    """The rule of the next level above the one that the grade is sure of."""
    sure = grade.between[1] if grade.between else grade.uncapped_level or grade.level
    above = levels[: levels.index(sure)] if sure in levels else levels
    return next((rule for level in reversed(above) for rule in rules if rule.level == level), None)


def threshold(grade: Grade, value: float) -> str:
    return exactly(value, percent=bool(grade.measured) and grade_wording.kind(grade) == "rate")


def demand(grade: Grade, rule: Rule) -> str:
    return CONDITIONS[rule.condition].format(threshold(grade, rule.threshold))


def shortfall(grade: Grade, levels: Sequence[str], rules: Sequence[Rule]) -> str | None:
    rule = missed(grade, levels, rules) if grade.measured else None
    return f"{rule.level} needs {demand(grade, rule)}" if rule else None
