"""Output that is wrong fails its unit, with the line and the cause."""

import json

import pytest

from support.commands import read_rows, ts_json, write
from support.runs import not_on_a_cluster, wait_until

MANIFEST = {
    "strata": [{"name": "language", "values": ["en", "ha"]}, {"name": "topic"}],
    "scores": [{"name": "quality", "min": 0, "max": 1}],
}
BAD_ROWS = {
    "no_rows": ("pass", "items.jsonl: the pack wrote no rows"),
    "blank": ("put('items.jsonl', '\\n')", "items.jsonl: the pack wrote no rows"),
    "torn": (
        "rows(2); put('items.jsonl', '{\"item_id\": \"q', 'a')",
        "items.jsonl:3: the last line is cut short",
    ),
    "not_utf8": (
        "rows(2); put('items.jsonl', b'{\"item_id\": \"\\xe9\"}\\n', 'a')",
        ":3: the bytes are not UTF-8",
    ),
    "nan": ("rows(2); row(2, score={'quality': float('nan')})", "NaN and Infinity are not JSON"),
    "unknown_field": ("rows(2); row(2, verdict=1)", ":3: Object contains unknown field `verdict`"),
    "long_line": ("rows(2); row(2, error='x' * 50_000_000)", ":3: the line is longer than the limit"),
    "repeated_id": ("rows(2); row(1)", ":3: item_id 'q001' appears twice"),
    "unlisted": ("row(0, stratum={'language': 'EN '})", ":1: 'EN ' is not a value that the manifest lists"),
    "replicate": ("row(0, replicate=7)", ":1: `replicate` is 7, but this is replicate 0"),
    "pack_id": ("row(0, pack_id='other')", ":1: `pack_id` is 'other'"),
    "dangling": ("rows(2); row(2, trace_ref='gone.json')", ":3: trace_ref 'gone.json' is not a file"),
    "outside": (
        "row(0, trace_ref='../app/entrypoint.py')",
        ":1: trace_ref '/app/entrypoint.py' is not a file",
    ),
    "symlinked_rows": (
        "open('/tmp/r', 'w').write('{\"item_id\": \"a\"}'); os.symlink('/tmp/r', OUTPUT + '/items.jsonl')",
        "items.jsonl: is a symlink",
    ),
    "fifo": ("os.mkfifo(OUTPUT + '/items.jsonl'); rows(1)", "items.jsonl: is not a plain file"),
    "symlink": ("rows(1); os.symlink('/app', OUTPUT + '/link')", "link: is a symlink"),
}
NOT_ESTIMABLE = {
    "range": ("row(0, score={'quality': 7})", ":1: 'quality' is 7, outside its range of 0 to 1"),
    "huge": ("row(0, cost={'usd': 1e308})", ":1: a cost is beyond the limit"),
    "two_kinds": ("row(0); row(1, outcome={}, score={'correct': 1})", ":2: 'correct' is under `score` here"),
    "two_names": (
        "row(0); row(1, outcome={'Correct': True})",
        ":2: the names 'Correct' and 'correct' differ",
    ),
    "two_values": (
        "row(0, stratum={'topic': 'Tax'}); row(1, stratum={'topic': 'tax'})",
        ":2: the values 'tax'",
    ),
    "two_keys": ("row(0, stratum={'Topic': 'tax'})", ":1: the stratum keys 'Topic' and 'topic'"),
    "many_names": ("row(0, cost={str(n): 1 for n in range(1001)})", "1,000 cost names"),
    "expected": ("expect([0], stratum={'language': 'fr'}); rows(1)", "expected.jsonl:1: 'fr' is not a value"),
    "too_many": ("rows(11)", ":11: there are more rows than the plan's `items: 10`"),
    "control": ("rows(1); put('a\\nb', '')", "has a control character in its name"),
    "bytes_name": ("rows(1); put('a\\udce9', '')", "has a name that is not UTF-8"),
    "bytes_link": ("rows(1); os.symlink('/app', OUTPUT + '/a\\udce9')", "is a symlink"),
    "case": ("rows(1); put('T/a', ''); put('t/b', '')", "only by case"),
    "unfinished": ("rows(1); put('.ts-1.tmp', '')", "kept for unfinished files"),
    "deep": ("rows(1); put('d/' * 40 + 'f', '')", "folders deep"),
    "empty_error": ("row(0, error='')", ":1: `error` is empty"),
    "indented": (
        "put('items.jsonl', json.dumps({'item_id': 'a'}, indent=2))",
        "one whole object on each line",
    ),
    "misnamed": ("put('results.jsonl', '')", "the pack wrote no rows; it wrote results.jsonl"),
    "stops_at_once": ("row(0); row(0); hang()", "appears twice"),
}


