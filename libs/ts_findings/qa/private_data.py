"""What the plan and the rows alone show of a qa pack whose data the auditor has not seen."""

from collections.abc import Mapping

import msgspec

from ts_findings.evidence import Evidence
from ts_findings.finding import Found, RowKey, Suspicion, contradiction, key_of
from ts_findings.qa import leaks, origins
from ts_format import layout
from ts_format.records.lock import LockedPack
from ts_format.records.row import NotDue, Row
from ts_qa.settings import read_settings
from ts_qa.system import UNDER_TEST
from ts_qa.templates import Template
from ts_qa.values import Mistake, as_text


def check(evidence: Evidence, pack: LockedPack, lines: Mapping[str, list[bytes]]) -> Found:
    assert evidence.run.lock
    try:
        settings = read_settings(pack.params)
    except Mistake as mistake:
        yield not_followed(pack, str(mistake), lines)
        return
    if pack.data:
        due = min(pack.data.rows, settings.max_items or pack.data.rows)
        listed = len(lines) + sum(
            each.pack_id == pack.id for each in evidence.run.lines(layout.NOT_DUE, NotDue)
        )
        if listed != max(due, pack.items or 0):
            said = f"The plan of {pack.id} calls for {due:,} items, and the run has {listed:,}."
            yield contradiction("items_dropped" if listed < due else "other_items", said, layout.ITEMS)
    # With no trace to show which were reused, all may have been.
    if settings.rescore or settings.reuse:
        yield origins.reused(pack.id, keys(lines))
    system = evidence.run.lock.systems.get(pack.systems.get(UNDER_TEST, ""))
    body = system.params.get("body") if system else None
    texts = [settings.system_prompt, settings.prompt, settings.turns, settings.follow_ups, body]
    sent = Template(as_text(texts), "prompt").columns
    options = settings.choices_column if isinstance(settings.choices_column, list) else []
    for column in sorted(leaks.target_columns(settings).difference(options)):
        if any(leaks.holds(name, column) for name in sent if name != settings.choices_column):
            yield leaks.reads_target(pack.id, column)
    rows = (msgspec.json.decode(line, type=Row) for own in lines.values() for line in own)
    evidence.retried[pack.id] = {key_of(row) for row in rows if row.outcome.get("retried")}


def not_followed(pack: LockedPack, cause: str, lines: Mapping[str, list[bytes]]) -> Suspicion:
    said = f"Your own qa cannot follow the plan of {pack.id}: {cause[:300]}. Counting its rows as missing"
    return Suspicion("not_derived", said, layout.LOCK, keys(lines))


def keys(lines: Mapping[str, list[bytes]]) -> list[RowKey]:
    return [key_of(msgspec.json.decode(line, type=Row)) for own in lines.values() for line in own]
