"""Whether a system is right as often as it says."""

import math
from collections.abc import Sequence

from ts_figures import wording
from ts_format.records.estimates import Bin, Calibration
from ts_report.evidence import Evidence
from ts_report.markup import Content, Html, cut_short, folded, note, table, tag

MAX_PANELS = 50


def section(evidence: Evidence) -> Content:
    found = [each for each in evidence.estimates.calibration if each.bins]
    return (
        [
            note(
                "On the dashed line, answers are right as often as claimed. Below it they are overconfident."
            ),
            [_panel(each, is_open=not at) for at, each in enumerate(found[:MAX_PANELS])],
            cut_short(len(found), MAX_PANELS, "diagrams"),
        ]
        if found
        else None
    )


def _panel(found: Calibration, is_open: bool) -> Content:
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
    said = (
        f"confidence in {found.metric} is off by {error} on average ({interval}), on "
        f"{wording.count(found.n, 'item')}"
    )
    return folded(
        [found.pack_id, " ", tag("small", said)],
        tag("div.pair.compact", _reliability(bins), table(header, rows, header[1:])),
        is_open=is_open,
    )


def _reliability(bins: Sequence[Bin]) -> Html:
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
