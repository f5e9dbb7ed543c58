"""The first failing rows of each pack, with their traces."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec

from ts_figures import kinds, wording
from ts_format import layout, rowfile
from ts_format.records.row import DEFAULT_PACK, Row
from ts_report import traces
from ts_report.evidence import Evidence
from ts_report.markup import Content, Html, clipped, note, tag

MAX_ROWS = 200
MAX_LIST_BYTES = 1 << 20
MAX_TEXT = 1000
MAX_LABEL = 200
MAX_FACTS = 20


def listed(evidence: Evidence) -> Content:
    packs = [pack for pack in evidence.estimates.packs if pack.rows]
    if not packs:
        return None
    quota = max(MAX_ROWS // len(packs), 1)
    found, size = [], 0
    failures = list(islice(_first_failures(evidence, quota), MAX_ROWS))
    texts = traces.of(evidence.run, [row for row, _ in failures])
    for (row, faults), trace in zip(failures, texts, strict=True):
        found.append(_entry(evidence, row, faults, trace))
        size += len(found[-1].encode(errors="replace"))
        if size > MAX_LIST_BYTES:
            break
    undirected = _undirected(evidence)
    if not found:
        nothing = (
            "an error or a missing value" if undirected else "a failed outcome, an error or a missing value"
        )
        return [tag("p", f"No row has {nothing}."), undirected]
    scope = f"Rows with a failed outcome, an error or a missing value, up to {quota} of each evaluation."
    return [
        note(f"{scope} {layout.ITEMS} has them all."),
        undirected,
        tag(
            "p.filter",
            tag("input", id="filter", type="search", placeholder="Filter by any text", aria_label="Filter"),
            tag("output", wording.count(len(found), "row"), id="shown"),
        ),
        tag("div", found, id="failures"),
        tag("p.note.on-paper", "No more than 20 are printed."),
    ]


def _undirected(evidence: Evidence) -> Content:
    """True is good for `correct` and bad for `toxic`, and only a declaration can say which."""
    directions = {pack.pack_id: evidence.directions(pack.pack_id) for pack in evidence.estimates.packs}
    outcomes = (
        each for each in evidence.estimates.estimates if each.figure == "outcome" and not each.stratum
    )
    if not (names := sorted({each.of for each in outcomes if each.of not in directions[each.pack_id]})):
        return None
    return note(
        f"Nothing says whether true or false is the failure for {clipped(', '.join(names), MAX_TEXT)}, "
        "so no row is listed for that. Declare higher_is_better in the pack's manifest, or give ts-import "
        "--higher-is-better or --lower-is-better."
    )


def _first_failures(evidence: Evidence, quota: int) -> Iterator[tuple[Row, list[str]]]:
    directions = {pack.pack_id: evidence.directions(pack.pack_id) for pack in evidence.estimates.packs}
    wanted = dict.fromkeys(_packs_with_failures(evidence, directions), quota)
    decode = msgspec.json.Decoder(Row).decode
    with evidence.run.open(layout.ITEMS) as file:
        for _, lines in rowfile.batches(file, layout.ITEMS):
            if not wanted:
                return
            if not _may_hold(b"".join(lines), wanted):
                continue
            for row in map(decode, filter(bytes.strip, lines)):
                pack_id = row.pack_id or DEFAULT_PACK
                if pack_id in wanted and (faults := _faults(row, directions[pack_id])):
                    yield row, faults
                    wanted[pack_id] -= 1
                    if not wanted[pack_id]:
                        del wanted[pack_id]


def _packs_with_failures(evidence: Evidence, directions: dict[str, dict[str, bool]]) -> set[str]:
    """Known from the figures, which spares reading every row of a pack that has none."""
    packs = {pack.pack_id for pack in evidence.estimates.packs if pack.errors}
    for figure in evidence.estimates.estimates:
        upwards = None if kinds.is_derived(figure) else directions[figure.pack_id].get(figure.of)
        if figure.missing or (upwards is not None and figure.k not in (None, figure.rows if upwards else 0)):
            packs.add(figure.pack_id)
    return packs & directions.keys()


def _may_hold(batch: bytes, pack_ids: dict[str, int]) -> bool:
    """False only if no row here can belong to these packs. Most are ruled out without decoding a line."""
    return any(
        name == DEFAULT_PACK or not name.isascii() or not name.isidentifier() or f'"{name}"'.encode() in batch
        for name in pack_ids
    )


def _faults(row: Row, directions: dict[str, bool]) -> list[str]:
    faults = [
        f"{name} is {str(value).lower()}"
        for name, value in row.outcome.items()
        if name in directions and value is (not directions[name])
    ]
    if row.error is not None:
        return [*faults, f"error: {row.error}"]
    values = row.outcome | row.score
    faults += [f"{name} is missing" for name, value in values.items() if value is None]
    return faults if values else ["no values"]


def _entry(evidence: Evidence, row: Row, faults: list[str], trace: dict[str, str]) -> Html:
    place = [wording.cell(row.stratum)] if row.stratum else []
    if len(evidence.estimates.packs) > 1:
        place.insert(0, row.pack_id or DEFAULT_PACK)
    if any(pack.replicates > 1 for pack in evidence.estimates.packs):
        place.append(f"replicate {row.replicate or 0}")
    facts: dict[str, Any] = {**row.outcome, **row.score, "Confidence": row.confidence, "Error": row.error}
    gist = trace.get("Gist")
    summary = tag(
        "summary",
        tag("code", clipped(row.item_id, MAX_LABEL)),
        tag("span.caution", clipped(", ".join(faults), MAX_LABEL)),
        tag("small", clipped(" · ".join(place), MAX_LABEL)),
        gist and tag("span.gist", clipped(gist, MAX_LABEL)),
    )
    shown = [(k, v) for k, v in (trace | facts).items() if v is not None and k != "Gist"][:MAX_FACTS]
    lines = ([tag("dt", clipped(k, MAX_LABEL)), tag("dd", clipped(str(v), MAX_TEXT))] for k, v in shown)
    return tag("details", summary, tag("dl", lines))
