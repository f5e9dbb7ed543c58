import json

import pytest

from support.commands import read_json, read_rows, ts, ts_json, write, write_rows
from support.imports import LOGS, column, imported, refusal, values

FOLDER = LOGS / "promptfoo"


@pytest.fixture(scope="module")
def mixed():
    """The rows of one prompt, by the question that was asked."""
    rows = imported(FOLDER / "mixed.json", "--stratum", "q")
    return {
        (row["stratum"]["q"], row["replicate"]): row for row in rows if row["pack_id"] == rows[0]["pack_id"]
    }


def test_a_failed_assertion_is_a_failure_and_an_error_is_missing(mixed):
    assert values(mixed["four", 0]) == {"pass": False, "score": 0.75, "said": 0.75}
    assert "error" not in mixed["four", 0]
    assert set(values(mixed["BOOM", 0]).values()) == {None}
    assert mixed["BOOM", 0]["error"] == "the provider answered HTTP 401"


def test_a_broken_judge_and_a_test_without_assertions_are_missing(mixed):
    assert values(mixed["a", 0]) == {"pass": None, "score": None, "size": 0.6}
    assert (values(mixed["six", 0])["pass"], mixed["six", 0]["error"]) == (None, "the test has no assertion")


def test_a_shared_description_does_not_make_one_item(mixed):
    assert mixed["a", 0]["item_id"] != mixed["bb", 0]["item_id"]
    assert mixed["five", 0]["item_id"] == "judged"


def test_a_broken_judge_does_not_make_other_tests_metrics_missing():
    figures = ts_json("ts-estimate", "-", stdin=ts("ts-import", FOLDER / "mixed.json").stdout)["estimates"]
    missing = {figure["metric"]: figure["missing"] for figure in figures}
    assert (missing["pass"], missing["said"]) == (3, 2)


def test_weighted_and_derived_figures_are_named():
    (source,) = ts_json("ts-import", FOLDER / "mixed.json", "-o", "run")["sources"]
    assert source["left_out"] == ["said (weighted across tests)", "twice (derived from totals)"]
    assert source["tool_version"] == "0.121.20"


def test_repeats_are_replicates_in_any_order_and_providers_of_one_name_stay_apart():
    rows = imported(FOLDER / "twins.jsonl")
    assert (len({row["item_id"] for row in rows}), len({row["pack_id"] for row in rows})) == (3, 2)
    assert [row["replicate"] for row in rows] == [0, 1, 2] * 6
    assert imported(write_rows("reversed", read_rows(FOLDER / "twins.jsonl")[::-1])) == rows


@pytest.mark.parametrize("repeat", [1, 2])
def test_a_test_that_is_listed_twice_is_no_replicate_but_shares_a_cluster(repeat):
    result = read_rows(FOLDER / "twins.jsonl")[0]
    names = [name for name in "abca" for _ in range(repeat)]
    tests = [{**result["testCase"], "description": name} for name in names]
    rows = imported(
        write_rows("log", [{**result, "testIdx": at, "testCase": test} for at, test in enumerate(tests)])
    )
    items = [("a", "a"), ("b", None), ("c", None), ("a (copy 2)", "a")]
    assert [(row["item_id"], row.get("cluster"), row["replicate"]) for row in rows] == [
        (*item, replicate) for item in items for replicate in range(repeat)
    ]


def test_results_of_early_2024_are_paired_by_their_variables():
    results = [
        {
            "provider": {"id": provider},
            "prompt": {"raw": f"Spell {word}", "display": "Spell {{word}}"},
            "vars": {"word": word},
            "success": word == provider,
            "score": int(word == provider),
            "gradingResult": {"reason": "All assertions passed"},
        }
        for provider, word in ["xx", "yy", "yx", "xy"]
    ]
    results[3] |= {"error": "timeout", "gradingResult": None}
    rows = imported("-", stdin=json.dumps({"results": {"version": 2, "results": results}}))
    assert [(row["pack_id"][-1], row["outcome"]["pass"]) for row in rows] == [
        ("x", True),
        ("x", None),
        ("y", True),
        ("y", False),
    ]
    assert rows[0]["item_id"] == rows[3]["item_id"] != rows[1]["item_id"] == rows[2]["item_id"]


