"""Every figure of the whole sample, with its interval."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ts_figures import kinds, wording
from ts_format.records.estimates import Estimate, ReplicateVariance
from ts_report import plots
from ts_report.evidence import Evidence
from ts_report.markup import Content, cut_short, folded, label, note, table, tag

NUMBERS = ["Value", "95% interval", "Items", "Clusters", "Missing"]
MEANINGS = {
    "no_answer": "no answer could be read from the reply",
    "cut_off": "the reply hit the token limit",
    "retried": "a request had to be sent again",
    "latency_s": "seconds for a reply",
    "usd": "dollars for an item",
}
"""Of the names that qa gives."""
DRAWN_ELSEWHERE = ("largest_gap", "smallest_ratio", "quantile")
WHOLE_RANGE = plots.Axis([0, 0.25, 0.5, 0.75, 1], percent=True)
MAX_FIGURES = 1000
OPEN_ROWS = 40
MAX_REPLICATES = 20


def ends(figure: Estimate) -> plots.Figure:
    return figure.point, figure.low, figure.high


def axis_for(figures: Sequence[Estimate]) -> plots.Axis:
    values = (value for figure in figures for value in ends(figure))
    return plots.axis_around(values, percent=figures[0].kind == "rate", steps=4)


def title(figure: Estimate) -> str:
    return label(kinds.figure_of(figure).title)


def row(name: Content, figure: Estimate, plot: Content) -> list[Content]:
    value, interval = wording.with_interval(figure.kind, *ends(figure))
    if figure.kind == "summary_only":
        return [name, value, "summary only", None, None, None, None]
    rest = (f"{count:,}" if count else None for count in (figure.clusters, figure.missing))
    return [name, value, interval, plot, f"{figure.n:,}", *rest]


def listed(first: str, rows: Iterable[list[Content]], axis: plots.Axis | None) -> Content:
    return table([first, *NUMBERS[:2], "", *NUMBERS[2:]], rows, NUMBERS, axis and plots.scale(axis))


def in_order(evidence: Evidence, figures: Iterable[Estimate]) -> list[Estimate]:
    """What is graded first, then what is meant to be high, and faults and derived figures last."""
    graded, place = (
        {name for _, name in evidence.graded()},
        {name: at for at, name in enumerate(evidence.packs)},
    )
    return sorted(
        figures,
        key=lambda f: (
            f.metric not in graded,
            kinds.is_derived(f),
            f.higher_is_better is False,
            f.kind,
            f.metric,
            place.get(f.pack_id, -1),
        ),
    )


def section(evidence: Evidence) -> Content:
    graded = evidence.graded()
    whole = [f for f in evidence.estimates.estimates if not f.stratum and f.figure not in DRAWN_ELSEWHERE]
    whole = in_order(evidence, (f for f in whole if kinds.is_headline(f) or (f.pack_id, f.metric) in graded))
    shown = whole[:MAX_FIGURES]
    several = len({each.pack_id for each in whole}) > 1
    return [
        None
        if evidence.grades
        else note(
            "The dot is what was measured, and the bar its 95% interval: the range in which the true "
            "figure very likely lies."
        ),
        _by_metric(evidence, shown) if several else _of_one_pack(evidence, shown),
        cut_short(len(whole), MAX_FIGURES, "figures"),
    ]


def briefly(evidence: Evidence) -> Content:
    """The first figures, for a run that has neither grades nor a ranking."""
    found = in_order(
        evidence, (f for f in evidence.estimates.estimates if not f.stratum and not kinds.is_derived(f))
    )
    lines = []
    for each in [f for f in found if f.higher_is_better is not False][:3] or found[:1]:
        value, interval = wording.with_interval(each.kind, *ends(each))
        name = title(each) + f" of {label(each.pack_id)}" * (len(evidence.packs) > 1)
        lines.append(tag("p", tag("strong", name), f": {value} ({interval})."))
    return lines


def _meaning(evidence: Evidence, figure: Estimate) -> Content:
    is_qa = (pack := evidence.run.locked(figure.pack_id)) and pack.manifest.is_qa
    said = [
        MEANINGS.get(figure.metric) if is_qa else None,
        "lower is better" * (figure.higher_is_better is False),
    ]
    return tag("small", "; ".join(filter(None, said))) if any(said) else None


def _of_one_pack(evidence: Evidence, figures: list[Estimate]) -> Content:
    """Rates share the whole range. A score has its own unit, and so its own scale."""
    rates, scores = [], []
    for each in figures:
        name = [title(each), _meaning(evidence, each)]
        if each.kind == "rate":
            rates.append(row(name, each, plots.strip(WHOLE_RANGE, ends(each))))
        else:
            scores.append(row(name, each, plots.strip(axis_for([each]), ends(each), ruled=True)))
    return listed("Measure", rates + scores, WHOLE_RANGE if rates else None)


def _by_metric(evidence: Evidence, figures: list[Estimate]) -> Content:
    alike = defaultdict(list)
    for each in figures:
        alike[each.metric, each.kind].append(each)
    panels: list[Content] = []
    for found in alike.values():
        axis = axis_for(found)
        rows = (row(label(each.pack_id), each, plots.strip(axis, ends(each))) for each in found)
        heading = [title(found[0]), " ", _meaning(evidence, found[0])]
        panels.append(
            folded(
                heading,
                listed("System", rows, axis),
                is_open=len(figures) <= OPEN_ROWS // 2 or (not panels and len(found) <= OPEN_ROWS),
            )
        )
    return panels


def replicates(evidence: Evidence) -> Content:
    found = evidence.estimates.replicate_variance
    header = ["Measure", "Rate in each replicate", "Spread", "Items that changed"]
    return (
        [
            note("The same items, asked again. The spread is the highest rate minus the lowest, in points."),
            table(header, map(_replicate_row, found[:MAX_FIGURES]), header[2:]),
            cut_short(len(found), MAX_FIGURES, "measures"),
        ]
        if found
        else None
    )


def _replicate_row(found: ReplicateVariance) -> list[Content]:
    rates = ", ".join(wording.value("rate", each.rate) for each in found.rates[:MAX_REPLICATES])
    if len(found.rates) > MAX_REPLICATES:
        rates += f" and {len(found.rates) - MAX_REPLICATES:,} more"
    name = [label(found.metric), tag("small", found.pack_id)]
    return [name, rates, wording.value("rate", found.spread), f"{found.unstable_items:,}"]
