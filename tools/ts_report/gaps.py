"""How far apart the groups of one key are."""

from collections import defaultdict

from ts_figures import wording
from ts_figures.mean import limits_of
from ts_format.records.estimates import Estimate, OneStratum, Strata
from ts_report import figures, plots
from ts_report.evidence import Evidence
from ts_report.markup import Content, cut_short, folded, label, note, table, tag

MAX_PANELS = 50
MAX_CELLS = 20


def section(evidence: Evidence) -> Content:
    everything = evidence.estimates.estimates
    wholes = {(each.pack_id, each.metric): each for each in everything if not each.stratum}
    ratios = {(e.pack_id, e.of, e.arguments["by"]): e for e in everything if e.figure == "smallest_ratio"}
    behind = [(each, wholes[each.pack_id, each.of]) for each in everything if each.figure == "largest_gap"]
    # Faults come last, and one that never happened has no gap to draw.
    found = [(gap, whole) for gap, whole in behind if whole.k != 0 or whole.higher_is_better is not False]
    found.sort(key=lambda each: (each[1].higher_is_better is False, each[0].of))
    axes: dict[str, list[float | None]] = defaultdict(list)
    for gap, _ in found[:MAX_PANELS]:
        axes[gap.of] += (end for cell in _cells(gap) for end in _ends(evidence, cell))
    panels = [
        _panel(
            evidence,
            gap,
            ratios.get((gap.pack_id, gap.of, gap.arguments["by"])),
            plots.axis_around(axes[gap.of], percent=gap.kind == "rate", steps=4),
            is_open=not at,
        )
        for at, (gap, _) in enumerate(found[:MAX_PANELS])
    ]
    return panels and [
        note(
            "The gap is the distance between the dashed lines, at the highest group and the lowest. Chance "
            "alone makes some gap, so one is shown to be real only if its interval starts above 0."
        ),
        panels,
        cut_short(len(found), MAX_PANELS, "gaps"),
    ]


def _cells(gap: Estimate) -> list[OneStratum]:
    assert isinstance(gap.parameters, Strata)
    return sorted(gap.parameters.cells, key=lambda each: (each.point is None, each.point))


def _ends(evidence: Evidence, cell: OneStratum) -> plots.Figure:
    return cell.point, *limits_of(cell.parameters, evidence.estimates.m).written()


def _panel(
    evidence: Evidence, gap: Estimate, ratio: Estimate | None, axis: plots.Axis, is_open: bool
) -> Content:
    cells = _cells(gap)
    least, half = int(gap.arguments["min_n"]), MAX_CELLS // 2
    points = [each.point for each in cells if each.n >= least and each.point is not None]
    marks = points[:1] + points[-1:] if len(points) > 1 else []
    shown = cells if len(cells) <= MAX_CELLS else cells[:half] + cells[-half:]
    rows = (
        [
            [
                label(each.value),
                tag("span.tag.ungraded", f"under {least:,} items") if each.n < least else None,
            ],
            *wording.with_interval(gap.kind, *_ends(evidence, each)),
            plots.strip(axis, _ends(evidence, each), marks, tone="ungraded" if each.n < least else ""),
            f"{each.n:,}",
        ]
        for each in shown
    )
    value, interval = wording.with_interval(gap.kind, *figures.ends(gap))
    said: list[Content] = ["The largest gap is ", tag("strong", value), f" ({interval})."]
    if ratio and ratio.point is not None:
        said += [
            " The lowest group reaches {} ({}) of the highest.".format(
                *wording.with_interval(ratio.kind, *figures.ends(ratio))
            )
        ]
    header = [f"By {label(str(gap.arguments['by']))}", *figures.NUMBERS[:2], "", "Items"]
    return folded(
        [
            f"{label(gap.pack_id)}: " * (len(evidence.packs) > 1),
            f"{label(gap.of)} by {gap.arguments['by']} ",
            tag("small", f"largest gap {value}"),
        ],
        tag("p", "Fewer than two groups have enough items for a gap." if gap.point is None else said),
        tag("div.strata", table(header, rows, figures.NUMBERS, plots.scale(axis))),
        cut_short(len(cells), len(shown), "groups, the lowest and the highest,"),
        is_open=is_open,
    )
