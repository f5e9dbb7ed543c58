import ast
import os
import shutil
import sys
from pathlib import Path

import pytest

import ts_core
from support import kept
from support.bundles import as_auditor, reseal, sealed, write_manifest
from support.commands import ROOT, read_json, ts, ts_json, write


def failures(folder="run", *options):
    head, *lines = ts("ts-verify", folder, *options, status=1).stdout.splitlines()
    assert head == f"{folder}: {len(lines)} failure(s)"
    return [line.removeprefix("  ") for line in lines]


def test_every_change_is_named_once():
    sealed(contents=dict.fromkeys(["edited", "grown", "gone", "linked", "piped", "same"], "abc"))
    write("run/edited", "abd")
    write("run/grown", "abcd")
    write("run/new/file", "")
    for name in ("gone", "linked", "piped"):
        os.remove(f"run/{name}")
    os.symlink("same", "run/linked")
    os.mkfifo("run/piped")
    os.mkfifo("run/pipe-added")
    assert failures() == [
        "hash mismatch: edited",
        "missing: gone",
        "hash mismatch: grown",
        "symlink: linked",
        "not recorded: new/file",
        "not a plain file: pipe-added",
        "not a plain file: piped",
    ]


def test_a_folder_replaced_by_a_symlink_to_the_same_files_fails():
    sealed()
    os.rename("run/traces", "elsewhere")
    os.symlink("../elsewhere", "run/traces")
    assert failures() == ["symlink: traces", "missing: traces/a.txt"]


def test_a_change_in_the_last_byte_of_a_large_file_is_found():
    sealed(contents={f"large{number}": "x" * 400_000 for number in range(5)})
    write("run/large3", "x" * 399_999 + "y")
    assert failures() == ["hash mismatch: large3"]


def test_a_wrong_size_with_the_right_hash_is_a_size_mismatch():
    manifest = read_json(sealed() / "MANIFEST.json")
    manifest["files"][0]["size"] += 1
    write_manifest("run", manifest)
    assert failures() == ["size mismatch: items.jsonl"]


def test_a_file_list_that_does_not_give_the_bundle_hash_fails():
    manifest = sealed() / "MANIFEST.json"
    write(manifest, manifest.read_text().replace('"size": 8', '"size": 9'))
    assert failures() == ["hash mismatch: MANIFEST.json (its sha256 is not the hash of its file list)"]


def test_expect_catches_a_resealed_bundle():
    honest = read_json(sealed() / "MANIFEST.json")["sha256"]
    for spelling in (honest, honest.upper(), f"sha256 {honest}", f"sha256:{honest}"):
        assert ts("ts-verify", "run", "--expect", spelling).stdout == "run: verified\n"
    write("run/items.jsonl", "better\n")
    reseal("run")
    ts("ts-verify", "run")
    assert failures("run", f"--expect={honest}")[0].startswith(
        "unexpected bundle: MANIFEST.json (its hash is "
    )


@pytest.mark.parametrize(
    ("sealed_as", "copied_as"),
    [("a\nb\n", "a\r\nb\r\n"), ("a\r\nb\r\n", "a\nb\n"), ("x" * 65535 + "\n", None)],
    ids=range(3),
)
def test_converted_line_ends_are_given_as_the_cause(sealed_as, copied_as):
    sealed(contents={"f": sealed_as})
    write("run/f", copied_as or sealed_as.replace("\n", "\r\n"))
    assert failures() == [
        "hash mismatch: f (its line ends were converted, as git does; copy it again as binary)"
    ]


def test_other_accidents_of_copying_are_given_as_the_cause():
    sealed(contents={"caf\xe9": "x", "README": "x"})
    os.rename("run/caf\xe9", "run/cafe\u0301")
    os.rename("run/README", "run/readme")
    write("run/sub/.DS_Store", "")
    assert failures() == [
        "missing: README (its name changed letter case in a copy)",
        "missing: caf\xe9 (its name changed Unicode form in a copy)",
        "not recorded: sub/.DS_Store (added by a file browser; delete it)",
    ]


