"""What reading a card's reference gives, and the reading of a plain estimate."""

from __future__ import annotations

from typing import NamedTuple

from ..figures import Figures
from ..figures.base import Cell, Metric
from ..formulas.spans import EVERYTHING, Span, subtract
from ..records import Reference, Stratum
from ..rows import UNSET


class Request(NamedTuple):
    """A reference, once its pack has been found."""

    ref: Reference
    name: str
    figures: Figures
    baseline: Figures | None
    m: float
    variable: str | None

    @property
    def cells(self) -> list[Cell]:
        return self.figures.estimates(self.name)

    @property
    def metric(self) -> Metric:
        return self.figures.metrics[self.name]

    @property
    def whole(self) -> Span:
        """What the reference could be, whatever the rows."""
        own = self.cells[0].measure.whole_range()
        return subtract(own, own) if self.baseline else EVERYTHING if self.ref.versus else own

    @property
    def is_early(self) -> bool:
        return self.ref.bundle == "this" and self.figures.pack.part.share < 1

    @property
    def awaits_a_term(self) -> bool:
        """At an early look, an average needs all its terms, on each side that is of this run."""
        sides = [self.figures, *([self.baseline] if self.baseline and self.ref.against else [])]
        return self.is_early and any(side.metrics[self.name].awaits_a_term() for side in sides)

    def measured(self, value: float | None, limits: Span, n: int, missing: int) -> Measured:
        pack_id, kind = self.figures.pack.id, self.metric.kind
        return Measured(
            self.variable, self.ref, pack_id, self.ref.stratum, kind, self.m, n, missing, value, *limits
        )


class AllCells(NamedTuple):
    value: float | None
    low: float
    high: float


class Measured(NamedTuple):
    """An entry of a grade's `measured`: the figure itself, before any stretching."""

    variable: str | None
    ref: Reference
    pack_id: str
    stratum: Stratum
    kind: str
    m: float
    n: int
    missing: int
    value: float | None
    low: float
    high: float
    unplaced: int = 0
    unpaired: int = 0
    small_cells: list[Stratum] = []
    absent: list[Stratum] = []
    all_cells: AllCells | None = None


class Reading(NamedTuple):
    value: float | None
    filled: Span
    """What the value could be, were its missing values filled in."""
    limits: Span | None
    """Those that rules read."""
    measured: list[Measured]


def read_estimate(request: Request) -> Reading:
    cells, stratum = request.cells, request.ref.stratum
    whole, unplaced = cells[0].measure.whole_range(), unplaced_among(cells, set(stratum), stratum)
    if not (found := next((cell.measure for cell in cells if cell.stratum == stratum), None)):
        return stretched(
            request, request.measured(None, whole, 0, 0)._replace(unplaced=unplaced), whole, whole
        )
    measured = request.measured(found.point, found.limits(request.m), found.n, found.missing)
    if not found.parameters:
        return Reading(found.point, found.filled_range(), None, [measured])
    return stretched(request, measured._replace(unplaced=unplaced), found.filled_range(), whole)


def read_calibration(request: Request) -> Reading:
    figure = request.figures.calibration[request.name]
    limits = figure.parameters.limits(request.m)
    measured = request.measured(figure.ece, limits, figure.n, figure.missing)._replace(kind="score")
    return Reading(figure.ece, figure.parameters.filled_range(), limits, [measured])


def read_spread(request: Request) -> Reading:
    figure = request.figures.replicate_variance[request.name]
    measured = request.measured(figure.spread, EVERYTHING, request.cells[0].measure.n, figure.missing)
    return Reading(figure.spread, figure.filled_range(), None, [measured])


def unplaced_among(cells: list[Cell], keys: set[str], wanted: Stratum) -> int:
    """Lost items that have no stratum, and so may belong to a cell that is being graded."""
    return sum(
        min(measure.missing, measure.n)
        for stratum, measure in cells
        if stratum.keys() == keys and stratum != wanted and UNSET in stratum.values()
        if all(stratum[key] in (value, UNSET) for key, value in wanted.items())
    )


def stretched(request: Request, measured: Measured, filled: Span, whole: Span, dropped: int = 0) -> Reading:
    """Allow for unplaced and dropped items, and for missing values that no range bounds."""
    if not request.metric.is_mean:
        filled, limits = (whole, whole) if measured.unplaced else (filled, Span(measured.low, measured.high))
        return Reading(measured.value, filled, limits, [measured])
    unseen = measured.unplaced + dropped

    def stretch(span: Span) -> Span:
        if not unseen or not whole.finite:
            return whole if unseen else span
        share = measured.n / (measured.n + unseen)
        return Span(whole.low + (span.low - whole.low) * share, whole.high - (whole.high - span.high) * share)

    unbounded = measured.missing and not whole.finite
    limits = EVERYTHING if unbounded else stretch(Span(measured.low, measured.high))
    return Reading(measured.value, stretch(filled), limits, [measured])