def check_each_fails(runtime, cases, **pack):
    """One run with a pack for each case, which costs less than a run for each."""
    run = runtime.freeze_plan([runtime.pack(code, id=name, **pack) for name, (code, _) in cases.items()])
    done = run.run(status=1)
    for name, (_, words) in cases.items():
        attempt = run.attempt(unit=f"{name}-0")
        assert (attempt["ending"], attempt["counted"]) == ("bad_output", False), name
        assert words in attempt["message"], name
        assert attempt["message"] in done.stderr
    assert not run.merged()
    assert not any(path.is_symlink() or path.is_fifo() for path in run.path.rglob("*"))
    return run


@not_on_a_cluster
def test_bad_rows_and_files_fail_the_unit(runtime):
    """Every runtime has the same checks. A container is tried on what its keeper must carry or refuse."""
    carried = ("no_rows", "not_utf8", "long_line", "outside", "symlinked_rows", "fifo", "symlink")
    cases = {name: BAD_ROWS[name] for name in (carried if runtime.engine else BAD_ROWS)}
    run = check_each_fails(runtime, cases, manifest=MANIFEST)
    assert not (run.folder(unit="symlinked_rows-0") / "output/items.jsonl").exists()


def test_what_could_never_be_estimated_or_sealed_fails_the_unit(sandbox):
    check_each_fails(sandbox, NOT_ESTIMABLE, manifest={**MANIFEST, "resumes": True}, items=10)


@pytest.mark.parametrize("first_by_itself", [True, False])
@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ("{'stratum': {'topic': ['Tax', 'tax'][shard]}}", "'tax' and 'Tax' (in runs/probe-0-0/1) of 'topic'"),
        ("{'outcome': {['ok', 'OK'][shard]: True}}", "'OK' and 'ok' (in runs/probe-0-0/1) differ"),
        ("{['outcome', 'score'][shard]: {'ok': None}}", "under `outcome` elsewhere (in runs/probe-0-0/1)"),
    ],
)
def test_a_unit_must_spell_as_the_other_units_do(sandbox, fields, words, first_by_itself):
    code = f"shard = params['shard']\nrow(shard, **{fields})"
    run = sandbox.freeze(code, manifest={**MANIFEST, "shards": True}, shards=2)
    if first_by_itself:
        run.run("--unit", "probe-0-0")
    second = ["--unit", "probe-0-1"] if first_by_itself else ["--jobs", "1"]
    assert words in run.run(*second, status=1).stderr
    assert not run.merged()


def test_spellings_are_compared_with_a_unit_that_another_process_finished_meanwhile(sandbox):
    code = """
        shard = params["shard"]
        row(shard, stratum={"topic": "en" if shard or RESUME else "EN"})
        shard or RESUME or pause()
    """
    sharded = {"manifest": {**MANIFEST, "shards": True}, "shards": 2}
    with sandbox.run_with_pause(code, "--unit", "probe-0-0", status=1, **sharded) as run:
        run.wait_for_rows(1, unit="probe-0-0")
        run.run("--unit", "probe-0-1")
    assert "'EN' and 'en' (in runs/probe-0-1/1)" in run.attempt(unit="probe-0-0")["message"]
    run.run()
    assert [row["stratum"] for row in run.rows()] == [{"topic": "en"}] * 2


def test_a_pack_may_respell_its_own_rows(sandbox):
    code = """
        row(0, stratum={"topic": "Tax"})
        pause()
        put("items.jsonl", "")
        row(0, stratum={"topic": "tax"})
    """
    with sandbox.run_with_pause(code, manifest=MANIFEST) as run:
        run.wait_for_rows(1)
    assert run.rows()[0]["stratum"] == {"topic": "tax"}


def test_a_large_file_that_is_renamed_counts_once(sandbox):
    code = """
        for _ in range(30):
            put("draft", bytes(1 << 20), "a")
        pause()
        os.rename(OUTPUT + "/draft", OUTPUT + "/final")
        rows(3)
    """
    with sandbox.run_with_pause(code, manifest={"resources": {"memory_mb": 96}}) as run:
        draft = run.folder() / "output/draft"
        wait_until(lambda: draft.exists() and draft.stat().st_size == 30 << 20)
    assert sorted(path.name for path in (run.folder() / "output").iterdir()) == ["final", "items.jsonl"]


