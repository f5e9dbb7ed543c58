"""The source `paired_difference`: a pack minus another, or minus the prior run's."""

from __future__ import annotations

from functools import lru_cache

from ..figures import Figures
from ..figures.differences import difference
from ..pack import Part
from .reading import Reading, Request, stretched, unplaced_among


def read_difference(request: Request) -> Reading:
    name, stratum, own, baseline = request.name, request.ref.stratum, request.figures, request.baseline
    assert baseline
    own.findings.uses("differences", difference)
    whole, sides = request.whole, [baseline.estimates(name), request.cells]
    unplaced = sum(unplaced_among(cells, set(stratum), stratum) for cells in sides)
    a, b = (side.metrics.get(name) for side in due_on_both_sides(baseline, own))
    if not (a and b and all(any(own == stratum and measure.n for own, measure in cells) for cells in sides)):
        return stretched(
            request, request.measured(None, whole, 0, 0)._replace(unplaced=unplaced), whole, whole
        )
    request = request._replace(m=request.m * further_factor(own.pack.part, baseline.pack.part))
    found = difference(a, b, stratum, request.m)
    measured = request.measured(found.point, found.limits, found.n, found.missing + found.dropped)
    measured = measured._replace(unplaced=unplaced, unpaired=found.unpaired)
    if found.with_dropped and not unplaced:
        return Reading(found.point, found.with_dropped.filled, found.with_dropped.limits, [measured])
    return stretched(request, measured, found.filled, whole, found.dropped)


def further_factor(own: Part, other: Part) -> float:
    """For the other side's looks. If both have the same ones, only the larger `m` counts."""
    same = own.plan_sha256 == other.plan_sha256 or own.order == other.order
    return max(1, other.m / own.m) if same else other.m


@lru_cache(maxsize=16)
def due_on_both_sides(a: Figures, b: Figures) -> list[Figures]:
    """Each without the items that the other was never to do, unless that leaves one with none."""
    if not a.pack.part.not_due.ids and not b.pack.part.not_due.ids:
        return [a, b]
    kept = {own: set(own.pack.ids).difference(other.pack.part.not_due.ids) for own, other in ((a, b), (b, a))}
    return [
        Figures(side.pack.of_items(kept[side]), side.choices, side.findings)
        if all(kept.values()) and len(kept[side]) < side.pack.items
        else side
        for side in (a, b)
    ]
