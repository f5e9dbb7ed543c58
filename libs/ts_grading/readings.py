"""From a card's reference to the numbers that its rules will read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from ts_core.problems import Problem, Refusal
from ts_figures import calibration as calibrations
from ts_figures import replicates
from ts_figures.figure import Figure
from ts_figures.kinds import figure_of
from ts_figures.wording import count
from ts_format import layout
from ts_format.records.card import Reference
from ts_format.records.estimates import Difference, Estimate, Proportion
from ts_format.records.scorecard import Measured
from ts_grading.evidence import Cells, EstimatedRun
from ts_plan.offers import reporting
from ts_stats.arithmetic import EVERYTHING, Interval, between, with_unknown_items

Runs = Mapping[str, EstimatedRun]
"""`this`, and `prior` if one was given."""


class Unread(Exception):
    """The figure is not to be had, so its indicator is ungraded. The message is the reason."""


class Reading(NamedTuple):
    """`filled` is where the value could lie, whatever the missing values are.

    `items` is the size of the pack's whole sample, and `proportion` is set for a plain bounded estimate.
    `notes` are words for the grade's reason.
    """

    value: float | None
    filled: Interval
    limits: Interval | None
    measured: list[Measured]
    items: int
    proportion: Proportion | None = None
    notes: Sequence[str] = ()


class Located(NamedTuple):
    """A reference, and the figure that it names in one run.

    With `cells_made`, the estimates were made for this very card.
    """

    reference: Reference
    run: EstimatedRun
    whole: Estimate
    figure: Figure
    cells_made: bool

    def measured(self, m: float, value: float | None, interval: Interval | None) -> Measured:
        low, high = (interval or EVERYTHING).written()
        return Measured(
            variable=None,
            ref=self.reference,
            pack_id=self.whole.pack_id,
            stratum=self.reference.stratum,
            kind=self.whole.kind,
            m=m,
            n=0,
            missing=0,
            value=value,
            low=low,
            high=high,
        )

    def groups(self) -> dict[frozenset[str], Cells]:
        return self.run.figures[self.whole.pack_id, self.whole.metric]

    def cells(self, keys: Collection[str]) -> Cells:
        if (cells := self.groups().get(frozenset(keys))) is None:
            self.refuse_unless_rows_lack(keys)
        return cells or Cells()

    def refuse_unless_rows_lack(self, keys: Collection[str]) -> None:
        """ts-estimate makes every cell that a pinned card needs, if the rows have its keys."""
        if self.cells_made:
            return
        options = " ".join(f"--by {key}" for key in sorted(keys))
        where = " on an unsealed copy, and seal that" if self.run.files.sealed else ""
        remedy = f"run ts-estimate with {options}{where}"
        message = f"lacks cells of {self.whole.metric!r} that the card needs; {remedy}"
        raise Refusal(Problem("no_cells", message, self.run.files.place(layout.ESTIMATES)))

    def unplaced(self) -> int:
        return self.cells(self.reference.stratum).unplaced(self.reference.stratum)


def locate(reference: Reference, runs: Runs, pinned: bool) -> Located:
    if reference.bundle not in runs:
        raise Unread("it needs an earlier run; give one with --prior")
    run = runs[reference.bundle]
    ids = [offer.id for offer in reporting(reference, run.offers)]
    where = " in the prior run" if reference.bundle == "prior" else ""
    if len(ids) > 1:
        raise Unread(f"{' and '.join(ids)} each report {reference.name}{where}, and the card names no pack")
    if not ids or (whole := run.whole(ids[0], reference.name or "")) is None:
        raise Unread(f"no row{f' of {ids[0]}' if ids else ''} gives {reference.name}{where}")
    return Located(reference, run, whole, figure_of(whole), cells_made=pinned and reference.bundle == "this")


def no_rows(source: Located, m: float, whole: Interval, unplaced: int) -> Reading:
    measured = replace(source.measured(m, None, whole), unplaced=unplaced)
    return Reading(None, whole, whole, [measured], source.whole.n)


def estimate(source: Located, m: float) -> Reading:
    stratum, whole, unplaced = source.reference.stratum, source.figure.whole_range, source.unplaced()
    if (cell := source.cells(stratum).find(stratum)) is None:
        return no_rows(source, m, whole, unplaced)
    interval = source.figure.limits(cell, m)
    measured = replace(
        source.measured(m, cell.point, interval), n=cell.n, missing=cell.missing, unplaced=unplaced
    )
    filled = source.figure.filled(cell)
    if source.figure.is_mean:
        reading = allowing_for_lost_rows(measured, filled, whole, source.whole.n)
    else:
        reading = unless_unplaced(measured, (filled, interval or whole), whole, source.whole.n)
    return reading._replace(
        limits=reading.limits if interval else None,
        proportion=cell.parameters if isinstance(cell.parameters, Proportion) else None,
    )


def allowing_for_lost_rows(
    measured: Measured, filled: Interval, whole: Interval, items: int, dropped: int = 0
) -> Reading:
    interval = between(measured.low, measured.high)
    if measured.missing and whole == EVERYTHING:
        # These limits describe the completed rows only, and the others could be anything.
        filled = interval = EVERYTHING
    filled, interval = (
        with_unknown_items(each, whole, measured.n, measured.unplaced + dropped)
        for each in (filled, interval)
    )
    return Reading(measured.value, filled, interval, [measured], items)


def unless_unplaced(
    measured: Measured, found: tuple[Interval, Interval], whole: Interval, items: int
) -> Reading:
    """For what is no mean: nothing says how far an item from elsewhere could move it."""
    filled, interval = (whole, whole) if measured.unplaced else found
    return Reading(measured.value, filled, interval, [measured], items)


def difference(ours: Located, theirs: Located, m: float) -> Reading:
    from ts_figures import differences

    stratum, unplaced = ours.reference.stratum, ours.unplaced() + theirs.unplaced()
    whole = ours.figure.difference_range
    if any(side.cells(stratum).find(stratum) is None for side in (ours, theirs)):
        return no_rows(ours, m * ours.run.estimates.m, whole, unplaced)
    pair = differences.Pair(*(side.run.samples.pack(side.whole.pack_id) for side in (theirs, ours)))
    found = pair.difference(ours.whole.metric, stratum, m)
    dropped = differences.dropped(found)
    measured = replace(
        ours.measured(found.m, found.point, between(found.low, found.high)),
        n=found.n,
        missing=found.missing + dropped,
        unplaced=unplaced,
        unpaired=found.only_a + found.only_b,
    )
    if ours.figure.is_mean:
        filled = between(found.filled_low, found.filled_high)
        reading = allowing_for_lost_rows(measured, filled, whole, ours.whole.n, dropped)
    else:
        reading = unless_unplaced(measured, pair.with_dropped(found), whole, ours.whole.n)
    return reading._replace(notes=[*on_pairing(found, pair.same_data)])


def on_pairing(found: Difference, same_data: bool | None) -> Iterator[str]:
    if same_data is False:
        yield "the two sides pinned different data"
    if found.method != "paired":
        yield "the two sides share no item, so they are compared unpaired"
        return
    if found.only_a:
        yield f"counted as missing: {count(found.only_a, 'item')} that only the baseline has"
    if found.only_b:
        yield f"left out: {count(found.only_b, 'item')} that the baseline lacks"


def calibration(source: Located, m: float) -> Reading:
    name = source.whole.pack_id, source.whole.metric
    for figure in source.run.estimates.calibration:
        if (figure.pack_id, figure.metric) == name:
            interval = calibrations.limits(figure.parameters, m)
            measured = source.measured(m, figure.ece, interval)
            measured = replace(measured, kind="score", n=figure.n, missing=figure.missing)
            return Reading(figure.ece, calibrations.filled(figure), interval, [measured], source.whole.n)
    raise Unread(f"no row of {source.whole.pack_id} states a confidence")


def spread(source: Located, m: float) -> Reading:
    name = source.whole.pack_id, source.whole.metric
    for figure in source.run.estimates.replicate_variance:
        if (figure.pack_id, figure.metric) == name:
            lost = sum(rate.missing for rate in figure.rates)
            measured = replace(source.measured(m, figure.spread, None), n=source.whole.n, missing=lost)
            return Reading(figure.spread, replicates.filled(figure), None, [measured], source.whole.n)
    raise Unread(f"{source.whole.pack_id} has no replicates of {source.whole.metric} that share their items")
