"""Packs side by side, when some of them stopped early or were a sample."""

from collections.abc import Sequence, Set
from itertools import compress

import numpy as np

from ts_rows.columns import Columns
from ts_rows.groups import Groups
from ts_rows.ids import Ids
from ts_rows.packs import Pack, Stop


def on_items_due_in_all(packs: Sequence[Pack]) -> list[Pack]:
    """What was never due in one pack is not missing there, so the others leave it out too."""
    not_due = {item.item_id for pack in packs for item in pack.not_due}
    if not not_due:
        return list(packs)
    reduced = [_without(pack.columns, not_due) for pack in packs]
    if not all(len(columns.line) for columns in reduced):
        return list(packs)
    return [
        pack if columns is pack.columns else pack.with_columns(columns)
        for pack, columns in zip(packs, reduced, strict=True)
    ]


def shared_m(packs: Sequence[Pack]) -> float:
    """What the looks multiply the `m` of a difference by.

    Packs of one plan or one order share the items of the earliest look. Any other pack's stop counts besides.
    """
    counted: list[Stop] = []
    m: float = 1
    for stop in sorted((pack.stop for pack in packs if pack.stop), reverse=True):
        if not any(stop.plan_sha256 == other.plan_sha256 or stop.order == other.order for other in counted):
            counted.append(stop)
            m *= stop.m
    return m


def _without(columns: Columns, ids: Set[str]) -> Columns:
    items = np.fromiter((item_id not in ids for item_id in columns.ids), bool, columns.items.count)
    if items.all():
        return columns
    rows = items[columns.items.index]
    kept = Ids()
    kept.extend(list(compress(columns.ids, items)))
    return columns._replace(
        line=columns.line[rows],
        items=Groups((np.cumsum(items) - 1)[columns.items.index[rows]], kept.size),
        ids=kept,
        replicates=Groups(columns.replicates.index[rows], columns.replicates.count),
        stratum=columns.stratum[rows],
        cluster=columns.cluster[items],
        outcomes={name: column[rows] for name, column in columns.outcomes.items()},
        scores={name: column[rows] for name, column in columns.scores.items()},
        label=columns.label[rows],
        confidence=None if columns.confidence is None else columns.confidence[rows],
        blank=columns.blank[rows],
        cost={name: total * float(rows.mean()) for name, total in columns.cost.items()},
    )
