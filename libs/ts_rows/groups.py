"""Sums by group that do not depend on the order of their terms."""

import math
from functools import cached_property
from typing import Any

import numpy as np

# Spelled out, because importing numpy.typing is slow enough to show on a small file.
Floats = np.ndarray[Any, np.dtype[np.float64]]
Ints = np.ndarray[Any, np.dtype[np.intp]]
Mask = np.ndarray[Any, np.dtype[np.bool_]]
Array = np.ndarray[Any, np.dtype[Any]]


class Groups:
    """Elements sorted into `count` groups, some of which may be empty. `index` is each element's group."""

    def __init__(self, index: Ints, count: int) -> None:
        self.index = index
        self.count = count

    @cached_property
    def sizes(self) -> Ints:
        if self.count == 1:
            return np.array([len(self.index)])
        if self.is_identity:
            return np.broadcast_to(1, self.count)
        return np.bincount(self.index, minlength=self.count)

    @cached_property
    def is_identity(self) -> bool:
        return self.count == len(self.index) and bool((self.index == np.arange(self.count)).all())

    def only(self, chosen: Mask) -> "Groups":
        if (kept := np.count_nonzero(chosen)) == len(chosen):
            return self
        return Groups(self.index[:kept] if self.count == 1 else self.index[chosen], self.count)

    def each(self, by_group: Array) -> Array:
        """Each element's entry of `by_group`, or an array that broadcasts to that."""
        return by_group if self.count == 1 or self.is_identity else by_group[self.index]

    def label(self, alike: Ints) -> Ints:
        """One element's entry for each group, where a group's entries are alike."""
        labels = np.zeros(self.count, np.intp)
        labels[self.index] = alike
        return labels

    def place(self, values: Array) -> Floats:
        """Each group's only value, or 0."""
        placed = np.zeros(self.count)
        placed[self.index] = values
        return placed

    def largest(self, values: Floats) -> Floats:
        """At least 0."""
        if self.count == 1:
            return np.array([values.max(initial=0)], float)
        found = np.zeros(self.count)
        np.maximum.at(found, self.index, values)
        return found

    def tally(self, counts: Array) -> Ints:
        if not counts.any():
            return np.zeros(self.count, np.intp)
        return self._add(counts).astype(np.intp, copy=False)

    def total(self, values: Floats) -> Floats:
        """Each group's sum, to about the last bit, and the same to the bit in any order."""
        if self.count == 1 or self.is_identity:
            return self.total_on_one_scale(values)
        exponents = np.frexp(self.largest(np.abs(values)))[1]
        return self._total(values, np.ldexp(1.0, exponents + self._headroom)[self.index])

    def total_on_one_scale(self, values: Floats) -> Floats:
        """The same and quicker, where 1e-18 of the largest value in any group is nothing."""
        if self.is_identity:
            return values
        exponent = math.frexp(max(values.max(initial=0), -values.min(initial=0)))[1]
        return self._total(values, math.ldexp(1.0, exponent + self._headroom))

    @cached_property
    def _headroom(self) -> int:
        return int(self.sizes.max(initial=0)).bit_length() + 1

    def _total(self, values: Floats, shift: Floats | float) -> Floats:
        """Adding and removing a large power of two rounds the values to a grid so coarse that their sum is
        exact. The same is then done to what was rounded off.
        """
        coarse = values + shift
        coarse -= shift
        sums = self._add(coarse)
        if (coarse != values).any():
            fine = np.subtract(values, coarse, out=coarse)
            shift *= 2.0 ** (self._headroom - 53)
            fine += shift
            fine -= shift
            sums += self._add(fine)
        return sums.astype(float, copy=False)

    def mean(self, values: Floats) -> Floats:
        """An empty group's mean is 0."""
        return values if self.is_identity else self.total(values) / np.maximum(self.sizes, 1)

    def _add(self, values: Array) -> Array:
        if self.count == 1:
            return np.array([values.sum()])
        if self.is_identity:
            return values
        return np.bincount(self.index, values, self.count)


def whole(size: int) -> Groups:
    return Groups(np.broadcast_to(np.intp(0), size), 1)


def total(values: Floats) -> float:
    return float(whole(len(values)).total(values)[0])


def distinct(keys: Ints) -> tuple[Ints, Groups]:
    """The different keys, none negative, in order; and the elements grouped by them."""
    if keys.max(initial=0) > 8 * len(keys) + 1000:
        found, index = np.unique(keys, return_inverse=True)
        return found, Groups(index, len(found))
    present = np.zeros(keys.max(initial=0) + 1, bool)
    present[keys] = True
    found = np.flatnonzero(present)
    place = np.empty(len(present), np.min_scalar_type(len(found)))
    place[found] = np.arange(len(found))
    return found, Groups(place[keys].astype(np.intp), len(found))


def crossed(first: Ints, second: Ints) -> Groups:
    """Elements grouped by both of two labels."""
    return distinct(first * (second.max(initial=0) + 1) + second)[1]


def ratio(above: Array | float, below: Array, otherwise: float = 0.0) -> Floats:
    found = np.full(len(below), otherwise, float)
    np.divide(above, below, out=found, where=below > 0)
    return found
