"""A model judge's pass rate, corrected by the items that a person also labelled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from msgspec.structs import replace

from ts_core import cli
from ts_figures.by_influence import FormulaInput, Influenced
from ts_figures.figure import Figure, InCell, unknown_names
from ts_figures.mean import limits_of
from ts_figures.outline import Outline
from ts_format.records.estimates import (
    Arguments,
    Corrected,
    CorrectedVersion1,
    Estimate,
    Options,
    Proportion,
    Range,
)
from ts_format.records.plan import Judged
from ts_stats import limits
from ts_stats.arithmetic import UNIT, Interval

if TYPE_CHECKING:
    from ts_rows.cells import Cells, Keys
    from ts_rows.groups import Floats, Mask
    from ts_rows.packs import Pack
    from ts_rows.samples import Sample


class CorrectedRate(Figure, frozen=True, kw_only=True):
    figure: ClassVar = "corrected"

    @classmethod
    def read_options(cls, args: cli.Args) -> dict[str, Any]:
        return {"judged": [_judged(text) for text in sorted(set(args.values("--judged")))]}

    @classmethod
    def option_faults(cls, options: Options, packs: Sequence[Outline]) -> Iterator[str]:
        for pair in options.judged:
            yield from unknown_names(
                "--judged", "outcome", (pair.judge, pair.human), (p.outcomes for p in packs)
            )
            chosen = [each.arguments["human"] for each in cls.in_packs(packs) if each.of == pair.judge]
            if other := next((human for human in chosen if human != pair.human), None):
                yield f"--judged: {pair.judge!r} is already corrected by {other!r}"
            elif not chosen and any(pair.judge in pack.outcomes for pack in packs):
                yield f"--judged needs one row for each item, and {pair.judge!r} has replicates"

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        pairs: dict[str, Judged] = {}
        for pair in (*pack.analysis.judged, *pack.options.judged):
            if pair.applies_to(pack.id, pack.outcomes, pack.replicates):
                pairs.setdefault(pair.judge, pair)
        for judge, pair in pairs.items():
            planned = {"labels": pair.labels} if pair.labels else {}
            yield cls.like(pack, pack.outcomes[judge], arguments={"human": pair.human, **planned})

    @property
    def title(self) -> str:
        return f"{self.of}, corrected by labels"

    def estimates(self, sample: Sample, key_sets: Sequence[Keys], m: float) -> Iterator[Estimate]:
        pack = sample.packs[self.pack_id]
        for cells in map(pack.cells, key_sets):
            each_cell = _fit(pack, cells, self.of, _labels(pack, self.arguments))
            yield from self.written("judge_corrected/2", each_cell, partial(_limits, m=m))

    def limits(self, estimate: Estimate, m: float) -> Interval:
        if isinstance(parts := estimate.parameters, CorrectedVersion1):
            return _limits_of_version_1(parts, m)
        return _limits(parts, m) if isinstance(parts, Corrected) else UNIT

    def filled_with_missing(self, estimate: Estimate) -> Interval:
        parts, point = estimate.parameters, estimate.point
        if isinstance(parts, Corrected):
            shares = parts.judge.p_low, parts.judge.p_high
            return Interval(
                min(q * parts.passed.p_low + (1 - q) * parts.failed.p_low for q in shares),
                max(q * parts.passed.p_high + (1 - q) * parts.failed.p_high for q in shares),
            )
        if isinstance(parts, CorrectedVersion1) and parts.unjudged and point is not None:
            lost = parts.unjudged.p_low
            return Interval(point * (1 - lost), point * (1 - lost) + lost)
        return UNIT

    def caveat(self, whole: Estimate) -> str | None:
        if "labels" not in self.arguments:
            return "labels_assumed_random"
        return "labels_missing" if whole.missing else None


class JudgeKappa(Influenced, frozen=True, kw_only=True):
    figure: ClassVar = "judge_kappa"
    kind: ClassVar = "score"
    has_difference: ClassVar = False
    follows_direction: ClassVar = False

    range: Range = (-1.0, 1.0)
    higher_is_better: bool | None = True

    @classmethod
    def in_pack(cls, pack: Outline) -> Iterator[Self]:
        for rate in CorrectedRate.in_pack(pack):
            yield cls(pack_id=pack.id, of=rate.of, arguments=rate.arguments)

    @property
    def name(self) -> str:
        return f"kappa({self.of})"

    @property
    def title(self) -> str:
        return f"agreement of the judge with people on {self.of}, as Cohen's kappa"

    def source(self, packs: Sequence[Pack]) -> FormulaInput:
        from ts_rows.kappa import Kappa
        from ts_rows.weighted import Values

        return FormulaInput(
            Kappa(2), [Values(_labels(pack, self.arguments), pack.columns.values(self.of)) for pack in packs]
        )


def _labels(pack: Pack, arguments: Arguments) -> Floats:
    import numpy as np

    from ts_rows.columns import ABSENT

    columns, human = pack.columns, str(arguments["human"])
    if "labels" not in arguments:
        return columns.values(human) if human not in columns.scores else np.full(len(columns.line), ABSENT)
    by_item = np.full(columns.items.count, ABSENT)
    for item, value in pack.people[human].values():
        by_item[item] = np.nan if value is None else value
    return by_item[columns.items.index]


def _judged(text: str) -> Judged:
    judge, _, human = text.partition("=")
    if not judge or not human or judge == human:
        cli.misuse(f"--judged takes two outcomes, as JUDGE=HUMAN, not {text!r}")
    return Judged(judge=judge, human=human)


def _fit(pack: Pack, cells: Cells, judge: str, labels: Floats) -> Iterator[InCell]:
    import numpy as np

    from ts_rows.bounds import Bounds, rising
    from ts_rows.columns import ABSENT
    from ts_rows.means import RowValues

    columns = pack.columns
    verdicts = columns.values(judge)
    no_verdict, no_label = np.isnan(verdicts), np.isnan(labels)

    def rate(values: Any, among: Any) -> Any:
        return RowValues(columns, np.where(among, values, ABSENT), "rate").fit(cells)

    def capped(found: list[Proportion], sure: Mask, maybe: Mask) -> list[Proportion]:
        if cells.frame.cluster is None:
            return found
        y, present = Bounds(labels == 1, labels != 0), Bounds(sure, maybe)
        sizes = cells.frame.cluster_sizes(*(rising(cells.members.total, each) for each in (y, present)))
        return [
            replace(each, n_low=min(each.n_low, low), n_high=min(each.n_high, high))
            for each, low, high in zip(found, *sizes.tolist(), strict=True)
        ]

    def human_rate(verdict: int) -> tuple[list[float | None], list[Proportion]]:
        """An item with no verdict counts in both groups, but only where its label tells against the limit."""
        own, sides = verdicts == verdict, []
        for end in (0, 1):
            filled = np.where(no_label, end, labels)
            sides.append(rate(filled, own | (no_verdict & (filled == end))).parameters)
        both = [
            replace(low, p_high=high.p_high, n_high=high.n_high) for low, high in zip(*sides, strict=True)
        ]
        asked = labels != ABSENT
        both = capped(both, own & asked, (own | no_verdict) & asked)
        return rate(labels, own & ~no_label).points, both

    judged, counted = rate(verdicts, True), verdicts != ABSENT
    (a, passed), (b, failed) = human_rate(1), human_rate(0)
    missing = cells.frame.cells.tally(cells.members.tally(no_verdict | (no_label & counted)))
    parts = [
        Corrected(judge=q, passed=x, failed=y)
        for q, x, y in zip(judged.parameters, passed, failed, strict=True)
    ]
    points = map(_point, judged.points, a, b)
    return zip(
        cells.strata,
        [None] * len(parts),
        judged.n,
        judged.rows,
        missing.tolist(),
        judged.clusters,
        points,
        parts,
        strict=True,
    )


def _point(q: float | None, a: float | None, b: float | None) -> float | None:
    """A verdict with no labels is taken at the judge's word."""
    return None if q is None else q * (1.0 if a is None else a) + (1 - q) * (b or 0.0)


