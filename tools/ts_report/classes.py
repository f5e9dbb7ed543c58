"""Which classes a system mixes up: the confusion table, and each class's own figures."""

from ts_figures import wording
from ts_format.records.estimates import Confusion, Estimate
from ts_report.evidence import Evidence
from ts_report.markup import Content, Html, cut_short, folded, label, note, table, tag

OWN_FIGURES = {"recall": "Found (recall)", "precision": "Right when said (precision)", "f1": "F1"}
OTHER, MISSING = "(no class)", "(missing)"
MAX_IN_A_GRID = 20
MAX_MIX_UPS = 20
MAX_CLASSES_IN_ALL = 1000
MAX_PANELS = 12
SHADES = 5


def section(evidence: Evidence) -> Content:
    found = evidence.estimates.confusion[:MAX_PANELS]
    own = {
        (each.pack_id, each.of, each.figure, each.arguments["class"]): each
        for each in evidence.estimates.estimates
        if each.figure in OWN_FIGURES and not each.stratum
    }
    panels: list[Content] = []
    for each in found:
        shown = each.classes[: MAX_CLASSES_IN_ALL // len(found)]
        rows = [
            [
                label(c.target),
                *(
                    _with_interval(own.get((each.pack_id, each.label, name, c.target)))
                    for name in OWN_FIGURES
                ),
            ]
            for c in shown
        ]
        panels.append(
            folded(
                [label(each.pack_id), " ", tag("small", f"{each.label}, {len(each.classes):,} classes")],
                _grid(each) if len(each.classes) <= MAX_IN_A_GRID else _mix_ups(each),
                note(f"{wording.count(each.lost, 'row')} lost the true class too.") if each.lost else None,
                table(["Class", *OWN_FIGURES.values()], rows, OWN_FIGURES.values()),
                cut_short(len(each.classes), len(shown), "classes"),
                is_open=not panels,
            )
        )
    return [panels, cut_short(len(evidence.estimates.confusion), MAX_PANELS, "tables")]


def _with_interval(figure: Estimate | None) -> Content:
    if not figure:
        return None
    value, interval = wording.with_interval(figure.kind, figure.point, figure.low, figure.high)
    return [value, " ", tag("span.soft", f"({interval})")]


def _grid(found: Confusion) -> Content:
    names = [each.target for each in found.classes]
    extra = [
        (name, counts)
        for name, counts in (
            (OTHER, [c.other for c in found.classes]),
            (MISSING, [c.missing for c in found.classes]),
        )
        if any(counts)
    ]
    lines = []
    for at, each in enumerate(found.classes):
        counts = [*(each.answers.get(name, 0) for name in names), *(column[at] for _, column in extra)]
        cells = (_cell(count, sum(counts), column == at) for column, count in enumerate(counts))
        lines.append(tag("tr", tag("th", label(each.target, 30), scope="row"), cells))
    head = (
        tag("th", tag("span", label(name, 30)), scope="col")
        for name in [*names, *(name for name, _ in extra)]
    )
    return [
        note(
            "Each row is a true class, and each column what was answered. Green is right; the darker, the "
            "larger the share of the row."
        ),
        tag(
            "div.scrolls",
            tag("table.confusion", tag("thead", tag("tr", tag("td"), head)), tag("tbody", lines)),
        ),
    ]


def _cell(count: int, total: int, is_right: bool) -> Html:
    if not count:
        return tag("td.soft", "·")
    shade = min(SHADES * count // total, SHADES - 1)
    return tag(f"td.{'met' if is_right else 'failed'}.shade{shade}", f"{count:,}")


def _mix_ups(found: Confusion) -> Content:
    wrong = [
        (count, each.target, answer)
        for each in found.classes
        for answer, count in [*each.answers.items(), (OTHER, each.other), (MISSING, each.missing)]
        if count and answer != each.target
    ]
    wrong.sort(key=lambda each: -each[0])
    rows = ([label(target), label(answer), f"{count:,}"] for count, target, answer in wrong[:MAX_MIX_UPS])
    return (
        [
            table(["True class", "Taken for", "Rows"], rows, {"Rows"}),
            cut_short(len(wrong), MAX_MIX_UPS, "mix-ups, the commonest,"),
        ]
        if wrong
        else None
    )
