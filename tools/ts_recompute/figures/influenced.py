"""What class figures, kappa and AUROC share: from a cell's rows to a point, parameters and a difference."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from ..findings import ABSENT
from ..formulas.influence import Filling, Influence, Units, Values, groupings, proportion, units_of
from ..formulas.spans import UNIT, subtract
from ..pack import Pack
from ..records import Declared, Stratum
from ..rows import Column
from .base import Difference, Measure, Metric, Name
from .differences import shared_clusters


class Sample:
    """The counted rows of one cell. Each value is a pair, which is missing if it holds a None."""

    def __init__(self, pack: Pack, values: Column, stratum: Stratum) -> None:
        by_item = pack.by_item(values, stratum)
        self.items = {item: tuple(its) for item, its in by_item.items()}
        clusters = pack.clusters(self.items)
        self.groupings = [units for (units,) in groupings([list(self.items.values())], clusters)]
        rows_in_all, distinct = sum(map(len, by_item.values())), clusters and len(set(clusters))
        missing = sum(None in value for its in by_item.values() for value in its)
        self.counts = len(by_item), rows_in_all, missing, None if clusters is None else distinct or 0

    @cached_property
    def observed(self) -> Units:
        if not self.counts[2]:
            return self.groupings[0]
        return units_of([list(filter(None, map(observed, self.items.values())))], None)[0]


def observed(item: Values) -> Values:
    return tuple(value for value in item if None not in value)


class Samples:
    """A column's cells, each made once for all the figures that read it."""

    def __init__(self, pack: Pack, values: Column) -> None:
        self.pack, self.values = pack, values
        self.made: dict[object, Sample] = {}

    def __getitem__(self, stratum: Stratum) -> Sample:
        if (key := frozenset(stratum.items())) not in self.made:
            self.made[key] = Sample(self.pack, self.values, stratum)
        return self.made[key]


class Influenced(Metric):
    method, is_mean, bounds = "influence/1", False, UNIT

    def __init__(self, samples: Samples, name: Name) -> None:
        super().__init__(samples.pack, name)
        self.samples, self.declared = samples, Declared(name.of, higher_is_better=True)

    @abstractmethod
    def filling(self, units: Units, upper: bool) -> Filling: ...

    @abstractmethod
    def point(self, observed: Units) -> float | None: ...

    def items(self, stratum: Stratum) -> dict[str, Values]:
        return self.samples[stratum].items

    def measure(self, stratum: Stratum) -> Measure:
        sample = self.samples[stratum]
        by_items, *by_clusters = (
            proportion(units, self.filling(units, False), self.filling(units, True), self.bounds)
            for units in sample.groupings
        )
        parameters = Influence("influence", by_items, next(iter(by_clusters), None))
        return Measure(self.point(sample.observed), parameters, *sample.counts)

    def with_dropped(self, a: Influenced, stratum: Stratum, m: float) -> Difference:
        """The difference once this side has been given, as missing, each item that only `a` has."""
        values, here = a.samples.values, set(a.pack.rows_in(stratum))
        last = {item: row for row, item in enumerate(a.pack.ids) if values[row] is not ABSENT}
        lacking = last.keys() - self.items({}).keys()
        given = {
            item: (self.missing_like(values[last[item]]),) * (self.pack.replicates or 1) for item in lacking
        }
        in_a, in_b = a.items(stratum), self.items(stratum) | {i: given[i] for i in lacking if last[i] in here}
        a, b = (side.with_more_rows(given.values()) for side in (a, self))
        shared = [item for item in in_a if item in in_b]
        return b.paired(a, [(in_a[item], in_b[item]) for item in shared], shared_clusters(a, b, shared), m)

    def missing_like(self, value: Any) -> Any:
        return value[0], None

    def with_more_rows(self, items: Iterable[Values]) -> Influenced:
        return self

    def paired(
        self, a: Any, pairs: list[tuple[Any, Any]], clusters: list[Any] | None, m: float
    ) -> Difference:
        by_items, *by_clusters = (
            proportion(
                of_b,
                self.filling(of_b, False).minus(a.filling(of_a, True)),
                self.filling(of_b, True).minus(a.filling(of_a, False)),
                subtract(self.bounds, self.bounds),
            )
            for of_a, of_b in groupings(list(map(list, zip(*pairs))), clusters)
        )
        parameters = Influence("influence", by_items, next(iter(by_clusters), None))
        seen = [both for pair in pairs if all(both := list(map(observed, pair)))]
        of_a, of_b = units_of([[both[side] for both in seen] for side in (0, 1)], None)
        before, after = a.point(of_a), self.point(of_b)
        point = None if before is None or after is None else after - before
        missing = sum(None in value for pair in pairs for item in pair for value in item)
        return Measure(point, parameters, len(pairs), 0, missing).as_difference(m)
