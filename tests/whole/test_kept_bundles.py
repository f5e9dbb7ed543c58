"""What a release wrote opens in every later one: as a bundle, in an archive, and as a run directory."""

import json
import shutil
from pathlib import Path

import pytest

from support import kept
from support.archives import in_every_form
from support.commands import program, read_json, read_rows, ts, ts_json, write, write_rows
from support.starter import on_a_spare_port

NO_WORSE = """\
score_card_name: no-worse
levels: [pass, fail]
indicators:
  - id: change
    metric: {source: paired_difference, name: correct}
    assessment: [{level: pass, condition: greater_equal_ci_lower, threshold: -0.5}]
"""


def grades(scorecard):
    return [(each["id"], each["verdict"], each.get("level")) for each in scorecard["indicators"]]


@pytest.mark.parametrize("bundle", kept.SEALED, ids=lambda path: path.name)
def test_every_tool_reads_a_kept_bundle_alike_in_every_form(bundle):
    results = []
    for form in in_every_form(kept.copy(bundle))[: 3 if bundle in (kept.QA, kept.IMPORTED) else 1]:
        for tool in ("ts-verify", "ts-recompute"):
            ts(tool, form)
        ts("ts-report", form, "--out", f"{len(results)}.html")
        assert read_json(bundle / "MANIFEST.json")["sha256"] in Path(f"{len(results)}.html").read_text(
            "utf-8"
        )
        results.append(
            [json.loads(ts(tool, form, "--out", "-").stdout) for tool in ("ts-estimate", "ts-grade")]
        )
    assert all(result == results[0] for result in results)
    assert grades(results[0][1]) == grades(read_json(bundle / "scorecard.json"))


@pytest.mark.parametrize("bundle", kept.SEALED, ids=lambda path: path.name)
def test_every_stage_works_on_a_kept_run_directory(bundle):
    kept.copy(bundle)
    Path("run/MANIFEST.json").unlink()
    ts("ts-bundle", shutil.copytree("run", "as-it-was"))
    if (bundle / "plan.lock.json").exists():
        assert ts_json("ts-run", "run")["attempts"] == 0
    for tool in ("ts-estimate", "ts-grade", "ts-bundle", "ts-recompute"):
        ts(tool, "run")
    assert Path("run/items.jsonl").read_bytes() == (bundle / "items.jsonl").read_bytes()


def test_the_second_formats_traces_and_texts_are_audited_shown_and_reported():
    assert [pack["level"] for pack in ts_json("ts-audit", kept.WORDS)["packs"]] == ["replies"]
    assert "answer: plant\n    target: metal" in ts("ts-show", kept.WORDS, "w11").stdout
    assert "assistant:\n    a stone" in ts("ts-show", kept.TWO_MODELS, "w0").stdout
    for bundle, prompt in (kept.WORDS, "Is &lt;Zinn&gt; an animal"), (kept.TWO_MODELS, "What is cat?"):
        ts("ts-report", bundle, "--out", page := Path(f"{bundle.name}.html"))
        assert prompt in page.read_text("utf-8")


def test_the_second_formats_replies_are_scored_again_and_its_plan_is_frozen_again():
    lock = read_json(kept.WORDS / "plan.lock.json")
    pinned = read_rows(kept.WORDS / "inputs/words/pinned-data.jsonl")
    write_rows("data.jsonl", [line["row"] for line in pinned])
    prompt = lock["packs"][0]["params"]["prompt"]
    pack = {
        "id": "words",
        "pack": "qa",
        "systems": {"system_under_test": "small"},
        "inputs": {"data.jsonl": "data.jsonl", "earlier": str(kept.WORDS)},
        "params": {"id_column": "id", "prompt": prompt, "scorer": "choice", "rescore": "earlier"},
    }
    plan = {"plan_name": "p", "access_tier": "t", "systems": {"small": lock["systems"]["small"]}}
    ts("ts-freeze", write("plan.yaml", json.dumps(plan | {"packs": [pack]})), "-o", "new")
    ts("ts-run", "new", "--uncontained")
    compared = ts_json("ts-compare", kept.WORDS, "new", "--metric", "correct")["pairs"][0]["differences"][0]
    assert [compared[key] for key in ("n", "missing", "gained", "lost")] == [12, 2, 0, 0]

    ts("ts-freeze", "--from", kept.WORDS, "--seed", 5, "--sample", 4, "-o", "again")
    assert read_json("again/plan.lock.json")["packs"][0]["params"]["prompt"] == prompt


def test_an_unfinished_run_resumes_and_seals():
    kept.copy(kept.UNFINISHED)
    with kept.model() as (endpoint, env):
        ts("ts-run", "run", "--uncontained", env=env)
    assert len(endpoint.requests) == 7
    for tool in ("ts-estimate", "ts-grade", "ts-bundle", "ts-verify", "ts-recompute", "ts-report"):
        ts(tool, "run")
    assert len(read_rows("run/items.jsonl")) == 24


def test_a_new_run_compares_with_an_old_one_and_takes_it_as_its_prior():
    lock = read_json(kept.QA / "plan.lock.json")
    pack = {
        "id": "capitals",
        "pack": "qa",
        "systems": {"system_under_test": "bot"},
        "inputs": {"data.csv": str(kept.QA / "inputs/capitals/data.csv")},
        "params": lock["packs"][0]["params"],
    }
    system = {"type": "llm_api", "params": lock["systems"]["bot"]["params"]}
    write(
        "plan.yaml",
        json.dumps({"plan_name": "p", "access_tier": "t", "systems": {"bot": system}, "packs": [pack]}),
    )
    ts("ts-freeze", "plan.yaml", "-o", "new")
    with kept.model() as (_, env):
        ts("ts-run", "new", "--uncontained", env=env)
    ts("ts-estimate", "new")
    write("card.yaml", NO_WORSE)
    for old, gain in [*((form, 3 / 24) for form in in_every_form(kept.QA)), (kept.IMPORTED, 3 / 12)]:
        compared = ts_json("ts-compare", old, "new", "--metric", "correct")["pairs"][0]["differences"][0]
        assert (compared["method"], compared["n"], compared["point"]) == ("paired", 12, pytest.approx(gain))
        graded = ts_json("ts-grade", "new", "--score-card", "card.yaml", "--prior", old)
        assert graded["prior_sha256"] == ts_json("ts-verify", old)["sha256"]
        assert graded["indicators"][0]["level"] == "pass"
    ts("ts-bundle", "new")
    ts("ts-recompute", "new", "--prior", in_every_form(kept.IMPORTED)[1])


def test_a_project_that_the_release_started_still_makes():
    """Its Makefile and demo/run.py are the user's now, and they read the lock."""
    ts("ts-init", "old")
    shutil.copytree(kept.KEPT / "starter-0.1.0", "old", dirs_exist_ok=True)
    plan = on_a_spare_port("old") / "plan.yaml"
    write(plan, plan.read_text("utf-8").replace("# max_items: 20", "max_items: 200"))
    assert ": recomputed " in ts(program("make"), "-C", "old", env={"MAKEFLAGS": ""}).stdout
