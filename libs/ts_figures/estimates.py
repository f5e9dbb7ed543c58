"""Which figures a sample has, put together as estimates.json."""

import math
from collections.abc import Iterator
from pathlib import Path

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_estimate import calibration, caveats, judges, replicates
from ts_format import layout
from ts_format.records.estimates import (
    Corrected,
    Estimate,
    Estimates,
    Estimator,
    Options,
    PackRows,
    Proportion,
    StretchedT,
)
from ts_format.records.row import Summary
from ts_rows import cells
from ts_rows.cells import Cells, Keys
from ts_rows.metrics import Metric
from ts_rows.packs import Pack
from ts_rows.samples import Sample
from ts_stats import limits

ESTIMATORS: dict[type, Estimator] = {
    Proportion: "wilson",
    StretchedT: "stretched_t",
    Corrected: "judge_corrected",
}


def build(sample: Sample, options: Options) -> Estimates:
    packs = list(sample.packs.values())
    divisions = {pack.id: [pack.cells(keys) for keys in _key_sets(sample, pack)] for pack in packs}
    wanted = sum(len(pack.recipes) * len(each.values) for pack in packs for each in divisions[pack.id])
    cells.refuse_too_many(wanted, sample.name)
    estimates: list[Estimate] = []
    totals = []
    for pack in packs:
        summaries = [summary for summary in sample.summaries if summary.pack_id == pack.id]
        for name in sorted([*pack.recipes, *pack.corrected]):
            estimates += of_metric(pack, name, divisions[pack.id])
        estimates += _summary_estimates(pack, summaries)
        totals.append(_totals(sample, pack, summaries))
    if not estimates:
        raise Refusal(Problem("no_values", "no row has an outcome or a score", sample.name))
    return Estimates(
        plan_sha256=sample.inputs.get(layout.LOCK),
        inputs=sample.inputs,
        options=options,
        packs=totals,
        estimates=estimates,
        calibration=[calibration.estimate(pack, pack.calibrated) for pack in packs if pack.calibrated],
        replicate_variance=[
            replicates.variance(pack, name) for pack in packs if pack.replicates > 1 for name in pack.outcomes
        ],
        not_covered=list(caveats.not_covered(packs, totals, estimates)),
    )


def _key_sets(sample: Sample, pack: Pack) -> list[Keys]:
    wanted = cells.in_order([*pack.key_sets(), *_card_key_sets(sample, pack)])
    return [keys for keys in wanted if pack.keys.issuperset(keys)]


def _card_key_sets(sample: Sample, pack: Pack) -> Iterator[list[str]]:
    if not sample.lock or not sample.lock.score_card:
        return
    from ts_format.records.card import Card

    for indicator in files.read_json(Path(sample.name, layout.CARD), Card).indicators:
        for reference in indicator.references():
            has_cells = reference.source in ("estimate", "worst_stratum", "paired_difference")
            if not has_cells or (reference.pack_id not in (None, pack.id) and reference.against != pack.id):
                continue
            yield [*reference.stratum]
            if reference.source == "worst_stratum":
                choices = (
                    [reference.keys] if reference.keys else [[key] for key in pack.declared_keys + pack.by]
                )
                yield from ([*reference.stratum, *keys] for keys in choices)


def of_metric(pack: Pack, name: str, divisions: list[Cells]) -> Iterator[Estimate]:
    pair = pack.corrected.get(name)
    metric = judges.CorrectedRate(pack.columns, pair) if pair else pack.metric(name)
    for division in divisions:
        yield from _in_cells(pack, name, metric, division)


def _in_cells(pack: Pack, name: str, metric: Metric, division: Cells) -> Iterator[Estimate]:
    passes = metric.passes(division) or [None] * len(division.strata)
    each_cell = zip(division.strata, passes, *metric.fit(division), strict=True)
    for stratum, k, n, rows, missing, clusters, point, parameters in each_cell:
        if n or not stratum:
            low, high = limits.of(parameters).written()
            yield Estimate(
                metric=name,
                pack_id=pack.id,
                stratum=stratum,
                kind=metric.kind,
                n=n,
                rows=rows,
                missing=missing,
                k=k,
                clusters=clusters,
                point=point,
                low=low,
                high=high,
                estimator=ESTIMATORS[type(parameters)],
                parameters=parameters,
            )


def _summary_estimates(pack: Pack, summaries: list[Summary]) -> Iterator[Estimate]:
    for name in sorted({name for summary in summaries for name in summary.values}):
        reported = [summary.values[name] for summary in summaries if name in summary.values]
        yield Estimate(
            metric=name,
            pack_id=pack.id,
            stratum={},
            kind="summary_only",
            n=0,
            rows=len(summaries),
            missing=len(summaries) - len(reported),
            k=None,
            clusters=None,
            point=math.fsum(value / len(reported) for value in reported),
            low=None,
            high=None,
            estimator="summary_only",
            parameters=None,
        )


def _totals(sample: Sample, pack: Pack, summaries: list[Summary]) -> PackRows:
    runs = sample.environment.packs if sample.environment else []
    return PackRows(
        pack_id=pack.id,
        items=pack.columns.items.count,
        rows=len(pack.columns.line),
        errors=pack.columns.errors,
        replicates=pack.replicates or len(summaries),
        completeness=next((run.completeness for run in runs if run.pack_id == pack.id), "unchecked"),
        cost=pack.columns.cost,
    )
