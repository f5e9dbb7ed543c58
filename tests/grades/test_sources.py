"""Strata, calibration, replicates, expressions and differences."""

import shutil

import pytest

from support.cards import (
    AT_LEAST,
    AT_MOST,
    CORRECT,
    estimated,
    grades,
    indicator,
    ladder,
    outcome,
    outcomes,
    rows,
    write_card,
)
from support.commands import read_json, ts, write


def figures(grade):
    return [grade["value"], grade["low"], grade["high"]]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def cells(pack_id, **counts):
        return [row for name, each in counts.items() for row in rows(*each, pack_id=pack_id, language=name)]

    items = [
        *cells("three", en=(90, 10), ha=(40, 10), yo=(170, 30)),
        *cells("failing", en=(95, 5), ha=(0, 10)),
        *cells("masked", en=(95, 5), ha=(0, 0, 10)),
        *cells("unsure", en=(95, 5), ha=(4, 1)),
        *cells("lost", en=(95, 5), ha=(95, 5)),
        *[{"item_id": f"gone{i}", "pack_id": "lost", "error": "never written"} for i in range(25)],
        *rows(940, 60, pack_id="a"),
        *rows(188, 22, pack_id="b"),
    ]
    return estimated(tmp_path_factory.mktemp("run"), items, "--by", "language")


def worst(pack_id, rules, **keys):
    return indicator({"source": "worst_stratum", "name": "correct", "pack_id": pack_id, **keys}, rules)


def test_the_worst_stratum_adjusts_only_its_optimistic_limit(run):
    graded = grades(
        run,
        {
            "named": worst("three", ladder(AT_LEAST, 0.91, 0.9, 0.66), keys=["language"]),
            "unnamed": worst("three", ladder(AT_LEAST, 0.91, 0.9, 0.66)),
            "highest": worst("three", ladder(AT_MOST, 0.95), higher_is_better=False),
        },
    )
    assert outcomes(graded) == {"named": ("B", "C"), "unnamed": ("B", "C"), "highest": "A"}
    assert figures(graded["named"]) == pytest.approx([0.8, 0.6696262790, 0.9050487215])
    assert [grade["measured"][0]["stratum"]["language"] for grade in graded.values()] == ["ha", "ha", "en"]


def test_a_small_stratum_blocks_a_pass_only_when_it_fails(run):
    graded = grades(
        run,
        {
            **{name: worst(name, ladder(AT_LEAST, 0.85)) for name in ("failing", "masked", "unsure")},
            "point": worst("unsure", ladder("greater_equal", 0.85)),
            "counted": worst("failing", ladder(AT_LEAST, 0.85), min_n=10),
            "none_eligible": worst("unsure", ladder(AT_LEAST, 0.1), min_n=101),
            "mirrored": worst("failing", ladder(AT_MOST, 0.5), higher_is_better=False),
        },
    )
    assert outcomes(graded) == {
        "failing": ("A", "D"),
        "masked": ("A", "D"),
        "unsure": "A",
        "point": ("A", "D"),
        "counted": "D",
        "none_eligible": ("A", "D"),
        "mirrored": "D",
    }
    (figure,) = graded["failing"]["measured"]
    assert (figure["value"], figure["all_cells"]["value"]) == (0.95, 0)
    assert figure["small_cells"] == [{"language": "ha"}]
    assert "language=ha" in graded["unsure"]["reason"]
    assert graded["none_eligible"]["value"] is None


def test_lost_rows_without_a_stratum_count_against_any_stratum(run):
    english = CORRECT | {"pack_id": "lost", "stratum": {"language": "en"}}
    graded = grades(
        run,
        {
            "worst": worst("lost", ladder(AT_LEAST, 0.05)),
            "worst_point": worst("lost", ladder("greater_equal", 0.05)),
            "survivors": indicator(english, ladder("greater_equal", 0.9)),
            "at_worst": indicator(english, ladder("greater_equal", 95 / 125)),
        },
    )
    open_grade = ("A", "D")
    assert outcomes(graded) == dict.fromkeys(graded, open_grade) | {"at_worst": "A"}
    assert {grade["measured"][0]["unplaced"] for grade in graded.values()} == {25}


def test_the_worst_cell_of_a_crossing_or_within_a_stratum():
    counts = {("en", "easy"): 39, ("en", "hard"): 30, ("ha", "easy"): 36, ("ha", "hard"): 20}
    items = [row for (x, y), k in counts.items() for row in rows(k, 40 - k, pack_id="p", language=x, level=y)]
    indicators = {
        "crossed": worst("p", ladder(AT_LEAST), keys=["level", "language"]),
        "within": worst("p", ladder(AT_LEAST), keys=["language"], stratum={"level": "easy"}),
        "each_key": worst("p", ladder(AT_LEAST)),
    }
    graded = grades(estimated("run", items, "--by", "language", "--by", "level"), indicators)
    assert [grade["value"] for grade in graded.values()] == [20 / 40, 36 / 40, 50 / 80]


def test_expressions_carry_their_inputs_intervals(run):
    values = {name: CORRECT | {"pack_id": name} for name in "ab"}

    def of(expression, rules=None):
        return indicator({"expression": expression, "values": values}, rules or ladder(AT_LEAST, 0))

    graded = grades(
        run,
        {
            "gap": of("a - b"),
            "least": of("min(a, b)"),
            "ratio": of("1 / (a - b)"),
            "by_zero": of("a / (b - b)", ladder("greater_equal", 0)),
            "sure": of("a > 0.5 and b > 0.5", ladder(AT_LEAST, 1)),
            "unsure": of("a > b", ladder(AT_LEAST, 1)),
        },
    )
    assert figures(graded["gap"]) == pytest.approx([0.94 - 188 / 210, -0.0062657114, 0.1066225171])
    assert figures(graded["least"]) == pytest.approx([188 / 210, 0.8382620514, 0.9375793836])
    assert [[each["m"] for each in graded[name]["measured"]] for name in ("gap", "least")] == [[1, 1], [2, 2]]
    assert figures(graded["ratio"])[1:] == [None, None]
    assert (graded["by_zero"]["value"], graded["by_zero"]["verdict"]) == (None, "indeterminate")
    assert (outcome(graded["sure"]), outcome(graded["unsure"])) == ("A", ("A", "D"))


