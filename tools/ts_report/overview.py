"""What was evaluated, what it cost and whom it contacted."""

from ts_figures import wording
from ts_format.records.estimates import PackRows
from ts_format.records.lock import Lock, LockedPack
from ts_report.evidence import Evidence
from ts_report.markup import Content, note, table, tag

MAX_HOSTS = 200


def evaluated(evidence: Evidence) -> Content:
    rows = [
        [pack.pack_id, *described(evidence, pack.pack_id), size(pack)] for pack in evidence.estimates.packs
    ]
    left_out = [
        name for source in (evidence.sources.sources if evidence.sources else ()) for name in source.left_out
    ]
    return [
        table(["Evaluation", "System", "Method and data", "Size"], rows),
        note(f"Access to the system: {evidence.lock.access_tier.replace('_', ' ')}.")
        if evidence.lock
        else None,
        left_out and note(f"Left out on import: {'; '.join(dict.fromkeys(left_out))}."),
    ]


def size(pack: PackRows) -> str:
    if not pack.rows:
        return "summary only"
    if not pack.even:
        return f"{wording.count(pack.items, 'item')} in {pack.rows:,} rows"
    return wording.count(pack.items, "item") + (
        f" × {pack.replicates:,} replicates" if pack.replicates > 1 else ""
    )


def described(evidence: Evidence, pack_id: str) -> tuple[Content, Content]:
    if evidence.lock and (pack := evidence.locked(pack_id)):
        return systems(evidence.lock, pack), method(pack)
    sources = [s for s in evidence.sources.sources if pack_id in s.pack_ids] if evidence.sources else []
    models = list(dict.fromkeys(model for source in sources for model in source.models))
    tools = ", ".join(dict.fromkeys(f"{source.tool} {source.tool_version or ''}" for source in sources))
    files = [tools, *(tag("small", source.name) for source in sources)] if sources else None
    return ", ".join(models) or "not recorded", files or "rows of unrecorded origin"


def systems(lock: Lock, pack: LockedPack) -> Content:
    lines = []
    for role, name in pack.systems.items():
        system = lock.systems[name]
        facts = [str(system.params[key]) for key in ("model", "base_url") if key in system.params]
        title = name if len(pack.systems) == 1 else f"{name} ({role.replace('_', ' ')})"
        lines.append(tag("div", title, tag("small", " at ".join(facts) or system.type)))
    return lines or "none"


def method(pack: LockedPack) -> Content:
    scorer = f", scorer {pack.params['scorer']}" if "scorer" in pack.params else ""
    data = ", ".join(pack.inputs) + " (private)" * pack.private if pack.inputs else pack.manifest.description
    return [f"{pack.manifest.name} {pack.manifest.version}{scorer}", tag("small", data)]


def cost(evidence: Evidence) -> Content:
    if evidence.environment:
        spent = [
            (p.pack_id, {"seconds running": p.wall_seconds} | p.cost) for p in evidence.environment.packs
        ]
    else:
        spent = [(pack.pack_id, pack.cost) for pack in evidence.estimates.packs]
    rows = [
        [pack_id, name, f"{amount:,.0f}" if abs(amount) >= 1000 else f"{amount:.4g}"]
        for pack_id, amounts in spent
        for name, amount in amounts.items()
    ]
    scope = "Every attempt is counted, failed ones too." if evidence.environment else "As the rows state it."
    return rows and [note(scope), table(["Evaluation", "Spent", "Total"], rows, right={"Total"})]


def hosts(evidence: Evidence) -> Content:
    if not (environment := evidence.environment):
        return None
    contacts = [(pack.pack_id, contact) for pack in environment.packs for contact in pack.contacts]
    contacts.sort(key=lambda entry: (not entry[1].allowed, -entry[1].connections))
    rows = [
        [
            f"{contact.host}:{contact.port}",
            pack_id,
            "allowed" if contact.allowed else tag("strong.caution", "refused"),
            *(f"{number:,}" for number in (contact.connections, contact.bytes_sent, contact.bytes_received)),
        ]
        for pack_id, contact in contacts[:MAX_HOSTS]
    ]
    numbers = ["Connections", "Bytes sent", "Bytes received"]
    return [
        None
        if environment.contained
        else note("A pack ran uncontained, so it may have contacted others unseen."),
        table(["Host", "Evaluation", "Gate", *numbers], rows, numbers)
        if rows
        else tag("p", "None was recorded."),
        note(f"The first {MAX_HOSTS} of {len(contacts):,} are shown.") if len(contacts) > MAX_HOSTS else None,
    ]
