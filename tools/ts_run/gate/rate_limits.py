"""A system's `requests_per_minute`. Packs ask the gate for each turn, so all units share one pace."""

import asyncio
import time
from collections.abc import Mapping

from ts_format.records.plan import System

MINUTE_SECONDS = 62
"""Requests do not all take equally long to arrive, so an exact minute could hold one too many."""
CATCH_UP_SECONDS = 0.01
"""A sleep ends late, which at a high rate would cost most of it. Longer delays earn no burst."""


class Pace:
    """Even spacing, since providers also count by the second."""

    def __init__(self, per_minute: float) -> None:
        self._interval = MINUTE_SECONDS / per_minute
        self._next: float | None = None

    def take(self, now: float) -> float:
        """0 if a request may go now, and it is then counted. Otherwise the seconds to wait."""
        due = now if self._next is None else self._next
        if now < due:
            return due - now
        self._next = max(due, now - CATCH_UP_SECONDS) + self._interval
        return 0


class RateLimits:
    """First come, first served. No turn is promised ahead, so a ts-run that was suspended sends no burst."""

    def __init__(self, systems: Mapping[str, System]) -> None:
        rates = {name: system.requests_per_minute for name, system in systems.items()}
        self._queues = {name: (Pace(rate), asyncio.Lock()) for name, rate in rates.items() if rate}

    async def wait(self, system: str) -> None:
        if system in self._queues:
            pace, queue = self._queues[system]
            async with queue:
                while seconds := pace.take(time.monotonic()):
                    await asyncio.sleep(seconds)
