"""The sources `gap` and `ratio`: one stratum against another."""

from __future__ import annotations

from ..formulas.contrasts import Side, gap, ratio
from ..formulas.spans import EVERYTHING
from .reading import Reading, Request, read_estimate


def read_contrast(request: Request) -> Reading:
    ref, is_ratio = request.ref, request.ref.source == "ratio"
    strata, contrast = [ref.stratum, ref.versus], ratio if is_ratio else gap
    request.figures.findings.uses("contrasts", contrast)
    a, b = readings = [read_estimate(request._replace(ref=ref._replace(stratum=own))) for own in strata]
    value = None
    if a.value is not None and b.value is not None and (b.value or not is_ratio):
        value = a.value / b.value if is_ratio else a.value - b.value
    of_a, of_b = (Side(side.filled, side.limits or EVERYTHING) for side in readings)
    filled = limits = EVERYTHING
    if not is_ratio or min(of_a.limits.low, of_b.limits.low) >= 0:
        filled = contrast(Side(a.filled, a.filled), Side(b.filled, b.filled), True)
        limits = contrast(of_a, of_b, request.figures.pack.share_units(strata))
    one, other = sides = a.measured + b.measured
    measured = request.measured(value, limits, one.n + other.n, one.missing + other.missing)._replace(
        kind="score" if is_ratio else one.kind,
        unplaced=max(one.unplaced, other.unplaced),
        absent=[side.stratum for side in sides if not side.n],
    )
    return Reading(value, filled, limits, [measured])
