"""What a grade needs besides, when it is to end a run before all its items are asked."""

from ts_format.records.estimates import UNSET
from ts_grading import worst_stratum
from ts_grading.readings import Located, Reading
from ts_stats.arithmetic import EVERYTHING, Interval


def with_point_anywhere_in_limits(reading: Reading) -> Reading:
    """A rule on the point is about the point of all the items, which is not known yet."""
    limits, filled = reading.limits or EVERYTHING, reading.filled
    return reading._replace(filled=Interval(min(limits.low, filled.low), max(limits.high, filled.high)))


def unless_strata_are_unseen(source: Located, reading: Reading) -> Reading:
    """A rare stratum may be the worst, and the first items may not show it."""
    kind = source.reference.source
    if kind == "worst_stratum":
        if _every_cell_takes_part(source, reading):
            return reading
    elif source.figure.has_seen_all(source.run.samples.pack(source.whole.pack_id)):
        return reading
    wholes = {"paired_difference": source.figure.difference_range, "gap": EVERYTHING, "ratio": EVERYTHING}
    whole = wholes.get(kind, source.figure.whole_range)
    note = "the run stopped before every stratum had enough items"
    return reading._replace(filled=whole, limits=whole, notes=[*reading.notes, note])


def _every_cell_takes_part(source: Located, reading: Reading) -> bool:
    measured, fixed = reading.measured[0], source.reference.stratum
    if measured.small_cells or measured.absent:
        return False
    strata = {tuple(item.stratum.items()) for item in source.run.files.not_due.get(source.whole.pack_id, ())}
    for keys, cells in worst_stratum.ranked_groups(source).items():
        for stratum in map(dict, strata):
            cell = {key: stratum.get(key, UNSET) for key in (*fixed, *keys)}
            if fixed.items() <= cell.items() and not cells.find(cell):
                return False
    return True
