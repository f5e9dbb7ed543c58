"""pass@k and pass^k: the chance that any, or all, of k tries at an item pass."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from math import comb

from ..pack import Pack
from ..records import Stratum
from ..rows import grouped, pick
from .base import Choices, Metric, Name
from .mean import Item, Mean


def metrics(pack: Pack, choices: Choices) -> Iterator[Metric]:
    for k in (k for k in choices.asked.pass_at if k <= pack.replicates):
        for outcome in pack.outcomes:
            values = pack.values("outcome", outcome)
            if k not in choices.frozen.pass_at:
                enough = all(len(its) >= k for its in grouped(pack.ids, values).values())
                pack.require(enough, f"an item has fewer than {k} rows")
            yield from (PassAt(pack, choices, outcome, sign, k) for sign in "@^")


class PassAt(Mean):
    def __init__(self, pack: Pack, choices: Choices, outcome: str, sign: str, k: int) -> None:
        figure = "pass_at" if sign == "@" else "pass_all"
        name = Name(f"pass{sign}{k}({outcome})", figure, outcome, arguments={"k": k})
        super().__init__(pack, choices, name, pack.values("outcome", outcome))
        self.sign, self.k = sign, k

    def items(self, stratum: Stratum) -> dict[str, Item]:
        """The value belongs to the whole item, which brings all of its rows to each cell that it is in."""
        items = set(pick(self.pack.ids, self.pack.rows_in(stratum)))
        rows = [row for item in items for row in self.pack.rows_of_item[item]]
        values = grouped(pick(self.pack.ids, rows), pick(self.values, rows))
        return {item: drawn(self.sign, self.k, *its) for item, its in values.items()}

    def passes(self, stratum: Stratum) -> None:
        return None


@lru_cache(maxsize=4096)
def drawn(sign: str, k: int, *values: bool | None) -> Item:
    def chance(passes: int, rows: int) -> float:
        return 1 - comb(rows - passes, k) / comb(rows, k) if sign == "@" else comb(passes, k) / comb(rows, k)

    passes, observed, rows = values.count(True), len(values) - values.count(None), max(len(values), k)
    point, missing = chance(passes, observed) if observed >= k else None, rows - observed
    return Item(point, chance(passes, rows), chance(passes + missing, rows), rows, missing)
