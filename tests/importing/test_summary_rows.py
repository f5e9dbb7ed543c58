import random

import pytest

from support.commands import ts_json, write
from support.imports import column, imported, refusal
from ts_import.summary_rows import SummaryRows


def suspects(text, left_out=()):
    """Rows are `label=value`, separated by commas. Gives the labels of the suspect ones."""
    rows = dict(enumerate(row.split("=") for row in text.split(",")))
    kept = {line: row for line, row in rows.items() if line not in left_out}
    found = SummaryRows(set(left_out), set())
    values = [float(value) if value else None for _, value in kept.values()]
    found.add(list(kept), [label for label, _ in kept.values()], ([0] * len(kept),) * 2, [values], [])
    return [rows[line][0] for line, _ in found.find()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("q1=1,q2=0,q3=1,Team result=0.67", ["Team result"]),
        ("q1=1,q2=0,q3=1,合计=2", ["合计"]),
        ("q1=1,q2=0,q3=1,Score in %=66.7", ["Score in %"]),
        ("q1=1,q2=1,q3=1,All=1", ["All"]),
        ("q1=1,q2=0,q3=1,Total (n 3)=2", ["Total (n 3)"]),
        ("why=1,how=0,who=1,ours=2", ["ours"]),
        ("why=1,how=0,who=1,ours=0.667", ["ours"]),
        ("why=1,how=0,who=1,=2", [""]),
        ("Overall=0.5,q1=1,q2=0", ["Overall"]),
        ("why=1,how=4,who=2,a=2.33,b=1.53,c=3", ["a", "b", "c"]),
        ("q1=1,q2=0,q3=1,east=2,q4=1,q5=1,q6=1,west=3,both=5", ["east", "west", "both"]),
        ("q1=1,q2=0,q3=1,Total=2,Checked on Monday=", ["Total", "Checked on Monday"]),
        ("why=1,how=0,Exported on Monday=", ["Exported on Monday"]),
        ("why=,how=1,who=0", []),
        ("mean=1,q1=0,q2=1,total=0,q3=1,exchange rate=1", []),
        ("q1=4,q2=2,q3=4,q4=3,mean=3", []),
        ("total=1,sort=0,mean=1", []),
        ("q1=1,q2=2,q3=3", []),
        ("add=1,sum=5,sort=3", []),
        ("q1=1,q2=0,q3=", []),
        ("Why not=1,How so=0,Who is=", []),
        ("Accuracy=4,Tone=2,Accuracy=3", []),
    ],
)
def test_a_summary_is_known_by_its_numbers_and_not_by_its_name(text, expected):
    assert suspects(text) == expected


def test_the_rows_after_one_that_was_left_out_are_still_examined():
    assert suspects("q1=1,q2=0,q3=1,east=2,q4=1,q5=1,q6=1,west=3,q7=0", left_out=[3]) == ["west"]


def test_totals_are_always_found_and_items_are_seldom_suspected():
    rng = random.Random(1)
    draws = [lambda: rng.randrange(2), lambda: rng.randint(1, 5), lambda: round(rng.random(), 2)]
    false_alarms = means = 0
    for trial in range(300):
        values = [draws[trial % 3]() for _ in range(rng.randrange(15, 60))]
        text = ",".join(
            f"{''.join(rng.choices('abcdefgh' + '1 ' * (trial % 2), k=18))}={value}" for value in values
        )
        if suspects(text):
            false_alarms += 1
        else:
            assert suspects(f"{text},x={sum(values):.2f}") == ["x"]
            if (mean := round(sum(values) / len(values), 4)) % 1 and mean not in values:
                assert suspects(f"{text},x={mean}") == ["x"]
                means += 1
    assert false_alarms <= 6 and means > 200


def test_a_line_of_units_under_the_header_is_no_missing_value():
    text = "question,x\n,-\nwhy,1\nhow,0\n"
    assert "stdin:2: the row '' has no value, and reads as a line of units" in refusal(
        "-", "--score", "x", stdin=text
    )


def test_the_user_says_which_it_is_and_the_choice_is_recorded():
    write("t", "id,m,x\nq1,a,1\nq2,a,0\nq3,a,1\nq1,b,1\nq2,b,1\nq3,b,1\n合计,a,2\n")
    options = ["t", "--pack", "m", "--score", "x"]
    assert "t:8: the row '合计' holds the sum or mean" in refusal(*options)
    assert column(imported(*options, "--item", "t:8"), "x", "a") == [1, 0, 1, 2]
    assert column(imported(*options, "--summary", "8"), "x", "a") == [1, 0, 1]
    assert ts_json("ts-import", *options, "--summary", "8", "-o", "run")["sources"][0]["summary_rows"] == [8]
    assert "t:9: cannot be left out" in refusal(*options, "--summary", "9")
