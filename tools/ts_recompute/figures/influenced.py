"""What class figures, kappa and AUROC share: from a cell's rows to a point, parameters and a difference."""

from __future__ import annotations

from abc import abstractmethod
from functools import cached_property
from typing import Any

from ..findings import ABSENT
from ..formulas.influence import Bounds, Influence, Units, Values, groupings, units_of
from ..formulas.spans import UNIT, subtract
from ..formulas.wilson import Proportion
from ..pack import Pack
from ..records import Declared, Stratum
from ..rows import Column
from .base import Difference, Measure, Metric, Name, distinct
from .differences import shared_clusters


class Sample:
    """The counted rows of one cell. Each value is a pair, which is missing if it holds a None."""

    def __init__(self, pack: Pack, values: Column, stratum: Stratum) -> None:
        by_item = pack.by_item(values, stratum)
        self.items = {item: tuple(its) for item, its in by_item.items()}
        clusters = pack.clusters(self.items)
        self.groupings = [units for (units,) in groupings([list(self.items.values())], clusters)]
        missing = [value for its in by_item.values() for value in its if None in value]
        self.rows, self.missing = sum(map(len, by_item.values())), len(missing)
        self.clusters = distinct(clusters)
        self.is_plain = self.rows == len(by_item) and all(first is not None for first, _ in missing)
        """Whether each item has one row, and none lacks its target, outcome or human label."""

    @cached_property
    def observed(self) -> Units:
        if not self.missing:
            return self.groupings[0]
        return units_of([list(filter(None, map(observed, self.items.values())))], None)[0]


def observed(item: Values) -> Values:
    return tuple(value for value in item if None not in value)


def both_counted(first: Column, second: Column) -> Column:
    """Each row's pair of values, if neither is ABSENT."""
    return [ABSENT if ABSENT in pair else pair for pair in zip(first, second)]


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
    def figure_of(self, units: Units) -> Bounds: ...

    @abstractmethod
    def point(self, observed: Units) -> float | None: ...

    def worst_fillings(self, units: Units, figure: Bounds) -> list[Bounds]:
        """The figure in its lower and its upper filling, if those of a plain sample are enough."""
        return []

    def over(self, values: Column) -> Influenced:
        """Itself with the classes, and the lost rows, of all these values."""
        return self

    def missing_like(self, value: Any) -> Any:
        return value[0], None

    def alongside(self, other: Any) -> Metric:
        return self.over(self.samples.values + other.samples.values)

    def items(self, stratum: Stratum) -> dict[str, Values]:
        return self.samples[stratum].items

    def measure(self, stratum: Stratum) -> Measure:
        sample = self.samples[stratum]
        items, *clusters = sample.groupings
        figure = self.figure_of(items)
        fillings = self.worst_fillings(items, figure) if sample.missing and sample.is_plain else []
        by_clusters = (self.figure_of(units).proportion(units, self.bounds) for units in clusters)
        parameters = Influence("influence", figure.proportion(items, self.bounds, fillings), *by_clusters)
        point = self.point(sample.observed)
        return Measure(point, parameters, len(sample.items), sample.rows, sample.missing, sample.clusters)

    def paired(
        self, a: Any, pairs: list[tuple[Any, Any]], clusters: list[Any] | None, m: float
    ) -> Difference:
        def with_units(of_a: Units, of_b: Units) -> Proportion:
            both = self.figure_of(of_b).minus(a.figure_of(of_a))
            return both.proportion(of_b, subtract(self.bounds, self.bounds))

        sides = list(map(list, zip(*pairs)))
        parameters = Influence("influence", *(with_units(*both) for both in groupings(sides, clusters)))
        seen = [both for pair in pairs if all(both := list(map(observed, pair)))]
        of_a, of_b = units_of([[both[side] for both in seen] for side in (0, 1)], None)
        before, after = a.point(of_a), self.point(of_b)
        point = None if before is None or after is None else after - before
        missing = sum(None in value for pair in pairs for item in pair for value in item)
        return Measure(point, parameters, len(pairs), 0, missing).as_difference(m)

    def with_dropped(self, a: Influenced, stratum: Stratum, m: float) -> Difference:
        """The difference once this side has been given, as missing, each item that only `a` has here."""
        in_a, in_b, rows = a.items(stratum), self.items(stratum), self.pack.replicates or 1
        given = {item: (self.missing_like(in_a[item][-1]),) * rows for item in in_a.keys() - in_b.keys()}
        kept = [value for item, value in zip(self.pack.ids, self.samples.values) if item not in given]
        values = [*a.samples.values, *kept, *(value for its in given.values() for value in its)]
        pairs = [(its, in_b.get(item) or given[item]) for item, its in in_a.items()]
        return self.over(values).paired(a.over(values), pairs, shared_clusters(a, self, in_a), m)
