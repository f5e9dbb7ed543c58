"""A bundle in a zip or a tar.gz: written by ts-bundle or by hand, honest or hostile."""

import gzip
import os
import random
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections import Counter
from pathlib import Path

import pytest

from support import forgery, kept
from support.archives import entries, tar_bytes, tar_entry, tarred, zipped
from support.attestation import Authority, serving, ssh_key
from support.bundles import as_auditor, folder_of, sealed, sha256_of
from support.commands import program, read_json, ts, ts_json, write
from ts_bundle.archive import write as write_archive
from ts_core.problems import Refusal
from ts_format.reader import open_run
from ts_recompute.check import open_files, recompute
from ts_verify import ts_verify

GOOD = entries(kept.IMPORTED)
ATTRIBUTES = b"\0\5\26\7 as macOS packs them"


def failures(archive):
    """By ts-verify's own means, which must agree with the reader's."""
    found = [ts_verify.describe(failure) for failure in ts_verify.verify(str(archive)).failures]
    try:
        open_run(archive)
    except Refusal:
        assert found
    else:
        assert not found
    return found


def test_archives_as_people_make_them_verify():
    deep = "long/" * 30 + "n" * 120
    sealed(
        "out/run", {"हिन्दी/café.txt": "é", deep: "x", "empty": "", "._kept": "k", "in/MANIFEST.json": "{}"}
    )
    program("zip")
    commands = {
        "top.zip": "cd out && zip -r ../top.zip run",
        "none.zip": "cd out/run && zip -r ../../none.zip .",
        "deep.zip": "LC_ALL=C zip -r -0 deep.zip out",
        "piped.zip": "zip -r - out | cat > piped.zip",
        "large.zip": "zip -r -fz large.zip out",
        "top.tar.gz": "tar czf top.tar.gz -C out run",
        "none.tgz": "tar czf none.tgz -C out/run .",
        "posix.TAR.GZ": "tar czf posix.TAR.GZ --format=posix --pax-option=comment=global ./out/run",
        "parts.tgz": "(tar cf - out | split -b 3000 --filter=gzip; head -c 99 /dev/zero) > parts.tgz",
    }
    for command in commands.values():
        ts("sh", "-c", command)
    own = entries("out/run")
    made = [
        *commands,
        zipped(
            "finder.zip",
            [*own, ("__MACOSX/", b""), ("__MACOSX/._run", ATTRIBUTES), ("__MACOSX/run/._empty", ATTRIBUTES)],
        ),
        zipped(
            "powershell.zip",
            [(name.replace("/", "\\"), content, {"external_attr": 0}) for name, content in own],
        ),
        tarred("macos.tar.gz", [("._run", ATTRIBUTES), ("run/", b""), ("run/._empty", ATTRIBUTES), *own]),
    ]
    for archive in made:
        assert failures(archive) == [], archive
        run = open_run(archive)
        assert [
            (f"run/{name}", run.read(name)) for name in sorted([*run.names(), "MANIFEST.json"])
        ] == sorted(own)
        # It holds no rows, and that is all that the checker may find.
        assert [each[:2] for each in recompute(str(archive), None).problems] == [
            ("items.jsonl", "is missing")
        ]


def unicode_path(name):
    field = b"\1" + zlib.crc32(b"run/items.jsonl").to_bytes(4, "little") + name
    return b"up" + len(field).to_bytes(2, "little") + field


def header(kind, content, **fields):
    return tar_entry("header", content, {"type": kind, **fields}, tarfile.GNU_FORMAT)


def patched(entry, at, put):
    """With its checksum mended."""
    entry = bytearray(entry)
    entry[at : at + len(put)] = put
    entry[148:156] = b"%06o\0 " % sum(entry[:148] + b" " * 8 + entry[156:512])
    return bytes(entry)


