import hashlib
import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from support.commands import program, read_json, ts, write


def freeze(run="run", **options):
    return ts("ts-freeze", "plan.yaml", "-o", run, **options)


def frozen_pack():
    freeze()
    return read_json("run/plan.lock.json")["packs"][0]


def snapshot(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns)
        for path in Path(folder).rglob("*")
        if path.is_file()
    }


@pytest.fixture
def with_data(edit):
    write("data/items.csv", "a,b\n")
    write("data/.env", "KEY=1\n")
    edit("id: probe", "id: probe\n    inputs: {one.csv: data/items.csv, all: data}")
    edit("seed: 7", "seed: 7\nscore_card: card.yaml")


def test_shasum_checks_the_lock():
    freeze()
    assert ts(program("shasum"), "-c", "PLAN.sha256", cwd="run").stdout == "plan.lock.json: OK\n"


def test_scalars_stay_as_typed(edit):
    typed = "{a: 010, b: no, c: 12:30, d: 2026-02-30, e: 7, f: 0.5, g: true, h: null, i: '7', j: 1_000}"
    edit("max_items: 3", f"label: 1.10\n      max_items: 010\n      shuffle: no\n      extra: {typed}")
    pack = frozen_pack()
    text = {"a": "010", "b": "no", "c": "12:30", "d": "2026-02-30", "i": "7", "j": "1_000"}
    extra = text | {"e": 7, "f": 0.5, "g": True, "h": None}
    assert pack["params"] == {"label": "1.10", "max_items": 10, "shuffle": False, "extra": extra}
    assert pack["manifest"]["version"] == "1.10"
    assert pack["manifest"]["strata"][0]["values"] == ["no", "010"]


def test_seeds_follow_from_the_plan(edit):
    edit("id: probe", "id: example_pack\n    pack: probe\n    replicates: 2")
    assert frozen_pack()["seeds"] == [7866261167800644, 8406352077689404]


def test_only_an_address_that_the_plan_names_may_be_private():
    assert [tuple(entry.values()) for entry in frozen_pack()["egress"]] == [
        ("127.0.0.1", True, 8080),
        ("example.org", False, 80),
        ("example.org", False, 443),
        ("localhost", False, 9),
    ]


def test_one_pack_can_ask_two_systems(edit):
    edit("systems:", "systems:\n  other: {type: agent, params: {base_url: 'https://b.example/v1'}}")
    edit("packs:", "packs:\n  - {id: second, pack: probe, systems: {system_under_test: other}}")
    freeze()
    second, first = read_json("run/plan.lock.json")["packs"]
    assert first["folder"] == second["folder"]
    assert (first["egress"][0]["host"], second["egress"][0]["host"]) == ("127.0.0.1", "b.example")


@pytest.mark.usefixtures("with_data")
def test_inputs_are_copied_without_dotfiles_and_listed():
    write("packs/probe/__pycache__/entrypoint.pyc", "")
    assert "  packs/probe/: entrypoint.py, manifest.yaml\n" in freeze().stdout
    assert {path.relative_to("run").as_posix() for path in snapshot("run")} == {
        "PLAN.sha256",
        "plan.lock.json",
        "score_card.json",
        "inputs/probe/one.csv",
        "inputs/probe/all/items.csv",
        "packs/probe/entrypoint.py",
        "packs/probe/manifest.yaml",
    }
    assert frozen_pack()["inputs"]["one.csv"]["sha256"] == hashlib.sha256(b"a,b\n").hexdigest()


@pytest.mark.usefixtures("with_data")
def test_private_inputs_are_hashed_and_not_copied(edit):
    edit("id: probe", "id: probe\n    private: true")
    assert set(frozen_pack()["inputs"]) == {"one.csv", "all"}
    assert not Path("run/inputs").exists()


@pytest.mark.usefixtures("with_data")
def test_one_plan_has_one_hash_wherever_it_is(tmp_path_factory):
    elsewhere = shutil.copytree(".", tmp_path_factory.mktemp("else where") / "copy")
    freeze()
    printed = ts("ts-freeze", "--hash", elsewhere / "plan.yaml", cwd="/").stdout
    assert printed == Path("run/PLAN.sha256").read_text()[:64] + "\n"
    assert os.getcwd() not in Path("run/plan.lock.json").read_text()


@pytest.mark.usefixtures("with_data")
@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("data/items.csv", "a", "c"), ("card.yaml", "0.7", "0.6"), ("packs/probe/entrypoint.py", "", "pass")],
)
def test_the_hash_covers_what_the_plan_names(edit, name, old, new):
    before = ts("ts-freeze", "--hash", "plan.yaml").stdout
    edit(old, new, name)
    assert ts("ts-freeze", "--hash", "plan.yaml").stdout != before


