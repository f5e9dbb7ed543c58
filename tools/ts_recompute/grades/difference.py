"""The source `paired_difference`: a pack minus another, or minus the prior run's."""

from __future__ import annotations

from ..figures.differences import difference
from ..formulas.spans import subtract
from .reading import Reading, Request, stretched, unplaced_among


def read_difference(request: Request) -> Reading:
    name, stratum, own, baseline = request.name, request.ref.stratum, request.figures, request.baseline
    assert baseline
    own.findings.uses("differences", difference)
    own_range = request.cells[0].measure.whole_range()
    whole = subtract(own_range, own_range)
    unplaced = sum(unplaced_among(side.estimates(name), set(stratum), stratum) for side in (baseline, own))
    if not (found := difference(baseline.metrics[name], own.metrics[name], stratum, request.m)):
        return stretched(request.measured(None, whole, 0, 0)._replace(unplaced=unplaced), whole, whole)
    measured = request.measured(found.point, found.limits, found.n, found.missing + found.dropped)
    measured = measured._replace(unplaced=unplaced, unpaired=found.unpaired)
    return stretched(measured, found.filled, whole, found.dropped)
