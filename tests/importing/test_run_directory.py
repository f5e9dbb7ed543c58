import shutil
from pathlib import Path

import pytest

from support.bundles import sha256_of
from support.commands import read_json, read_rows, ts, write, write_rows
from support.imports import LOGS, imported, refusal

LOG = LOGS / "inspect/aborted.eval"


def test_the_source_is_recorded_and_known_by_content():
    shutil.copy(LOG, "download.csv")
    ts("ts-import", Path("download.csv").resolve(), "-o", "new/run")
    source = {"name": "download.csv", "sha256": sha256_of(LOG), "tool": "Inspect", "tool_version": "0.3.299"}
    assert read_json("new/run/sources.json") == {
        "format": "ts-sources/2",
        "frozen": False,
        "sources": [{**source, "models": ["mockllm/model"], "pack_ids": ["sums.model"], "left_out": []}],
        "declared": [{"name": "match", "higher_is_better": True}],
        "inputs": {"items.jsonl": sha256_of("new/run/items.jsonl")},
    }
    assert read_rows("new/run/items.jsonl") == imported(LOG)


def test_no_key_in_a_configuration_or_an_error_is_copied():
    assert "sk-not" in (LOGS / "promptfoo/mixed.json").read_text()
    done = ts("ts-import", LOG, LOGS / "lm-eval", LOGS / "promptfoo/mixed.json", "-o", "run")
    written = [path.read_text() for path in Path("run").iterdir()]
    assert len(written) == 2
    assert not any("sk-not" in text or str(LOGS) in text for text in (*written, done.stdout))


def test_the_same_import_again_changes_nothing_and_another_is_refused():
    ts("ts-import", LOG, "-o", "run")
    before = Path("run/items.jsonl").stat().st_ino, sha256_of("run/sources.json")
    ts("ts-import", LOG, "-o", "run")
    assert "never overwritten" in refusal(LOGS / "inspect/gaps.eval", "-o", "run")
    assert (Path("run/items.jsonl").stat().st_ino, sha256_of("run/sources.json")) == before


def test_imported_rows_are_sealed_and_rechecked_and_the_bundle_takes_no_more():
    ts("ts-import", LOG, "-o", "run")
    for command in ("ts-estimate", "ts-bundle", "ts-verify", "ts-recompute"):
        ts(command, "run")
    assert "sealed" in refusal(LOG, "-o", "run")


def test_a_frozen_run_takes_no_imported_rows():
    write("run/plan.lock.json", "{}")
    assert "frozen plan" in refusal(LOG, "-o", "run")


def test_two_logs_of_one_task_and_model_are_not_pooled():
    assert {row["pack_id"] for row in imported(LOG, LOGS / "inspect/excluded.eval")} == {
        "sums.model",
        "sums.model-2",
    }


def test_a_folder_gives_its_logs_but_fails_on_a_damaged_one():
    write("logs/listing.json", "{}")
    assert "holds no log" in refusal("logs")
    shutil.copy(LOG, "logs/a.eval")
    assert imported("logs") == imported(LOG)
    write("logs/b.eval", "")
    assert "logs/b.eval" in refusal("logs", "-o", "run")
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["absent"], "absent: No such file"),
        (["rows"], "give it to ts-estimate"),
        (["other"], "no log of Inspect"),
        (["--outcome", "match"], "for tables only"),
    ],
)
def test_one_bad_operand_leaves_no_rows(argv, message):
    write("rows", '{"item_id": "a"}\n')
    write("other", '{"a": 1}')
    assert message in refusal(LOG, *argv)


def test_a_name_that_cannot_be_written_is_blamed_on_its_file():
    write("log", (LOGS / "inspect/scorers.json").read_text().replace("mockllm/model", "cut\\ud83d"))
    assert "log: holds a name that is not well-formed Unicode" in refusal("log", "-o", "run")


def test_the_shards_that_a_merged_log_holds_are_not_imported_again():
    Path("logs/run.shards/0").mkdir(parents=True)
    shutil.copy(LOG, "logs/run.shards/0/part.eval")
    assert "inspect log merge-shards" in refusal("logs")
    shutil.copy(LOG, "logs/run.eval")
    assert imported("logs") == imported("logs/run.shards", "logs/run.eval") == imported(LOG)


def test_two_spellings_of_a_stratum_in_a_log_are_refused():
    result = read_rows(LOGS / "promptfoo/twins.jsonl")[0]
    tests = [{"vars": {"city": city}} for city in ("New York", "NewYork")]
    write_rows("log", [{**result, "testIdx": at, "testCase": test} for at, test in enumerate(tests)])
    assert "city: 'NewYork' here and 'New York' at" in refusal("log", "--stratum", "city")
