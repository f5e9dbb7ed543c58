"""Samples of every design, and how far each figure's limits move inwards when a value or a row is lost."""

import random
from typing import NamedTuple

from support.classes import pack_of
from ts_figures.differences import Pair
from ts_figures.estimates import build
from ts_format.records.estimates import Options
from ts_format.records.plan import Auroc, Quantile
from ts_rows.samples import Sample

OPTIONS = Options(
    classes=["x"],
    auroc=[Auroc(score="s", outcome="ok")],
    ranges={"s": (0.0, 1.0), "rank": (0.0, 1.0)},
    calibrate="ok",
    pass_at=[2],
    macro=["group"],
    gap=["group"],
    quantile=[Quantile(score="rank", q=0.5)],
)
GOOD_ENDS = {("largest_gap", False), ("smallest_ratio", True)}


class Design(NamedTuple):
    items: int
    replicates: int = 1
    clusters: int = 0


class Move(NamedTuple):
    """`inwards` is a share of the figure's range, and negative where the limit moved outwards."""

    figure: str
    metric: str
    paired: bool
    upper: bool
    whole_row: bool
    losses: int
    inwards: float
    was: object
    now: object


def two_systems(draw, design):
    classes = "abcde"[: draw.randint(2, 5)]
    items = [
        (draw.choices(classes, range(1, len(classes) + 1))[0], draw.randrange(design.clusters or 1))
        for _ in range(design.items)
    ]
    return [_rows(draw, design, classes, items) for _ in range(2)]


def _rows(draw, design, classes, items):
    skill, level, spread = draw.choice([0.1, 0.5, 0.8, 0.95]), draw.random(), draw.choice([0.02, 0.3])
    rows = []
    for item, (target, cluster) in enumerate(items):
        shared = {"item_id": f"q{item}", "stratum": {"group": str(item % 2)}}
        shared |= {"cluster": f"c{cluster}"} if design.clusters else {}
        for replicate in range(design.replicates):
            answer = target if draw.random() < skill else draw.choice(classes + "?")
            score = draw.random() if draw.random() < 0.1 else draw.gauss(level, spread)
            values = {
                "label": {"x": {"target": target, "answer": answer}},
                "outcome": {"ok": answer == target},
                "confidence": draw.random(),
                "score": {"s": round(min(max(score + spread * (answer == target), 0), 1), 2)},
            }
            rows.append(shared | values | {"replicate": replicate})
    # So that a quantile's move is a share of the rows.
    for rank, row in enumerate(sorted(rows, key=lambda row: (row["score"]["s"], draw.random()))):
        row["score"]["rank"] = rank / len(rows)
    return rows


def lose(row, whole_row):
    if whole_row:
        return row | {"label": {}, "outcome": {}, "score": {}, "error": "lost"}
    target = row["label"]["x"]["target"]
    return row | {
        "label": {"x": {"target": target}},
        "outcome": {"ok": None},
        "score": {"s": None, "rank": None},
    }


def limits(other, rows):
    pack = pack_of(rows, OPTIONS)
    alone = build(Sample("rows", {"items": pack}, {}, None), OPTIONS).estimates
    found = {(each.metric, False): each for each in alone if not each.stratum}
    return found | {(each.metric, True): each for each in Pair(other, pack).differences() if not each.stratum}


def moves(seed, design, losses=3):
    """After each loss, against the complete rows and against those with one loss fewer."""
    draw = random.Random(f"{seed} {design}")
    other, rows = two_systems(draw, design)
    other, whole_row = pack_of(other, OPTIONS), draw.random() < 0.3
    seen = [limits(other, rows)]
    for place in draw.sample(range(len(rows)), losses):
        rows[place] = lose(rows[place], whole_row)
        seen.append(limits(other, rows))
        for (metric, paired), now in seen[-1].items():
            width = (2 if now.figure == "kappa" else 1) * (2 if paired else 1)
            before = [each[metric, paired] for each in (seen[0], seen[-2]) if (metric, paired) in each]
            for upper in (False, True) if before else ():
                # A row that leaves its stratum can only make a gap's good end look less good.
                if whole_row and (now.figure, upper) in GOOD_ENDS:
                    continue
                was = (max if upper else min)(before, key=lambda each: each.high if upper else each.low)
                inwards = (was.high - now.high if upper else now.low - was.low) / width
                yield Move(now.figure, metric, paired, upper, whole_row, len(seen) - 1, inwards, was, now)
