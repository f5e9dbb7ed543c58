"""One pack's rows as columns."""

from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np

from ts_core.problems import Problem, Refusal
from ts_format.records.base import Stratum
from ts_format.records.row import Label
from ts_rows.groups import Array, Floats, Groups, Ints, Mask
from ts_rows.ids import Ids

ABSENT = np.inf
"""In a column of values, a name that the row lacks. JSON has no infinity, and null becomes NaN."""
NO_CLUSTER = -1


class Columns(NamedTuple):
    """Arrays have an entry for each row, except that `ids` and `cluster` have one for each item.

    `stratum` points into `strata`, which may hold a stratum more than once, `label` likewise into `labels`,
    and `cluster` into `cluster_names`. `blank` marks the rows in which every absent name counts as missing.
    """

    path: str
    line: Ints
    items: Groups
    ids: Ids
    replicates: Groups
    replicate_numbers: list[int]
    stratum: Ints
    strata: list[Stratum]
    cluster: Ints
    cluster_names: list[str]
    outcomes: dict[str, Array]
    scores: dict[str, Array]
    label: Ints
    labels: list[dict[str, Label]]
    confidence: Floats | None
    blank: Mask
    errors: int
    cost: dict[str, float]

    def values(self, name: str) -> Floats:
        """An outcome or a score: NaN where it is missing, ABSENT where it does not apply."""
        column = self.outcomes.get(name, self.scores.get(name))
        values = np.full(len(self.line), ABSENT) if column is None else column.astype(float)
        values[self.blank & (values == ABSENT)] = np.nan
        return values

    def refuse(self, code: str, message: str, rows: Mask) -> NoReturn:
        """Name the first of these rows."""
        more = int(rows.sum()) - 1
        message += f" (and {more:,} more {'row' if more == 1 else 'rows'})" if more else ""
        raise Refusal(Problem(code, message, self.path, int(self.line[rows.argmax()])))


def clusters_by_name(tables: Sequence[Columns]) -> tuple[list[str], list[Ints]]:
    """The names of all their clusters, the first table's first; and each table's `cluster` numbered so."""
    names = list(dict.fromkeys(name for table in tables for name in table.cluster_names))
    if not names:
        return names, [table.cluster for table in tables]
    number = {name: index for index, name in enumerate(names)}
    # NO_CLUSTER indexes the last entry.
    return names, [
        np.array([*map(number.get, each.cluster_names), NO_CLUSTER])[each.cluster] for each in tables
    ]


def with_singletons(cluster: Ints) -> Ints:
    """Give each element that has no cluster one of its own."""
    alone = cluster == NO_CLUSTER
    return np.where(alone, cluster.max(initial=0) + np.cumsum(alone), cluster)
