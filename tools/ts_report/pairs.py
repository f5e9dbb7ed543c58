"""The differences between ranked systems: every pair, and the two leaders in detail."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from ts_figures import kinds, wording
from ts_figures.differences import Pair, verdict
from ts_format.records.estimates import Difference, Verdict
from ts_format.records.ranking import RankedPair, Ranking
from ts_report import plots
from ts_report.markup import Content, Html, cut_short, folded, label, note, table, tag
from ts_rows.packs import Pack

NUMBERS = ["Difference", "95% interval", "Items", "Rose / fell"]
VERDICTS: dict[Verdict, tuple[str, str]] = {
    "better": ("met", "better"),
    "worse": ("failed", "worse"),
    "higher": ("plain", "higher"),
    "lower": ("plain", "lower"),
    "not separated": ("ungraded", "too close to call"),
    "depends on load": ("ungraded", "depends on load"),
}
PLOTTED_PAIRS = 28
"""Those of eight systems. More get a grid."""
MAX_ROWS = 60


def every_pair(ranking: Ranking, most: int) -> Content:
    found, kind = ranking.pairs, ranking.kind
    if len(found) < 2:
        return None
    axis = _around_zero([end for each in found for end in (each.low, each.point, each.high)], kind)
    is_few = len(found) <= PLOTTED_PAIRS
    rows = [
        [
            [label(each.b, 60), tag("span.soft", f" against {label(each.a, 60)}")],
            _verdict(each.verdict, each),
            *wording.with_interval(kind, each.point, each.low, each.high, "+"),
            plots.strip(axis, (each.point, each.low, each.high), [0], tone=VERDICTS[each.verdict][0])
            if is_few
            else None,
        ]
        for each in found[:most]
    ]
    header = ["Pair", "Verdict", *NUMBERS[:2], ""]
    together = note(
        f"The intervals are widened so that all {len(found):,} hold together. A verdict is on the first of "
        "its pair."
    )
    if is_few:
        return [tag("h3", "Every pair"), table(header, rows, NUMBERS, plots.scale(axis)), together]
    return [
        tag("h3", "Every pair"),
        note(
            "A square is filled if the system of its row is clearly ahead of that of its column, and pale "
            "if they are too close to call."
        ),
        _grid(ranking),
        tag(
            "div.on-screen.compact",
            folded(
                f"All {len(found):,} pairs in figures",
                table(header, rows, NUMBERS),
                together,
                cut_short(len(found), most, "pairs", "ts-rank --json has"),
            ),
        ),
        tag(
            "p.note.on-paper",
            f"The figures of these {len(found):,} pairs are not printed. They are on the screen, and in "
            "ts-rank --json.",
        ),
    ]


def _grid(ranking: Ranking) -> Html:
    """A row's equal squares are one bar, so that the size grows with the systems and not with the pairs."""
    place = {each.name: at for at, each in enumerate(ranking.systems)}
    left, step, marks = 150, 14, []
    for name, own in groupby(ranking.pairs, lambda each: each.b):
        for tone, run in groupby(own, lambda each: VERDICTS[each.verdict][0]):
            columns = [place[each.a] for each in run]
            x, y = left + step * columns[0], step * (place[name] + 1)
            marks.append(tag(f"line.squares.{tone}", x1=x, x2=x + step * len(columns), y1=y + 7, y2=y + 7))
    for name, at in place.items():
        marks.append(
            tag("text.end", f"{label(name, 22)} {at + 1}", x=left + step * at + 10, y=step * at + 25)
        )
        marks.append(tag("text.tiny", str(at + 1), x=left + step * at + 6, y=9) if at else Html())
    size = step * len(place)
    return tag(
        "div.scrolls",
        tag(
            "svg.grid",
            marks,
            viewBox=f"0 0 {left + size} {size + 2 * step}",
            width=left + size,
            role="img",
            aria_label="Which system is clearly ahead of which",
        ),
    )


def leaders(ranking: Ranking, packs: Mapping[str, Pack]) -> Content:
    """At least as wide as in the ranking, so that the page cannot say two things of one pair."""
    first, second = (packs[each.pack_id] for each in ranking.systems[:2])
    pair, m = Pair(second, first), max(len(ranking.pairs), first.analysis.comparisons or 1)
    figures = {
        name: figure
        for name in pair.shared
        if (figure := pair.figure(name)).headline or name == ranking.metric
    }
    found = [pair.difference(name, {}, m) for name in figures if name != ranking.metric]
    own, *by_stratum = pair.differences([ranking.metric], m)

    def rows(column: str, named: Sequence[tuple[str, Difference]], is_shared: bool) -> Content:
        lines, shown = [], named[:MAX_ROWS]
        common = _around_zero([end for _, d in shown if d.kind == own.kind for end in _ends(d)], own.kind)
        for name, each in shown:
            said = verdict(each, figures[each.metric].higher_is_better)
            is_common = is_shared or each.kind == own.kind == "rate"
            axis = common if is_common else _around_zero(_ends(each), each.kind)
            plot = plots.strip(axis, _ends(each), [0], tone=VERDICTS[said][0], ruled=not is_common)
            value, interval = wording.with_interval(each.kind, *_ends(each), "+")
            moved = None if each.gained is None else f"{each.gained:,} / {each.lost:,}"
            lines.append([label(name), _verdict(said, each), value, interval, plot, _items(each), moved])
        header = [column, "Verdict", *NUMBERS[:2], "", *NUMBERS[2:]]
        scale = plots.scale(common) if is_shared or own.kind == "rate" else None
        return [
            table(header, lines, NUMBERS, scale),
            cut_short(len(named), MAX_ROWS, "differences", "ts-compare gives"),
        ]

    others = [(figures[each.metric].title, each) for each in sorted(found, key=kinds.is_derived)]
    by_stratum.sort(key=lambda each: verdict(each, True) == "not separated")
    cells = [(wording.cell(each.stratum), each) for each in by_stratum]
    return [
        tag("h3", "The two leaders: " * (len(packs) > 2), f"{label(first.id)} against {label(second.id)}"),
        rows("Measure", [(figures[own.metric].title, own)], True),
        folded(["Group by group ", _clear(by_stratum)], rows("Group", cells, True)) if cells else None,
        folded(["Other measures ", _clear(found)], rows("Measure", others, False)) if others else None,
        note(
            "“Rose / fell” counts the items on which the leader's value is higher, and lower. Among many "
            "measures and groups, one may stand out by chance."
        ),
    ]


def _clear(found: Sequence[Difference]) -> Html:
    clear = sum(verdict(each, None) in ("higher", "lower") for each in found)
    return tag("small", f"a clear difference in {clear:,} of {len(found):,}")


def _ends(found: Difference) -> plots.Figure:
    return found.point, found.low, found.high


def _around_zero(values: Sequence[float | None], kind: str) -> plots.Axis:
    return plots.axis_around([0, *values], percent=kind == "rate", steps=3)


def _verdict(verdict: Verdict, found: Difference | RankedPair) -> Html:
    tone, words = VERDICTS[verdict]
    is_open = verdict == "not separated" and None in (found.low, found.high)
    return tag(f"span.verdict.{tone}", "no verdict" if is_open else words)


def _items(found: Difference) -> Content:
    counts = (found.only_a + found.only_b, "unpaired"), (found.missing, "missing")
    return [f"{found.n:,}", [tag("small", f"{number:,} {what}") for number, what in counts if number]]
