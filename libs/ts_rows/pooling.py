"""Several packs as one, in which each is a stratum."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import accumulate

import numpy as np

from ts_format.pools import PACK_KEY, Subject, pools
from ts_format.records.row import Expected
from ts_rows.columns import ABSENT, Columns, clusters_by_name
from ts_rows.groups import Array, Groups, Ints
from ts_rows.ids import PrefixedIds, prefixed
from ts_rows.packs import Pack


def pools_of(packs: Collection[Pack]) -> list[Pack]:
    """One for each system that has several of these packs, if an average over packs is asked for."""
    by_id = {
        pack.id: pack for pack in packs if PACK_KEY in (*pack.options.macro, *pack.analysis.macro_weights)
    }
    found = pools({pack.id: pack.system for pack in by_id.values()})
    return [pool(name, [by_id[each] for each in ids]) for name, ids in found.items()]


def pool(name: str, parts: list[Pack]) -> Pack:
    first = parts[0]
    joined = Pack(name, _joined(parts), first.options, declared={}, analysis=first.analysis)
    joined.parts, joined.subject = parts, Subject(first.system, name)
    joined.not_due = [
        Expected(item_id=prefixed(part.subject.task, item.item_id), stratum={PACK_KEY: part.subject.task})
        for part in parts
        for item in part.not_due
    ]
    if first.stop:
        orders = sorted(part.stop.order for part in parts if part.stop)
        joined.stop = first.stop._replace(order=(repr(orders), len(orders)))
    return joined


def _joined(parts: list[Pack]) -> Columns:
    """Items of different tasks are different, and clusters of one name are the same."""
    tables = [pack.columns for pack in parts]
    sizes = [len(table.line) for table in tables]
    names, cluster = clusters_by_name(tables)
    replicates = sorted({each for table in tables for each in table.replicate_numbers})
    replicate = [
        np.searchsorted(replicates, each.replicate_numbers)[each.replicates.index] for each in tables
    ]
    cost: Counter[str] = Counter()
    for table in tables:
        cost.update(table.cost)

    def named(each: list[dict[str, Array]]) -> dict[str, Array]:
        return {
            name: np.concatenate(
                [
                    own.get(name, np.broadcast_to(np.float16(ABSENT), size))
                    for own, size in zip(each, sizes, strict=True)
                ]
            )
            for name in sorted(set[str]().union(*each))
        }

    return Columns(
        path=tables[0].path,
        line=np.concatenate([table.line for table in tables]),
        items=_one_after_another(table.items for table in tables),
        ids=PrefixedIds([(pack.subject.task, pack.columns.ids) for pack in parts]),
        replicates=Groups(np.concatenate(replicate), len(replicates)),
        replicate_numbers=replicates,
        stratum=np.repeat(np.arange(len(parts)), sizes),
        strata=[{PACK_KEY: pack.subject.task} for pack in parts],
        cluster=np.concatenate(cluster),
        cluster_names=names,
        outcomes=named([table.outcomes for table in tables]),
        scores=named([table.scores for table in tables]),
        label=np.broadcast_to(np.intp(0), sum(sizes)),
        labels=[{}],
        confidence=None,
        blank=np.concatenate([table.blank for table in tables]),
        errors=sum(table.errors for table in tables),
        cost=dict(cost),
    )


def _one_after_another(each: Iterable[Groups]) -> Groups:
    groups = list(each)
    *starts, count = accumulate((own.count for own in groups), initial=0)
    index: Ints = np.concatenate([own.index + start for own, start in zip(groups, starts, strict=True)])
    return Groups(index, count)
