"""The items of a run that people are to label."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import reader, rundir
from ts_format.records.estimates import Options
from ts_format.records.row import Row
from ts_items import rows
from ts_rows import samples

KEY = "key"
KEY_DIGITS = 12


class Task(NamedTuple):
    """`values` has each label that the item is drawn for, or None until it is given."""

    key: str
    row: Row
    values: dict[str, bool | None]


class Counts(msgspec.Struct):
    """Of labels. `new` ones were taken, or are asked for in the sheet."""

    drawn: int
    labelled: int
    new: int

    def in_words(self) -> str:
        return f"{self.labelled:,} of the plan's {self.drawn:,} labels are in"


class Work(NamedTuple):
    run: reader.Run
    humans: list[str]
    tasks: list[Task]

    def counts(self, new: int, *, taken: bool) -> Counts:
        values = [value for task in self.tasks for value in task.values.values()]
        return Counts(len(values), len(values) - values.count(None) + new * taken, new)


def of(path: Path) -> Work:
    rundir.refuse_sealed(path)
    run = reader.open_run(path)
    if not run.lock or not any(pair.labels for pair in run.lock.analysis.judged):
        message = "has no frozen plan that asks for labels; an entry of `analysis.judged` needs `labels: N`"
        raise Refusal(Problem("no_labels_planned", message, str(path)))
    drawn: dict[tuple[str | None, str], dict[str, bool | None]] = {}
    for pack in samples.of_run(run, Options()).packs.values():
        for human, items in pack.people.items():
            for item_id, item in items.items():
                drawn.setdefault((pack.id, item_id), {})[human] = item.value
    found = (row for batch in rows.merged(run) for row in batch if (row.pack_id, row.item_id) in drawn)
    tasks = [Task(_key(run, row), row, drawn[row.pack_id, row.item_id]) for row in found]
    # The keys are as good as random, so this mixes the packs, and hides which system gave a reply.
    tasks.sort(key=lambda task: task.key)
    return Work(run, sorted({human for task in tasks for human in task.values}), tasks)


def _key(run: reader.Run, row: Row) -> str:
    """Names this very reply. Unlike an id such as 007 or 1-2, no spreadsheet takes it for anything else."""
    trace = run.hashes(filter(None, [row.trace_ref]))
    return "k" + files.sha256(msgspec.json.encode([run.plan_sha256, row, trace]))[:KEY_DIGITS]
