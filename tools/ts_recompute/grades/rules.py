"""Which of an indicator's rules could be the one that decides."""

from __future__ import annotations

from collections.abc import Callable

from ..bundle import CARD
from ..findings import Contradiction, require
from ..formulas.spans import Span, below, equal
from ..records import Rule
from .reading import Reading

POINT_CONDITIONS: dict[str, Callable[[float, float], bool]] = {
    "greater_equal": lambda x, threshold: not below(x, threshold),
    "greater_than": lambda x, threshold: below(threshold, x),
    "less_equal": lambda x, threshold: not below(threshold, x),
    "less_than": below,
    "equal_to": equal,
}


def possible_rules(rules: list[Rule], found: Reading) -> set[int]:
    """Their places, however the missing values are filled. One past the end means that none may hold."""
    places = set()
    for point in points_to_try(rules, found.filled):
        for place, rule in enumerate(rules):
            if (answer := holds(rule, point, found)) is not False:
                places.add(place)
            if answer:
                break
        else:
            places.add(len(rules))
    return places


def points_to_try(rules: list[Rule], filled: Span) -> list[float]:
    inside = {rule.threshold for rule in rules if filled.low < rule.threshold < filled.high}
    marks = sorted({*filled, *inside})
    return marks + [a / 2 + b / 2 for a, b in zip(marks, marks[1:]) if Span(a, b).finite]


def holds(rule: Rule, point: float, found: Reading) -> bool | None:
    """None if the evidence leaves the rule open."""
    condition, threshold = rule.condition, rule.threshold
    if condition in POINT_CONDITIONS:
        return POINT_CONDITIONS[condition](point, threshold)
    if found.limits is None:
        raise Contradiction(CARD, f"{condition} is asked of a figure that has no interval")
    low, high = found.limits
    if condition == "threshold_crossed_by_interval":
        if below(threshold, low) or below(high, threshold):
            return False
        return (equal(*found.filled) and not any(measured.missing for measured in found.measured)) or None
    if condition == "less_equal_ci_upper":
        low, high, threshold = -high, -low, -threshold
    else:
        require(condition == "greater_equal_ci_lower", CARD, f"the condition {condition} is not understood")
    return True if not below(low, threshold) else False if below(high, threshold) else None
