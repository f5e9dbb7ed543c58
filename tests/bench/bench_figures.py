"""ts-estimate and ts-compare, on usual rows and on awkward ones."""

import random
import shlex
from typing import NamedTuple

import msgspec

from bench.harness import PEER, Line, faster, in_full, timed, within

MILLION = 1_000_000


class Shape(NamedTuple):
    rows: int = 100_000
    outcomes: int = 1
    scores: int = 0
    strata: int = 10
    replicates: int = 1
    missing: float = 0
    clusters: int = 0
    prefix: str = "item."
    shuffled_keys: bool = False


def write(folder, shape, seed=0):
    """A directory with only items.jsonl, in the form that both Touchstone and ts-estimate read."""
    draw = random.Random(seed)
    items = shape.rows // shape.replicates
    folder.mkdir()
    with (folder / "items.jsonl").open("wb") as file:
        for number in range(shape.rows):
            replicate, item = divmod(number, items)
            row = {
                "item_id": f"{shape.prefix}{item:07}",
                "pack_id": "bench",
                "replicate": replicate,
                "stratum": {"topic": f"topic{item % shape.strata}", "level": ("easy", "hard")[item % 3 % 2]},
                "outcome": {f"correct{i}": draw.random() < 0.8 for i in range(shape.outcomes)},
                "score": {f"quality{i}": round(draw.random(), 4) for i in range(shape.scores)},
                "confidence": round(draw.random(), 4),
                "cost": {"tokens": draw.randrange(20, 400)},
            }
            if shape.clusters:
                row["cluster"] = f"passage{item % shape.clusters}"
            if shape.missing and draw.random() < shape.missing:
                row |= {"outcome": {}, "score": {}, "error": "timed out"}
            file.write(msgspec.json.encode(shuffled(row, draw) if shape.shuffled_keys else row) + b"\n")
    return folder


def shuffled(value, draw):
    if not isinstance(value, dict):
        return value
    return {key: shuffled(value[key], draw) for key in draw.sample(list(value), len(value))}


def ours(folder, *options):
    return timed(["ts-estimate", folder, "--by", "topic", *options])


def piped(rows):
    return timed(f"cat {shlex.quote(str(rows))} | ts-estimate - --by topic")


def theirs(folder, *options):
    return timed(
        [PEER, "estimate", folder, "--by", "topic", "--out", folder.parent / "theirs.json", *options]
    )


def interfaces(folder, size, other, times=2):
    """Touchstone takes only a directory, so each of our ways in is timed beside that."""
    rows = folder / "items.jsonl"
    yield faster(f"ts-estimate, {size}, file", ours(rows), other, times)
    yield faster(f"ts-estimate, {size}, pipe", piped(rows), other, times)
    yield faster(f"ts-estimate, {size}, --json", ours(folder, "--json"), other, times)


def small(work):
    rates = write(work / "small-rates", Shape(rows=400, replicates=2))
    yield faster("ts-estimate, 400 rows of rates", ours(rates), theirs(rates))
    folder = write(work / "small", Shape(rows=400, replicates=2, scores=1))
    other, base = theirs(folder), ours(folder)
    yield faster("ts-estimate, 400 rows with a score", base, other)
    yield from interfaces(folder, "400 rows", other)
    yield within("ts-compare, 400 rows each", timed(["ts-compare", rates, folder]), base, "ts-estimate", 2.5)


def medium(work):
    folder = write(work / "medium", Shape(scores=1))
    other = theirs(folder)
    yield faster("ts-estimate, 100,000 rows with a score", ours(folder), other, 50)
    yield from interfaces(folder, "100,000 rows", other, 50)


def awkward(work):
    shapes = {
        "50 outcomes a row": Shape(outcomes=50),
        "10,000 strata": Shape(strata=10_000),
        "long non-ASCII ids": Shape(prefix="Ìbéèrè/問題/" * 20),
        "keys in changing order": Shape(outcomes=5, shuffled_keys=True),
        "100 replicates": Shape(replicates=100),
    }
    for number, (name, shape) in enumerate(shapes.items()):
        folder = write(work / f"awkward{number}", shape)
        yield faster(f"ts-estimate, 100,000 rows, {name}", ours(folder), theirs(folder))
    # Touchstone refuses rows with an error or a cluster, and takes about a minute for each score.
    shapes = {
        "25 outcomes and 25 scores a row": Shape(outcomes=25, scores=25),
        "40% missing": Shape(scores=1, missing=0.4),
        "20,000 clusters": Shape(scores=1, clusters=20_000),
    }
    for number, (name, shape) in enumerate(shapes.items()):
        yield Line(f"ts-estimate, 100,000 rows, {name}", ours(write(work / f"ours{number}", shape)))


def large(work):
    folder = write(work / "large", Shape(rows=MILLION))
    base, other = ours(folder), theirs(folder)
    met = other.seconds / base.seconds >= 10 and base.mib < 250
    yield Line("ts-estimate, a million rows", base, other, target="10x in 250 MiB", met=met)
    yield from interfaces(folder, "a million rows", other, 10)
    cells = ours(write(work / "cells", Shape(rows=MILLION, strata=10_000)))
    yield within("ts-estimate, a million rows in 10,000 cells", cells, base, "10 cells", 2)
    second = write(work / "second", Shape(rows=MILLION), seed=1)
    compared = timed(["ts-compare", folder, second, "--by", "topic"])
    yield within("ts-compare, a million rows each", compared, base, "ts-estimate", 2.5)


def huge(work):
    """Touchstone would need about 20 GiB for these."""
    folder = write(work / "huge", Shape(rows=10 * MILLION))
    rows, base = folder / "items.jsonl", ours(folder)
    yield Line("ts-estimate, 10 million rows", base)
    yield Line("ts-estimate, 10 million rows, file, --json", ours(rows, "--json"))
    yield Line("ts-estimate, 10 million rows, pipe", piped(rows))
    compared = timed(["ts-compare", folder, rows, "--by", "topic"])
    yield within("ts-compare, 10 million rows each", compared, base, "ts-estimate", 2.5)


def measure(work):
    for part in (small, large, *in_full(medium, awkward, huge)):
        yield from part(work)
