"""Every figure with its interval: overall, by stratum, calibration and replicates."""

from collections import defaultdict
from collections.abc import Sequence

from ts_figures import kinds, wording
from ts_format.records.estimates import Calibration, Estimate, ReplicateVariance
from ts_report import plots
from ts_report.evidence import Evidence
from ts_report.markup import Content, clipped, note, table, tag

NUMBERS = ["Value", "95% interval", "Items", "Missing"]
MAX_FIGURES = 500
MAX_CELLS = 60
MAX_CELLS_IN_ALL = 1200
MAX_PANELS = 40
MAX_REPLICATES = 20
MAX_LABEL = 120


def axis_for(figures: Sequence[Estimate], also: float | None = None) -> plots.Axis:
    values = [also, *(value for figure in figures for value in ends(figure))]
    return plots.axis_around(values, percent=figures[0].kind == "rate", steps=4)


def overall_row(figure: Estimate) -> list[Content]:
    """Rates stand on the whole range, so that they can be read against one another."""
    axis = plots.Axis([0, 0.5, 1], percent=True) if figure.kind == "rate" else axis_for([figure])
    return row(clipped(kinds.figure_of(figure).title, MAX_LABEL), figure, plots.strip(axis, ends(figure)))


def row(label: str, figure: Estimate, plot: Content) -> list[Content]:
    value, interval = wording.with_interval(figure.kind, figure.point, figure.low, figure.high)
    if figure.kind == "summary_only":
        return [label, value, "summary only", wording.UNKNOWN, wording.UNKNOWN, None]
    items = [
        f"{figure.n:,}",
        tag("small", wording.count(figure.clusters, "cluster")) if figure.clusters else None,
    ]
    return [label, value, interval, items, f"{figure.missing:,}", plot]


def ends(figure: Estimate) -> plots.Figure:
    return figure.point, figure.low, figure.high


def overall(evidence: Evidence) -> Content:
    whole = [figure for figure in evidence.estimates.estimates if not figure.stratum]
    by_pack = defaultdict(list)
    for figure in sorted(whole[:MAX_FIGURES], key=kinds.is_derived):
        by_pack[figure.pack_id].append(overall_row(figure))
    return [
        [
            [tag("h3", pack_id), table(["Metric", *NUMBERS, ""], rows, NUMBERS)]
            for pack_id, rows in by_pack.items()
        ],
        cut_short(len(whole), MAX_FIGURES, "figure"),
    ]


def cut_short(total: int, shown: int, noun: str) -> Content:
    return (
        note(f"{shown:,} of {wording.count(total, noun)} are shown; estimates.json has all.")
        if total > shown
        else None
    )


def strata(evidence: Evidence) -> Content:
    cells = defaultdict(list)
    whole = {}
    graded = evidence.graded()
    for figure in evidence.estimates.estimates:
        if not figure.stratum:
            whole[figure.pack_id, figure.metric] = figure.point
        elif not kinds.is_derived(figure) or (figure.pack_id, figure.metric) in graded:
            cells[figure.pack_id, figure.metric].append(figure)
    if not cells:
        return None
    graded = graded & cells.keys() or {next(iter(cells))}
    chosen = sorted(cells, key=lambda key: key not in graded)[: MAX_CELLS_IN_ALL // 10]
    room = min(MAX_CELLS, MAX_CELLS_IN_ALL // len(chosen))
    panels = []
    for pack_id, metric in chosen:
        first = cells[pack_id, metric][0]
        lower_is_better = evidence.directions(pack_id).get(metric, first.higher_is_better) is False
        body = stratum_table(cells[pack_id, metric], whole.get((pack_id, metric)), room, lower_is_better)
        title = tag("summary", metric, " ", tag("small", pack_id))
        panels.append(tag("details.strata", title, body, open=(pack_id, metric) in graded))
    return [
        note("The dashed line is the whole sample."),
        panels,
        cut_short(len(cells), len(chosen), "metric"),
    ]


def stratum_table(figures: list[Estimate], whole: float | None, room: int, lower_is_better: bool) -> Content:
    shown, cut = figures, None
    if len(figures) > room:
        # Cells of one key come before crossings, and among them the end that a reader worries about.
        sign = -1 if lower_is_better else 1
        shown = sorted(figures, key=lambda f: (len(f.stratum), f.point is not None, sign * (f.point or 0)))[
            :room
        ]
        end = "highest" if lower_is_better else "lowest"
        cut = note(f"{room:,} of {len(figures):,} cells, {end} first; estimates.json has all.")
    axis = axis_for(shown, whole)
    groups = defaultdict(list)
    for figure in shown:
        label = clipped(", ".join(figure.stratum.values()), MAX_LABEL)
        plot = plots.strip(axis, ends(figure), whole, ruled=False)
        groups[" and ".join(figure.stratum)].append(row(label, figure, plot))
    scale = plots.scale(axis)
    return [(table([f"By {keys}", *NUMBERS, ""], rows, NUMBERS, scale) for keys, rows in groups.items()), cut]


def calibration(evidence: Evidence) -> Content:
    found = [each for each in evidence.estimates.calibration if each.bins]
    if not found:
        return None
    return [
        note("On the dashed line, answers are right as often as claimed. Below it they are overconfident."),
        map(calibration_panel, found[:MAX_PANELS]),
        cut_short(len(found), MAX_PANELS, "diagram"),
    ]


def calibration_panel(found: Calibration) -> Content:
    error, interval = wording.with_interval("rate", found.ece, found.low, found.high)
    bins = [each for each in found.bins if each.n]
    rows = [
        [
            f"{b.low:.0%} to {b.high:.0%}",
            f"{b.n:,}",
            *(wording.value("rate", x) for x in (b.mean_confidence, b.accuracy)),
        ]
        for b in bins
    ]
    header = ["Confidence", "Rows", "Stated", "Right"]
    return tag(
        "div.indicator",
        tag("h3", found.metric, " ", tag("small", found.pack_id)),
        tag(
            "p",
            "Calibration error ",
            tag("strong", error),
            f" ({interval}) on {wording.count(found.n, 'item')}.",
        ),
        tag("div.pair", plots.reliability(bins), table(header, rows, header[1:])),
    )


def replicates(evidence: Evidence) -> Content:
    found = evidence.estimates.replicate_variance
    header = ["Metric", "Rate in each replicate", "Spread", "Items that changed"]
    if not found:
        return None
    return [
        note("The same items, asked again. The spread is the highest rate minus the lowest, in points."),
        table(header, map(replicate_row, found[:MAX_FIGURES]), header[2:]),
        cut_short(len(found), MAX_FIGURES, "metric"),
    ]


def replicate_row(found: ReplicateVariance) -> list[Content]:
    rates = ", ".join(wording.value("rate", each.rate) for each in found.rates[:MAX_REPLICATES])
    if len(found.rates) > MAX_REPLICATES:
        rates += f" and {len(found.rates) - MAX_REPLICATES:,} more"
    name = [found.metric, tag("small", found.pack_id)]
    return [name, rates, wording.value("rate", found.spread), f"{found.unstable_items:,}"]
