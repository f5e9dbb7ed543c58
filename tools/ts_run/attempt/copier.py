"""The one way by which a pack's files and log reach the disk."""

import errno
import os
from pathlib import Path

from ts_core import files
from ts_core.secrets import Blanker
from ts_format import trees
from ts_format.records.run import Ending
from ts_run.runtimes import follow
from ts_run.runtimes.interface import MAX_OUTPUT_FILES

LOG_HEAD_BYTES = 4 << 20
LOG_TAIL_BYTES = 1 << 20


class AttemptFault(Exception):
    """A reason to end an attempt."""

    def __init__(self, ending: Ending, message: str) -> None:
        super().__init__(message)
        self.ending, self.message = ending, message


def bad_output(place: str, cause: str) -> AttemptFault:
    return AttemptFault(
        "bad_output", f"/output/{place if place.isprintable() else ascii(place)[1:-1]}: {cause}"
    )


class Copier:
    """Mirrors a pack's output folder from its changes, which it does not trust."""

    def __init__(self, folder: Path, blanker: Blanker, limit: int) -> None:
        self._folder, self._blanker, self._limit = str(folder), blanker, limit
        self._sizes: dict[str, int] = {}
        self._held: dict[str, bytes] = {}
        self._folders = {""}
        self._total = 0
        self.blanked: set[str] = set()
        """The files in which a secret was found."""

    def apply(self, change: follow.Change) -> bytes:
        """Returns the bytes that were added to the copy for good."""
        name = self._blanker.text(change.name)
        if change.kind == follow.REFUSE:
            raise bad_output(name, change.data[:200].decode(errors="replace"))
        if change.kind == follow.START or name not in self._sizes:
            _check_name(name)
        try:
            if change.kind != follow.APPEND:
                self._remove(name)
            return b"" if change.kind == follow.REMOVE else self._append(name, change.data)
        except OSError as error:
            if error.errno in (errno.ENAMETOOLONG, errno.EILSEQ, errno.EEXIST, errno.ENOTDIR, errno.EISDIR):
                raise bad_output(name, f"cannot be copied: {error.strerror}") from None
            raise

    def names(self) -> set[str]:
        return set(self._sizes)

    def holds_back(self, name: str) -> bool:
        return name in self._held

    def _remove(self, name: str) -> None:
        if name in self._sizes:
            self._total -= self._sizes.pop(name)
            self._held.pop(name, None)
            os.unlink(f"{self._folder}/{name}")

    def _append(self, name: str, data: bytes) -> bytes:
        earlier = self._held.pop(name, b"")
        clean, held = self._blanker.split(earlier + data)
        if clean + held != earlier + data:
            self.blanked.add(name)
        if self._total + len(clean) > self._limit:
            raise AttemptFault("output_full", f"/output has passed its limit of {self._limit >> 20:,} MiB")
        if name not in self._sizes:
            self._make_way_for(name)
        flags = os.O_WRONLY if name in self._sizes else os.O_WRONLY | os.O_CREAT | os.O_EXCL
        # The copy is complete at every moment, since ts-run may be killed at any.
        whole = clean + self._blanker.as_ending(held) if held else clean
        file = os.open(f"{self._folder}/{name}", flags, 0o666)
        try:
            files.write_at(file, whole, size := self._sizes.setdefault(name, 0))
            if earlier:
                os.ftruncate(file, size + len(whole))
        finally:
            os.close(file)
        self._sizes[name] += len(clean)
        self._total += len(clean)
        if held:
            self._held[name] = held
        return clean

    def _make_way_for(self, name: str) -> None:
        """A file may take the name of a folder, or a folder that of a file, before the removal is seen."""
        if len(self._sizes) + len(self._folders) > MAX_OUTPUT_FILES:
            raise AttemptFault("output_full", f"/output has passed its limit of {MAX_OUTPUT_FILES:,} files")
        if name in self._folders:
            self._remove_folder(name)
        self._create_folder(name.rpartition("/")[0])

    def _create_folder(self, name: str) -> None:
        if name not in self._folders:
            self._create_folder(name.rpartition("/")[0])
            self._remove(name)
            os.mkdir(f"{self._folder}/{name}")
            self._folders.add(name)

    def _remove_folder(self, name: str) -> None:
        for top, _, found in os.walk(f"{self._folder}/{name}", topdown=False):
            inner = top.removeprefix(f"{self._folder}/")
            for base in found:
                self._remove(f"{inner}/{base}")
            os.rmdir(top)
            self._folders.discard(inner)


def _check_name(name: str) -> None:
    """Refuse a name that leaves the folder, or that would stop the run from being sealed."""
    parts = name.split("/")
    if len(parts) > follow.MAX_DEPTH + 1 or not {"", ".", ".."}.isdisjoint(parts):
        raise bad_output(name, "is not a name inside the folder")
    if reason := trees.unsealable(name):
        raise bad_output(name, reason)
    if any(map(files.is_unfinished, parts)):
        raise bad_output(name, "has a name that is kept for unfinished files")


def check_distinct(names: set[str]) -> None:
    """Refuse names that another file system would take for one."""
    for name, other in trees.twins(names):
        raise bad_output(name, f"differs from {other} only by case or Unicode form")


class PackLog:
    """The start of a pack's log, written as it comes, and the end of a long one, added on closing."""

    def __init__(self, path: Path, blanker: Blanker) -> None:
        self._file = path.open("xb")
        self._blanker = blanker
        self._held = b""
        self._size = 0
        self._tail = bytearray()

    def write(self, data: bytes) -> None:
        clean, self._held = self._blanker.split(self._held + data)
        self._add(clean)

    def close(self) -> None:
        with self._file:
            self._add(self._blanker.as_ending(self._held))
            if (beyond := self._size - LOG_HEAD_BYTES) > len(self._tail):
                self._file.write(f"\n[ts-run: {beyond - len(self._tail):,} bytes left out]\n".encode())
            if beyond > 0:
                self._file.write(self._tail[-beyond:])

    def end(self) -> str:
        """The last lines, to show when the pack fails."""
        return "\n".join(self._tail[-4000:].decode(errors="replace").splitlines()[-20:])

    def _add(self, clean: bytes) -> None:
        room = max(0, LOG_HEAD_BYTES - self._size)
        self._size += len(clean)
        self._tail += clean
        del self._tail[:-LOG_TAIL_BYTES]
        self._file.write(clean[:room])
        self._file.flush()
