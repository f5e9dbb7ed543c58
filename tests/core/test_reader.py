"""The one reader of a run."""

import json
from collections import Counter
from pathlib import Path

import pytest

from support import kept
from support.bundles import reseal, sha256_of
from support.commands import read_json, ts, write
from ts_core.problems import Refusal
from ts_format.reader import Run, open_run


@pytest.fixture
def unsealed():
    (kept.copy(kept.QA) / "MANIFEST.json").unlink()
    return Path("run")


def edit(path, change):
    write(path, json.dumps(change(read_json(path))))


def refusal(document):
    with pytest.raises(Refusal) as raised:
        getattr(open_run("run"), document)
    return str(raised.value)


def test_each_file_is_read_once_and_hashed_as_it_is_stored(unsealed, monkeypatch):
    reads, stored = Counter(), Run._stored
    monkeypatch.setattr(
        Run, "_stored", lambda run, name, *more: reads.update([name]) or stored(run, name, *more)
    )
    run = open_run(unsealed)
    assert len(run.open("items.jsonl").readlines()) == 24
    assert all([run.scorecard, run.estimates, run.environment, run.card, run.lock])
    assert run.plan_sha256 == sha256_of("run/plan.lock.json")
    assert run.lock.format != read_json("run/plan.lock.json")["format"]
    assert set(reads.values()) == {1}
    assert {"items.jsonl", "environment.json", "packs/qa/chat.py"} <= reads.keys()


@pytest.mark.parametrize("document", ["estimates", "scorecard", "environment"])
def test_a_newer_format_is_named_and_a_damaged_old_one_is_no_crash(unsealed, document):
    path = unsealed / f"{document}.json"
    edit(path, lambda old: {"format": old["format"]})
    assert refusal(document).startswith(f"{path}: ")
    edit(path, lambda _: {"novel": 1, "format": f"ts-{document}/99"})
    assert f"ts-{document}/99, from a newer release" in refusal(document)


def test_a_document_cannot_name_a_file_outside_the_run(unsealed):
    outside = write("outside", "x")
    for name in ("../outside", str(outside.resolve())):
        inputs = read_json(kept.QA / "estimates.json")["inputs"] | {name: sha256_of(outside)}
        edit(unsealed / "estimates.json", lambda old, inputs=inputs: old | {"inputs": inputs})
        assert f"{name} is missing" in refusal("estimates")


@pytest.mark.parametrize("sealed", [False, True])
def test_every_tool_makes_the_same_checks(sealed):
    write(kept.copy(kept.QA) / "packs/qa/added.py", "")
    reseal("run") if sealed else Path("run/MANIFEST.json").unlink()
    commands = [
        ["ts-estimate", "--out", "-"],
        ["ts-grade", "--out", "-"],
        ["ts-compare", "run"],
        ["ts-report"],
    ]
    for tool, *words in commands + ([] if sealed else [["ts-bundle"]]):
        assert "run/packs/qa: has changed since it was frozen" in ts(tool, "run", *words, status=2).stderr
