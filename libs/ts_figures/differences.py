"""B minus A for a metric in each cell: paired by item where the two sides share items."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from ts_format.records.base import Stratum
from ts_format.records.estimates import Difference, Proportion, Verdict
from ts_rows import cells, metrics
from ts_rows.cells import Cells, Keys
from ts_rows.columns import NO_CLUSTER, with_singletons
from ts_rows.frames import Frame
from ts_rows.groups import Groups, Ints, Mask, crossed
from ts_rows.metrics import Fit, Metric, Values
from ts_rows.packs import Pack
from ts_stats import arithmetic, limits, missing
from ts_stats.arithmetic import EVERYTHING, UNIT, Interval

ROUNDING = 1e-14


def between(a: Pack, b: Pack, metric: str, stratum: Stratum, m: int = 1) -> Difference:
    """One difference. The cell need not have any rows."""
    keys = tuple(sorted(stratum))
    wanted = tuple(stratum[key] for key in keys)
    layout = Layout(Pairing(a, b), keys, [wanted])
    return Contrast(layout, metric, *_metrics(a, b, metric)).at(layout.values.index(wanted), m)


def every(a: Pack, b: Pack, m: int = 1) -> list[Difference]:
    return [contrast.at(cell, m) for contrast, cell in contrasts(a, b, shared_metrics(a, b))]


def shared_metrics(a: Pack, b: Pack) -> list[str]:
    """An outcome on one side and a score on the other are not the same metric."""
    return sorted(name for name in a.recipes.keys() & b.recipes if (name in a.scores) == (name in b.scores))


def shared_key_sets(a: Pack, b: Pack) -> list[Keys]:
    return [keys for keys in cells.in_order([*a.key_sets(), *b.key_sets()]) if set(keys) <= a.keys & b.keys]


def contrasts(a: Pack, b: Pack, names: Iterable[str]) -> Iterator[tuple["Contrast", int]]:
    """Each metric in the whole sample, and in each cell where both sides have it."""
    pairing = Pairing(a, b)
    layouts = [Layout(pairing, keys) for keys in shared_key_sets(a, b)]
    for name in names:
        both = _metrics(a, b, name)
        for layout in layouts:
            contrast = Contrast(layout, name, *both)
            for cell, (in_a, in_b) in enumerate(zip(*contrast.sizes, strict=True)):
                if (in_a and in_b) or not layout.keys:
                    yield contrast, cell


def same_data(a: Pack, b: Pack) -> bool | None:
    """Whether both packs pinned the same inputs, if both were frozen."""
    if not a.locked or not b.locked:
        return None
    before, after = (sorted(pin.sha256 for pin in locked.inputs.values()) for locked in (a.locked, b.locked))
    return before == after


def verdict(difference: Difference, higher_is_better: bool | None) -> Verdict:
    low, high = with_missing(difference)
    if low <= 0 <= high:
        return "not separated"
    if higher_is_better is None:
        return "higher" if low > 0 else "lower"
    return "better" if (low > 0) == higher_is_better else "worse"


def whole_range(a: Pack, b: Pack, name: str) -> Interval:
    """All that one item's difference could be."""
    values = metrics.closed(a.combined(name, a.bounds(name), b.bounds(name)) if name in a.scores else UNIT)
    return arithmetic.subtract(Interval(*values), Interval(*values)) if values else EVERYTHING


def dropped(difference: Difference) -> int:
    """A's items that B lacks. They may be the hard ones, so no gate or grade may rest on the rest alone."""
    return difference.only_a if difference.method == "paired" else 0


def with_missing(difference: Difference) -> Interval:
    """The limits, unless there are missing values that no range bounds: those could be anything."""
    return (
        EVERYTHING if difference.filled_low is None else arithmetic.between(difference.low, difference.high)
    )


