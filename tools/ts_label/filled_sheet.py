"""From a sheet that people have filled in, to labels.json."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import ts_tables
from ts_core import files
from ts_core.problems import Problem, refuse_any
from ts_format import layout
from ts_format.records.labels import HumanLabel, Labels, Sheet
from ts_format.row_rules import folded
from ts_label import tasks
from ts_label.tasks import KEY, Counts, Work
from ts_tables.outcomes import NEITHER, OUTCOMES, word

OTHER_RUN = "the sheet may be of another run, or the item may have been asked again since"
WORDS = {True: "pass", False: "fail"}


def take(path: Path, file: str, part: str | None) -> Counts:
    with _one_at_a_time(path):
        work = tasks.of(path)
        # Read once, so that the hash is of the very bytes that gave the labels.
        data = Path(file).read_bytes()
        with NamedTemporaryFile(buffering=0) as copy:
            copy.write(data)
            new = _new_labels(
                work, ts_tables.read(Path(copy.name), [KEY, *work.humans], part=part, name=file)
            )
        if new:
            earlier = work.run.labels.sheets if work.run.labels else []
            sheets = [*earlier, Sheet(name=Path(file).name, sha256=files.sha256(data), labels=new)]
            inputs = work.run.hashes([layout.LOCK, layout.ITEMS])
            files.write_json(path / layout.LABELS, Labels(inputs=inputs, sheets=sheets))
    return work.counts(len(new), taken=True)


@contextmanager
def _one_at_a_time(path: Path) -> Iterator[None]:
    """Two sheets taken at once would each write the file without the other's labels."""
    folder = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _new_labels(work: Work, table: ts_tables.Table) -> list[HumanLabel]:
    by_key = {task.key: task for task in work.tasks}
    found: dict[tuple[str, str], tuple[bool, int]] = {}
    problems: list[Problem] = []
    for lines, columns in table.batches([KEY, *work.humans]):
        for line, key, *cells in zip(lines, *columns, strict=True):
            faults = []
            task = by_key.get(folded(key))
            for human, cell in zip(work.humans, cells, strict=True):
                if (said := word(cell)) not in OUTCOMES:
                    # A row that has neither a key nor a label is a total or a note.
                    if task:
                        faults.append(f"{human}: {cell[:60]!r} {NEITHER}; leave it blank if you cannot tell")
                elif (value := OUTCOMES[said]) is None:
                    continue
                elif not task:
                    faults.append(f"the key {key[:60]!r} is not one of this run's; {OTHER_RUN}")
                elif human not in task.values:
                    faults.append(f"this item was not drawn to be labelled for {human}")
                elif task.values[human] == (not value):
                    faults.append(f"{human} was taken as {WORDS[not value]}, and a label is never changed")
                elif (first := found.setdefault((task.key, human), (value, line)))[0] != value:
                    faults.append(
                        f"{human} is {WORDS[not value]} for the same key at {table.place(first[1])}"
                    )
            problems += (table.problem(line, fault, "bad_label") for fault in dict.fromkeys(faults))
    refuse_any(problems)
    return [
        HumanLabel(
            pack_id=task.row.pack_id or "",
            item_id=task.row.item_id,
            human=human,
            value=found[task.key, human][0],
        )
        for task in work.tasks
        for human, value in task.values.items()
        if value is None and (task.key, human) in found
    ]
