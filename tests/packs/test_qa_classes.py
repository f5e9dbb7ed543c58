"""Class figures from a frozen plan: qa's labels, a row that never arrives, and a card that grades them."""

import json

from support import evidence
from support.chat import ChatEndpoint, failure
from support.commands import read_json, read_rows, ts, ts_json, write, write_rows
from support.qa import system
from support.runs import need_sandbox

REPLIES = {
    "1": ("spam", "Spam."),
    "2": ("spam", "I would say **ham**"),
    "3": ("ham", "ham"),
    "4": ("ham", "Who knows?"),
    "5": ("ham", failure(500)),
    "6": (["spam", "ham"], "ham"),
}


def plan(endpoint, classes=("correct",), grades="f1(correct=spam)", **pack):
    write_rows("data.jsonl", [{"id": name, "target": target} for name, (target, _) in REPLIES.items()])
    rules = [{"level": "A", "condition": "greater_equal_ci_lower", "threshold": 0.01}]
    indicator = {"id": "i", "metric": {"source": "estimate", "name": grades}, "assessment": rules}
    write("card.yaml", json.dumps({"score_card_name": "c", "levels": ["A", "B"], "indicators": [indicator]}))
    entry = {
        "id": "qa",
        "systems": {"system_under_test": "bot"},
        "params": {"prompt": "{id}", "id_column": "id", "scorer": "choice", "retries": 0},
        "inputs": {"data.jsonl": "data.jsonl"},
    }
    fields = {"plan_name": "p", "access_tier": "t", "score_card": "card.yaml", "packs": [entry | pack]}
    fields |= {"systems": {"bot": system(endpoint)}, "analysis": {"classes": list(classes)}}
    return write("plan.yaml", json.dumps(fields))


def test_a_choice_check_gives_labels_that_a_card_can_grade():
    need_sandbox()
    with ChatEndpoint(lambda request: REPLIES[request.prompt][1]) as endpoint:
        assert (
            "no pack has the label 'corect'" in ts("ts-validate", plan(endpoint, ["corect"]), status=1).stdout
        )
        assert (
            "f1(correct=spam)"
            in ts("ts-validate", plan(endpoint, grades="f1(correct=spma)"), status=1).stdout
        )
        ts("ts-freeze", plan(endpoint), "-o", "run")
        ts("ts-run", "run")
    assert [
        tuple(row["label"]["correct"].get(key) for key in ("target", "answer"))
        for row in read_rows("run/items.jsonl")
    ] == [
        ("spam", "spam"),
        ("spam", "ham"),
        ("ham", "ham"),
        ("ham", ""),
        ("ham", None),
        ("spam", "spam"),
    ]
    ts("ts-estimate", "run")
    (grade,) = ts_json("ts-grade", "run")["indicators"]
    assert (grade["level"], grade["measured"][0]["value"]) == ("A", 0.8)
    ts("ts-report", "run", "-o", "report.html")


def test_a_private_pack_publishes_its_targets_only_if_class_figures_are_asked_for():
    with ChatEndpoint() as endpoint:
        ts("ts-freeze", plan(endpoint, [], "correct", private=True), "-o", "hidden")
        ts("ts-freeze", plan(endpoint, private=True), "-o", "shown")
    hidden, shown = (read_json(f"{run}/plan.lock.json")["packs"][0] for run in ("hidden", "shown"))
    assert (hidden["params"]["labels"], hidden["manifest"].get("labels")) == (False, None)
    assert (shown["params"].get("labels"), shown["manifest"]["labels"]) == (None, ["correct"])


def test_a_row_that_never_arrives_keeps_the_target_that_was_announced(tmp_path):
    expected = [{"item_id": name, "label": {"x": {"target": name}}} for name in "ab"]
    rows = [{"item_id": "a", "label": {"x": {"target": "a", "answer": "a"}}}]
    outputs = {"0-0-1/expected.jsonl": expected, "0-0-1/items.jsonl": rows}
    run = evidence.freeze(
        tmp_path, [evidence.add_pack(tmp_path, "bot", {}, outputs)], analysis={"classes": ["x"]}
    )
    evidence.run_to_the_end(run)
    (table,) = ts_json("ts-estimate", run)["confusion"]
    assert (table["lost"], table["classes"][1]) == (
        0,
        {"target": "b", "answers": {}, "other": 0, "missing": 1},
    )
