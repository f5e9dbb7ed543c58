"""The items and the cells of two packs, matched with one another."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from ts_rows.cells import Cells, Keys
from ts_rows.columns import NO_CLUSTER, clusters_by_name, with_singletons
from ts_rows.frames import Frame
from ts_rows.groups import Groups, Ints, Mask, crossed
from ts_rows.packs import Pack


class Pairing:
    """`partner` is A's item for each of B's, or -1. The two `clusters` number alike what is named alike."""

    def __init__(self, a: Pack, b: Pack) -> None:
        self.packs = a, b
        self.partner = b.columns.ids.places_among(a.columns.ids)
        names, self.clusters = clusters_by_name([a.columns, b.columns])
        self.clustered = bool(names)


class Side(NamedTuple):
    """One pack's members in the cells of both. `cluster` has NO_CLUSTER where none is named."""

    cells: Cells
    frame: Frame
    cluster: Ints


class Layout:
    """The cells of both sides for some keys. `pairs` has A's and B's member for each shared one."""

    def __init__(self, pairing: Pairing, keys: Keys, also: Collection[tuple[str, ...]] = ()) -> None:
        self.packs, self.keys = pairing.packs, keys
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

    def shares_clusters(self, applies: Sequence[Mask]) -> Mask:
        """The cells in which these members of the two sides have a cluster in common."""
        cell, cluster = [], []
        for side, own in zip(self.sides, applies, strict=True):
            named = own & (side.cluster != NO_CLUSTER)
            cell.append(side.frame.cells.index[named])
            cluster.append(side.cluster[named])
        both = crossed(np.concatenate(cell), np.concatenate(cluster))
        from_a = both.tally(np.arange(len(both.index)) < len(cell[0]))
        shares = np.zeros(len(self.values), bool)
        shares[both.label(np.concatenate(cell))[(from_a > 0) & (from_a < both.sizes)]] = True
        return shares

    def _pairs(self, partner: Ints) -> tuple[Ints, Ints]:
        a, b = self.sides
        in_b = np.flatnonzero(partner >= 0)
        if (count := len(self.values)) == 1:
            return partner[in_b], in_b
        # Members are ordered by item and then by cell, so these keys are sorted.
        keys = a.cells.item * count + a.frame.cells.index
        wanted = partner[in_b] * count + b.frame.cells.index[in_b]
        one_each = not len(keys) or a.cells.item[-1] == len(keys) - 1
        in_a = partner[in_b] if one_each else np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        found = keys[in_a] == wanted
        return in_a[found], in_b[found]
