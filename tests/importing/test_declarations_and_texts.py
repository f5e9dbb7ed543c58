import json
from pathlib import Path

import pytest

from support.commands import read_json, ts, ts_json, write
from support.imports import LOGS, refusal
from ts_core.problems import Refusal
from ts_format import texts
from ts_format.reader import open_run
from ts_format.records.row import Row

TABLE = "id,Correct (human),toxic,stars\na,1,0,5\nb,0,1,1\n"
OPTIONS = ["--outcome", "Correct (human)", "--outcome", "toxic", "--score", "stars", "-o", "run"]


def test_a_direction_and_a_range_are_declared_and_never_assumed():
    given = ["--lower-is-better", "toxic", "--range", "stars=1:5"]
    assert ts_json("ts-import", write("t", TABLE), *OPTIONS, *given)["declared"] == [
        {"name": "stars", "min": 1, "max": 5},
        {"name": "toxic", "higher_is_better": False},
    ]


def test_a_logs_own_direction_gives_way_to_the_users():
    log = LOGS / "promptfoo/twins.jsonl"
    assert ts_json("ts-import", log, "--lower-is-better", "score", "-o", "run")["declared"] == [
        {"name": "pass", "higher_is_better": True},
        {"name": "score", "higher_is_better": False},
    ]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([*OPTIONS, "--range", "stars=2:5"], "t:3: stars: 1 is below 2"),
        ([*OPTIONS, "--higher-is-better", "star"], "did you mean 'stars'"),
        (["--score", "stars", "--range", "stars=1:5"], "--range needs -o RUN"),
        ([*OPTIONS, "--texts"], "name them with --prompt"),
    ],
)
def test_what_cannot_hold_is_refused(argv, message):
    assert message in refusal(write("t", TABLE), *argv)
    assert not Path("run").exists()


def texts_of(path, chosen=slice(None)):
    run = open_run(path)
    return texts.of(run, list(run.lines("items.jsonl", Row))[chosen])


def test_a_rows_texts_are_found_in_one_small_file_whose_hash_is_kept():
    rows = [{"id": at, "ok": at % 2, "ask": f"{at} " + "x" * 5000, "said": f"r{at}"} for at in range(300)]
    options = ["--outcome", "ok", "--prompt", "ask", "--reply", "said", "-o", "run"]
    ts("ts-import", write("t", json.dumps(rows)), *options)
    assert list(read_json("run/sources.json")["texts"]) == ["texts/00000.jsonl", "texts/00001.jsonl"]
    ts("ts-estimate", "run")
    ts("ts-bundle", "run", "--archive", "run.zip")
    ts("ts-recompute", "run.zip")
    (found,) = texts_of("run.zip", slice(299, None))
    assert (found.prompt, found.reply, found.target) == (rows[299]["ask"], "r299", None)


def test_texts_are_taken_from_each_kind_of_log_and_a_change_to_them_is_noticed():
    logs = [
        LOGS / name
        for name in ("inspect/gaps.eval", "inspect/scorers.json", "lm-eval", "promptfoo/twins.jsonl")
    ]
    ts("ts-import", *logs, "--texts", "-o", "run")
    found = texts_of("run")
    assert len({one.pack_id for one in found}) > 4
    assert all(one.prompt and one.reply for one in found)
    path = Path("run/texts/00000.jsonl")
    path.write_text(path.read_text().replace('"reply":"', '"reply":"not '))
    with pytest.raises(Refusal, match=r"00000\.jsonl"):
        texts_of("run")
