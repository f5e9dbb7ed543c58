"""The rule that finds most doubts: grade again, and see whether a grade falls."""

from collections.abc import Container, Iterator, Sequence
from functools import cache
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, NamedTuple, cast

import msgspec
from msgspec.structs import replace

from ts_figures import wording
from ts_findings.checks.prior import reads_prior
from ts_findings.evidence import Evidence
from ts_findings.finding import Suspicion, key_of, unanswered
from ts_format import layout
from ts_format.declarations import ranges
from ts_format.records.estimates import Estimate, Estimates
from ts_format.records.row import Row
from ts_format.records.scorecard import Grade, Scorecard
from ts_grading import documents, grade_wording, grading
from ts_grading.evidence import EstimatedRun, Prior
from ts_rows import decoding

ROWS_IN_MEMORY_BYTES = 16 << 20
FIGURES_SHOWN = 3


class Graded(NamedTuple):
    estimates: Estimates | None
    scorecard: Scorecard | None


class Change(NamedTuple):
    """`fallen` has each grade that falls, before and after. `moved` tells of the figures that change."""

    fallen: list[tuple[Grade, Grade]]
    moved: list[str]

    def in_words(self) -> str:
        falls = (
            f"{old.id} falls from {grade_wording.verdict(old)} to {grade_wording.verdict(new)},"
            f" {f'at {_figure(new)}' if new.measured else f'since {new.reason}'}"
            for old, new in self.fallen
        )
        return "; ".join([*falls] or self.moved[:FIGURES_SHOWN])


def again(evidence: Evidence, own: Sequence[Suspicion], of_prior: Sequence[Suspicion]) -> Graded:
    """By today's methods, and on what the plan pinned. Raises Refusal if those cannot be applied."""
    run, stated = evidence.run, evidence.run.scorecard
    if not run.estimates:
        return Graded(None, None)
    if not stated:
        return Graded(EstimatedRun(run, rows=_rows(evidence, own)).estimates, None)
    card = documents.gather(run, None, None, in_place=False)
    this = EstimatedRun(run, pinned_only=card.preregistered, rows=_rows(evidence, own))
    prior = None
    if evidence.prior:
        prior = Prior(evidence.prior.run, card.preregistered, _rows(evidence.prior, of_prior))
    # As a pinned card is, this one is past mending: a figure that today's rules deny costs only its grade.
    card = card._replace(preregistered=True)
    return Graded(this.estimates, grading.grade_run(this, card, stated.access_tier, prior))


def compare(before: Graded, after: Graded, has_prior: bool) -> Change:
    if not (before.scorecard and after.scorecard):
        moved = [*_moved(before.estimates, after.estimates)] if before.estimates and after.estimates else []
        return Change([], moved or ["no figure changes"])
    pairs = [
        (old, new)
        for old, new in zip(before.scorecard.indicators, after.scorecard.indicators, strict=True)
        if has_prior or not reads_prior(old)
    ]
    moved = [
        f"{old.id} would be {_figure(new)} in place of {_figure(old)}"
        for old, new in pairs
        if _figure(old) != _figure(new)
    ]
    return Change([pair for pair in pairs if _falls(*pair, before.scorecard)], ["no grade falls", *moved])


def _falls(old: Grade, new: Grade, scorecard: Scorecard) -> bool:
    """At either end, since a grade that is left open claims more than one that has failed."""
    ranks = [*scorecard.levels, None]
    before, after = (map(ranks.index, grade.between or [grade.level] * 2) for grade in (old, new))
    return any(was < now for was, now in zip(before, after, strict=True))


def _figure(grade: Grade) -> str:
    value, interval, *_ = grade_wording.figure(grade)
    return _with_interval(value, interval)


def _with_interval(value: str, interval: str) -> str:
    return f"{'an unknown value' if value == '-' else value} ({interval})"


def _moved(stated: Estimates, again: Estimates) -> Iterator[str]:
    def whole(estimates: Estimates) -> dict[str, str]:
        figures = [each for each in estimates.estimates if not each.stratum]
        plain_first = sorted(figures, key=lambda each: each.metric != each.of)
        return {f"{each.metric} of {each.pack_id}": shown(each) for each in plain_first}

    def shown(each: Estimate) -> str:
        return _with_interval(*wording.with_interval(each.kind, each.point, each.low, each.high))

    now = whole(again)
    for name, was in whole(stated).items():
        if now.get(name, was) != was:
            yield f"{name} would be {now[name]} in place of {was}"


def _rows(evidence: Evidence, suspicions: Sequence[Suspicion]) -> BinaryIO:
    run = evidence.run
    edits = [each.edit for each in suspicions if each.edit]
    missing = {key for each in suspicions for key in each.missing}
    added = [row for each in suspicions for row in each.added]
    if not (edits or missing or added):
        return run.open(layout.ITEMS)

    bounded = cache(lambda pack_id: ranges(run.locked(pack_id), run.sources))

    def changed(row: Row) -> Row:
        for edit in edits:
            row = edit(row)
        return _as_missing(row, bounded(key[0])) if (key := key_of(row)) in missing else row

    kept = SpooledTemporaryFile(ROWS_IN_MEMORY_BYTES)  # noqa: SIM115  (whoever reads it closes it)
    encode = msgspec.json.Encoder().encode_lines
    with run.open(layout.ITEMS) as file:
        for _, rows in decoding.batches(file, run.place(layout.ITEMS), Row):
            kept.write(encode(map(changed, rows)))
    kept.write(encode(added))
    kept.seek(0)
    return cast(BinaryIO, kept)


def _as_missing(row: Row, bounded: Container[str]) -> Row:
    """A missing value of an unbounded score, such as a latency, could be anything, so that one stays."""
    scores = {name: None if name in bounded else value for name, value in row.score.items()}
    # The error makes missing any name that the row leaves out.
    return replace(
        row, outcome=dict.fromkeys(row.outcome), score=scores, label=unanswered(row), error="in doubt"
    )
