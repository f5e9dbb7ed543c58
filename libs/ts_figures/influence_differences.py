"""B minus A for a formula over weighted rows: paired by item where the two sides share items."""

from functools import cached_property
from typing import Literal

import numpy as np

from ts_figures.by_influence import METHOD, FormulaInput, limits_of
from ts_figures.figure import Figure
from ts_figures.mean import filled_proportion
from ts_format.records.estimates import ByInfluence, Difference
from ts_rows import weighted
from ts_rows.columns import NO_CLUSTER, with_singletons
from ts_rows.frames import Frame
from ts_rows.groups import Mask
from ts_rows.pairing import Layout
from ts_rows.weighted import Fit
from ts_stats import arithmetic
from ts_stats.arithmetic import Interval


class Family:
    """The differences of all of a formula's figures. In pairs, an item is numbered as A's member."""

    def __init__(self, source: FormulaInput, layout: Layout) -> None:
        self.formula, self.layout = source.formula, layout
        sides = list(zip(source.values, layout.sides, strict=True))
        self.rows = a, b = [weighted.counted(values, side.cells, side.frame) for values, side in sides]
        self.applies = [
            weighted.has_rows(rows, len(side.cluster))
            for rows, side in zip(self.rows, layout.sides, strict=True)
        ]
        self.sizes = [
            side.frame.cells.tally(applies).tolist()
            for side, applies in zip(layout.sides, self.applies, strict=True)
        ]
        in_a, in_b = layout.pairs
        both = self.applies[0][in_a] & self.applies[1][in_b]
        in_a, in_b = in_a[both], in_b[both]
        partner = np.full(len(self.applies[1]), -1)
        partner[in_b] = in_a
        after = b._replace(unit=partner[b.unit]).only(partner[b.unit] >= 0)
        shared = weighted.has_rows(after, len(self.applies[0]))
        before = a.only(shared[a.unit])
        cluster, named = layout.sides[0].cluster.copy(), layout.sides[1].cluster[in_b]
        cluster[in_a] = np.where(named == NO_CLUSTER, cluster[in_a], named)
        clustered = layout.frame.cluster is not None
        frame = Frame.of(layout.sides[0].frame.cells, with_singletons(cluster) if clustered else None)
        self.n, _, self.missing, _ = weighted.counts([before, after], frame)
        self.paired = weighted.paired(self.formula, before, after, frame)
        seen = [rows.observed() for rows in (before, after)]
        on_both = np.logical_and(*(weighted.has_rows(rows, len(cluster)) for rows in seen))
        self.points = [weighted.points(self.formula, rows.only(on_both[rows.unit])) for rows in seen]

    @cached_property
    def alone(self) -> list[Fit]:
        sides = zip(self.rows, self.layout.sides, strict=True)
        return [weighted.fit(self.formula, rows, side.frame) for rows, side in sides]

    @cached_property
    def shares_clusters(self) -> Mask:
        return self.layout.shares_clusters(self.applies)


class InfluenceContrast:
    """One figure's differences in all the cells of a layout."""

    def __init__(self, figure: Figure, family: Family, place: int) -> None:
        self.described = figure.described()
        self.family = family
        self.place = place
        self.sizes = family.sizes

    def at(self, cell: int, m: float) -> Difference:
        family, layout = self.family, self.family.layout
        index, shared = cell * len(family.formula.ranges) + self.place, family.n[cell]
        only_a, only_b = (sizes[cell] - shared for sizes in self.sizes)
        method: Literal["paired", "unpaired", "shared_clusters"]
        if shared:
            method, n, missing = "paired", shared, family.missing[cell]
            a, b = (points[index] for points in family.points)
            interval, filled = _intervals(family.paired[index], m)
        else:
            method, n = "shared_clusters" if family.shares_clusters[cell] else "unpaired", only_a + only_b
            missing = sum(fit.missing[cell] for fit in family.alone)
            a, b = (fit.points[index] for fit in family.alone)
            before, after = (_intervals(fit.parameters[index], m) for fit in family.alone)
            interval, filled = map(arithmetic.subtract, after, before)
            if method == "unpaired":
                interval = arithmetic.independent_difference(after[1], after[0], before[1], before[0])
        point = None if a is None or b is None else b - a
        if point is not None and not missing:
            filled = Interval(point, point)
        return Difference(
            **self.described,
            stratum=dict(zip(layout.keys, layout.values[cell], strict=True)),
            method=method,
            interval_method=METHOD,
            m=m,
            n=n,
            missing=missing,
            only_a=only_a,
            only_b=only_b,
            gained=None,
            lost=None,
            a=a,
            b=b,
            point=point,
            low=interval.low,
            high=interval.high,
            filled_low=filled.low,
            filled_high=filled.high,
        )


def _intervals(parameters: ByInfluence, m: float) -> tuple[Interval, Interval]:
    """The limits, and the points of the two fillings."""
    return limits_of(parameters, m), filled_proportion(parameters.items)
