"""A file that is being imported, and its faults."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from ts_core.problems import Problem, Refusal
from ts_tables.unpacking import GZIP, first_bytes, gunzipped


class Unusable(Exception):
    """A fault of the file being read. Whoever opened the file adds its name."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class SourceFile(NamedTuple):
    """`stored` has the bytes as they were given, and `path` has them unpacked."""

    name: str
    stored: Path
    path: Path


@contextmanager
def opened(name: str) -> Iterator[SourceFile]:
    """A pipe is copied, since readers go over a file more than once."""
    with ExitStack() as temporaries:
        path = stored = Path(name)
        if name == "-" or not os.path.isfile(name):
            copy = temporaries.enter_context(tempfile.NamedTemporaryFile())
            with open(0 if name == "-" else name, "rb", closefd=name != "-") as pipe:
                shutil.copyfileobj(pipe, copy)
            copy.flush()
            path = stored = Path(copy.name)
        if first_bytes(stored).startswith(GZIP):
            path = Path(temporaries.enter_context(gunzipped(stored, name)).name)
        with blaming(name):
            yield SourceFile("stdin" if name == "-" else name, stored, path)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Unusable as fault:
        raise Refusal(Problem("bad_source", str(fault), name, fault.line)) from None
    except UnicodeEncodeError:
        raise Refusal(Problem("bad_source", "holds a name that is not well-formed Unicode", name)) from None
    except (OverflowError, RecursionError):
        raise Refusal(Problem("bad_source", "holds too large a number or too deep a value", name)) from None
