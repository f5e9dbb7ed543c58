"""What the intervals leave out: as codes for programs, and in words for people."""

from collections.abc import Iterator, Sequence

from ts_figures.kinds import figure_of
from ts_figures.outline import Outline
from ts_format.records.estimates import Caveat, Confusion, Estimate, PackRows
from ts_format.records.looks import Looks

WORDS = {
    "sampling_only": (
        "Intervals cover the luck of the draw of items, not bias in how items were chosen or marked."
    ),
    "stopped_early": (
        "The run stopped as soon as its grades were settled. The intervals are widened to allow for that, "
        "but the estimates themselves lean away from the thresholds."
    ),
    "last_look": "The run could have stopped early, so the intervals are a little wider to allow for that.",
    "sample": "Only a seeded sample of the items was asked.",
    "completeness_unchecked": (
        "Completeness is unchecked{where}: an item whose row was never written would not show as missing."
    ),
    "no_confidence": "No row states a confidence{where}, so calibration is not estimated.",
    "uneven_replicates": "The replicates{where} do not all have the same items, so they are not compared.",
    "targets_lost": (
        "Rows that failed{where} give no target for {metric}. Each could be a class of its own, which widens "
        "the averages over classes; give the target in such rows, or in expected.jsonl."
    ),
    "summary_only": "{metric}{where} is the pack's own summary: it has no interval and cannot be checked.",
    "labels_missing": (
        "{metric}{where} lacks some labels or verdicts, which widens it. Until the run is sealed, "
        "ts-label --sheet lists the labels that people have yet to give."
    ),
    "labels_assumed_random": (
        "{metric}{where} assumes that the labelled items were drawn at random. A null label counts as lost; "
        "leave the name out of the rows that nobody was asked to label."
    ),
    "missing_without_range": (
        "{metric}{where} has missing values and no range: its interval describes completed rows only."
    ),
    "packs_left_out": "{metric}{where} leaves out the packs that do not report it.",
    "thin_strata": "{metric}{where} has a stratum with under two items or clusters, which could be anything.",
    "too_few_for_quantile": "{metric}{where} has too few values, or too many missing, to give both limits.",
    "unseen_strata": "{metric}{where} could be any size: a stratum has no rows, or lost rows name none.",
    "small_strata": (
        "{metric}{where} compares only strata of min_n items or more (by default 30), and needs two; "
        "a smaller one can only widen its interval."
    ),
    "no_limits": "{metric}{where} has too few values, or too alike, to give limits without a range.",
}


def of(
    packs: Sequence[Outline],
    totals: Sequence[PackRows],
    estimates: Sequence[Estimate],
    confusion: Sequence[Confusion],
    looks: Looks | None,
) -> Iterator[Caveat]:
    yield Caveat(code="sampling_only")
    if looks and looks.graded.m > 1:
        yield Caveat(code="stopped_early" if looks.stopped_early else "last_look")
    elif any(total.not_due for total in totals):
        yield Caveat(code="sample")
    for total in totals:
        if total.rows and total.completeness == "unchecked":
            yield Caveat(code="completeness_unchecked", pack_id=total.pack_id)
    for pack in packs:
        if pack.calibrates in pack.outcomes and not pack.calibrated:
            yield Caveat(code="no_confidence", pack_id=pack.id)
    for total in totals:
        if not total.even:
            yield Caveat(code="uneven_replicates", pack_id=total.pack_id)
    for table in confusion:
        if table.lost:
            yield Caveat(code="targets_lost", pack_id=table.pack_id, metric=table.label)
    for estimate in estimates:
        if not estimate.stratum and (code := figure_of(estimate).caveat(estimate)):
            yield Caveat(code=code, pack_id=estimate.pack_id, metric=estimate.metric)


def in_words(caveats: Sequence[Caveat], packs: int) -> list[str]:
    """One sentence serves all the packs that a caveat applies to. `packs` is how many there are in all."""
    alike: dict[tuple[str, str | None], list[str]] = {}
    for caveat in caveats:
        alike.setdefault((caveat.code, caveat.metric), []).append(caveat.pack_id or "")
    return [
        WORDS.get(code, "A caveat that this release does not know applies{where}: {code}.").format(
            code=code, metric=metric, where="" if len(ids) == packs else f" in {', '.join(ids)}"
        )
        for (code, metric), ids in alike.items()
    ]
