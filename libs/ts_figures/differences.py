"""B minus A for the figures that two packs share, and what a difference shows."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from ts_core.problems import suggestion
from ts_figures.contrast import Contrast
from ts_figures.estimates import figures_of
from ts_figures.figure import Figure
from ts_format.records.base import Stratum
from ts_format.records.estimates import Difference, Verdict
from ts_rows import aligning, cells, stopping
from ts_rows.cells import Keys
from ts_rows.packs import Pack
from ts_rows.pairing import Layout, Pairing
from ts_stats import arithmetic
from ts_stats.arithmetic import EVERYTHING, Interval


class Pair:
    """Two packs. `sides` has, by name, the figures of each that can have a difference.

    `shared` names those on both sides. An outcome on one and a score on the other are not the same figure.
    Neither keeps an item that was never due in the other, and `looks_m` multiplies every `m`.
    """

    def __init__(self, a: Pack, b: Pack) -> None:
        a, b = stopping.on_items_due_in_all([a, b])
        self.a, self.b = self.packs = a, b
        self.looks_m = stopping.shared_m(self.packs)
        self.sides = before, after = [comparable(a), comparable(b)]
        self.shared = [name for name in before if name in after and _alike(before[name], after[name])]

    def figure(self, name: str) -> Figure:
        """With whatever either side declares. It has no direction if they disagree."""
        for pack, figures in zip(self.packs, self.sides, strict=True):
            if name not in figures:
                pack.refuse("unknown_metric", f"no row gives {name!r}{suggestion(name, figures)}")
        a, b = (side[name] for side in self.sides)
        directions = self.directions(name)
        return replace(
            merged(a, b, self.b), higher_is_better=directions.pop() if len(directions) == 1 else None
        )

    def directions(self, name: str) -> set[bool]:
        declared = (side[name].higher_is_better for side in self.sides)
        return {direction for direction in declared if direction is not None}

    def key_sets(self) -> list[Keys]:
        a, b = self.packs
        return [
            keys for keys in cells.in_order([*a.key_sets(), *b.key_sets()]) if set(keys) <= a.keys & b.keys
        ]

    @property
    def same_data(self) -> bool | None:
        """Whether both packs pinned the same inputs, if both were frozen."""
        before, after = self.a.pinned_data, self.b.pinned_data
        return None if before is None or after is None else before == after

    def difference(self, name: str, stratum: Stratum, m: float = 1) -> Difference:
        """The cell need not have any rows."""
        return self._difference(self._pairing, name, stratum, m * self.looks_m)

    def _difference(self, pairing: Pairing, name: str, stratum: Stratum, m: float) -> Difference:
        keys = tuple(sorted(stratum))
        wanted = tuple(stratum[key] for key in keys)
        layout = Layout(pairing, keys, [wanted])
        (contrast,) = self.figure(name).contrasts(pairing.packs, [layout])
        return contrast.at(layout.values.index(wanted), m)

    def with_dropped(self, found: Difference) -> tuple[Interval, Interval]:
        """The filled points and the limits once the items that B lacks are missing, for what is no mean."""
        if dropped(found):
            figure = self.figure(found.metric)
            counted = [
                figure.counted(pack) & cells.rows_in(pack.columns, found.stratum) for pack in self.packs
            ]
            pairing = Pairing(self.a, aligning.on_all_items(self.packs, counted)[1].pack)
            found = self._difference(pairing, found.metric, found.stratum, found.m)
        return arithmetic.between(found.filled_low, found.filled_high), with_missing(found)

    def differences(self, names: Iterable[str] | None = None, m: float = 1) -> list[Difference]:
        """Of these figures, or of all that are shared."""
        return [
            contrast.at(cell, m * self.looks_m)
            for contrast, cell in self.cells(self.shared if names is None else names)
        ]

    def cells(self, names: Iterable[str]) -> Iterator[tuple[Contrast, int]]:
        """Each figure in the whole sample, and in each cell where both sides have it."""
        layouts = [Layout(self._pairing, keys) for keys in self.key_sets()]
        for name in names:
            figure = self.figure(name)
            own = layouts if figure.has_cells else layouts[:1]
            for layout, contrast in zip(own, figure.contrasts(self.packs, own), strict=True):
                for cell, (in_a, in_b) in enumerate(zip(*contrast.sizes, strict=True)):
                    if (in_a and in_b) or not layout.keys:
                        yield contrast, cell

    @cached_property
    def _pairing(self) -> Pairing:
        return Pairing(self.a, self.b)


def comparable(pack: Pack) -> dict[str, Figure]:
    return {figure.name: figure for figure in figures_of([pack]) if figure.has_difference}


def _alike(a: Figure, b: Figure) -> bool:
    return type(a) is type(b) and a.described()["kind"] == b.described()["kind"]


def merged(a: Figure, b: Figure, pack: Pack) -> Figure:
    """`b`, which is this pack's, with the range and the dependence on load that either declares."""
    if not _alike(a, b):
        pack.refuse("name_clash", f"{b.name!r} is an outcome on one side and a score on the other")
    return replace(
        b,
        range=pack.combined(b.name, a.range, b.range),
        depends_on_load=a.depends_on_load or b.depends_on_load,
    )


def verdict(difference: Difference, higher_is_better: bool | None) -> Verdict:
    if difference.depends_on_load:
        # The interval allows for the draw of items, and not for how busy the system was on the day.
        return "depends on load"
    low, high = with_missing(difference)
    if low <= 0 <= high:
        return "not separated"
    if higher_is_better is None:
        return "higher" if low > 0 else "lower"
    return "better" if (low > 0) == higher_is_better else "worse"


def dropped(difference: Difference) -> int:
    """A's items that B lacks. They may be the hard ones, so no gate or grade may rest on the rest alone."""
    return difference.only_a if difference.method == "paired" else 0


def with_missing(difference: Difference) -> Interval:
    """The limits, unless there are missing values that no range bounds: those could be anything."""
    return (
        EVERYTHING if difference.filled_low is None else arithmetic.between(difference.low, difference.high)
    )
