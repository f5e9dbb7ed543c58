"""The one reader of a run: a folder, or a sealed bundle in a .zip or a .tar.gz.

A sealed bundle is verified as it is opened. A document is checked, with all that it was made from, when it
is first asked for. Hashes and documents are remembered, so open the run again after writing to it.
"""

from __future__ import annotations

import hashlib
import io
import os
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypeVar

import msgspec

from ts_core import files
from ts_core.problems import Problem, Refusal, refuse_any
from ts_format import documents, layout, rundir, trees
from ts_format.records.bundle import BundleManifest
from ts_format.records.lock import Lock, LockedPack, Pin
from ts_format.records.run import Environment
from ts_format.records.sources import Sources
from ts_verify import ts_verify

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

    from ts_format.records.card import Card
    from ts_format.records.estimates import Estimates
    from ts_format.records.labels import Labels
    from ts_format.records.looks import Looks
    from ts_format.records.row import Expected
    from ts_format.records.scorecard import Scorecard

T = TypeVar("T", bound=msgspec.Struct)
Line = TypeVar("Line")
DOCUMENTS = {layout.LOCK, layout.CARD, layout.ENVIRONMENT, layout.SOURCES, layout.ESTIMATES, layout.SCORECARD}
"""Kept as they are hashed, so that the very same bytes are decoded."""
RESTORE = "restore it, since it is evidence"


def is_run(path: Path | str) -> bool:
    """For a tool that also takes a file of rows."""
    return os.path.isdir(path) or rundir.is_archive(path)


def open_run(path: Path | str) -> Run:
    path = Path(path)
    if not is_run(path):
        cause = "is not a run directory, a .zip or a .tar.gz" if path.exists() else "does not exist"
        raise Refusal(Problem("not_a_run", cause, str(path)))
    if not rundir.is_sealed(path):
        return Run(path)
    from ts_format.seekable_gzip import SeekableGzip

    verdict = ts_verify.verify(str(path), opener=lambda name: ts_verify.open_bundle(name, SeekableGzip))
    refuse_any(
        Problem("not_verified", f"does not verify: {line}", str(path))
        for line in ts_verify.summarise(verdict.failures)
    )
    return Run(path, verdict.files, verdict.bundle)


