"""ts-label: the sheet, the way back, and the figures that come of it."""

import csv
import hashlib
import json
import shutil
from pathlib import Path

import openpyxl
import pytest
from sklearn.metrics import cohen_kappa_score

from support.chat import ChatEndpoint, failure
from support.commands import read_json, ts, ts_json, write, write_rows
from support.figures import estimate, figure, numbers
from support.qa import system
from support.runs import need_sandbox

AWKWARD = ["=1+1", "+1", "-1", "@SUM(A1)", " \t=1", "007", "#N/A", "a\x07_x0041_", 'é;"\n🙂', "long " * 8000]
ITEMS, LABELS = 30, 20
DRAWN = sorted(
    (f"{number:03}" for number in range(ITEMS)),
    key=lambda name: hashlib.sha256(f"7:labels:qa:{name}".encode()).digest(),
)[:LABELS]
REPLIES = dict(zip(DRAWN, AWKWARD, strict=False))
UNANSWERED = DRAWN[-1]


def judge_passes(name):
    return int(name) % 3 > 0


def person_passes(name):
    return judge_passes(name) and int(name) % 5 > 0


def answer(request):
    if request.body["model"] == "judge":
        name = request.prompt.partition("user: Question ")[2][:3]
        return f"Secret reasons.\nVERDICT: {'PASS' if judge_passes(name) else 'FAIL'}"
    name = request.prompt[-3:]
    return failure(500) if name == UNANSWERED else REPLIES.get(name, "Fine.")


def plan(folder, endpoint, judged=None, **pack):
    write_rows(folder / "data.jsonl", [{"id": f"{number:03}"} for number in range(ITEMS)])
    rules = [{"level": "A", "condition": "greater_equal_ci_lower", "threshold": 0.1}]
    indicators = [
        {"id": name, "metric": {"name": f"{name}(correct)"}, "assessment": rules}
        for name in ("corrected", "kappa")
    ]
    write(
        folder / "card.yaml",
        json.dumps({"score_card_name": "c", "levels": ["A", "B"], "indicators": indicators}),
    )
    params = {
        "prompt": "Question {id}",
        "id_column": "id",
        "scorer": "judge",
        "rubric": "Rubric {id}",
        "retries": 0,
    }
    entry = {"id": "qa", "systems": {"system_under_test": "bot", "judge": "judge"}, "params": params}
    fields = {
        "plan_name": "p",
        "access_tier": "t",
        "seed": 7,
        "score_card": "card.yaml",
        "systems": {"bot": system(endpoint), "judge": system(endpoint, model="judge")},
        "analysis": {"judged": [judged or {"judge": "correct", "human": "human", "labels": LABELS}]},
        "packs": [entry | {"inputs": {"data.jsonl": "data.jsonl"}} | pack],
    }
    return write(folder / "plan.yaml", json.dumps(fields))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    need_sandbox()
    folder = tmp_path_factory.mktemp("labels")
    with ChatEndpoint(answer) as endpoint:
        ts("ts-freeze", plan(folder, endpoint), "-o", folder / "run")
        ts("ts-run", folder / "run")
    ts("ts-label", folder / "run", "--sheet", folder / "sheet.csv")
    return folder


@pytest.fixture
def sheet(finished):
    """The rows of the sheet by item id, beside a fresh copy of the run."""
    shutil.copytree(finished / "run", "run")
    return read_sheet(finished / "sheet.csv")


def read_sheet(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row["item_id"]: row for row in csv.DictReader(file)}


def filled(sheet, values, name="done.csv"):
    return write(name, "key,human\n" + "".join(f"{sheet[item]['key']},{value}\n" for item, value in values))


def test_the_sheet_has_the_drawn_replies_as_text_and_nothing_of_the_judge(finished, sheet):
    assert sorted(sheet) == sorted(DRAWN[:-1])
    plain = DRAWN[-2]
    assert list(sheet[plain].values())[1:] == [
        plain,
        f"Question {plain}",
        f"Rubric {plain}",
        "Fine.",
        "",
        "",
        "",
    ]
    assert [sheet[name]["reply"] for name in DRAWN[:5]] == [f"'{text}" for text in AWKWARD[:5]]
    assert "".join(text for name, text in sheet[DRAWN[9]].items() if name.startswith("reply")) == AWKWARD[9]
    assert "exists" in ts("ts-label", "run", "--sheet", finished / "sheet.csv", status=2).stderr
    assert "sealed with the run" in ts("ts-label", "run", "--sheet", "run/sheet.csv", status=2).stderr


def test_a_workbook_goes_out_and_comes_back(sheet):
    ts("ts-label", "run", "--sheet", "sheet.xlsx")
    book = openpyxl.load_workbook("sheet.xlsx")
    rows = {row[1].value: row for row in book.active.iter_rows(min_row=2)}
    assert {cell.data_type for row in rows.values() for cell in row if cell.value} == {"s"}
    assert [rows[name][4].value for name in DRAWN[:7]] == AWKWARD[:7]
    for name, value in zip(DRAWN, [True, 0, " Pass. "], strict=False):
        rows[name][-1].value = value
    book.save("sheet.xlsx")
    assert ts_json("ts-label", "run", "sheet.xlsx") == {"drawn": LABELS, "labelled": 3, "new": 3}
    (taken,) = read_json("run/labels.json")["sheets"]
    values = {label["item_id"]: label["value"] for label in taken["labels"]}
    assert values == dict(zip(DRAWN, [True, False, True], strict=False))


