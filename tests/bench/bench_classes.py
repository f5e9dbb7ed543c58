"""Class figures and AUROC, beside a plain estimate of the same rows and beside a bootstrap."""

import random
import sys

import msgspec

from bench.harness import faster, once, timed, within

BOOTSTRAP = """
import json, sys
import numpy as np
from sklearn.metrics import f1_score
labels = [json.loads(line)["label"]["intent"] for line in open(sys.argv[1])]
_, numbers = np.unique([(each["target"], each["answer"]) for each in labels], return_inverse=True)
true, given = numbers.reshape(-1, 2).T
draws = (np.random.randint(len(true), size=len(true)) for _ in range(1000))
print(np.percentile([f1_score(true[draw], given[draw], average="macro") for draw in draws], [2.5, 97.5]))
"""


def write(path, rows, *, replicates=1, missing=0.0, clusters=0):
    draw = random.Random(0)
    with path.open("wb") as file:
        for number in range(rows):
            replicate, item = divmod(number, rows // replicates)
            target = f"intent_{item * 7919 % 77}"
            answer = target if draw.random() < 0.8 else f"intent_{draw.randrange(77)}"
            lost = draw.random() < missing
            row = {
                "item_id": f"item.{item:07}",
                "replicate": replicate,
                "outcome": {"correct": None if lost else answer == target},
                "label": {"intent": {"target": target, "answer": None if lost else answer}},
                "confidence": draw.random() ** (0.5 if answer == target else 1),
            }
            row |= {"cluster": f"c{item % clusters}"} if clusters else {}
            file.write(msgspec.json.encode(row) + b"\n")
    return path


def measure(work):
    shapes = {
        "": {},
        ", 1% missing": {"missing": 0.01},
        " with replicates, clusters and errors": {"replicates": 2, "missing": 0.01, "clusters": 20_000},
    }
    for name, shape in shapes.items():
        rows = write(work / "million.jsonl", 1_000_000, **shape)
        plain = timed(["ts-estimate", rows])
        for option in (["--classes", "intent"], ["--auroc", "confidence=correct"]):
            ours = timed(["ts-estimate", rows, *option])
            job = f"{option[0]}, a million rows{name}"
            yield within(job, ours, plain, "a plain estimate", 2)
    rows = write(work / "intents.jsonl", 100_000)
    ours, theirs = (
        timed(["ts-estimate", rows, "--classes", "intent"]),
        once([sys.executable, "-c", BOOTSTRAP, rows]),
    )
    yield faster("macro-F1, 77 classes, 100,000 rows", ours, theirs, 20, "1,000 bootstrap samples")
