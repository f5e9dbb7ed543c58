"""How a pack that ran into one of its limits ended, in the same words for every runtime."""

import re

from ts_format.records.lock import LockedPack
from ts_run.runtimes.interface import OUTPUT_DIR, Exit, output_bytes

NO_MORE_TASKS = re.compile(
    rb"(?i)Resource temporarily unavailable|can't start new thread|can(no|')t fork|pthread_create|EAGAIN"
)


def out_of_memory(pack: LockedPack, code: int | None) -> Exit:
    limit = f"{pack.resources.memory_mb:,} MiB of memory (resources.memory_mb)"
    return Exit(code, "out_of_memory", f"the pack reached its limit of {limit}, and a process was killed")


def output_full(pack: LockedPack, code: int | None) -> Exit:
    size = f"{output_bytes(pack) >> 20:,} MiB"
    return Exit(code, "output_full", f"the pack filled {OUTPUT_DIR} ({size}, half of resources.memory_mb)")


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
    return f"its limit of {pack.resources.pids:,} processes and threads (resources.pids)"
