"""Every YAML example in the manual is checked by the code that would read it.

An example that shows only a part of a file is set into the smallest file that can hold it.
"""

import json
import re
import textwrap
from pathlib import Path
from typing import Any

import pytest

from manifest_score.suite_file import SuiteEntry, SuiteList
from support.commands import ROOT, write
from ts_core.problems import Refusal, refuse_any
from ts_format.records.card import Audit, Card
from ts_format.records.manifest import Manifest
from ts_format.records.plan import Plan, PlanPack, System
from ts_plan import card_checks, manifest_checks, plan_checks, yamlfile

EXAMPLES = {
    f"{page.relative_to(ROOT)}:{text.count(chr(10), 0, found.start()) + 1}": textwrap.dedent(found[1])
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
    for text in [page.read_text(encoding="utf-8")]
    for found in re.finditer(r"(?ms)^ *```ya?ml(?! \.github/)[^\n]*\n(.*?)^ *```$", text)
}
QA_PARAMETERS = {
    parameter.name
    for parameter in yamlfile.load(ROOT / "packs/qa/manifest.yaml", Manifest).value.input_schema
}
SYSTEM = {"type": "llm_api", "params": {"base_url": "https://example.org/v1", "model": "m"}}
ABOUT_THE_USERS_FILES = ("no_input", "no_card")


def check(text):
    given = yamlfile.parse(text.encode(), "example", dict[str, Any]).value
    keys = given.keys()

    def fits(record):
        return keys <= set(record.__struct_fields__)

    def each_has(key):
        return all(isinstance(value, dict) and key in value for value in given.values())

    if "plan_name" in keys:
        check_plan(text, given)
    elif keys & {"score_card_name", "indicators"}:
        whole = {"score_card_name": "c", "levels": levels_in(text)} | given
        card = yamlfile.parse(
            (text if "score_card_name" in keys else json.dumps(whole)).encode(), "card", Card
        )
        tier = next(iter(card.value.tier_ceilings or ()), None)
        refuse_any(card_checks.check_against(card.value, card.problem, tier, []))
    elif "audit_name" in keys:
        yamlfile.parse(text.encode(), "audit", Audit)
    elif keys & {"suites", "cases"}:
        yamlfile.parse(text.encode(), "suite", SuiteList if "suites" in keys else SuiteEntry)
    elif "version" in keys:
        manifest_checks.parse(text.encode(), "manifest")
    elif fits(Plan):
        check_part(given)
    elif fits(System) and "type" in keys:
        check_part({"systems": {"bot": given}})
    elif fits(PlanPack):
        check_part({"packs": [given]})
    elif keys <= QA_PARAMETERS:
        check_part({"packs": [{"params": given}]})
    elif each_has("type"):
        check_part({"systems": given})
    elif each_has("scorer"):
        check_part({"packs": [{"params": {"checks": given}}]})
    else:
        assert fits(Manifest), "this is no file, and no part of one, that the tools read"
        manifest_checks.parse(json.dumps({"name": "p", "version": "1"} | given).encode(), "manifest")


def levels_in(text):
    return list(dict.fromkeys([*re.findall(r"level: (\w+)", text), "lowest"]))


def check_part(part):
    systems = part.get("systems", {})
    asking = [
        {"id": f"p{at}", "pack": "qa", "systems": {"system_under_test": name}}
        for at, name in enumerate(systems)
    ]
    packs = []
    for given in part.get("packs") or asking or [{}]:
        roles = {"system_under_test": "bot"} | ({"judge": "bot"} if '"judge"' in json.dumps(given) else {})
        pack = {"id": "qa", "systems": roles} | given
        if pack.get("pack", pack["id"]) == "qa":
            pack["params"] = {"prompt": "{question}"} | pack.get("params", {})
            modules = [f"{name}.py" for name in re.findall(r'"call": "(\w+)', json.dumps(part))]
            pack["inputs"] = dict.fromkeys(["data.jsonl", *modules], "absent") | pack.get("inputs", {})
        systems = dict.fromkeys(pack["systems"].values(), SYSTEM) | systems
        packs.append(pack)
    plan = {"plan_name": "p", "access_tier": "black_box"} | part | {"systems": systems, "packs": packs}
    check_plan(json.dumps(plan, indent=1), plan)


def check_plan(text, plan):
    try:
        plan_checks.check(write("plan.yaml", text), None)
    except Refusal as refusal:
        refuse_any(problem for problem in refusal.problems if problem.code not in ABOUT_THE_USERS_FILES)


@pytest.mark.parametrize("place", EXAMPLES)
def test_the_example_is_valid(place):
    check(EXAMPLES[place])


def test_the_first_plan_in_the_reference_passes_whole():
    plan = next(text for place, text in EXAMPLES.items() if place.startswith("docs/reference/plans.md"))
    write("data/test.jsonl", '{"question": "Bonjour?", "target": "Salut", "language": "fr"}\n')
    write("scorecard.yaml", Path("card.yaml").read_text())
    assert plan_checks.check(write("plan.yaml", plan), None).packs[0].data.source.rows == 1


@pytest.mark.parametrize(
    "text",
    [
        "plan_name: p\naccess_tier: t\npacks: [{id: qa, params: {scorer: exact}}]",
        "packs: [{id: qa, shard: 2}]",
        "params: {scorer: regex}",
        "concurrency: 0",
        "bot: {type: llm_api, params: {base_url: 'https://a.org', model: m, rpm: 5}}",
        "indicators: [{id: a, metric: {name: correct}, assessment: [{level: a, condition: more}]}]",
        "name: p\nversion: '1'\nscores: [{name: s, min: 1, max: 0}]",
    ],
)
def test_a_wrong_example_would_be_noticed(text):
    with pytest.raises(Refusal):
        check(text)
