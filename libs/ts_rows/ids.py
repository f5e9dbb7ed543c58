"""Item ids, packed as JSON text: as Python strings they would outweigh all the other columns."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, compress, count, islice, repeat

import msgspec
import numpy as np

from ts_rows.groups import Groups, Ints, distinct

CHUNK = 10_000
MOST_IN_A_DICTIONARY = 100_000
"""A dictionary is quickest for few ids, and of many would outweigh the rows."""


class Ids:
    def __init__(self) -> None:
        self._chunks: list[bytes] = []
        self.size = 0

    def extend(self, ids: list[str]) -> None:
        self._chunks.append(msgspec.json.encode(ids)[1:-1])
        self.size += len(ids)

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(msgspec.json.decode(b"[%b]" % chunk) for chunk in self._chunks)

    def __getitem__(self, index: int) -> str:
        return next(islice(self, index, None))

    def grouped(self, hashes: Ints) -> tuple["Ids", Groups]:
        """The different ids in the order of their first appearance, and these grouped by them."""
        different = 1 + np.count_nonzero(np.diff(np.sort(hashes)))
        if different >= self.size:
            return self, Groups(np.arange(self.size), self.size)
        if different <= MOST_IN_A_DICTIONARY:
            first = np.fromiter(map(dict[str, int]().setdefault, self, count()), np.intp, self.size)
        else:
            first = self._first_by_hashes(hashes)
        is_first = (first == np.arange(self.size)).tobytes().rstrip(b"\0")
        ids, firsts = Ids(), compress(self, is_first)
        while chunk := list(islice(firsts, CHUNK)):
            ids.extend(chunk)
        return ids, distinct(first)[1]

    def _first_by_hashes(self, hashes: Ints) -> Ints:
        """Each id's first place. Ids are the same if two hashes of 64 bits agree."""
        for salt in map(str, count()):
            first = _first_alike(hashes)
            hashes = np.fromiter(map(hash, map(salt.__add__, self)), np.intp, self.size)
            if (hashes == hashes[first]).all():
                break
        return first

    def same_as(self, others: "Ids") -> bool:
        return self is others or b",".join(self._chunks) == b",".join(others._chunks)

    def places_among(self, others: "Ids") -> Ints:
        """Where each is among the others, or -1."""
        if self.same_as(others):
            return np.arange(self.size)
        place = dict(zip(others, count()))
        return np.fromiter(map(place.get, self, repeat(-1)), np.intp, self.size)


def prefixed(name: str, item_id: str) -> str:
    return f"{name!r}:{item_id}"


class PrefixedIds(Ids):
    """Several lists of ids, kept apart by a name for each. Only a comparison needs them spelled out."""

    def __init__(self, parts: Sequence[tuple[str, Ids]]) -> None:
        self._parts = parts
        self.size = sum(ids.size for _, ids in parts)

    @cached_property
    def _chunks(self) -> list[bytes]:  # type: ignore[override]
        lists = ([prefixed(name, item) for item in ids] for name, ids in self._parts if ids.size)
        return [msgspec.json.encode(each)[1:-1] for each in lists]


def _first_alike(hashes: Ints) -> Ints:
    """For each place, the first that has the same hash."""
    order = np.argsort(hashes)
    in_order = hashes[order]
    starts = np.flatnonzero(np.concatenate([[True], in_order[1:] != in_order[:-1]]))
    first = in_order
    first[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(order)))
    return first
