"""Each scorer beside `exact`, in whole runs of qa: with 1,000 labels, and with 1,000 targets in each row."""

import random
from contextlib import chdir

from bench import bench_qa
from bench.harness import within

ITEMS = 2000
TARGETS = 1000
WORDS = ["the", "of", "a", "to", "and", "that", "it", "for", "we", "can", "see", "each", "card", "bank"]


def run_time(reply, target, count, **params):
    data = [{"id": n, "text": str(n), "target": target(n)} for n in range(count)]
    return bench_qa.run_time(lambda request: reply(int(request.prompt)), data, params)


def measure(work):
    rng = random.Random(0)
    labels = [f"{rng.choice(WORDS)} {rng.choice(WORDS)} case{n}" for n in range(TARGETS)]
    working = " ".join(" ".join(rng.choices(WORDS, k=14)) + f" {n}." for n in range(60))

    def label(n):
        return labels[n % TARGETS]

    numbers = [str(n) for n in range(TARGETS)]
    jobs = {
        "1,000 labels": (ITEMS, label, {
            "choice, announced": ({"scorer": "choice"}, lambda n: f"The answer is {label(n)}.", label),
            "choice, mentioned": ({"scorer": "choice"}, lambda n: f"I would call it {label(n)}.", label),
            "number": ({"scorer": "number"}, lambda n: f"She has {n} left after 3 days.", str),
            "regex": ({"scorer": "regex", "pattern": "is (.*)"}, lambda n: f"It is {label(n)}", label),
            "json": ({"scorer": "json"}, lambda n: f'{{"n": {n}}}', lambda n: {"n": n}),
        }),
        "1,000 targets": (ITEMS // 4, lambda _: labels, {
            "includes": ({"scorer": "includes"}, lambda n: f"It is {label(n)}.", lambda _: labels),
            "choice": ({"scorer": "choice"}, lambda n: f"The answer is {label(n)}.", lambda _: labels),
            "number": ({"scorer": "number"}, lambda n: f"The answer is {n}.", lambda _: numbers),
        }),
    }  # fmt: skip
    with chdir(work):
        for size, (count, exact_target, scorers) in jobs.items():
            exact = run_time(lambda n: f"{working}\n{label(n)}", exact_target, count)
            for name, (params, ending, target) in scorers.items():
                ours = run_time(lambda n, ending=ending: f"{working}\n{ending(n)}", target, count, **params)
                job = f"ts-run, qa, {count:,} replies of 4 KB, {size}, {name}"
                yield within(job, ours, exact, "exact", 2)
