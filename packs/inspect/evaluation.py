"""One unit's work: its share of the task's samples, less those that an earlier attempt finished."""

import os
import random
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import inspect_ai
import models
import tasks
from recorder import Recorder
from rows import SampleRows

from ts_core import files
from ts_core.problems import Problem, Refusal
from ts_format import layout, parts
from ts_format.records.row import Row

# JSON, since a secret cannot be blanked inside a compressed log. It is written once, at the end.
LOGGING: dict[str, Any] = {"log_format": "json", "log_buffer": 1 << 30, "log_realtime": False}


def run(systems: dict[str, Any], params: dict[str, Any]) -> None:
    inputs = Path(os.environ.get("TS_INPUT_DIR", "/input")).resolve()
    output = Path(os.environ.get("TS_OUTPUT_DIR", "/output")).resolve()
    done = finished_before()
    roles = {role: models.of_system(role, each, params.get("retries", 5)) for role, each in systems.items()}
    model = roles.pop("system_under_test")
    task = tasks.load(inputs, params["task"], params.get("task_args", {}), model)
    options: dict[str, Any] = {"model_roles": roles, "display": "none", "ctl_server": False, **LOGGING}
    with tempfile.TemporaryDirectory() as scratch:
        (dry_run,) = inspect_ai.eval(task, model, log_dir=scratch, run_samples=False, **options)
    rows = SampleRows(dry_run.eval, params)

    expected = [(sample.id or 0, rows.expected(sample.id or 0, sample.metadata)) for sample in task.dataset]
    rows.labeller.refuse_unseen()
    (commonest, count), *_ = Counter(each.item_id for _, each in expected).most_common(1)
    if count > 1:
        raise Refusal(Problem("repeated_id", f"{count} samples have the id {commonest!r}"))
    shard, shards = params.get("shard", 0), params.get("shards", 1)
    share = due = expected[shard::shards]
    if part := params.get("part"):
        listed = [(each.item_id, each.cluster) for _, each in expected]
        chosen = parts.of_shard(parts.Part(**part), listed, shard, shards)
        share, due = ([expected[place] for place in sorted(places)] for places in chosen)
    tolerant = bool(os.environ.get("TS_AS_INTENDED"))
    recorder = Recorder(output, rows, (each for _, each in share), tolerant=tolerant)
    if not (left := {sample_id for sample_id, each in due if each.item_id not in done}):
        return

    random.seed(params["seed"])
    concurrency = params.get("concurrency", 8)
    logs = inspect_ai.eval(
        inspect_ai.task_with(task, dataset=task.dataset.filter(lambda sample: sample.id in left)),
        model,
        log_dir=str(output / "logs"),
        fail_on_error=False,
        max_samples=concurrency,
        max_connections=concurrency,
        **options,
    )
    recorder.finish(has_succeeded=os.environ.get("TS_HAS_SUCCEEDED") == "1")
    if not logs or logs[0].status != "success":
        cause = logs[0].error.message if logs and logs[0].error else "it was cancelled"
        raise Refusal(Problem("task_failed", f"the task did not finish: {cause}"))


def finished_before() -> set[str]:
    earlier = os.environ.get("TS_RESUME_DIR")
    return {row.item_id for row in files.read_jsonl(Path(earlier, layout.ITEMS), Row)} if earlier else set()
