"""ts-audit beside the run that it checks, by CPU."""

import random
from contextlib import chdir

from bench.harness import Line, by_cpu
from support import forgery
from support.chat import ChatEndpoint
from support.commands import write_rows

ITEMS = 20_000
MAX_MIB = 200


def measure(work):
    chance = random.Random(1)
    words = [
        "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=chance.randint(2, 9))) for _ in range(5000)
    ]
    with chdir(work), ChatEndpoint(lambda request: "The answer is B.") as endpoint:
        rows = (
            {"text": " ".join(chance.choices(words, k=630)), "target": "ABCD"[n % 4]} for n in range(ITEMS)
        )
        write_rows("data.jsonl", rows)
        pack = forgery.pack(params={"id_column": None, "scorer": "choice", "concurrency": 32})
        run = forgery.freeze("run", endpoint, [pack], forgery.card("quiz"))
        running = by_cpu(["ts-run", run])
        forgery.call("ts_bundle", forgery.finish(run), "--archive", "run.zip")
        audits = {"": by_cpu(["ts-audit", run]), " in a .zip": by_cpu(["ts-audit", "run.zip"])}
    for form, ours in audits.items():
        met = ours.seconds <= running.seconds / 2 and ours.mib < MAX_MIB
        job = f"ts-audit, {ITEMS:,} items of 4 KB{form}, CPU"
        yield Line(job, ours, running, "ts-run", f"2x, {MAX_MIB} MiB", met)
