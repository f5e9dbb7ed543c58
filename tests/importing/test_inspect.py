import json
import random
import struct
import zipfile
import zlib
from pathlib import Path

import pytest
import zstandard

from support.commands import read_json, ts, ts_json, write
from support.imports import LOGS, column, imported, means, refusal

INSPECT = LOGS / "inspect"


def parts():
    """The members of an .eval, from the same log as JSON."""
    log = read_json(INSPECT / "scorers.json")
    samples = log.pop("samples")
    return {"header.json": log, **{f"samples/{sample['id']}_epoch_1.json": sample for sample in samples}}


def zipped(members):
    with zipfile.ZipFile("made.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return "made.eval"


def claim(path, offset, layout, *fields):
    """Overwrite fields in the directory entry of a zip's last member."""
    data = bytearray(Path(path).read_bytes())
    struct.pack_into(layout, data, data.rindex(b"PK\x01\x02") + offset, *fields)
    Path(path).write_bytes(data)


def test_each_kind_of_value_gives_the_mean_that_inspect_reported():
    rows = imported(INSPECT / "scorers.json")
    found = {name: figure for (_, name), figure in means(rows).items()}
    for score in read_json(INSPECT / "scorers.json")["results"]["scores"]:
        name = score["name"] if score["name"] == score["scorer"] else f"{score['scorer']}.{score['name']}"
        (value,) = [
            figure["value"] for key, figure in score["metrics"].items() if key in ("accuracy", "mean", "all")
        ]
        assert found.pop(name) == (pytest.approx(value), score["scored_samples"])
    assert not found
    assert list(rows[0]["score"]) == ["partial", "parts.length", "judge"]
    assert (column(rows, "judge")[1], column(rows, "sometimes")[2]) == (None, None)
    assert means(imported(INSPECT / "scorers.eval")) == means(rows)


def test_a_value_of_only_0_and_1_is_an_outcome_unless_called_a_score():
    rows = imported(INSPECT / "gaps.eval", "--score", "stars=rating")
    assert (rows[0]["outcome"], rows[0]["score"]) == ({"gaps.a": None, "gaps.b": True}, {"stars": 1})
    assert "did you mean 'rating'" in refusal(INSPECT / "gaps.eval", "--score", "ratng")


def test_epochs_are_replicates_and_other_reducers_are_named_and_left_out():
    (source,) = ts_json("ts-import", INSPECT / "reducers.eval", "-o", "run")["sources"]
    assert source["left_out"] == [
        "match/accuracy (max of the epochs)",
        "match/accuracy (pass_at_2 of the epochs)",
    ]
    figures = ts_json("ts-estimate", "run")["estimates"]
    assert [(figure["n"], figure["rows"], figure["k"]) for figure in figures] == [(6, 18, 12)]


@pytest.mark.parametrize(
    ("log", "name", "expected", "error"),
    [
        ("excluded", "match", [True, None, True, True, False, True], "the sample was excluded"),
        ("graded", "model_graded_qa", [None] * 6, "the judge failed"),
        ("unscored", "match", [None] * 6, "the sample was not scored"),
        ("words", "words", [1, 0, 1, 0.5, None, 1], "the sample was not scored"),
    ],
)
def test_what_was_not_scored_is_missing(log, name, expected, error):
    rows = imported(INSPECT / f"{log}.eval")
    assert column(rows, name) == expected
    assert {row.get("error") for row in rows} - {None} == {error}


def test_an_error_that_the_task_chose_to_score_keeps_its_score_and_its_error():
    rows = imported(INSPECT / "scoreonerror.eval")
    assert means(rows) == {("sums.model", "match"): (0.5, 6)}
    assert [(row["outcome"], row["error"]) for row in rows if "error" in row] == [
        ({"match": False}, "the sample failed with RuntimeError")
    ]


def test_a_mean_that_the_rows_do_not_give_is_pointed_out():
    notes = ts("ts-import", INSPECT / "words.eval").stderr
    assert "words/accuracy is 0.5833333333333334 in the log and 0.7 in the rows" in notes
    assert "custom (its values are not numbers), listed (its values are not numbers)" in notes


def test_an_aborted_log_gives_its_unrun_samples_as_missing():
    rows = imported(INSPECT / "aborted.eval", "--stratum", "level", "--cluster", "source.book")
    assert sorted((row["item_id"], row["replicate"]) for row in rows) == [
        (f"sums/{item}", epoch) for item in "123456" for epoch in (0, 1)
    ]
    assert column(rows, "match").count(None) == 10
    assert rows[2]["error"] == "the sample failed with RuntimeError"
    assert [(row["stratum"], row["cluster"]) for row in rows if row["item_id"] == "sums/1"] == [
        ({"level": "easy"}, "b0")
    ] * 2
    ts("ts-estimate", "-", "--by", "level", stdin="\n".join(map(json.dumps, rows)))


@pytest.mark.parametrize("ids_known", [True, False])
def test_a_killed_run_is_read_from_its_journal(ids_known):
    members = parts()
    members["_journal/start.json"] = {"eval": members.pop("header.json")["eval"]}
    if not ids_known:
        del members["_journal/start.json"]["eval"]["dataset"]["sample_ids"]
    del members["samples/6_epoch_1.json"]
    assert imported(zipped(members))[-1]["error"] == "the sample was not run"


def test_invalidated_samples_and_an_older_versions_failed_judge_are_missing():
    members = parts()
    members["samples/1_epoch_1.json"]["invalidation"] = {"author": "x"}
    members["samples/2_epoch_1.json"]["scores"]["match"]["explanation"] = (
        "Grade not found in model output: hm"
    )
    assert column(imported(zipped(members)), "match")[:3] == [None, None, True]


def test_the_logs_own_cluster_is_kept_and_metadata_becomes_strata():
    row = imported(INSPECT / "scorers.eval", "--stratum", "book=Source.book", "--stratum", "even")[0]
    assert (row["cluster"], row["stratum"]) == ("easy", {"book": "b0", "even": "true"})
    assert "did you mean 'level'" in refusal(INSPECT / "scorers.eval", "--stratum", "levle")
    assert "try source.book" in refusal(INSPECT / "scorers.eval", "--cluster", "source")


def test_the_last_copy_of_a_member_counts_and_may_have_several_frames():
    members = parts()
    sample = members["samples/6_epoch_1.json"]
    path = zipped(members)
    sample["scores"]["match"]["value"] = "I"
    data = json.dumps(sample).encode()
    with zipfile.ZipFile(path, "a") as archive, pytest.warns(UserWarning, match="Duplicate"):
        archive.writestr(
            "samples/6_epoch_1.json", zstandard.compress(data[:99]) + zstandard.compress(data[99:])
        )
    claim(path, 10, "<H", 93)
    claim(path, 16, "<I", zlib.crc32(data))
    claim(path, 24, "<I", len(data))
    assert column(imported(path), "match")[5:] == [False]


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [
        (24, 2 << 30, "expands past the limit"),
        (24, 10, "is damaged"),
        (16, 0, "is damaged"),
        (20, 1 << 30, "do not fit"),
    ],
)
def test_a_member_that_is_too_large_or_not_what_it_claims_is_refused(offset, value, message):
    path = zipped(parts())
    claim(path, offset, "<I", value)
    assert message in refusal(path)


