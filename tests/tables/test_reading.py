import datetime
import decimal
import gzip
import json
import random
import sys
from pathlib import Path

import pytest

import ts_tables
from support.imports import write_workbook
from ts_core.problems import Refusal
from ts_tables import json_stream, text, unpacking
from ts_tables.cell_formats import shown
from ts_tables.outcomes import OUTCOMES, word

ROWS = [{"q": "Two\nlines, é", "a": "1"}, {"q": 'Say "hi"', "a": "x"}]
CSV = 'q,a\n"Two\nlines, é",1\n"Say ""hi""",x\n'
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def table(content, wanted=("q", "a"), **options):
    Path("t").write_bytes(content if isinstance(content, bytes) else content.encode())
    return ts_tables.read(Path("t"), wanted, **options)


def fields(*given, **options):
    return [row.fields for row in table(*given, **options)]


def workbook(sheets):
    write_workbook("book", sheets)
    return Path("book").read_bytes()


def parquet(columns):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(columns), "written")
    return Path("written").read_bytes()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_format_gives_the_same_rows_and_their_places(pack):
    sheet = [["Title"], [], [None, "q", "a"], [None, ROWS[0]["q"], 1], [], [None, ROWS[1]["q"], "x"]]
    by_number = ["t: row 1", "t: row 2"]
    for content, places in [
        (CSV, ["t:2", "t:4"]),
        ("\ufeffTitle\r\n\r\n" + CSV.replace("\n", "\r\n"), ["t:4", "t:6"]),
        ('q;a;\n"Two\nlines, é"; 1;\n;;\nq;a;\nSay "hi";x;\n', ["t:2", "t:6"]),
        ("\ufeff\n" + LINES.replace("\n", "\r\n\n"), ["t:2", "t:4"]),
        (f"```csv\n{CSV}```\n", ["t:3", "t:5"]),
        ("```json\n// rows\n" + LINES.replace("}", ",}") + "```", ["t:3", "t:4"]),
        (json.dumps(ROWS), by_number),
        ("# rows\n```\n" + json.dumps(ROWS).replace("}", ", }").replace("]", ",\n]") + "\n```\n", by_number),
        (json.dumps({"about": [{"by": "me"}], "data": {"test": ROWS}, "n": 2}, indent=1), by_number),
        ('{"rows": [\n' + LINES.replace("\n", ",\n", 1) + "]}", by_number),
        ("\n".join(json.dumps(row, indent=2) for row in ROWS), by_number),
        (workbook({"Notes": [["q"]], "Data": sheet}), ["t:4", "t:6"]),
        (parquet({key: [row[key] for row in ROWS] for key in "qa"}), by_number),
    ]:
        read = table(pack(content if isinstance(content, bytes) else content.encode()))
        assert [(row.fields, row.place) for row in read] == list(zip(ROWS, places, strict=True)), content
        assert [batch.columns for batch in read.batches(["A"])] == [[["1", "x"]]]


def test_a_table_without_a_header_takes_the_names_given():
    assert fields("1,5;a\n2;b\n", header=["q", "a"]) == [{"q": "1,5", "a": "a"}, {"q": "2", "a": "b"}]
    assert fields(workbook({"S": [[1, "a"]]}), header=["q", "a"]) == [{"q": "1", "a": "a"}]


def test_one_object_that_has_the_columns_is_a_row_even_if_it_holds_a_list():
    row = {"q": [{"q": 1, "a": 2}], "a": 3}
    assert fields(json.dumps(row)) == [row]


def test_among_parts_that_fit_the_user_chooses():
    sheets = workbook({"train": [["q", "a"], [1, 2]], "test": [["q", "a"], [3, 4]]})
    for content in (sheets, json.dumps({"train": [{"q": "1", "a": "2"}], "test": [{"q": "3", "a": "4"}]})):
        assert fields(content, part="test") == [{"q": "3", "a": "4"}]
        with pytest.raises(Refusal, match=r"name one of these.*train, test"):
            table(content)


def test_json_values_are_kept_exactly():
    (row,) = table('{"Q": " a ", "a": [1.0, NaN, 123456789012345678901234567890], "My_meta": {"x": [5]}}\n\n')
    assert json.dumps([row.get("q"), row.get("a")]) == '[" a ", [1.0, null, 123456789012345678901234567890]]'
    assert (row.get("my meta.x.0"), row.get("my meta.y")) == (5, None)


def test_comments_and_last_commas_change_no_text_wherever_a_chunk_ends(monkeypatch):
    row = {"q": 'a,] \\", } // b # c\\', "a": [1, {"b": ",}"}]}
    edited = json.dumps(row)[:-2] + ", ],}"
    content = "[" + f'{edited}, // 5" of a comment that is longer than what is looked ahead ,]\n' * 3 + "]"
    for size in range(1, 150):
        monkeypatch.setattr(json_stream, "CHUNK_CHARACTERS", size)
        assert fields(content) == [row] * 3


def test_a_verdict_is_read_as_people_type_it():
    for cells, expected in [
        ("Pass. ｐａｓｓ １ 1E+00 1,00 1.0000 Yes!", True),
        ("FAIL. 0,000 0.0 0%", False),
        ("#DIV/0! NaN n/a.", None),
        ("1,000 1.000 0.5 2 inf . pass? 1.5.", "neither"),
    ]:
        assert {OUTCOMES.get(word(cell), "neither") for cell in cells.split()} == {expected}


