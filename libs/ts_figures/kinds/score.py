"""The mean of a score, with or without a range."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ts_core import cli
from ts_figures.figure import unknown_names
from ts_figures.mean import Mean
from ts_figures.outline import Outline
from ts_format.records.estimates import Options, Range

if TYPE_CHECKING:
    from ts_rows.means import RowValues
    from ts_rows.packs import Pack


class Score(Mean, frozen=True, kw_only=True):
    figure: ClassVar = "score"
    kind: ClassVar = "score"
    derived: ClassVar = False

    @classmethod
    def read_options(cls, args: cli.Args) -> dict[str, Any]:
        return {"ranges": given_ranges(args)}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterator[str]:
        return unknown_names("--range", "score", options.ranges, (pack.scores for pack in packs))

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        return (cls.like(pack, score, range=(score.min, score.max)) for score in pack.scores.values())

    def row_values(self, pack: Pack) -> RowValues:
        import numpy as np

        from ts_rows import means
        from ts_rows.columns import ABSENT

        values = pack.columns.values(self.of)
        sides = (np.less, "below its minimum"), (np.greater, "above its maximum")
        for end, (beyond, side) in zip(self.range, sides, strict=True):
            if end is not None and (outside := beyond(values, end) & (values != ABSENT)).any():
                message = f"score {self.of!r} is {values[outside.argmax()]:.15g}, {side} of {end:.15g}"
                pack.columns.refuse("out_of_range", message, outside)
        return means.RowValues(pack.columns, values, self.kind, self.range)


def given_ranges(args: cli.Args) -> dict[str, Range]:
    ranges: dict[str, Range] = {}
    for name, bounds in map(_parse_range, args.values("--range")):
        if ranges.setdefault(name, bounds) != bounds:
            cli.misuse(f"--range gives {name!r} two ranges")
    return ranges


def _parse_range(text: str) -> tuple[str, Range]:
    name, _, ends = text.rpartition("=")
    try:
        bottom, top = (float(end) if end.strip() else None for end in ends.split(":"))
    except ValueError:
        bottom = top = None
    given = [end for end in (bottom, top) if end is not None]
    if not name or not given or not all(math.isfinite(end * end) for end in given):
        cli.misuse(f"--range takes NAME=LO:HI, such as rating=1:5 or latency_s=0:, not {text!r}")
    if len(given) == 2 and given[0] >= given[1]:
        cli.misuse(f"--range {text}: LO must be below HI")
    return name, (bottom, top)
