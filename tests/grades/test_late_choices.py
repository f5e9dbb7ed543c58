"""Neither a choice made after the run nor the load at the time may earn a grade."""

import json

from support.cards import AT_LEAST, AT_MOST, card, finished_run, indicator, ladder, outcome, rows, write_plan
from support.commands import ts, ts_json


def test_a_pinned_card_ignores_the_options_of_ts_estimate(tmp_path):
    items = rows(190, 10)
    for number, row in enumerate(items):
        row |= {"score": {"wait": None if number < 10 else 0.2 + number / 1000}, "confidence": 0.95}
        row["outcome"] |= {"human": row["outcome"]["correct"]} if number % 2 else {}
    pinned = card(
        {
            "fast": indicator({"name": "wait"}, ladder(AT_MOST, 0.5)),
            "corrected": indicator({"name": "corrected(correct)"}, ladder(AT_LEAST, 0.5)),
            "brier": indicator({"name": "brier(correct)"}, ladder(AT_MOST, 0.5)),
        }
    )
    run = finished_run(tmp_path / "plan", {"bot": {"files": {"items.jsonl": items}}}, pinned)
    before = ts_json("ts-grade", run)["indicators"]
    assert [*map(outcome, before)] == [("A", None), None, None]

    ts("ts-estimate", run, "--range", "wait=0:1", "--judged", "correct=human", "--calibrate", "correct")
    assert "ts-estimate do not count" in ts("ts-grade", run, "--require", "A", status=1).stdout
    after = json.loads((run / "scorecard.json").read_text())
    assert (after["indicators"], after["preregistered"]) == (before, True)
    ts("ts-bundle", run)
    ts("ts-recompute", run)

    other = tmp_path / "other.json"
    other.write_text(json.dumps(pinned | {"score_card_name": "afterwards"}))
    late = ts_json("ts-grade", run, "-s", other, "--out", "-")
    assert ([*map(outcome, late["indicators"])], late["preregistered"]) == (["A"] * 3, False)


def test_comparing_what_depends_on_load_needs_a_margin(tmp_path):
    manifest = {"scores": [{"name": "wait", "depends_on_load": True}, "length"]}
    both = {side: {"name": "wait", "pack_id": side} for side in "ab"}
    paired = {"source": "paired_difference", "name": "wait", "pack_id": "b", "against": "a"}
    cases = [
        (paired, 0, True),
        (paired, 0.1, False),
        (paired | {"name": "length"}, 0, False),
        ({"expression": "b - a", "values": both}, 0, True),
        ({"expression": "b / a", "values": both}, 1, True),
        ({"expression": "b / a", "values": both}, 1.2, False),
        ({"expression": "b - 1.2 * a", "values": both}, 0, False),
        (both["a"], 1.25, False),
    ]
    indicators = {
        f"case{number}": indicator(metric, ladder(AT_MOST, threshold)[:1])
        for number, (metric, threshold, _) in enumerate(cases)
    }
    plan = write_plan(tmp_path, {side: {"manifest": manifest} for side in "ab"}, card(indicators))
    problems = ts_json("ts-validate", plan, status=1)["problems"]
    lines = (tmp_path / "card.yaml").read_text().splitlines()
    refused = [sum('"id"' in line for line in lines[: each["line"]]) - 1 for each in problems]
    assert {each["code"] for each in problems} == {"needs_margin"}
    assert refused == [number for number, case in enumerate(cases) if case[2]]
