"""The whole run: every pack's attempts and merge, then the ledger and environment.json that add them up."""

from __future__ import annotations

from math import fsum
from typing import NamedTuple

from ..bundle import ENVIRONMENT, ITEMS, LEDGER, LOCK, LOOKS, NOT_DUE, SUMMARIES, Bundle
from ..findings import UNCHECKED, Json, require
from ..pack import Pack
from ..records import Attempt, Lock, LockedPack
from ..rows import Table
from ..upgrades import read_document
from .attempts import added_up, check_attempts
from .merge import Summary, check_merge, summary_of


class PackRun(NamedTuple):
    pack: Pack
    attempts: list[Attempt]
    summaries: list[Summary]
    unreported: int


def check_run(bundle: Bundle, lock: Lock, tables: dict[str, Table]) -> list[Pack]:
    findings = bundle.findings
    for pack_id in sorted(tables.keys() - {pack.id for pack in lock.packs}):
        findings.contradict(ITEMS, f"has rows of {pack_id}, which is not in the plan")
    runs = [check_pack(bundle, lock, pack, tables[pack.id]) for pack in lock.packs]
    attempts = [attempt for run in runs for attempt in run.attempts]
    summaries = [summary for run in runs for summary in run.summaries]
    if summaries or SUMMARIES in bundle.names:
        findings.compare(SUMMARIES, "its lines", bundle.lines(SUMMARIES), summaries, "runs/")
    not_due = {run.pack.id: run.pack.part.not_due for run in runs if run.pack.part.not_due.size}
    if not_due or NOT_DUE in bundle.names:
        from .parts import check_not_due

        check_not_due(bundle, not_due)
    findings.check(
        lock.stop_early or LOOKS not in bundle.names, LOOKS, "is there, though the plan has no looks"
    )
    folders = {"/".join(name.split("/", 3)[:3]) for name in bundle.names if name.startswith("runs/")}
    for folder in sorted(folders - {attempt.folder for attempt in attempts}):
        findings.contradict(folder, "is not one of the attempts that follow from the plan and the ledger")
    check_ledger(bundle, attempts, rows=sum(run.pack.table.size for run in runs))
    check_environment(bundle, attempts, runs)
    findings.checked["attempt"] = len(attempts)
    findings.not_checked.append(
        "times, versions, runtimes, logs and traces: they are the operator's own record"
    )
    return [run.pack for run in runs]


def check_pack(bundle: Bundle, lock: Lock, locked: LockedPack, table: Table) -> PackRun:
    attempts, not_checked = list(check_attempts(bundle, locked, lock.stop_early)), bundle.findings.not_checked
    succeeded = [attempt for attempt in attempts if attempt.succeeded]
    if not locked.emits_items:
        require(not table.size, ITEMS, f"has rows of {locked.id}, which reports only a summary")
        not_checked.append(f"{locked.id}: it reports only a summary, so its numbers are its own word")
        summaries = [summary_of(bundle, attempt) for attempt in succeeded]
        pack = Pack(locked.id, table, locked, summaries=[summary.values for summary in summaries])
        return PackRun(pack, attempts, summaries, 0)
    part, unreported = check_merge(bundle, lock, locked, attempts, table)
    announcing = {a.unit for a in succeeded if f"{a.folder}/output/expected.jsonl" in a.inputs}
    complete = bool(locked.items) or announcing == {attempt.unit for attempt in attempts}
    if not complete:
        not_checked.append(f"{locked.id}: that every item was reported, since none was announced")
    return PackRun(Pack(locked.id, table, locked, complete, part=part), attempts, [], unreported)


def totals(attempts: list[Attempt]) -> Json:
    costs = sorted({name for attempt in attempts for name in attempt.cost})
    return {
        "units": len({attempt.unit for attempt in attempts}),
        "attempts": len(attempts),
        "failed_attempts": sum(not attempt.succeeded for attempt in attempts),
        "cost": {name: fsum(attempt.cost.get(name, 0) for attempt in attempts) for name in costs},
    }


def check_ledger(bundle: Bundle, attempts: list[Attempt], rows: int) -> None:
    findings, lines = bundle.findings, bundle.lines(LEDGER)
    events: list[tuple[str, object]] = [("attempt", attempt) for attempt in attempts]
    events.append(("run_finished", {"plan_sha256": bundle.sha256(LOCK), "rows": rows, **totals(attempts)}))
    findings.check(len(lines) == len(events), LEDGER, f"has {len(lines)} line(s), not {len(events)}")
    for number, (line, (event, derived)) in enumerate(zip(lines, events), 1):
        findings.compare(LEDGER, f"line {number}: event", line.pop("event", None), event, "runs/")
        findings.compare(LEDGER, f"line {number}", line, derived, "runs/")


def check_environment(bundle: Bundle, attempts: list[Attempt], runs: list[PackRun]) -> None:
    records = [f"{attempt.folder}/attempt.json" for attempt in attempts]
    contained = all(attempt.containment.runtime != "uncontained" for attempt in attempts)
    derived = dict.fromkeys(["touchstone_version", "platform", "python"], UNCHECKED) | {
        "plan_sha256": bundle.sha256(LOCK),
        "contained": contained,
        "packs": list(map(pack_totals, runs)),
        "inputs": bundle.hashes([LOCK, *records, LEDGER, SUMMARIES, ITEMS, NOT_DUE, LOOKS]),
    }
    bundle.findings.compare(ENVIRONMENT, "", read_document(bundle, ENVIRONMENT), derived, "the run")
    if not contained:
        bundle.findings.not_checked.append("what the packs could reach: the run was not contained")


def pack_totals(run: PackRun) -> Json:
    used = [attempt.containment for attempt in run.attempts]
    return totals(run.attempts) | {
        "pack_id": run.pack.id,
        "rows": run.pack.table.size,
        "unreported": run.unreported,
        "completeness": run.pack.completeness,
        "containment": list({(c.runtime, c.version, *sorted(c.limits.items())): c for c in used}.values()),
        "wall_seconds": fsum(attempt.wall_seconds or 0 for attempt in run.attempts),
        "contacts": added_up([contact for attempt in run.attempts for contact in attempt.contacts]),
    }
