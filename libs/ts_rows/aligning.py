"""Packs brought onto the same items. An item that a pack lacks becomes missing rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ts_format.records.row import Label
from ts_rows.columns import ABSENT, NO_CLUSTER, Columns, clusters_by_name
from ts_rows.groups import Array, Groups, Ints, Mask, distinct
from ts_rows.ids import Ids
from ts_rows.packs import Pack
from ts_rows.reading import Codes


class Aligned(NamedTuple):
    """`own` marks the items that the pack had, and `lacks` counts those that were made missing."""

    pack: Pack
    own: Mask
    lacks: int


def on_all_items(packs: Sequence[Pack], counted: Sequence[Mask]) -> list[Aligned]:
    """Each pack with every item that has a `counted` row in any, all in one order.

    An added item has the stratum, cluster and targets that the first pack with it gives.
    """
    ids, places = _union([pack.columns.ids for pack in packs])
    tables = [_renumbered(pack.columns, ids, place) for pack, place in zip(packs, places, strict=True)]
    has = [table.items.tally(rows) > 0 for table, rows in zip(tables, counted, strict=True)]
    wanted = np.any(has, axis=0)
    aligned = []
    for pack, table, own in zip(packs, tables, has, strict=True):
        lacking = wanted & ~own
        lacks = int(lacking.sum())
        for donor, rows, theirs in zip(tables, counted, has, strict=True) if lacks else ():
            if (given := lacking & theirs).any():
                table, lacking = _with_missing(table, donor, rows, given), lacking & ~theirs
        aligned.append(Aligned(pack.with_columns(table), own, lacks))
    return aligned


def _union(each: Sequence[Ids]) -> tuple[Ids, list[Ints]]:
    if all(own.same_as(each[0]) for own in each):
        return each[0], [np.arange(each[0].size)] * len(each)
    codes, ids = Codes(), Ids()
    places = [codes.of(own) for own in each]
    ids.extend(list(codes))
    return ids, places


def _renumbered(columns: Columns, ids: Ids, place: Ints) -> Columns:
    cluster = np.full(ids.size, NO_CLUSTER)
    cluster[place] = columns.cluster
    return columns._replace(ids=ids, items=Groups(place[columns.items.index], ids.size), cluster=cluster)


def _with_missing(columns: Columns, donor: Columns, counted: Mask, items: Mask) -> Columns:
    """These items with a row in every replicate, in which every value is missing."""
    item, replicates = np.flatnonzero(items), max(columns.replicates.count, 1)
    model = np.repeat(donor.items.only(counted).label(np.flatnonzero(counted))[item], replicates)
    kept = ~items[columns.items.index]

    def joined(own: Array, added: Array | float) -> Array:
        return np.concatenate([own[kept], np.broadcast_to(added, len(model)).astype(own.dtype)])

    names, (_, theirs) = clusters_by_name([columns, donor])
    replicate = joined(columns.replicates.index, np.tile(np.arange(replicates), len(item)))
    used, label = distinct(donor.label[model])
    targets = [
        {name: Label(target=each.target) for name, each in donor.labels[i].items()} for i in used.tolist()
    ]
    return columns._replace(
        line=joined(columns.line, 0),
        items=Groups(joined(columns.items.index, donor.items.index[model]), len(items)),
        replicates=Groups(replicate, replicates),
        replicate_numbers=columns.replicate_numbers or [0],
        stratum=joined(columns.stratum, donor.stratum[model] + len(columns.strata)),
        strata=columns.strata + donor.strata,
        cluster=np.where(items & (columns.cluster == NO_CLUSTER), theirs, columns.cluster),
        cluster_names=names,
        outcomes={key: joined(values, ABSENT) for key, values in columns.outcomes.items()},
        scores={key: joined(values, ABSENT) for key, values in columns.scores.items()},
        label=joined(columns.label, label.index + len(columns.labels)),
        labels=columns.labels + targets,
        confidence=None if columns.confidence is None else joined(columns.confidence, np.nan),
        blank=joined(columns.blank, True),
    )
