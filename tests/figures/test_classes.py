"""Class figures, kappa and AUROC: worked values, scikit-learn's points, and what must always hold."""

import random

import msgspec
import pytest
from sklearn import metrics

from support import figures as commands
from support.classes import OPTIONS, changes, figures, labelled, ranked
from support.commands import read_rows, ts, ts_json, write
from ts_estimate import tables
from ts_format.records.estimates import Estimates, Options

TABLE = [("p", "p")] * 40 + [("p", "n")] * 10 + [("n", "p")] * 5 + [("n", "n")] * 145
UNANSWERED = [("p", None)] * 2 + [("n", None)] * 3
SCORES = [
    (outcome, score)
    for outcome, counts in ((True, (12, 6, 2)), (False, (3, 7, 20)))
    for score, count in zip((3, 2, 1), counts, strict=True)
    for _ in range(count)
]
SAMPLES = {
    "table": labelled(TABLE),
    "unanswered": labelled(TABLE + UNANSWERED),
    "clusters": [row | {"cluster": f"c{i % 20}"} for i, row in enumerate(labelled(TABLE))],
    "replicates": labelled(TABLE) + labelled([(target, target) for target, _ in TABLE], replicate=1),
    "scores": ranked(SCORES),
    "unscored": ranked([*SCORES, (True, None)]),
}
WORKED = [
    ("table", "precision(x=p)", 0.888889, 0.765006, 0.951596),
    ("table", "recall(x=p)", 0.8, 0.669626, 0.887564),
    ("table", "f1(x=p)", 0.842105, 0.748181, 0.905425),
    ("unanswered", "f1(x=p)", 0.842105, 0.701776, 0.909216),
    ("clusters", "f1(x=p)", 0.842105, 0.731500, 0.905425),
    ("replicates", "f1(x=p)", 0.923077, 0.866814, 0.952953),
    ("table", "macro_f1(x)", 0.896462, 0.828156, 0.936756),
    ("table", "balanced_accuracy(x)", 0.883333, 0.813391, 0.929367),
    ("table", "kappa(x)", 0.793103, 0.650301, 0.873258),
    ("unanswered", "kappa(x)", 0.793103, 0.590721, 0.877777),
    ("scores", "auroc(s)", 0.838333, 0.672683, 0.919681),
    ("unscored", "auroc(s)", 0.838333, 0.626550, 0.923828),
]


def test_worked_values():
    rows = [row | {"pack_id": name} for name, rows in SAMPLES.items() for row in rows]
    estimates = commands.estimate(rows, "--classes", "x", "--auroc", "s=ok")
    found = {(each["pack_id"], each["metric"]): commands.numbers(each) for each in estimates["estimates"]}
    for sample, metric, *expected in WORKED:
        assert found[sample, metric] == pytest.approx(expected, abs=6e-7), (sample, metric)
    assert estimates["confusion"][-1] == {
        "label": "x",
        "pack_id": "unanswered",
        "classes": [
            {"target": "n", "answers": {"n": 145, "p": 5}, "other": 0, "missing": 3},
            {"target": "p", "answers": {"n": 10, "p": 40}, "other": 0, "missing": 2},
        ],
        "lost": 0,
    }


def test_the_worked_paired_f1_is_shown_only_when_it_is_named():
    a, b = labelled(TABLE), labelled([("p", "p")] * 45 + TABLE[45:])
    (found,) = commands.differences(a, b, "--classes", "x", "--metric", "f1(x=p)")
    assert commands.numbers(found) == pytest.approx((0.057895, -0.011699, 0.123630), abs=6e-7)
    shown = ts("ts-compare", "a.jsonl", "b.jsonl", "--classes", "x").stdout
    assert "macro_f1(x)" in shown
    assert "f1(x=p)" not in shown


def test_sides_with_other_items_are_compared_unpaired():
    a, b = labelled(TABLE), [row | {"item_id": f"other{i}"} for i, row in enumerate(labelled(TABLE))]
    found, alone = changes(a, b)["kappa(x)"], figures(a)["kappa(x)"]
    reach = ((alone.point - alone.low) ** 2 + (alone.high - alone.point) ** 2) ** 0.5
    assert found.method == "unpaired"
    assert (found.point, found.low, found.high) == commands.near(0, -reach, reach)


