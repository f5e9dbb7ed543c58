"""What ts-compare and ts-grade give a pull request: the items that changed, Markdown and JUnit XML."""

import json
import re
from xml.etree import ElementTree

import yaml

from support.commands import ROOT, program, ts, ts_json, write, write_rows
from support.runs import need_sandbox

MARKUP = "<b>|[x](http://y) @me\n\x01"
HIGHER = ("--higher-is-better", "ok")


def two_sides():
    """B loses items 0 to 29, gains 90, and lists them in another order."""
    rows = [{"item_id": MARKUP if n == 0 else f"q{n:02}", "outcome": {"ok": n < 90}} for n in range(100)]
    write_rows("a.jsonl", rows)
    write_rows(
        "b.jsonl",
        [
            *[row | {"outcome": {"ok": 30 <= n <= 90}} for n, row in enumerate(rows)][:0:-1],
            rows[0] | {"outcome": {"ok": False}},
        ],
    )
    return "a.jsonl", "b.jsonl"


def endings(xml):
    return {case.get("name"): case[0].tag for case in ElementTree.fromstring(xml).iter("testcase")}


def test_the_list_names_the_items_that_the_table_counts():
    (pair,) = ts_json("ts-compare", *two_sides(), "--list", "gained", "--list", "lost")["pairs"]
    named = [(each["change"], each["item_id"]) for each in pair["listed"]]
    assert named == [("lost", MARKUP), *(("lost", f"q{n:02}") for n in range(1, 30)), ("gained", "q90")]
    assert (pair["differences"][0]["lost"], pair["differences"][0]["gained"]) == (30, 1)


def test_a_comparison_in_markdown_and_junit_keeps_its_status_and_its_text():
    asked = ("ts-compare", *two_sides(), *HIGHER, "--list", "lost")
    text = ts(*asked, "--no-worse", "ok=0.02", "--format", "markdown", status=1).stdout
    assert text.startswith("❌ **fail") and "\\<b\\>\\|\\[x\\]" in text and "@me" not in text
    assert endings(ts(*asked, "--format", "junit").stdout) == {"ok": "failure"}
    assert endings(ts(*asked, "--no-worse", "ok=0.5", "--format", "junit").stdout) == {"ok": "system-out"}


def test_grades_in_markdown_and_junit():
    def indicator(name, gold, rest):
        rules = [("gold", "greater_equal_ci_lower", gold), ("bronze", "greater_equal_ci_lower", rest)]
        keys = ("level", "condition", "threshold")
        return {
            "id": name,
            "metric": {"name": "ok"},
            "assessment": [dict(zip(keys, r, strict=True)) for r in rules],
        }

    cases = {
        "met": (0.5, 0),
        "open": (0.8, 0),
        "failed": (0.95, 0),
        "lowest": (0.95, 0.5),
        "none": (0.99, 0.95),
    }
    card = {"score_card_name": MARKUP, "levels": ["gold", "bronze"]}
    write("card.json", json.dumps(card | {"indicators": [indicator(k, *v) for k, v in cases.items()]}))
    write_rows("run/items.jsonl", [{"item_id": str(n), "outcome": {"ok": n < 80}} for n in range(100)])
    ts("ts-estimate", "run")
    found = endings(ts("ts-grade", "run", "-s", "card.json", "--format", "junit").stdout)
    assert list(found.values()) == ["system-out", "skipped", "failure", "system-out", "failure"]
    text = ts("ts-grade", "run", "--require", "gold", "--format", "markdown", status=1).stdout
    assert text.startswith("❌ **not shown to reach gold: open, failed, lowest, none**") and "<b>" not in text
    assert "- failed: gold needs the whole interval at 95% or above" in text


def test_the_guides_workflow_is_valid_and_its_steps_fail_a_worse_branch():
    need_sandbox()
    page = (ROOT / "docs/guides/gate-a-pull-request.md").read_text(encoding="utf-8")
    files = dict(re.findall(r"(?ms)^```\w+ (\S+)\n(.*?)^```$", page))
    workflow = files.pop(".github/workflows/evaluate.yml")
    ts(program("actionlint"), write("evaluate.yml", workflow))
    for name, text in files.items():
        write(f"main/{name}", text)
        write(f"branch/{name}", text.replace("30 days for", "a month for"))
    steps = [
        step["run"]
        for step in yaml.safe_load(workflow)["jobs"]["gate"]["steps"]
        if "ts-" in step.get("run", "")
    ]
    summary = write("summary.md", "")
    done = [
        ts("bash", "-eo", "pipefail", "-c", s, status=None, env={"GITHUB_STEP_SUMMARY": str(summary)})
        for s in steps
    ]
    assert [each.returncode for each in done] == [0, 1, 1, 0]
    assert "| returns | true | false |" in summary.read_text(encoding="utf-8")
