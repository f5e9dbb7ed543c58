"""One pack's rows, seen as methods.md sees them: values, items, clusters and cells."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from .bundle import ITEMS
from .findings import ABSENT, require
from .records import Declared, Judged, LockedPack, Manifest, Sources, Stratum
from .rows import Column, Table, grouped, pick, present

Rows = Sequence[int]
"""Some of a pack's rows, by their places in its table."""


class Part(NamedTuple):
    """The items that were due, if the pack was to do only some. `m` multiplies that of every figure."""

    listing: Any = None
    due: Container[str] = ()
    not_due: Table = Table()
    share: float = 1
    m: float = 1
    plan_sha256: str | None = None
    order: object = None
    """Two packs have the same looks if they agree in either of the last two."""


WHOLE = Part()


class Pack:
    def __init__(
        self,
        pack_id: str,
        table: Table,
        origin: LockedPack | Sources | None = None,
        complete: bool = False,
        summaries: Sequence[dict[str, float]] = (),
        part: Part = WHOLE,
    ) -> None:
        self.origin, self.part = origin, part
        self.members: dict[str, Pack] = {}
        """Of a pool, its packs by their task."""
        self.id, self.table, self.summaries = pack_id, table, summaries
        self.ids: list[Any] = table.ids
        self.manifest = origin.manifest if isinstance(origin, LockedPack) else Manifest(pack_id, "")
        self.frozen_strata = origin.strata if isinstance(origin, LockedPack) else []
        self.keys = {*self.frozen_strata, *table.maps["stratum"]}
        in_manifest = self.manifest.outcomes + self.manifest.scores
        declared = origin.declared if isinstance(origin, Sources) else in_manifest
        self.declared: dict[str, Declared] = {entry.name: entry for entry in declared}
        self.completeness = "checked" if complete else "unchecked"
        self.confidences = table.fields["confidence"]
        self.replicate_of = [replicate or 0 for replicate in table.fields["replicate"]]
        self.items, self.replicates = len(set(self.ids)), len(set(self.replicate_of))
        self.has_uneven_replicates = table.size < self.items * self.replicates
        named = {(item, cluster) for item, cluster in zip(self.ids, table.fields["cluster"]) if cluster}
        self.cluster_of: dict[Any, str] = dict(named)
        self.cells_by_keys: dict[tuple[str, ...], dict[tuple[str, ...], Rows]] = {(): {(): range(table.size)}}
        self.outcomes, self.scores = sorted(table.maps["outcome"]), sorted(table.maps["score"])
        if not self.outcomes and not self.scores and not summaries:
            self.outcomes = sorted(outcome.name for outcome in self.manifest.outcomes)
            self.scores = sorted(score.name for score in self.manifest.scores)

        self.require(len(self.cluster_of) == len(named), "an item is in two clusters")
        self.require(set(self.outcomes).isdisjoint(self.scores), "a name is both an outcome and a score")
        self.require(all(0 <= c <= 1 for c in present(self.confidences)), "a confidence is outside 0 to 1")
        for replicate, ids in grouped(self.replicate_of, self.ids).items():
            self.require(replicate >= 0, "a replicate is negative")
            self.require(len(set(ids)) == len(ids), "an item is there twice in one replicate")
        for key in self.manifest.strata:
            listed = not key.values or set(table.column("stratum", key.name)) <= {ABSENT, *key.values}
            self.require(listed, f"a value of {key.name} is not declared")

    def require(self, condition: object, otherwise: str) -> None:
        require(condition, ITEMS, f"{self.id}: {otherwise}")

    def of_items(self, items: Container[str], part: Part = WHOLE) -> Pack:
        table = self.table.where(item in items for item in self.ids)
        return Pack(self.id, table, self.origin, self.completeness == "checked", part=part)

    def values(self, field: str, name: str) -> Column:
        """Each row's value: None if it is missing, and ABSENT if the name does not apply to it."""
        if ABSENT not in (column := self.table.column(field, name)):
            return column
        return [None if value is ABSENT and failed else value for value, failed in zip(column, self.failed)]

    @cached_property
    def failed(self) -> list[bool]:
        """Whether each row has an error, or no value at all. Every name that such a row lacks is missing."""
        columns = [*self.table.maps["outcome"].values(), *self.table.maps["score"].values()]
        for labels in self.table.maps["label"].values():
            columns.append([None if label is ABSENT else label[1] for label in labels])
        return [
            error is not None or not present(values) for error, *values in zip(self.table.errors, *columns)
        ]

    def by_item(self, values: Column, stratum: Stratum) -> dict[str, list[Any]]:
        """The observed and the missing values of each item that has any in the cell."""
        if not stratum:
            return grouped(self.ids, values)
        return grouped(pick(self.ids, rows := self.rows_in(stratum)), pick(values, rows))

    def declared_values(self, key: str) -> list[str]:
        return [value for own in self.manifest.strata if own.name == key for value in own.values or []]

    def is_judged_by(self, entry: Judged) -> bool:
        return entry.pack_id in (None, self.id) and entry.judge in self.outcomes and self.replicates == 1

    def share_units(self, strata: list[Stratum]) -> bool:
        """Whether an item or a cluster has rows in two of these cells."""
        items = [pick(self.ids, self.rows_in(stratum)) for stratum in strata]
        units = [unit for its in items for unit in set(self.clusters(its) or its)]
        return len(set(units)) < len(units)

    @cached_property
    def rows_of_item(self) -> dict[str, list[int]]:
        return grouped(self.ids, range(self.table.size))

    def clusters(self, items: Iterable[str]) -> list[Any] | None:
        """None if the pack has no clusters. Otherwise an item that names none is one of its own."""
        return [self.cluster_of.get(item, (item,)) for item in items] if self.cluster_of else None

    def cells(self, keys: tuple[str, ...]) -> dict[tuple[str, ...], Rows]:
        """The rows for each set of values that these keys have."""
        if keys not in self.cells_by_keys:
            cells = grouped(self.table.stratum_values(keys), range(self.table.size))
            self.cells_by_keys[keys] = dict(sorted(cells.items()))
        return self.cells_by_keys[keys]

    def strata(self, keys: Iterable[str]) -> list[Stratum]:
        keys = tuple(sorted(keys))
        return [dict(zip(keys, values)) for values in self.cells(keys)]

    def rows_in(self, stratum: Stratum) -> Rows:
        keys = tuple(sorted(stratum))
        return self.cells(keys).get(tuple(stratum[key] for key in keys), [])
