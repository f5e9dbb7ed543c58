"""Running units side by side, while other ts-run processes may be at the same directory."""

import asyncio
import signal
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, contextmanager

from ts_core import cli, files
from ts_format.records.lock import LockedPack
from ts_run.attempt import journal, stored_rows
from ts_run.attempt.copier import AttemptFault
from ts_run.attempt.running import RunningAttempt, Shared
from ts_run.runtimes.interface import Runtime
from ts_run.units import Histories, History, Unit

TICK_SECONDS = 0.2
NO_USE_GOING_ON = ("disk_full", "engine_lost")


class Schedule:
    """Gives each unit at most one new attempt, and then does the same with whatever `more` gives."""

    def __init__(self, shared: Shared, work: Histories, more: Callable[[], Histories]) -> None:
        """`work` has each unit to attempt, with its history as first seen."""
        self._shared, self._more = shared, more
        self._run, self._progress, self._locks = shared.run, shared.progress, shared.locks
        self._waiting = deque(work)
        self._running: set[RunningAttempt] = set()
        self._signal: signal.Signals | None = None
        self._budget = shared.budget
        self._budget.when_spent = self._stop_spending

    def perform(self, runtimes: Mapping[Runtime, Sequence[LockedPack]], jobs: int) -> None:
        files.allow_many_open()
        try:
            asyncio.run(self._perform(runtimes, jobs))
        finally:
            self._progress.close()
        if self._signal:
            self._progress.say("stopped; ts-run again does what is left")
            raise cli.Terminated(self._signal)

    async def _perform(self, runtimes: Mapping[Runtime, Sequence[LockedPack]], jobs: int) -> None:
        async with AsyncExitStack() as cleanup:
            for runtime, packs in runtimes.items():
                cleanup.push_async_callback(runtime.close)
                await runtime.open(packs)
            by_pack = {pack.id: runtime for runtime, packs in runtimes.items() for pack in packs}
            with self._stopping_on_signals():
                while self._waiting:
                    await self._round(by_pack, min(jobs, len(self._waiting)))
                    work = [] if self._signal else await asyncio.to_thread(self._more)
                    if work and not (self._signal or self._budget.cause):
                        self._waiting.extend(work)
                        self._progress.next_round(len(work))

    async def _round(self, runtimes: Mapping[str, Runtime], jobs: int) -> None:
        workers = [asyncio.create_task(self._work(runtimes)) for _ in range(jobs)]
        while (await asyncio.wait(workers, timeout=TICK_SECONDS))[1]:
            self._progress.tick()
        await asyncio.gather(*workers)

    async def _work(self, runtimes: Mapping[str, Runtime]) -> None:
        held_by_others = 0
        try:
            while self._waiting:
                unit, seen = self._waiting.popleft()
                if self._locks.take(unit):
                    held_by_others = 0
                    try:
                        await self._attempt(unit, seen, runtimes[unit.pack.id])
                    finally:
                        self._locks.release(unit)
                    continue
                self._waiting.append((unit, seen))
                if (held_by_others := held_by_others + 1) >= len(self._waiting):
                    held_by_others = 0
                    self._progress.tell_once(unit.pack.id, "waiting for a unit that another ts-run holds")
                    await asyncio.sleep(TICK_SECONDS)
        except Exception:
            # Packs that are running may finish: what they have spent is not lost.
            self._waiting.clear()
            raise

    async def _attempt(self, unit: Unit, seen: History, runtime: Runtime) -> None:
        history = await asyncio.to_thread(journal.recover, self._run, unit)
        meanwhile = history.attempts[len(seen.attempts) :]
        self._budget.count_recorded(meanwhile)
        if self._signal or any(attempt.ending != "interrupted" for attempt in meanwhile):
            self._progress.skipped()
            return
        for attempt in history.counted:
            await asyncio.to_thread(stored_rows.check_unchanged, self._run.path, attempt)
        if self._budget.cause:
            return
        running = RunningAttempt(self._shared, unit, history)
        self._running.add(running)
        try:
            if (await running.perform(runtime)).ending in NO_USE_GOING_ON:
                self._waiting.clear()
        finally:
            self._running.remove(running)

    def _stop_spending(self, cause: str) -> None:
        self._waiting.clear()
        self._progress.say(f"{cause}; nothing more is begun")
        for running in self._running:
            running.stop_spending(cause)

    @contextmanager
    def _stopping_on_signals(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        earlier = {number: signal.getsignal(number) for number in cli.STOP_SIGNALS}
        for number in earlier:
            loop.add_signal_handler(number, self._stop, number)
        try:
            yield
        finally:
            for number, handler in earlier.items():
                loop.remove_signal_handler(number)
                signal.signal(number, handler)

    def _stop(self, number: signal.Signals) -> None:
        # A second signal ends ts-run at once, which is as safe as being killed. A terminal that closes
        # sends SIGHUP twice by itself.
        if number != signal.SIGHUP:
            signal.signal(number, signal.SIG_DFL)
        self._signal = number
        self._waiting.clear()
        for running in self._running:
            running.halt(AttemptFault("interrupted", f"ts-run got {number.name}"))
