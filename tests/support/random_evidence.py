"""Random plans, rows and cards, using every kind of figure and rule."""

import json
from pathlib import Path

from support import evidence
from support.commands import read_json, ts, write, write_rows

LEVELS = ["A", "B", "C", "D"]
POINT_CONDITIONS = ["greater_equal", "greater_than", "less_equal", "less_than", "equal_to"]
INTERVAL_CONDITIONS = ["greater_equal_ci_lower", "less_equal_ci_upper"] * 4 + [
    "threshold_crossed_by_interval"
]
EXPRESSIONS = [
    "a - b",
    "(a + b) / 2",
    "-a * b + 1",
    "a / b",
    "min(a, b)",
    "max(a, b, 0.3)",
    "abs(a - b)",
    "avg(a, b)  # the mean",
    "round(a - b, 1)",
    "a if a >= b else b",
    "(0.2 < a <= b) or not (a != b)",
    "(a > 0.5 and b == 1) + a",
]
LANGUAGES, TOPICS = ["en", "no", "yo"], ["cards", "loans"]
WEIGHTS = {"cards": 1, "loans": 2.5}
CLASSES = ["bug", "praise", "query", "refund"]
CLASS_FIGURES = [
    "macro_f1(kind)",
    "balanced_accuracy(kind)",
    "kappa(kind)",
    "auroc(rating)",
    "auroc(latency)",
]
CLASS_FIGURES += [f"{figure}(kind=bug)" for figure in ("precision", "recall", "f1")]
AVERAGES = ["macro(correct by language)", "macro(correct by topic)", "macro(rating by topic)"]
AVERAGES += [
    "p50(latency)",
    "p90(rating)",
    "largest_gap(correct by language)",
    "largest_gap(rating by topic)",
]
AVERAGES += ["smallest_ratio(correct by language)", "smallest_ratio(rating by topic)"]
THRESHOLDS = {"rating": (1, 5), "macro(rating by topic)": (1, 5), "p90(rating)": (1, 5)}
THRESHOLDS |= dict.fromkeys(["latency", "p50(latency)", "largest_gap(rating by topic)"], (0, 4))
THRESHOLDS |= dict.fromkeys(["kappa(kind)", "kappa(correct)"], (-1, 1))
NO_DIFFERENCE = ("corrected", "kappa(correct)", "p50", "p90", "largest_gap", "smallest_ratio")


def maybe(chance, odds):
    return chance.random() < odds


def random_rows(chance, replicates, prefix, *, frozen, stops=False):
    """For each replicate, its rows."""
    count, skill = chance.choice([1, 3, 12, 40, 40, 150]), chance.choice([0, 0.5, 0.7, 0.9, 1])
    faults, clusters = chance.choice([0, 0, 0.03, 0.3, 1]), chance.choice([0, 0, 1, 5, 30])
    if stops:
        count, clusters = chance.choice([45, 70, 130, 260]), chance.choice([0, 0, 150])
    languages, sparse = LANGUAGES[: chance.choice([2, 3, 3])], chance.choice([0, 0, 0.2])
    # Without a manifest, a figure that no row has would be an unknown name.
    unsure, outage = frozen and maybe(chance, 0.1), frozen and maybe(chance, 0.05)
    rows, classes = [[] for _ in range(replicates)], CLASSES[: chance.randint(1, 4)]
    for number in range(count):
        item = {"item_id": f"{prefix}{number}"}
        item["stratum"] = {
            "language": chance.choice(languages),
            "topic": chance.choice(TOPICS) if number else "cards",
        }
        if number and maybe(chance, sparse):
            del item["stratum"][chance.choice(["language", "topic"])]
        if clusters and not maybe(chance, sparse):
            item["cluster"] = f"passage {chance.randrange(clusters)}"
        ease = skill if maybe(chance, 0.7) else chance.random()
        target = chance.choice(classes) if number else "bug"
        for of_replicate in rows:
            row = json.loads(json.dumps(item)) | observation(chance, ease)
            answer = target if row["outcome"]["correct"] else chance.choice([*CLASSES, "none of them"])
            row["label"] = {"kind": {"target": target, "answer": answer}}
            if number and maybe(chance, sparse):
                del row[chance.choice(["confidence", "score", "cost", "label"])]
                row["stratum"]["topic"] = chance.choice(TOPICS)
            if number and maybe(chance, faults):
                spoil(chance, row)
            if unsure:
                row.pop("confidence", None)
            if outage:
                row = item | {"error": "outage"}
            of_replicate.append(row)
    return rows


