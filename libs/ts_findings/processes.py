"""Shares of one job, done in copies of this process, and their results put together."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, TypeVar

import msgspec

T = TypeVar("T")
MOST = 4
"""Beyond this, what is not shared takes most of the time."""


def available() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST)


@contextmanager
def forked(jobs: Sequence[Callable[[], T]]) -> Iterator[Iterator[T | None]]:
    """Starts them all, and gives their results in order. That of a job which failed in any way is None."""
    with ExitStack() as stack:
        yield map(_result, [_start(job, stack) for job in jobs])


def _start(job: Callable[[], object], stack: ExitStack) -> BinaryIO:
    import pickle

    reader, writer = os.pipe()
    pipe = stack.enter_context(open(reader, "rb"))  # noqa: SIM115
    with open(writer, "wb") as output:
        try:
            child = os.fork()
        except OSError:
            return pipe
        if not child:
            try:
                pipe.close()
                pickle.dump(job(), output)
                output.flush()
            finally:
                os._exit(0)
        stack.callback(_end, child)
    return pipe


def _end(child: int) -> None:
    try:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    except OSError:  # a caller that ignores SIGCHLD leaves none to wait for
        pass


def _result(pipe: BinaryIO) -> Any:
    import pickle

    try:
        return pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return None


def add(own: Any, later: Any) -> Any:
    """Lists, sets and counts add up, in place where they can, and so do dicts and structs of those."""
    if isinstance(own, msgspec.Struct):
        for name in own.__struct_fields__:
            setattr(own, name, add(getattr(own, name), getattr(later, name)))
    elif isinstance(own, dict):
        for key, value in later.items():
            own[key] = add(own[key], value) if key in own else value
    elif isinstance(own, set):
        own |= later
    else:
        own += later
    return own
