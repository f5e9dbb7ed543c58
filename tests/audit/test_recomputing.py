import json
import os
import random
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import evidence, kept
from support.bundles import as_auditor, python39
from support.commands import (
    BIN,
    ROOT,
    outside_file,
    peer,
    read_json,
    read_rows,
    ts,
    ts_json,
    write,
    write_rows,
)
from ts_format.reader import open_run
from ts_recompute.check import open_files, recompute
from ts_recompute.main import answer

ROWS = [{"item_id": f"q{number}", "outcome": {"correct": number % 4 > 0}} for number in range(40)]
ODD_VALUES = [None, True, -1, 0, 10**18, 10**400, 1e308, "", "x", "../..", "\ud800", [], [[]], {}, {"a": 1}]


def contradictions(run, *options):
    done = ts("ts-recompute", run, *options, status=1)
    assert done.stderr == ""
    return done.stdout


def edit(path, change):
    document = read_json(path)
    change(document)
    write(path, json.dumps(document))


def estimated(folder, rows=ROWS):
    write_rows(f"{folder}/items.jsonl", rows)
    ts("ts-estimate", folder)
    return folder


def test_a_lone_copy_recomputes_a_kept_bundle_under_python_39(copy_of_kept):
    said = as_auditor("ts_recompute", "desk", "run").stdout
    assert said == ts("ts-recompute", "run", cwd="desk").stdout
    assert said.startswith("run: recomputed 5 pin(s), 4 attempt(s), 16 row(s), ")
    edit(copy_of_kept / "scorecard.json", lambda grades: grades["indicators"][0].update(value=1))
    assert "overall: value is 1, but" in as_auditor("ts_recompute", "desk", "run", status=1).stdout


@pytest.mark.parametrize(
    ("bundle", "counts"),
    [
        (kept.WORDS, "3 pin(s), 1 attempt(s), 12 row(s), 92 figure(s), 5 grade(s)"),
        (kept.TWO_MODELS, "24 row(s), 12 figure(s), 2 grade(s)"),
    ],
    ids=["frozen", "imported"],
)
def test_a_lone_copy_recomputes_the_second_formats_under_python_39(bundle, counts):
    assert as_auditor("ts_recompute", bundle, ".").stdout.startswith(f".: recomputed {counts}\n")


def test_a_copy_under_another_name_runs_its_own_modules_and_leaves_nothing_behind(copy_of_kept):
    ignore = shutil.ignore_patterns("__pycache__")
    folder = shutil.copytree(ROOT / "tools/ts_recompute", Path("desk/second opinion-1.0"), ignore=ignore)
    write(
        folder / "main.py",
        (folder / "main.py").read_text().replace('"recomputed {', '"the copy recomputed {'),
    )
    before = set(Path("desk").rglob("*"))
    for python in (python39(), sys.executable):
        assert "the copy recomputed" in ts(python, "-I", folder, copy_of_kept).stdout
        assert set(Path("desk").rglob("*")) == before


def test_it_names_the_methods_in_use_and_their_files():
    assert list(ts_json("ts-recompute", estimated("run"))["methods"].items()) == [
        ("steps", "check.py"),
        ("missing values", "pack.py"),
        ("outcome", "figures/mean.py"),
        ("wilson/2", "formulas/wilson.py"),
    ]
    for bundle in kept.SEALED:
        methods = recompute(str(bundle)).methods
        version = 2 if bundle.name.startswith("format-2") else 1
        assert {f"wilson/{version}", f"grading/{version}"} <= methods.keys()
        assert all((ROOT / "tools/ts_recompute" / file).is_file() for file in methods.values())


def test_code_for_what_a_bundle_does_not_use_is_never_loaded():
    said = ts(sys.executable, "-v", BIN / "ts-recompute", estimated("run")).stderr
    loaded = set(
        re.findall(r"^import 'ts_recompute\.((?:figures|grades|archives)\.\w+)'", said, re.MULTILINE)
    )
    shared = {"figures.base", "grades.scorecard", "grades.sources", "grades.reading", "grades.rules"}
    assert loaded - shared == {"figures.mean"}