def observation(chance, ease):
    correct = maybe(chance, ease)
    return {
        "outcome": {"correct": correct, "human": chance.choice([correct, correct, not correct, None])},
        "score": {"rating": chance.randint(3 if correct else 1, 5), "latency": chance.lognormvariate(0, 1)},
        "confidence": chance.choice([chance.random(), round(chance.random(), 1), 0.95]),
        "cost": {"tokens": chance.randrange(100), "usd": chance.random() / 1000},
    }


def spoil(chance, row):
    fault = chance.randrange(4)
    if "label" in row and maybe(chance, 0.8):
        row["label"]["kind"]["answer"] = None
    elif fault > 1:
        row.pop("label", None)
    if fault == 0:
        row["outcome"]["correct"] = None
    elif fault == 1:
        row["score"] = {"rating": None, "latency": 2.5}
    else:
        del row["outcome"]
        row |= {"error": "timeout"} if fault == 2 else {"score": {}}


def random_pack(chance, project, pack_id, replicates, stops):
    rows = random_rows(chance, replicates, chance.choice("qqqr"), frozen=True, stops=stops)
    shards = chance.choice([1, 1, 2]) if len(rows[0]) > 3 else 1
    announces, drops, resumes = maybe(chance, 0.5), maybe(chance, 0.3), maybe(chance, 0.3)
    outputs = {}
    for replicate, of_replicate in enumerate(rows):
        for shard in range(shards):
            share, unit = of_replicate[shard::shards], f"{replicate}-{shard}"
            written = [row for place, row in enumerate(share) if not (place and drops and maybe(chance, 0.1))]
            chance.shuffle(written)
            written[0]["trace_ref"] = chance.choice(["trace.txt", "./trace.txt", "/output/trace.txt"])
            attempts = [written]
            if resumes and maybe(chance, 0.6):
                half = len(written) // 2 + 1
                again = [{**row, **observation(chance, 1), "error": None} for row in written[:half:2]]
                attempts = [written[:half], again + written[half:]]
                outputs[f"{unit}-1/crash"] = ""
            if stops and len(attempts) == 1:
                attempts.append([])  # every row comes at once, and each look counts those that are due
            for attempt, its_rows in enumerate(attempts, 1):
                outputs |= {f"{unit}-{attempt}/items.jsonl": its_rows, f"{unit}-{attempt}/trace.txt": "t"}
                if announces or stops:
                    described = ("item_id", "stratum", "cluster")
                    entries = [{key: row[key] for key in described if key in row} for row in share]
                    for entry, row in zip(entries, share, strict=True):
                        if "label" in row and maybe(chance, 0.8):
                            entry["label"] = {"kind": {"target": row["label"]["kind"]["target"]}}
                    outputs[f"{unit}-{attempt}/expected.jsonl"] = entries
    manifest = {
        "strata": [{"name": "language", "values": LANGUAGES}],
        "outcomes": ["correct", "human"],
        "scores": [
            {"name": "rating", "min": 1, "max": 5},
            chance.choice(["latency", {"name": "latency", "min": 0}]),
        ],
        "labels": ["kind"],
        "calibrates": "correct",
        "shards": True,
        "resumes": resumes or stops,
        "parts": stops,
    }
    entry = {"replicates": replicates, "shards": shards, "strata": ["topic"]}
    if maybe(chance, 0.3):
        entry["items"] = len(rows[0]) + chance.choice([0, 0, 0 if stops else 2])
    return evidence.add_pack(project, pack_id, manifest, outputs, **entry)


