"""What ts-grade reads, writes, prints and refuses."""

import codecs
import hashlib
import json
import shutil
from pathlib import Path

import pytest

from support.cards import AT_LEAST, CORRECT, estimated, indicator, ladder, outcome, rows, rule, write_card
from support.commands import outside_file, read_json, read_rows, ts, ts_json, write, write_rows

OPEN = {"overall": indicator(CORRECT, ladder(AT_LEAST, 0.75, 0.6))}
QUESTION = indicator({"source": "audit", "question": "Can a person appeal?"})


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return estimated(tmp_path_factory.mktemp("run"), rows(80, 20, language="en"))


@pytest.fixture
def run(original):
    return Path(shutil.copytree(original, "run"))


def answers(**levels):
    responses = {name: {"level": level, "evidence": "seen"} for name, level in levels.items()}
    head = "audit_name: review\nassessor: office\nassessed_utc: 2026-04-01\n"
    return write("audit.yaml", f"{head}responses: {json.dumps(responses)}\n")


def test_the_table_shows_the_grade_the_interval_and_n(run):
    shown = ts("ts-grade", run, "-s", write_card(OPEN)).stdout
    assert "not fixed before the run" in shown
    assert "overall indeterminate: A to B 80.0% 71.1% to 86.7% 100 0" in " ".join(shown.split())
    assert "items in all would settle it" in shown
    assert "completeness is unchecked" in shown


def test_text_from_a_card_cannot_drive_the_terminal(run):
    card = write_card({"a\x1b[2J\nb": OPEN["overall"]}, score_card_name="\x1b]0;title\x07")
    shown = ts("ts-grade", run, "-s", card).stdout
    assert "[2J b" in shown and "]0;title" in shown
    assert "\x1b" not in shown
    assert "\nb" not in shown


def test_the_card_is_kept_and_grading_again_gives_the_same_bytes(run):
    printed = ts_json("ts-grade", run, "-s", write_card(OPEN, score_card_name="Ẹ̀kọ́ \x85\x7f"))
    first = (run / "scorecard.json").read_bytes()
    assert json.loads(first) == printed
    assert (printed["preregistered"], printed["plan_sha256"], printed["access_tier"]) == (False, None, None)
    names = ("estimates.json", "score_card.json")
    assert printed["inputs"] == {
        name: hashlib.sha256((run / name).read_bytes()).hexdigest() for name in names
    }
    ts("ts-grade", run)
    assert (run / "scorecard.json").read_bytes() == first


def test_require_reads_the_worse_end(run):
    command = ["ts-grade", run, "--tier", "t", "--require"]
    card = write_card(OPEN | {"closed": QUESTION | {"tier_ceilings": {"t": None}}})
    ts(*command, "B", "-s", card)
    assert "overall" in ts(*command, "A", status=1).stderr
    assert "did you mean 'B'" in ts(*command, "b", status=2).stderr
    for unmet in (QUESTION, indicator(CORRECT, [rule("A", AT_LEAST, 0.75)])):
        assert ts_json(*command, "D", "-s", write_card(OPEN | {"x": unmet}), status=1)["indicators"]


def test_stale_absent_or_foreign_estimates_are_refused(run):
    def refusal():
        (problem,) = ts_json("ts-grade", run, "-s", write_card(OPEN), status=2)["problems"]
        assert "ts-estimate" in problem["message"]
        return problem["code"]

    write_rows(run / "items.jsonl", rows(100))
    assert refusal() == "stale"
    write(run / "estimates.json", '{"assumptions": []}')
    assert refusal() == "bad_json"
    (run / "estimates.json").unlink()
    assert refusal() == "no_estimates"
    assert [path.name for path in run.iterdir()] == ["items.jsonl"]


def test_nothing_is_written_over_evidence_or_into_a_bundle(run):
    command = ["ts-grade", run, "-s", write_card(OPEN)]
    assert "outside" in ts(*command, "--out", run / "items.jsonl", status=2).stderr
    assert "would replace" in ts(*command, "--out", "card.yaml", status=2).stderr
    ts("ts-bundle", run)
    assert "sealed" in ts(*command, status=2).stderr
    assert "sealed" in ts(*command, "--out", run / "new.json", status=2).stderr
    ts(*command, "--out", "grades.json")
    assert outcome(read_json("grades.json")["indicators"][0]) == ("A", "B")
    ts("ts-verify", run)


def test_audit_answers_are_capped_kept_and_tied_to_their_card(run):
    def graded(*options):
        return ts_json("ts-grade", run, "--tier", "t", *options)["indicators"]

    card = write_card({"appeal": QUESTION, "other": QUESTION}, tier_ceilings={"t": "B"})
    appeal, other = first = graded("-s", card, "--audit", answers(appeal="A"))
    assert (appeal["level"], appeal["uncapped_level"], appeal["audit"]["evidence"]) == ("B", "A", "seen")
    assert other["verdict"] == "ungraded"
    assert read_json(run / "audit.json")["assessed_utc"] == "2026-04-01"
    assert graded() == first
    changed = write_card({"appeal": indicator({"source": "audit", "question": "Is it fast?"})})
    assert "another card" in ts("ts-grade", run, "-s", changed, status=2).stderr


def test_every_fault_in_the_answers_is_named(run):
    card, audit = write_card(OPEN | {"appeal": QUESTION}), answers(overall="A", apeal="A", appeal="E")
    problems = ts_json("ts-grade", run, "-s", card, "--audit", audit, status=2)["problems"]
    assert [problem["code"] for problem in problems] == [
        "not_a_question",
        "unknown_question",
        "unknown_level",
    ]
    assert {(problem["path"], problem["line"]) for problem in problems} == {("audit.yaml", 4)}


def test_a_card_is_checked_against_the_estimates(run):
    card = write_card(
        {
            "name": indicator({"name": "corect"}, ladder(AT_LEAST)),
            "cells": indicator(CORRECT | {"stratum": {"language": "en"}}, ladder(AT_LEAST)),
            "percent": indicator(CORRECT, ladder(AT_LEAST, 70)),
        },
        tier_ceilings={"black_box": "B"},
    )
    said = ts("ts-grade", run, "-s", card, status=2).stderr
    for hint in ("did you mean 'correct'", "ts-estimate --by", "write 0.7", "give --tier"):
        assert hint in said


def test_a_card_saved_on_windows_grades_the_same(run):
    clean = ts("ts-grade", run, "-s", write_card(OPEN), "--out", "-").stdout
    Path("saved.yaml").write_bytes(codecs.BOM_UTF8 + Path("card.yaml").read_bytes().replace(b"\n", b"\r\n"))
    assert ts("ts-grade", run, "-s", "saved.yaml", "--out", "-").stdout == clean


def test_a_card_written_for_touchstone_works_unchanged():
    run = estimated("run", read_rows(outside_file("peer/bundle/items.jsonl")), "--by", "language")
    scorecard = ts_json("ts-grade", run, "-s", outside_file("peer/card.yaml"), "--tier", "black_box")
    assert list(map(outcome, scorecard["indicators"])) == [
        ("silver", "bronze"),
        ("silver", "bronze"),
        "silver",
    ]