HOSTILE = {
    "run/items.jsonl is there twice": [("./run//items.jsonl", b"")],
    "run/sub is there twice": [("run/sub/", b""), ("run/sub/", b"")],
    "run/items.jsonl is also a folder": [("run/items.jsonl/._x", b"")],
    "../._x leads outside": [("../._x", b"")],
    "run/../._x leads outside": [("run/../._x", b"")],
    "/._x leads outside": [("/._x", b"")],
    "C:/._x leads outside": [("C:/._x", b"")],
    "._x leads outside": [("..\\._x", b"")],
    "longer than the limit of 4,096": [("._" + "x" * 4095, b"")],
    "more than one bundle": [("other/MANIFEST.json", b"{}")],
    "not recorded: report.html (in the archive, beside the bundle)": [("report.html", b"forged")],
}
HOSTILE_ZIP = {
    "is a link": [("run/._x", b"/", {"external_attr": stat.S_IFLNK << 16})],
    "neither a plain file": [("run/._x", b"", {"external_attr": stat.S_IFIFO << 16})],
    "expands past the limit": [("run/._x", b"", {"file_size": 1 << 40})],
    "entries overlap": [("run/._x", b"", {"compress_size": 1 << 20})],
    "is encrypted": [("run/._x", b"", {"flag_bits": 1})],
    "neither stored nor deflated": [("run/._x", b"", {"compress_type": zipfile.ZIP_BZIP2})],
    "has two names": [("run/._x", b"", {"extra": unicode_path(b"run/items.jsonl")})],
    "is a folder with content": [("run/sub/", b"x")],
}
HOSTILE_TAR = {
    "._soft is a link": [("run/._soft", b"", {"type": tarfile.SYMTYPE, "linkname": "/"})],
    "._hard is a link": [("run/._hard", b"", {"type": tarfile.LNKTYPE, "linkname": "run/items.jsonl"})],
    "neither a plain file": [("run/._x", b"", {"type": tarfile.CHRTYPE})],
    "expands past the limit": [("run/._x", b"", {"size": 1 << 40})],
    "sparse": [("run/._x", b"", {"pax_headers": {"GNU.sparse.name": "run/items.jsonl"}})],
    "headers are too long": [header(b"x", b"", size=1 << 30)],
    "its extended headers are too long": [header(b"x", b"") * 4, ("run/._x", b"")],
    "headers conflict": [header(b"g", b"12 path=._x\n"), ("._y", b"")],
    "its extended headers conflict": [header(b"L", b"._y\0"), header(b"x", b"12 path=._x\n"), ("._z", b"")],
    "header is damaged": [header(b"x", b"0 path=._x\n"), ("._y", b"")],
    "more after its end": [bytes(1024), ("run/items.jsonl", b"hidden")],
    "it is cut short": [header(b"x", b"")],
    # GNU tar knows no prefix in a header of its own kind, and would unpack this over the rows.
    "run/items.jsonl is there twice": [patched(header(b"0", b"x", name="run/items.jsonl"), 345, b"run")],
    "a header is damaged": [patched(header(b"0", b"x" * 8, name="._x"), 124, b"000000001_0")],
    "(a header is damaged": [b"junk" * 128, ("run/items.jsonl", b"hidden")],
}


@pytest.mark.parametrize(
    ("make", "name", "table"), [(zipped, "a.zip", HOSTILE_ZIP), (tarred, "a.tgz", HOSTILE_TAR)]
)
def test_entries_that_repeat_escape_link_or_expand_are_refused(make, name, table):
    ts("ts-recompute", make(name, GOOD))
    for cause, added in [*HOSTILE.items(), *table.items()]:
        (failure,) = failures(make(name, GOOD + added))
        assert cause in failure
        assert recompute(name, None).problems, cause
    assert os.listdir() == [name]


def test_a_changed_or_unsealed_archive_fails_in_every_tool():
    edited = [
        (name, content.replace(b"false", b"true ") if "items" in name else content) for name, content in GOOD
    ]
    assert (
        ts("ts-verify", zipped("a.zip", edited), status=1).stdout
        == "a.zip: 1 failure(s)\n  hash mismatch: items.jsonl\n"
    )
    tarred("a.tgz", edited)
    for tool, *words in (["ts-estimate", "--out", "-"], ["ts-report"], ["ts-bundle", "--archive", "b.zip"]):
        assert ": hash mismatch: items.jsonl" in ts(tool, "a.tgz", *words, status=2).stderr
    assert "may be a bundle" in ts("ts-report", zipped("a.zip", GOOD), "--out", "a.zip", status=2).stderr
    assert "added by a file browser" in failures(zipped("a.zip", [*GOOD, ("run/.DS_Store", b"")]))[0]
    assert "no MANIFEST.json" in failures(zipped("a.zip", GOOD[1:]))[0]
    assert "neither a folder" in failures(write("a.zip", "<html>"))[0]


