"""The files that close a run: the ledger, environment.json and, last of all, items.jsonl."""

import os
import platform
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import msgspec

from ts_core import __version__, files
from ts_format import layout, reader
from ts_format.records.looks import Looks
from ts_format.records.row import NotDue, Summary
from ts_format.records.run import Attempt, AttemptEvent, Containment, Environment, PackRun, RunFinished
from ts_run.attempt import journal, stored_rows
from ts_run.attempt.checks import read_result
from ts_run.gate.contacts import add_contacts
from ts_run.merge.listing import Listing
from ts_run.merge.rows import MergedRows
from ts_run.units import FrozenRun, Histories, History, Unit


def by_pack(histories: Histories) -> Iterator[Histories]:
    return (list(units) for _, units in groupby(histories, key=lambda pair: pair[0].pack.id))


def _attempts(histories: Histories) -> list[Attempt]:
    return [attempt for _, history in histories for attempt in history.attempts]


def check_unchanged(run: FrozenRun, units: Histories) -> None:
    for attempt in _attempts(units):
        stored_rows.check_unchanged(run.path, attempt)


def _divide(run: FrozenRun, units: Histories) -> tuple[set[str] | None, Iterable[NotDue]]:
    """The ids that are due, unless the pack was given no part, and the other items."""
    if not (part := run.part(units[0][0].pack)):
        return None, ()
    due = (listing := Listing.of(run, units)).due(part)
    return due, (NotDue(pack_id=listing.pack.id, **msgspec.structs.asdict(it)) for it in listing.others(due))


@contextmanager
def pack_rows(
    run: FrozenRun, units: Histories, due: set[str] | None, *, traces: bool = True
) -> Iterator[MergedRows]:
    with tempfile.TemporaryFile(prefix=".ts-", suffix=".tmp", dir=run.path, buffering=1 << 20) as spool:
        yield MergedRows(run, units, spool, due, traces)


def units_with_gaps(run: FrozenRun, histories: Histories) -> Iterator[Unit]:
    """The units that have succeeded, and whose rows have errors or leave items out."""
    for units in by_pack([pair for pair in histories if pair[1].done and pair[0].pack.emits_items]):
        pack = units[0][0].pack
        complete = len(units) == len(pack.seeds) * pack.shards
        if run.part(pack) and not complete:
            continue  # what is due shows only once every unit has listed its items
        check_unchanged(run, units)
        with pack_rows(run, units, _divide(run, units)[0]) as rows:
            yield from rows.units_with_gaps([unit for unit, _ in units], complete)


def check_earlier_merge(run: FrozenRun) -> Environment | None:
    """Refuse if evidence has changed since a merge, so that no attempt can be dropped and made again."""
    stored = reader.Run(run.path)
    if not (environment := stored.document(layout.ENVIRONMENT, Environment)):
        return None
    # Without items.jsonl the merge was cut short, and its other files are written again.
    whole = (run.path / layout.ITEMS).exists()
    inputs = {name: it for name, it in environment.inputs.items() if whole or name.endswith(layout.ATTEMPT)}
    stored.check_fresh(layout.ENVIRONMENT, inputs)
    return environment if whole else None


def covers(environment: Environment, histories: Histories) -> bool:
    return not any(history.unfinished for _, history in histories) and all(
        stored_rows.record_name(attempt) in environment.inputs for attempt in _attempts(histories)
    )


