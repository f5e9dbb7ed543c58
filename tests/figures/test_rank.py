"""ts-rank."""

import random

import jsonschema
import pytest

from support.commands import ROOT, outside_file, read_json, ts, ts_json, write_rows
from support.figures import flags, outcomes, scores
from ts_core import table


def systems(**passes):
    return [row for name, k in passes.items() for row in outcomes(flags(k, 200), pack_id=name)]


def rank(rows, *options):
    return ts_json("ts-rank", write_rows("rows.jsonl", rows), *options)


def standings(ranking):
    return [
        (each["name"], each["best_rank"], each["worst_rank"], each["may_be_best"])
        for each in ranking["systems"]
    ]


def test_the_worked_ranking_in_any_order_of_rows():
    rows = systems(d=170, a=167, c=160, b=140)
    ranking = rank(rows, "--higher-is-better")
    jsonschema.validate(ranking, read_json(ROOT / "schemas/ranking.schema.json"))
    assert standings(ranking) == [
        ("d", 1, 2, True),
        ("a", 1, 3, True),
        ("c", 2, 3, False),
        ("b", 4, 4, False),
    ]
    shuffled = rank(random.Random(0).sample(rows, len(rows)), "--higher-is-better")
    assert shuffled | {"inputs": None} == ranking | {"inputs": None}
    assert standings(rank(rows, "--lower-is-better"))[:2] == [("b", 1, 1, True), ("c", 2, 3, False)]

    (pair,) = ts_json("ts-compare", "rows.jsonl:c", "rows.jsonl:d", "--comparisons", "6")["pairs"]
    (found,) = (each for each in ranking["pairs"] if (each["a"], each["b"]) == ("c", "d"))
    assert (len(ranking["pairs"]), ranking["m"], found["verdict"]) == (6, 6, "better")
    assert all(found[key] == pair["differences"][0][key] for key in ("n", "point", "low", "high"))


@pytest.mark.parametrize("options", [[], ["--macro", "half"], ["--classes", "x", "--metric", "macro_f1(x)"]])
def test_leaving_out_the_hard_items_wins_nothing(options):
    def full(row):
        target, right = "ab"[int(row["item_id"][1:]) % 2], row["outcome"]["correct"]
        label = {"target": target, "answer": target if right else "ab".replace(target, "")}
        return row | {"stratum": {"half": target}, "label": {"x": label}}

    rows = [full(row) for row in systems(honest=150, picky=100)]
    kept = [row for row in rows if row["pack_id"] == "honest" or row["outcome"]["correct"]]
    ranking = rank(kept, *options)
    assert standings(ranking) == [("picky", 1, 2, True), ("honest", 1, 2, True)]
    assert [(each["n"], each["lacks"], each["missing"]) for each in ranking["systems"]] == [
        (200, 100, 100),
        (200, 0, 0),
    ]
    lost = {"outcome": {"correct": None}}
    as_nulls = [
        row if row in kept else row | lost | {"label": {"x": {"target": row["label"]["x"]["target"]}}}
        for row in rows
    ]
    assert ranking["pairs"] == rank(as_nulls, *options)["pairs"]


def test_systems_are_ranked_by_the_average_of_their_packs():
    def tasks(small, large):
        return outcomes(flags(small, 100), pack_id="small") + outcomes(flags(large, 1000), pack_id="large")

    files = write_rows("a.jsonl", tasks(20, 900)), write_rows("b.jsonl", tasks(90, 800))
    ranking = ts_json("ts-rank", *files, "--macro", "pack")
    assert ranking["metric"] == "macro(correct by pack)"
    assert standings(ranking) == [("b.jsonl", 1, 1, True), ("a.jsonl", 2, 2, False)]
    assert [each["point"] for each in ranking["systems"]] == pytest.approx([0.85, 0.55])


def test_an_average_that_cannot_be_taken_is_refused_with_its_cause():
    rows = [row | {"stratum": {"topic": "t"}, "score": {"rating": 1}} for row in systems(a=9, b=5)]
    rows += outcomes([True], name="other", pack_id="c")
    asked = "ts-rank", write_rows("rows.jsonl", rows), "--macro", "topic", "-m"
    assert "both ends of its range; give --range rating=LO:HI" in ts(*asked, "rating", status=2).stderr
    assert "no pack that has 'other' has that stratum key" in ts(*asked, "other", status=2).stderr


def test_cost_and_latency_are_shown_where_known_and_names_stay_text_in_markdown():
    timed = [
        row | {"score": {"latency_s": i + 1, "usd": 0.002}} for i, row in enumerate(systems(**{"a|*b*": 190}))
    ]
    shown = ts(
        "ts-rank", write_rows("rows.jsonl", timed + systems(**{"<i>": 100})), "--format", "markdown"
    ).stdout
    assert "| 1 | a\\|\\*b\\* | 95.0% | 91.0% to 97.3% | 200 | yes | 2.00 | 190.00 s |\n" in shown
    assert "| 2 | \\<i\\> | 50.0% | 43.1% to 56.9% | 200 | no |  |  |\n" in shown


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("gpt_4o-mini 0.5%", "gpt_4o-mini 0.5%"),
        ("_a_ `b` [c](d) $e$ &amp;", r"\_a\_ \`b\` \[c\](d) \$e\$ \&amp;"),
        ("http://x www.x :smile:", r"http\://x www\.x \:smile:"),
        ("-0.4% to +2%", "-0.4% to +2%"),
        ("- a", r"\- a"),
        ("@team #12", "@&#8288;team #&#8288;12"),
        ("# a\nb\\", r"\# a\\nb\\"),
    ],
)
def test_markdown_text_makes_no_markup(text, written):
    assert table.markdown_text(text) == written


def test_an_unbounded_score_with_a_missing_value_could_have_any_rank():
    values = [[base + i % 7 + i % (base + 2) for i in range(50)] for base in (0, 10, 20)]
    values[1][0] = None
    ranking = rank(
        [row for name, each in zip("abc", values, strict=True) for row in scores(each, pack_id=name)]
    )
    assert standings(ranking) == [("c", 1, 2, True), ("b", 1, 3, True), ("a", 2, 3, False)]
    assert [each["code"] for each in ranking["caveats"]] == ["missing_without_range", "no_direction"]


def test_imported_logs_name_their_models():
    ts("ts-import", outside_file("data/logs/promptfoo/results.json"), "-o", "run")
    ranking = ts_json("ts-rank", "run")
    assert (ranking["metric"], {each["model"] for each in ranking["systems"]}) == (
        "pass",
        {"smol135", "smol360"},
    )


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (systems(a=1), [], "a ranking takes from 2"),
        (systems(a=1, b=2), ["--metric", "corect"], "did you mean 'correct'?"),
        (systems(a=1, b=2), ["rows.jsonl:a"], "is named twice"),
        (systems(a=1) + outcomes([True], "other", pack_id="b"), [], "a and b share no item"),
        (outcomes([True], name="x") + outcomes([True], name="y", pack_id="b"), [], "--metric: x, y"),
    ],
)
def test_what_has_no_order_is_refused(rows, options, message):
    assert message in ts("ts-rank", write_rows("rows.jsonl", rows), *options, status=2).stderr
