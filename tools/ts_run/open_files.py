"""The limit on this process's open files, of which each connection through the gate takes two."""

import os
import resource
from contextlib import suppress

KEPT_FREE = 64
"""For writing evidence, and for starting the next unit."""


def shortage() -> str | None:
    """What to say if too few are left. A new descriptor is the lowest free one, so all below it are taken."""
    with suppress(OSError):
        os.close(lowest := os.dup(2))
        if lowest < _limit() - KEPT_FREE:
            return None
    return explain()


def explain() -> str:
    return (
        f"ts-run may have only {_limit():,} files open, and each request in flight takes two; raise the limit"
        " with `ulimit -n`, or run fewer units at once with --jobs"
    )


def _limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