def _limits(parts: Corrected, m: float) -> Interval:
    judge, a, b = parts.judge, parts.passed, parts.failed
    (a_low, a_high), (b_low, b_high) = limits_of(a, m), limits_of(b, m)
    # Otherwise a loss that brought a nearer to b would narrow the limits.
    gaps = a.p_low - b.p_high, a.p_high - b.p_low
    shares, q_limits = (judge.p_low, judge.p_high), limits_of(judge, m)
    return Interval(
        min(limits.mixture(q, q_limits, a.p_low, a_low, b.p_low, b_low, *gaps).low for q in shares),
        max(limits.mixture(q, q_limits, a.p_high, a_high, b.p_high, b_high, *gaps).high for q in shares),
    )


def _limits_of_version_1(parts: CorrectedVersion1, m: float) -> Interval:
    if parts.judge is None:
        return UNIT
    a, b = parts.passed.p_low if parts.passed else 1.0, parts.failed.p_low if parts.failed else 0.0
    a_limits, b_limits = (limits_of(part, m) if part else UNIT for part in (parts.passed, parts.failed))
    share = parts.judge.p_low, limits_of(parts.judge, m)
    low = limits.mixture(*share, a, a_limits.low, b, b_limits.low).low
    high = limits.mixture(*share, a, a_limits.high, b, b_limits.high).high
    judged = 1 - limits_of(parts.unjudged, m).high if parts.unjudged else 1.0
    return Interval(judged * low, 1 - judged * (1 - high))