def _metrics(a: Pack, b: Pack, name: str) -> tuple[Metric, Metric]:
    if name in a.scores and name in b.scores:
        bounds = a.combined(name, a.bounds(name), b.bounds(name))
        return metrics.score(a.columns, name, bounds), metrics.score(b.columns, name, bounds)
    both = a.metric(name), b.metric(name)
    if name in a.scores or name in b.scores:
        b.refuse("name_clash", f"{name!r} is an outcome on one side and a score on the other")
    return both


class Pairing:
    """`partner` is A's item for each of B's, or -1. The two `clusters` number alike what is named alike."""

    def __init__(self, a: Pack, b: Pack) -> None:
        self.packs = a, b
        self.partner = b.columns.ids.places_among(a.columns.ids)
        known, named = a.columns.cluster_names, b.columns.cluster_names
        self.clustered = bool(known or named)
        number = {name: index for index, name in enumerate(dict.fromkeys(known + named))}
        # NO_CLUSTER indexes the last entry.
        renumbered = np.array([*map(number.get, named), NO_CLUSTER])
        self.clusters = a.columns.cluster, renumbered[b.columns.cluster]


class Side(NamedTuple):
    """One pack's members in the cells of both. `cluster` has NO_CLUSTER where none is named."""

    cells: Cells
    frame: Frame
    cluster: Ints


class Layout:
    """The cells of both sides for some keys. `pairs` has A's and B's member for each shared one."""

    def __init__(self, pairing: Pairing, keys: Keys, also: Collection[tuple[str, ...]] = ()) -> None:
        self.keys = keys
        divided = [pack.cells(keys) for pack in pairing.packs]
        self.values = sorted({*divided[0].values, *divided[1].values, *also})
        number = {cell: index for index, cell in enumerate(self.values)}
        self.sides = []
        for own, cluster in zip(divided, pairing.clusters, strict=True):
            cell = np.array([number[each] for each in own.values], np.intp)[own.frame.cells.index]
            self.sides.append(
                Side(own, Frame(Groups(cell, len(number)), own.frame.cluster), cluster[own.item])
            )
        a, b = self.sides
        self.pairs = in_a, in_b = self._pairs(pairing.partner[b.cells.item])
        pair_cluster = None
        if pairing.clustered:
            named = b.cluster[in_b]
            pair_cluster = with_singletons(np.where(named == NO_CLUSTER, a.cluster[in_a], named))
        self.frame = Frame.of(Groups(b.frame.cells.index[in_b], len(number)), pair_cluster)

    def _pairs(self, partner: Ints) -> tuple[Ints, Ints]:
        a, b = self.sides
        in_b = np.flatnonzero(partner >= 0)
        count = len(self.values)
        # Members are ordered by item and then by cell, so these keys are sorted.
        keys = a.cells.item * count + a.frame.cells.index
        wanted = partner[in_b] * count + b.frame.cells.index[in_b]
        one_each = not len(keys) or a.cells.item[-1] == len(keys) - 1
        in_a = partner[in_b] if one_each else np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        found = keys[in_a] == wanted
        return in_a[found], in_b[found]


