"""Build score cards, and runs for them to grade."""

import json
from pathlib import Path

from support.commands import ts, ts_json, write, write_rows
from support.evidence import add_pack

LEVELS = ["A", "B", "C", "D"]
CORRECT = {"name": "correct"}
AT_LEAST, AT_MOST = "greater_equal_ci_lower", "less_equal_ci_upper"


def rule(level, condition, threshold):
    return {"level": level, "condition": condition, "threshold": threshold}


def ladder(condition, *thresholds):
    """A, B and so on at these thresholds, and D for anything else."""
    catch_all = rule("D", "greater_equal", -1e9) if "greater" in condition else rule("D", "less_equal", 1e9)
    return [*(rule(level, condition, at) for level, at in zip(LEVELS, thresholds, strict=False)), catch_all]


def indicator(metric, assessment=(), **keys):
    return {"metric": metric, "assessment": list(assessment), **keys}


def card(indicators, **keys):
    """`indicators` maps ids to indicators."""
    listed = [{"id": name, **each} for name, each in indicators.items()]
    return {"score_card_name": "test", "levels": LEVELS, **keys, "indicators": listed}


def write_card(indicators, path="card.yaml", **keys):
    return write(path, json.dumps(card(indicators, **keys), indent=1))


def rows(right, wrong=0, missing=0, *, prefix="", name="correct", pack_id=None, **stratum):
    prefix += "".join(stratum.values())
    keys = {"stratum": stratum} | ({"pack_id": pack_id} if pack_id else {})
    values = [True] * right + [False] * wrong + [None] * missing
    return [{"item_id": f"{prefix}.{i}", "outcome": {name: value}, **keys} for i, value in enumerate(values)]


def estimated(folder, items, *options):
    write_rows(Path(folder, "items.jsonl"), items)
    ts("ts-estimate", folder, *options)
    return Path(folder)


def grades(run, indicators, *options, **keys):
    """The grades by id. Nothing is written into the run, so that tests can share one."""
    scorecard = ts_json("ts-grade", run, "-s", write_card(indicators, **keys), "--out", "-", *options)
    return {grade["id"]: grade for grade in scorecard["indicators"]}


def outcome(grade):
    """The level, the two ends of an indeterminate grade, or None."""
    return tuple(grade["between"]) or grade["level"]


def outcomes(graded):
    return {name: outcome(grade) for name, grade in graded.items()}


def write_plan(folder, packs, score_card=None, **keys):
    """`packs` maps ids to `manifest` keys, the `files` that the pack hands back, and keys of the plan."""
    listed = []
    for name, pack in packs.items():
        outputs = {f"0-0-1/{file}": lines for file, lines in pack.get("files", {}).items()}
        listed.append(add_pack(folder, name, pack.get("manifest", {}), outputs, **pack.get("plan", {})))
    if score_card:
        write(Path(folder, "card.yaml"), json.dumps(score_card, indent=1))
        keys["score_card"] = "card.yaml"
    plan = {"plan_name": "test", "access_tier": "black_box", "packs": listed, **keys}
    return write(Path(folder, "plan.yaml"), json.dumps(plan))


def finished_run(folder, packs, score_card=None, **keys):
    run = Path(folder, "run")
    ts("ts-freeze", write_plan(folder, packs, score_card, **keys), "-o", run)
    ts("ts-run", run, "--uncontained")
    ts("ts-estimate", run)
    return run
