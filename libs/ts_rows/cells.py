"""A pack's rows divided by the values of some stratum keys."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ts_core.problems import Problem, Refusal
from ts_format.records.base import Stratum
from ts_format.records.estimates import UNSET
from ts_format.row_rules import LOOKALIKE, folded, shown
from ts_rows.columns import Columns, with_singletons
from ts_rows.frames import Frame
from ts_rows.groups import Groups, Ints, Mask, crossed, distinct, whole

Keys = tuple[str, ...]
MAX_FIGURES = 2_000_000


class Cells(NamedTuple):
    """A member is an item within one cell, so an item whose rows differ in stratum is several.

    `members` groups the rows, `item` is each member's item, and `frame` lays out the members.
    """

    values: list[tuple[str, ...]]
    strata: list[Stratum]
    members: Groups
    item: Ints
    frame: Frame

    def overlap(self, columns: Columns, among: Collection[Stratum] | None = None) -> bool:
        """Whether an item or a cluster has rows in two of the cells, or in two of those `among` them."""
        cell, unit = self.frame.cells.index, with_singletons(columns.cluster)[self.item]
        if among is not None:
            chosen = np.array([stratum in among for stratum in self.strata], bool)[cell]
            cell, unit = cell[chosen], unit[chosen]
        units = distinct(unit)[1]
        return bool((units.label(cell)[units.index] != cell).any())


def divide(columns: Columns, keys: Keys) -> Cells:
    members, item = columns.items, np.arange(columns.items.count)
    if keys:
        spelled = list(zip(*([each.get(key, UNSET) for each in columns.strata] for key in keys), strict=True))
        values = sorted(set(spelled))
        number = {cell: index for index, cell in enumerate(values)}
        row_cell = np.array([number[cell] for cell in spelled], np.intp)[columns.stratum]
        if (members.label(row_cell)[members.index] != row_cell).any():
            members = crossed(columns.items.index, row_cell)
            item = members.label(columns.items.index)
        cells = Groups(members.label(row_cell), len(values))
    else:
        values, cells = [()], whole(members.count)
    cluster = with_singletons(columns.cluster)[item] if columns.cluster_names else None
    strata = [dict(zip(keys, cell, strict=True)) for cell in values]
    return Cells(values, strata, members, item, Frame.of(cells, cluster))


def rows_in(columns: Columns, cell: Stratum) -> Mask:
    inside = [all(each.get(key, UNSET) == value for key, value in cell.items()) for each in columns.strata]
    rows: Mask = np.array(inside, bool)[columns.stratum]
    return rows


def in_order(key_sets: Iterable[Iterable[str]]) -> list[Keys]:
    return sorted({tuple(sorted(set(keys))) for keys in key_sets}, key=lambda keys: (len(keys), keys))


def refuse_too_many(figures: int, source: str) -> None:
    if figures > MAX_FIGURES:
        message = f"would give {figures:,} figures, over the limit of {MAX_FIGURES:,}; use coarser strata"
        raise Refusal(Problem("too_many_figures", message, source))


def refuse_lookalikes(columns: Columns, key: str, declared: Mapping[str, Collection[str]]) -> None:
    """Two spellings of one value, or of the key, would split a cell unseen. Declared ones are meant."""
    first_values: dict[str, int] = {}
    first_keys: dict[str, int] = {}
    for code, stratum in enumerate(columns.strata):
        if key in stratum:
            first_values.setdefault(stratum[key], code)
        else:
            for other in stratum:
                first_keys.setdefault(other, code)

    def line(code: int) -> int:
        return int(columns.line[(columns.stratum == code).argmax()])

    for other, code in first_keys.items():
        if other not in declared and folded(other) == folded(key):
            message = f"the stratum keys {other!r} and {key!r} {LOOKALIKE}"
            raise Refusal(Problem("lookalike_strata", message, columns.path, line(code)))
    meant = set(declared.get(key, ()))
    spellings: dict[str, str] = {}
    for value, code in first_values.items():
        other = spellings.setdefault(folded(value), value)
        if other != value and not {other, value} <= meant:
            message = (
                f"{key} is {shown(value, other)} here and {shown(other, value)} on line "
                f"{line(first_values[other])}, which {LOOKALIKE}; "
                "spell them alike, or have the pack declare both"
            )
            raise Refusal(Problem("lookalike_strata", message, columns.path, line(code)))
