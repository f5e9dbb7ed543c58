"""The formulas that only grades and gates need: lost rows, hidden failures, and how far to grow a sample."""

import math

from msgspec.structs import replace

from ts_format.records.estimates import Corrected, Estimate, Proportion
from ts_stats import planning
from ts_stats.arithmetic import EVERYTHING, UNIT, Interval
from ts_stats.quantiles import Z, normal_quantile

POWER = 0.8


def whole_range(figure: Estimate) -> Interval:
    if isinstance(figure.parameters, Proportion):
        return Interval(*figure.parameters.range)
    return UNIT if isinstance(figure.parameters, Corrected) else EVERYTHING


def with_unplaced(interval: Interval, whole: Interval, n: int, unplaced: int) -> Interval:
    """As if every lost item without a stratum belonged with these `n`, at either end of the range."""
    if not unplaced:
        return interval
    if whole == EVERYTHING:
        return whole
    share = n / (n + unplaced)
    return Interval(
        whole.low + (interval.low - whole.low) * share, whole.high - (whole.high - interval.high) * share
    )


def filled_at_worst(cell: Estimate, higher_is_better: bool) -> Estimate:
    """The cell with both of its limits taken from the worst filling of its missing values."""
    figure = cell.parameters
    if not cell.missing or not isinstance(figure, Proportion):
        return cell
    p, n = (figure.p_low, figure.n_low) if higher_is_better else (figure.p_high, figure.n_high)
    return replace(cell, parameters=replace(figure, p_low=p, n_low=n, p_high=p, n_high=n))


def growth_of_proportion(figure: Proportion, value: float, threshold: float) -> float:
    """The factor by which the sample must grow for its interval to clear the threshold."""
    bottom, top = figure.range
    threshold, value = (min(max((x - bottom) / (top - bottom), 0.0), 1.0) for x in (threshold, value))
    if threshold == value:
        return math.inf
    return planning.items_to_clear(threshold, value, POWER) / min(figure.n_low, figure.n_high)


def growth(limits: Interval, value: float, threshold: float) -> float:
    """The same for any figure, taking its interval to shrink with the square root of the sample."""
    limit = limits.low if threshold < value else limits.high
    ratio = (1 + normal_quantile(POWER) / Z) * (limit - value) / (threshold - value)
    return ratio * ratio
