"""What readers hand in: one attempt at an item, or many as columns."""

from collections.abc import Iterable, Mapping
from itertools import compress, repeat
from operator import gt, is_, or_
from typing import Any, TypeVar

import msgspec
from msgspec.structs import force_setattr

from ts_format.records.row import Label, Row

T = TypeVar("T")

Values = dict[str, float | None]
Said = dict[str, str]
"""Those of prompt, reply and target that are known."""

NO_VALUE = "the cell has no value"


class Labels(msgspec.Struct, array_like=True, gc=False):
    item_id: str
    stratum: dict[str, str] = {}
    cluster: str | None = None


class Observation(msgspec.Struct, array_like=True, gc=False):
    """None is a missing value, and with no values at all each one is.

    `error` is always in our own words. The row gets it if a value is missing, or if the attempt `failed`.
    """

    labels: Labels
    replicate: int
    values: Values
    cost: dict[str, float] = {}
    error: str | None = None
    failed: bool = False
    said: Said = {}


class Block(msgspec.Struct, gc=False):
    """Rows of a table, column by column, so that most steps are one call for all of them.

    None is a missing outcome or score. Elsewhere the row goes without it.
    """

    packs: list[int]
    item_ids: list[str]
    replicates: list[int]
    strata: dict[str, list[str | None]]
    clusters: list[str] | None
    outcomes: dict[str, list[bool | None]]
    scores: dict[str, list[float | None]]
    costs: dict[str, list[float | None]]
    confidences: list[float | None] | None
    said: dict[str, list[str | None]]
    absent: dict[str, list[bool]] = {}
    """For an optional outcome or score, whether it does not apply to each row."""
    labels: dict[str, list[Label | None]] = {}

    def incomplete(self) -> list[bool]:
        values: dict[str, list[Any]] = {**self.outcomes, **self.scores}
        found = [False] * len(self.packs)
        for name, column in values.items():
            if None in column:
                missing = map(is_, column, repeat(None))
                if name in self.absent:
                    missing = map(gt, missing, self.absent[name])
                found = list(map(or_, found, missing))
        return found

    def rows(self, pack_ids: Mapping[int, str]) -> list[Row]:
        rows = [
            Row(
                item_id=item_id,
                pack_id=pack_id,
                replicate=replicate,
                stratum=stratum,
                cluster=cluster,
                outcome=outcome,
                score=score,
                confidence=confidence,
                cost=cost,
                error=error,
            )
            for item_id, pack_id, replicate, stratum, cluster, outcome, score, confidence, cost, error in zip(
                self.item_ids,
                map(pack_ids.__getitem__, self.packs),
                self.replicates,
                filled_by_row(self.strata),
                self.clusters or repeat(None),
                by_row(self.outcomes),
                by_row(self.scores),
                self.confidences or repeat(None),
                filled_by_row(self.costs),
                map((None, NO_VALUE).__getitem__, self.incomplete()),
                strict=False,
            )
        ]
        if self.labels:
            for row, labels in zip(rows, filled_by_row(self.labels), strict=False):
                force_setattr(row, "label", labels)
        for name, absent in self.absent.items():
            for row in compress(rows, absent):
                part = "outcome" if name in self.outcomes else "score"
                force_setattr(
                    row, part, {key: value for key, value in getattr(row, part).items() if key != name}
                )
                # An error would make it missing after all.
                force_setattr(row, "error", None)
        return rows


def by_row(columns: Mapping[str, list[T]]) -> Iterable[dict[str, T]]:
    if not columns:
        return repeat({})
    (name, column), *others = columns.items()
    if not others and isinstance(column[0], bool | str | Label):
        # Few values occur, so the rows can share their dicts.
        return map({value: {name: value} for value in set(column)}.__getitem__, column)
    rows = [{name: value} for value in column]
    for name, column in others:
        for row, value in zip(rows, column, strict=True):
            row[name] = value
    return rows


def filled_by_row(columns: Mapping[str, list[T | None]]) -> Iterable[dict[str, T]]:
    rows: Iterable[dict[str, Any]] = by_row(columns)
    if any(None in column for column in columns.values()):
        return [{name: value for name, value in row.items() if value is not None} for row in rows]
    return rows
