"""B minus A for a formula over weighted rows."""

from functools import cached_property

import numpy as np

from ts_figures.by_influence import METHOD, FormulaInput, limits_of
from ts_figures.contrast import Contrast, Fitted
from ts_figures.figure import Figure
from ts_figures.mean import filled_proportion
from ts_format.records.estimates import ByInfluence
from ts_rows import weighted
from ts_rows.columns import NO_CLUSTER, with_singletons
from ts_rows.frames import Fit, Frame
from ts_rows.pairing import Layout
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
    def alone(self) -> list[Fit[ByInfluence]]:
        sides = zip(self.rows, self.layout.sides, strict=True)
        return [weighted.fit(self.formula, rows, side.frame) for rows, side in sides]


class InfluenceContrast(Contrast):
    """`place` says which of the family's figures it is."""

    def __init__(self, figure: Figure, family: Family, place: int) -> None:
        super().__init__(figure, METHOD, family.layout, family.applies)
        self._family, self._place, self._width = family, place, len(family.formula.ranges)

    def paired(self, cell: int, m: float) -> Fitted:
        family, index = self._family, cell * self._width + self._place
        a, b = self.paired_points(cell)
        point = None if a is None or b is None else b - a
        return Fitted(family.n[cell], family.missing[cell], point, *_intervals(family.paired[index], m))

    def paired_points(self, cell: int) -> list[float | None]:
        return [points[cell * self._width + self._place] for points in self._family.points]

    def alone(self, cell: int, m: float) -> list[Fitted]:
        index = cell * self._width + self._place
        return [
            Fitted(fit.n[cell], fit.missing[cell], fit.points[index], *_intervals(fit.parameters[index], m))
            for fit in self._family.alone
        ]


def _intervals(parameters: ByInfluence, m: float) -> tuple[Interval, Interval]:
    return filled_proportion(parameters.items), limits_of(parameters, m)
