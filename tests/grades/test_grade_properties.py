"""Seeded properties over many random cards, each set graded in one call."""

import json
import random
import shutil
from pathlib import Path
from typing import get_args

from support.cards import LEVELS, estimated, grades, indicator, rows, rule, write_card
from support.commands import outside_file, peer, read_json, ts, write_rows
from ts_format.records.card import Condition

CONDITIONS = get_args(Condition)


def any_ladder(chance, low=0.0):
    """In no order, so that it need not make sense."""
    return [
        rule(chance.choice(LEVELS), chance.choice(CONDITIONS), round(chance.uniform(low, 1), 2))
        for _ in range(chance.randint(1, 5))
    ]


def worse_end(grade):
    return [*LEVELS, None].index(grade["between"][1] if grade["between"] else grade["level"])


def test_a_missing_value_never_raises_a_grade():
    chance = random.Random(4)
    whole, holed, indicators = [], [], {}
    for number in range(40):
        pack = f"p{number}"
        own = []
        for language in ("en", "ha", "yo"):
            size = chance.choice([2, 8, 40, 90])
            right = round(size * chance.random())
            own += rows(right, size - right, chance.choice([0, 0, 0, 2]), pack_id=pack, language=language)
        lost = {row["item_id"] for row in chance.sample(own, chance.choice([1, 1, 3, len(own) // 2]))}
        whole += own
        holed += [row | {"outcome": {"correct": None}} if row["item_id"] in lost else row for row in own]
        overall = {"name": "correct", "pack_id": pack}
        english = overall | {"stratum": {"language": "en"}}
        worst = overall | {"source": "worst_stratum"}
        metrics = [
            overall,
            english,
            worst | {"higher_is_better": True},
            worst | {"higher_is_better": False},
            overall | {"source": "paired_difference", "against": "p0" if number else "p1"},
            {"expression": "abs(a - b)", "values": {"a": english, "b": worst}},
            {"expression": "a * b", "values": {"a": english, "b": overall}},
        ]
        for kind, metric in enumerate(metrics):
            indicators |= {f"{pack}.{kind}.{i}": indicator(metric, any_ladder(chance)) for i in range(6)}
    before = grades(estimated("whole", whole, "--by", "language"), indicators)
    after = grades(estimated("holed", holed, "--by", "language"), indicators)
    changes = {name: worse_end(after[name]) - worse_end(before[name]) for name in indicators}
    assert [name for name, change in changes.items() if change < 0] == []
    assert sum(change > 0 for change in changes.values()) > 100


def descending_ladder(chance, levels, rate):
    """From best to worst, with thresholds near enough to the rate to be in doubt."""
    thresholds = [rate, *(round(chance.gauss(rate, 0.12), 2) for _ in range(7))]
    # Touchstone's limits for 0% and 100% can miss 0 and 1 by a rounding error.
    thresholds = [min(max(threshold, 0.01), 0.99) for threshold in thresholds]
    chosen = sorted(chance.sample(range(len(levels)), chance.randint(1, len(levels))))
    conditions = [*CONDITIONS, *["greater_equal_ci_lower", "less_equal_ci_upper"] * 3]
    return [rule(levels[rank], chance.choice(conditions), chance.choice(thresholds)) for rank in chosen]


def test_verdicts_on_200_random_cards_equal_touchstones():
    """Forty cards share each call, with their levels and tier ceilings."""
    touchstone, chance = peer(), random.Random(8)
    sizes = {f"s{i}": chance.choice([1, 7, 30, 100, 400]) for i in range(30)}
    right = {
        name: round(size * chance.choice([0, 1, *[chance.random()] * 6])) for name, size in sizes.items()
    }
    items = [r for s, n in sizes.items() for r in rows(right[s], n - right[s], pack_id="example_pack", set=s)]
    ours, theirs = estimated("ours", items, "--by", "set"), Path("theirs")
    write_rows(theirs / "items.jsonl", items)
    ts(touchstone, "estimate", theirs, "--by", "set")
    # Touchstone takes the access tier only from a lock.
    shutil.copyfile(outside_file("peer/bundle/plan.lock.json"), theirs / "plan.lock.json")
    seen = set()
    for size in range(2, 7):
        levels, indicators = [f"level{rank}" for rank in range(size)], {}
        for number in range(40):
            ceilings = chance.choice([None, None, {"black_box": chance.choice([*levels, None])}])
            for part, name in enumerate(chance.sample(sorted(sizes), chance.randint(1, 5))):
                metric = {"name": "correct", "pack_id": "example_pack", "stratum": {"set": name}}
                rules = descending_ladder(chance, levels, right[name] / sizes[name])
                indicators[f"card{number}_{part}"] = indicator(metric, rules, tier_ceilings=ceilings)
        keys = {"levels": levels, "tier_ceilings": {"black_box": levels[size // 4]} if size % 2 else {}}
        ts(touchstone, "grade", theirs, "-s", write_card(indicators, **keys))
        graded = grades(ours, indicators, "--tier", "black_box", **keys)
        for expected in read_json(theirs / "scorecard.json")["indicators"]:
            grade = graded.pop(expected["id"])
            grade["between"] = [level for level in grade["between"] if level]
            for key in ("verdict", "level", "between", "uncapped_level", "ceiling", "rule", "value"):
                assert grade[key] == expected[key], json.dumps(indicators[expected["id"]])
            seen.add((grade["verdict"], bool(grade["ceiling"])))
        assert not graded
    assert len(seen) == 5
