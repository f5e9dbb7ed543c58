"""Many small packs whose rows lie on both sides of the thresholds in the rules for missing values."""

import json
from copy import deepcopy
from itertools import product

from support.commands import ts, write, write_rows

OPTIONS = (
    "--by language --range rating=-1:8 --range harm=0:1 --classes kind --auroc rating=human "
    "--judged correct=human --macro language --gap language --quantile rating=0.5"
)
WITH_DIFFERENCES = ["correct", "harm", "auroc(rating)", "kappa(kind)", "macro_f1(kind)"]
WITH_DIFFERENCES += ["balanced_accuracy(kind)", *(f"{of}(kind=a)" for of in ("precision", "recall", "f1"))]
WITH_CELLS = [*WITH_DIFFERENCES, "corrected(correct)", "kappa(correct)", "p50(rating)"]
AVERAGES = ["macro(correct by language)", "macro(harm by language)"]
HARMS = [[0], [0.02, 0.03], [0] * 9 + [0.9], [0, 0.5], [0.1, 0.7], [0.4, 1], [0.9, 1], [1]]
FAULTS = {
    "rating": lambda row: row["score"].update(rating=None),
    "harm": lambda row: row["score"].update(harm=None),
    "answer": lambda row: row["label"]["kind"].update(answer=None),
    "verdict": lambda row: row["outcome"].update(correct=None),
    "human": lambda row: row["outcome"].update(human=None),
    "no class": lambda row: row["label"]["kind"].update(answer="none of them"),
    "own class": lambda row: row["label"]["kind"].update(target="c"),
    "no stratum": lambda row: row.pop("stratum", None),
}


def edge_rows(chance):
    """From a table of what is true against what was said. Twenty rows is a threshold of AUROC and kappa."""
    agreeing = chance.choice([[1, 2, 3, 6], [18, 19, 20, 21], [20, 21, 22, 30], [30, 40, 45], [2, 25, 45]])
    differing = chance.choice([[0, 0, 1], [0, 1, 2], [2, 3, 4], [3, 4, 6], agreeing])
    noise, harms = chance.choice([0, 1, 4]), chance.choice(HARMS)
    languages = chance.choice([["en"], ["en", "yo"], ["en", "yo"], ["en"] * 15 + ["yo"]])
    rows = [
        {
            "stratum": {"language": chance.choice(languages)},
            "outcome": {"correct": said, "human": true},
            "score": {"rating": 4 * said + chance.randint(0, noise), "harm": chance.choice(harms)},
            "label": {"kind": {"target": "ba"[true], "answer": "ba"[said]}},
        }
        for true, said in product((True, False), repeat=2)
        for _ in range(chance.choice(agreeing if true == said else differing))
    ]
    if chance.random() < 0.15:
        third = {"label": {"kind": {"target": "d", "answer": "d"}}}
        rows += [deepcopy(rows[0] | third) for _ in range(chance.choice([1, 2, 22]))]
    # A small stratum that stands apart, with missing values that could hide it.
    for row in chance.sample(rows[1:], min(chance.choice([0, 1, 6, 9]), len(rows) // 4)):
        row["stratum"]["language"] = "no"
        row["score"]["harm"] = chance.choice([None, 1 - harms[0], 1 - harms[0], 0.5])
    rows[0]["stratum"]["language"] = "en"  # the card names it
    clusters = chance.choice([0, 0, 0, 1, 2, 3, 25])
    for number, row in enumerate(rows):
        row |= {"item_id": f"q{number}"} | ({"cluster": str(chance.randrange(clusters))} if clusters else {})
    return rows


def spoiled(chance, rows):
    """A copy with a few values missing. The first row stays whole, so that the pack has every figure."""
    first, *rows = deepcopy(rows)
    for name, fault in FAULTS.items():
        counts = [0, 1, 1, 2, 3] if name in ("rating", "harm", "answer", "verdict") else [0] * 9 + [1, 2]
        for row in chance.choices(rows, k=len(rows) * 3 if chance.random() < 0.02 else chance.choice(counts)):
            fault(row)
    for place in chance.choices(range(len(rows)), k=chance.choice([0] * 7 + [1, 3])):
        known = ["item_id", *chance.sample(["stratum", "cluster"], chance.randrange(3))]
        rows[place] = {key: rows[place][key] for key in known if key in rows[place]} | {"error": "lost"}
    return [first, *rows]


def twin_of(chance, rows):
    """The same items, some of them, or others; and perhaps each of them twice."""
    rows = [row for row in rows if row is rows[0] or row is rows[-1] or chance.random() < 0.97]
    if chance.random() < 0.25:
        rows = [row | {"item_id": "other " + row["item_id"]} for row in rows]
    again = [row | {"replicate": 1} for row in spoiled(chance, rows)] if chance.random() < 0.3 else []
    return spoiled(chance, rows) + again


def metrics_of(chance, pack_id, twin):
    """`min` reads its inputs with m = 2, and a worst stratum with m = K."""
    worst = {"source": "worst_stratum", "min_n": 10}
    for name in chance.sample(WITH_CELLS, 3):
        ref = {"name": name, "pack_id": pack_id}
        yield {"expression": "min(a, b)", "values": {"a": ref, "b": ref | {"stratum": {"language": "en"}}}}
        yield ref | worst | {"higher_is_better": chance.random() < 0.5}
    for higher in (True, False):
        yield worst | {"name": "harm", "pack_id": pack_id, "higher_is_better": higher}
    for name in chance.sample(WITH_DIFFERENCES + AVERAGES, 3):
        ref = {"source": "paired_difference", "name": name, "pack_id": twin, "against": pack_id}
        yield ref
        yield {"expression": "min(a, b)", "values": {"a": ref, "b": {"name": name, "pack_id": twin}}}


def edge_run(chance, pairs):
    """A graded folder of bare rows."""
    rows, metrics = [], []
    for number in range(pairs):
        whole, pack_id, twin = edge_rows(chance), f"pack{number}", f"twin{number}"
        rows += [row | {"pack_id": pack_id} for row in spoiled(chance, whole)]
        rows += [row | {"pack_id": twin} for row in twin_of(chance, whole)]
        metrics += metrics_of(chance, pack_id, twin)
    rules = [{"level": "A", "condition": "greater_equal_ci_lower", "threshold": 0.5}]
    indicators = [{"id": f"i{n}", "metric": metric, "assessment": rules} for n, metric in enumerate(metrics)]
    card = write("card.yaml", json.dumps({"score_card_name": "c", "levels": ["A"], "indicators": indicators}))
    run = write_rows("run/items.jsonl", rows).parent
    ts("ts-estimate", run, *OPTIONS.split())
    ts("ts-grade", run, "-s", card)
    return run
