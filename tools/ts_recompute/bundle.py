"""Reading a bundle's documents, by the conventions of format.md."""

from __future__ import annotations

import hashlib
import json
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from typing import IO, NoReturn, TypeVar

from .files import Files
from .findings import Findings, Json, reading, require
from .records import Pin, load

LOCK, PLAN_HASH, CARD, AUDIT = "plan.lock.json", "PLAN.sha256", "score_card.json", "audit.json"
ITEMS, NOT_DUE, SUMMARIES, SOURCES = "items.jsonl", "not-due.jsonl", "summaries.jsonl", "sources.json"
LEDGER, ENVIRONMENT, MANIFEST = "ledger/RUNLOG.jsonl", "environment.json", "MANIFEST.json"
ESTIMATES, SCORECARD, LOOKS, LABELS = "estimates.json", "scorecard.json", "looks.json", "labels.json"

PARSED_FILES = {LOCK, PLAN_HASH, CARD, AUDIT, ITEMS, SUMMARIES, SOURCES, ENVIRONMENT, MANIFEST, ESTIMATES}
PARSED_FILES |= {SCORECARD, "RUNLOG.jsonl", "attempt.json", "started.json", "gate.jsonl"}
PARSED_FILES |= {NOT_DUE, LOOKS, LABELS, "expected.jsonl", "result.json"}
"""Any file of another name is at most hashed."""

MAX_DOCUMENT_BYTES = 1 << 30
Record = TypeVar("Record")


class Bundle:
    def __init__(self, files: Files, findings: Findings) -> None:
        self.files, self.findings = files, findings
        self.names = {*files.names(), *filter(files.exists, [MANIFEST])}
        self.hashed: dict[str, str] = {}
        self.versions: dict[str, int] = {}
        """The format version of each document that has been read."""

    def open(self, name: str) -> IO[bytes]:
        require(name in self.names, name, "is missing")
        return self.files.open(name)

    def content(self, name: str) -> bytes:
        with reading(name), self.open(name) as file:
            require(self.files.size(name) <= MAX_DOCUMENT_BYTES, name, "is larger than 1 GiB")
            return file.read()

    def json(self, name: str) -> Json:
        with reading(name):
            return parse(self.content(name))

    def record(self, name: str, kind: type[Record]) -> Record:
        with reading(name):
            return load(kind, self.json(name))

    def lines(self, name: str) -> list[Json]:
        with reading(name):
            return [parse(line) for line in self.content(name).splitlines()]

    def sha256(self, name: str) -> str:
        if name not in self.hashed:
            require(name in self.names, name, "is missing")
            with reading(name):
                self.hashed[name] = self.files.sha256(name)
        return self.hashed[name]

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        """Of those that exist."""
        return {name: self.sha256(name) for name in names if name in self.names}

    @cached_property
    def sorted_names(self) -> list[str]:
        return sorted(self.names)

    def pin(self, name: str) -> Pin:
        if name in self.names:
            return Pin("file", self.sha256(name), self.files.size(name))
        first, end = (bisect_left(self.sorted_names, name + after) for after in "/0")  # "0" follows "/"
        return self.folder_pin(self.sorted_names[first:end], name + "/")

    def bundle_hash(self) -> str:
        """Of the files that are really there, whatever the manifest says."""
        return self.folder_pin(self.names - {MANIFEST}, "").sha256

    def folder_pin(self, names: Iterable[str], prefix: str) -> Pin:
        listed: list[Json] = [
            {"path": name.removeprefix(prefix), "sha256": self.sha256(name), "size": self.files.size(name)}
            for name in sorted(names, key=lambda name: name.split("/"))
        ]
        canonical = json.dumps(listed, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return Pin("folder", hashlib.sha256(canonical.encode()).hexdigest(), sum(f["size"] for f in listed))


def in_seeded_order(order: str, names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: hashlib.sha256(f"{order}:{name}".encode()).digest())


def parse(text: bytes) -> Json:
    return json.loads(text.decode("utf-8-sig"), object_pairs_hook=no_repeats, parse_constant=not_json)


def not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


def no_repeats(pairs: list[tuple[str, Json]]) -> Json:
    """Readers disagree on which of two equal keys counts, so a forger could show each its own number."""
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a JSON key is repeated")
    return members