def random_reference(chance, replicates, frozen):
    """A reference, the range of its thresholds, and whether it has an interval."""
    pack_id = chance.choice(["one", "two"])
    names = ["correct"] * 3 + ["rating", "latency", "brier(correct)", "confident_and_wrong(correct)"]
    names += ["pass@2(correct)", "pass^2(correct)"] if replicates > 1 else ["corrected(correct)"] * 2
    if maybe(chance, 0.35):
        names = CLASS_FIGURES + ["kappa(correct)"] * (replicates == 1)
    elif maybe(chance, 0.4):
        names = AVERAGES
    elif maybe(chance, 0.1):
        names, pack_id = ["macro(correct by pack)"], "all-packs"
    ref = {"name": chance.choice(names), "pack_id": pack_id}
    bounds = THRESHOLDS.get(ref["name"], (0, 1))
    has_cells = " by " not in ref["name"]
    sources = ["estimate", "paired_difference"] * 3 + [
        "worst_stratum",
        "worst_stratum",
        "gap",
        "ratio",
    ] * has_cells
    source = chance.choice(sources + ["calibration", "other"] * (pack_id != "all-packs"))
    if source in ("gap", "ratio") and frozen and not ref["name"].startswith("kappa"):
        stratum, versus = ({"language": language} for language in chance.sample(LANGUAGES, 2))
        ref |= {"source": source, "stratum": stratum, "versus": versus}
        return ref, (-0.4, 0.4) if source == "gap" else (0.5, 1.5), True
    if source == "calibration":
        return {**ref, "name": "correct", "source": source}, (0, 1), True
    if source == "other" and replicates > 1:
        return {**ref, "name": "correct", "source": "replicate_variance"}, (0, 1), False
    if source == "other" and frozen:
        return {"name": chance.choice(["bleu", "rare"]), "pack_id": "summary"}, (0, 1), False
    language = chance.choice(LANGUAGES) if frozen and has_cells else None
    if source == "worst_stratum":
        ref |= {
            "source": source,
            "min_n": chance.choice([1, 5, 15, 30]),
            "higher_is_better": maybe(chance, 0.6),
        }
        ref["keys"] = chance.choice([[], ["language"], ["topic"], ["language", "topic"]])
        if language and "language" not in ref["keys"] and maybe(chance, 0.4):
            ref["stratum"] = {"language": language}
        return ref, bounds, True
    if language and maybe(chance, 0.5):
        ref["stratum"] = {"language": language} | ({"topic": "cards"} if maybe(chance, 0.2) else {})
    if source == "paired_difference" and not ref["name"].startswith(NO_DIFFERENCE):
        ref["source"] = source
        if maybe(chance, 0.6) and pack_id != "all-packs":
            ref["against"] = "two" if pack_id == "one" else "one"
        return ref, (-0.4, 0.4), True
    return ref | ({"bundle": "prior"} if maybe(chance, 0.15) else {}), bounds, True


def random_indicator(chance, name, replicates, frozen):
    metric, bounds, has_interval = random_reference(chance, replicates, frozen)
    if maybe(chance, 0.3):
        expression = chance.choice(EXPRESSIONS)
        # The card checks want thresholds within an expression's range, so its inputs are shares.
        while bounds != (0, 1):
            metric, bounds, has_interval = random_reference(chance, replicates, frozen)
        while (other := random_reference(chance, replicates, frozen))[1] != (0, 1):
            pass
        metric = {"expression": expression, "values": {"b": other[0], "a": metric}}
        bounds, has_interval = (0.3, 1), has_interval and other[2]
    conditions = POINT_CONDITIONS + INTERVAL_CONDITIONS * has_interval
    rules = [
        {
            "level": level,
            "condition": chance.choice(conditions),
            "threshold": round(chance.uniform(*bounds), chance.choice([1, 2])),
        }
        for level in sorted(chance.choices(LEVELS[:3], k=chance.randint(1, 3)))
    ]
    if maybe(chance, 0.7):
        rules.append({"level": "D", "condition": "greater_equal", "threshold": -100})
    indicator = {"id": name, "metric": metric, "assessment": rules}
    if maybe(chance, 0.2):
        indicator["tier_ceilings"] = {"black_box": chance.choice([*LEVELS, None])}
    return indicator


def random_card(chance, replicates, frozen):
    return {
        "score_card_name": "random",
        "levels": LEVELS,
        "tier_ceilings": {"black_box": chance.choice("AAB"), "white_box": "A"},
        "summary_only_ceiling": chance.choice("BC"),
        "indicators": [
            {"id": "asked", "metric": {"source": "audit", "question": "Is there an appeal?"}},
            *(random_indicator(chance, f"i{number}", replicates, frozen) for number in range(40)),
        ],
    }