def merge(run: FrozenRun, histories: Histories, looks: Looks | None) -> Environment:
    """Every unit is done, and the caller holds every unit's lock."""
    ledger = run.path / layout.LEDGER
    for folder in (run.path, ledger.parent, run.private):
        journal.remove_unfinished(folder)
    attempts = _attempts(histories)
    with files.writing(run.path / layout.ITEMS) as items:
        not_due: list[NotDue] = []
        packs = [_merge_pack(run, units, items, not_due) for units in by_pack(histories)]
        items.flush()
        (run.path / layout.ITEMS).unlink(missing_ok=True)
        if summaries := list(_summaries(run, histories)):
            _write_lines(run.path / layout.SUMMARIES, summaries)
        (run.path / layout.NOT_DUE).unlink(missing_ok=True)
        if not_due:
            _write_lines(run.path / layout.NOT_DUE, not_due)
        if looks:
            files.write_json(run.path / layout.LOOKS, looks)
        finished = RunFinished(
            plan_sha256=run.plan_sha256,
            units=len(histories),
            attempts=len(attempts),
            failed_attempts=sum(pack.failed_attempts for pack in packs),
            rows=sum(pack.rows for pack in packs),
            cost=_add_costs(attempts),
        )
        ledger.parent.mkdir(exist_ok=True)
        _write_lines(ledger, [*(AttemptEvent(**msgspec.structs.asdict(it)) for it in attempts), finished])
        names = [layout.LOCK, *map(stored_rows.record_name, attempts), layout.LEDGER, layout.SUMMARIES]
        names += [layout.NOT_DUE, *([layout.LOOKS] if looks else [])]
        system = os.uname()
        environment = Environment(
            touchstone_version=__version__,
            plan_sha256=run.plan_sha256,
            platform=f"{system.sysname}-{system.release}-{system.machine}",
            python=platform.python_version(),
            contained=all(attempt.containment.runtime != "uncontained" for attempt in attempts),
            packs=packs,
            inputs={**reader.Run(run.path).hashes(names), layout.ITEMS: files.sha256_file(Path(items.name))},
        )
        files.write_json(run.path / layout.ENVIRONMENT, environment)
    return environment


def _merge_pack(run: FrozenRun, units: Histories, items: BinaryIO, not_due: list[NotDue]) -> PackRun:
    pack, attempts = units[0][0].pack, _attempts(units)
    count = unreported = 0
    if pack.emits_items:
        check_unchanged(run, units)
        due, others = _divide(run, units)
        not_due += others
        with pack_rows(run, units, due) as rows:
            items.writelines(map(b"".join, rows.batches()))
            count, unreported = rows.count, rows.unreported
    containment: list[Containment] = []
    for attempt in attempts:
        if attempt.containment not in containment:
            containment.append(attempt.containment)
    checked = pack.emits_items and (pack.items or all(_lists_expected_items(history) for _, history in units))
    return PackRun(
        pack_id=pack.id,
        containment=containment,
        completeness="checked" if checked else "unchecked",
        units=len(units),
        attempts=len(attempts),
        failed_attempts=sum(attempt.ending != "succeeded" for attempt in attempts),
        rows=count,
        unreported=unreported,
        wall_seconds=round(sum(attempt.wall_seconds or 0.0 for attempt in attempts), 3),
        cost=_add_costs(attempts),
        contacts=add_contacts(contact for attempt in attempts for contact in attempt.contacts),
    )


def _lists_expected_items(history: History) -> bool:
    return any(
        attempt.ending == "succeeded" and stored_rows.output_name(attempt, layout.EXPECTED) in attempt.inputs
        for attempt in history.attempts
    )


def _summaries(run: FrozenRun, histories: Histories) -> Iterator[Summary]:
    for unit, history in histories:
        if not unit.pack.emits_items:
            attempt = next(attempt for attempt in history.attempts if attempt.ending == "succeeded")
            stored_rows.check_unchanged(run.path, attempt)
            values = read_result(run.path / stored_rows.output_name(attempt, layout.RESULT), unit)
            yield Summary(pack_id=unit.pack.id, replicate=unit.replicate, values=values)


def _add_costs(attempts: Iterable[Attempt]) -> dict[str, float]:
    total: dict[str, float] = {}
    for attempt in attempts:
        for name, amount in attempt.cost.items():
            total[name] = total.get(name, 0.0) + amount
    return total


def _write_lines(path: Path, records: Iterable[msgspec.Struct]) -> None:
    files.write(path, msgspec.json.Encoder(order="deterministic").encode_lines(records))
