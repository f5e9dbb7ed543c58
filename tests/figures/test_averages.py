"""Macro averages, quantiles, gaps and ratios: worked values, numpy, and what must never happen."""

import io
import json
import math
import random
from itertools import permutations

import numpy as np
import pytest
from scipy import stats

from support.classes import labelled, pack_of
from support.commands import ts, ts_json
from support.figures import (
    differences,
    estimate,
    figure,
    flags,
    in_strata,
    numbers,
    outcomes,
    refusal,
    scores,
    sides,
)
from ts_figures.differences import Pair
from ts_figures.estimates import build
from ts_figures.kinds import figure_of
from ts_format.records.estimates import Options
from ts_format.records.plan import Analysis, Macro, Quantile
from ts_rows import reading
from ts_rows.packs import Pack
from ts_rows.samples import Sample
from ts_stats import gaps, quantiles
from ts_stats.arithmetic import Interval

TASKS = [(18, 20), (70, 100), (200, 400)]
MACRO, GAP, RATIO = (f"{name}(correct by group)" for name in ("macro", "largest_gap", "smallest_ratio"))


def worked(*expected):
    return pytest.approx(expected, abs=6e-7)


def in_packs(counts):
    """The packs' items have the same ids, and are different items all the same."""
    return [row for i, count in enumerate(counts) for row in outcomes(flags(*count), pack_id=f"g{i}")]


def figures(rows, analysis=None, m=1, **options):
    """The whole-sample figures by name, without starting a process."""
    (columns,) = reading.read(io.BytesIO("\n".join(map(json.dumps, rows)).encode()), "rows").values()
    pack = Pack("items", columns, Options(**options), declared={}, analysis=analysis)
    found = build(Sample("rows", {"items": pack}, {}, None), pack.options, m).estimates
    return {each.metric: each for each in found if not each.stratum}


def triple(found):
    return found.point, found.low, found.high


def quantile(rows, q, **options):
    found = figures(rows, quantile=[Quantile(score="rating", q=q)], **options)
    return next(each for each in found.values() if each.figure == "quantile")


def test_the_worked_macro_averages():
    expected = worked(0.7, 0.632552, 0.754560)
    assert numbers(figure(estimate(in_strata(TASKS), "--macro", "group"), MACRO)) == expected
    over_packs = figure(estimate(in_packs(TASKS), "--macro", "pack"), "macro(correct by pack)")
    assert (numbers(over_packs), over_packs["pack_id"], over_packs["n"]) == (expected, "all-packs", 520)
    weighted = Analysis(macro=[Macro(by="group", weights={"g0": 1, "g1": 2, "g2": 5})])
    assert triple(figures(in_strata(TASKS), weighted)[MACRO]) == worked(0.6, 0.557501, 0.640878)


@pytest.mark.parametrize(("rows", "key"), [(in_strata, "group"), (in_packs, "pack")])
def test_the_worked_paired_macro_average(rows, key):
    after, name = [(19, 20), (78, 100), (220, 400)], f"macro(correct by {key})"
    pairs = ts_json("ts-compare", *sides(rows(TASKS), rows(after)), "--macro", key, "--metric", name)["pairs"]
    (found,) = (each for pair in pairs for each in pair["differences"])
    assert numbers(found) == worked(0.06, -0.007105, 0.121820)


def test_the_worked_quantiles():
    rows = scores(range(1, 201))
    found = estimate(rows, "--quantile", "rating=0.5", "--quantile", "rating=0.95")
    assert numbers(figure(found, "p50(rating)")) == (100, 86, 115)
    assert numbers(figure(found, "p95(rating)")) == (190, 184, 197)
    assert triple(quantile(rows + scores([None, None], "lost"), 0.95)) == (190, 183, 198)
    clustered = [row | {"cluster": f"c{i // 10}"} for i, row in enumerate(rows)]
    assert triple(quantile(clustered, 0.5)) == (100, 52, 149)


def test_the_worked_gap_and_ratio():
    found = estimate(in_strata([(90, 100), (40, 50), (140, 200)]), "--gap", "group")
    assert numbers(figure(found, GAP)) == worked(0.2, 0.079510, 0.280409)
    assert numbers(figure(found, RATIO)) == worked(0.777778, 0.695888, 0.903955)


