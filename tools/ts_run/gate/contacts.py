"""The gate's record, added up by host and port."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from ts_format.records.run import Contact, GateLine, Opened


def recorded_contacts(path: Path) -> list[Contact]:
    """Add up a gate.jsonl, whose last line may be torn."""
    decode = msgspec.json.Decoder(GateLine).decode
    totals: dict[tuple[str, int, bool], list[int]] = {}
    still_open = {}
    with suppress(FileNotFoundError), path.open("rb") as file, suppress(msgspec.DecodeError):
        for line in map(decode, file):
            if isinstance(line, Opened):
                total = totals.setdefault((line.host, line.port, line.allowed), [0, 0, 0])
                total[0] += 1
                if line.allowed:
                    still_open[line.connection] = total
            else:
                total = still_open.pop(line.connection)
                total[1] += line.bytes_sent
                total[2] += line.bytes_received
    return _contacts(totals)


def add_contacts(contacts: Iterable[Contact]) -> list[Contact]:
    totals: dict[tuple[str, int, bool], list[int]] = {}
    for contact in contacts:
        total = totals.setdefault((contact.host, contact.port, contact.allowed), [0, 0, 0])
        total[0] += contact.connections
        total[1] += contact.bytes_sent
        total[2] += contact.bytes_received
    return _contacts(totals)


def _contacts(totals: dict[tuple[str, int, bool], list[int]]) -> list[Contact]:
    return [
        Contact(host=host, port=port, allowed=allowed, connections=count, bytes_sent=sent, bytes_received=got)
        for (host, port, allowed), (count, sent, got) in sorted(totals.items())
    ]
