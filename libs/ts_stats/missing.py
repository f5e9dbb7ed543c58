"""The lowest and the highest that a figure's point could be, were its missing values filled in."""

from ts_format.records.estimates import Calibration, Corrected, Estimate, Proportion, ReplicateVariance
from ts_stats.arithmetic import EVERYTHING, UNIT, Interval
from ts_stats.limits import corrected_point


def filled(figure: Estimate) -> Interval:
    """With nothing missing, both ends are the point. A score without a range has no bound."""
    parameters = figure.parameters
    if figure.point is not None and not figure.missing:
        return Interval(figure.point, figure.point)
    if isinstance(parameters, Proportion):
        return filled_proportion(parameters)
    if isinstance(parameters, Corrected):
        point = corrected_point(parameters)
        if point is None or parameters.unjudged is None:
            return UNIT
        share = parameters.unjudged.p_low
        return Interval(point * (1 - share), point * (1 - share) + share)
    return EVERYTHING


def filled_proportion(parameters: Proportion) -> Interval:
    bottom, top = parameters.range
    return Interval(bottom + (top - bottom) * parameters.p_low, bottom + (top - bottom) * parameters.p_high)


def filled_calibration(figure: Calibration) -> Interval:
    if figure.ece is not None and not figure.missing:
        return Interval(figure.ece, figure.ece)
    known, share = figure.parameters.known, figure.parameters.missing_share
    return Interval(max(known - share, 0.0), min(known + share, 1.0))


def filled_spread(figure: ReplicateVariance) -> Interval:
    if len(figure.rates) < 2:
        return UNIT
    lows = [rate.k / (rate.observed + rate.missing) for rate in figure.rates]
    highs = [(rate.k + rate.missing) / (rate.observed + rate.missing) for rate in figure.rates]
    # One replicate cannot be both the highest and the lowest, so the runner-up may be needed.
    lowest = sorted(range(len(lows)), key=lows.__getitem__)[:2]
    widest = max(high - lows[j] for i, high in enumerate(highs) for j in lowest if i != j)
    return Interval(max(max(lows) - min(highs), 0.0), widest)