def frozen_run(chance, project, replicates, card, **plan):
    stops = plan.get("stop_early", False)
    packs = [random_pack(chance, project, pack_id, replicates, stops) for pack_id in ("two", "one")]
    results = [{"bleu": chance.random(), "rare": 0.5}, {"bleu": 1}]
    outputs = {f"{replicate}-0-1/result.json": json.dumps(result) for replicate, result in enumerate(results)}
    if not stops:
        packs.append(evidence.add_pack(project, "summary", {"emits_items": False}, outputs, replicates=2))
    analysis = {"pass_at": [2]} if replicates > 1 else {"judged": [{"judge": "correct", "human": "human"}]}
    analysis["by"] = chance.choice([[], ["topic"]] * (not plan) + [["language", "topic"]])
    analysis["classes"] = ["kind"]
    analysis["auroc"] = [{"score": score, "outcome": "correct"} for score in ("rating", "latency")]
    analysis["macro"] = ["language", "pack", chance.choice(["topic", {"by": "topic", "weights": WEIGHTS}])]
    analysis["quantile"] = [{"score": "latency", "q": 0.5}, {"score": "rating", "q": 0.9}]
    analysis["gap"] = ["topic", {"by": "language", "min_n": chance.choice([1, 5, 15])}]
    run = evidence.freeze(project, packs, card, analysis=analysis, seed=chance.randrange(1000), **plan)
    evidence.run_to_the_end(run)
    ts("ts-estimate", run, *chance.choice([[], [], ["--by", "language"], ["--auroc", "confidence=human"]]))
    return run


def bare_run(chance, project, replicates, _card):
    rows = [
        {**row, "pack_id": pack_id, "replicate": replicate}
        for pack_id in ("one", "two")
        for replicate, its_rows in enumerate(
            random_rows(chance, replicates, chance.choice("qqr"), frozen=False)
        )
        for row in its_rows
    ]
    chance.shuffle(rows)
    run = write_rows(Path(project, "run/items.jsonl"), rows).parent.resolve()
    options = "--by language --by topic --calibrate correct --range rating=1:5 --classes kind "
    options += "--auroc rating=correct --auroc latency=correct --auroc confidence=correct "
    options += "--macro language --macro topic --macro pack --gap language --gap topic "
    options += "--quantile latency=0.5 --quantile rating=0.9 "
    ts(
        "ts-estimate",
        run,
        *(options + ("--pass-at 2" if replicates > 1 else "--judged correct=human")).split(),
    )
    return run


def random_bundle(chance, frozen):
    """A graded run, and the options that name its prior run, if it has one."""
    replicates = chance.choice([1, 1, 2, 3])
    card, make = random_card(chance, replicates, frozen), frozen_run if frozen else bare_run
    run, prior, options = make(chance, "now", replicates, card), [], []
    if maybe(chance, 0.6):
        prior = ["--prior", make(chance, "before", replicates, card)]
        ts("ts-bundle", prior[1])
    if not frozen:
        options += ["-s", write("card.yaml", json.dumps(card)), "--tier", "black_box"]
    if maybe(chance, 0.7):
        answers = {"audit_name": "spring", "assessor": "office", "assessed_utc": "2026-04-01T09:00:00Z"}
        answers["responses"] = {"asked": {"level": chance.choice(LEVELS), "evidence": "a ticket"}}
        options += ["--audit", write("audit.yaml", json.dumps(answers))]
    ts("ts-grade", run, *options, *prior)
    return run, prior


def random_stopping_bundle(chance, early):
    """As `random_bundle`. Forty indicators are seldom all settled, so one that stops early has easy rules."""
    replicates = chance.choice([1, 1, 2])
    card = random_card(chance, replicates, frozen=True)
    unfit = ['"summary"', "replicate_variance"]
    indicators = [each for each in card["indicators"] if not any(word in json.dumps(each) for word in unfit)]
    for each in indicators[1:] if early else []:
        each["assessment"] = [{"level": "D", "condition": "greater_equal", "threshold": -100}]
    card["indicators"] = [each for each in indicators if not early or "latency" not in json.dumps(each)]
    plain = {"id": "plain", "metric": {"name": "correct", "pack_id": "one"}}
    plain["assessment"] = [{"level": "A", "condition": "greater_equal_ci_lower", "threshold": 0.5}]
    of_prior = card | {"indicators": [plain]}
    prior = frozen_run(chance, "before", replicates, of_prior, stop_early=maybe(chance, 0.6))
    ts("ts-grade", prior)
    ts("ts-bundle", prior)
    # A prior that stopped early may not have met the class, and then no card may name it.
    tables = read_json(prior / "estimates.json").get("confusion", [])
    if sum(row["target"] == "bug" for table in tables for row in table["classes"]) < 2:
        card["indicators"] = [each for each in card["indicators"] if "=bug" not in json.dumps(each)]
    run = frozen_run(chance, "now", replicates, card, stop_early=True, prior=str(prior))
    ts("ts-grade", run)
    return run, ["--prior", prior]
