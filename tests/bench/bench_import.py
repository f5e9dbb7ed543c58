"""ts-import beside Inspect's own reader, and on promptfoo's results and a large table."""

import random
import sys
from itertools import cycle

from bench.harness import Line, faster, in_full, once, timed, within
from support.commands import read_rows, write, write_rows
from support.imports import LOGS

# Inspect evaluates its mock model on a few samples, and then writes their copies as one large log.
MAKE_LOGS = """
import sys
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.scorer import includes, match

samples = [Sample(input=f"Question {at}. " * 30, target=["Default", "no"][at % 2]) for at in range(20)]
task = Task(dataset=samples, scorer=[match("begin"), includes()], name="questions")
log = read_eval_log(eval(task, model="mockllm/model", log_dir="logs", display="none")[0].location)
real = log.samples
for name in sys.argv[1:]:
    log.eval.dataset.sample_ids = ids = list(range(1, int(name.partition(".")[0]) + 1))
    log.samples = [real[at % 20].model_copy(update={"id": at}) for at in ids]
    write_eval_log(log, name)
"""
READ_LOG = "import sys; from inspect_ai.log import read_eval_log; assert read_eval_log(sys.argv[1]).samples"


def measure(work):
    names = ["10000.eval", *in_full("20.eval", "10000.json")]
    once([sys.executable, "-c", MAKE_LOGS, *names], cwd=work)
    for name in names:
        count, _, suffix = name.partition(".")
        ours, theirs = timed(["ts-import", work / name]), timed([sys.executable, "-c", READ_LOG, work / name])
        yield faster(
            f"ts-import, {int(count):,} samples as .{suffix}", ours, theirs, versus="Inspect's read_eval_log"
        )

    # Real results, each as a test of its own.
    real = read_rows(LOGS / "promptfoo/twins.jsonl")
    results = (
        result | {"testIdx": at, "testCase": result["testCase"] | {"description": f"test {at}"}}
        for at, result in zip(range(50_000), cycle(real))
    )
    log = write_rows(work / "promptfoo.jsonl", results)
    yield Line("ts-import, 50,000 results of promptfoo as .jsonl", timed(["ts-import", log]))

    rng = random.Random(1)
    for count in (100_000, 1_000_000):
        lines = (
            f"q{at};{rng.choice(['en', 'de'])};{rng.choice(['TRUE', 'FALSE', ''])};0,{rng.randrange(1000)}\n"
            for at in range(count)
        )
        table = write(work / "table.csv", "id;language;correct;rating\n" + "".join(lines))
        options = ["--outcome", "correct", "--score", "rating", "--stratum", "language"]
        once(["ts-import", table, *options, "-o", run := work / f"run-{count}"])
        ours, estimate = timed(["ts-import", table, *options]), timed(["ts-estimate", run / "items.jsonl"])
        yield within(f"ts-import, {count:,} rows of CSV", ours, estimate, "ts-estimate", 2.5)
