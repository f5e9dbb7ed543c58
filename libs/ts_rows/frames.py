"""Items laid out in cells and clusters, and the sums that their limits need, for all cells at once."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ts_format.records.estimates import Proportion, Range, StretchedT
from ts_rows.bounds import Bounds, rising
from ts_rows.groups import Array, Floats, Groups, Ints, Mask, crossed, distinct, ratio
from ts_stats import sample_size

P = TypeVar("P")
UNIT_RANGE = (0.0, 1.0)
Ranges = Sequence[tuple[float, float]]


class Fit(NamedTuple, Generic[P]):
    """The counts have an entry for each cell, and the rest one for each figure in each cell."""

    n: list[int]
    rows: list[int]
    missing: list[int]
    clusters: list[int] | list[None]
    points: list[float | None]
    parameters: Sequence[P]


class Frame:
    """`cells` groups the items. `cluster` labels them, if there are clusters; no label spans two cells."""

    def __init__(self, cells: Groups, cluster: Ints | None) -> None:
        self.cells = cells
        self.cluster = cluster

    @classmethod
    def of(cls, cells: Groups, cluster: Ints | None) -> "Frame":
        """From clusters that may span cells."""
        return cls(cells, None if cluster is None else crossed(cells.index, cluster).index)

    def only(self, chosen: Mask) -> "Frame":
        if chosen.all():
            return self
        return Frame(self.cells.only(chosen), None if self.cluster is None else self.cluster[chosen])

    @cached_property
    def _clusters(self) -> tuple[Groups, Groups, Floats]:
        """Items by cluster, clusters by cell, and each cluster's share of its cell's items."""
        assert self.cluster is not None
        items = distinct(self.cluster)[1]
        cells = Groups(items.label(self.cells.index), self.cells.count)
        return items, cells, items.sizes / cells.each(self.cells.sizes)

    def cluster_counts(self) -> list[int] | list[None]:
        if self.cluster is None:
            return [None] * self.cells.count
        return list(self._clusters[1].sizes.tolist())

    def proportions(
        self, values: Bounds, bounds: tuple[float, float], rows: Ints | None = None
    ) -> list[Proportion]:
        """From each item's value with missing rows at the bottom and at the top. `rows` caps the sizes."""
        cells, (bottom, top) = self.cells, bounds
        y = values if bounds == UNIT_RANGE else rising(lambda each: (each - bottom) / (top - bottom), values)
        y = rising(lambda each: np.clip(each, 0, 1), y)
        if all(((each == 0) | (each == 1)).all() for each in ((y.low,) if y.known else (y.low, y.high))):
            # Coin flips are worth exactly their number.
            p = rising(lambda each: cells.tally(each) / np.maximum(cells.sizes, 1), y)
            sizes = np.broadcast_to(cells.sizes.astype(float), (2, 2, cells.count))
        else:
            p = rising(cells.mean, y)
            sizes = self._item_sizes(y, p)
        if rows is not None:
            sizes = np.minimum(sizes, rows)
        if self.cluster is not None:
            sizes = np.minimum(sizes, self.cluster_sizes(y))
        in_doubt = np.zeros(cells.count, bool) if y.known else cells.tally(y.low != y.high) > 0
        ends = np.array([p.low, np.where(cells.sizes > 0, p.high, 1.0)])
        return proportions([bounds] * cells.count, ends, sizes[0], sizes[1], in_doubt)

    def _item_sizes(self, y: Bounds, p: Bounds) -> Floats:
        """For either limit, the size at 95%; and then the least size of any filling."""
        cells, n = self.cells, self.cells.sizes
        squares = rising(lambda y, p: cells.total(np.square(y - cells.each(p))), y, p)
        rooms = np.array([p.low, 1 - p.high])
        own = _of_items(rooms, n, np.array([squares.low, squares.high]))
        if y.known:
            return np.array([own, own])
        # The size is least where the values are most like coin flips, and where p(1-p) + c is highest.
        worst = np.clip(n / np.maximum(2 * n - 8, n.clip(1)), rooms, [p.high, 1 - p.low])
        unlike_flips = cells.total(np.minimum(y.low * (1 - y.low), y.high * (1 - y.high)))
        known = cells.only(whole := y.low == y.high)
        least = np.where(known.sizes < n, _of_items(worst, n, n * worst * (1 - worst) - unlike_flips), own)
        # Among values that hardly vary, one far above the rest adds more to the width than to the mean.
        # Most samples need no second pass: the items in doubt explain only so much of the squares.
        spread = squares.low - ratio(n * (n - known.sizes), known.sizes, np.inf)
        if (spread < 4).any():
            spread = known.total(np.square(y.low[whole] - known.each(known.mean(y.low[whole]))))
        return np.array([np.where(spread < 4 * (1 - 2 * rooms) - 1e-9, least, own), least])

    def cluster_sizes(self, y: Bounds, present: Bounds | None = None) -> Floats:
        """For either limit of a mean, the least size by clusters of any filling.

        `present` is 1 for an item that belongs to the mean, and 0 for one that does not.
        """
        items, cells, _ = self._clusters
        held = Bounds(items.sizes.astype(float)) if present is None else rising(items.total, present)
        right, wrong = (
            rising(items.total, each if present is None else each * present)
            for each in (y, rising(lambda y: 1 - y, y.turned))
        )
        low = ratio(cells.total(right.low), cells.total(right.low + wrong.high))
        high = ratio(cells.total(right.high), cells.total(right.high + wrong.low), 1.0)
        p, q, total = low[cells.index], high[cells.index], cells.total(held.low)
        residual = np.maximum(right.high * (1 - p) - wrong.low * p, wrong.high * q - right.low * (1 - q))
        spread = cells.total(ratio(np.square(residual), total[cells.index] * (total[cells.index] - held.low)))
        variance = (1 - 1 / np.maximum(cells.tally(held.high > 0), 1)) * spread
        even = np.maximum(ratio(np.square(total), cells.total(np.square(held.high))), 1)
        sides = (low, high), (1 - high, 1 - low)
        sizes = [
            _each(sample_size.equivalent_flips, *side, even, np.square(even) * variance) for side in sides
        ]
        return np.where((clusters := cells.tally(held.low > 0)) < 2, clusters, sizes)

    def stretched(self, values: Floats, bounds: Range) -> list[StretchedT]:
        units = self.cells
        means = units.mean(values)
        errors = values - units.each(means)
        if self.cluster is not None:
            items, units, share = self._clusters
            errors = units.each(units.sizes) * share * items.mean(errors)
        squared = np.square(errors)
        sums = (means, units.sizes, units.total(squared), units.total(squared * errors))
        return [
            StretchedT(mean=mean, units=n, squares=squares, cubes=cubes, floor=bounds[0], ceiling=bounds[1])
            for mean, n, squares, cubes in zip(*(each.tolist() for each in sums), strict=True)
        ]

    def points(self, values: Floats) -> list[float | None]:
        """Each cell's mean of the values that are not NaN."""
        observed = ~np.isnan(values)
        cells = self.cells.only(observed)
        means = cells.mean(values if cells is self.cells else values[observed])
        return [mean if n else None for mean, n in zip(means.tolist(), cells.sizes.tolist(), strict=True)]


def proportions(ranges: Ranges, p: Floats, sizes: Floats, least: Floats, has_least: Mask) -> list[Proportion]:
    """`p`, `sizes` and `least` have a row for the lower limits and one for the upper."""
    columns = zip(ranges, *np.vstack([p, sizes, least]).tolist(), has_least.tolist(), strict=True)
    return [
        Proportion(
            range=bounds,
            p_low=p_low,
            n_low=n_low,
            p_high=p_high,
            n_high=n_high,
            least=(low, high) if has else None,
        )
        for bounds, p_low, p_high, n_low, n_high, low, high, has in columns
    ]


def _of_items(rooms: Floats, items: Ints, squares: Floats) -> Floats:
    return np.array(
        [_each(sample_size.of_items, p, items, each) for p, each in zip(rooms, squares, strict=True)]
    )


def _each(size: Callable[..., float], *columns: Array) -> list[float]:
    return [*map(size, *(each.tolist() for each in columns))]