def test_failures_of_one_cause_are_one_line_and_hide_no_other():
    sealed(contents={f"{number}/{name}": "a\nb\n" for number in range(9) for name in ("rows", "caf\xe9")})
    for number in range(9):
        write(f"run/{number}/rows", "a\r\nb\r\n")
        write(f"run/{number}/.DS_Store", "")
        write(f"run/.git/{number}", "")
        os.rename(f"run/{number}/caf\xe9", f"run/{number}/cafe\u0301")
    write("run/5/rows", "a\r\nc\r\n")
    assert ts("ts-verify", "run", status=1).stdout.splitlines() == [
        "run: 36 failure(s)",
        "  hash mismatch: 5/rows",
        "  not recorded: .git/0 and 8 more (added for git; keep the bundle in a subfolder)",
        "  not recorded: 0/.DS_Store and 8 more (added by a file browser; delete it)",
        "  missing: 0/caf\xe9 and 8 more (its name changed Unicode form in a copy)",
        "  hash mismatch: 0/rows and 7 more (its line ends were converted, as git does; "
        "copy it again as binary)",
    ]
    assert len(ts_json("ts-verify", "run", status=1)["problems"]) == 36


def test_closed_streams_do_not_change_the_answer(copy_of_kept):
    for closed in (">&-", "<&- >&- 2>&-"):
        ts("sh", "-c", f"ts-verify {copy_of_kept} {closed}")
    write(copy_of_kept / "items.jsonl", "")
    ts("sh", "-c", f"ts-verify {copy_of_kept} >&-", status=1)


def test_dot_a_nested_manifest_and_a_file_named_dash_work():
    sealed("-", {"-": "x", "inner/MANIFEST.json": "{}"})
    assert ts("ts-verify", ".", cwd="-").stdout == ".: verified\n"
    assert ts("ts-verify", "--", "-/").stdout == "-: verified\n"
    write("-/inner/MANIFEST.json", "[]")
    assert failures("-") == ["hash mismatch: inner/MANIFEST.json"]


def test_a_name_cannot_forge_a_line_or_drive_the_terminal():
    write(sealed() / "x\nrun: verified\x1b[2J\udcff\u202e", "")
    assert failures() == [r"not recorded: x\nrun: verified\x1b[2J\udcff\u202e"]


def test_json_gives_the_same_answer():
    bundle_hash = read_json(sealed() / "MANIFEST.json")["sha256"]
    good = {"verified": True, "sha256": bundle_hash, "files": 3, "attestations": [], "problems": []}
    assert ts_json("ts-verify", "run") == good
    os.remove("run/plan.yaml")
    problem = {
        "code": "missing",
        "message": "missing: plan.yaml",
        "path": "plan.yaml",
        "line": None,
        "column": None,
    }
    assert ts_json("ts-verify", "run", status=1) == {**good, "verified": False, "problems": [problem]}


@pytest.mark.parametrize(
    "words",
    [
        "",
        "run run",
        "--exp 1 run",
        "run --expect",
        "run --expect=",
        "run --expect abc",
        "run --signers absent",
    ],
)
def test_bad_usage_is_no_answer(words):
    sealed()
    assert "see ts-verify --help" in ts("ts-verify", *words.split(), status=2).stderr
    assert ts_json("ts-verify", *words.replace("run --expect", "--expect x").split(), status=2)["problems"]


def test_a_lone_copy_verifies_each_kept_bundle_under_python_39():
    shutil.copytree(kept.KEPT, "desk")
    for bundle in kept.SEALED:
        assert as_auditor("ts_verify", "desk", bundle.name).stdout == f"{bundle.name}: verified\n"


def test_a_folder_or_file_that_cannot_be_read_fails():
    sealed("desk/run")
    os.mkdir("desk/run/closed", 0o000)
    os.chmod("desk/run/plan.yaml", 0o000)
    assert as_auditor("ts_verify", "desk", "run", status=1).stdout.splitlines()[1:] == [
        "  unreadable: closed/ (Permission denied)",
        "  unreadable: plan.yaml (Permission denied)",
    ]
    os.rmdir("desk/run/closed")


def test_it_is_one_file_of_the_standard_library_with_the_distributions_version():
    folder, imported = ROOT / "tools/ts_verify", set()
    assert {path.name for path in folder.glob("*.py")} == {"__init__.py", "ts_verify.py"}
    for node in ast.walk(ast.parse(Path(folder, "ts_verify.py").read_text())):
        if isinstance(node, ast.Import):
            imported |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add("." * node.level + (node.module or ""))
    assert {"hashlib"} < {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names
    assert ts("ts-verify", "--version").stdout == f"ts-verify {ts_core.__version__}\n"
    assert ts("ts-verify", "--help").stdout.startswith("usage: ts-verify ")