def test_a_program_can_pass_a_bundle_that_it_has_opened(copy_of_kept):
    assert vars(recompute(open_run(copy_of_kept))) == vars(recompute(str(copy_of_kept)))
    edit(copy_of_kept / "MANIFEST.json", lambda manifest: manifest.update(run_ledger="absent"))
    assert [problem.path for problem in recompute(open_run(copy_of_kept)).problems] == ["MANIFEST.json"]


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams_do_not_change_the_answer(copy_of_kept, closed):
    for words, status in [(copy_of_kept, 0), ("absent", 1), ("--odd", 2)]:
        ts("sh", "-c", f"ts-recompute {words} {closed}", status=status)


def test_an_answer_that_cannot_be_written_is_no_answer(copy_of_kept):
    assert "no answer" in ts("sh", "-c", f"ts-recompute {copy_of_kept} >/dev/full", status=2).stderr


@pytest.mark.parametrize("bundle", ["format-1", "format-2"])
def test_touchstone_verifies_a_whole_run_of_ours(bundle):
    ts(peer(), "verify", kept.copy(kept.KEPT / bundle))


def test_it_says_what_it_could_not_check(copy_of_kept):
    said = "\n".join(ts_json("ts-recompute", copy_of_kept)["not_checked"])
    for what in ("summary: it reports only a summary", "appeals: it is an assessor's", "was not contained"):
        assert what in said


def test_private_inputs_and_traces_are_said_to_be_unchecked():
    outputs = {"0-0-1/items.jsonl": [{**row, "trace_ref": "t"} for row in ROWS], "0-0-1/t": "secret"}
    run = evidence.freeze("p", [evidence.add_pack("p", "quiz", {}, outputs, private=True)])
    evidence.run_to_the_end(run, "--input", "data=p/data/quiz")
    ts("ts-estimate", run)
    said = ts("ts-recompute", run).stdout
    assert "not checked: quiz: its inputs and traces are private" in said
    assert "not checked: quiz: that every item was reported" in said


def test_rows_that_were_asked_for_again_merge_as_they_did_in_the_run():
    first = [*ROWS[:30], *({"item_id": row["item_id"], "error": "outage"} for row in ROWS[30:])]
    outputs = {"0-0-1/items.jsonl": first, "0-0-2/items.jsonl": ROWS[32:]}
    run = evidence.freeze("p", [evidence.add_pack("p", "quiz", {"resumes": True}, outputs)])
    evidence.run_to_the_end(run)
    evidence.run_to_the_end(run, "--retry-errors")
    assert ts_json("ts-estimate", run)["estimates"][0]["missing"] == 2
    assert ts_json("ts-recompute", run)["checked"]["attempt"] == 2
    (run / "runs/quiz-0/2").rename(run / "runs/quiz-0/3")
    assert "runs/quiz-0/3: is not one of the attempts" in contradictions(run)


def test_a_failed_attempt_is_accounted_for_and_cannot_be_hidden():
    outputs = {"0-0-1/items.jsonl": ROWS[:9], "0-0-1/crash": "", "0-0-2/items.jsonl": ROWS}
    run = evidence.freeze("p", [evidence.add_pack("p", "quiz", {}, outputs)])
    evidence.run_to_the_end(run)
    ts("ts-estimate", run)
    assert (
        "runs/quiz-0/1: it ended with exit_code, and its rows do not count" in ts("ts-recompute", run).stdout
    )
    (run / "runs/quiz-0/1").rename("hidden")
    (run / "runs/quiz-0/2").rename(run / "runs/quiz-0/1")
    assert "attempt is 2, but from the plan it is 1" in contradictions(run)


def test_bare_rows_are_recomputed_however_they_were_saved():
    text = "\ufeff" + "".join(f" {json.dumps(row)}\r\n\r\n" for row in ROWS).strip()
    write("run/items.jsonl", text)
    ts("ts-estimate", "run")
    assert ts("ts-recompute", "run").stdout.startswith("run: recomputed 40 row(s), 1 figure(s)\n")


def test_imported_rows_are_recomputed_and_held_to_their_record():
    ts("ts-import", outside_file("data/logs/promptfoo/results.json"), "-o", "run")
    ts("ts-estimate", "run")
    assert "not checked: the imported files" in ts("ts-recompute", "run").stdout
    write_rows("run/items.jsonl", read_rows("run/items.jsonl")[1:])
    assert "sources.json: inputs.items.jsonl is" in contradictions("run")


