"""Each attempt's record, against the plan and against the files that the attempt left."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from ..bundle import ITEMS, LOCK, Bundle, parse
from ..findings import Json, reading, require
from ..records import EARLY_SHARES, Attempt, Contact, LockedPack
from ..rows import grouped

KNOWN_AT_THE_END = {"finished_utc", "wall_seconds", "ending", "exit_code", "message", "counted"}
KNOWN_AT_THE_END |= {"rows", "errors", "cost", "contacts", "inputs", "blanked_files"}

# For each runtime, how it can have limited memory.
IMAGE_RUNTIMES = {"docker": ["hard", "absent"], "kubernetes": ["hard", "absent"]}
FOLDER_RUNTIMES = {"sandbox": ["hard", "soft"], "uncontained": ["absent"]}


def check_attempts(bundle: Bundle, pack: LockedPack, stop_early: bool) -> Iterator[Attempt]:
    """Each attempt at each unit that the plan calls for, in order."""
    bundle.findings.uses("attempts", check_attempts)
    for replicate in range(len(pack.seeds)):
        for shard in range(pack.shards) if pack.shards > 1 else [None]:
            attempts = list(check_unit(bundle, pack, replicate, shard))
            check_retries(bundle, pack, attempts, stop_early)
            yield from attempts


def check_unit(bundle: Bundle, pack: LockedPack, replicate: int, shard: int | None) -> Iterator[Attempt]:
    unit, done = f"{pack.id}-{replicate}" + ("" if shard is None else f"-{shard}"), False
    for number in count(1):
        if (name := f"runs/{unit}/{number}/attempt.json") not in bundle.names:
            break
        stated = bundle.record(name, Attempt)
        attempt = stated._replace(
            unit=unit,
            attempt=number,
            pack_id=pack.id,
            replicate=replicate,
            shard=shard,
            seed=pack.seeds[replicate],
            plan_sha256=bundle.sha256(LOCK),
            pack_pin=pack.pin,
        )
        with reading(name):
            if stated != attempt:
                bundle.findings.compare(name, "", stated, attempt, "the plan")
            check_files(bundle, name, pack, attempt)
            check_ending(bundle, name, pack, attempt)
            check_containment(bundle, name, pack, attempt)
        done = done or attempt.succeeded
        yield attempt
    require(done, f"runs/{unit}", "is in the plan, and has no attempt that succeeded")


def check_retries(bundle: Bundle, pack: LockedPack, attempts: list[Attempt], stop_early: bool) -> None:
    check, done = bundle.findings.check, 0.0  # the largest share of its items that the unit has done
    for attempt in attempts:
        name, share = f"{attempt.folder}/attempt.json", attempt.share or 1
        check(attempt.share in ([*EARLY_SHARES, 1] if stop_early else [None]), name, "has a share of no look")
        if share <= done:
            check(
                attempt.retry_errors and pack.emits_items,
                name,
                "follows a success, and is no retry of errors",
            )
        elif stop_early:
            check(not attempt.retry_errors, name, "retries errors, and follows no success")
        done = max(done, share * attempt.succeeded)


def check_files(bundle: Bundle, name: str, pack: LockedPack, attempt: Attempt) -> None:
    at_start = {key: value for key, value in attempt._asdict().items() if key not in KNOWN_AT_THE_END}
    defaults = {key: value for key, value in Attempt._field_defaults.items() if key in at_start}
    started = defaults | bundle.json(f"{attempt.folder}/started.json")
    bundle.findings.compare(f"{attempt.folder}/started.json", "", started, at_start, "attempt.json")
    outputs = [ITEMS, "expected.jsonl"] if pack.emits_items else ["result.json"]
    hashes = bundle.hashes(f"{attempt.folder}/output/{output}" for output in outputs)
    bundle.findings.compare(name, "inputs", attempt.inputs, hashes, "the files")


def check_ending(bundle: Bundle, name: str, pack: LockedPack, attempt: Attempt) -> None:
    findings, ending = bundle.findings, attempt.ending
    if attempt.succeeded:
        sound = attempt.exit_code == 0 and attempt.counted
        findings.check(sound, name, "succeeded, so it must have exit code 0 and be counted")
    elif attempt.counted:
        resumable = pack.manifest.resumes and ending != "bad_output"
        findings.check(resumable, name, "is counted, although it failed and cannot be resumed")
    else:
        findings.not_checked.append(f"{attempt.folder}: it ended with {ending}, and its rows do not count")
    findings.check((ending, attempt.exit_code) != ("exit_code", 0), name, "failed by an exit code of 0")


def check_containment(bundle: Bundle, name: str, pack: LockedPack, attempt: Attempt) -> None:
    findings, runtime = bundle.findings, attempt.containment.runtime
    possible = (IMAGE_RUNTIMES if pack.image else FOLDER_RUNTIMES).get(runtime, [])
    memory = attempt.containment.limits["memory"]
    findings.check(memory in possible, name, f"this pack cannot have run in {runtime}, with these limits")
    for contact in attempt.contacts:
        if contact.allowed and not is_in_egress(contact, pack):
            findings.contradict(name, f"reached {contact.host}:{contact.port}, which the plan does not allow")
    if attempt.ending == "disk_full":
        findings.not_checked.append(f"{attempt.folder}: its contacts, since the gate's log may be cut short")
    else:
        findings.compare(name, "contacts", attempt.contacts, gate_contacts(bundle, attempt), "gate.jsonl")


def is_in_egress(contact: Contact, pack: LockedPack) -> bool:
    hosts = [entry.host for entry in pack.egress if entry.port == contact.port]
    # A secret in a host's name was blanked, so the name need only begin and end as an allowed one does.
    parts = contact.host.split("[secret]")
    if len(parts) > 1:
        return any(host.startswith(parts[0]) and host.endswith(parts[-1]) for host in hosts)
    return contact.host in hosts


def gate_contacts(bundle: Bundle, attempt: Attempt) -> list[Contact]:
    name = f"{attempt.folder}/gate.jsonl"
    if name not in bundle.names and not attempt.succeeded:
        return []
    contacts: list[Contact] = []
    still_open: dict[Json, Contact] = {}
    with reading(name):
        *lines, torn = bundle.content(name).split(b"\n")
        require(not torn or not attempt.succeeded, name, "ends in the middle of a line")
        for event in map(parse, lines):
            if event["event"] == "open":
                contacts.append(Contact(event["host"], event["port"], event["allowed"], 1, 0, 0))
                still_open[event["connection"]] = contacts[-1]
            else:
                host, port, allowed, *_ = still_open.pop(event["connection"])
                contacts.append(Contact(host, port, allowed, 0, event["bytes_sent"], event["bytes_received"]))
        return added_up(contacts)


def added_up(contacts: list[Contact]) -> list[Contact]:
    """By host, port and `allowed`, which are the first three fields."""
    counts = grouped([contact[:3] for contact in contacts], [contact[3:] for contact in contacts])
    return [Contact(*where, *map(sum, zip(*its))) for where, its in sorted(counts.items())]
