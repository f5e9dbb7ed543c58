"""Packs of one run that answered the same items, each against the first that did."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from ts_figures import kinds, wording
from ts_format.records.estimates import Difference
from ts_report import plots
from ts_report.evidence import Evidence
from ts_report.figures import MAX_LABEL
from ts_report.markup import Content, clipped, note, table, tag

if TYPE_CHECKING:
    from ts_figures.differences import Pair
    from ts_rows.packs import Pack

MAX_PAIRS = 12
MAX_ROWS = 60
NUMBERS = ["Difference, 95% interval", "Items", "Rose / fell"]


def between_packs(evidence: Evidence) -> Content:
    order = [pack.id for pack in evidence.lock.packs] if evidence.lock else []
    with_rows = [pack.pack_id for pack in evidence.estimates.packs if pack.rows]
    if len(with_rows) < 2:
        return None
    from ts_rows import samples

    sample = samples.of_run(evidence.run, evidence.estimates.options)
    packs = [sample.pack(name) for name in order or with_rows if name in with_rows]
    pairs = list(islice(_alike(packs), MAX_PAIRS + 1))
    m = (evidence.lock and evidence.lock.analysis.comparisons) or 1
    scope = (
        "Each interval stands alone" if m == 1 else f"The intervals are widened so that {m:,} hold together"
    )
    if not pairs:
        return None
    return [
        note(f"Paired by item; rates differ in points. {scope}. Among many, some separate by chance."),
        [_panel(pair, m) for pair in pairs[:MAX_PAIRS]],
        note(f"Only the first {MAX_PAIRS} pairs are shown; ts-compare gives any.")
        if pairs[MAX_PAIRS:]
        else None,
    ]


def _alike(packs: list["Pack"]) -> Iterator["Pair"]:
    from ts_figures.differences import Pair

    baselines: list[tuple[Pack, set[str]]] = []
    for pack in packs:
        overlapping = (Pair(first, pack) for first, ids in baselines if not ids.isdisjoint(pack.columns.ids))
        if pair := next((each for each in overlapping if each.same_data is not False and each.shared), None):
            yield pair
        else:
            baselines.append((pack, set(pack.columns.ids)))


def _panel(pair: "Pair", m: int) -> Content:
    from ts_figures.differences import verdict

    a, b = pair.packs

    def rows(found: list[Difference]) -> Content:
        lines = []
        for each in found[:MAX_ROWS]:
            figure = pair.figure(each.metric)
            lines.append(_row(figure.title, each, verdict(each, figure.higher_is_better)))
        cut = (
            note(f"{MAX_ROWS} of {len(found):,} are shown; ts-compare gives all.")
            if found[MAX_ROWS:]
            else None
        )
        return [table(["Metric", f"{b.id} is", *NUMBERS, ""], lines, NUMBERS), cut]

    found = sorted(pair.differences(m=m), key=kinds.is_derived)
    by_stratum = [each for each in found if each.stratum and not kinds.is_derived(each)]
    return [
        tag("h3", f"{b.id} minus {a.id}"),
        rows([each for each in found if not each.stratum]),
        tag("details.strata", tag("summary", "By stratum"), rows(by_stratum)) if by_stratum else None,
    ]


def _row(title: str, found: Difference, verdict: str) -> list[Content]:
    figure = found.point, found.low, found.high
    reach = max((abs(value) for value in figure if value is not None), default=0) or 1
    axis = plots.axis_around([-reach, reach], percent=found.kind == "rate", steps=2)
    value, interval = wording.with_interval(found.kind, *figure, "+")
    left_out = [
        f"{n:,} {what}"
        for n, what in ((found.only_a + found.only_b, "unpaired"), (found.missing, "missing"))
        if n
    ]
    return [
        [
            clipped(title, MAX_LABEL),
            tag("small", clipped(wording.cell(found.stratum), MAX_LABEL)) if found.stratum else None,
        ],
        verdict if verdict in ("not separated", "depends on load") else tag("strong", verdict),
        [value, tag("small", interval)],
        [f"{found.n:,}", tag("small", ", ".join(left_out))],
        f"{found.gained:,} / {found.lost:,}",
        plots.strip(axis, figure, 0),
    ]
