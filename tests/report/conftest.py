import json
from functools import cache
from pathlib import Path

import pytest

from support.commands import program, ts, write

PACK = """\
import json, os, sys

options = dict(zip(sys.argv[1::2], map(json.loads, sys.argv[2::2])))["--test-params"]
out, markup = os.environ["TS_OUTPUT_DIR"], options["markup"]
with open(f"{out}/items.jsonl", "w") as rows:
    for n in range(60):
        right = n % 10 < options["tenths"]
        exchange = {
            "request": {"messages": [{"role": "user", "content": f"question {n}"}]},
            "response": {"choices": [{"message": {"content": markup}}]},
            "target": ["yes"],
            "answer": markup,
        }
        with open(f"{out}/{n}.json", "w") as trace:
            json.dump(exchange, trace)
        row = {
            "item_id": f"{markup}-{n}",
            "stratum": {"topic": markup if n % 2 else "plain"},
            "outcome": {"correct": right, "refused": False},
            "score": {"latency_s": 1.021 + (n % 3 - 1) / 10},
            "confidence": 0.55 + n % 5 / 10,
            "cost": {"tokens": 10},
            "trace_ref": f"{n}.json",
        }
        if n == 59:
            row = {"item_id": row["item_id"], "stratum": row["stratum"], "error": markup}
        print(json.dumps(row), file=rows)
"""
MANIFEST = """\
name: probe
version: 1
input_schema: [{name: markup, type: string}, {name: tenths, type: integer}]
strata: [{name: topic}]
outcomes: [{name: correct, higher_is_better: true}, {name: refused, higher_is_better: false}]
scores: [{name: latency_s, min: 0}]
calibrates: correct
"""
MARKUP = '<img src="http://127.0.0.1:9/x" onerror="document.title=1"></script>' + "w" * 60
CARD = {
    "score_card_name": MARKUP,
    "levels": ["good", "fair", "poor"],
    "indicators": [
        {
            "id": pack,
            "name": f"Accuracy {pack} {MARKUP}",
            "metric": {"name": "correct", "pack_id": pack},
            "assessment": [
                {"level": "good", "condition": "greater_equal_ci_lower", "threshold": 0.7},
                {"level": "fair", "condition": "greater_equal_ci_lower", "threshold": 0.5},
                {"level": "poor", "condition": "greater_equal", "threshold": 0},
            ],
        }
        for pack in ("before", "after")
    ],
}
PLAN = {
    "plan_name": MARKUP,
    "access_tier": "black_box",
    "score_card": "card.yaml",
    "packs": [
        {"id": name, "pack": "probe", "replicates": 2, "params": {"markup": MARKUP, "tenths": tenths}}
        for name, tenths in (("before", 5), ("after", 9))
    ],
}


@pytest.fixture
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """Two packs whose every text is markup, run without containment."""
    home = tmp_path_factory.mktemp("report")
    write(home / "packs/probe/entrypoint.py", PACK)
    write(home / "packs/probe/manifest.yaml", MANIFEST)
    write(home / "card.yaml", json.dumps(CARD))
    write(home / "plan.yaml", json.dumps(PLAN))
    ts("ts-freeze", "plan.yaml", "-o", "my run", cwd=home)
    for stage in (["ts-run", "--uncontained"], ["ts-estimate"], ["ts-grade"], ["ts-bundle"]):
        ts(*stage, "my run", cwd=home)
    return home / "my run"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@cache
def _page_of(run):
    """Several tests share a fixture's bundle, which is given as an absolute path."""
    return ts("ts-report", run, "-o", "-").stdout


@pytest.fixture
def show(browser):
    """Opens a run's report. Every test also proves that the page logged and fetched nothing."""
    page, noise = browser.new_page(), []
    page.on("console", lambda message: noise.append(message.text))
    page.on("pageerror", lambda error: noise.append(error))
    page.on("request", lambda request: request.is_navigation_request() or noise.append(request.url))

    def open_report(run):
        Path("report.html").write_text(
            (_page_of if Path(run).is_absolute() else _page_of.__wrapped__)(run), "utf-8"
        )
        page.goto(Path("report.html").resolve().as_uri())
        return page

    yield open_report
    page.close()
    assert noise == []
