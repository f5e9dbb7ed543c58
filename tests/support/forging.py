"""Editing the run in ./run as a forger would, with every hash put right."""

import json
import re
from pathlib import Path

from support.bundles import canonical, sha256_of
from support.commands import read_json, read_rows, write, write_rows

RUN = Path("run")


def edit_json(name, change):
    document = read_json(RUN / name)
    change(document)
    (RUN / name).write_bytes(canonical(document))


def edit_rows(change, *, in_runs=False):
    for path in [RUN / "items.jsonl", *(RUN.glob("runs/*/*/output/items.jsonl") if in_runs else [])]:
        write_rows(path, change(read_rows(path)))


def replace_everywhere(old, new):
    for path in RUN.rglob("*.*"):
        if path.parent.name != "attestations":
            path.write_text(re.sub(old, new, path.read_text()))


def rehash():
    def refresh(document):
        document["inputs"] = {
            name: sha256_of(RUN / name) for name in document["inputs"] if (RUN / name).exists()
        }

    for path in RUN.glob("runs/*/*/attempt.json"):
        edit_json(path.relative_to(RUN), refresh)
    if (ledger := RUN / "ledger/RUNLOG.jsonl").exists():
        events = read_rows(ledger)
        for event in events[:-1]:
            refresh(event)
        write_rows(ledger, events)
    for name in ("environment.json", "estimates.json", "scorecard.json"):
        edit_json(name, refresh)


def numbers_in(value):
    """Each number's holder and key."""
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(member, dict | list):
            yield from numbers_in(member)
        elif type(member) in (int, float) and key != "items_to_settle":
            yield value, key


def changes(path, sample=list):
    """Rewrite the file once for each of its numbers, with that one changed a little."""
    document = read_json(path)
    for holder, key in sample(list(numbers_in(document))):
        honest = holder[key]
        scale = holder["squares"] ** 1.5 if key == "cubes" else abs(honest)
        holder[key] += 1 if isinstance(honest, int) else 1e-8 * max(1, scale)
        write(path, json.dumps(document))
        yield key
        holder[key] = honest
    write(path, json.dumps(document))