def test_a_grade_against_a_prior_is_checked_only_with_that_very_bundle():
    rule = {"level": "A", "condition": "greater_equal", "threshold": 0}
    indicator = {
        "id": "gain",
        "metric": {"source": "paired_difference", "name": "correct"},
        "assessment": [rule],
    }
    card = write(
        "card.yaml", json.dumps({"score_card_name": "c", "levels": ["A"], "indicators": [indicator]})
    )
    prior_sha256 = ts_json("ts-bundle", estimated("before"))["sha256"]
    ts("ts-grade", estimated("run"), "-s", card, "--prior", "before")
    without = ts_json("ts-recompute", "run")
    assert without["checked"]["grade"] == 0
    assert f"the grade gain: give the bundle {prior_sha256} with --prior" in without["not_checked"]
    ts("ts-bundle", "run")
    archives = [
        shutil.make_archive("run", "zip", ".", "run"),
        shutil.make_archive("before", "gztar", "before"),
    ]
    for run, prior in [("run", "before"), archives]:
        assert ts_json("ts-recompute", run, "--prior", prior)["checked"]["grade"] == 1
    write("before/added", "")
    assert "scorecard.json: prior_sha256 is" in contradictions("run", "--prior", "before")
    assert "absent/.: cannot be read" in contradictions("run", "--prior", "absent")


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        (
            "estimates.json",
            lambda e: e["estimates"][0].update(estimator="bootstrap"),
            'estimator is "bootstrap"',
        ),
        (
            "estimates.json",
            lambda e: e["estimates"].append({**e["estimates"][0], "metric": "f1"}),
            "quiz f1 is",
        ),
        ("estimates.json", lambda e: e["estimates"].append(e["estimates"][0]), "is repeated"),
        ("estimates.json", lambda e: e["estimates"][0].update(p_value=0.01), "p_value is 0.01"),
        ("estimates.json", lambda e: e.update(pooled=[0.99]), "pooled is [0.99]"),
        ("estimates.json", lambda e: e.update(format="ts-estimates/3"), "is not in the format"),
        ("estimates.json", lambda e: e["calibration"].clear(), "calibration: quiz correct is called for"),
        ("estimates.json", lambda e: e["options"].update(ranges={"rating": [0, 50]}), "options"),
        (
            "scorecard.json",
            lambda s: s["indicators"].append({**s["indicators"][0], "id": "x"}),
            "does not have",
        ),
        ("scorecard.json", lambda s: s.update(access_tier="white_box"), "access_tier is"),
        (
            "score_card.json",
            lambda c: c["indicators"][0]["metric"].update(source="vibes"),
            "vibes is not understood",
        ),
        (
            "score_card.json",
            lambda c: c["indicators"][0]["assessment"][0].update(condition="near"),
            "near is not",
        ),
        (
            "score_card.json",
            lambda c: c["indicators"][0]["metric"].update(expression="open('x', 'w')"),
            "not underst",
        ),
        ("environment.json", lambda e: e.update(contained=True), "contained is true"),
        ("plan.lock.json", lambda lock: lock.update(root_seed=1), "seeds[0] is"),
        ("plan.lock.json", lambda lock: lock["packs"][0].update(items=10**8), "has 16 rows"),
        ("plan.lock.json", lambda lock: lock["packs"][0].update(shards=10**15), "no attempt that succeeded"),
    ],
)
def test_what_is_unknown_absent_or_contradicted_never_passes(copy_of_kept, name, change, said):
    edit(copy_of_kept / name, change)
    assert said in contradictions(copy_of_kept)


@pytest.mark.parametrize(
    "name",
    [
        "scorecard.json",
        "estimates.json",
        "plan.lock.json",
        "summaries.jsonl",
        "runs/quiz-0/1/output/trace.txt",
        "inputs/quiz/data/0-0-1/items.jsonl",
    ],
)
def test_a_file_that_the_plan_calls_for_cannot_be_left_out(copy_of_kept, name):
    os.remove(copy_of_kept / name)
    assert "is missing" in contradictions(copy_of_kept)