class Run:
    """Files go by their names relative to the run. A document that is not there is None."""

    def __init__(
        self,
        path: Path,
        hashed: ts_verify.Hashed | None = None,
        bundle: ts_verify.Folder | ts_verify.Archive | None = None,
    ) -> None:
        """Use `open_run`, unless you have just hashed the files. `bundle` must have been verified."""
        self.path = path
        self.bundle = bundle
        self.sealed = bundle is not None
        self._folder = os.path.join(path, "")
        self._hashed = dict(hashed or {})
        self._documents: dict[str, bytes] = {}

    # Files

    def after_fork(self) -> None:
        """A zip's position would be shared. A tar.gz is in memory by now."""
        if isinstance(self.bundle, ts_verify.Zip):
            self.bundle.file = self.path.open("rb")

    def place(self, name: str) -> str:
        """How a message names the file."""
        return str(self.path / name)

    def exists(self, name: str) -> bool:
        """Whether this is a file of the run. Names come from documents, so one may try to lead outside."""
        if self.sealed:
            return name in self._hashed or name == layout.MANIFEST
        return ts_verify.is_clean_path(name) and os.path.isfile(self._folder + name)

    def leads_outside(self, name: str) -> bool:
        """For a name that a row gives. Only a seal shows that no symlink is on its way."""
        return not (self.sealed or (self.path / name).resolve().is_relative_to(self.path.resolve()))

    def names(self, folder: str = "") -> list[str]:
        """The files at any depth under a folder, in order, without the top MANIFEST.json."""
        prefix = f"{folder}/" if folder else ""
        if self.sealed:
            return list(self._sealed_under.get(folder, ()))
        found = trees.listing(self.path / folder, everything=True) if (self.path / folder).is_dir() else ()
        return sorted((prefix + name for name in found), key=ts_verify.path_order)

    def open(self, name: str) -> BinaryIO:
        """A stream that cannot seek. Reading it to the end spares `sha256` from reading the file again."""
        return stream_of(self.blocks(name))

    def blocks(self, name: str, block_size: int = ts_verify.BLOCK) -> Iterator[bytes]:
        if not self.exists(name):
            raise Refusal(Problem("missing", "is missing", self.place(name)))
        return (self._stored if name in self._hashed else self._hashing)(name, block_size)

    def read(self, name: str) -> bytes:
        if name in self._documents:
            return self._documents[name]
        # In one piece where that is possible: joining blocks would double the time for large estimates.
        data = b"".join(self.blocks(name, block_size=-1))
        if name in DOCUMENTS:
            self._documents[name] = data
        return data

    def read_at_most(self, name: str, limit: int) -> bytes | None:
        """None if the file is longer than that."""
        blocks = []
        for block in self.blocks(name):
            if (limit := limit - len(block)) < 0:
                return None
            blocks.append(block)
        return b"".join(blocks)

    def sha256(self, name: str) -> str:
        """Of the bytes as they are stored, whatever upgrade the document needs."""
        return self._size_and_hash(name)[1]

    def size(self, name: str) -> int:
        return self._size_and_hash(name)[0]

    def hashes(self, names: Iterable[str]) -> dict[str, str]:
        """The `inputs` of a derived file: the hash of each named file that exists."""
        return {name: self.sha256(name) for name in names if self.exists(name)}

    def document(self, name: str, record: type[T]) -> T | None:
        """Decoded and upgraded, but not checked against any other file."""
        return documents.decode(self.read(name), record, self.place(name)) if self.exists(name) else None

    def lines(self, name: str, record: type[Line]) -> Iterator[Line]:
        """The records of a JSON Lines file that one of the tools wrote; none if it is not there."""
        if self.exists(name):
            with self.open(name) as file:
                yield from files.decode_lines(file, record, self.place(name))

    def attestation_names(self) -> list[str]:
        """Those of a sealed bundle and of its plan, wherever they lie."""
        return ts_verify.attestation_names(self.bundle, self._hashed) if self.bundle else []

    def attestation(self, name: str) -> ts_verify.Attestation | None:
        """One that is among the run's files."""
        is_there = self.exists(name) and self.size(name) <= ts_verify.MAX_ATTESTATION_BYTES
        return ts_verify.Attestation(name, self.read(name), None) if is_there else None

    # Documents

    @cached_property
    def seal(self) -> BundleManifest | None:
        if not self.sealed:
            return None
        data = self.read(layout.MANIFEST).removeprefix(BOM_UTF8)
        return documents.decode(data, BundleManifest, self.place(layout.MANIFEST))

    @cached_property
    def lock(self) -> Lock | None:
        """Checked against PLAN.sha256. `check_pins` checks what it pins."""
        if not self.exists(layout.LOCK) and not self.exists(layout.PLAN_HASH):
            return None
        data, place = self.read(layout.LOCK), self.place(layout.LOCK)
        if self.read(layout.PLAN_HASH) != rundir.plan_hash_line(self.sha256(layout.LOCK)):
            message = f"has changed since it was frozen: it does not match {layout.PLAN_HASH}"
            raise Refusal(Problem("lock_changed", message, place))
        if documents.has_key(data, "lock_format"):
            message = (
                f"was frozen by another tool; freeze the plan with ts-freeze, or name {layout.ITEMS} itself"
            )
            raise Refusal(Problem("foreign_lock", message, place))
        return documents.decode(data, Lock, place)

    @property
    def plan_sha256(self) -> str | None:
        return self.sha256(layout.LOCK) if self.lock else None

    def locked(self, pack_id: str | None) -> LockedPack | None:
        return next((pack for pack in self.lock.packs if pack.id == pack_id), None) if self.lock else None

    @cached_property
    def environment(self) -> Environment | None:
        """None without a lock. Refuses a frozen run that is unfinished, or has changed since its merge."""
        if not self.lock:
            return None
        self.check_pins(self.lock)
        environment = self.document(layout.ENVIRONMENT, Environment)
        if not environment or not self.exists(layout.ITEMS):
            message = "the run is not finished; ts-run does what is left"
            raise Refusal(Problem("unfinished", message, str(self.path)))
        for attempt in self._two_below(layout.RUNS):
            if (
                attempt.rpartition("/")[2].isdigit()
                and f"{attempt}/{layout.ATTEMPT}" not in environment.inputs
            ):
                message = "this attempt is not merged yet; run ts-run"
                raise Refusal(Problem("unfinished", message, self.place(attempt)))
        self.check_fresh(layout.ENVIRONMENT, environment.inputs, RESTORE)
        return environment

    @cached_property
    def looks(self) -> Looks | None:
        """There exactly if the plan has `stop_early`."""
        if not self.lock or not self.lock.stop_early:
            return None
        from ts_format.records.looks import Looks

        looks = self.document(layout.LOOKS, Looks) if self._is_merged(layout.LOOKS) else None
        if not looks or not looks.looks:
            raise Refusal(Problem("missing", f"is missing; {RESTORE}", self.place(layout.LOOKS)))
        return looks

    @cached_property
    def not_due(self) -> Mapping[str, Sequence[Expected]]:
        """Each pack's items that an early stop or a sample left out."""
        from ts_format.records.row import NotDue

        found: dict[str, list[NotDue]] = {}
        for item in self.lines(layout.NOT_DUE, NotDue) if self._is_merged(layout.NOT_DUE) else ():
            found.setdefault(item.pack_id, []).append(item)
        return found

    def _is_merged(self, name: str) -> bool:
        return self.environment is not None and name in self.environment.inputs

    @cached_property
    def sources(self) -> Sources | None:
        if sources := self.document(layout.SOURCES, Sources):
            self.check_fresh(layout.SOURCES, sources.inputs | sources.texts, "run ts-import again")
        return sources

    @cached_property
    def labels(self) -> Labels | None:
        if not self.lock or not self.exists(layout.LABELS):
            return None
        from ts_format.records.labels import Labels

        labels = documents.decode(self.read(layout.LABELS), Labels, self.place(layout.LABELS))
        self.check_fresh(layout.LABELS, dict.fromkeys([layout.LOCK, layout.ITEMS], "") | labels.inputs)
        return labels

    @cached_property
    def card(self) -> Card | None:
        """The card that the lock pins, or else the one that ts-grade kept."""
        from ts_format.records.card import Card

        card = self.document(layout.CARD, Card)
        if self.lock and self.lock.score_card:
            refuse_any(self._pin_problems(layout.CARD, self.lock.score_card))
        return card

    @cached_property
    def estimates(self) -> Estimates | None:
        from ts_format.records.estimates import Estimates

        if estimates := self.document(layout.ESTIMATES, Estimates):
            remedy = "run ts-estimate again"
            if estimates.plan_sha256 != self.plan_sha256 or layout.ITEMS not in estimates.inputs:
                message = f"was not made from this run directory; {remedy}"
                raise Refusal(Problem("stale", message, self.place(layout.ESTIMATES)))
            labelled = {layout.LABELS: ""} if self.labels else {}
            self.check_fresh(layout.ESTIMATES, labelled | estimates.inputs, remedy)
            _ = self.environment, self.sources
        return estimates

    @cached_property
    def scorecard(self) -> Scorecard | None:
        from ts_format.records.scorecard import Scorecard

        if scorecard := self.document(layout.SCORECARD, Scorecard):
            _ = self.estimates, self.card
            self.check_fresh(layout.SCORECARD, scorecard.inputs, "run ts-grade again")
        return scorecard

    # Checks

    def check_fresh(self, derived: str, inputs: Mapping[str, str], remedy: str = RESTORE) -> None:
        """Refuse if a file that `derived` was made from has changed."""
        actual, problems = self.hashes(inputs), []
        for name, recorded in inputs.items():
            if actual.get(name) != recorded:
                change = "has changed since" if name in actual else "is missing"
                problems.append(Problem("stale", f"is stale: {name} {change}; {remedy}", self.place(derived)))
        refuse_any(problems)

    def check_pins(self, lock: Lock) -> None:
        """Refuse if anything pinned is missing, has changed, or has been added to."""
        pins = rundir.pinned_paths(lock)
        problems = [problem for name, pin in pins.items() for problem in self._pin_problems(name, pin)]
        for added in self._two_below(layout.INPUTS):
            if added not in pins:
                problems.append(
                    Problem("pin_changed", "was added after the plan was frozen", self.place(added))
                )
        refuse_any(problems)

    def _pin_problems(self, name: str, pin: Pin) -> Iterator[Problem]:
        if self.exists(name):
            size, sha256 = self._size_and_hash(name)
            actual = Pin(kind="file", sha256=sha256, size=size)
        elif ts_verify.is_clean_path(name) and ((inside := self.names(name)) or not pin.size):
            actual = trees.folder_pin({each[len(name) + 1 :]: self._size_and_hash(each) for each in inside})
        else:
            yield Problem("pin_missing", "was pinned by the lock and is missing", self.place(name))
            return
        if actual != pin or os.path.islink(self.path / name):
            yield Problem("pin_changed", "has changed since it was frozen", self.place(name))

    def _two_below(self, folder: str) -> list[str]:
        """The files and folders that `folder/*/*` names."""
        if self.sealed:
            parts = (name.split("/", 3) for name in self.names(folder))
            return sorted({"/".join(each[:3]) for each in parts if len(each) > 2})
        return sorted(path.relative_to(self.path).as_posix() for path in self.path.glob(f"{folder}/*/*"))

    @cached_property
    def _sealed_under(self) -> dict[str, list[str]]:
        under: dict[str, list[str]] = {}
        for name in sorted(self._hashed.keys() - {layout.MANIFEST}, key=ts_verify.path_order):
            folder = name
            while folder:
                folder = folder.rpartition("/")[0]
                under.setdefault(folder, []).append(name)
        return under

    def _size_and_hash(self, name: str) -> tuple[int, str]:
        if name not in self._hashed and name in DOCUMENTS:
            self.read(name)
        elif name not in self._hashed:
            for _ in self.blocks(name):
                pass
        return self._hashed[name]

    def _hashing(self, name: str, block_size: int = ts_verify.BLOCK) -> Iterator[bytes]:
        digest, size = hashlib.sha256(), 0
        for block in self._stored(name, block_size):
            digest.update(block)
            size += len(block)
            yield block
        self._hashed[name] = size, digest.hexdigest()

    def _stored(self, name: str, block_size: int = ts_verify.BLOCK) -> Iterator[bytes]:
        if isinstance(self.bundle, ts_verify.Archive):
            try:
                yield from self.bundle.blocks(name)
            except ts_verify.Failed as failed:
                raise Refusal(Problem("io", failed.args[2], self.place(name))) from None
        else:
            with io.FileIO(self._folder + name) as file:
                while block := file.read(block_size):
                    yield block


def stream_of(blocks: Iterator[bytes]) -> BinaryIO:
    return io.BufferedReader(_Stream(blocks), ts_verify.BLOCK)


class _Stream(io.RawIOBase):
    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = filter(None, blocks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: WriteableBuffer) -> int:
        target = memoryview(buffer)
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(target), len(self._rest))
        target[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
