"""ts-recompute against the pipeline, which it shares no code with."""

import os
import random
from pathlib import Path

import pytest

from support import kept
from support.commands import read_json, ts, ts_json
from support.forging import changes
from support.random_evidence import random_bundle, random_stopping_bundle
from ts_recompute.check import recompute
from ts_recompute.formulas.distributions import beta_quantile, t_quantile

SEEDS = range(int(os.environ.get("TS_RANDOM_BUNDLES", "9")))


@pytest.mark.parametrize("seed", SEEDS)
def test_it_agrees_on_a_random_plan_rows_and_card_and_not_once_a_number_is_changed(seed):
    chance = random.Random(seed)
    run, prior = random_bundle(chance, frozen=seed % 3 != 0)
    ts("ts-bundle", run)
    result = ts_json("ts-recompute", run, *prior)
    assert result["checked"]["grade"] == len(read_json(run / "scorecard.json")["indicators"]) == 41
    assert result["checked"]["figure"] >= len(read_json(run / "estimates.json")["estimates"])

    for name in ("scorecard.json", "estimates.json"):
        for key in changes(run / name, lambda numbers: chance.sample(numbers, 1)):
            problems = recompute(str(run), *map(str, prior[1:])).problems
            assert name in {problem.path for problem in problems}, key


@pytest.mark.parametrize("seed", SEEDS[2::9])
def test_it_agrees_on_every_look_of_a_random_run_that_stops_early(seed):
    run, prior = random_stopping_bundle(random.Random(seed), early=seed % 2 == 0)
    checked = ts_json("ts-recompute", run, *prior)["checked"]
    assert checked["look"] == len(read_json(run / "looks.json")["looks"])
    assert checked["grade"] > 20
    assert "the grades at each look that read the prior run" in ts("ts-recompute", run).stdout


@pytest.mark.parametrize("bundle", ["format-1", "earlier-methods/0.1.0"])
def test_changing_any_one_number_in_the_figures_or_grades_fails(bundle):
    """The second has what later methods changed: lost verdicts and labels, and uneven replicates."""
    run = str(kept.copy(kept.KEPT / bundle))
    assert not recompute(run).problems
    for name in ("scorecard.json", "estimates.json"):
        tried = 0
        for key in changes(Path(run, name)):
            assert name in {problem.path for problem in recompute(run).problems}, key
            tried += 1
        assert tried > 20


@pytest.mark.parametrize("freedom", [1, 2, 9, 300, 2000, 2001, 10**7])
@pytest.mark.parametrize("m", [1, 7, 10_000])
def test_its_own_quantiles_are_scipys(freedom, m):
    from scipy import special

    tail = 0.025 / m
    assert t_quantile(tail, freedom) == pytest.approx(-special.stdtrit(freedom, tail), rel=1e-10)
    for p in (1e-7, 0.03, 0.5, 0.999, 1):
        a, b = freedom * p, freedom - freedom * p + 1
        assert beta_quantile(tail, a, b) == pytest.approx(special.betaincinv(a, b, tail), abs=1e-11)
