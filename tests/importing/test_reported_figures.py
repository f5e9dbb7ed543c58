"""Real models' logs give back each mean that their own tool reported."""

import pytest

from support.commands import outside_file, read_json, ts, ts_json
from support.imports import column, imported, means


def logs_of(tool):
    folder = outside_file(f"data/logs/{tool}")
    logs = read_json(folder / "expected.json")["files"]
    assert logs and all(log["headline"] for log in logs)
    return [(folder / log["file"], log) for log in logs]


def test_inspect():
    for path, log in logs_of("inspect-ai"):
        rows = imported(path)
        pack = f"bank_intent.{log['model'].rpartition('/')[2]}"
        assert means(rows) == {
            (pack, one["name"]): (pytest.approx(one["value"]), one["n"]) for one in log["headline"]
        }
        assert len(rows) == log["total_samples"]
        assert sorted([row["item_id"], row["replicate"] + 1] for row in rows if "error" in row) == sorted(
            log["errored"]
        )


def test_lm_eval():
    for path, log in logs_of("lm-eval"):
        assert means(imported(path)) == {
            (f"{one['task']}.{log['model']}", f"{one['metric']},{one['filter']}".removesuffix(",none")): (
                pytest.approx(one["value"]),
                one["n"],
            )
            for one in log["headline"]
        }


def test_promptfoo():
    ((path, log),) = logs_of("promptfoo")
    rows = imported(path)
    assert imported(path.with_name(log["same_run_jsonl"])) == rows
    for one in log["headline"]:
        pack, reported = f"{one['prompt']}.{one['provider']}", one["reported"]
        passes = column(rows, "pass", pack)
        assert [*map(passes.count, (True, False, None))] == [
            reported[f"test{kind}Count"] for kind in ("Pass", "Fail", "Error")
        ]
        assert passes.count(True) / len(passes) == one["value"]
        assert sum(filter(None, column(rows, "score", pack))) == reported["score"]
        for name, total in reported["namedScores"].items():
            count = reported["namedScoresCount"][name]
            assert means(rows)[pack, name] == (pytest.approx(total / count), count)


def test_imported_rows_are_estimated_and_two_models_compared():
    small, large = (
        outside_file(f"data/logs/inspect-ai/bank_intent_smol{size}_v0.3.299.eval") for size in (135, 360)
    )
    figures = ts_json("ts-estimate", "-", stdin=ts("ts-import", large).stdout)["estimates"]
    assert {(round(figure["point"], 6), figure["missing"]) for figure in figures} == {(0.478261, 3)}
    ts("ts-import", small, large, "--stratum", "length", "-o", "run")
    compared = ts("ts-compare", "run:bank_intent.smol135", "run:bank_intent.smol360", "--metric", "match")
    assert "+23.9" in compared.stdout


def test_a_key_of_the_data_pairs_items_across_tools():
    inspect = imported(
        outside_file("data/logs/inspect-ai/bank_intent_smol135_v0.3.130.eval"), "--stratum", "intent"
    )
    lm_eval = imported(outside_file("data/logs/lm-eval/smol135"), "--id", "id", "--stratum", "intent")
    assert {row["item_id"]: row["stratum"] for row in inspect} == {
        row["item_id"]: row["stratum"] for row in lm_eval
    }


@pytest.mark.parametrize("name", ["lm-eval-two-filters", "promptfoo-version-2.json", "promptfoo.csv"])
def test_the_logs_of_older_versions_are_read(name):
    rows = imported(outside_file(f"data/old-logs/{name}"))
    assert len({row["item_id"] for row in rows}) == len(rows) == 2
    assert not any("error" in row for row in rows)
