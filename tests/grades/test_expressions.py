"""The expression language: what it computes, what it refuses, and that its intervals hold their values."""

import random

import pytest

from ts_plan import expression
from ts_plan.evaluation import evaluate, point
from ts_stats.arithmetic import EVERYTHING, Interval


def value(text, **values):
    low, high = evaluate(expression.parse(text), {name: point(each) for name, each in values.items()})
    return low if low == high else None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * a - b / 4", 4.25),
        ("-(a - b) * +2", 2),
        ("a - b - 1", -2),
        ("min(a, b, 1) + max(a, b) + abs(a - b) + avg(a, b)", 7.5),
        ("round(a / b, 2) + round(b / a) + round(149, -2)", 102.67),
        ("1 < a < b", 1),
        ("1 < b < a", 0),
        ("a != b and not a == b", 1),
        ("a > b or b", 1),
        ("a if a >= b else b", 3),
        ("0.8 - 0.7 <= 0.1", 1),
        ("  a  # the first\n + b\n", 5),
        ("a / (b - 3)", None),
        ("1e308 * a * b - 1e308 * a * b", None),
    ],
)
def test_values(text, expected):
    assert value(text, a=2.0, b=3.0) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("__import__('os').system('id')", "may not contain"),
        ("a.real", "may not contain 'a.real'"),
        ("a ** 2", "may not contain 'a ** 2'"),
        ("'\\d'", "may not contain"),
        ("True", "may not contain"),
        ("min(*a)", "may not contain"),
        ("min(a, key=b)", "may not contain"),
        ("mn(a, b)", "did you mean 'min'?"),
        ("min(a)", "two or more values"),
        ("round(a, b)", "whole number"),
        ("round(a, 1e9)", "whole number"),
        ("a b", "cannot be read at 'b'"),
        ("a − b", "cannot be read"),
        ("a\0", "cannot be read"),
        ("a + \ud800", "cannot be read"),
        ("# nothing", "cannot be read"),
        ("1e999", "too large"),
        ("9" * 400, "too large"),
        ("a+" * 2000 + "a", "limit of 4,000 characters"),
        ("a+" * 101 + "a", "limit of 100"),
        ("a+" * 1999 + "a", "limit of 100"),
        ("-" * 3999 + "a", "limit of 100"),
        ("(" * 1999 + "a" + ")" * 1999, "too many nested"),
    ],
    ids=lambda text: ascii(text[:24]),
)
def test_refusals(text, words):
    with pytest.raises(expression.Unreadable) as refusal:
        expression.parse(text)
    assert words in str(refusal.value)


def random_expression(chance, depth):
    if depth == 0:
        return chance.choice(["a", "b", "a", "b", "0", "1", "0.5", "1e308"])
    forms = ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "-{}", "abs({})", "min({}, {})", "max({}, {})"]
    forms += ["avg({}, {})", "round({}, 1)", "round({}, -15)", "{} < {} <= {}", "{} == {}", "{} != {}"]
    forms += ["{} and {}", "{} or {}", "not {}", "{} if {} else {}"]
    parts = (random_expression(chance, chance.randrange(depth)) for _ in range(3))
    return f"({chance.choice(forms).format(*parts)})"


def test_an_interval_holds_the_result_for_any_values_inside_its_inputs():
    chance, finite = random.Random(1), 0
    for _ in range(2000):
        text = random_expression(chance, 4)
        inside = {name: chance.choice([0.0, 0.5, 1.0, chance.uniform(-2, 2)]) for name in "ab"}
        around = {
            name: chance.choice([point(x), Interval(x - chance.random(), x + chance.random()), EVERYTHING])
            for name, x in inside.items()
        }
        low, high = evaluate(expression.parse(text), around)
        assert low <= high, text
        if (result := value(text, **inside)) is not None:
            assert low <= result <= high, (text, inside, around)
            finite += 1
    assert finite > 1000
