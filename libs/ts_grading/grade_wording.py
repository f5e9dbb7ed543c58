"""A grade in words and digits, the same in the terminal and in the report."""

import math

from ts_figures import wording
from ts_format.records.scorecard import Grade, Scorecard


def stopped(scorecard: Scorecard) -> str:
    """Empty unless the run stopped early."""
    packs = scorecard.stopped
    if len({(pack.items, pack.of) for pack in packs}) == 1:
        return wording.stopped_at(packs[0].items, packs[0].of) + " of each pack" * (len(packs) > 1)
    return "; ".join(f"{pack.pack_id} {wording.stopped_at(pack.items, pack.of)}" for pack in packs)


def verdict(grade: Grade) -> str:
    if grade.between:
        return f"indeterminate: {grade.between[0]} to {grade.between[1] or 'no level'}"
    return grade.level or ("ungraded" if grade.assessable else "not assessable")


def kind(grade: Grade) -> str:
    """An expression may be in any unit, so only a figure read directly is shown as a percentage."""
    return "score" if grade.expression else grade.measured[0].kind


def figure(grade: Grade) -> tuple[str, str, str, str]:
    """The value, its interval, the items behind it and the missing rows."""
    if not grade.measured:
        return (wording.UNKNOWN,) * 4
    sign = (
        "+" if grade.measured[0].ref.source in ("paired_difference", "gap") and not grade.expression else ""
    )
    sizes = sorted({each.n for each in grade.measured if each.kind != "summary_only"})
    return (
        *wording.with_interval(kind(grade), grade.value, grade.low, grade.high, sign),
        "/".join(map(str, sizes)) or wording.UNKNOWN,
        str(max(each.missing for each in grade.measured)),
    )


def roughly(items: int) -> int:
    """Two digits, rounded up so as not to promise too much."""
    unit: int = 10 ** max(len(str(items)) - 2, 0)
    return math.ceil(items / unit) * unit


def remarks(grade: Grade) -> list[str]:
    parts = [grade.reason if grade.assessable else None]
    if grade.items_to_settle:
        parts.append(f"about {roughly(grade.items_to_settle):,} items in all would settle it")
    if grade.audit:
        parts.append(f"the assessor's evidence: {grade.audit.evidence}")
    return [part for part in parts if part]