def random_rows(draw, items=60, replicates=1, clusters=0, missing=0.0):
    classes, skill = "abcde"[: draw.randint(2, 5)], draw.uniform(0.5, 0.95)
    rows = []
    for item in range(items):
        target = draw.choices(classes, range(1, len(classes) + 1))[0]
        shared = {"item_id": f"q{item}", "stratum": {"half": str(item % 2)}}
        shared |= {"cluster": f"c{draw.randrange(clusters)}"} if clusters else {}
        for replicate in range(draw.randint(1, replicates)):
            answer = target if draw.random() < skill else draw.choice(classes + "?")
            ok, gone = answer == target, draw.random() < missing
            values = {
                "label": {"x": {"target": target, "answer": None if gone else answer}},
                "outcome": {"ok": ok},
                "score": {"s": None if gone else round(draw.gauss(ok, 1), 1)},
            }
            rows.append(shared | values | {"replicate": replicate})
    return rows


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
@pytest.mark.parametrize("replicates", [1, 3])
def test_points_are_those_of_scikit_learn(replicates):
    rows = random_rows(random.Random(replicates), 300, replicates, missing=0.05)
    found = figures(rows)
    rows = [row for row in rows if row["score"]["s"] is not None]
    ids = [row["item_id"] for row in rows]
    weights = {"sample_weight": [1 / ids.count(each) for each in ids]}
    pairs = [[row["label"]["x"][side] for row in rows] for side in ("target", "answer")]
    classes = sorted(set(pairs[0]))
    expected = {
        "macro_f1(x)": metrics.f1_score(*pairs, labels=classes, average="macro", **weights),
        "balanced_accuracy(x)": metrics.balanced_accuracy_score(*pairs, **weights),
        "kappa(x)": metrics.cohen_kappa_score(*pairs, **weights),
        "auroc(s)": metrics.roc_auc_score(
            [row["outcome"]["ok"] for row in rows], [row["score"]["s"] for row in rows], **weights
        ),
    }
    own = metrics.precision_recall_fscore_support(*pairs, labels=classes, average=None, **weights)
    for name, values in zip(("precision", "recall", "f1"), own, strict=False):
        expected |= {f"{name}(x={each})": value for each, value in zip(classes, values, strict=True)}
    assert {name: found[name].point for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("shape", [{}, {"replicates": 3, "missing": 0.1}, {"replicates": 3, "clusters": 9}])
def test_the_order_of_rows_changes_nothing(shape):
    draw, options = random.Random(7), Options(by=["half"], classes=OPTIONS.classes, auroc=OPTIONS.auroc)
    a, b = (random_rows(draw, **shape) for _ in range(2))
    mixed = [draw.sample(rows, len(rows)) for rows in (a, b)]
    assert figures(mixed[0], options) == figures(a, options)
    assert changes(*mixed) == changes(a, b)


def test_a_cell_is_its_rows_alone():
    rows = random_rows(random.Random(3), 200, replicates=2, clusters=30, missing=0.05)
    whole = figures(rows, Options(by=["half"], classes=OPTIONS.classes, auroc=OPTIONS.auroc))
    for name, alone in figures([row for row in rows if row["stratum"]["half"] == "1"]).items():
        cell = whole[name, "1"]
        assert (cell.point, cell.low, cell.high) == pytest.approx((alone.point, alone.low, alone.high))


def test_losing_every_row_of_the_worst_class_does_not_help():
    rows = labelled([("a", "a"), ("b", "b")] * 100 + [("c", "a")] * 3)
    lost = commands.estimate(
        rows[:200] + [{"item_id": f"lost{i}", "error": "no"} for i in range(3)], "--classes", "x"
    )
    assert commands.figure(lost, "macro_f1(x)")["low"] < figures(rows)["macro_f1(x)"].low
    assert {"code": "targets_lost", "pack_id": "items", "metric": "x"} in lost["caveats"]


def test_a_confidence_that_is_withheld_is_missing():
    rows = [
        {"item_id": f"q{i}", "outcome": {"ok": ok}, "confidence": s / 4} for i, (ok, s) in enumerate(SCORES)
    ]
    found = commands.estimate([*rows, {"item_id": "x", "outcome": {"ok": True}}], "--auroc", "confidence=ok")
    assert commands.numbers(commands.figure(found, "auroc(confidence)")) == pytest.approx(
        WORKED[-1][2:], abs=6e-7
    )


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (labelled(TABLE), ["--classes", "y"], "no row has the label 'y'"),
        (
            labelled([("Spam", "a"), ("spam", "a")]),
            ["--classes", "x"],
            "rows.jsonl:2: the targets 'spam' here",
        ),
        (labelled([("a", "a"), (None, "a")]), [], "rows.jsonl:2: Expected `str`, got `null`"),
        (ranked(SCORES), ["--auroc", "ok=s"], "no row has the score 'ok'"),
    ],
)
def test_what_cannot_be_meant_is_refused(rows, options, cause):
    assert cause in commands.refusal(rows, *options)


def test_a_table_gives_labels_however_its_answers_are_spelled():
    write("t.csv", "id;Gold;Said\n1;Spam;SPAM\n2;ham;spam\n3;1;1.0\n4;ham;\n5;ham;no idea\n")
    ts("ts-import", "t.csv", "--label", "x=gold,said", "-o", "run")
    assert [(*row["label"]["x"].values(), row["outcome"]["x"]) for row in read_rows("run/items.jsonl")] == [
        ("Spam", "Spam", True),
        ("ham", "Spam", False),
        ("1", "1", True),
        ("ham", None, None),
        ("ham", "no idea", False),
    ]
    assert (
        commands.figure(ts_json("ts-estimate", "run", "--classes", "x"), "precision(x=Spam)")["point"] == 0.5
    )


def test_the_table_gives_class_figures_by_stratum_only_if_asked():
    rows = labelled([("p", "p"), ("p", "q"), ("q", "q"), ("q", "q")], stratum={"topic": "a"})
    asked = msgspec.convert(commands.estimate(rows, "--classes", "x", "--by", "topic"), Estimates)
    planned = msgspec.structs.replace(asked, options=Options())
    assert [tables.render(each).count("macro_f1(x)") for each in (asked, planned)] == [2, 1]
