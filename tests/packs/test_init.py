"""ts-init, and the project and the pack that it starts."""

import os
import re
import shutil
import socket
from collections import Counter
from pathlib import Path

import jsonschema
import pytest
import yaml

from support.chat import ChatEndpoint
from support.commands import ROOT, program, read_json, read_rows, ts, ts_json, write
from support.starter import on_a_spare_port


def edit(path, old, new):
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    write(path, text.replace(old, new))


def make(*argv, folder="first", **options):
    """As a user who has not put the tools on PATH."""
    return ts(program("make"), "-C", folder, *argv, env={"PATH": os.defpath, "MAKEFLAGS": ""}, **options)


@pytest.fixture
def project():
    ts("ts-init", "first")
    return on_a_spare_port("first")


@pytest.fixture
def trial(project):
    edit(project / "plan.yaml", "# max_items: 20", "max_items: 200")
    return project


def test_make_gives_a_verified_bundle_and_a_report(project):
    printed = make().stdout
    assert ": PASSED. The evidence holds" in printed
    assert "Level reached: replies." in printed
    assert printed.count("out/latest.html") == 1
    ts("ts-verify", project / "out/latest")
    assert "language-id" in (project / "out/latest.html").read_text(encoding="utf-8")

    rows = read_rows(project / "out/latest/items.jsonl")
    assert len(rows) == 600
    assert all(0.2 <= row["confidence"] <= 1 for row in rows)
    right = Counter(
        (r["stratum"]["language"], r["stratum"]["length"]) for r in rows if r["outcome"]["correct"]
    )
    assert 0.7 < (right["English", "one_word"] + right["Pidgin", "one_word"]) / 120 < 0.85
    assert sum(count for (_, length), count in right.items() if length == "four_words") / 300 > 0.95


def test_make_never_meets_a_sealed_directory(trial):
    def latest():
        return (trial / "out/latest").resolve()

    make()
    first = latest()
    sealed = (first / "MANIFEST.json").read_bytes()
    (first / "items.jsonl").touch()  # as a copy or a checkout would
    again = make().stdout
    assert (": PASSED." in again, "ts-estimate" in again) == (True, False)
    card = (first / "scorecard.json").read_bytes()
    (first / "scorecard.json").write_bytes(card + b"\n")
    assert "scorecard.json" in make(status=2).stdout

    edit(trial / "data/phrases.jsonl", '"text": "', '"text": "a ')
    make()
    assert latest() != first
    changed = latest()
    make("run", "LABEL=Zoë's 6/2026 $(x);*%:")
    assert Path(f"{changed}-Zoë-s-6-2026---x-----/items.jsonl").exists()
    assert not Path(f"{changed}-Zoë-s-6-2026---x-----/MANIFEST.json").exists()
    assert (first / "MANIFEST.json").read_bytes() == sealed


def test_one_url_and_one_name_point_it_at_another_system(trial):
    with ChatEndpoint(lambda request: "That is Hausa.") as endpoint:
        plan = yaml.safe_load((trial / "plan.yaml").read_bytes())
        edit(trial / "plan.yaml", plan["systems"]["identifier"]["params"]["base_url"], endpoint.base_url)
        edit(trial / "plan.yaml", "demo-language-id", "mine")
        shutil.rmtree(trial / "demo")
        make("FLAGS=--uncontained")
    assert [request.body["model"] for request in endpoint.requests] == ["mine"] * 200
    rows = read_rows(trial / "out/latest/items.jsonl")
    assert all(row["outcome"]["correct"] == (row["stratum"]["language"] == "Hausa") for row in rows)


def test_without_a_sandbox_only_the_shipped_qa_runs_and_the_evidence_says_so(trial, tmp_path):
    write("bin/bwrap", "#!/bin/sh\nexit 1").chmod(0o755)
    edit(trial / "local.mk", "PATH := ", f"PATH := {tmp_path}/bin:")
    make("run")
    (environment,) = trial.glob("out/*/environment.json")
    assert read_json(environment)["contained"] is False

    ts("ts-init", "--pack", trial / "packs/mine")
    with (trial / "plan.yaml").open("a") as plan:
        plan.write("  - {id: mine, systems: {system_under_test: identifier}}\n")
    assert "--uncontained" in make("run", status=2).stderr


def test_a_mistake_in_the_plan_stops_make_with_its_place(project):
    edit(project / "plan.yaml", "scorer: choice", "scorer: choise")
    assert "did you mean 'choice'" in make(status=2).stderr
    assert not (project / "out").exists()


def test_a_new_pack_runs():
    ts("ts-init", "--pack", "packs/tone")
    pack = "{id: tone, systems: {system_under_test: s}, params: {max_items: 3}}"
    write("plan.yaml", f"plan_name: p\naccess_tier: t\nsystems: {{s: {{type: llm_api}}}}\npacks: [{pack}]\n")
    ts("ts-freeze", "plan.yaml", "-o", "run")
    ts("ts-run", "run", "--uncontained")
    assert read_json("run/plan.lock.json")["packs"][0]["manifest"]["name"] == "tone"
    assert [row["pack_id"] for row in read_rows("run/items.jsonl")] == ["tone"] * 3
    assert "cannot be 'My-Pack'" in ts("ts-init", "--pack", "My-Pack", status=2).stderr


def test_the_schema_hints_lead_to_schemas_that_the_files_satisfy(project):
    ts("ts-init", "--pack", "tone")
    for path in (project / "plan.yaml", project / "scorecard.yaml", Path("tone/manifest.yaml")):
        text = path.read_text(encoding="utf-8")
        schema = text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
        jsonschema.validate(yaml.safe_load(text), read_json(path.parent / schema))


def test_no_file_is_replaced():
    write("mine/Makefile", "mine")
    assert "mine/Makefile: exists already" in ts("ts-init", "mine", status=2).stderr
    assert os.listdir("mine") == ["Makefile"]
    Path("mine/Makefile").rename("mine/notes")
    listed = ts_json("ts-init", "mine")["files"]
    found = [path.relative_to("mine").as_posix() for path in Path("mine").rglob("*") if path.is_file()]
    assert sorted(found) == sorted([*listed, "notes"])


def test_a_failed_write_leaves_no_part_of_a_project():
    write("mine/notes", "")
    for folder in ("new/deep", "mine"):
        capped = f"ulimit -f 16; PYTHONDONTWRITEBYTECODE=1 ts-init {folder}"  # or bytecode is cut short
        assert "too large" in ts("sh", "-c", capped, status=2).stderr
    assert (os.listdir(), os.listdir("mine")) == (["mine"], ["notes"])


def test_each_project_gets_a_free_port_of_its_own():
    def port(folder):
        ts("ts-init", folder)
        return int(re.search(r"127.0.0.1:(\d+)/", Path(folder, "plan.yaml").read_text("utf-8"))[1])

    first = port("a")
    assert {port("b"), port("c")} != {first}
    shutil.rmtree("a")
    with socket.create_server(("127.0.0.1", first)):
        assert port("a") != first


def test_the_local_model_example_is_a_valid_plan():
    ts("ts-validate", ROOT / "docs/examples/banking77/plan.yaml")
