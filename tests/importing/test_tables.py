import gzip
import json
import re
from pathlib import Path

import pytest

from support.commands import outside_file, ts, write
from support.imports import column, imported, refusal, write_workbook

OPTIONS = ["--outcome", "correct", "--score", "rating", "--stratum", "language"]
CLEAN = "id,language,correct,rating\na,en,true,1234.5\nb,de,false,0.25\nc,,,\n"
ROWS = [
    {
        "item_id": "a",
        "stratum": {"language": "en"},
        "outcome": {"correct": True},
        "score": {"rating": 1234.5},
    },
    {"item_id": "b", "stratum": {"language": "de"}, "outcome": {"correct": False}, "score": {"rating": 0.25}},
    {
        "item_id": "c",
        "outcome": {"correct": None},
        "score": {"rating": None},
        "error": "the cell has no value",
    },
]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        "\ufeff" + CLEAN.replace(",", " , ").replace("\n", " \r\n"),
        "sep=;\nID;Language;Correct;Rating\na;en;WAHR;1.234,5\nb;de;FALSCH;0,25\nc;;#N/A;n/a\n",
        'Results, "final"\n\n,id,language,correct,rating,,\n'
        ',a,en,Yes,"$1,234.50",,\n,,,,,,\n,b,de,❌,0.25,,\n,c,,,\n',
        'id,language,correct,rating,"the\nnote"\na,en,PASS,1.2345E3,"x,\n""y"""\nb,de,fail,.25,\nc,,,,\n',
        CLEAN.replace("b,", "id,language,correct,rating\nb,"),
    ],
    ids=range(7),
)
def test_a_table_is_read_however_it_was_saved(text):
    Path("results.csv").write_bytes(text.encode())
    assert imported("results.csv", *OPTIONS) == [
        {**row, "pack_id": "results", "replicate": 0} for row in ROWS
    ]


def test_every_part_of_a_row_can_come_from_a_column():
    text = "Question,Model,Run,Passage,Is it right?,Sure,Tokens\n"
    text += "q,org/a,first,p,y,80%,12\nq,org/a,second,p,n,,\nq,b,second,p,y,1,3\n"
    options = [
        "--id",
        "question",
        "--pack",
        "model",
        "--replicate",
        "run",
        "--cluster",
        "passage",
        "--confidence",
        "sure",
        "--cost",
        "tokens",
    ]
    rows = imported("-", *options, "--outcome", "right=Is it right?", stdin=text)
    first = {"item_id": "q", "pack_id": "a", "replicate": 0, "cluster": "p", "outcome": {"right": True}}
    assert rows[0] == {**first, "confidence": 0.8, "cost": {"tokens": 12}}
    assert [(row["pack_id"], row["replicate"]) for row in rows[1:]] == [("a", 1), ("b", 1)]


def test_without_ids_each_row_is_an_item():
    rows = imported("-", "--outcome", "ok", stdin="ok\n1\n\n0\n")
    assert [(row["item_id"], row["outcome"]["ok"]) for row in rows] == [("stdin/1", True), ("stdin/2", False)]


@pytest.mark.parametrize(
    ("text", "options", "first"),
    [
        ("id,x\na,1.021\n", [], 1.021),
        ("id;x\na;1,021\nb;0,5\n", [], 1.021),
        ("id;x\na;1.021\nb;0,5\n", [], 1021),
        ('id,x\na,"1,021"\nb,0.5\n', [], 1021),
        ("id;x\na;1,021\n", ["--decimal", "comma"], 1.021),
        ("id,x\na,25%\nb,0.5\n", [], 0.25),
        ("id;x\na;0,03 €\n", [], 0.03),
        ("id;x\na;−1 021,5\n", [], -1021.5),
    ],
)
def test_the_other_numbers_show_which_mark_is_the_decimal_one(text, options, first):
    assert column(imported("-", "--score", "x", *options, stdin=text), "x")[0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id;ok;x\na;1;1,021\n", "t:2: x: '1,021' could be 1.021 or 1021; say which with --decimal"),
        ('[{"ok": 1, "x": "1.021"}, {"ok": 1, "x": "0,5"}]', "t: row 1: x: '1.021' could be 1.021 or 1021"),
        ("id,ok,x\na,1,0,5\n", "t:2: the header has 3 cells and this row has 4"),
        ("id,ok,x\na,1,2\nExported on Monday\n", "t:3: the header has 3 cells and this row has 1"),
        (
            "id,ok,x\na,1,2\nb,1,2\nTotal,2,4\n",
            "fail, 0); if the row is a total or a note, leave it out with --summary 4",
        ),
        ("id,ok,x\na,1,85%\nb,1,0.4\nc,1,40\n", "t:2: x: '85%' has a % sign and '40' has none"),
        ("id,ok,x\n\na,maybe,2\n", "t:3: ok: 'maybe' is neither a pass"),
        ("id,ok,x\na,1,1e999\n", "t:2: x: '1e999' is not a number"),
        ("id,ok,x\na,1,2\na,0,2\n", "t:3: the item 'a' appears twice"),
        ("id,ok,x\n,1,2\n", "t:2: id: the cell is empty"),
        ('id,ok,x,note\na,1,2,"open\nb,0,2,\n', "t:2: a quoted cell is broken"),
        ("id,okay,x\na,1,2\n", "t:1: has no column 'ok'; the columns are: id, okay, x"),
        ("id,ok,x,ok\na,1,2,0\n", "t:1: has 2 columns called 'ok'"),
        ("id,ok,x\n", "holds no per-item value"),
        ("", "t: is empty"),
    ],
)
def test_what_is_unclear_is_refused_with_its_line(text, message):
    assert message in refusal(write("t", text), "--outcome", "ok", "--score", "x")


