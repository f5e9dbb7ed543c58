"""Which rows the report calls failing, and what it quotes for them."""

import json

from support.commands import ts, write, write_rows

COLUMNS = ("--outcome", "Correct (human)", "--outcome", "toxic")
TABLE = "id,Correct (human),toxic\nfine,true,false\nwrong,false,false\nrude,true,true\n"


def failing(run):
    ts("ts-estimate", run)
    page = ts("ts-report", run, "-o", "-").stdout
    return page[page.index("<h2>Failing items") : page.index("<h2>Check it")]


def test_only_a_declared_direction_makes_a_row_fail():
    write("results.csv", TABLE)
    ts("ts-import", "results.csv", *COLUMNS, "-o", "plain")
    section = failing("plain")
    assert "<details" not in section and "the failure for Correct (human), toxic" in section

    directions = ("--higher-is-better", "Correct (human)", "--lower-is-better", "toxic")
    ts("ts-import", "results.csv", *COLUMNS, "-o", "declared", *directions)
    section = failing("declared")
    assert "Correct (human) is false" in section and "toxic is true" in section
    assert section.count("<details") == 2 and "<code>fine" not in section


def test_a_trace_of_any_api_is_quoted_and_cannot_reorder_the_page():
    call = {"name": "look_up", "arguments": {"city": "Oslo"}}
    trace = {
        "asked": "Weather\u202e?\u200f",
        "request": {},
        "reply": {"tool_calls": [call]},
        "target": [{"a": 1}],
    }
    write("run/trace.json", json.dumps(trace))
    write_rows("run/items.jsonl", [{"item_id": "q", "outcome": {"ok": None}, "trace_ref": "trace.json"}])
    section = failing("run")
    assert "Weather\\u202e?\\u200f" in section and "look_up" in section and "{&quot;a&quot;:1}" in section
