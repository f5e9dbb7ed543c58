"""How the run went: what was asked twice, what was left out, and what held the packs."""

from msgspec.structs import replace

from ts_figures.wording import count
from ts_findings import attempts
from ts_findings.evidence import Evidence
from ts_findings.finding import Found, note
from ts_findings.reasked import Reasked
from ts_format import layout
from ts_format.records.row import Row


def discarded_rows(evidence: Evidence) -> Found:
    """Of the packs whose traces were not read, since those say the same and more."""
    for pack in evidence.run.lock.packs if evidence.run.lock else ():
        own = evidence.attempts[pack.id]
        if pack.id in evidence.derived or all(attempt.attempt == 1 for attempt in own):
            continue
        merged, others = attempts.merged(evidence.run, own)
        reasked = Reasked(pack)
        for attempt, row in others:
            key = (pack.id, attempt.replicate, row.item_id)
            if (kept := merged.get(key[1:])) and _has_result(row):
                stamped = replace(kept.row, pack_id=pack.id, replicate=attempt.replicate)
                is_first = attempt.attempt < kept.attempt.attempt
                reasked.see(key, stamped, row, is_first=is_first, is_same_reply=False)
            elif kept:
                evidence.retried.setdefault(pack.id, set()).add(key)
        yield from reasked.findings()


def _has_result(row: Row) -> bool:
    values = [value for name, value in row.outcome.items() if name != "retried"]
    return any(value is not None for value in [*values, *row.score.values()])


def retries(evidence: Evidence) -> Found:
    """A try that got no reply re-rolls nothing, unless the system fails when it would be wrong."""
    for pack in evidence.run.estimates.packs if evidence.run.estimates else ():
        if rows := evidence.retried.get(pack.pack_id):
            said = (
                f"{len(rows):,} of the {count(pack.rows, 'row')} of {pack.pack_id} had a try that got no "
                "reply. If the system tends to fail when it would be wrong, asking again flatters it."
            )
            yield note("retries", said)
        if pack.errors:
            said = (
                f"{pack.errors:,} of the {count(pack.rows, 'row')} of {pack.pack_id} ended in an error. "
                "Values leave those out, and intervals and grades allow for the worst."
            )
            yield note("missing_values", said, layout.ITEMS)


def samples(evidence: Evidence) -> Found:
    for pack in evidence.run.lock.packs if evidence.run.lock else ():
        size = pack.params.get("max_items")
        rows = evidence.data_rows.get(pack.id, pack.data.rows if pack.data else None)
        if isinstance(size, int) and (rows is None or size < rows):
            whole = f"its {rows:,} items" if rows else "its items"
            yield note("sample", f"{pack.id} asked only {size:,} of {whole} (max_items).", layout.LOCK)
    for each in evidence.run.environment.packs if evidence.run.environment else ():
        if each.completeness == "unchecked" and each.rows:
            said = f"Nothing says how many items {each.pack_id} should have, so some may have been left out."
            yield note("completeness_unchecked", said)


def containment(evidence: Evidence) -> Found:
    for pack_id, own in evidence.attempts.items():
        if any(attempt.containment.runtime == "uncontained" for attempt in own):
            said = (
                f"{pack_id} ran uncontained, so nothing shows which files it read or which hosts it reached."
            )
            yield note("uncontained", said)
        if any(attempt.as_intended for attempt in own):
            said = f"{pack_id} was told to go on even if its first results looked like a broken plan."
            yield note("as_intended", said)
        if failed := sum(attempt.ending != "succeeded" for attempt in own):
            yield note("failed_attempts", f"{pack_id} had {count(failed, 'attempt')} that did not finish.")
