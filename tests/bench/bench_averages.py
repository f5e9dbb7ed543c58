"""Macro averages, quantiles, gaps and rankings, each beside a plain estimate of the same rows."""

import random

import msgspec

from bench.bench_figures import MILLION, Shape, write
from bench.harness import Line, timed, within

OPTIONS = (["--macro", "topic"], ["--quantile", "quality0=0.95"], ["--gap", "topic"])


def write_systems(path, systems, items, lacking=0.0):
    draw = random.Random(0)
    hardness = [draw.random() for _ in range(items)]
    with path.open("wb") as file:
        for system in range(systems):
            for item in draw.sample(range(items), round(items * (1 - lacking))):
                correct = 0.7 * hardness[item] + 0.3 * draw.random() < 0.6 + system / 500
                row = {
                    "item_id": f"item.{item}",
                    "pack_id": f"model{system}",
                    "outcome": {"correct": correct},
                }
                file.write(msgspec.json.encode(row) + b"\n")
    return path


def measure(work):
    shapes = {
        "": Shape(rows=MILLION, scores=1),
        " with replicates, clusters and errors": Shape(
            MILLION, scores=1, replicates=2, missing=0.01, clusters=20_000
        ),
    }
    for number, (name, shape) in enumerate(shapes.items()):
        command = ["ts-estimate", write(work / f"million{number}", shape) / "items.jsonl"]
        plain = timed(command)
        for option in OPTIONS:
            yield within(
                f"{option[0]}, a million rows{name}", timed([*command, *option]), plain, "a plain estimate", 2
            )
    rows = write(work / "replicates", Shape(rows=MILLION, scores=1, replicates=2))
    ours = timed(["ts-estimate", rows, "--by", "topic", "--calibrate", "correct0"])
    yield Line(
        "--by and --calibrate, a million rows of 500,000 items",
        ours,
        target="under 200 MiB",
        met=ours.mib < 200,
    )
    rows = write_systems(work / "packs.jsonl", 50, 20_000)
    ours, plain = timed(["ts-estimate", rows, "--macro", "pack"]), timed(["ts-estimate", rows])
    yield within("--macro pack, a million rows", ours, plain, "a plain estimate", 2)
    for name, lacking in (("", 0), (", each lacking 1%", 0.01)):
        rows = write_systems(work / "systems.jsonl", 50, 10_000, lacking)
        ours, plain = timed(["ts-rank", rows]), timed(["ts-estimate", rows])
        yield within(f"ts-rank, 50 systems on 10,000 items{name}", ours, plain, "ts-estimate", 3)
