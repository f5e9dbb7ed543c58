#!/usr/bin/env python3
"""usage: ts-verify [--expect HASH] [--signers FILE] [--tsa-ca FILE] [--json] RUN

Check that RUN holds exactly the files that were sealed. Exit 0 if so, 1 if not, 2 for no answer.
RUN is a folder, a .zip or a .tar.gz.

      --expect HASH   require this bundle hash, which you were given some other way
      --signers FILE  require a signature by a key in this OpenSSH allowed_signers file
      --tsa-ca FILE   require a timestamp from an authority under these PEM certificates
      --json          print the result as one JSON object

This file needs only Python 3.9, and can be copied anywhere and run alone. It uses no network and
writes nothing. --signers calls ssh-keygen, and --tsa-ca calls openssl.

example: ts-verify --signers allowed_signers run-004
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import re
import signal
import stat
import sys
import time
from collections import namedtuple
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from unicodedata import normalize

VERSION = "0.2.0"
MANIFEST = "MANIFEST.json"
LOCK = "plan.lock.json"
LOCK_ATTESTATION = "attestations/plan.lock.json"
BUNDLE_ATTESTATIONS = SIGNATURE, SIGNATURE_STAMP, STAMP = (
    ".manifest.sig",
    ".manifest.sig.tsr",
    ".manifest.tsr",
)
BUNDLE_NAMESPACE, PLAN_NAMESPACE = "evidence-bundle", "evidence-plan"
MANIFEST_KEYS = {"bundle_format", "touchstone_version", "sealed_utc", "run_ledger", "sha256", "files"}
MAX_MANIFEST_BYTES = 256 << 20
MAX_ATTESTATION_BYTES = MAX_TAR_HEADER_BYTES = 1 << 20
MAX_ENTRIES, MAX_NAME_BYTES = 1_000_000, 4096
MAX_EXPANSION, EXPANSION_ALLOWANCE = 200, 256 << 20
BLOCK, PACKED_BLOCK = 1 << 16, 1 << 15
# Should a file turn into a symlink or a FIFO after the walk, it is neither followed nor waited for.
OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
HASH = re.compile("[0-9a-f]{64}")
ESCAPING = re.compile(r"^/|^[A-Za-z]:/|(^|/)\.\.(/|$)|[\\\0]")
OCTAL = re.compile(rb" *[0-7]* *")
ARCHIVE_SUFFIX = re.compile(r"(?i)\.(zip|tar\.gz|tgz)$")
PAX_RECORD = re.compile(rb"([0-9]{1,8}) ([^=]+)=")
UTC = "%Y-%m-%dT%H:%M:%SZ"
LITTER = {
    r"(^|/)(\.DS_Store|\._.*|Icon\r|Thumbs\.db|desktop\.ini)$": "added by a file browser; delete it",
    r"^\.git(/|attributes$|ignore$)": "added for git; keep the bundle in a subfolder",
}
VALUED_OPTIONS = ("--expect", "--signers", "--tsa-ca")

Failure = namedtuple("Failure", "label path cause", defaults=[""])
Verdict = namedtuple("Verdict", "failures sha256 files attestations bundle")
Attestation = namedtuple("Attestation", "name content path")  # in an archive it has no path
Hashed = dict[str, tuple[int, str]]  # each file's size and hash


class Failed(Exception):
    """A failure after which its check cannot go on. Its arguments are those of a Failure."""


class NoAnswer(Exception):
    """A helper program could not check, which says nothing about the bundle."""


def open_bundle(
    path: str, gunzip: Callable[[str], io.BufferedIOBase] | None = None, unzip: type[Zip] | None = None
) -> Folder | Archive:
    """A caller that will read the files again can bring readers that remember."""
    if not os.path.isfile(path):
        return Folder(path)
    with open(path, "rb") as file:
        magic = file.read(2)
    if magic not in (b"PK", b"\x1f\x8b"):
        raise Failed("bad archive", os.path.basename(path), "neither a folder, a .zip nor a .tar.gz")
    return (unzip or Zip)(path) if magic == b"PK" else Tar(path, gunzip)


def verify(
    path: str,
    expect: str = "",
    signers: str = "",
    tsa_ca: str = "",
    opener: Callable[[str], Folder | Archive] = open_bundle,
) -> Verdict:
    """Every check. No failures means verified. Hash and bundle are None if the manifest is unusable."""
    try:
        bundle = opener(path)
        manifest = bundle.read(MANIFEST, MAX_MANIFEST_BYTES)
        sha256, recorded = parse_manifest(manifest)
        failures = check_files(bundle, recorded)
    except Failed as failed:
        return Verdict([Failure(*failed.args)], None, {}, [], None)
    if expect and expect != sha256:
        failures.append(Failure("unexpected bundle", MANIFEST, f"its hash is {sha256}"))
    attestations = []
    if not failures and (signers or tsa_ca):
        try:
            attestations.append(bundle_attestation(bundle, manifest, signers, tsa_ca))
            if LOCK in recorded:
                attestations.append(plan_attestation(bundle, recorded, signers, tsa_ca))
        except Failed as failed:
            failures.append(Failure(*failed.args))
    return Verdict(failures, sha256, recorded, attestations, bundle)


# The manifest


def parse_manifest(content: bytes) -> tuple[str, Hashed]:
    """The bundle hash, and each recorded path's size and hash. No listed file is opened here."""
    try:
        manifest = json.loads(content.decode("utf-8-sig"), object_pairs_hook=without_repeats)
        need(isinstance(manifest, dict), "not a JSON object")
        version = manifest.get("bundle_format")
        need(type(version) is int and version == 1, f"unknown bundle_format {version!r:.40}")
        need(manifest.keys() == MANIFEST_KEYS, f"its keys must be {', '.join(sorted(MANIFEST_KEYS))}")
        for key in ("touchstone_version", "sealed_utc", "sha256"):
            need(isinstance(manifest[key], str), f"{key} is not text")
        need(manifest["run_ledger"] in ("complete", "absent"), "run_ledger is neither complete nor absent")
        recorded = parse_entries(manifest["files"])
    except (ValueError, RecursionError) as error:
        raise Failed("malformed", MANIFEST, str(error)) from None
    canonical = json.dumps(manifest["files"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    if hashlib.sha256(canonical.encode()).hexdigest() != manifest["sha256"]:
        raise Failed("hash mismatch", MANIFEST, "its sha256 is not the hash of its file list")
    return manifest["sha256"], recorded


def parse_entries(entries: object) -> Hashed:
    if not isinstance(entries, list) or not entries:
        raise ValueError("files is not a list of at least one file")
    recorded: Hashed = {}
    for place, entry in enumerate(entries, 1):
        if type(entry) is not dict or len(entry) != 3:
            raise ValueError(f"entry {place} is not just path, size and sha256")
        path, size, sha256 = entry.get("path"), entry.get("size"), entry.get("sha256")
        if type(path) is not str or not is_clean_path(path) or path == MANIFEST:
            raise ValueError(f"{path!r:.200} is not a path that a bundle may list")
        if type(size) is not int or not 0 <= size < 1 << 53:
            raise ValueError(f"the size of {path} is not a whole number of bytes")
        if type(sha256) is not str or not HASH.fullmatch(sha256):
            raise ValueError(f"the sha256 of {path} is not 64 lower-case hex digits")
        need(path not in recorded, f"{path} is listed twice")
        recorded[path] = size, sha256
    return recorded


def is_clean_path(path: str) -> bool:
    """Relative, with one spelling, and written the same way by every JSON encoder."""
    wrapped = f"/{path}/"
    if "//" in wrapped or "/./" in wrapped or "/../" in wrapped or "\\" in path:
        return False
    return path.isprintable() or not re.search("[\x00-\x1f\x7f\ud800-\udfff]", path)


def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Readers disagree on which of two equal keys counts, so a forger could show each a different file."""
    need(len(members := dict(pairs)) == len(pairs), "a JSON key is repeated")
    return members


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


# The files


def check_files(bundle: Folder | Archive, recorded: Hashed) -> list[Failure]:
    """Only what the survey finds is opened, so no entry of the manifest can lead outside the bundle."""
    found, actual, failures = bundle.survey(recorded)
    for name in found:
        if name not in actual or actual[name] == recorded[name]:
            continue
        if actual[name][1] == recorded[name][1]:
            failures.append(Failure("size mismatch", name))
        else:
            cause = why_changed(bundle.blocks(name), actual[name][0], recorded[name])
            failures.append(Failure("hash mismatch", name, cause))
    added = set(found) - recorded.keys() - {MANIFEST}
    missing = recorded.keys() - found - {failure.path for failure in failures}
    renamed = {folded(name): name for name in added}
    for name in sorted(missing):
        twin = renamed.pop(folded(name), None)
        failures.append(Failure("missing", name, why_renamed(name, twin) if twin else ""))
        added.discard(twin or "")
    for name in added:
        cause = next((cause for pattern, cause in LITTER.items() if re.search(pattern, name)), "")
        failures.append(Failure("not recorded", name, cause))
    return sorted(failures, key=lambda failure: path_order(failure.path))


def why_changed(blocks: Iterable[bytes], size: int, recorded: tuple[int, str]) -> str:
    """Whether undoing a conversion of line ends gives the recorded hash."""
    if size == recorded[0] or not recorded[0] / 2 <= size <= recorded[0] * 2:
        return ""
    line_end, digest, held = b"\n" if size > recorded[0] else b"\r\n", hashlib.sha256(), b""
    for block in blocks:
        text = (held + block).replace(b"\r\n", b"\n")
        held = b"\r" if text.endswith(b"\r") else b""
        digest.update(text.removesuffix(held).replace(b"\n", line_end))
    digest.update(held)
    converted = digest.hexdigest() == recorded[1]
    return "its line ends were converted, as git does; copy it again as binary" if converted else ""


def why_renamed(name: str, twin: str) -> str:
    change = "Unicode form" if normalize("NFC", name) == normalize("NFC", twin) else "letter case"
    return f"its name changed {change} in a copy"


def folded(name: str) -> str:
    """What two names share if some file system takes them for the same."""
    return normalize("NFC", normalize("NFD", name).casefold())


def path_order(name: str) -> str:
    """Sorts paths by their components."""
    return name.replace("/", "\0")


def hash_blocks(blocks: Iterable[bytes]) -> tuple[int, str]:
    digest, size = hashlib.sha256(), 0
    for block in blocks:
        digest.update(block)
        size += len(block)
    return size, digest.hexdigest()


# A bundle in a folder


class Folder:
    def __init__(self, path: str) -> None:
        self.path = path
        # How the paths of its signature and timestamp begin. A link may later name another run.
        self.stem = os.path.realpath(path)

    def survey(self, recorded: Hashed) -> tuple[Collection[str], Hashed, list[Failure]]:
        """The names of the plain files, the hashes of those that are recorded, and what else is there."""
        found, failures = walk(self.path)
        actual, unreadable = hash_files({name: path for name, path in found.items() if name in recorded})
        return found, actual, failures + unreadable

    def blocks(self, name: str) -> Iterator[bytes]:
        with open(os.open(os.path.join(self.path, name), OPEN_FLAGS), "rb") as file:
            yield from iter(lambda: file.read(BLOCK), b"")

    def read(self, name: str, limit: int) -> bytes:
        return read_plain(os.path.join(self.path, name), name, limit)

    def attestations(self) -> dict[str, Attestation]:
        return attestations_beside(self.stem)


def read_plain(path: str, shown: str, limit: int) -> bytes:
    try:
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Failed("symlink" if stat.S_ISLNK(status.st_mode) else "not a plain file", shown)
        if status.st_size > limit:
            raise Failed("malformed", shown, f"larger than {limit >> 20} MiB")
        with open(os.open(path, OPEN_FLAGS), "rb") as file:
            return file.read()
    except FileNotFoundError:
        raise Failed("missing", shown) from None
    except OSError as error:
        raise Failed("unreadable", shown, error.strerror) from None


def walk(folder: str) -> tuple[dict[str, str], list[Failure]]:
    """Each plain file's name in the bundle and its path on disk, and a failure for everything else."""
    found, failures = {}, []
    pending = [("", folder)]
    while pending:
        prefix, directory = pending.pop()
        try:
            with os.scandir(directory) as entries:
                for entry in entries:
                    name = prefix + as_utf8(entry.name)
                    if entry.is_file(follow_symlinks=False):
                        found[name] = entry.path
                    elif entry.is_dir(follow_symlinks=False):
                        pending.append((name + "/", entry.path))
                    else:
                        label = "symlink" if entry.is_symlink() else "not a plain file"
                        failures.append(Failure(label, name))
        except OSError as error:
            failures.append(Failure("unreadable", prefix or "./", error.strerror))
    return found, failures


def as_utf8(name: str) -> str:
    """Whatever the locale made of a file's name."""
    return name if name.isascii() else os.fsencode(name).decode(errors="surrogateescape")


def hash_files(paths: dict[str, str]) -> tuple[Hashed, list[Failure]]:
    """Each file's size and hash. Large ones go to every core; for small ones, threads only cost time."""
    hashed, failures = {}, []

    def finished(name: str, give_up_at: float = float("inf")) -> bool:
        digest, size = hashlib.sha256(), 0
        try:
            descriptor = os.open(paths[name], OPEN_FLAGS)
            try:
                while block := os.read(descriptor, BLOCK if size < BLOCK else 4 * BLOCK):
                    size += len(block)
                    if size >= give_up_at:
                        return False
                    digest.update(block)
            finally:
                os.close(descriptor)
            hashed[name] = size, digest.hexdigest()
        except OSError as error:
            failures.append(Failure("unreadable", name, error.strerror))
        return True

    if large := [name for name in paths if not finished(name, give_up_at=BLOCK)]:
        from threading import Thread

        queue, cores = iter(large), min(len(large), os.cpu_count() or 1)
        threads = [Thread(target=lambda: list(map(finished, queue)), daemon=True) for _ in range(cores)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        # A thread that died must not leave its file looking as if it had passed.
        lost = set(large) - hashed.keys() - {failure.path for failure in failures}
        failures += [Failure("unreadable", name) for name in lost]
    return hashed, failures


# A bundle in an archive. Nothing is unpacked.


class Archive:
    """`entries` has each file's size and place, by its name in the archive. The bundle is under `top`."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.stem = ARCHIVE_SUFFIX.sub("", os.path.realpath(path))
        self.room = os.path.getsize(path) * MAX_EXPANSION + EXPANSION_ALLOWANCE
        self.entries: dict[str, tuple[int, int]] = {}
        self.folders: set[str] = set()
        self.hashed: Hashed = {}
        with self.reading():
            self.list_entries()
            names = sorted([*self.entries, *self.folders], key=path_order)
            for name, following in zip(names, names[1:]):
                need(name in self.folders or not following.startswith(name + "/"), f"{name} is also a folder")
            tops = [name.removesuffix(MANIFEST) for name in self.entries if basename(name) == MANIFEST]
            need(tops, f"it holds no {MANIFEST}; only a sealed bundle is read from an archive")
            self.top = min(tops, key=lambda top: top.count("/"))
            need(all(top.startswith(self.top) for top in tops), "it holds more than one bundle")
        self.own = {end: self.top[:-1] + end for end in BUNDLE_ATTESTATIONS if self.top}

    def list_entries(self) -> None:
        raise NotImplementedError

    def content(self, size: int, place: int) -> Iterator[bytes]:
        raise NotImplementedError

    @contextmanager
    def reading(self) -> Iterator[None]:
        """zipfile, gzip and zlib have a dozen kinds of exception for damage."""
        try:
            yield
        except MemoryError:
            raise
        except Exception as error:
            cause = str(error) or "it is cut short"
            raise Failed("bad archive", os.path.basename(self.path), cause) from None

    def spend(self, size: int) -> None:
        self.room -= size
        limit = f"{MAX_EXPANSION} times its size plus {EXPANSION_ALLOWANCE >> 20} MiB"
        need(self.room >= 0, f"it expands past the limit of {limit}")

    def add(self, written: bytes, kind: int, size: int, place: int) -> str:
        """Take in one entry, whose `kind` is a file type of `stat`, and give its name."""
        need(len(written) <= MAX_NAME_BYTES, f"a name is longer than the limit of {MAX_NAME_BYTES:,} bytes")
        name = written.decode(errors="replace")
        need(name.encode() == written, f"{name} has a name that is not UTF-8")
        need(kind != stat.S_IFLNK, f"{name} is a link")
        need(kind in (stat.S_IFREG, stat.S_IFDIR), f"{name} is neither a plain file nor a folder")
        need(not ESCAPING.search(name), f"{name} leads outside the archive")
        need(kind == stat.S_IFREG or not size, f"{name} is a folder with content")
        need(kind == stat.S_IFDIR or basename(name) not in ("", "."), f"{name} is also a folder")
        name = "/".join(part for part in name.split("/") if part not in ("", "."))
        need(name not in self.entries and name not in self.folders, f"{name} is there twice")
        need(len(self.entries) + len(self.folders) < MAX_ENTRIES, f"it has over {MAX_ENTRIES:,} entries")
        self.spend(size)
        if kind == stat.S_IFDIR:
            self.folders.add(name)
        else:
            self.entries[name] = size, place
        return name

    def survey(self, recorded: Hashed) -> tuple[Collection[str], Hashed, list[Failure]]:
        """As a folder's, in the archive's order, so that going through it never means going back."""
        found, actual, failures = [], {}, []
        for entry in self.entries:
            inside, name = entry.startswith(self.top), entry.removeprefix(self.top)
            if inside and name in recorded:
                actual[name] = self.hashed.get(entry) or hash_blocks(self.blocks(name))
            elif basename(entry).startswith("._") or entry in self.own.values():
                continue  # macOS packs each file's attributes as ._NAME, and unpacks no such file
            if inside:
                found.append(name)
            else:
                failures.append(Failure("not recorded", entry, "in the archive, beside the bundle"))
        return found, actual, failures

    def blocks(self, name: str) -> Iterator[bytes]:
        with self.reading():
            yield from self.content(*self.entries[self.top + name])

    def read(self, name: str, limit: int) -> bytes:
        return self.read_entry(self.top + name, limit)

    def read_entry(self, entry: str, limit: int) -> bytes:
        if self.entries[entry][0] > limit:
            raise Failed("malformed", basename(entry), f"larger than {limit >> 20} MiB")
        with self.reading():
            return b"".join(self.content(*self.entries[entry]))

    def attestations(self) -> dict[str, Attestation]:
        return {
            end: Attestation(basename(entry), self.read_entry(entry, MAX_ATTESTATION_BYTES), None)
            for end, entry in self.own.items()
            if entry in self.entries
        } or attestations_beside(self.stem)


class Zip(Archive):
    """zipfile only lists it. Its reader passes an entry that holds more than it says, and is slow."""

    def list_entries(self) -> None:
        import zipfile

        self.file = open(self.path, "rb")  # noqa: SIM115
        self.listed = [
            # Finder and zip write UTF-8 without setting its flag.
            (info.orig_filename.encode("utf-8" if info.flag_bits & 0x800 else "cp437"), info)
            for info in zipfile.ZipFile(self.file).infolist()
        ]
        for place, (written, info) in enumerate(self.listed):
            name = written.replace(b"\\", b"/")  # as PowerShell writes them
            by_name = stat.S_IFDIR if name.endswith(b"/") else stat.S_IFREG
            kind = stat.S_IFMT(info.external_attr >> 16) or by_name
            shown, extra = self.add(name, kind, info.file_size, place), info.extra
            need(not info.flag_bits & 0x61, f"{shown} is encrypted")
            need(info.compress_type in (0, 8), f"{shown} is neither stored nor deflated")
            while extra:  # unzip prefers the name in a Unicode Path field
                end = 4 + int.from_bytes(extra[2:4], "little")
                need(extra[:2] != b"up" or extra[9:end] == name, f"{shown} has two names")
                extra = extra[end:]
        packed = sum(info.compress_size for _, info in self.listed)
        need(packed <= os.path.getsize(self.path), "its entries overlap")

    def content(self, size: int, place: int) -> Iterator[bytes]:
        import struct
        import zlib

        name, info = self.listed[place]
        self.file.seek(info.header_offset)
        header = self.file.read(30 + len(name))
        magic, flags, method, *stated, name_size, extra_size = struct.unpack_from("<4s2x2H4x3L2H", header)
        local = magic, method, name_size, header[30:]
        need(local == (b"PK\3\4", info.compress_type, len(name), name), "an entry is not as it is listed")
        # unzip goes by these, unless they are left to a descriptor after the data, or to a Zip64 field.
        for own, listed in zip(stated, (info.CRC, info.compress_size, size)):
            need(flags & 8 or own in (listed, 0xFFFFFFFF), "an entry is not as it is listed")
        start, inflater, crc = self.file.tell() + extra_size, zlib.decompressobj(-15), 0
        for done in range(0, info.compress_size, PACKED_BLOCK):
            self.file.seek(start + done)
            block = self.file.read(min(PACKED_BLOCK, info.compress_size - done))
            block = inflater.decompress(block, size + 1) if method else block
            size, crc = size - len(block), zlib.crc32(block, crc)
            need(size >= 0 and not inflater.unused_data, "an entry is longer than it says")
            yield block
        need(not size, "an entry is shorter than it says")
        need(
            crc == info.CRC and (inflater.eof or not method or not info.compress_size), "an entry is damaged"
        )


class Tar(Archive):
    """Hashes every file in the one pass that lists them. tarfile is not used: it takes a damaged header
    for the end, reads an extended header of any size into memory, and names some entries unlike tar."""

    def __init__(self, path: str, gunzip: Callable[[str], io.BufferedIOBase] | None) -> None:
        import gzip

        self.stream = (gunzip or gzip.GzipFile)(path)
        self.kept: dict[int, bytes] = {}
        super().__init__(path)

    def list_entries(self) -> None:
        kinds = {b"0": stat.S_IFREG, b"\0": stat.S_IFREG, b"5": stat.S_IFDIR}  # by the header's type flag
        kinds |= dict.fromkeys([b"1", b"2", b"K"], stat.S_IFLNK)
        extended: dict[bytes, bytes] = {}
        headers = 0
        while (block := self.stream.read(512)) != bytes(512):
            need(len(block) == 512, "it is cut short")
            (flag, written, size), place, headers = tar_header(block), self.stream.tell(), headers + 1
            if flag in (b"L", b"x", b"g"):  # a GNU long name; a POSIX header, or a global one
                need(size <= MAX_TAR_HEADER_BYTES and headers < 4, "its extended headers are too long")
                self.spend(size)
                text = self.stream.read(size)
                fields = {b"path": text.rstrip(b"\0")} if flag == b"L" else pax_fields(text)
                need(not fields or (flag != b"g" and not extended), "its extended headers conflict")
                extended |= fields
            else:
                size, written = int(extended.get(b"size", size)), extended.get(b"path", written)
                is_old_folder = flag == b"\0" and written.endswith(b"/")
                name = self.add(written, stat.S_IFDIR if is_old_folder else kinds.get(flag, 0), size, place)
                # Going back means starting again, so keep the few files that will be wanted.
                if name.endswith((MANIFEST, LOCK, ".sig", ".tsr")) and len(self.kept) < 8 and size < 32 << 20:
                    self.kept[place] = b"".join(self.content(size, place))
                self.hashed[name] = hash_blocks(self.content(size, place))
                extended, headers = {}, 0
            self.spend(512 + len(self.stream.read(-size % 512)))
        need(not headers, "it is cut short")
        while block := self.stream.read(BLOCK):
            self.spend(len(block))
            need(block == bytes(len(block)), "there is more after its end")

    def content(self, size: int, place: int) -> Iterator[bytes]:
        if place in self.kept:
            yield self.kept[place]
            return
        for start in range(0, size, 4 * BLOCK):
            self.stream.seek(place + start)
            block = self.stream.read(wanted := min(4 * BLOCK, size - start))
            need(len(block) == wanted, "it is cut short")
            yield block


def tar_header(block: bytes) -> tuple[bytes, bytes, int]:
    """Its type flag, name and size."""
    name, size, checksum, prefix = (
        block[start:end].partition(b"\0")[0] for start, end in ((0, 100), (124, 136), (148, 156), (345, 500))
    )
    is_large = block[124] == 0x80  # GNU's form, in base 256
    need(OCTAL.fullmatch(checksum) and (is_large or OCTAL.fullmatch(size)), "a header is damaged")
    need(int(checksum.strip() or b"0", 8) == sum(block[:148] + b" " * 8 + block[156:]), "a header is damaged")
    if prefix and block[257:263] == b"ustar\0":
        name = prefix + b"/" + name
    return (
        block[156:157],
        name,
        int.from_bytes(block[125:136], "big") if is_large else int(size.strip() or b"0", 8),
    )


def pax_fields(text: bytes) -> dict[bytes, bytes]:
    """The path and size among the records of a POSIX extended header, each `LENGTH KEY=VALUE\\n`."""
    fields: dict[bytes, bytes] = {}
    start = 0
    for _ in range(100):
        if start == len(text):
            return {key: fields[key] for key in (b"path", b"size") if key in fields}
        head = PAX_RECORD.match(text, start)
        if not head or (end := start + int(head[1])) <= head.end() or text[end - 1 : end] != b"\n":
            raise ValueError("an extended header is damaged")
        key, value = head[2], text[head.end() : end - 1]
        need(key != b"size" or re.fullmatch(rb"[0-9]{1,20}", value), "an extended header is damaged")
        fields[key] = value
        need(not key.startswith(b"GNU.sparse"), "it holds a sparse file")
        start = end
    raise ValueError("its extended headers are too long")


def basename(name: str) -> str:
    return name.rpartition("/")[2]


# Who and when. The cryptography is that of ssh-keygen and openssl.


def attestations_beside(stem: str) -> dict[str, Attestation]:
    found = {}
    for end in BUNDLE_ATTESTATIONS:
        if os.path.lexists(path := stem + end):
            name = os.path.basename(path)
            found[end] = Attestation(name, read_plain(path, name, MAX_ATTESTATION_BYTES), path)
    return found


def manifest_line(manifest: bytes) -> bytes:
    """Ends a bundle's signature file, so that a timestamp on that file dates the manifest as well.

    The signature alone would not do: with a key made for the purpose, one signature fits two messages.
    """
    return f"{hashlib.sha256(manifest).hexdigest()}  {MANIFEST}\n".encode()


def bundle_attestation(
    bundle: Folder | Archive, manifest: bytes, signers: str, tsa_ca: str
) -> dict[str, str | None]:
    found = bundle.attestations()
    stamp = SIGNATURE_STAMP if SIGNATURE in found else STAMP
    for end, wanted in ((stamp, tsa_ca), (SIGNATURE, signers)):
        if wanted and end not in found:
            raise Failed("missing", os.path.basename(bundle.stem) + end)
    who = when = None
    if tsa_ca:
        dated = found[SIGNATURE].content if SIGNATURE in found else manifest
        when = check_timestamp(found[stamp], dated, tsa_ca)
        if SIGNATURE in found and not dated.endswith(manifest_line(manifest)):
            raise Failed("bad timestamp", found[SIGNATURE].name, "it does not name this manifest")
    if signers:
        who = check_signature(found[SIGNATURE], manifest, BUNDLE_NAMESPACE, signers, when)
    return {"subject": "bundle", "signer": who, "timestamp": when}


def plan_attestation(
    bundle: Folder | Archive, recorded: Hashed, signers: str, tsa_ca: str
) -> dict[str, str | None]:
    """A plan need not have been attested, but an attestation that is there must hold."""

    def attestation(name: str) -> Attestation:
        path = os.path.join(bundle.path, name) if isinstance(bundle, Folder) else None
        return Attestation(basename(name), bundle.read(name, MAX_ATTESTATION_BYTES), path)

    lock = bundle.read(LOCK, MAX_MANIFEST_BYTES)
    who = when = None
    if tsa_ca and (name := LOCK_ATTESTATION + ".tsr") in recorded:
        when = check_timestamp(attestation(name), lock, tsa_ca)
    if signers and (name := LOCK_ATTESTATION + ".sig") in recorded:
        who = check_signature(attestation(name), lock, PLAN_NAMESPACE, signers, when)
    return {"subject": "plan", "signer": who, "timestamp": when}


def check_signature(
    signature: Attestation, message: bytes, namespace: str, signers: str, when: str | None
) -> str:
    """The signer's name in the auditor's file. The key must be valid now, or at a proven time `when`."""
    options = ["-f", signers, "-s"]
    if when:
        options.insert(0, time.strftime("-Overify-time=%Y%m%d%H%M%S", time.localtime(seconds(when))))
    found = call(["ssh-keygen", "-Y", "find-principals", *options], signature)
    if not agrees(found, no="No principal matched"):
        raise Failed("bad signature", signature.name, f"not made by a valid key in {signers}")
    # Finding a principal only looks the key up. This is the step that reads the message.
    for principal in found.out.splitlines():
        command = ["ssh-keygen", "-Y", "verify", "-I", principal, "-n", namespace, *options]
        if agrees(call(command, signature, message), no="Could not verify signature"):
            return str(principal)
    raise Failed(
        "bad signature", signature.name, f"not over this file, or its key may not sign for {namespace}"
    )


def check_timestamp(stamp: Attestation, message: bytes, tsa_ca: str) -> str:
    """The time that the authority vouches for."""
    command = ["openssl", "ts", "-verify", "-digest", hashlib.sha256(message).hexdigest(), "-CAfile", tsa_ca]
    when = stated_time(stamp)
    # An authority's certificate must have been valid when it signed; it may have expired since.
    reply = call([*command, *(["-attime", str(seconds(when))] if when else []), "-in"], stamp)
    if not reply.ok and "Verification:" not in reply.out:
        # LibreSSL has no -attime, so it judges certificates as of now. Older ones know only SHA-1 names.
        reply = call([*command, "-in"], stamp)
        if found := re.search("certificate has expired|ess signing certificate error", reply.err):
            raise NoAnswer(f"this openssl cannot check {stamp.name} ({found[0]}); use OpenSSL 1.1 or later")
    holds = agrees(reply, no="Verification: FAILED")
    if holds and not when:
        raise NoAnswer(f"this openssl does not show the time in {stamp.name}; use OpenSSL 1.1 or later")
    if not when:
        raise Failed("bad timestamp", stamp.name, "not a granted RFC 3161 reply")
    if not holds:
        raise Failed(
            "bad timestamp", stamp.name, f"not over this file, or not from an authority under {tsa_ca}"
        )
    return when


def stated_time(stamp: Attestation) -> str | None:
    """The time in a timestamp, not yet checked."""
    # Only the token is printed: the status text around it is unsigned, and could say anything.
    reply = call(["openssl", "ts", "-reply", "-token_out", "-text", "-in"], stamp)
    found = re.search(r"^Time stamp: (\w+ +\d+ [\d:]+)[.\d]* (\d+) GMT$", reply.out, re.MULTILINE)
    with suppress(ValueError):
        if reply.ok and found:
            return time.strftime(UTC, time.strptime(" ".join(found.groups()), "%b %d %H:%M:%S %Y"))
    return None


def seconds(when: str) -> int:
    import calendar

    return calendar.timegm(time.strptime(when, UTC))


Reply = namedtuple("Reply", "program ok out err")


def call(command: list[str], attestation: Attestation, message: bytes = b"") -> Reply:
    """Run a command whose last word is the attestation's path. One from an archive goes through a pipe."""
    import subprocess
    from threading import Thread

    def feed() -> None:
        with suppress(BrokenPipeError), open(writer, "wb") as pipe:
            pipe.write(attestation.content)

    path, passed = attestation.path, []
    if not path:
        if not os.path.isdir("/dev/fd"):
            raise NoAnswer("on this system, unpack the archive to check its attestations")
        reader, writer = os.pipe()
        path, passed = f"/dev/fd/{reader}", [reader]
        Thread(target=feed, daemon=True).start()
    try:
        done = subprocess.run([*command, path], input=message, capture_output=True, pass_fds=passed)
    finally:
        for descriptor in passed:
            os.close(descriptor)
    out, err = (text.decode(errors="replace").replace("\r\n", "\n") for text in (done.stdout, done.stderr))
    return Reply(command[0], done.returncode == 0, out, err)


def agrees(reply: Reply, no: str) -> bool:
    """A program has said no only in these words of its own. An old or broken one fails in other ways."""
    if not reply.ok and no not in reply.out + reply.err:
        said = reply.err.strip().partition("\n")[0] or "it gave no reason"
        raise NoAnswer(f"{reply.program} could not check, and may be too old: {said}")
    return bool(reply.ok)


# The command


def parse_arguments(words: list[str]) -> tuple[str, dict[str, str]]:
    operands: list[str] = []
    options = {}
    while words:
        word = words.pop(0)
        name, equals, value = word.partition("=")
        if word == "--":
            operands, words = operands + words, []
        elif word in ("-h", "--help", "--version", "--json"):
            options[word] = ""
        elif name in VALUED_OPTIONS:
            need(name not in options, f"give {name} only once")
            options[name] = value if equals or not words else words.pop(0)
            need(options[name], f"{name} needs a value")
        else:
            need(word == "-" or not word.startswith("-"), f"unknown option {word}")
            operands.append(word)
    if options.keys() & {"-h", "--help", "--version"}:
        return "", options
    need(len(operands) == 1 and operands[0], "name one RUN")
    if "--expect" in options:
        options["--expect"] = options["--expect"].lower().removeprefix("sha256").strip(": ")
        need(HASH.fullmatch(options["--expect"]), "--expect takes the 64 hex digits of a bundle hash")
    inside = os.path.join(os.path.realpath(operands[0]), "")
    for name in options.keys() & {"--signers", "--tsa-ca"}:
        trusted = options[name]
        need(os.path.isfile(trusted) and os.access(trusted, os.R_OK), f"{name}: cannot read {trusted}")
        from_bundle = os.path.realpath(trusted).startswith(inside)
        need(not from_bundle, f"{name} must be your own file, not the bundle's")
    return operands[0].rstrip("/") or "/", options


def describe(failure: Failure) -> str:
    return f"{failure.label}: {failure.path}" + (f" ({failure.cause})" if failure.cause else "")


def summarise(failures: list[Failure]) -> list[str]:
    """A line for each failure, then one for each cause that many share, so that it hides no other."""
    groups: dict[tuple[str, str], list[str]] = {}
    for label, path, cause in failures:
        groups.setdefault((label, cause), []).append(path)
    many = {key: paths for key, paths in groups.items() if key[1] and len(paths) > 3}
    lines = [describe(failure) for failure in failures if (failure.label, failure.cause) not in many]
    for (label, cause), paths in many.items():
        lines.append(describe(Failure(label, f"{paths[0]} and {len(paths) - 1:,} more", cause)))
    return lines


def printable(line: str) -> str:
    """A name from a bundle must not be able to drive the terminal, or to pass for a line of ours."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)


def as_problem(code: str, message: str, path: str | None = None) -> dict[str, object]:
    return {"code": code.replace(" ", "_"), "message": message, "path": path, "line": None, "column": None}


def report(folder: str, verdict: Verdict, options: dict[str, str]) -> None:
    if "--json" in options:
        problems = [as_problem(f.label, describe(f), f.path) for f in verdict.failures]
        result = {"verified": not problems, "sha256": verdict.sha256, "files": len(verdict.files)}
        print(json.dumps({**result, "attestations": verdict.attestations, "problems": problems}, indent=2))
        return
    lines = [f"{folder}: {len(verdict.failures)} failure(s)" if verdict.failures else f"{folder}: verified"]
    lines += [f"  {line}" for line in summarise(verdict.failures)]
    for found in [] if verdict.failures else verdict.attestations:
        subject, signer, when = found["subject"], found["signer"], found["timestamp"]
        if "--signers" in options:
            lines.append(f"  {subject} signed by {signer}" if signer else f"  {subject} not signed")
        if "--tsa-ca" in options:
            lines.append(f"  {subject} timestamped {when}" if when else f"  {subject} not timestamped")
    print("\n".join(map(printable, lines)))


def attestation_names(bundle: Folder | Archive, recorded: Collection[str]) -> list[str]:
    names = [bundle.stem + end for end in BUNDLE_ATTESTATIONS if os.path.lexists(bundle.stem + end)]
    if isinstance(bundle, Archive):
        names = [entry for entry in bundle.own.values() if entry in bundle.entries] or names
    return names + [name for end in (".sig", ".tsr") if (name := LOCK_ATTESTATION + end) in recorded]


def note_unchecked(verdict: Verdict, options: dict[str, str]) -> None:
    """Nobody should take `verified` to cover a signature that was not looked at."""
    names = attestation_names(verdict.bundle, verdict.files)
    for end, option in ((".sig", "--signers"), (".tsr", "--tsa-ca")):
        unchecked = " and ".join(os.path.basename(name) for name in names if name.endswith(end))
        if unchecked and option not in options:
            sys.stdout.flush()
            print(printable(f"ts-verify: not checked: {unchecked}; give {option} FILE"), file=sys.stderr)


def answer(words: list[str]) -> int:
    try:
        folder, options = parse_arguments(list(words))
    except ValueError as error:
        return no_answer("usage", f"{error} (see ts-verify --help)", "--json" in words)
    if not folder:
        print(f"ts-verify {VERSION}" if "--version" in options else (__doc__ or "").strip())
        return 0
    expect, signers, tsa_ca = (options.get(name, "") for name in VALUED_OPTIONS)
    try:
        verdict = verify(folder, expect, signers, tsa_ca)
    except NoAnswer as error:
        return no_answer("cannot_check", str(error), "--json" in words)
    except OSError as error:
        return no_answer("io", f"{error.filename}: {error.strerror}", "--json" in words)
    report(folder, verdict, options)
    if verdict.failures:
        return 1
    note_unchecked(verdict, options)
    return 0


def no_answer(code: str, message: str, as_json: bool) -> int:
    if as_json:
        print(json.dumps({"problems": [as_problem(code, message)]}, indent=2))
    else:
        print(printable(f"ts-verify: {message}"), file=sys.stderr)
    return 2


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # closed by the caller, who wants only the exit status
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        status = answer(sys.argv[1:])
        sys.stdout.flush()
    except Exception as error:  # uncaught, it would exit 1, which means no
        if isinstance(error, BrokenPipeError) and hasattr(signal, "SIGPIPE"):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            signal.raise_signal(signal.SIGPIPE)
        with suppress(OSError):
            print(f"ts-verify: no answer: {str(error) or 'out of memory'}", file=sys.stderr)
        status = 2
    os._exit(status)  # a normal exit would try a failed flush again, and free every object one by one


if __name__ == "__main__":
    main()
