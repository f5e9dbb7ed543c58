"""The source `paired_difference`: a pack minus another, or minus the prior run's."""

from __future__ import annotations

from functools import lru_cache

from ..figures import Figures
from ..figures.differences import difference
from ..formulas.spans import subtract
from ..pack import Part
from .reading import Reading, Request, stretched, unplaced_among


def read_difference(request: Request) -> Reading:
    name, stratum, own, baseline = request.name, request.ref.stratum, request.figures, request.baseline
    assert baseline
    own.findings.uses("differences", difference)
    own_range = request.cells[0].measure.whole_range()
    whole, m = subtract(own_range, own_range), request.m * further_factor(own.pack.part, baseline.pack.part)
    unplaced = sum(unplaced_among(side.estimates(name), set(stratum), stratum) for side in (baseline, own))
    a, b = (side.metrics.get(name) for side in due_on_both_sides(baseline, own))
    if not (found := a and b and difference(a, b, stratum, m)):
        return stretched(request.measured(None, whole, 0, 0)._replace(unplaced=unplaced), whole, whole)
    measured = request.measured(found.point, found.limits, found.n, found.missing + found.dropped)
    measured = measured._replace(m=m, unplaced=unplaced, unpaired=found.unpaired)
    if request.awaits_a_term:
        return Reading(found.point, whole, whole, [measured])
    return stretched(measured, found.filled, whole, found.dropped)


def further_factor(own: Part, other: Part) -> float:
    """For the other side's looks. If both have the same ones, only the larger `m` counts."""
    same = own.listing and other.listing and own.listing.has_the_looks_of(other.listing)
    return max(1, other.m / own.m) if same else other.m


@lru_cache(maxsize=16)
def due_on_both_sides(a: Figures, b: Figures) -> list[Figures]:
    """Each without the items that the other was never to do, unless that leaves one with none."""
    if not a.pack.part.not_due.size and not b.pack.part.not_due.size:
        return [a, b]
    kept = {own: set(own.pack.ids).difference(other.pack.part.not_due.ids) for own, other in ((a, b), (b, a))}
    return [
        Figures(side.pack.of_items(kept[side]), side.choices, side.findings)
        if all(kept.values()) and len(kept[side]) < side.pack.items
        else side
        for side in (a, b)
    ]
