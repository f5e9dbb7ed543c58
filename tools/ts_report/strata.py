"""Where a system is weak: its figures in each group of items."""

from collections import defaultdict
from collections.abc import Sequence

from ts_figures import kinds, wording
from ts_format.records.estimates import Estimate
from ts_report import figures, plots
from ts_report.evidence import Evidence
from ts_report.markup import Content, cut_short, folded, label, note, some, tag

MAX_PANELS = 100
MAX_CELLS = 80
MAX_CELLS_IN_ALL = 1200
OPEN_PANELS = 2
OPEN_SYSTEMS = 12
HOW_TO_READ = (
    "The dashed line is the figure for all items. A group has fewer items, so its interval is wider, "
    "and some group always comes last by chance. A bar that reaches the line may be no weakness at all."
)


def section(evidence: Evidence) -> Content:
    cells, wholes, graded = defaultdict(list), [], set(evidence.graded())
    for each in evidence.estimates.estimates:
        if not each.stratum:
            wholes.append(each)
        elif not kinds.is_derived(each) or (each.pack_id, each.metric) in graded:
            cells[each.pack_id, each.metric].append(each)
    wholes = figures.in_order(evidence, (each for each in wholes if (each.pack_id, each.metric) in cells))
    if not wholes:
        return None
    # A fault that never happened is not worth a table of noughts.
    varies = {
        w.metric
        for w in wholes
        if w.higher_is_better is not False
        or w.missing
        or (w.pack_id, w.metric) in graded
        or len({_point(f) for f in cells[w.pack_id, w.metric]}) > 1
    }
    varied = [each for each in wholes if each.metric in varies]
    alike = list(dict.fromkeys(each.metric for each in wholes if each.metric not in varies))
    chosen = varied[:MAX_PANELS]
    room = min(MAX_CELLS, MAX_CELLS_IN_ALL // max(len(chosen), 1))
    shown = {(w.pack_id, w.metric): _most_telling(cells[w.pack_id, w.metric], room) for w in chosen}
    axes = {
        metric: figures.axis_for(
            [f for w in chosen if w.metric == metric for f in (w, *shown[w.pack_id, metric])]
        )
        for metric in {each.metric for each in chosen}
    }
    opened = ([key for key in shown if key in graded] or list(shown)[:1])[:OPEN_PANELS]
    by_metric = defaultdict(list)
    for whole, key in zip(chosen, shown, strict=True):
        panel = _panel(evidence, whole, shown[key], len(cells[key]), axes[whole.metric], key in opened)
        by_metric[figures.title(whole)].append(panel)
    panels = [
        folded(
            [title, " ", tag("small", wording.count(len(own), "system"))],
            tag("div.nested", own),
            is_open=not at and len(own) <= OPEN_SYSTEMS,
        )
        if len(own) > 2
        else own
        for at, (title, own) in enumerate(by_metric.items())
    ]
    return [
        note(HOW_TO_READ),
        panels,
        cut_short(len(varied), MAX_PANELS, "tables"),
        note(f"The same in every group: {some(alike, 12)}.") if alike else None,
    ]


def _point(figure: Estimate) -> str | None:
    """The means of equal values can differ in their last bits."""
    return None if figure.point is None else f"{figure.point:.11e}"


def _badness(figure: Estimate) -> tuple[bool, float]:
    """Sorts the end that a reader worries about first."""
    return figure.point is None, (-1 if figure.higher_is_better is False else 1) * (figure.point or 0)


def _most_telling(cells: list[Estimate], room: int) -> list[Estimate]:
    """Each key gets its share of the room, and cells of one key come before crossings."""
    by_keys = defaultdict(list)
    for each in sorted(cells, key=_badness):
        by_keys[tuple(each.stratum)].append(each)
    ranked = [(len(keys), at, each) for keys, own in by_keys.items() for at, each in enumerate(own)]
    return [each for *_, each in sorted(ranked, key=lambda entry: entry[:2])[:room]]


def _panel(
    evidence: Evidence, whole: Estimate, cells: list[Estimate], total: int, axis: plots.Axis, is_open: bool
) -> Content:
    by_keys = defaultdict(list)
    for each in cells:
        by_keys[" and ".join(each.stratum)].append(each)
    word = "lowest" if whole.higher_is_better is None else "weakest"
    tables, last = [], []
    for keys, own in sorted(by_keys.items(), key=lambda entry: (len(entry[1][0].stratum), entry[0])):
        weakest = _weakest(own)
        last += weakest * (len(own[0].stratum) == 1)
        rows = (
            figures.row(
                [
                    label(", ".join(each.stratum.values())),
                    tag("span.tag.unsettled", word) if each in weakest else None,
                ],
                each,
                plots.strip(
                    axis, figures.ends(each), [whole.point], tone="unsettled" if each in weakest else ""
                ),
            )
            for each in own
        )
        tables.append(figures.listed(f"By {label(keys)}", rows, axis))
    worst = min(last, key=_badness, default=None)
    said = (
        f"{word}: {label(wording.cell(worst.stratum))}, {wording.value(worst.kind, worst.point)}"
        if worst
        else None
    )
    name = f"{label(whole.pack_id)}: " * (len(evidence.packs) > 1) + figures.title(whole)
    cut = cut_short(total, len(cells), f"groups, the {word},")
    return folded([name, " ", tag("small", said)], tag("div.strata", tables), cut, is_open=is_open)


def _weakest(cells: Sequence[Estimate]) -> list[Estimate]:
    """They are in order. If all are equal, none is."""
    tied = [each for each in cells if _point(each) == _point(cells[0])]
    return [] if all(_point(each) in (None, _point(cells[0])) for each in cells) else tied
