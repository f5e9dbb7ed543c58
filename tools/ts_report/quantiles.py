"""The spread of a score such as latency: its quantiles, on one scale for all systems."""

from collections import defaultdict

from ts_format.records.estimates import Estimate
from ts_report import figures, plots
from ts_report.evidence import Evidence
from ts_report.markup import Content, cut_short, folded, label, tag

MAX_ROWS = 300


def section(evidence: Evidence) -> Content:
    found = [each for each in evidence.estimates.estimates if each.figure == "quantile" and not each.stratum]
    found.sort(key=lambda each: (each.of, each.pack_id, each.arguments["q"]))
    by_score = defaultdict(list)
    for each in found[:MAX_ROWS]:
        by_score[each.of].append(each)
    return [
        [_panel(evidence, each) for each in by_score.values()],
        cut_short(len(found), MAX_ROWS, "quantiles"),
    ]


def _panel(evidence: Evidence, found: list[Estimate]) -> Content:
    axis, rows = (
        plots.axis_around([0, *(end for f in found for end in figures.ends(f))], percent=False, steps=4),
        [],
    )
    for each in found:
        share = f"{100 * float(each.arguments['q']):.10g}"
        name = [
            f"{label(each.pack_id)}, " * (len(evidence.packs) > 1),
            f"p{share} ",
            tag("span.soft", f"{share}% are at most"),
        ]
        rows.append(figures.row(name, each, plots.strip(axis, figures.ends(each))))
    load = "it varies with how busy the system was during the run" * found[0].depends_on_load
    return folded(
        [label(found[0].of), " ", tag("small", load)],
        figures.listed("Quantile", rows, axis),
        is_open=len(rows) <= figures.OPEN_ROWS,
    )
