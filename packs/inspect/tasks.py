"""Loading the user's task, and refusing what a contained run cannot do."""

import os
import random
from pathlib import Path
from typing import Any

from inspect_ai import Task, list_tasks, task_with

# Inspect has no public way to get a Task from its file without also running it.
from inspect_ai._eval.loader import create_tasks
from inspect_ai.model import Model

from ts_core.problems import Problem, Refusal, suggestion


def load(inputs: Path, given: str, arguments: dict[str, Any], model: Model) -> Task:
    """`given` is FILE or FILE@TASK. The plan's model and settings take the place of the task's own."""
    file, _, name = given.partition("@")
    if not (inputs / file).is_file():
        known = [str(path.relative_to(inputs)) for path in inputs.rglob("*.py")]
        raise Refusal(Problem("no_task", f"task: no input is named {file!r}{suggestion(file, known)}"))
    os.chdir(inputs)
    names = [found.name for found in list_tasks(file, root_dir=inputs)]
    if not names:
        raise Refusal(Problem("no_task", "has no function marked @task", file))
    if name not in names and (name or len(names) > 1):
        message = f"say which task to run, as in `task: {file}@{names[0]}`{suggestion(name, names)}"
        raise Refusal(Problem("no_task", message, file))
    # A sample's default id is its place, so a shuffle must be the same in every unit and run.
    random.seed(0)
    (task,) = create_tasks([f"{file}@{name or names[0]}"], arguments, inputs)
    if task.sandbox or any(sample.sandbox for sample in task.dataset):
        message = (
            "the task needs one of Inspect's sandboxes, which a contained pack cannot start; "
            "run it with Inspect itself, and give the log to ts-import"
        )
        raise Refusal(Problem("needs_sandbox", message, file))
    if (task.epochs or 1) > 1:
        message = f"the task has epochs; take them out, and give the pack `replicates: {task.epochs}`"
        raise Refusal(Problem("has_epochs", message, file))
    for place, sample in enumerate(task.dataset, 1):
        sample.id = place if sample.id is None else sample.id
    return task_with(task, model=model, config=task.config.merge(model.config))
