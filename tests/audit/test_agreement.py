"""ts-recompute against the pipeline, which it shares no code with."""

import json
import os
import random
from pathlib import Path

import pytest

from support import kept
from support.commands import read_json, ts, ts_json, write, write_rows
from support.edge_rows import edge_run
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


@pytest.mark.parametrize("seed", SEEDS[1::9])
def test_it_agrees_on_rows_near_the_thresholds_for_missing_values(seed):
    findings = recompute(str(edge_run(random.Random(seed), pairs=24)))
    assert (findings.problems, findings.checked["grade"]) == ([], 336)


def table_rows(pack_id, counts):
    """The counts are of positives that were marked rightly, wrongly and not at all; then of negatives."""
    kinds = [(true, said) for true in (True, False) for said in (true, not true, None)]
    pairs = [kind for kind, count in zip(kinds, counts, strict=True) for _ in range(count)]
    return [
        {
            "pack_id": pack_id,
            "item_id": str(number),
            "outcome": {"true": true},
            "score": {"said": None if said is None else int(said)},
            "label": {"kind": {"target": str(true), "answer": None if said is None else str(said)}},
        }
        for number, (true, said) in enumerate(pairs)
    ]


ENOUGH = {
    "auroc(said)": {
        (26, 4, 2, 56, 4, 0): True,  # a missing row just fails to outweigh all the rows together
        (18, 3, 1, 49, 11, 0): False,
        (13, 11, 1, 15, 9, 1): True,  # or a quarter of them, if a row of the other outcome is missing
        (20, 10, 1, 21, 9, 1): False,
        (19, 5, 2, 17, 4, 0): True,  # that holds for an observed row too
        (23, 2, 0, 32, 8, 1): False,
        (14, 5, 1, 15, 5, 0): True,  # no reach is above 1/20
        (13, 5, 1, 15, 5, 0): False,
        (11, 9, 1, 10, 10, 0): True,  # the lower filling is no worse than chance
        (10, 9, 1, 10, 10, 0): False,
    },
    "kappa(kind)": {
        (20, 2, 1, 20, 2, 0): True,
        (20, 2, 1, 19, 2, 0): False,
        (20, 19, 1, 20, 20, 0): True,
        (20, 20, 1, 20, 20, 0): False,
        (30, 2, 1, 0, 0, 0): False,
    },
    "f1(kind=True)": {(2, 1, 1, 2, 1, 0): True, (2, 1, 0, 2, 1, 0): False},
}


def test_both_take_the_worst_filling_on_the_same_side_of_each_threshold():
    expected = {
        (name, "-".join(map(str, counts))): enough
        for name, cases in ENOUGH.items()
        for counts, enough in cases.items()
    }
    packs = {pack_id for _, pack_id in expected}
    write_rows("run/items.jsonl", [row for p in packs for row in table_rows(p, map(int, p.split("-")))])
    estimates = ts_json("ts-estimate", "run", "--auroc", "said=true", "--classes", "kind")["estimates"]
    parameters = {(each["metric"], each["pack_id"]): each["parameters"] for each in estimates}
    assert {key: "least" in parameters[key]["items"] for key in expected} == expected
    assert not recompute("run").problems


@pytest.mark.parametrize("small", [{"rare": 0.03}, {"rare": 0.03, "lost": None}])
def test_it_agrees_on_the_ratio_of_a_stratum_whose_lower_limit_is_all_but_zero(small):
    values = [("en", 0.5), ("yo", 0.5)] * 30 + list(small.items())
    rows = [
        {"item_id": str(number), "stratum": {"language": language}, "score": {"harm": harm}}
        for number, (language, harm) in enumerate(values)
    ]
    write_rows("run/items.jsonl", rows)
    ts("ts-estimate", "run", "--by", "language", "--gap", "language", "--range", "harm=0:1")
    ratio = {"source": "ratio", "name": "harm", "stratum": {"language": "en"}, "versus": {"language": "rare"}}
    metric = {"expression": "min(a, b)", "values": {"a": ratio, "b": {"name": "harm"}}}
    rules = [{"level": "A", "condition": "greater_equal_ci_lower", "threshold": 0.5}]
    indicators = [{"id": "ratio", "metric": metric, "assessment": rules}]
    card = {"score_card_name": "c", "levels": ["A"], "indicators": indicators}
    ts("ts-grade", "run", "-s", write("card.yaml", json.dumps(card)))
    assert not recompute("run").problems


@pytest.mark.parametrize("bundle", ["format-1", "earlier-methods/0.1.0", "format-2-imported"])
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