def test_figures_made_by_touchstone_are_not_understood_and_so_do_not_pass():
    assert "is not in the format ts-lock/1" in contradictions(outside_file("peer/bundle"))


@pytest.mark.parametrize(
    "line",
    [
        b'{"item_id": "x", "score": {"s": NaN}}',
        b'{"item_id": "x", "score": {"s": 1e999}}',
        b'{"item_id": "x", "outcome": {"correct": 1}}',
        b'{"item_id": "x", "weight": 2}',
        b'{"item_id": "x"}, {"item_id": "y"}',
        b'{"item_id": "x"\n"error": "y"}',
        b'{"item_id": "\xff"}',
        b'{"outcome": {}}',
        b"[]",
        b'{"a":' * 100_000,
    ],
    ids=lambda line: ascii(line[:40]),
)
def test_a_bad_row_is_named_by_its_line(copy_of_kept, line):
    with open(copy_of_kept / "items.jsonl", "ab") as file:
        file.write(line + b"\n")
    (problem,) = ts_json("ts-recompute", copy_of_kept, status=1)["problems"]
    assert (problem["path"], problem["line"]) == ("items.jsonl", 17)


@pytest.mark.parametrize("name", ["items.jsonl", "plan.lock.json", "estimates.json"])
def test_a_file_that_is_endless_or_not_plain_is_a_no_and_never_a_hang(copy_of_kept, name):
    os.truncate(copy_of_kept / name, 1 << 40)
    assert f"  {name}: " in contradictions(copy_of_kept)
    for make in (os.mkfifo, lambda path: os.symlink("/dev/zero", path)):
        os.remove(copy_of_kept / name)
        make(copy_of_kept / name)
        assert f"{name}: is not a plain file" in contradictions(copy_of_kept)


def test_a_repeated_key_cannot_show_a_reader_another_number(copy_of_kept):
    path = copy_of_kept / "estimates.json"
    write(path, path.read_text().replace('"point"', '"point": 0.99, "point"', 1))
    assert "a JSON key is repeated" in contradictions(copy_of_kept)


def places_in(value):
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(member, dict | list):
            yield from places_in(member)


@pytest.mark.parametrize(("bundle", "rounds"), [("format-1", 300), ("format-2", 40)])
def test_no_malformed_file_gives_a_traceback(bundle, rounds):
    """TS_FUZZ_ROUNDS makes it a longer search."""
    run, chance, refused = kept.copy(kept.KEPT / bundle), random.Random(2), 0
    paths = [path for path in sorted(run.rglob("*.json*")) if path.stat().st_size]
    paths = [path for path in paths if not {"inputs", "packs", "traces"} & set(path.parts)]
    rounds = int(os.environ.get("TS_FUZZ_ROUNDS", rounds))
    for path in chance.choices(paths, k=rounds):
        honest = path.read_text()
        documents = read_rows(path) if path.suffix == ".jsonl" else [read_json(path)]
        holder, key = chance.choice(list(places_in(documents)))
        holder[key] = chance.choice(ODD_VALUES)
        write_rows(path, documents)
        refused += answer([str(run), *chance.choice([[], ["--json"]])])[0]
        write(path, honest)
    assert refused > rounds * 0.8


@pytest.mark.parametrize("words", ["", "a b", "--pri a b", "a --prior", "a --prior b --prior c"])
def test_bad_usage_is_no_answer(words):
    assert "see ts-recompute --help" in ts("ts-recompute", *words.split(), status=2).stderr


@pytest.mark.parametrize("form", ["zip", "gztar"])
def test_rows_of_many_blocks_are_read_from_an_archive_more_than_once(form):
    chance = random.Random(1)
    rows = [{"item_id": chance.randbytes(20).hex(), "outcome": {"correct": True}} for _ in range(6000)]
    ts("ts-bundle", estimated("run", rows))
    files = open_files(shutil.make_archive("sent", form, ".", "run"))
    for _ in range(2):
        assert vars(recompute(files)) == vars(recompute("run"))


def test_an_absent_or_empty_folder_is_a_no():
    assert "cannot be read: No such file" in contradictions("absent")
    Path("empty").mkdir()
    assert "items.jsonl: is missing" in contradictions("empty")
