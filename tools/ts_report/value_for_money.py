"""Cost against quality."""

import math
from typing import NamedTuple

from ts_figures import ranking_wording, wording
from ts_format.records.ranking import Ranked, Ranking
from ts_report import plots
from ts_report.markup import Content, Html, folded, label, note, table, tag

ALL_NUMBERED = 10
"""Among more systems, only those that no cheaper one beats get a number."""
HEADER = ["System", "Per 1,000 items", "Value"]
LEFT, RIGHT, TOP, BOTTOM = 48, 378, 18, 240


class Dot(NamedTuple):
    system: Ranked
    cost: float
    point: float
    dollars: str
    is_beaten: bool = False


def section(ranking: Ranking) -> Content:
    dollars = ranking_wording.columns(ranking).get("$ per 1,000", [])
    dots = [
        Dot(each, 1000 * each.usd, each.point, shown)
        for each, shown in zip(ranking.systems, dollars, strict=False)
        if each.usd is not None and each.point is not None
    ]
    if len(dots) < 2:
        return None
    sign, record = -1 if ranking.higher_is_better is False else 1, -math.inf
    dots.sort(key=lambda dot: (dot.cost, -sign * dot.point))
    for at, dot in enumerate(dots):
        dots[at], record = dot._replace(is_beaten=sign * dot.point <= record), max(record, sign * dot.point)
    numbered = [dot for dot in dots if not dot.is_beaten or len(dots) <= ALL_NUMBERED]
    others = [dot for dot in dots if dot not in numbered]

    def row(dot: Dot, number: int | None = None) -> list[Content]:
        mark = tag(f"span.dot.{_tone(dot)}", str(number)) if number else None
        return [[mark, label(dot.system.name)], f"${dot.dollars}", wording.value(ranking.kind, dot.point)]

    rows = (row(dot, number) for number, dot in enumerate(numbered, 1))
    rest = tag("div.compact", table(HEADER, map(row, others), HEADER[1:]))
    return [
        tag("h3", "Cost against quality"),
        note(
            "Cheapest first. A system is green if it measured better than every cheaper one. ",
            "Those with no price are left out." * (len(dots) < len(ranking.systems)),
        ),
        tag("div.pair.compact", _scatter(ranking, numbered, others), table(HEADER, rows, HEADER[1:])),
        folded(f"The other {wording.count(len(others), 'system')}", rest) if others else None,
    ]


def _tone(dot: Dot) -> str:
    return "ungraded" if dot.is_beaten else "met"


def _scatter(ranking: Ranking, numbered: list[Dot], others: list[Dot]) -> Html:
    dots = [*others, *numbered]
    cheapest, dearest = min(dot.cost for dot in dots), max(dot.cost for dot in dots)
    if is_log := cheapest > 0 and dearest > 20 * cheapest:
        powers = range(math.floor(math.log10(cheapest)), math.ceil(math.log10(dearest)) + 1)
        across = plots.Axis(list(map(float, powers)), percent=False)
    else:
        across = plots.axis_around([0, cheapest, dearest], percent=False, steps=4)
    ends = [end for dot in dots for end in (dot.point, dot.system.low, dot.system.high)]
    up = plots.axis_around(ends, percent=ranking.kind == "rate")

    def x(value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * across.share(value), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * up.share(value), 1)

    marks: list[Content] = []
    for tick in across.ticks:
        marks.append(tag("line.grid", x1=x(tick), x2=x(tick), y1=TOP, y2=BOTTOM))
        marks.append(tag("text", f"${10**tick if is_log else tick:,.6g}", x=x(tick), y=BOTTOM + 16))
    for tick in up.ticks:
        marks.append(tag("line.grid", x1=LEFT, x2=RIGHT, y1=y(tick), y2=y(tick)))
        marks.append(tag("text.end", wording.exactly(tick, percent=up.percent), x=LEFT - 10, y=y(tick) + 4))
    for number, dot in enumerate(dots, 1 - len(others)):
        at, low, high = x(math.log10(dot.cost) if is_log else dot.cost), dot.system.low, dot.system.high
        marks.append(
            tag(
                f"g.{_tone(dot)}",
                tag("title", label(dot.system.name)),
                None
                if low is None or high is None
                else tag("line.whisker", x1=at, x2=at, y1=y(low), y2=y(high)),
                tag("circle.point", cx=at, cy=y(dot.point), r=7.5 if number > 0 else 3),
                tag("text.on-dot", str(number), x=at, y=y(dot.point) + 3) if number > 0 else None,
            )
        )
    caption = "Dollars per 1,000 items" + " (each step is ten times)" * is_log
    return tag(
        "svg.square.wide",
        marks,
        tag("text.start", label(ranking.metric, 50), x=0, y=4),
        tag("text", caption, x=(LEFT + RIGHT) / 2, y=BOTTOM + 34),
        viewBox="0 -8 400 288",
        role="img",
        aria_label="Cost against quality",
    )
