"""What the run cost, and whom it contacted."""

from ts_report.evidence import Evidence
from ts_report.markup import Content, cut_short, folded, label, note, table, tag

MAX_HOSTS = 200
MAX_KINDS = 8
MAX_PACKS = 500
OPEN_ROWS = 12


def section(evidence: Evidence) -> Content:
    return [_cost(evidence), _hosts(evidence)]


def _cost(evidence: Evidence) -> Content:
    if environment := evidence.run.environment:
        spent = {
            each.pack_id: each.cost | {"seconds running": each.wall_seconds} for each in environment.packs
        }
    else:
        spent = {each.pack_id: each.cost for each in evidence.estimates.packs if each.cost}
    names = sorted({name for each in spent.values() for name in each}, key=lambda name: (name != "usd", name))
    header = [label(name.replace("_", " "), 24) or "-" for name in names[:MAX_KINDS]]
    rows = [
        [label(pack_id), *(_amount(amounts.get(name)) for name in names[:MAX_KINDS])]
        for pack_id, amounts in list(spent.items())[:MAX_PACKS]
    ]
    scope = "every attempt is counted, failed ones too" if environment else "as the rows state it"
    return rows and folded(
        ["Spent ", tag("small", scope)],
        table(["Name", *header], rows, header),
        cut_short(len(names), MAX_KINDS, "kinds of cost"),
        cut_short(len(spent), MAX_PACKS, "evaluations"),
        is_open=len(rows) <= OPEN_ROWS,
    )


def _amount(amount: float | None) -> str:
    return "" if amount is None else f"{amount:,.0f}" if abs(amount) >= 1000 else f"{amount:.4g}"


def _hosts(evidence: Evidence) -> Content:
    if not (environment := evidence.run.environment):
        return None
    contacts = [(pack.pack_id, contact) for pack in environment.packs for contact in pack.contacts]
    contacts.sort(key=lambda entry: (entry[1].allowed, -entry[1].connections))
    rows = [
        [
            label(f"{contact.host}:{contact.port}"),
            pack_id,
            "allowed" if contact.allowed else tag("span.verdict.failed", "refused"),
            *(f"{number:,}" for number in (contact.connections, contact.bytes_sent, contact.bytes_received)),
        ]
        for pack_id, contact in contacts[:MAX_HOSTS]
    ]
    numbers = ["Connections", "Bytes sent", "Bytes received"]
    refused = sum(contact.connections for _, contact in contacts if not contact.allowed)
    return folded(
        ["Hosts contacted ", tag("small", f"{refused:,} refused" * bool(refused))],
        None
        if environment.contained
        else note("A pack ran uncontained, so it may have contacted others unseen."),
        table(["Host", "Name", "Gate", *numbers], rows, numbers) if rows else note("None was recorded."),
        cut_short(len(contacts), MAX_HOSTS, "hosts", "environment.json has"),
        is_open=bool(refused) or len(rows) <= OPEN_ROWS,
    )
