"""Expected calibration error."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from ts_format.records.estimates import Bin, Calibration, CalibrationParameters
from ts_stats.arithmetic import Interval
from ts_stats.limits import calibration_reach

if TYPE_CHECKING:
    from ts_rows.groups import Floats, Groups, Mask
    from ts_rows.packs import Pack

BINS = 10


def limits(figure: CalibrationParameters, m: float) -> Interval:
    reach = calibration_reach(figure.variance, figure.squared_weights, m) + figure.missing_share
    # Noise only inflates the error, so the allowance for it comes off the lower limit alone.
    return Interval(max(figure.known - figure.bias - reach, 0.0), min(figure.known + reach, 1.0))


def filled(figure: Calibration) -> Interval:
    """The lowest and the highest that the error could be, were the missing values filled in."""
    if figure.ece is not None and not figure.missing:
        return Interval(figure.ece, figure.ece)
    known, share = figure.parameters.known, figure.parameters.missing_share
    return Interval(max(known - share, 0.0), min(known + share, 1.0))


def estimate(pack: Pack, outcome: str, m: float = 1) -> Calibration:
    import numpy as np

    from ts_rows.columns import ABSENT, with_singletons
    from ts_rows.groups import Groups, distinct, total
    from ts_rows.means import confidence_errors

    columns = pack.columns
    assert columns.confidence is not None
    errors = confidence_errors(columns, outcome)
    counted, observed, missing = errors != ABSENT, np.isfinite(errors), np.isnan(errors)
    # A slice copies nothing, which matters with a million rows.
    seen = slice(None) if observed.all() else observed
    errors, confidence = errors[seen], columns.confidence[seen]
    bins = Groups(np.maximum(np.ceil(BINS * confidence) - 1, 0).astype(np.intp), BINS)
    listed = _listed(bins, confidence, columns.values(outcome)[seen])
    units = columns.items
    if columns.cluster_names:
        units = distinct(with_singletons(columns.cluster)[units.index])[1]

    n, weights = _weights(columns.items, counted)
    squared_weights = total(np.square(units.total(weights)))
    missing_share = total(weights[missing]) if n else 1.0
    swings = units.only(missing).total(weights[missing])
    residuals = errors * weights[seen]
    del weights
    known, noise, unit = [], [], units.index[seen]
    for index in range(BINS):
        rows = np.flatnonzero(bins.index == index)
        present, by_unit = distinct(unit[rows])
        sums = by_unit.total(residuals[rows])
        known.append(abs(total(residuals[rows])))
        noise.append(math.sqrt(total(np.square(sums))))
        swings[present] += np.abs(sums)
    parameters = CalibrationParameters(
        known=math.fsum(known),
        bias=math.sqrt(2 / math.pi) * (math.fsum(noise) + missing_share) if n else 0.0,
        variance=total(np.square(swings)),
        squared_weights=squared_weights,
        missing_share=missing_share,
    )
    ece = parameters.known
    if missing.any():
        ece = math.fsum(np.abs(bins.total(errors * _weights(columns.items, observed)[1][observed])))
    low, high = limits(parameters, m)
    return Calibration(
        metric=outcome,
        pack_id=pack.id,
        n=n,
        missing=int(missing.sum()),
        ece=ece if len(errors) else None,
        low=low,
        high=high,
        bins=listed,
        parameters=parameters,
    )


def _weights(items: Groups, counted: Mask) -> tuple[int, Floats]:
    """How many items have a counted row, and each row's weight when those items weigh equally."""
    rows = items.tally(counted)
    n = int((rows > 0).sum())
    return n, counted / (n * items.each(rows)).clip(1)


def _listed(bins: Groups, confidence: Floats, right: Floats) -> list[Bin]:
    each_bin = zip(
        bins.sizes.tolist(), bins.mean(confidence).tolist(), bins.mean(right).tolist(), strict=True
    )
    return [
        Bin(low=index / BINS, high=(index + 1) / BINS, n=n, mean_confidence=stated, accuracy=accuracy)
        for index, (n, stated, accuracy) in enumerate(each_bin)
        if n
    ]