def test_rows_with_a_bom_crlf_blank_lines_or_no_last_line_feed_are_as_clean_ones(sandbox):
    code = r"""put("items.jsonl", '\ufeff{"item_id": "b"}\r\n\r\n  \n{"item_id": "a"}')"""
    run = sandbox.freeze(code)
    run.run()
    assert run.rows() == [{"item_id": name, "pack_id": "probe", "replicate": 0} for name in "ab"]


def test_the_copy_ends_as_the_output_does_however_the_pack_writes(runtime):
    code = """
        import shutil
        rows(100, 103)
        for name in ("gone", "same_size", "becomes_folder", "becomes_file/inner"):
            put(name, "old")
        os.write(os.open(OUTPUT + "/draft", os.O_CREAT | os.O_WRONLY, 0o600), b"new")
        pause()
        put("items.jsonl", "")
        rows(4, trace_ref="./late.json")
        put("same_size", "new")
        os.remove(OUTPUT + "/gone")
        os.remove(OUTPUT + "/becomes_folder")
        put("becomes_folder/inner", "new")
        shutil.rmtree(OUTPUT + "/becomes_file")
        put("becomes_file", "new")
        os.rename(OUTPUT + "/draft", OUTPUT + "/late.json")
    """
    with runtime.run_with_pause(code) as run:
        run.wait_for_rows(3)
        early = ("draft", "gone", "same_size", "becomes_folder", "becomes_file/inner")
        wait_until(lambda: all((run.folder() / "output" / name).exists() for name in early))
    output = run.folder() / "output"
    copied = {str(path.relative_to(output)): path.read_text() for path in output.rglob("*") if path.is_file()}
    del copied["items.jsonl"]
    assert copied == dict.fromkeys(["same_size", "becomes_folder/inner", "becomes_file", "late.json"], "new")
    assert [row["item_id"] for row in run.rows()] == ["q000", "q001", "q002", "q003"]
    assert run.rows()[0]["trace_ref"] == "runs/probe-0/1/output/late.json"


SUMMARY_ONLY = {"emits_items": False}


def test_a_summary_has_no_interval_and_a_capped_grade(sandbox):
    code = "put('result.json', json.dumps({'accuracy': 0.5 + params['replicate'] / 4}))"
    run = sandbox.freeze(code, manifest=SUMMARY_ONLY, replicates=2)
    run.run()
    assert run.rows() == []
    assert [line["values"] for line in read_rows(run.path / "summaries.jsonl")] == [
        {"accuracy": 0.5},
        {"accuracy": 0.75},
    ]
    (figure,) = ts_json("ts-estimate", run.path)["estimates"]
    assert (figure["estimator"], figure["point"], figure["low"]) == ("summary_only", 0.625, None)
    rule = {"level": "A", "condition": "greater_equal", "threshold": 0.5}
    card = {
        "score_card_name": "card",
        "levels": ["A", "B"],
        "summary_only_ceiling": "B",
        "indicators": [{"id": "it", "name": "It", "metric": {"name": "accuracy"}, "assessment": [rule]}],
    }
    (grade,) = ts_json("ts-grade", run.path, "-s", write("card.yaml", json.dumps(card)))["indicators"]
    assert (grade["uncapped_level"], grade["level"], grade["ceiling_reason"]) == ("A", "B", "summary_only")


def test_a_bad_summary_fails_the_unit(sandbox):
    cases = {
        "absent": ("rows(3)", "result.json: the pack did not write it"),
        "empty": ("put('result.json', '{}')", "no figures"),
        "nested": ("put('result.json', '{\"a\": {\"b\": 1}}')", "'a' is not a named number"),
        "boolean": ("put('result.json', '{\"a\": true}')", "'a' is not a named number"),
        "nan": ("put('result.json', '{\"a\": NaN}')", "NaN"),
        "list": ("put('result.json', '[1]')", "Expected `object`"),
        "huge": ("put('result.json', '{\"a\": 1e300}')", "outside its range"),
    }
    check_each_fails(sandbox, cases, manifest=SUMMARY_ONLY)
