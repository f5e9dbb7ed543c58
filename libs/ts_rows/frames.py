"""Items laid out in cells and clusters, and the sums that their limits need, for all cells at once."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ts_format.records.estimates import Proportion, Range, StretchedT
from ts_rows.groups import Array, Floats, Groups, Ints, Mask, crossed, distinct
from ts_rows.influence import ratio
from ts_stats import sample_size

UNIT_RANGE = (0.0, 1.0)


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
        self, low: Floats, high: Floats, bounds: tuple[float, float], rows: Ints | None = None
    ) -> list[Proportion]:
        """From each item's value with missing rows at the bottom and at the top. `rows` caps the sizes."""
        lows = self._effective(low, bounds, rows)
        highs = lows if high is low else self._effective(high, bounds, rows)
        return [
            Proportion(
                range=bounds, p_low=p_low, n_low=n_low, p_high=p_high if n_high else 1.0, n_high=n_high
            )
            for (p_low, n_low, _), (p_high, _, n_high) in zip(lows, highs, strict=True)
        ]

    def _effective(
        self, values: Floats, bounds: tuple[float, float], rows: Ints | None
    ) -> list[tuple[float, float, float]]:
        """Each cell's mean on a scale of 0 to 1, and its effective sample sizes for either limit."""
        cells, (bottom, top) = self.cells, bounds
        y = np.clip(values if bounds == UNIT_RANGE else (values - bottom) / (top - bottom), 0, 1)
        ones = y == 1
        if (ones | (y == 0)).all():
            # Coin flips are worth exactly their number.
            p = cells.tally(ones) / np.maximum(cells.sizes, 1)
            sizes = np.stack([cells.sizes.astype(float)] * 2)
        else:
            p = cells.mean(y)
            squares = cells.total(np.square(y - cells.each(p)))
            sizes = _by_side(sample_size.of_items, p, cells.sizes, squares)
        if rows is not None:
            sizes = np.minimum(sizes, rows)
        if self.cluster is not None:
            sizes = np.minimum(sizes, self._clustered_sizes(y, p))
        return list(zip(p.tolist(), *sizes.tolist(), strict=True))

    def _clustered_sizes(self, y: Floats, p: Floats) -> Floats:
        items, cells, share = self._clusters
        # A cell's only cluster has a share of 1, and its spread is not used.
        spread = np.square(share * (items.mean(y) - cells.each(p))) / np.where(share < 1, 1 - share, 1)
        sums = cells.sizes, cells.total(np.square(share)), cells.total(spread)
        return _by_side(sample_size.of_clusters, p, *sums)

    def least_sizes(self, passes: Mask, fails: Mask, sure: Mask, maybe: Mask) -> Floats:
        """For either limit of a rate, a size by clusters that no filling of its missing values falls below.

        `sure` items belong to the rate, and `maybe` has those and all that might. A size found from one
        filling can grow when a value is lost; this one cannot.
        """
        items, cells, _ = self._clusters
        counts = sure & passes, maybe & ~fails, sure & fails, maybe & ~passes, sure, maybe
        passed, may_pass, failed, may_fail, least, most = map(items.tally, counts)
        low = ratio(cells.tally(passed), cells.tally(passed + may_fail))
        high = ratio(cells.tally(may_pass), cells.tally(may_pass + failed), 1.0)
        p, q, total = low[cells.index], high[cells.index], cells.tally(least)
        residual = np.maximum(may_pass * (1 - p) - failed * p, may_fail * q - passed * (1 - q))
        spread = cells.total(ratio(np.square(residual), total[cells.index] * (total[cells.index] - least)))
        variance = (1 - 1 / np.maximum(cells.tally(most > 0), 1)) * spread
        even = np.maximum(ratio(np.square(total), cells.tally(np.square(most))), 1)
        flips = even * np.minimum(low * (1 - low), high * (1 - high))
        allowance = np.maximum(4 * np.square([high, 1 - low]), sample_size.LEAST_ALLOWANCE)
        sizes = even * ((flips + allowance) / (np.minimum(np.square(even) * variance, flips) + allowance))
        return np.where((clusters := cells.tally(least > 0)) < 2, clusters, sizes)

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


def _by_side(size: Callable[..., float], p: Floats, *sums: Array) -> Floats:
    listed = [each.tolist() for each in sums]
    return np.array([[*map(size, side.tolist(), *listed)] for side in (p, 1 - p)], float)