@pytest.mark.parametrize(("option", "part"), [("--outcome", "outcome"), ("--score", "score")])
def test_a_column_for_each_system_gives_a_pack_for_each(option, part):
    text = "id,Small 1.5,Large\na,1,0\nb,,1\n"
    rows = imported("-", "--wide", "ok", option, "small=Small 1.5", option, "large", stdin=text)
    assert [(row["item_id"], row["pack_id"], row[part]) for row in rows] == [
        ("a", "small", {"ok": 1}),
        ("a", "large", {"ok": 0}),
        ("b", "small", {"ok": None}),
        ("b", "large", {"ok": 1}),
    ]
    assert "no --pack, --cost" in refusal("-", "--wide", "ok", option, "large", "--cost", "id", stdin=text)


def test_a_score_from_a_column_leaves_the_outcome_of_that_name_alone():
    (row,) = imported("-", "--outcome", "ok=a", "--score", "x=ok", stdin="id,a,ok\nq,yes,0.5\n")
    assert (row["outcome"], row["score"]) == ({"ok": True}, {"x": 0.5})


def test_without_options_the_columns_are_listed():
    assert "it has id, language, correct, rating" in refusal("-", stdin="Results\n" + CLEAN)


@pytest.mark.parametrize(("option", "other"), [("--pack", "new york"), ("--stratum", "NewYork")])
def test_two_spellings_of_a_label_are_not_two_groups(option, other):
    text = f"id,m,ok\na,New York,1\nb,{other},1\n"
    message = f"stdin:3: m: '{other}' here and 'New York' at stdin:2 differ only by case, spaces"
    assert message in refusal("-", option, "m", "--outcome", "ok", stdin=text)


def test_an_accent_is_the_same_however_it_is_stored():
    rows = imported("-", "--stratum", "m", "--score", "x", stdin="id,m,x\na,Doë,１．５\nb,Doe\u0308,2\n")
    assert [(row["stratum"]["m"], row["score"]["x"]) for row in rows] == [("Doë", 1.5), ("Doë", 2)]


def test_a_name_keeps_its_marks():
    text = "id,m,ok\na,हिन्दी,1\na,Doe\u0308,1\n"
    rows = imported("-", "--pack", "m", "--outcome", "सही=ok", stdin=text)
    assert [(row["pack_id"], *row["outcome"]) for row in rows] == [("हिन्दी", "सही"), ("Doë", "सही")]


def test_an_empty_optional_cell_does_not_apply_and_is_not_missing():
    text = "id,judge,human\na,1,\nb,,\nc,0,error\n"
    rows = imported("-", "--outcome", "judge", "--outcome", "human", "--optional", "human", stdin=text)
    assert [(row["outcome"], "error" in row) for row in rows] == [
        ({"judge": True}, False),
        ({"judge": None}, False),
        ({"judge": False, "human": None}, True),
    ]


def test_a_fault_is_placed_and_a_repeat_is_found_far_down_a_long_table():
    text = "id,ok,note\n" + "".join(f'q{at},1,"two\nlines"\n' for at in range(5000))
    assert "stdin:10002: the item 'q7' appears twice" in refusal("-", "--outcome", "ok", stdin=text + "q7,0,")


def test_a_decimal_mark_far_down_a_long_table_counts_as_one_nearby():
    def table(second, last):
        return (
            f"id;x\na;1.021\nb;{second}\n" + "".join(f"q{at};1\n" for at in range(1200)) + f"q1200;{last}\n"
        )

    assert column(imported("-", "--score", "x", stdin=table("2", "0,5")), "x")[0] == 1021
    assert "stdin:2: x: '1.021' could be" in refusal("-", "--score", "x", stdin=table("0.5", "0,5"))


def test_another_encoding_matters_only_in_a_cell_that_is_used():
    Path("t").write_bytes("id,ok,note\na,1,café\n".encode("cp1252"))
    assert column(imported("t", "--outcome", "ok"), "ok") == [True]
    assert "t:2: note: the cell is not UTF-8" in refusal("t", "--outcome", "ok", "--stratum", "note")
    Path("t").write_bytes("id,qualité\na,1\n".encode("cp1252"))
    assert "t:1: the header is not UTF-8" in refusal("t", "--outcome", "qualité")


def test_any_table_gives_the_same_rows_whatever_its_fields_are_called():
    header, *cells = [["doc_id", "eval", "doc"], ["a", True, 1.021], ["b", False, 3], ["c", None, 0.25]]
    records = [dict(zip(header, row, strict=True)) for row in cells]
    options = ["--id", "doc_id", "--outcome", "eval", "--score", "x=doc"]
    expected = imported(write("t.csv", "doc_id,eval,doc\na,1,1.021\nb,0,3\nc,,0.25\n"), *options)
    assert column(expected, "x") == [1.021, 3, 0.25]
    write("t.json", json.dumps({"model": "m", "results": records}))
    Path("t.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, records)).encode()))
    write_workbook("t.xlsx", {"Notes": [["Read me"]], "Results": [["March"], [], header, *cells]})
    for name in ("t.json", "t.jsonl.gz", "t.xlsx"):
        assert imported(name, *options) == expected


def test_tau_benchs_published_figures_come_from_its_own_file():
    source = outside_file("data/as-they-come/tau-bench-airline.json")
    ts("ts-import", source, "--id", "task_id", "--replicate", "trial", "--outcome", "reward", "-o", "run")
    shown = ts("ts-estimate", "run", "--pass-at", "2", "--pass-at", "4").stdout
    assert re.findall(r"(?m)^(?:reward|pass\^\S+) +([0-9.]+)% ", shown) == ["42.0", "27.3", "20.0"]
