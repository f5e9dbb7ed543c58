"""The source `worst_stratum`. It is written for higher being better: otherwise every span is turned over."""

from __future__ import annotations

from ..figures.base import Cell, Metric
from ..formulas.spans import Span, equal
from ..formulas.wilson import Proportion, with_largest_sizes
from ..records import Stratum
from .reading import AllCells, Reading, Request, unplaced_among


def read_worst_stratum(request: Request) -> Reading:
    ref, whole = request.ref, request.cells[0].measure.whole_range()
    candidates = [cell for cell in request.cells if has_ranked_keys(request, cell.stratum)]
    cells = [cell for cell in candidates if ref.stratum.items() <= cell.stratum.items()]
    eligible = [cell for cell in cells if cell.measure.n >= ref.min_n]
    small = [cell for cell in cells if cell.measure.n < ref.min_n]
    key_sets = {frozenset(cell.stratum) for cell in candidates}
    measured = request.measured(None, whole, 0, sum(cell.measure.missing for cell in cells))._replace(
        unplaced=sum(unplaced_among(candidates, set(keys), ref.stratum) for keys in key_sets),
        small_cells=[cell.stratum for cell in small],
        absent=absent_values(request, set(ref.keys or frozenset().union(*key_sets)), cells),
    )

    def turned(span: Span) -> Span:
        return span if ref.higher_is_better else -span

    def limits_over(among: list[Cell]) -> Span:
        low = min(turned(cell.measure.limits(request.m)).low for cell in among)
        high = min(turned(cell.measure.limits(request.m * len(among))).high for cell in among)
        return Span(low, high)

    if cells:
        value = worst_of(cells, ref.higher_is_better).measure.point
        measured = measured._replace(all_cells=AllCells(value, *turned(limits_over(cells))))
    if not eligible:
        return Reading(None, whole, whole, [measured])
    (stratum, worst), headline = worst_of(eligible, ref.higher_is_better), limits_over(eligible)
    measured = measured._replace(stratum=stratum, n=worst.n, value=worst.point, **turned(headline)._asdict())
    too_early = request.is_early and (small or measured.absent or awaits_a_cell(request, key_sets, cells))
    if too_early or (request.metric.is_mean and not whole.finite and (measured.missing or measured.unplaced)):
        return Reading(worst.point, whole, whole, [measured])

    # A small cell that fails blocks a pass, and so does what was never seen.
    at_their_worst = [missing_as_worst(request.metric, cell, ref.higher_is_better) for cell in cells]
    low = min(headline.low, limits_over(at_their_worst).high)
    for _, measure in small:
        if measure.missing and not isinstance(measure.parameters, Proportion):
            low = min(low, turned(measure.filled_range()).low)
    filled_low = min(turned(cell.measure.filled_range()).low for cell in cells)
    filled_high = min(turned(cell.measure.filled_range()).high for cell in eligible)
    if measured.unplaced or measured.absent:
        low = filled_low = turned(whole).low
    filled, limits = Span(filled_low, filled_high), Span(low, headline.high)
    return Reading(worst.point, turned(filled), turned(limits), [measured])


def has_ranked_keys(request: Request, stratum: Stratum) -> bool:
    ref, figures = request.ref, request.figures
    others = stratum.keys() - ref.stratum.keys()
    if not ref.stratum.keys() <= stratum.keys():
        return False
    if ref.keys:
        return others == set(ref.keys) - ref.stratum.keys()
    card_is_pinned = bool(figures.choices.references)
    return len(others) == 1 and (not card_is_pinned or others <= set(figures.pack.frozen_strata))


def awaits_a_cell(request: Request, key_sets: set[frozenset[str]], cells: list[Cell]) -> bool:
    """Whether an item that is not due belongs to a cell that is not there."""
    not_due, wanted = request.figures.pack.part.not_due, request.ref.stratum.items()
    coming = {
        frozenset(zip(keys, values)) for keys in key_sets for values in set(not_due.stratum_values(keys))
    }
    return any(wanted <= stratum for stratum in coming - {frozenset(cell.stratum.items()) for cell in cells})


def absent_values(request: Request, keys: set[str], cells: list[Cell]) -> list[Stratum]:
    """Those that the manifest declares for a ranked key, and that no cell has."""
    seen = {pair for cell in cells for pair in cell.stratum.items()}
    return [
        {key.name: value}
        for key in request.figures.pack.manifest.strata
        if key.name in keys and key.name not in request.ref.stratum
        for value in key.values or []
        if (key.name, value) not in seen
    ]


def worst_of(cells: list[Cell], higher_is_better: bool) -> Cell:
    points = [(cell, cell.measure.point) for cell in cells if cell.measure.point is not None]
    worst = (min if higher_is_better else max)((point for _, point in points), default=0)
    return next((cell for cell, point in points if equal(point, worst)), cells[0])


def missing_as_worst(metric: Metric, cell: Cell, higher_is_better: bool) -> Cell:
    """So that missing values cannot hide a failure."""
    stratum, measure = cell
    if not isinstance(of := measure.parameters, Proportion) or not measure.missing:
        return cell
    p, n = (of.p_low, of.n_low) if higher_is_better else (of.p_high, of.n_high)
    if metric.method == "wilson/1":
        of = of._replace(p_low=p, n_low=n, p_high=p, n_high=n)
    else:
        of = with_largest_sizes(of, p, p, measure.n, metric.size_cap(measure.rows))
    return Cell(stratum, measure._replace(parameters=of))
