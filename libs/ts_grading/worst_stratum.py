"""The worst stratum, and all that keeps a small, lost or empty stratum from hiding behind it."""

from collections.abc import Collection

from msgspec.structs import replace

from ts_figures.worst import different, worst_stratum
from ts_format.records.base import Stratum
from ts_format.records.estimates import Estimate
from ts_format.records.scorecard import Span
from ts_grading.evidence import Cells
from ts_grading.readings import Located, Reading
from ts_plan.evaluation import order
from ts_stats.arithmetic import EVERYTHING, Interval


def worst(source: Located, m: float) -> Reading:
    reference, whole, groups = source.reference, source.figure.whole_range, ranked_groups(source)
    upwards, fixed = reference.higher_is_better, reference.stratum.items()
    cells = [
        cell for group in groups.values() for cell in group.all if not fixed or fixed <= cell.stratum.items()
    ]
    small = [cell for cell in cells if cell.n < reference.min_n]
    measured = replace(
        source.measured(m, None, whole),
        missing=sum(cell.missing for cell in cells),
        unplaced=sum(group.unplaced(reference.stratum) for group in groups.values()),
        small_cells=[cell.stratum for cell in small],
        absent=absent_values(source, frozenset().union(*groups), cells),
    )
    unlike = different(cells)
    if cells:
        overall = worst_stratum(unlike, upwards, m, len(cells))
        low, high = overall.limits.written()
        measured = replace(measured, all_cells=Span(value=overall.cell.point, low=low, high=high))
    if len(small) == len(cells):
        return Reading(None, whole, whole, [measured], source.whole.n)

    eligible = [cell for cell in unlike if cell.n >= reference.min_n]
    headline = worst_stratum(eligible, upwards, m, len(cells) - len(small)) if small else overall
    cell = next(each for each in eligible if ties(each, headline.cell))
    low, high = headline.limits.written()
    measured = replace(measured, stratum=cell.stratum, n=cell.n, value=cell.point, low=low, high=high)
    filled, limits = toward(headline.filled, overall.filled, upwards), headline.limits
    if small:
        if measured.missing:
            overall = worst_stratum(
                [(each.missing and source.figure.at_worst(each, upwards)) or each for each in unlike],
                upwards,
                m,
                len(cells),
            )
        # Only a small cell's optimistic limit counts: it blocks a pass when it is shown to fail.
        best_case = overall.limits.high if upwards else overall.limits.low
        limits = toward(limits, Interval(best_case, best_case), upwards)
    for each in small:
        if each.missing and not source.figure.at_worst(each, upwards):
            limits = toward(limits, source.figure.filled(each), upwards)
    if measured.unplaced or measured.absent:
        filled, limits = toward(filled, whole, upwards), toward(limits, whole, upwards)
    if whole == EVERYTHING and source.figure.is_mean and (measured.missing or measured.unplaced):
        filled = limits = whole
    return Reading(cell.point, filled, limits, [measured], source.whole.n)


def ties(a: Estimate, b: Estimate) -> bool:
    """Which of two equal cells is named must not hang on the last bit of a sum."""
    return a is b if a.point is None or b.point is None else order(a.point, b.point) == 0


def toward(interval: Interval, other: Interval, higher_is_better: bool) -> Interval:
    """The interval with its bad end moved out to the other's, if that is worse."""
    if higher_is_better:
        return Interval(min(interval.low, other.low), interval.high)
    return Interval(interval.low, max(interval.high, other.high))


def ranked_groups(source: Located) -> dict[frozenset[str], Cells]:
    """The cells, by the keys that are ranked. Without `keys`, each single key is."""
    fixed, keys = frozenset(source.reference.stratum), frozenset(source.reference.keys)
    if keys:
        return {keys: source.cells(fixed | keys)}
    pack_id = source.whole.pack_id
    groups = {
        each - fixed: cells
        for each, cells in source.groups().items()
        if fixed < each and len(each) == len(fixed) + 1 and source.run.ranks(pack_id, each - fixed)
    }
    if not groups:
        source.refuse_unless_rows_lack([*fixed, "KEY"])
    return groups


def absent_values(source: Located, keys: Collection[str], cells: list[Estimate]) -> list[Stratum]:
    absent = []
    for key, declared in source.run.declared_values(source.whole.pack_id).items():
        if key in keys:
            seen = {cell.stratum.get(key) for cell in cells}
            absent += [{key: value} for value in declared if value not in seen]
    return absent
