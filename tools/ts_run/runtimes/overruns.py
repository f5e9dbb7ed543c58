"""How a pack that ran into one of its limits ended, in the same words for every runtime."""

import re

from ts_format.records.lock import LockedPack
from ts_run.runtimes.interface import OUTPUT_DIR, Exit, output_bytes

NO_MORE_TASKS = re.compile(
    rb"(?i)Resource temporarily unavailable|can't start new thread|can(no|')t fork|pthread_create|EAGAIN"
)


def out_of_memory(pack: LockedPack, code: int | None) -> Exit:
    message = f"the pack reached its limit of {pack.resources.memory_mb:,} MiB of memory, and was killed"
    return Exit(code, "out_of_memory", message + advice(pack, "memory_mb"))


def output_full(pack: LockedPack, code: int | None) -> Exit:
    message = f"the pack filled {OUTPUT_DIR} ({output_bytes(pack) >> 20:,} MiB, half of its memory)"
    return Exit(code, "output_full", message + advice(pack, "memory_mb"))


def killed_for_tasks(pack: LockedPack, code: int | None) -> Exit:
    return Exit(code, "process_limit", f"the pack was killed for going over {_task_limit(pack)}")


def failed_for_tasks(pack: LockedPack, code: int) -> Exit:
    message = f"the pack exited with status {code} after reaching {_task_limit(pack)}"
    return Exit(code, "process_limit", message)


def seems_refused_a_task(pack: LockedPack, most_at_once: int, ever: int, log_end: bytes) -> bool:
    """For want of the kernel's own count.

    A burst can end between two looks, but then it has used that many process ids, and the log tells of it.
    """
    limit = pack.resources.pids
    return most_at_once >= limit or (ever >= limit and bool(NO_MORE_TASKS.search(log_end)))


def _task_limit(pack: LockedPack) -> str:
    return f"its limit of {pack.resources.pids:,} processes and threads" + advice(pack, "pids")


def advice(pack: LockedPack, limit: str) -> str:
    more = f"`resources: {{{limit}: {2 * getattr(pack.resources, limit)}}}`"
    return f"; for more, give the pack {more} in the plan, and freeze into a new directory"
