"""Inline SVG. Widths are percentages, so a plot fits any page while its text keeps its size."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ts_format.records.estimates import Bin
from ts_report.markup import Html, tag

Figure = tuple[float | None, float | None, float | None]
"""A point and its limits."""
MARGIN = 8
"""Percent of the width on each side, for the end labels."""


class Axis(NamedTuple):
    """Round ticks around some values. Rates are labelled in percent, and scores in their own unit."""

    ticks: list[float]
    percent: bool

    def x(self, value: float) -> str:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return f"{MARGIN + (100 - 2 * MARGIN) * min(max(share, 0), 1):.1f}%"


def exactly(value: float, *, percent: bool) -> str:
    """A tick or a threshold, which is shown as it was typed and never rounded."""
    return f"{100 * value:.12g}%" if percent else f"{value:,.12g}"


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


def strip(axis: Axis, figure: Figure, mark: float | None = None, *, ruled: bool = True) -> Html:
    """One row of a table, whose other cells have the numbers."""
    grid = [upright("grid", axis.x(tick), 2, 18) for tick in axis.ticks]
    guide = None if mark is None else upright("threshold", axis.x(mark), 0, 20)
    return tag(
        "svg",
        grid,
        guide,
        interval(axis, figure, 10),
        ruler(axis, 29) if ruled else None,
        height=31 if ruled else 20,
        aria_hidden="true",
    )


def against_thresholds(figure: Figure, thresholds: Sequence[tuple[str, float]], *, percent: bool) -> Html:
    axis = axis_around([*figure, *(value for _, value in thresholds)], percent=percent)
    # Labels take turns on three lines, so that close thresholds stay readable.
    lines = min(len(thresholds), 3)
    top = 15 * lines + 4
    marks = [upright("grid", axis.x(tick), top, top + 32) for tick in axis.ticks]
    for index, (level, value) in enumerate(sorted(thresholds, key=lambda threshold: threshold[1])):
        y = 12 + 15 * (index % lines)
        marks += [
            upright("threshold", axis.x(value), y + 3, top + 32),
            tag("text.level", level, x=axis.x(value), y=y),
        ]
    return tag(
        "svg",
        marks,
        interval(axis, figure, top + 16),
        ruler(axis, top + 46),
        height=top + 50,
        role="img",
        aria_label="The interval against the thresholds",
    )


def reliability(bins: Sequence[Bin]) -> Html:
    """Accuracy against stated confidence. A dot's area shows its share of the rows."""

    def x(share: float) -> float:
        return round(52 + 230 * share, 1)

    def y(share: float) -> float:
        return round(245 - 230 * share, 1)

    marks = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        marks += [
            tag("line.grid", x1=x(0), x2=x(1), y1=y(share), y2=y(share)),
            tag("line.grid", x1=x(share), x2=x(share), y1=y(0), y2=y(1)),
            tag("text", f"{share:.0%}", x=x(share), y=262),
            tag("text", f"{share:.0%}", x=33, y=y(share) + 4),
        ]
    most = max(found.n for found in bins)
    dots = [
        tag(
            "circle.point",
            cx=x(b.mean_confidence),
            cy=y(b.accuracy),
            r=round(2.5 + 7 * math.sqrt(b.n / most), 1),
        )
        for b in bins
    ]
    return tag(
        "svg.square",
        marks,
        tag("line.threshold", x1=x(0), y1=y(0), x2=x(1), y2=y(1)),
        dots,
        tag("text", "Stated confidence", x=x(0.5), y=280),
        tag("text", "Share right", transform=f"translate(11 {y(0.5)}) rotate(-90)"),
        viewBox="0 0 300 286",
        role="img",
        aria_label="Reliability diagram",
    )
