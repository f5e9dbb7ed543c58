"""What the operator sees on standard error: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from ts_core import cli
from ts_run.attempt.journal import AttemptResult
from ts_run.budget import Budget
from ts_run.units import Unit

PLAIN_LINE_SECONDS = 30
MAX_NOTES_A_PACK = 20
MAX_LOGS_SHOWN = 5


class Count(NamedTuple):
    """Items that this ts-run has done of a unit, and has to do in all if that is known."""

    done: int = 0
    planned: int | None = None


class Progress:
    def __init__(self, units: int, budget: Budget) -> None:
        self._units, self._budget = units, budget
        self._finished = self._done = self._planned = self._logs_shown = 0
        self._counts: dict[str, Count] = {}
        self._sized = 0
        self._told: set[tuple[str, str]] = set()
        self._notes: Counter[str] = Counter()
        self._began = self._last_line = time.monotonic()
        self._bar = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(unit=" items", dynamic_ncols=True, leave=False, miniters=0, smoothing=0.05)

    def advance(self, unit: Unit, rows: int, expected: int, earlier: int) -> None:
        """`earlier` of the rows are from attempts before this one."""
        self._count(unit, Count(rows - earlier, max(expected, rows) - earlier if expected else None))

    def ended(self, unit: Unit, verdict: AttemptResult, rows: int, errors: int) -> None:
        self._finished += 1
        self._count(unit, Count(rows, rows))
        if verdict.ending != "succeeded":
            word = "stopped" if verdict.ending == "interrupted" else "failed"
            self.say(f"{unit.name}: {word} after {rows:,} row(s): {verdict.message}")
        elif errors or self._bar is None:
            result = f"{rows:,} row(s)" if unit.pack.emits_items else "a summary"
            with_errors = f", {errors:,} with an error" if errors else ""
            spent = f"; the run has {self._budget.in_words()}" if self._budget.limits else ""
            self.say(f"{unit.name}: {result}{with_errors}{spent}")
        if verdict.blanked_files:
            self.say(f"{unit.name}: a secret was blanked in {verdict.blanked_files:,} file(s) of its output")

    def next_round(self, units: int) -> None:
        self._units, self._began = units, time.monotonic()
        self._finished = self._done = self._planned = self._sized = 0
        self._counts.clear()
        if self._bar is not None:
            self._bar.reset()

    def skipped(self) -> None:
        self._units -= 1

    def show_log(self, path: Path, end: str) -> None:
        self._logs_shown += bool(end)
        if end and self._logs_shown <= MAX_LOGS_SHOWN:
            self.say(f"  the end of {path}:\n" + "\n".join(f"  | {line}" for line in end.splitlines()))
        elif end:
            self.say(f"  its log is {path}")

    def tell_once(self, pack: str, message: str) -> None:
        if (pack, message) not in self._told and self._notes[pack] <= MAX_NOTES_A_PACK:
            self._told.add((pack, message))
            self._notes[pack] += 1
            last = self._notes[pack] > MAX_NOTES_A_PACK
            self.say(f"{pack}: {'see gate.jsonl for further connections' if last else message}")

    def say(self, message: str) -> None:
        # A terminal that has gone away is no reason to lose a run.
        with suppress(OSError), nullcontext() if self._bar is None else self._bar.external_write_mode():
            cli.note(message)

    def tick(self) -> None:
        """Call a few times a second."""
        total = self._total()
        if self._bar is not None:
            self._bar.total = total
            self._bar.set_description_str(f"{self._finished}/{self._units} units", refresh=False)
            self._bar.set_postfix_str(self._budget.in_words(), refresh=False)
            self._bar.update(self._done - self._bar.n)
        elif (now := time.monotonic()) - self._last_line >= PLAIN_LINE_SECONDS:
            self._last_line = now
            rate = self._done / (now - self._began)
            items = f"{self._done:,}" + (f" of {total:,}" if total else "")
            left = f", about {(total - self._done) / rate / 60:.1f} min left" if total and rate else ""
            spent = f", {words}" if (words := self._budget.in_words()) else ""
            self.say(f"{self._finished}/{self._units} units, {items} items, {rate:.1f} a second{left}{spent}")

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _count(self, unit: Unit, new: Count) -> None:
        old = self._counts.get(unit.name, Count())
        self._counts[unit.name] = new
        self._done += new.done - old.done
        self._planned += (new.planned or 0) - (old.planned or 0)
        self._sized += (new.planned is not None) - (old.planned is not None)

    def _total(self) -> int | None:
        """Units that have not said their size yet are taken to be of the average size so far."""
        return max(self._done, round(self._planned * self._units / self._sized)) if self._sized else None
