"""Follow a pack's output folder while the pack writes to it.

This file also runs beside the pack, in the pack's own image: standard library only, Python 3.8.
The pack may change anything at any moment, so every name is opened relative to a folder that is
already open, and no link is followed.
"""

from __future__ import annotations

import json
import os
import re
import stat
import time
import zlib
from contextlib import suppress
from typing import Iterator, NamedTuple

ROWS = "items.jsonl"
CHUNK_BYTES = 256 << 10
TAIL_BYTES = 4096
MAX_DEPTH = 32
POLL_SECONDS = 0.05
TRACE_REF = re.compile(rb'"trace_ref"\s*:\s*("[^"\\\n]*(?:\\.[^"\\\n]*)*")')
OUTPUT_PREFIX = re.compile("^/output/")
NO_LINKS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY

START, APPEND, REMOVE, REFUSE = range(4)


class Change(NamedTuple):
    """START begins the file `name` afresh with `data`, and APPEND adds `data` to it. REMOVE says that
    it is gone. REFUSE says that it cannot be taken, and `data` says why.
    """

    kind: int
    name: str
    data: bytes = b""


class _Sent(NamedTuple):
    inode: int
    size: int
    checksum: int
    tail_checksum: int


class Follower:
    """Call `changes()` every POLL_SECONDS, and `changes(last=True)` once no process of the pack is left.

    A call reads the new rows and the traces that they name. The whole folder is walked only so often
    that walking takes a fiftieth of the time, so the cost stays linear in the number of files.
    """

    def __init__(self, folder: int, moves_traces: bool = False) -> None:
        """`folder` is an open descriptor, which the caller closes.

        With `moves_traces`, a file that a row names is finished: it is handed on whole, and then deleted.
        """
        self._folder, self._moves_traces = folder, moves_traces
        self._moved: set[str] = set()
        self._sent: dict[str, _Sent] = {}
        self._large: dict[int, str] = {}
        self._unfinished_row = b""
        self._next_walk = 0.0

    def changes(self, last: bool = False) -> Iterator[Change]:
        if last or time.monotonic() >= self._next_walk:
            began = time.thread_time()
            yield from self._everything_but_rows(last)
            self._next_walk = time.monotonic() + 50 * (time.thread_time() - began)
        for change in self._file(self._folder, ROWS, ROWS, last):
            if change.kind in (START, APPEND):
                yield from self._traces_of(change)
            yield change

    def _everything_but_rows(self, last: bool) -> Iterator[Change]:
        seen: set[str] = set()
        yield from self._walk(self._folder, "", seen, last)
        for name in [name for name in self._sent if name not in seen and name != ROWS]:
            del self._sent[name]
            yield Change(REMOVE, name)

    def _walk(self, folder: int, prefix: str, seen: set[str], last: bool) -> Iterator[Change]:
        with os.scandir(folder) as listing:
            entries = [(entry.name, entry.is_dir(follow_symlinks=False)) for entry in listing]
        for base, is_folder in entries:
            name = prefix + base
            if name == ROWS:
                continue
            if not is_folder:
                seen.add(name)
                yield from self._file(folder, base, name, last)
            elif name.count("/") >= MAX_DEPTH:
                yield Change(REFUSE, name, b"is more than %d folders deep" % MAX_DEPTH)
            else:
                try:
                    inner = os.open(base, NO_LINKS | os.O_DIRECTORY, dir_fd=folder)
                    try:
                        yield from self._walk(inner, name + "/", seen, last)
                    finally:
                        os.close(inner)
                except OSError as error:
                    if last:
                        yield _unreadable(name, error)

    def _traces_of(self, rows: Change) -> Iterator[Change]:
        text = (self._unfinished_row if rows.kind == APPEND else b"") + rows.data
        whole, _, rest = text.rpartition(b"\n")
        self._unfinished_row = rest[-8 * CHUNK_BYTES :]
        for quoted in dict.fromkeys(TRACE_REF.findall(whole)):
            # A reference that leads nowhere is for the checks on rows to report.
            with suppress(OSError, ValueError):
                yield from self._trace(json.loads(quoted) if b"\\" in quoted else quoted[1:-1].decode())

    def _trace(self, reference: str) -> Iterator[Change]:
        parts = [part for part in OUTPUT_PREFIX.sub("", reference).split("/") if part != "."]
        if not 0 < len(parts) <= MAX_DEPTH or "" in parts or ".." in parts or parts == [ROWS]:
            return
        opened = [self._folder]
        try:
            for part in parts[:-1]:
                opened.append(os.open(part, NO_LINKS | os.O_DIRECTORY, dir_fd=opened[-1]))
            if not stat.S_ISDIR(os.lstat(parts[-1], dir_fd=opened[-1]).st_mode):
                name = "/".join(parts)
                yield from self._file(opened[-1], parts[-1], name, last=self._moves_traces)
                if self._moves_traces and name in self._sent:
                    os.unlink(parts[-1], dir_fd=opened[-1])
                    del self._sent[name]
                    self._moved.add(name)
        finally:
            for folder in opened[1:]:
                os.close(folder)

    def _file(self, folder: int, base: str, name: str, last: bool) -> Iterator[Change]:
        sent = self._sent.get(name)
        try:
            status = os.lstat(base, dir_fd=folder)
            if not stat.S_ISREG(status.st_mode):
                what = b"a symlink" if stat.S_ISLNK(status.st_mode) else b"not a plain file"
                yield Change(REFUSE, name, b"is %s; only plain files are taken" % what)
            elif name in self._moved:
                yield Change(REFUSE, name, b"was written after its row, which `moves_traces` forbids")
            elif last or not sent or (sent.inode, sent.size) != (status.st_ino, status.st_size):
                file = os.open(base, NO_LINKS, dir_fd=folder)
                try:
                    yield from self._read(file, name, last)
                finally:
                    os.close(file)
        except FileNotFoundError:
            if self._sent.pop(name, None):
                yield Change(REMOVE, name)
        except OSError as error:
            if last:
                yield _unreadable(name, error)

    def _read(self, file: int, name: str, last: bool) -> Iterator[Change]:
        status = os.fstat(file)
        if not stat.S_ISREG(status.st_mode):
            return
        sent = self._sent.get(name)
        if sent and sent.inode == status.st_ino and _continues(file, sent, last):
            kind = APPEND
        else:
            yield from self._old_name(name, status)
            kind, sent = START, _Sent(status.st_ino, 0, 0, 0)
        while kind == START or sent.size < status.st_size:
            # The pack may be writing the file afresh, and halves of two versions would make a bad row.
            # So each piece is read together with the end of the last, and twice.
            overlap = min(sent.size, TAIL_BYTES)
            span = (overlap + min(CHUNK_BYTES, status.st_size - sent.size), sent.size - overlap)
            piece = os.pread(file, *span)
            data = piece[overlap:]
            if not last and piece != os.pread(file, *span):
                break
            if kind == APPEND and (not data or zlib.crc32(piece[:overlap]) != sent.tail_checksum):
                break
            checksums = zlib.crc32(data, sent.checksum), zlib.crc32(piece[-TAIL_BYTES:])
            sent = self._sent[name] = _Sent(sent.inode, sent.size + len(data), *checksums)
            yield Change(kind, name, data)
            kind = APPEND
        if sent.size >= CHUNK_BYTES:
            self._large[sent.inode] = name

    def _old_name(self, name: str, status: os.stat_result) -> Iterator[Change]:
        """A large file that was renamed goes first, or its two copies could pass the limit on output."""
        old = self._large.pop(status.st_ino, name)
        if (
            old != name
            and status.st_nlink == 1
            and old in self._sent
            and self._sent[old].inode == status.st_ino
        ):
            del self._sent[old]
            yield Change(REMOVE, old)


def is_full(folder: int) -> bool:
    space = os.fstatvfs(folder)
    return space.f_bavail == 0 or space.f_favail == 0 < space.f_files


def _continues(file: int, sent: _Sent, last: bool) -> bool:
    """Whether the file still begins with what was sent. Until the last call, its end stands for all of it."""
    if not last:
        length = min(sent.size, TAIL_BYTES)
        return zlib.crc32(os.pread(file, length, sent.size - length)) == sent.tail_checksum
    checksum = 0
    for offset in range(0, sent.size, CHUNK_BYTES):
        checksum = zlib.crc32(os.pread(file, min(CHUNK_BYTES, sent.size - offset), offset), checksum)
    return checksum == sent.checksum


def _unreadable(name: str, error: OSError) -> Change:
    return Change(REFUSE, name, f"cannot be read: {error.strerror}".encode())
