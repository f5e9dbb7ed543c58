"""Which levels a reading could earn from a ladder of rules, and how many items would tell them apart."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from ts_format.records.card import INTERVAL_CONDITIONS, Rule
from ts_grading.readings import Reading
from ts_plan.evaluation import FALSE, TRUE, compare, point
from ts_stats import planning
from ts_stats.arithmetic import EVERYTHING, UNIT, Interval

MOST_ITEMS = 1e15
SIGNS = {
    "greater_equal": ">=",
    "greater_than": ">",
    "less_equal": "<=",
    "less_than": "<",
    "equal_to": "==",
    "greater_equal_ci_lower": ">=",
    "less_equal_ci_upper": "<=",
}


class Climb(NamedTuple):
    """The places in the ladder of the rules that were left open, and of the first that held."""

    open: list[int]
    held: int | None


def holds(rule: Rule, reading: Reading, value: float) -> Interval:
    """TRUE, FALSE, or UNIT when the rule is open."""
    threshold, limits = point(rule.threshold), reading.limits or EVERYTHING
    if rule.condition in SIGNS:
        side = limits if rule.condition in INTERVAL_CONDITIONS else point(value)
        return compare(side, SIGNS[rule.condition], threshold)
    if compare(limits, "==", threshold) == FALSE:
        return FALSE
    # An interval that is wide because rows were lost must not earn a level by it.
    certain = reading.filled.low == reading.filled.high and not any(m.missing for m in reading.measured)
    return TRUE if certain else UNIT


def climb(rules: Sequence[Rule], reading: Reading, value: float) -> Climb:
    undecided: list[int] = []
    for index, rule in enumerate(rules):
        answer = holds(rule, reading, value)
        if answer == TRUE:
            return Climb(undecided, index)
        if answer == UNIT:
            undecided.append(index)
    return Climb(undecided, None)


def telling_points(rules: Sequence[Rule], filled: Interval) -> list[float]:
    """Between two thresholds every rule gives one answer, so one point there stands for them all."""
    marks = sorted(
        {*filled, *(rule.threshold for rule in rules if filled.low < rule.threshold < filled.high)}
    )
    return marks + [a / 2 + b / 2 for a, b in pairwise(marks) if math.isfinite(a) and math.isfinite(b)]


def possible_rules(rules: Sequence[Rule], reading: Reading) -> set[int | None]:
    """The places of the rules that could decide, however the missing values are filled. None is no rule."""
    climbs = [climb(rules, reading, value) for value in telling_points(rules, reading.filled)]
    return {index for each in climbs for index in (*each.open, each.held)}


def items_to_settle(
    rules: Sequence[Rule], reading: Reading, capped: Callable[[str], str | None]
) -> int | None:
    value, filled, limits = reading.value, reading.filled, reading.limits
    if value is None or limits is None or None in limits.written():
        return None
    undecided, held = climb(rules, reading, value)
    levels = [None if index is None else capped(rules[index].level) for index in (*undecided, held)]
    # A threshold need not be settled if missing it would give the same level.
    in_the_way = [
        rules[i] for i, (own, below) in zip(undecided, pairwise(levels), strict=True) if own != below
    ]
    factors = []
    for rule in in_the_way:
        if rule.condition not in SIGNS or compare(filled, "==", point(rule.threshold)) != FALSE:
            return None
        nearest = filled.low if rule.threshold < filled.low else filled.high
        if plain := reading.proportion:
            size = min(plain.n_low, plain.n_high)
            factors.append(
                planning.growth_of_proportion(Interval(*plain.range), size, nearest, rule.threshold)
            )
        else:
            factors.append(planning.growth(limits, nearest, rule.threshold))
    items = reading.items * max(factors, default=math.inf)
    return max(math.ceil(round(items, 6)), reading.items + 1) if items < MOST_ITEMS else None
