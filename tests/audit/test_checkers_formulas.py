"""The checker's own formulas against worked values, which neither it nor the product made."""

import pytest

from ts_recompute.figures import Figures
from ts_recompute.figures.base import Choices
from ts_recompute.figures.differences import difference
from ts_recompute.findings import Findings
from ts_recompute.pack import Pack
from ts_recompute.records import Analysis, Options, load
from ts_recompute.rows import Table
from ts_recompute.upgrades import METHODS

ANALYSIS = {
    "classes": ["L"],
    "auroc": [{"score": "x", "outcome": "ok"}],
    "macro": ["task", {"by": "weighted", "weights": {"0": 1, "1": 2, "2": 5}}],
    "quantile": [{"score": "x", "q": 0.5}, {"score": "x", "q": 0.95}],
    "gap": ["task"],
}


def metric(name, rows, more=()):
    table = Table()
    table.extend([{"item_id": str(number), **row} for number, row in enumerate(rows)] + list(more))
    choices = Choices(load(Analysis, ANALYSIS), Options(), [], METHODS[2])
    return Figures(Pack("p", table), choices, Findings()).metrics[name]


def labels(*counts):
    """Each count comes with its target and its answer, where ? is missing."""
    pairs = [pair for pair, count in counts for _ in range(count)]
    return [{"label": {"L": {"target": t, "answer": None if y == "?" else y}}} for t, y in pairs]


def scored(passed, counts):
    return [{"outcome": {"ok": passed}, "score": {"x": x}} for x, n in counts.items() for _ in range(n)]


def tasks(*counts):
    return [
        {"outcome": {"ok": number < passes}, "stratum": {"task": str(task), "weighted": str(task)}}
        for task, (passes, size) in enumerate(counts)
        for number in range(size)
    ]


def clustered(rows, of):
    return [row | {"cluster": str(of(number))} for number, row in enumerate(rows)]


C = labels(("++", 40), ("+-", 10), ("-+", 5), ("--", 145))
C_MISSING = C + labels(("+?", 2), ("-?", 3))
RANKED = scored(True, {3: 12, 2: 6, 1: 2}) + scored(False, {3: 3, 2: 7, 1: 20})
TASKS, UNEQUAL = tasks((18, 20), (70, 100), (200, 400)), tasks((90, 100), (40, 50), (140, 200))
VALUES = [{"score": {"x": x}} for x in range(1, 201)]


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        ("precision(L=+)", C, [0.888889, 0.765006, 0.951596]),
        ("recall(L=+)", C, [0.8, 0.669626, 0.887564]),
        ("f1(L=+)", C, [0.842105, 0.748181, 0.905425]),
        ("f1(L=+)", C_MISSING, [0.842105, 0.701776, 0.909216]),
        ("f1(L=+)", clustered(C, lambda n: n % 20), [0.842105, 0.731500, 0.905425]),
        ("macro_f1(L)", C, [0.896462, 0.828156, 0.936756]),
        ("balanced_accuracy(L)", C, [0.883333, 0.813391, 0.929367]),
        ("kappa(L)", C, [0.793103, 0.650301, 0.873258]),
        ("kappa(L)", C_MISSING, [0.793103, 0.590721, 0.877777]),
        ("auroc(x)", RANKED, [0.838333, 0.672683, 0.919681]),
        ("auroc(x)", RANKED + scored(True, {None: 1}), [0.838333, 0.626550, 0.923828]),
        ("macro(ok by task)", TASKS, [0.7, 0.632552, 0.754560]),
        ("macro(ok by weighted)", TASKS, [0.6, 0.557501, 0.640878]),
        ("p50(x)", VALUES, [100, 86, 115]),
        ("p95(x)", VALUES, [190, 184, 197]),
        ("p95(x)", VALUES + [{"score": {"x": None}}] * 2, [190, 183, 198]),
        ("p50(x)", clustered(VALUES, lambda n: n // 10), [100, 52, 149]),
        ("largest_gap(ok by task)", UNEQUAL, [0.2, 0.079510, 0.280409]),
        ("smallest_ratio(ok by task)", UNEQUAL, [0.777778, 0.695888, 0.903955]),
    ],
)
def test_a_figure(name, rows, expected):
    found = metric(name, rows).measure({})
    assert [found.point, *found.limits(1)] == pytest.approx(expected, abs=1e-6)


def test_a_second_replicate_that_is_perfect():
    again = [
        {"item_id": str(n), "replicate": 1, **row} for n, row in enumerate(labels(("++", 50), ("--", 150)))
    ]
    found = metric("f1(L=+)", C, again).measure({})
    assert [found.point, *found.limits(1)] == pytest.approx([0.923077, 0.866814, 0.952953], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "a", "b", "expected"),
    [
        ("f1(L=+)", C, labels(("++", 45), ("+-", 5)) + C[50:], [0.057895, -0.011699, 0.123630]),
        ("macro(ok by task)", TASKS, tasks((19, 20), (78, 100), (220, 400)), [0.06, -0.007105, 0.121820]),
    ],
)
def test_a_paired_difference(name, a, b, expected):
    found = difference(metric(name, a), metric(name, b), {}, 1)
    assert [found.point, *found.limits] == pytest.approx(expected, abs=1e-6)