@pytest.mark.parametrize(("q", "needed"), [(0.5, 6), (0.95, 72), (0.99, 368)])
def test_a_finite_upper_limit_needs_enough_items(q, needed):
    assert quantile(scores(range(needed)), q).high == needed - 1
    assert quantile(scores(range(needed - 1)), q).high is None
    assert quantile(scores(range(needed - 1)), q, ranges={"rating": (None, 1000.0)}).high == 1000


def test_the_beta_distribution_agrees_with_scipy():
    draw = random.Random(0)
    for _ in range(300):
        n, share = 10 ** draw.uniform(0, 6), draw.random()
        a, b = n * share, n - n * share + 1
        x = min(max(share + draw.gauss(0, 2) / math.sqrt(n), 1e-6), 1 - 1e-6)
        assert quantiles.beta_below(x, a, b) == pytest.approx(stats.beta.cdf(x, a, b), rel=1e-7, abs=1e-12)


def random_rows(draw, replicates=1, clusters=0, lost=0.0):
    rows = []
    for group in range(draw.randint(2, 5)):
        chance = draw.random()
        for item in range(draw.choice([2, 5, 30, 45])):
            for replicate in range(draw.randint(1, replicates)):
                gone = draw.random() < lost
                row = {
                    "item_id": f"{group}-{item}",
                    "replicate": replicate,
                    "stratum": {"group": f"g{group}"},
                    "outcome": {"correct": None if gone else draw.random() < chance},
                    "score": {"rating": None if gone else round(draw.lognormvariate(0, 1), 1)},
                }
                rows.append(row | ({"cluster": f"c{item % clusters}"} if clusters else {}))
    return rows


def everything(rows, m=1):
    asked = [Quantile(score="rating", q=q) for q in (0.1, 0.5, 0.9)]
    found = figures(rows, m=m, macro=["group"], gap=["group"], quantile=asked)
    return {name: each for name, each in found.items() if name not in ("correct", "rating")}