class Contrast:
    """One metric's differences in all the cells of a layout."""

    def __init__(self, layout: Layout, name: str, a: Metric, b: Metric) -> None:
        self.layout = layout
        self.name = name
        self.kind, self.bounds = a.kind, a.bounds
        self.values = [metric.values(side.cells) for metric, side in zip((a, b), layout.sides, strict=True)]
        self.applies = [values.rows > 0 for values in self.values]
        self.sizes = [
            side.frame.cells.tally(applies).tolist()
            for side, applies in zip(layout.sides, self.applies, strict=True)
        ]
        in_a, in_b = layout.pairs
        shared = self.applies[0][in_a] & self.applies[1][in_b]
        frame = layout.frame.only(shared)
        before, after = self.values[0].take(in_a).take(shared), self.values[1].take(in_b).take(shared)
        change = after.mean - before.mean
        # The mean of three equal replicates can be off in its last bit, which is no change.
        change[abs(change) <= ROUNDING * abs(before.mean)] = 0
        low = high = change
        if before.low is not before.high or after.low is not after.high:
            low, high = after.low - before.high, after.high - before.low
        changes = Values(change, low, high, before.rows + after.rows, before.missing + after.missing)
        both = metrics.closed(self.bounds)
        reach = (both[0] - both[1], both[1] - both[0]) if both else (None, None)
        self.paired = metrics.fit(frame, changes, "score", reach)
        unseen = np.isnan(change)
        self.means = [frame.points(np.where(unseen, np.nan, side.mean)) for side in (before, after)]
        self.gained, self.lost = (frame.cells.tally(moved).tolist() for moved in (change > 0, change < 0))

    def at(self, cell: int, m: int) -> Difference:
        shared = self.paired.n[cell]
        method: Literal["paired", "unpaired", "shared_clusters"]
        if shared:
            method, fits = "paired", [self.paired]
            a, b = self.means[0][cell], self.means[1][cell]
            point = self.paired.points[cell]
            interval, filled = limits.of(self.paired.parameters[cell], m), _filled(self.paired, cell)
        else:
            method, fits = "shared_clusters" if self._shares_clusters[cell] else "unpaired", self._alone
            a, b = (fit.points[cell] for fit in fits)
            point = None if a is None or b is None else b - a
            interval, filled = self._unpaired(cell, m, independent=method == "unpaired")
        absent = sum(fit.missing[cell] for fit in fits)
        if point is not None and not absent:
            filled = Interval(point, point)
        elif not metrics.closed(self.bounds):
            filled = EVERYTHING
        (low, high), (filled_low, filled_high) = interval.written(), filled.written()
        return Difference(
            metric=self.name,
            stratum=dict(zip(self.layout.keys, self.layout.values[cell], strict=True)),
            kind=self.kind,
            method=method,
            m=m,
            n=sum(fit.n[cell] for fit in fits),
            missing=absent,
            only_a=self.sizes[0][cell] - shared,
            only_b=self.sizes[1][cell] - shared,
            gained=self.gained[cell],
            lost=self.lost[cell],
            a=a,
            b=b,
            point=point,
            low=low,
            high=high,
            filled_low=filled_low,
            filled_high=filled_high,
        )

    def _unpaired(self, cell: int, m: int, independent: bool) -> tuple[Interval, Interval]:
        a_limits, b_limits = (limits.of(fit.parameters[cell], m) for fit in self._alone)
        a, b = (_filled(fit, cell) for fit in self._alone)
        if EVERYTHING in (a, b):
            return EVERYTHING, EVERYTHING
        if independent:
            return arithmetic.independent_difference(b, b_limits, a, a_limits), arithmetic.subtract(b, a)
        return arithmetic.subtract(b_limits, a_limits), arithmetic.subtract(b, a)

    @cached_property
    def _alone(self) -> list[Fit]:
        sides = zip(self.layout.sides, self.values, strict=True)
        return [metrics.fit(side.frame, values, self.kind, self.bounds) for side, values in sides]

    @cached_property
    def _shares_clusters(self) -> Mask:
        cell, cluster = [], []
        for side, applies in zip(self.layout.sides, self.applies, strict=True):
            named = applies & (side.cluster != NO_CLUSTER)
            cell.append(side.frame.cells.index[named])
            cluster.append(side.cluster[named])
        both = crossed(np.concatenate(cell), np.concatenate(cluster))
        from_a = both.tally(np.arange(len(both.index)) < len(cell[0]))
        shares = np.zeros(len(self.layout.values), bool)
        shares[both.label(np.concatenate(cell))[(from_a > 0) & (from_a < both.sizes)]] = True
        return shares


def _filled(fit: Fit, cell: int) -> Interval:
    """The point with the missing rows at either end of the range, or left out where there is none."""
    parameters, point = fit.parameters[cell], fit.points[cell]
    if isinstance(parameters, Proportion):
        return missing.filled_proportion(parameters)
    return EVERYTHING if point is None else Interval(point, point)
