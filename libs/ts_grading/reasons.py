"""Why a grade is what it is, in words."""

from collections.abc import Iterator, Sequence

from ts_figures.wording import cell, count, exactly, value, with_interval
from ts_format.records.base import Stratum
from ts_format.records.card import INTERVAL_CONDITIONS, Rule
from ts_format.records.scorecard import Grade, Measured
from ts_grading.readings import Reading
from ts_stats.arithmetic import EVERYTHING

NAMED_AT_MOST = 3


def doubt(rule: Rule, reading: Reading) -> str:
    """Why the first rule that does not fail is not sure to hold."""
    first, filled = reading.measured[0], reading.filled
    kind = "score" if first.variable else first.kind
    threshold = f"the {rule.level} threshold of {exactly(rule.threshold, percent=kind == 'rate')}"
    if any(each.all_cells and not each.n for each in reading.measured):
        return "no stratum has enough items to grade"
    if empty := [each.stratum for each in reading.measured if each.stratum and not each.n]:
        return f"no rows for {some(empty)}"
    if reading.value is None:
        observed = all(each.value is not None for each in reading.measured)
        return "the expression has no finite value" if observed else "no value was observed"
    if filled == EVERYTHING:
        return "values are missing, and no declared range bounds them"
    if rule.condition in INTERVAL_CONDITIONS and reading.limits == EVERYTHING:
        return "the figure has no finite interval"
    if rule.condition in INTERVAL_CONDITIONS:
        return f"the interval includes {threshold}"
    _, span = with_interval(kind, None, *filled.written())
    return f"the value could be {span}, either side of {threshold}"


def caveats(measured: Sequence[Measured]) -> Iterator[str]:
    for each in measured:
        where = f"in {each.variable}, " if each.variable else ""
        if each.ref.source == "worst_stratum" and each.n:
            yield f"{where}the worst is {cell(each.stratum)}"
        if each.small_cells:
            yield f"{where}under {each.ref.min_n:,} items: {some(each.small_cells)}"
        if each.small_cells and each.n and each.all_cells and each.all_cells.value not in (None, each.value):
            yield f"with those the worst value is {value(each.kind, each.all_cells.value)}"
        if each.absent:
            yield f"{where}no rows for {some(each.absent)}"
        if each.unplaced:
            yield f"{where}{count(each.unplaced, 'missing item')} could be in any stratum"


def capping(grade: Grade, best: str | None, tier: str | None) -> str | None:
    if grade.ceiling is None:
        return None
    cause = f"{tier} access" if grade.ceiling_reason == "access_tier" else "a summary without rows"
    return f"{cause} lowers {best} to {grade.ceiling}"


def some(strata: Sequence[Stratum]) -> str:
    names, more = " and ".join(map(cell, strata[:NAMED_AT_MOST])), len(strata) - NAMED_AT_MOST
    return f"{names} and {more:,} more" if more > 0 else names
