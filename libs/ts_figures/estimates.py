"""Which figures a sample has, put together as estimates.json."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ts_core.problems import Problem, Refusal
from ts_figures import calibration, caveats, confusion, kinds, outline, replicates
from ts_figures.figure import Figure
from ts_format import layout
from ts_format.records.estimates import Estimates, Options, PackRows
from ts_rows import cells
from ts_rows.cells import Keys
from ts_rows.packs import Pack
from ts_rows.samples import Sample


def build(sample: Sample, options: Options, m: float = 1) -> Estimates:
    """Every figure, with limits for `m` statements and for the run's looks, if it has any.

    `options` are those that the sample was read with.
    """
    looks = sample.run.looks if sample.run else None
    m *= looks.graded.m if looks else 1
    packs = list(sample.packs.values())
    outlines = [outline.from_rows(pack) for pack in packs]
    figures = figures_of(packs)
    if not figures:
        raise Refusal(Problem("no_values", "no row has an outcome or a score", sample.name))
    key_sets = {pack.id: _key_sets(sample, pack) for pack in packs}
    sizes = {pack.id: sum(len(pack.cells(keys).values) for keys in key_sets[pack.id]) for pack in packs}
    cells.refuse_too_many(sum(sizes[each.pack_id] if each.has_cells else 1 for each in figures), sample.name)
    estimates = [
        estimate
        for figure in figures
        for estimate in figure.estimates(sample, key_sets[figure.pack_id] if figure.has_cells else [()], m)
    ]
    totals = [_totals(sample, pack) for pack in packs]
    tables = [table for each in zip(packs, outlines, strict=True) for table in confusion.tables(*each)]
    found = list(caveats.of(outlines, totals, estimates, tables, looks))
    return Estimates(
        format="ts-estimates/2",
        m=m,
        plan_sha256=sample.inputs.get(layout.LOCK),
        inputs=sample.inputs,
        options=options,
        packs=totals,
        estimates=estimates,
        calibration=[
            calibration.estimate(sample.packs[each.id], each.calibrated, m)
            for each in outlines
            if each.calibrated
        ],
        replicate_variance=[
            replicates.variance(pack, name)
            for pack, total in zip(packs, totals, strict=True)
            if pack.replicates > 1 and total.even
            for name in pack.outcomes
        ],
        confusion=tables,
        caveats=found,
        not_covered=caveats.in_words(found, len(packs)),
    )


def figures_of(packs: Sequence[Pack]) -> list[Figure]:
    """Refuses a pack in which two figures would go by one name."""
    figures = kinds.figures_in([outline.from_rows(pack) for pack in packs])
    names = {
        pack_id: [each.name for each in own] for pack_id, own in groupby(figures, lambda each: each.pack_id)
    }
    for pack in packs:
        pack.refuse_clashing_names(names.get(pack.id, []))
    return figures


def _key_sets(sample: Sample, pack: Pack) -> list[Keys]:
    wanted = cells.in_order([*pack.key_sets(), *_card_key_sets(sample, pack)])
    return [keys for keys in wanted if pack.keys.issuperset(keys)]


def _card_key_sets(sample: Sample, pack: Pack) -> Iterator[list[str]]:
    run = sample.run
    card = run.card if run and run.lock and run.lock.score_card else None
    for indicator in card.indicators if card else ():
        for reference in indicator.references():
            has_cells = reference.source in ("estimate", "worst_stratum", "paired_difference", "gap", "ratio")
            if not has_cells or (reference.pack_id not in (None, pack.id) and reference.against != pack.id):
                continue
            yield [*reference.stratum]
            if reference.source == "worst_stratum":
                choices = (
                    [reference.keys] if reference.keys else [[key] for key in pack.declared_keys + pack.by]
                )
                yield from ([*reference.stratum, *keys] for keys in choices)


def _totals(sample: Sample, pack: Pack) -> PackRows:
    runs = sample.run.environment.packs if sample.run and sample.run.environment else []
    return PackRows(
        pack_id=pack.id,
        items=pack.columns.items.count,
        rows=len(pack.columns.line),
        errors=pack.columns.errors,
        replicates=pack.replicates or len(pack.summaries),
        completeness=next((run.completeness for run in runs if run.pack_id == pack.id), "unchecked"),
        cost=pack.columns.cost,
        not_due=len(pack.not_due),
    )
