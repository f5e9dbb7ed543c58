"""One unit's work: ask about its items, several at once, until they are done or it must stop."""

import asyncio
import itertools
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from gate import told_to_stop
from output import Output, earlier_ids
from sources import Sources
from stop import Stop, Watch

from ts_core.problems import Refusal
from ts_format import layout
from ts_qa.checks import MAIN
from ts_qa.evaluation import Evaluation
from ts_qa.inputs import Folder
from ts_qa.item import Item
from ts_qa.settings import read_settings
from ts_qa.values import Mistake

PROBES = 5


def main(arguments: dict[str, str]) -> int:
    try:
        asyncio.run(evaluate(arguments))
    except (Mistake, Refusal, Stop, OSError) as error:
        for line in str(error).split("\n"):
            print(f"qa: {line}", file=sys.stderr)
        return 1
    return 0


async def evaluate(arguments: dict[str, str]) -> None:
    settings = read_settings(json.loads(arguments["--test-params"]))
    inputs = Path(os.environ.get("TS_INPUT_DIR", "/input"))
    evaluation = Evaluation(settings, json.loads(arguments["--systems-params"]), Folder(inputs))
    for item in evaluation.data.every():
        evaluation.admit(item)
    evaluation.prepare()
    sources = Sources(evaluation, inputs)
    expected = (item.identity() | evaluation.checks.targets(item) for item in evaluation.data.share())
    output = Output(Path(os.environ.get("TS_OUTPUT_DIR", "/output")), expected)
    try:
        await Unit(evaluation, sources, output).run()
    finally:
        await sources.close()
        for line in output.summary(settings.checks or [MAIN]):
            print(f"qa: {line}", file=sys.stderr)


class Unit:
    def __init__(self, evaluation: Evaluation, sources: Sources, output: Output) -> None:
        self._data, self._sources, self._output = evaluation.data, sources, output
        self._concurrency = evaluation.settings.concurrency
        self._taken, self._failed_before = earlier_ids(layout.ITEMS), earlier_ids("errors.jsonl")
        earlier = sources.earlier if evaluation.settings.reuse else None
        # What failed in an attempt at this unit says more than what failed in another run.
        has_finished = bool(earlier and earlier.has_finished and self._failed_before <= earlier.failed)
        self._failed_before |= earlier.failed if earlier else set()
        self._watch = Watch(
            resumed=bool(self._taken),
            has_finished=has_finished or os.environ.get("TS_HAS_SUCCEEDED") == "1",
            as_intended=os.environ.get("TS_AS_INTENDED") == "1",
        )
        self._numbers = itertools.count()
        self._stopping = sources.stopping

    async def run(self) -> None:
        async with told_to_stop(self._stopping.begin):
            await self._sources.open()
            await self._ask_all()

    async def _ask_all(self) -> None:
        """Items that have failed before come last, so that they cannot hide whether the others succeed."""
        untried = self._untried()
        while first := next(untried, None):
            calm = iter(lambda: None if self._watch.failing() else next(untried, None), None)
            await self._work_through(itertools.chain([first], calm))
            if self._watch.failing():
                # Either nothing works any more, or this stretch of the data set is at fault.
                await self._work_through(self._probes())
                self._watch.end_streak()
        if self._failed_before:
            await self._work_through(item for item in self._data.due() if item.id not in self._taken)
        self._watch.finish()

    def _untried(self) -> Iterator[Item]:
        return (i for i in self._data.due() if i.id not in self._taken and i.id not in self._failed_before)

    def _probes(self) -> Iterator[Item]:
        """A few untried items, spread evenly up to the last."""
        ids = [item.id for item in self._untried()]
        chosen = set(ids[:: -max(1, len(ids) // PROBES)][:PROBES])
        return (item for item in self._untried() if item.id in chosen)

    async def _work_through(self, items: Iterator[Item]) -> None:
        async def work() -> None:
            while item := next(items, None):
                if self._stopping.has_begun:
                    raise self._stopping.leave_undone()
                self._taken.add(item.id)
                number = next(self._numbers)
                result = await self._sources.observe(item)
                await asyncio.sleep(0)  # to keep in step with the others, as in Endpoint._try
                self._output.write(result)
                self._watch.see(number, result, failed_before=item.id in self._failed_before)
                await self._output.room()

        workers = [asyncio.create_task(work()) for _ in range(self._concurrency)]
        try:
            await asyncio.gather(*workers)
        except Exception as error:
            stop = error if isinstance(error, Stop) else Stop(str(error), grace_s=1)
            self._stopping.begin(stop)
            await asyncio.wait(workers, timeout=stop.grace_s)
            raise
        finally:
            for worker in workers:
                worker.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        if self._stopping.cause:
            raise self._stopping.cause
