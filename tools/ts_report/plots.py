"""Inline SVG. Widths are percentages, so a plot fits any page while its text keeps its size."""

import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from ts_figures.wording import exactly
from ts_report.markup import Content, Html, join, label, tag

Figure = tuple[float | None, float | None, float | None]
"""A point and its limits."""
MARGIN = 6
"""Percent of the width on each side, for the end labels."""


class Axis(NamedTuple):
    """Round ticks around some values. Rates are labelled in percent, and scores in their own unit."""

    ticks: list[float]
    percent: bool

    def share(self, value: float) -> float:
        return min(max((value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 0), 1)

    def x(self, value: float) -> str:
        return f"{MARGIN + (100 - 2 * MARGIN) * self.share(value):.1f}%"


def axis_around(values: Iterable[float | None], *, percent: bool, steps: int = 5) -> Axis:
    finite = [value for value in values if value is not None and abs(value) < 1e300] or [0.0]
    low, high = min(finite), max(finite)
    span = max(high - low, abs(high) * 1e-4) if high > low + 1e-300 else abs(high) or 1.0
    power = 10.0 ** math.floor(math.log10(span / steps))
    step = next(power * factor for factor in (1, 2, 5, 10) if span <= steps * power * factor * (1 + 1e-9))
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    return Axis([index * step for index in range(first, last + 1)], percent)


def ruler(axis: Axis, y: int) -> list[Html]:
    return [tag("text", exactly(tick, percent=axis.percent), x=axis.x(tick), y=y) for tick in axis.ticks]


def upright(kind: str, x: str, top: int, bottom: int) -> Html:
    return tag(f"line.{kind}", x1=x, x2=x, y1=top, y2=bottom)


def interval(axis: Axis, figure: Figure, y: int) -> list[Html]:
    """An interval that lacks a limit runs dashed to the edge; one that lacks both is not drawn."""
    point, low, high = figure
    marks = []
    if low is not None or high is not None:
        left, right = "0%" if low is None else axis.x(low), "100%" if high is None else axis.x(high)
        marks.append(tag("line.span" + ".open" * (None in (low, high)), x1=left, x2=right, y1=y, y2=y))
    if point is not None:
        marks.append(tag("circle.point", cx=axis.x(point), cy=y, r=4.5))
    return marks


def scale(axis: Axis) -> Html:
    """The labels for a column of strips that share an axis."""
    return tag("svg", ruler(axis, 12), height=14, aria_hidden="true")


def strip(
    axis: Axis, figure: Figure, marks: Iterable[float | None] = (), *, tone: str = "", ruled: bool = False
) -> Html:
    """One row of a table, whose other cells have the numbers. `marks` are drawn as dashed lines."""
    return tag(
        f"svg.{tone}" if tone else "svg",
        _grid(tuple(map(axis.x, axis.ticks))),
        [upright("threshold", axis.x(mark), 0, 22) for mark in marks if mark is not None],
        interval(axis, figure, 11),
        ruler(axis, 33) if ruled else None,
        height=35 if ruled else 22,
        aria_hidden="true",
    )


@cache
def _grid(places: tuple[str, ...]) -> Html:
    return join(upright("grid", x, 0, 22) for x in places)


def against_thresholds(figure: Figure, thresholds: Sequence[tuple[str, float]], axis: Axis) -> Html:
    # Labels take turns on up to three lines, so that close thresholds stay readable on a phone.
    marks: list[Content] = []
    ends, placed = [-math.inf] * 3, []
    for name, value in sorted(thresholds, key=lambda threshold: threshold[1]):
        name, x = label(name, 24), float(axis.x(value)[:-1])
        half = 1.2 * len(name)
        centre = min(max(x, half), 100 - half)
        line = next((at for at, end in enumerate(ends) if end < centre - half), ends.index(min(ends)))
        ends[line] = centre + half
        placed.append((name, value, centre, line))
    top = 15 * (1 + max((line for *_, line in placed), default=-1)) + 6
    marks += [upright("grid", axis.x(tick), top, top + 28) for tick in axis.ticks]
    marks += [
        upright("threshold", axis.x(value), top - 5 - 15 * line, top + 28) for _, value, _, line in placed
    ]
    marks += [tag("text.level", name, x=f"{x:.1f}%", y=top - 9 - 15 * line) for name, _, x, line in placed]
    return tag(
        "svg.large",
        marks,
        interval(axis, figure, top + 14),
        ruler(axis, top + 42),
        height=top + 46,
        role="img",
        aria_label="The interval against the thresholds",
    )