def test_members_that_together_expand_too_far_are_refused():
    with zipfile.ZipFile("made.eval", "w") as archive:
        for name in ("header.json", "b", "c"):
            archive.writestr(name, "")
            archive.getinfo(name).file_size = 1 << 27
    assert "1,000 times its size" in refusal("made.eval")


@pytest.mark.parametrize("name", ["scorers.eval", "scorers.json"])
def test_a_log_that_was_cut_off_is_refused(name):
    Path("cut").write_bytes((INSPECT / name).read_bytes()[:-200])
    assert "cut off" in refusal("cut")


def test_a_log_without_samples_says_how_to_get_them():
    assert "--no-log-samples" in refusal(INSPECT / "nosamples.eval")


def test_a_json_log_that_another_program_has_rewritten_gives_the_same_rows():
    log = json.loads((INSPECT / "scorers.json").read_text(), parse_int=float)
    write("logs/LOG.JSON", json.dumps(dict(reversed(log.items()))))
    assert imported("logs") == imported(INSPECT / "scorers.json")


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_log_is_read_the_same_wherever_its_chunks_end(indent):
    log, rng = read_json(INSPECT / "scorers.json"), random.Random(1)
    for sample in log["samples"]:
        sample["input"] = "é\n" * rng.randrange(600_000)
    write("long.json", "\ufeff" + json.dumps(log, indent=indent, ensure_ascii=False))
    assert imported("long.json") == imported(INSPECT / "scorers.json")
