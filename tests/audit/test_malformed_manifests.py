import json
import os
import random
import shutil
from pathlib import Path

import pytest

from support.bundles import sealed, write_manifest
from support.commands import read_json, ts
from ts_verify import ts_verify

ODD_VALUES = [None, True, 0, -1, 1.0, 1e999, 10**30, "", "\ud800", "\0", "..", "/", [], [[]], {}, {"a": 1}]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return sealed(tmp_path_factory.mktemp("sealed") / "run", {"f": "x", "d/g": "y"})


@pytest.fixture
def manifest(original):
    shutil.copytree(original, "run")
    return read_json("run/MANIFEST.json")


def only_failure():
    """A listed file is gone too: it goes unmentioned only if none was looked at."""
    os.remove("run/f")
    done = ts("ts-verify", "run", status=1)
    head, failure = done.stdout.splitlines()
    assert (head, done.stderr) == ("run: 1 failure(s)", "")
    return failure.strip()


@pytest.mark.parametrize(
    "path",
    [
        "./f",
        "d//g",
        "d/",
        "",
        "/etc/hostname",
        "../run/f",
        "d/../f",
        "d\\g",
        "a\0",
        "\ud800",
        "MANIFEST.json",
        7,
    ],
    ids=ascii,
)
def test_an_alias_or_a_path_that_leads_outside_is_malformed(manifest, path):
    manifest["files"].append({**manifest["files"][0], "path": path})
    write_manifest("run", manifest)
    assert "is not a path that a bundle may list" in only_failure()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m["files"].append(m["files"][0]), "d/g is listed twice"),
        (lambda m: m["files"].clear(), "at least one file"),
        (lambda m: m["files"][0].update(size="1"), "the size of d/g"),
        (lambda m: m["files"][0].update(size=True), "the size of d/g"),
        (lambda m: m["files"][0].update(size=1.0), "the size of d/g"),
        (lambda m: m["files"][0].update(sha256="A" * 64), "the sha256 of d/g"),
        (lambda m: m["files"][1].update(mode=1), "entry 2 is not just"),
        (lambda m: m.update(bundle_format=2), "unknown bundle_format 2"),
        (lambda m: m.update(bundle_format=True), "unknown bundle_format True"),
        (lambda m: m.update(note="trust me"), "its keys must be"),
        (lambda m: m.pop("sealed_utc"), "its keys must be"),
        (lambda m: m.update(run_ledger=[]), "run_ledger"),
    ],
)
def test_a_manifest_of_the_wrong_shape_is_malformed(manifest, change, cause):
    change(manifest)
    write_manifest("run", manifest)
    failure = only_failure()
    assert failure.startswith("malformed: MANIFEST.json (")
    assert cause in failure


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace(b'"size"', b'"size": 5, "size"'),
        lambda text: text.replace(b'"files"', b'"files": [], "files"'),
        lambda text: text[:100],
        lambda text: text.replace(b"d/g", b"d/\xff"),
        lambda text: text.replace(b'"size": 1', b'"size": ' + b"9" * 100_000),
        lambda text: b"",
        lambda text: b"[]",
        lambda text: b"[" * 200_000,
    ],
)
def test_text_that_is_not_one_unambiguous_json_object_is_malformed(manifest, rewrite):
    Path("run/MANIFEST.json").write_bytes(rewrite(Path("run/MANIFEST.json").read_bytes()))
    assert only_failure().startswith("malformed: MANIFEST.json (")


def make_huge(path):
    Path(path).touch()
    os.truncate(path, 1 << 40)


@pytest.mark.parametrize(
    ("make", "failure"),
    [
        (str, "missing: MANIFEST.json"),
        (os.mkfifo, "not a plain file: MANIFEST.json"),
        (os.mkdir, "not a plain file: MANIFEST.json"),
        (lambda path: os.symlink("f", path), "symlink: MANIFEST.json"),
        (make_huge, "malformed: MANIFEST.json (larger than 256 MiB)"),
    ],
)
def test_a_manifest_that_cannot_be_read_is_a_no_and_never_a_hang(manifest, make, failure):
    os.remove("run/MANIFEST.json")
    make("run/MANIFEST.json")
    assert only_failure() == failure


def test_a_manifest_saved_with_a_bom_and_crlf_still_verifies(manifest):
    path = Path("run/MANIFEST.json")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    ts("ts-verify", "run")


def mutated(manifest, chance):
    copy = json.loads(json.dumps(manifest))
    if chance.random() < 0.5:
        holder = chance.choice([copy, *copy["files"]])
        holder[chance.choice(list(holder))] = chance.choice(ODD_VALUES)
        return json.dumps(copy).encode()
    text = bytearray(json.dumps(copy).encode())
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(text))
        text[at : at + chance.randint(0, 3)] = chance.choices(
            b'{}[]",:\\u0d8-.eNI \xff', k=chance.randint(0, 3)
        )
    return bytes(text)


def test_no_mutation_crashes_the_reader_or_passes_for_other_files(manifest):
    """TS_FUZZ_ROUNDS makes it a longer search."""
    honest, chance, refused = ts_verify.parse_manifest(json.dumps(manifest).encode()), random.Random(5), 0
    rounds = int(os.environ.get("TS_FUZZ_ROUNDS", "3000"))
    for _ in range(rounds):
        try:
            assert ts_verify.parse_manifest(mutated(manifest, chance)) == honest
        except ts_verify.Failed:
            refused += 1
    assert refused > rounds * 0.8
