"""The gate's record, added up by host and port."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ts_format.records.run import Contact, GateLine, Opened


def recorded_contacts(path: Path) -> Iterator[Contact]:
    """What each line of a gate.jsonl adds. The last may be torn."""
    decode = msgspec.json.Decoder(GateLine).decode
    still_open = {}
    with suppress(FileNotFoundError), path.open("rb") as file, suppress(msgspec.DecodeError):
        for line in map(decode, file):
            if isinstance(line, Opened):
                counts = {"connections": 1, "bytes_sent": 0, "bytes_received": 0}
                yield (opened := Contact(host=line.host, port=line.port, allowed=line.allowed, **counts))
                still_open[line.connection] = opened
            else:
                sizes = {"bytes_sent": line.bytes_sent, "bytes_received": line.bytes_received}
                yield replace(still_open.pop(line.connection), connections=0, **sizes)


def add_contacts(contacts: Iterable[Contact]) -> list[Contact]:
    totals: dict[tuple[str, int, bool], list[int]] = {}
    for contact in contacts:
        total = totals.setdefault((contact.host, contact.port, contact.allowed), [0, 0, 0])
        total[0] += contact.connections
        total[1] += contact.bytes_sent
        total[2] += contact.bytes_received
    return [
        Contact(host=host, port=port, allowed=allowed, connections=count, bytes_sent=sent, bytes_received=got)
        for (host, port, allowed), (count, sent, got) in sorted(totals.items())
    ]
