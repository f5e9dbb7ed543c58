"""The estimates as text for people: a table for each pack, with its other findings below."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from ts_core import cli, table
from ts_figures import kinds, wording
from ts_figures.wording import count
from ts_format.records.estimates import Calibration, Estimate, Estimates, PackRows, ReplicateVariance

MAX_UNASKED_CELLS = 40


def render(estimates: Estimates) -> str:
    figures: dict[str, list[Estimate]] = defaultdict(list)
    for figure in estimates.estimates:
        if kinds.is_headline(figure):
            figures[figure.pack_id].append(figure)
    findings: dict[str, list[str]] = defaultdict(list)
    for calibration in estimates.calibration:
        findings[calibration.pack_id].append(_calibration(calibration))
    for variance in estimates.replicate_variance:
        findings[variance.pack_id].append(_variance(variance))
    for each in estimates.confusion:
        findings[each.pack_id].append(
            f"{each.label} has {len(each.classes):,} classes: "
            "see --json for the figures of each, and the confusion table"
        )
    blocks = []
    for pack in estimates.packs:
        shown = _worth_showing(figures[pack.pack_id], set(estimates.options.by))
        lines = [_heading(pack, estimates.m > 1), _table(shown), *findings[pack.pack_id], *_cost(pack)]
        if hidden := len(figures[pack.pack_id]) - len(shown):
            lines.append(f"{count(hidden, 'more figure')} by stratum: see --by KEY, or --json for all")
        blocks.append("\n".join(line for line in lines if line))
    for pool in sorted(figures.keys() - {pack.pack_id for pack in estimates.packs}):
        blocks.append(f"{pool}: the average over packs\n{_table(figures[pool])}")
    return cli.printable("\n\n".join([*blocks, "\n".join(estimates.not_covered)]))


def _worth_showing(figures: list[Estimate], asked_keys: set[str]) -> list[Estimate]:
    """The whole sample and the cells that --by asked for; other cells only where they will not bury these."""
    cells = Counter(figure.metric for figure in figures)
    overall = [figure for figure in figures if not figure.stratum]
    has_rate = any(figure.kind == "rate" for figure in overall)
    in_full = {
        figure.metric
        for figure in overall
        if cells[figure.metric] <= MAX_UNASKED_CELLS
        and kinds.kind_named(figure.figure).shown_by_stratum
        and (figure.missing or figure.k not in (0, figure.rows))
        and not (has_rate and figure.estimator == "stretched_t")
    }
    # A fault that never happened, such as a cut-off reply, needs no average and no gap.
    never = {
        each.of
        for each in overall
        if (each.figure, each.higher_is_better, each.k, each.missing) == ("outcome", False, 0, 0)
    }
    return [
        figure
        for figure in figures
        if (figure.metric in in_full or asked_keys.issuperset(figure.stratum))
        and not (figure.of in never and "by" in figure.arguments)
    ]


def _heading(pack: PackRows, has_looks: bool) -> str:
    facts = [count(pack.items, "item")] if pack.rows else ["no rows"]
    if pack.not_due:
        of = pack.items + pack.not_due
        facts = [
            wording.stopped_at(pack.items, of) if has_looks else f"a sample of {pack.items:,} of {of:,} items"
        ]
    if pack.replicates > 1 and pack.even:
        facts.append(count(pack.replicates, "replicate"))
    if pack.rows != pack.items:
        facts.append(count(pack.rows, "row"))
    if pack.errors:
        facts.append(count(pack.errors, "error"))
    return f"{pack.pack_id}: {', '.join(facts)}"


def _table(figures: list[Estimate]) -> str:
    """`n` and the interval are always shown, and the other counts where they say something."""
    if not figures:
        return ""
    figures = sorted(figures, key=kinds.is_derived)
    points, intervals = zip(*map(_shown, figures), strict=True)
    columns = {"metric": [figure.metric for figure in figures]}
    if any(figure.stratum for figure in figures):
        columns["stratum"] = [wording.cell(figure.stratum) for figure in figures]
    columns["estimate"], columns["95% interval"] = list(points), list(intervals)
    columns["n"] = [str(figure.n) if figure.parameters else wording.UNKNOWN for figure in figures]
    if any(figure.clusters for figure in figures):
        columns["clusters"] = [str(figure.clusters) for figure in figures]
    if any(figure.k is not None for figure in figures):
        columns["true"] = ["" if f.k is None else f"{f.k}/{f.rows - f.missing}" for f in figures]
    if any(figure.missing for figure in figures):
        columns["missing"] = [str(figure.missing) for figure in figures]
    right = columns.keys() - {"metric", "stratum", "95% interval"}
    return table.render(list(columns), list(zip(*columns.values(), strict=True)), right)


def _shown(figure: Estimate) -> tuple[str, str]:
    if figure.kind == "summary_only":
        return wording.value(figure.kind, figure.point), "none: summary only"
    return wording.with_interval(figure.kind, figure.point, figure.low, figure.high)


def _calibration(figure: Calibration) -> str:
    point, interval = wording.with_interval("score", figure.ece, figure.low, figure.high)
    missing = f", {figure.missing} missing" if figure.missing else ""
    return f"calibration error of {figure.metric}: {point} (95% interval {interval}, n={figure.n}{missing})"


def _variance(figure: ReplicateVariance) -> str:
    rates = [each.rate for each in figure.rates if each.rate is not None]
    low, high = (wording.value("rate", end(rates, default=None)) for end in (min, max))
    return (
        f"{figure.metric} by replicate: {low} to {high}, with {count(figure.unstable_items, 'unstable item')}"
    )


def _cost(pack: PackRows) -> Iterator[str]:
    if pack.cost:
        yield "cost: " + ", ".join(f"{name} {total:,.10g}" for name, total in pack.cost.items())
