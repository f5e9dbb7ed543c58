"""A plan that names its prior cannot be graded against a weaker one."""

from pathlib import Path

import pytest

from support.cards import AT_LEAST, card, finished_run, indicator, ladder, rows, write_plan
from support.commands import read_json, ts, ts_json

CHANGE = {"name": "correct", "source": "paired_difference"}


def packs(right):
    manifest = {"outcomes": ["correct"]}
    return {"rows": {"manifest": manifest, "files": {"items.jsonl": rows(right, 100 - right)}}}


def gain(metric=CHANGE):
    return card({"gain": indicator(metric, ladder(AT_LEAST, 0.05))})


@pytest.fixture(scope="module")
def priors(tmp_path_factory):
    strong, weak = (finished_run(tmp_path_factory.mktemp("prior"), packs(right)) for right in (90, 50))
    ts("ts-bundle", strong, "--archive", strong.with_suffix(".zip"))
    ts("ts-bundle", weak)
    return strong, weak


def test_a_pinned_card_takes_only_the_pinned_prior(priors):
    strong, weak = priors
    run = finished_run(".", packs(91), gain(), prior=str(strong.with_suffix(".zip")))
    pinned = read_json(strong / "MANIFEST.json")["sha256"]
    assert read_json(run / "plan.lock.json")["prior_sha256"] == pinned
    assert ts_json("ts-grade", run, "--out", "-")["prior_sha256"] == pinned
    Path("run.prior").unlink()
    for given in ([], ["--prior", weak]):
        refusal = ts("ts-grade", run, *given, status=2).stderr
        assert "give --prior" in refusal and pinned in refusal
        assert not (run / "scorecard.json").exists()
    graded = ts_json("ts-grade", run, "--prior", strong)
    assert (graded["prior_sha256"], graded["indicators"][0]["value"]) == (pinned, pytest.approx(0.01))


def test_the_card_is_checked_against_the_prior_before_the_run(priors):
    Path("unsealed").mkdir()
    for score_card, prior, cause in [
        (gain({"name": "corect", "bundle": "prior"}), priors[0], "in the prior run, rows has no figure"),
        (gain({"name": "correct"}), priors[0], "never reads the prior"),
        (gain(), "unsealed", "must be a sealed bundle"),
        (gain(), "nowhere.zip", "does not exist"),
    ]:
        plan = write_plan(".", packs(91), score_card, prior=str(prior))
        assert cause in ts("ts-validate", plan, status=1).stdout