@pytest.mark.parametrize(
    "text",
    [
        'w,[m] plain\na,"[PASS] (1.00, size: 0.50)\n\nHi"\nb,"[FAIL] (0.25)\n\nNo"\nc,[ERROR] (0.00) 500\n',
        "w,[m] plain,Status,Score,Named Scores,Grader Reason,Comment\n"
        'a,Hi,PASS,1.00,"{""size"":0.5}",,\nb,No,FAIL,0.25,,,\nc,500,ERROR,0.00,,,\n',
        "[m] plain;STATUS;SCORE;NAMED SCORES;w\n"
        'Hi;Pass;1,00;{"size":0.5};a\nNo;FAIL;0,25;;b\n;ERROR;n/a;;c\n;;1,25;;Total\n',
        '[m] plain,w\n"[PASS]\xa0(1.00, size: 0.50)",a\n[FAIL] (0.25),b\n[ERROR],c\n',
        "Metric: size,Named Scores,Score,w,[m] plain,Status\n"
        '0.5,"{""size"":0.5}",1,a,Hi,PASS\n,,0.25,b,No,FAIL\n,,0,c,,ERROR\n',
        "Test,,Result,,\nw,[m] plain,Status,Score,Named Scores\n"
        'a,Hi,PASS,1,"{""size"":0.5}"\nb,No,FAIL,0.25,\nc,,ERROR,0,\n',
        'Test,Result\nw,[m] plain\na,"[PASS] (1.00, size: 0.50)"\nb,[FAIL] (0.25)\nc,[ERROR]\n',
    ],
)
def test_both_layouts_of_its_csv_are_read(text):
    rows = imported("-", "--id", "w", stdin=text)
    assert {row["pack_id"] for row in rows} == {"plain.m"}
    assert {row["item_id"]: values(row) for row in rows} == {
        "a": {"pass": True, "score": 1, "size": 0.5},
        "b": {"pass": False, "score": 0.25},
        "c": {"pass": None, "score": None, "size": None},
    }


def test_the_columns_of_several_systems_may_move_only_while_it_is_clear_whose_they_are():
    header = ["w", "[m] x", "Status", "Score", "Named Scores", "[m] y", "Status", "Score", "Named Scores"]
    row = ["a", "Hi", "PASS", "1", "", "No", "FAIL", "0.25", ""]

    def table(order):
        return "".join(",".join(cells[int(at)] for at in order) + "\n" for cells in (header, row))

    expected = imported("-", stdin=table("012345678"))
    assert [(row["pack_id"], row["score"]["score"]) for row in expected] == [("x.m", 1), ("y.m", 0.25)]
    assert imported("-", stdin=table("876543210")) == expected
    assert imported("-", stdin=table("567801234")) == expected[::-1]
    for order in ("015234678", "023456781", "012345768"):
        assert "-:1: it does not show which reply each Status" in refusal("-", stdin=table(order))


def test_a_word_for_nothing_is_a_missing_number_and_other_text_is_refused():
    result = read_rows(FOLDER / "twins.jsonl")[0]
    edited = result | {
        "score": "n/a",
        "namedScores": {"a": " N/A", "b": "0.5"},
        "cost": "-",
        "latencyMs": "20",
    }
    (row,) = imported("-", stdin=json.dumps(edited))
    assert values(row) == {"pass": False, "score": None, "a": None, "b": 0.5}
    assert (row["cost"].get("usd"), row["cost"]["seconds"]) == (None, 0.02)
    assert "result 1: 'high' is not a number" in refusal("-", stdin=json.dumps(result | {"score": "high"}))


def test_results_that_another_program_has_rewritten_give_the_same_rows():
    lines = (FOLDER / "twins.jsonl").read_text().splitlines()
    expected = imported(FOLDER / "twins.jsonl")
    assert imported("-", stdin=f"[{','.join(lines)}]") == expected
    assert imported("-", stdin="// results\r" + "\r".join(line[:-1] + ",}" for line in lines)) == expected


def test_an_interrupted_evaluation_has_missing_tests_and_a_filtered_one_has_none():
    assert column(imported(FOLDER / "interrupted.json"), "pass") == [True] * 3 + [None] * 2
    assert column(imported(FOLDER / "filtered.json"), "pass") == [True]


def test_a_test_from_a_csv_file_keeps_its_id_when_its_row_moves():
    result = json.loads((FOLDER / "twins.jsonl").read_text().splitlines()[0])
    ids = set()
    for number in (1, 2):
        result["testCase"]["description"] = f"Row #{number}"
        ids.add(imported("-", stdin=json.dumps(result))[0]["item_id"])
    assert len(ids) == 1


def test_results_that_cannot_be_trusted_to_be_whole_are_refused():
    assert "PROMPTFOO_STRIP_TEST_VARS" in refusal(FOLDER / "stripped.json")
    assert "two results for one test" in refusal("-", stdin=(FOLDER / "twins.jsonl").read_text() * 2)
    log = read_json(FOLDER / "mixed.json")
    del log["results"]["results"][0]
    assert "has 17 results, but its own totals count 18" in refusal(write("short", json.dumps(log)))


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        ("https://me:sk-1@api.example.org/v1?key=sk-1", "api.example.org"),
        ("exec: /home/me/ask.sh --key sk-1", "exec:ask.sh"),
        ("file:///home/me/provider.js", "provider.js"),
        ("openai:chat:org/model", "openai:chat:org/model"),
    ],
)
def test_a_providers_name_gives_away_no_key_or_path(provider, model):
    write_rows("log", [{**read_rows(FOLDER / "twins.jsonl")[0], "provider": {"id": provider}}])
    assert ts_json("ts-import", "log", "-o", "run")["sources"][0]["models"] == [model]
