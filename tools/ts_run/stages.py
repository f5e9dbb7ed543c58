"""What one ts-run does, in order: check the directory, choose the work, run it, merge."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ts_core import cli
from ts_core.problems import Problem, Refusal
from ts_format import layout, reader, rundir
from ts_format.records.base import Record
from ts_format.records.run import Ending, Environment
from ts_run.attempt import journal, stored_rows
from ts_run.attempt.jobs import JobBuilder
from ts_run.attempt.running import Shared
from ts_run.budget import Budget, amount
from ts_run.gate.rate_limits import RateLimits
from ts_run.gate.routes import Router
from ts_run.merge import ledger
from ts_run.progress import Progress
from ts_run.runtimes import choice
from ts_run.schedule import Schedule
from ts_run.units import FrozenRun, Histories, Unit, UnitLocks

if TYPE_CHECKING:
    from ts_run.looks import LookTaker


class RunOptions(NamedTuple):
    jobs: int
    retry_errors: bool
    as_intended: bool
    inputs: list[tuple[str, Path]]
    namespace: str | None
    uncontained: bool
    merge: bool
    prior: str | None
    budget: dict[str, float]


class Failure(Record, frozen=True):
    unit: str
    attempt: int
    ending: Ending
    message: str | None


class RunResult(Record, frozen=True, kw_only=True, omit_defaults=True):
    """`attempts` and `failed` are those that ended while this ts-run ran. `rows` needs a merge.

    `not_due` counts the items that an early stop left out, once it is known that the run ends there.
    `spent` adds up every attempt of the run, if this ts-run had any to make.
    """

    units: int
    done: int
    attempts: int
    failed: list[Failure]
    merged: bool
    rows: int | None
    unreported: int | None
    contained: bool
    not_due: int | None = None
    spent: dict[str, float] = {}
    stopped_by: str | None = None

    def in_words(self) -> str:
        parts = [f"{self.done} of {self.units} unit(s) done"]
        if not self.attempts and self.done == self.units:
            parts.append("nothing left to run")
        if self.failed:
            parts.append(f"{len(self.failed)} attempt(s) failed")
        if self.merged:
            parts.append(f"{self.rows:,} row(s) merged")
        if self.not_due:
            parts.append(f"stopped early and spared {self.not_due:,} item(s)")
        if self.unreported:
            parts.append(f"{self.unreported:,} of them never reported")
        if not self.contained:
            parts.append("NOT CONTAINED")
        if "usd" in self.spent:
            parts.append(f"{amount('usd', self.spent['usd'])} spent in all")
        return "; ".join([", ".join(parts), *self._next_steps()])

    def _next_steps(self) -> Iterator[str]:
        if self.stopped_by:
            yield f"{self.stopped_by}, and ts-run with a larger one does what is left"
        elif self.done < self.units:
            yield "ts-run again does what is left"
            if any(failure.ending in ("exit_code", "bad_output") for failure in self.failed):
                yield "if the plan or the pack is at fault, put it right and freeze into a new directory"


def advance(run: FrozenRun, units: Sequence[Unit], options: RunOptions) -> RunResult:
    rundir.refuse_sealed(run.path)
    reader.Run(run.path).check_pins(run.lock)
    locks = UnitLocks(run)
    if (run.path / layout.ENVIRONMENT).exists():
        with locks.no_merge():
            ledger.check_earlier_merge(run)
    looks = look_taker(run, options.prior)
    before = run.histories(units)
    work = _work(run, before, options)
    if work and (run.path / layout.LABELS).exists():
        message = "people have labelled these replies, so none may be asked again"
        raise Refusal(Problem("labelled", message, str(run.path / layout.LABELS)))
    budget = Budget(options.budget)
    if work:
        _count_earlier(run, locks, budget)
        _perform(run, work, locks, options, looks if options.merge else None, budget)
        budget.refuse_unreported()
    after = run.histories(units)
    environment = None
    if options.merge and all(history.done for _, history in after):
        with locks.everything():
            after = [(unit, journal.recover(run, unit)) for unit in units]
            if looks:
                looks.catch_up()
                after = [(unit, history._replace(share=run.share)) for unit, history in after]
            if all(history.done for _, history in after):
                environment = _merged(run, after, looks)
    result = _result(before, after, environment)
    spent = {name: round(total, 9) for name, total in sorted(budget.spent.items())}
    result = replace(result, spent=spent, stopped_by=budget.cause if result.done < result.units else None)
    if looks and looks.finished:
        spared = sum(pack.items for pack in looks.finished.packs) - sum(looks.finished.graded.items.values())
        return replace(result, not_due=spared)
    return result


def look_taker(run: FrozenRun, prior: str | None) -> "LookTaker | None":
    """For a plan with `stop_early`, works out which look the run is bound for."""
    if not run.lock.stop_early:
        return None
    from ts_run.looks import LookTaker

    looks = LookTaker(run, prior, cli.note)
    looks.catch_up()
    return looks


def _merged(run: FrozenRun, histories: Histories, looks: "LookTaker | None") -> Environment:
    environment = ledger.check_earlier_merge(run)
    if environment and ledger.covers(environment, histories):
        return environment
    return ledger.merge(run, histories, looks.finished if looks else None)


def _count_earlier(run: FrozenRun, locks: UnitLocks, budget: Budget) -> None:
    """What a ts-run that was killed had spent is known once its attempt is recorded."""
    started = set(os.listdir(folder) if (folder := run.path / layout.RUNS).is_dir() else ())
    for unit in (unit for unit in run.units if unit.name in started):
        history = run.history(unit)
        if history.unfinished and budget.limits and locks.take(unit):
            try:
                history = journal.recover(run, unit)
            finally:
                locks.release(unit)
        budget.count_recorded(history.attempts)


def _perform(
    run: FrozenRun,
    work: Histories,
    locks: UnitLocks,
    options: RunOptions,
    looks: "LookTaker | None",
    budget: Budget,
) -> None:
    """With `looks`, goes on from each look to the next."""

    def up_to_next_look() -> Histories:
        if not looks or not all(run.history(unit).done for unit in run.units):
            return []
        looks.catch_up()
        return [(unit, history) for unit in run.units if not (history := run.history(unit)).done]

    packs = run.lock.packs if looks else list({unit.pack.id: unit.pack for unit, _ in work}.values())
    budget.refuse_unknown(run.lock, packs)
    if budget.cause:
        return
    jobs = JobBuilder(run, options.as_intended, options.retry_errors, bool(budget.limits))
    with jobs.prepared(packs, options.inputs):
        runtimes = choice.runtimes(run, packs, options.namespace, options.uncontained)
        spellings = {pack.id: stored_rows.RecordedSpellings(run, pack) for pack in packs}
        router, progress = Router(jobs.certificates.pem), Progress(len(work), budget)
        shared = Shared(run, jobs, router, progress, locks, spellings, RateLimits(run.lock.systems), budget)
        if looks:
            looks.say = shared.progress.say
        Schedule(shared, work, up_to_next_look).perform(runtimes, options.jobs)


def _work(run: FrozenRun, histories: Histories, options: RunOptions) -> Histories:
    with_gaps = set()
    if options.retry_errors:
        # What a unit left out may show only beside the other units of its pack.
        packs = {unit.pack.id for unit, _ in histories}
        related = run.histories(unit for unit in run.units if unit.pack.id in packs)
        with_gaps = {unit.name for unit in ledger.units_with_gaps(run, related)}
    return [(unit, history) for unit, history in histories if not history.done or unit.name in with_gaps]


def _result(before: Histories, after: Histories, environment: Environment | None) -> RunResult:
    new = [now.attempts[len(then.attempts) :] for (_, then), (_, now) in zip(before, after, strict=True)]
    last = [attempts[-1] for attempts in new if attempts]
    runtimes = {attempt.containment.runtime for _, history in after for attempt in history.attempts}
    return RunResult(
        units=len(after),
        done=sum(history.done for _, history in after),
        attempts=sum(map(len, new)),
        failed=[
            Failure(attempt.unit, attempt.attempt, attempt.ending, attempt.message)
            for attempt in last
            if attempt.ending not in ("succeeded", "interrupted")
        ],
        merged=environment is not None,
        rows=sum(pack.rows for pack in environment.packs) if environment else None,
        unreported=sum(pack.unreported for pack in environment.packs) if environment else None,
        contained="uncontained" not in runtimes,
    )