def test_parquet_gives_values_that_json_can_hold():
    import pyarrow

    columns = {
        "q": pyarrow.array([0.1, float("nan")], "float32"),
        "a": [{"options": ["x"], "image": b"hi"}, None],
        "day": [datetime.date(2024, 1, 2), None],
        "price": [decimal.Decimal("1.50"), None],
    }
    assert fields(parquet(columns)) == [
        {"q": 0.1, "a": {"options": ["x"], "image": "aGk="}, "day": "2024-01-02", "price": "1.50"},
        dict.fromkeys(columns),
    ]


def test_without_the_extra_parquet_gives_the_install_command(monkeypatch):
    content = parquet({"q": [1]})
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(Refusal, match=r"pip install 'touchstone-tools\[parquet\]'"):
        table(content)


MOMENT = datetime.datetime(2024, 1, 2, 15, 4, 5)
SHOWN = [
    (3.0, "General", "3"),
    (0.1 + 0.2, "General", "0.3"),
    (True, "General", "TRUE"),
    ("#N/A", "General", "#N/A"),
    (0.85, "0%", "85%"),
    (0.12345, "0.0%", "12.3%"),
    (2.675, "0.00", "2.68"),
    (123, "00000", "00123"),
    (-1234.5, "#,##0.00", "-1,234.50"),
    (-1234.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "($1,234.50)"),
    (1.5, "0.00\\ [$€-407]", "1.50 €"),
    (12345.0, "0.00E+00", "1.23E+04"),
    (0.5, "# ?/?", "0.5"),
    (7, "@", "7"),
    (MOMENT, "mm-dd-yy", "2024-01-02"),
    (MOMENT, "yyyy\\-mm\\-dd h:mm:ss", "2024-01-02 15:04:05"),
    (MOMENT, "d mmm yyyy", "2 Jan 2024"),
    (MOMENT, "DD.MM.YY", "02.01.24"),
    (MOMENT.time(), "h:mm AM/PM", "3:04 PM"),
    (datetime.timedelta(hours=26, seconds=5), "[h]:mm:ss", "26:00:05"),
]


def test_a_workbooks_cell_is_the_text_that_it_shows():
    content = workbook({"S": [["q", "a"], *([(value, code), 0] for value, code, _ in SHOWN)]})
    assert [row["q"] for row in fields(content)] == [expected for *_, expected in SHOWN]


def test_no_format_code_is_a_crash():
    rng = random.Random(1)
    for _ in range(3000):
        code = "".join(
            rng.choices([*'0#?.,%;"\\[]_*/ ymdhs@', "E+00", "AM/PM", "General"], k=rng.randrange(1, 9))
        )
        assert isinstance(shown(rng.choice([0, -0.5, 1e300, 12, MOMENT]), code), str)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "t: is empty"),
        ("q,b\n1,2\n", "t:1: has no column 'a'; the columns are: q, b"),
        ('q,a\n"1\n",2\n3\n', "t:4: the header has 2 cells and this row has 1"),
        ("q,a,\n1,2,3\n", "t:2: the header has 2 cells and this row has 3; put quotes"),
        ('q,a\n1,2\n"3,4\n', "t:3: a quoted cell is broken"),
        (b"q,a\n1,2\n3,caf\xe9\n", "t:3: is not UTF-8"),
        (b'{"q": 1}\n{"q": "caf\xe9"}\n', "t:2: is not UTF-8"),
        (b'[{"q": "caf\xe9"}]', "t: is not UTF-8"),
        (CSV.encode("utf-16"), "t: is UTF-16"),
        (LINES + '{"q": \n', "t:3: is not a JSON object on one line"),
        ("Title\n" + LINES, "t: has text before its JSON"),
        ('Rows\n[\n\t{\n\t\t"the q" : 1\n\t}\n]\n', "t: has text before its JSON"),
        ('Rows\n[ { "q": 1, "a": 2 } ]\n', "t: has text before its JSON"),
        ('[{"q": 1},,]', "t:1: is not JSON"),
        ('[{"q": 1}, 2]', "t: row 2: is not a JSON object"),
        ('[{"q": 1},\n{"q"', "t:2: is not JSON"),
        pytest.param(
            "\ufeff[" + f'{{"q": "{"é" * 999}"}},\r\n' * 3000 + "?\n\n]", "t:3001: is not JSON", id="far"
        ),
        (gzip.compress(CSV.encode(), mtime=0)[:-5], "t: is a gzip file that was cut off"),
        (b"PK\x03\x04 and no more", "t: is a workbook that was cut off"),
        (b"PAR1\x15 and no more", "t: is Parquet that cannot be read"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("t:") else "",
)
def test_a_fault_names_its_place_and_cause(content, message):
    with pytest.raises(Refusal) as refused:
        fields(content)
    assert str(refused.value).startswith(message)


def test_input_past_a_limit_is_refused(monkeypatch):
    monkeypatch.setattr(unpacking, "FREE_BYTES", 0)
    with pytest.raises(Refusal, match="expands past the limit"):
        table(gzip.compress(b"q,a\n" * 100_000))
    with pytest.raises(Refusal, match="t:2: is longer than the limit"):
        table("q,a\n" + "x" * (text.MAX_LINE_CHARACTERS + 1))


def test_a_damaged_file_gives_rows_or_a_refusal():
    rng = random.Random(2)
    samples = [CSV.encode(), LINES.encode(), json.dumps({"rows": ROWS}).encode()]
    refused = 0
    for _ in range(600):
        data = bytearray(rng.choice(samples))
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(3)] = rng.choice(
                [b"", b"\xff", b"\0", *map(str.encode, '",{}[]\n\r\\')]
            )
        try:
            fields(bytes(data))
            list(table(bytes(data)).batches(["q"]))
        except Refusal:
            refused += 1
    assert 100 < refused < 600
