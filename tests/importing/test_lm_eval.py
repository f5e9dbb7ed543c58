import json
import shutil
from pathlib import Path

import pytest

from support.commands import read_json, read_rows, ts, ts_json, write, write_rows
from support.imports import LOGS, column, imported, means, refusal

FOLDER = LOGS / "lm-eval"
(RESULTS,) = FOLDER.glob("results_*")
(CUSTOM,) = FOLDER.glob("samples_custom_*")


def test_each_mean_is_reproduced_with_one_row_for_all_filters():
    rows, reported = imported(RESULTS), read_json(RESULTS)["results"]
    found = means(rows)
    assert (len(rows), len(found)) == (16, 8)
    for (pack, name), (mean, _) in found.items():
        assert mean == pytest.approx(
            reported[pack.removesuffix(".mock")][name if "," in name else f"{name},none"]
        )


def test_the_letter_case_of_an_ending_does_not_matter():
    for path in FOLDER.iterdir():
        shutil.copy(path, path.stem + path.suffix.upper())
    assert imported(".") == imported(FOLDER)


def test_documents_of_two_tasks_are_not_paired_by_their_place():
    ts("ts-import", FOLDER, "-o", "run")
    ids = [row["item_id"] for row in read_rows("run/items.jsonl")]
    assert (ids[0], len(set(ids))) == ("even/0", len(ids))
    assert [row["item_id"] for row in imported(CUSTOM, "--id", "id")] == list("012345")


def test_figures_that_are_not_means_are_named_and_left_out():
    sources = ts_json("ts-import", FOLDER, "-o", "run")["sources"]
    assert [figure for source in sources for figure in source["left_out"]] == [
        "both/exact_match (a group of tasks)",
        "both/exact_match,vote (a group of tasks)",
        "even/chrf",
        "custom/length",
        "custom/per_rule",
        "custom/percent",
    ]


def test_nan_is_missing_and_an_absent_metric_does_not_apply():
    rows = imported(CUSTOM, "--stratum", "level")
    assert {row["pack_id"] for row in rows} == {"custom.mock"}
    assert column(rows, "gaps") == [True, True, None, True, False, False]
    assert [row["stratum"]["level"] for row in rows if "some" in row["outcome"]] == ["easy"] * 3


def test_a_word_for_nothing_is_missing_as_nan_is():
    copy = Path(shutil.copytree(FOLDER, "copy"), CUSTOM.name)
    assert '"gaps": NaN' in CUSTOM.read_text()
    write(copy, CUSTOM.read_text().replace('"gaps": NaN', '"gaps": "n/a"'))
    assert imported(copy) == imported(CUSTOM)


def test_files_named_twice_are_read_once():
    assert imported(RESULTS, *FOLDER.iterdir(), FOLDER) == imported(RESULTS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda path: path.unlink(), "--log_samples"),
        (lambda path: path.with_name(RESULTS.name).unlink(), f"needs {RESULTS.name} beside it"),
        (lambda path: path.with_name(RESULTS.name).rename("copy/a.json"), "restore the name"),
        (lambda path: path.write_text(path.read_text().partition("\n")[2]), "has 5 documents"),
        (lambda path: path.write_text(path.read_text() * 2), "twice for the document 0"),
        (lambda path: path.write_text(path.read_text()[:-9]), "jsonl:6: the line is not JSON"),
        (
            lambda path: path.write_text(path.read_text().replace('"strict": false', '"strict": true')),
            "has changed",
        ),
    ],
)
def test_samples_that_do_not_match_their_results_are_refused(change, message):
    shutil.copytree(FOLDER, "copy")
    change(Path("copy", CUSTOM.name))
    assert message in refusal("copy")


def test_f1_and_perplexity_are_never_averaged():
    done = ts("ts-import", LOGS / "lm-eval-likelihoods", "-o", "run")
    found = {
        (pack.partition(".")[0], name): mean
        for (pack, name), (mean, _) in means(read_rows("run/items.jsonl")).items()
    }
    assert found == {("mc", "acc"): 0.5, ("mc", "acc_norm"): 0.5, ("ll", "acc"): 0}
    for named in ("mc/f1, mc/mcc, mc/brier_score", "ll/perplexity", "roll/word_perplexity", "gets no rows"):
        assert done.stderr.count(named) == 1


def older_log(values, count):
    """As written in 2024: no line names its filter, and the count is of the whole task."""
    figures = {"em,strict": 0.5, "em_stderr,strict": 0.5, "em,loose": 1.0}
    task = {"filter_list": [{"name": "strict"}, {"name": "loose"}]}
    task["metric_list"] = [{"metric": "em", "aggregation": "mean"}]
    sizes = {"t": {"original": count, "effective": count}}
    results = {"results": {"t": dict(reversed(figures.items()))}, "configs": {"t": task}, "n-samples": sizes}
    write("old/results_2024-05-01T10-00-00.1.json", json.dumps(results))
    lines = [{"doc_id": doc_id, "doc": {}, "em": value} for doc_id, value in values]
    write_rows("old/samples_t_2024-05-01T10-00-00.1.jsonl", lines)
    return "old"


@pytest.mark.parametrize("count", [2, 500])
def test_older_samples_follow_the_list_of_filters_and_may_be_a_chosen_few(count):
    rows = imported(older_log([(7, True), (30, "0.0"), (7, 1), (30, 1.0)], count))
    assert (column(rows, "em,strict"), column(rows, "em,loose")) == ([True, False], [True, True])


def test_a_chosen_few_that_do_not_give_their_figures_are_refused():
    assert "has changed" in refusal(older_log([(7, 1), (7, 1)], 500))
    same_mean = [(1, 1), (2, 0), (3, 1), (4, 0), *((doc_id, 1) for doc_id in range(1, 5))]
    assert "has 4 documents" in refusal(older_log(same_mean, 500))