def test_a_directory_that_has_run_takes_only_its_own_plan(edit):
    freeze()
    write("run/runs/probe-0/1/started.json", "{}")
    before = snapshot("run")
    assert "already frozen" in freeze().stdout
    edit("max_items: 3", "max_items: 4")
    assert "new directory" in freeze(status=2).stderr
    assert snapshot("run") == before


def test_a_plan_can_be_frozen_again_until_it_runs(edit):
    write("packs/probe/old.py", "")
    freeze()
    Path("packs/probe/old.py").unlink()
    edit("max_items: 3", "max_items: 4")
    assert frozen_pack()["params"] == {"max_items": 4}
    assert sorted(os.listdir("run")) == ["PLAN.sha256", "packs", "plan.lock.json"]
    assert not Path("run/packs/probe/old.py").exists()


def test_a_directory_with_other_files_is_left_alone():
    before = snapshot(".")
    assert "is not empty" in freeze(".", status=2).stderr
    assert snapshot(".") == before


@pytest.mark.usefixtures("with_data")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: os.symlink("../card.yaml", "data/link"), "is a symlink"),
        (lambda: os.mkfifo("data/pipe"), "not a plain file"),
        (lambda: write("data/a\\b", ""), "backslash"),
        (lambda: write("data/ITEMS.csv", ""), "only by case"),
    ],
)
def test_what_could_never_be_sealed_is_refused_before_the_run(make, cause):
    make()
    assert cause in freeze(status=2).stderr
    assert not Path("run").exists()


@pytest.mark.usefixtures("with_data")
def test_the_run_directory_cannot_be_inside_an_input():
    assert "which the plan pins" in freeze("data/run", status=2).stderr


def test_an_image_without_an_engine_says_so(edit, tmp_path):
    edit("id: probe", "id: probe\n    image: probe:1")
    refused = freeze(status=2, env={"DOCKER_HOST": f"unix://{tmp_path}/none"})
    assert "plan.yaml:10:5: probe: no Docker engine answers" in refused.stderr


def test_a_plan_adds_resources_hosts_and_values_to_the_manifests(edit):
    edit("type: llm_api", "type: llm_api\n    egress: ['10.0.0.5:5432']")
    edit("id: probe", "id: probe\n    resources: {memory_mb: 8000}\n    scores: [{name: f1, min: 0, max: 1}]")
    pack = frozen_pack()
    assert pack["resources"] == {"memory_mb": 8000, "cpus": 2, "pids": 512}
    assert pack["egress"][0] == {"host": "10.0.0.5", "port": 5432, "named_by_plan": True}
    assert pack["manifest"]["scores"] == [{"name": "f1", "min": 0, "max": 1, "higher_is_better": None}]


def test_a_new_key_at_its_default_changes_no_hash(edit):
    before = ts("ts-freeze", "--hash", "plan.yaml").stdout
    edit("type: llm_api", "type: llm_api\n    api: openai\n    headers: {}")
    assert ts("ts-freeze", "--hash", "plan.yaml").stdout == before


def test_a_directory_that_the_first_release_froze_is_kept(edit):
    freeze()
    # For such a plan, that release wrote these very bytes.
    old = Path("run/plan.lock.json").read_text().replace("ts-lock/2", "ts-lock/1")
    sha256 = hashlib.sha256(old.encode()).hexdigest()
    write("run/plan.lock.json", old)
    write("run/PLAN.sha256", f"{sha256}  plan.lock.json\n")
    write("run/runs/probe-0/1/started.json", "{}")
    before = snapshot("run")
    shown = freeze().stdout
    assert "already frozen" in shown
    assert shown.endswith(f"sha256 {sha256}\n")
    edit("max_items: 3", "max_items: 4")
    assert "ts-run goes on with it as it is" in freeze(status=2).stderr
    assert snapshot("run") == before


def test_a_library_is_staged_with_all_that_it_imports(edit):
    edit("outcomes:", "libraries: [ts_import]\noutcomes:", "packs/probe/manifest.yaml")
    freeze()
    staged = Path("run/packs/probe").resolve()
    modules = [
        ".".join(path.relative_to(staged).with_suffix("").parts) for path in staged.glob("ts_*/**/*.py")
    ]
    assert "ts_core.problems" in modules
    assert "ts_format.schema_files" not in modules
    # Without -S, the installed packages would stand in for whatever is missing.
    script = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r}); import {', '.join(modules)}"
    ts(sys.executable, "-S", "-B", "-c", script, cwd=staged)