def test_a_zip_entry_must_be_all_that_both_of_its_headers_say():
    place = [name for name, _ in GOOD].index("run/items.jsonl")
    name, rows = GOOD[place]
    short = {"file_size": len(rows), "CRC": zlib.crc32(rows)}
    others, added = GOOD[:place] + GOOD[place + 1 :], (name, rows + b"hidden", short)
    whole = bytearray(zipped("a.zip", [added, *others]).read_bytes())
    for flags, cause in ((0, "not as it is listed"), (8, "longer than it says")):
        whole[6] = flags  # with 8, the first header leaves its sizes open
        Path("a.zip").write_bytes(whole)
        assert cause in failures("a.zip")[0]
        assert recompute("a.zip").problems


def test_a_damaged_archive_is_refused_or_gives_every_tool_the_very_same_files():
    """The damage goes where a reader decides things: into headers, whose checksums are then mended."""

    def put():
        return chance.choice([b"", b"\0", b"\x08", b"\xff" * 4, b"/", b"5", b"x", b"L", chance.randbytes(1)])

    def anywhere(whole, starts=None):
        at = chance.choice(starts) + chance.randrange(60) if starts else chance.randrange(len(whole))
        return whole[:at] + (new := put()) + whole[at + chance.choice([*[len(new)] * 4, 1, len(whole)]) :]

    def in_a_tar_header():
        start = chance.choice([found.start() - 257 for found in re.finditer(b"ustar", tar)])
        at = chance.choice([chance.randrange(20), chance.randrange(124, 136), 156, 262, 345, 512, 520])
        return gzip.compress(tar[:start] + patched(tar[start:], at, put()), 1)

    chance, outcomes = random.Random(7), Counter()
    zip_, tgz = zipped("a.zip", GOOD).read_bytes(), tarred("a.tgz", GOOD).read_bytes()
    tar = tar_bytes([(*entry, {"pax_headers": {"path": entry[0]}}) for entry in GOOD])
    zip_headers = [found.start() for found in re.finditer(b"PK[\1\3\5]", zip_)]
    damages = [
        lambda: anywhere(zip_),
        lambda: anywhere(zip_, zip_headers),
        lambda: anywhere(tgz),
        in_a_tar_header,
    ]
    for damage in damages * 75:
        Path("damaged").write_bytes(damage())
        name = Path("damaged").replace("a.zip" if damage in damages[:2] else "a.tgz")
        refused, problems = failures(name), recompute(str(name)).problems
        outcomes[damage, bool(refused)] += 1
        if refused:
            assert forgery.codes(forgery.audit(name)) == {"not_verified"}
            continue
        for files in [open_run(name), *([] if problems else [open_files(str(name))])]:
            assert [files.open(each.removeprefix("run/")).read() for each, _ in GOOD[1:]] == [
                content for _, content in GOOD[1:]
            ]
    assert all(outcomes[damage, True] > 10 for damage in damages)
    assert outcomes[damages[1], False] > 10 and outcomes[in_a_tar_header, False] > 10


def test_a_tar_gz_is_inflated_once_so_it_can_be_read_backwards():
    chance = random.Random(3)
    contents = {f"{number:03}": chance.randbytes(chance.randrange(9000)).hex() for number in range(200)}
    run = open_run(tarred("a.tgz", entries(sealed(contents=contents))))
    Path("a.tgz").write_bytes(b"")
    assert {name: run.read(name).decode() for name in reversed(run.names())} == contents