def test_the_points_agree_with_numpy():
    draw = random.Random(1)
    for _ in range(30):
        rows = random_rows(draw, replicates=3)
        found, items = everything(rows), {}
        for row in rows:
            items.setdefault(row["item_id"], []).append(row)
        groups = {}
        for item, own in items.items():
            groups.setdefault(item[0], []).append(np.mean([row["outcome"]["correct"] for row in own]))
        assert found[MACRO].point == pytest.approx(np.mean([np.mean(each) for each in groups.values()]))
        large = [np.mean(each) for each in groups.values() if len(each) >= 30]
        assert found[GAP].point == (pytest.approx(np.ptp(large)) if len(large) > 1 else None)
        # An item's rows share six copies, so that items weigh equally.
        copies = [row["score"]["rating"] for own in items.values() for row in own * (6 // len(own))]
        for q in (0.1, 0.5, 0.9):
            expected = np.quantile(copies, q - 1e-9, method="inverted_cdf")
            assert found[f"p{100 * q:g}(rating)"].point == expected


def test_a_quantile_in_each_cell_is_that_of_its_rows_alone():
    rows = random_rows(random.Random(2), replicates=2, clusters=7, lost=0.02)
    found = estimate(rows, "--by", "group", "--quantile", "rating=0.5")
    for group in {row["stratum"]["group"] for row in rows}:
        alone = quantile([row for row in rows if row["stratum"]["group"] == group], 0.5)
        assert numbers(figure(found, "p50(rating)", group=group)) == triple(alone)


def test_row_order_changes_nothing():
    draw = random.Random(3)
    for _ in range(25):
        rows = random_rows(draw, draw.choice([1, 3]), draw.choice([0, 6]), draw.choice([0, 0.1]))
        assert everything(draw.sample(rows, len(rows))) == everything(rows)


def test_stored_figures_give_limits_for_more_statements():
    rows = in_strata([(90, 100), (40, 50), (140, 200)]) + scores(range(500), "s")
    stored = everything(rows)
    for m in (2, 3, 16, 10**6):
        for name, exact in everything(rows, m).items():
            read, wanted = figure_of(stored[name]).limits(stored[name], m), figure_of(exact).limits(exact, m)
            assert read.low <= wanted.low and read.high >= wanted.high
            assert read == wanted or (exact.figure == "quantile" and m not in (2, 16))


def test_pruning_pairs_of_strata_changes_no_extreme():
    draw = random.Random(5)
    for _ in range(200):
        strata = []
        for _ in range(draw.randint(2, 12)):
            a, b, c, d = sorted(round(draw.random(), 1) for _ in range(4))
            strata.append(gaps.ends(Interval(b, c), Interval(a, d)))
        for contrast in (gaps.GAP, gaps.RATIO):
            shared = draw.random() < 0.5
            every = [contrast.limits(a, b, shared) for a, b in permutations(strata, 2)]
            found = contrast.lowest_low(strata, shared), contrast.lowest_high(strata, shared)
            assert found == pytest.approx(tuple(map(min, zip(*every, strict=True))))


def test_a_small_stratum_that_stands_apart_or_is_lost_keeps_a_gap_open():
    alike = [(900, 1000), (900, 1000)]
    assert figures(in_strata([*alike, (9, 10)]), gap=["group"])[GAP].high < 0.03
    apart = figures(in_strata([*alike, (0, 10)]), gap=["group"])
    assert (apart[GAP].point, apart[GAP].high > 0.4, apart[RATIO].low < 0.5) == (0, True, True)
    hidden = in_strata(alike) + outcomes([None] * 10, "lost", stratum={"group": "g2"})
    assert figures(hidden, gap=["group"])[GAP].high == pytest.approx(apart[GAP].high)


def test_strata_that_share_clusters_are_not_taken_as_independent():
    rows = in_strata([(900, 1000), (800, 1000)])
    own, shared = (
        figures([row | {"cluster": name(row)} for row in rows], gap=["group"])[GAP]
        for name in (lambda row: row["item_id"], lambda row: row["item_id"][3:])
    )
    assert shared.low < own.low < 0.1 < own.high < shared.high


def test_a_planned_stratum_with_no_rows_is_unknown_and_not_dropped():
    planned = Analysis(macro=[Macro(by="group", weights={"g0": 1, "absent": 1})])
    found = figures(in_strata([(100, 100), (0, 50)]), planned)[MACRO]
    assert (found.point, found.n, found.low < 0.5, found.high) == (1, 100, True, 1)


def test_rows_without_the_key_give_no_average():
    found = figures(outcomes([True] * 50) + scores([1], "s", stratum={"group": "a"}), macro=["group"])[MACRO]
    assert triple(found) == (None, 0, 1)


def test_items_that_b_lacks_weigh_in_a_gate_as_their_stratum_does():
    a = in_strata([(10, 20), (1900, 2000)])
    b = [row for row in a if not row["outcome"]["correct"] or row["stratum"]["group"] == "g1"]
    gate = "--macro", "group", "--higher-is-better", "correct", "--no-worse", f"{MACRO}=0.2"
    ts("ts-compare", *sides(a, a), *gate)
    ts("ts-compare", *sides(a, b), *gate, "--shared-only")
    ts("ts-compare", *sides(a, b), *gate, status=1)


def test_an_item_that_b_moves_to_another_cell_is_missing_from_its_own():
    a = [
        row | {"stratum": {"part": "x"}}
        for row in labelled([("p", "p"), ("n", "n")] * 100 + [("p", "n"), ("n", "p")] * 20)
    ]

    def lowest(b):
        options = Options(classes=["x"], by=["part"])
        pair = Pair(pack_of(a, options), pack_of(b, options))
        return pair.with_dropped(pair.difference("macro_f1(x)", {"part": "x"}))[1].low

    moved = a[40:] + [row | {"stratum": {"part": "y"}} for row in a[:40]]
    assert lowest(moved) == lowest(a[40:]) < lowest(a) - 0.1


def test_a_macro_average_of_a_score_is_in_its_unit_and_has_no_cells():
    rows = [row | {"score": {"rating": 5 if row["outcome"]["correct"] else 1}} for row in in_strata(TASKS)]
    options = "--macro", "group", "--range", "rating=1:5", "--by", "group"
    found = figure(estimate(rows, *options), "macro(rating by group)")
    assert (found["kind"], numbers(found)) == ("score", pytest.approx((3.8, 3.530208, 4.01824), abs=1e-5))
    assert sum(each["figure"] == "macro" for each in differences(rows, rows, *options)) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--macro", "grp"], "did you mean 'group'?"),
        (["--macro", "group"], "needs an outcome, or a score with both ends of its range"),
        (["--macro", "pack"], "needs two packs of one system"),
        (["--gap", "group"], "needs an outcome, or a score with both ends of its range"),
        (["--quantile", "rating=95"], "Q between 0 and 1"),
        (["--quantile", "ratin=0.5"], "did you mean 'rating'?"),
    ],
)
def test_an_option_that_gives_no_figure_is_refused(options, message):
    assert message in refusal(scores([1, 2, 3], stratum={"group": "a"}), *options)
