"""Reading, writing and hashing the files that the tools pass to one another."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from ts_core.problems import Problem, Refusal

T = TypeVar("T")


def sha256(data: bytes) -> str:
    import hashlib

    return hashlib.sha256(data).hexdigest()


def sha256_file(path: Path) -> str:
    import hashlib

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def canonical_json(value: object) -> bytes:
    """The one spelling of a value that is hashed. Anyone can repeat it with the standard library."""
    import json

    plain = msgspec.to_builtins(value)
    return json.dumps(
        plain, sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False
    ).encode()


def pretty_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value, order="deterministic"), indent=2) + b"\n"


def read_json(path: Path, record: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_bytes(), type=record)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Refusal(Problem("bad_json", str(error), str(path))) from None


def read_jsonl(path: Path, record: type[T]) -> Iterator[T]:
    """The records of a JSON Lines file that one of the tools wrote. Rows from users go through `rowfile`."""
    with path.open("rb") as file:
        yield from decode_lines(file, record, str(path))


def decode_lines(file: BinaryIO, record: type[T], place: str) -> Iterator[T]:
    decode = msgspec.json.Decoder(record).decode
    for number, line in enumerate(file, 1):
        try:
            yield decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise Refusal(Problem("bad_json", str(error), place, number)) from None


def temporary_beside(path: Path) -> Path:
    """A name that `is_unfinished` knows, so that what a kill leaves behind is never sealed."""
    return path.with_name(f".ts-{os.urandom(6).hex()}.tmp")


def is_unfinished(name: str) -> bool:
    return name.startswith(".ts-") and name.endswith(".tmp")


@contextmanager
def writing(path: Path, *, replace: bool = True) -> Iterator[BinaryIO]:
    """Write beside the target, then rename: the file appears whole or not at all.

    With replace=False an existing file raises FileExistsError, even if it appeared meanwhile.
    """
    if path.exists() and (not path.is_file() or path.parent.as_posix() in ("/dev", "/dev/fd")):
        # A device or a pipe must be written to and not replaced. A directory fails here, by name.
        with path.open("wb") as stream:
            yield stream
        return
    temporary = temporary_beside(path)
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if replace:
            os.replace(temporary, path)
        else:
            _rename_to_new(temporary, path)
    except OSError as error:
        if error.filename in (None, str(temporary)) and not isinstance(error, BrokenPipeError):
            error.filename, error.filename2 = str(path), None
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


def _rename_to_new(temporary: Path, path: Path) -> None:
    try:
        os.link(temporary, path)
        return
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.EACCES, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
    # exFAT, many shares and mounted buckets have no hard links. The lock keeps our own tools apart.
    import fcntl

    folder = os.open(path.parent, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_EX)
        if os.path.lexists(path):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
        os.rename(temporary, path)
    finally:
        os.close(folder)


def write(path: Path, data: bytes, *, replace: bool = True) -> None:
    with writing(path, replace=replace) as file:
        file.write(data)


def allow_many_open() -> None:
    """Raise the limit on open files, for a tool that relays connections. Call it before any thread starts."""
    import fcntl
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    # macOS may call its hard limit infinite, and still refuse more than OPEN_MAX.
    for wanted in (65536, 10240):
        with suppress(ValueError, OSError):
            allowed = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, allowed), hard))
            break
    # Once there are threads, Linux holds a process for about 10 ms each time its table of files doubles.
    with suppress(OSError):
        os.close(fcntl.fcntl(2, fcntl.F_DUPFD, 1023))


def write_at(descriptor: int, data: bytes, offset: int) -> None:
    """All of it, or else an error: on a disk that is nearly full, one call writes only a part."""
    written = 0
    while written < len(data):
        written += os.pwrite(descriptor, data[written:], offset + written)


def write_json(path: Path, value: object) -> None:
    write(path, pretty_json(value))