@pytest.mark.parametrize("tool", ["ts-audit", "ts-show", "ts-verify", "ts-recompute"])
@pytest.mark.parametrize("form", ["zip", "gztar"])
@pytest.mark.parametrize("bundle", ["format-1", "format-2"])
def test_reading_an_archive_writes_nothing(tool, form, bundle):
    archive = shutil.make_archive("a", form, kept.KEPT, bundle)
    ts("sh", "-c", f'export PYTHONDONTWRITEBYTECODE=1; ulimit -f 0; exec {tool} "$0"', archive)


def test_ts_bundle_writes_one_file_with_the_attestations_that_an_auditor_can_check():
    key, signers = ssh_key("lab")
    authority = Authority("tsa")
    kept.copy(kept.UNFINISHED)
    shutil.rmtree("run/runs")
    with serving(authority.reply) as url, kept.model() as (_, env):
        ts("ts-attest", "run", "--key", key, "--tsa", url)
        ts("ts-run", "run", "--uncontained", env=env)
        sha256 = ts_json("ts-bundle", "run", "--archive", "bare.zip")["sha256"]
        ts("ts-attest", "run", "--key", key, "--tsa", url)
    os.mkdir("desk")
    assert ts("ts-bundle", "run", "--archive", "desk/sent.zip").stdout.splitlines()[1:] == [
        f"sha256 {sha256}",
        "desk/sent.zip: the bundle, with run.manifest.sig and run.manifest.sig.tsr",
    ]
    shutil.copy(signers, "desk/signers")
    shutil.copy(authority.ca, "desk/ca.pem")
    trust = ["--expect", sha256, "--signers", "signers", "--tsa-ca", "ca.pem"]
    ts("tar", "czf", "desk/sent.tgz", "run", "run.manifest.sig", "run.manifest.sig.tsr")
    shutil.unpack_archive("desk/sent.zip", "desk")
    said = [
        as_auditor("ts_verify", "desk", name, *trust).stdout.splitlines()[1:]
        for name in ("run", "sent.zip", "sent.tgz")
    ]
    assert said[0] == said[1] == said[2]
    assert said[0][::2] == ["  bundle signed by lab@example.org", "  plan signed by lab@example.org"]
    assert (
        "bad signature" in ts("ts-verify", "desk/sent.zip", "--signers", ssh_key("other")[1], status=1).stdout
    )
    assert "holds attestations" in ts("ts-attest", "desk/sent.zip", "--key", key, status=2).stderr

    ts("ts-bundle", "desk/sent.tgz", "--archive", "again.zip")
    assert sha256_of("again.zip") == sha256_of("desk/sent.zip")
    assert "missing: bare.manifest.sig" in ts("ts-verify", "bare.zip", "--signers", signers, status=1).stdout
    ts("ts-attest", "bare.zip", "--key", key)
    ts("ts-verify", "bare.zip", "--signers", signers)


def test_a_refused_archive_leaves_the_run_unsealed():
    folder_of("run", {"a": "a"})
    write("old.zip", "mine")
    write("run.manifest.sig", "of an earlier run")
    causes = {
        "old.zip": "never replaced",
        "run/a.zip": "inside the bundle",
        "absent/a.zip": "not a folder",
        "a.7z": "ends in .zip",
        "a.zip": "attests another manifest",
    }
    for target, cause in causes.items():
        assert cause in ts("ts-bundle", "run", "--archive", target, status=2).stderr
    assert (os.listdir("run"), sorted(os.listdir())) == (["a"], ["old.zip", "run", "run.manifest.sig"])


def test_ts_bundle_never_writes_an_archive_that_is_past_the_limit(monkeypatch):
    monkeypatch.setattr(ts_verify, "EXPANSION_ALLOWANCE", 0)
    monkeypatch.setattr(ts_verify, "MAX_EXPANSION", 20)
    sealed(contents={"zeros": "0" * 1_000_000})
    assert "expands past" in failures(zipped("tight.zip", entries("run")))[0]
    write_archive(open_run("run"), Path("a.zip"))
    assert open_run("a.zip").seal.sha256 == read_json("run/MANIFEST.json")["sha256"]
