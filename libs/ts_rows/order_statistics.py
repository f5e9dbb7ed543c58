"""A quantile of single rows in each cell, with limits from the order of their values. Woodruff 1952."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ts_rows.bounds import Bounds
from ts_rows.frames import Frame
from ts_rows.groups import Floats, Groups, Ints
from ts_rows.ratios import Members, terms
from ts_rows.weighted import Rows
from ts_stats.arithmetic import Interval
from ts_stats.quantiles import TAIL, beta_below

SLACK = 1e-9
"""So that rounding decides no tie, such as whether 190 of 200 is 95%."""


class Found(NamedTuple):
    """In one cell. `limits` are for each m that was asked."""

    point: float | None
    filled: Interval
    limits: list[Interval]


class Ladder:
    """Each cell's values in order, with the weight up to each.

    The weights are whole numbers, so that their sums are the same in any order.
    """

    def __init__(self, rows: Rows) -> None:
        scale = 2.0 ** (62 - len(rows.value).bit_length())
        self.values = rows.value
        self.up_to: Ints = np.concatenate([[0], np.cumsum(np.rint(rows.weight * scale).astype(np.intp))])
        ends = np.cumsum(Groups(rows.cell, rows.cells).sizes).tolist()
        self.spans = list(zip([0, *ends], ends, strict=False))

    def points(self, q: float, empty: float) -> Floats:
        start, end = np.array(self.spans).T
        before = self.up_to[start]
        wanted = before + np.ceil((self.up_to[end] - before) * (q - SLACK)).astype(np.intp)
        place = np.clip(np.searchsorted(self.up_to, wanted) - 1, start, None)
        return np.where(start < end, np.append(self.values, empty)[place], empty)

    def limit(self, cell: int, q: float, n: float, m: float, upper: bool) -> float:
        """The least value at which the share up to it is shown to exceed `q`, or for the lower limit may."""
        (start, end), exceeds = self.spans[cell], _low_exceeds if upper else _high_exceeds
        before = self.up_to.item(start)
        total = self.up_to.item(end) - before
        if not total:
            return math.inf if upper else -math.inf
        place = bisect_left(
            range(end + 1),
            True,
            start,
            key=lambda at: exceeds((self.up_to.item(at) - before) / total, n, m, q),
        )
        return -math.inf if place == start else math.inf if place > end else self.values.item(place - 1)


def quantiles(rows: Rows, frame: Frame, q: float, statements: Sequence[float]) -> Iterator[Found]:
    """`frame` lays out the units of `rows`, which are items."""
    ordered = _in_order(rows, math.inf)
    lower = upper = seen = Ladder(ordered)
    if rows.missing.any():
        lower, seen = (
            Ladder(_in_order(rows, -math.inf)),
            Ladder(ordered.only(ordered.value < math.inf).reweighed()),
        )
    filled = lower.points(q, empty=-math.inf), upper.points(q, empty=math.inf)
    columns = (
        each.tolist() for each in (seen.points(q, empty=math.nan), *filled, *_sizes(rows, frame, *filled))
    )
    for cell, (point, low, high, n_low, n_high) in enumerate(zip(*columns, strict=True)):
        limits = [
            Interval(lower.limit(cell, q, n_low, m, upper=False), upper.limit(cell, q, n_high, m, upper=True))
            for m in statements
        ]
        yield Found(None if math.isnan(point) else point, Interval(low, high), limits)


def _low_exceeds(p: float, n: float, m: float, q: float) -> bool:
    """Whether Clopper and Pearson's lower limit is above q, which is quicker to tell than the limit."""
    return p > 0 and beta_below(q + SLACK, n * p, n - n * p + 1) < TAIL / m


def _high_exceeds(p: float, n: float, m: float, q: float) -> bool:
    return p >= 1 or beta_below(1 - q + SLACK, n - n * p, n * p + 1) > TAIL / m


def _in_order(rows: Rows, filling: float) -> Rows:
    # Adding 0 turns -0.0 into 0.0, which sorts as its equal and prints otherwise.
    values = np.where(rows.missing, filling, rows.value + 0.0)
    order = np.argsort(values)
    if rows.cells > 1:
        order = order[np.argsort(rows.cell[order].astype(np.min_scalar_type(rows.cells)), kind="stable")]
    return rows._replace(value=values).only(order)


def _sizes(rows: Rows, frame: Frame, low: Floats, high: Floats) -> Floats:
    """For the lower limit and the upper: the size behind the opposite limit of the share up to the point.

    In any filling, the point is from `low` to `high`.
    """
    under = Bounds(rows.value <= low[rows.cell])
    if rows.missing.any():
        under = Bounds(under.low, ~(rows.value > high[rows.cell]))
    members = Members.sure(np.zeros(len(rows.cell), np.intp), under)
    units = [rows] if frame.cluster is None else [rows, rows.by_cluster(frame.cluster)]
    sizes = np.min([terms(each, members, 1).influence.by_unit().sizes() for each in units], axis=0)
    return np.where(sizes > 0, sizes, 1.0)[::-1]