def test_labels_give_a_corrected_rate_and_kappa_that_are_graded_and_recomputed(sheet):
    assert {"code": "labels_missing", "pack_id": "qa", "metric": "corrected(correct)"} in ts_json(
        "ts-estimate", "run"
    )["caveats"]
    given = {name: person_passes(name) for name in DRAWN[:-2]}
    ts("ts-label", "run", filled(sheet, [*list(given.items())[:5], (DRAWN[-2], "")]))
    assert "labels.json has changed" in ts("ts-grade", "run", status=2).stderr
    ts("ts-label", "run", "--sheet", "rest.csv")
    assert sorted(read_sheet("rest.csv")) == sorted(DRAWN[5:-1])
    assert ts_json("ts-label", "run", filled(sheet, given.items()))["new"] == len(given) - 5

    found = ts_json("ts-estimate", "run")
    rows = [
        {"item_id": name, "outcome": {"correct": None if name == UNANSWERED else judge_passes(name)}}
        for name in (f"{number:03}" for number in range(ITEMS))
    ]
    for row in (row for row in rows if row["item_id"] in DRAWN):
        row["outcome"]["human"] = given.get(row["item_id"])
    from_rows = estimate(rows, "--judged", "correct=human")
    for name in ("corrected(correct)", "kappa(correct)"):
        assert (numbers(figure(found, name)), figure(found, name)["missing"]) == (
            numbers(figure(from_rows, name)),
            2,
        )
    kappa = cohen_kappa_score([*given.values()], [*map(judge_passes, given)])
    assert figure(found, "kappa(correct)")["point"] == pytest.approx(kappa)
    grades = ts_json("ts-grade", "run")
    assert grades["preregistered"]
    assert grades["indicators"][0]["level"] == "A"
    assert "none may be asked again" in ts("ts-run", "run", "--retry-errors", status=2).stderr
    ts("ts-bundle", "run")
    assert "is sealed" in ts("ts-label", "run", "done.csv", status=2).stderr
    ts("ts-recompute", "run")


def test_a_sheet_with_a_fault_changes_nothing(sheet):
    ts("ts-label", "run", filled(sheet, [(DRAWN[0], "pass")]))
    before = Path("run/labels.json").read_bytes()
    values = [
        (DRAWN[0], "fail"),
        (DRAWN[1], "maybe"),
        (DRAWN[2], "yes"),
        (DRAWN[2], "no"),
        ("other", "yes"),
        (DRAWN[3], "1"),
        ("total", "4"),
    ]
    said = ts(
        "ts-label",
        "run",
        filled(sheet | {"other": {"key": "k0"}, "total": {"key": "Total"}}, values),
        status=2,
    ).stderr.splitlines()
    causes = {
        2: "never changed",
        3: "'maybe' is neither",
        5: "the same key at done.csv:4",
        6: "not one of this run's",
    }
    for line, (number, cause) in zip(said, causes.items(), strict=True):
        assert f"done.csv:{number}: " in line
        assert cause in line
    assert Path("run/labels.json").read_bytes() == before


def test_a_label_on_an_item_that_was_not_drawn_is_refused(sheet):
    ts("ts-label", "run", filled(sheet, [(DRAWN[0], "pass")]))
    labels = read_json("run/labels.json")
    labels["sheets"][0]["labels"][0]["item_id"] = min({f"{number:03}" for number in range(ITEMS)} - {*DRAWN})
    write("run/labels.json", json.dumps(labels))
    assert "was not drawn" in ts("ts-estimate", "run", status=2).stderr


def test_a_private_packs_texts_reach_the_sheet_and_not_the_run():
    need_sandbox()
    with ChatEndpoint(answer) as endpoint:
        ts("ts-freeze", plan(Path(), endpoint, private=True, publish_ids=True), "-o", "run")
        ts("ts-run", "run", "--input", "data.jsonl=data.jsonl")
    ts("ts-label", "run", "--sheet", "sheet.csv")
    sheet = read_sheet("sheet.csv")
    assert sheet[DRAWN[-2]]["question"] == f"Question {DRAWN[-2]}"
    ts("ts-label", "run", filled(sheet, [(DRAWN[-2], "pass")]))
    assert b"Question" not in Path("run/labels.json").read_bytes()


@pytest.mark.parametrize(
    ("judged", "cause"),
    [
        ({"human": "human"}, "add `labels: N`"),
        ({"human": "cut_off", "labels": 5}, "a pack reports 'cut_off'"),
        ({"human": "Reply", "labels": 5}, "its own column"),
    ],
)
def test_a_plan_whose_labels_could_not_be_taken_is_refused(judged, cause):
    with ChatEndpoint() as endpoint:
        assert (
            cause
            in ts("ts-validate", plan(Path(), endpoint, {"judge": "correct", **judged}), status=1).stdout
        )