def test_rounding_does_not_decide_a_grade(run):
    values = {name: CORRECT | {"pack_id": "three", "stratum": {"language": name}} for name in ("en", "ha")}
    gap = {"expression": "en - ha", "values": values}  # 0.9 - 0.8 is 0.09999999999999998
    indicators = {sign: indicator(gap, ladder(sign, 0.1)) for sign in ("greater_equal", "less_than")}
    assert outcomes(grades(run, indicators)) == {"greater_equal": "A", "less_than": "D"}


def test_calibration_and_the_spread_between_replicates():
    items = [row | {"confidence": 0.95} for row in rows(120, 80, pack_id="sure")]
    items += [row | {"confidence": 0.65} for row in rows(60, 40, pack_id="sure", prefix="x")]
    for pack_id, second in (("twice", (6, 4)), ("holed", (6, 2, 2))):
        items += rows(8, 2, pack_id=pack_id) + [r | {"replicate": 1} for r in rows(*second, pack_id=pack_id)]
    spread = {"source": "replicate_variance", "name": "correct"}
    graded = grades(
        estimated("run", items, "--calibrate", "correct"),
        {
            "ece": indicator({"source": "calibration", "name": "correct"}, ladder(AT_MOST, 0.1, 0.3, 0.4)),
            "brier": indicator({"name": "brier(correct)"}, ladder(AT_MOST, 0.4)),
            "twice": indicator(spread | {"pack_id": "twice"}, ladder("less_equal", 0.1, 0.2)),
            "holed": indicator(spread | {"pack_id": "holed"}, ladder("less_equal", 0.1, 0.2)),
        },
    )
    assert outcomes(graded) == {"ece": ("B", "C"), "brier": "A", "twice": "B", "holed": ("A", "B")}
    assert figures(graded["ece"]) == pytest.approx([0.25, 0.1432733735, 0.3209837331])
    assert figures(graded["twice"]) == [pytest.approx(0.2), None, None]


BEFORE = rows(80, 20)
# Two items are lost and eight gained.
AFTER = [row | {"outcome": {"correct": 2 <= number < 88}} for number, row in enumerate(BEFORE)]
GAIN = [0.06, -0.0122046726, 0.1294489910]
CHANGE = {"source": "paired_difference", "name": "correct"}


def test_a_paired_difference_against_another_pack():
    packs = {"old": BEFORE, "new": AFTER + rows(3, prefix="extra")}
    run = estimated("run", [row | {"pack_id": name} for name, own in packs.items() for row in own])
    grade = grades(run, {"x": indicator(CHANGE | {"against": "old"}, ladder(AT_LEAST, 0, -0.02))})["x"]
    assert (figures(grade), outcome(grade)) == (pytest.approx(GAIN), ("A", "B"))
    assert [grade["measured"][0][key] for key in ("pack_id", "n", "unpaired")] == ["new", 100, 3]


def test_dropping_the_hard_items_does_not_earn_a_grade():
    packs = {"old": BEFORE, "new": BEFORE[:80]}
    run = estimated("run", [row | {"pack_id": name} for name, own in packs.items() for row in own])
    conditions = (AT_LEAST, "greater_equal")
    graded = grades(run, {c: indicator(CHANGE | {"against": "old"}, ladder(c, -0.1)) for c in conditions})
    assert outcomes(graded) == dict.fromkeys(conditions, ("A", "D"))
    assert "20 items that only the baseline has" in graded[AT_LEAST]["reason"]
    shared = graded[AT_LEAST]["measured"][0]
    assert (shared["n"], shared["missing"]) == (80, 20)
    assert graded[AT_LEAST]["low"] == pytest.approx((80 * shared["low"] - 20) / 100)


def test_a_prior_must_verify_and_its_hash_is_recorded():
    run, prior = estimated("run", AFTER), estimated("prior", BEFORE)
    ratio = {"expression": "now / then", "values": {"now": CORRECT, "then": CORRECT | {"bundle": "prior"}}}
    indicators = {
        "change": indicator(CHANGE, ladder(AT_LEAST, 0)),
        "ratio": indicator(ratio, ladder(AT_LEAST)),
    }
    command = ["ts-grade", run, "-s", write_card(indicators)]

    ts(*command)
    alone = read_json(run / "scorecard.json")
    assert [(g["verdict"], "--prior" in g["reason"]) for g in alone["indicators"]] == [("ungraded", True)] * 2
    assert "sealed" in ts(*command, "--prior", prior, status=2).stderr

    ts("ts-bundle", prior)
    ts(*command, "--prior", prior)
    scorecard = read_json(run / "scorecard.json")
    assert scorecard["prior_sha256"] == read_json(prior / "MANIFEST.json")["sha256"]
    assert figures(scorecard["indicators"][0]) == pytest.approx(GAIN)
    assert scorecard["indicators"][1]["value"] == pytest.approx(86 / 80)

    shutil.copytree(prior, "edited")
    write("edited/items.jsonl", (prior / "items.jsonl").read_text().replace("true", "false", 1))
    assert "hash mismatch: items.jsonl" in ts(*command, "--prior", "edited", status=2).stderr
