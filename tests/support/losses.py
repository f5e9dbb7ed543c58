"""Samples of every design, and every figure's limits as their values and rows are lost one by one."""

import random
from typing import NamedTuple

from support.classes import pack_of
from ts_figures.differences import Pair
from ts_figures.estimates import build
from ts_format.records.estimates import Options
from ts_format.records.plan import Auroc, Judged, Quantile
from ts_rows.samples import Sample
from ts_stats.arithmetic import between


class Design(NamedTuple):
    items: int
    replicates: int = 1
    clusters: int = 0

    @property
    def options(self):
        return Options(
            classes=["x"],
            auroc=[Auroc(score="s", outcome="ok")],
            ranges={"s": (0.0, 1.0)},
            calibrate="ok",
            pass_at=[2],
            macro=["group"],
            gap=["group"],
            quantile=[Quantile(score="s", q=0.5)],
            judged=[Judged(judge="ok", human="human")] * (self.replicates == 1),
        )


def two_systems(draw, design):
    classes = "abcde"[: draw.choice([2, 2, 3, 5])]
    items = [
        {
            "target": draw.choices(classes, range(1, len(classes) + 1))[0],
            "cluster": f"c{draw.randrange(design.clusters)}" if design.clusters else None,
            "group": draw.choices("pqr", [5, 5, 1])[0],
        }
        for _ in range(design.items)
    ]
    return [[*_rows(draw, design, classes, items)] for _ in range(2)]


def _rows(draw, design, classes, items):
    skill, level, spread = draw.choice([0.1, 0.5, 0.8, 0.95]), draw.random(), draw.choice([0.02, 0.3])
    for number, item in enumerate(items):
        for replicate in range(design.replicates):
            answer = item["target"] if draw.random() < skill else draw.choice(classes + "?")
            right = answer == item["target"]
            score = draw.random() if draw.random() < 0.1 else draw.gauss(level, spread)
            yield {
                "item_id": f"q{number}",
                "replicate": replicate,
                "cluster": item["cluster"],
                "stratum": {"group": item["group"]},
                "label": {"x": {"target": item["target"], "answer": answer}},
                "outcome": {"ok": right, "human": right == (draw.random() < 0.9)},
                "confidence": draw.random(),
                "score": {"s": round(min(max(score + spread * right, 0), 1), 2)},
            }


def without_values(row):
    label = {name: {"target": each["target"]} for name, each in row.get("label", {}).items()}
    return row | {"label": label, "outcome": row["outcome"] | {"ok": None}, "score": {"s": None}}


def without_a_score(row):
    return row | {"score": {"s": None}}


def without_anything(row):
    return row | {"label": {}, "outcome": {}, "score": {}, "confidence": None, "error": "lost"}


def without_its_stratum(row):
    return without_anything(row) | {"stratum": {}}


LOSSES = without_values, without_a_score, without_anything, without_its_stratum


def limits(systems, options, m):
    """Of the second system's figures, and of their differences from the first's."""
    a, b = (pack_of(rows, options) for rows in systems)
    alone = build(Sample("rows", {"items": b}, {}, None), options, m).estimates
    found = {"alone": alone, "paired": Pair(a, b).differences(m=m)}
    return {
        (each.figure, each.metric, how): between(each.low, each.high)
        for how, figures in found.items()
        for each in figures
        if not each.stratum
    }


def steps(seed, design, losses=3):
    """Each figure's name, with its limits before and after one more loss."""
    draw = random.Random(f"{seed} {design}")
    systems, m, lose = two_systems(draw, design), draw.choice([1, 1, 25]), LOSSES[seed % len(LOSSES)]
    before = limits(systems, design.options, m)
    for place in draw.sample(range(len(systems[0])), min(losses, len(systems[0]) - 1)):
        rows = systems[draw.random() < 0.8]
        rows[place] = lose(rows[place])
        after = limits(systems, design.options, m)
        yield from ((name, before[name], after[name]) for name in before.keys() & after.keys())
        before = after
