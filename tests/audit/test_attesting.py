import os
import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from support import kept
from support.attestation import Authority, serving, ssh_key
from support.bundles import as_auditor, reseal, sealed
from support.commands import BIN, program, ts, ts_json, write

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ"


@pytest.fixture
def lab():
    return ssh_key("lab")


@pytest.fixture
def authority():
    authority = Authority("tsa")
    with serving(authority.reply) as authority.url:
        yield authority


def failure(*options):
    return ts("ts-verify", "run", *options, status=1).stdout.splitlines()[1].strip()


def forge():
    write("run/items.jsonl", "better\n")
    reseal("run")


def test_an_auditor_learns_who_sealed_it_and_when(lab, authority):
    sealed("desk/run")
    done = ts_json("ts-attest", "desk/run/", "--key", lab[0], "--tsa", authority.url)
    assert (done["signature"], done["timestamp"]) == ("desk/run.manifest.sig", "desk/run.manifest.sig.tsr")
    stated = authority.openssl("ts -reply -in ../desk/run.manifest.sig.tsr -text").decode()
    assert f"{datetime.fromisoformat(done['time']):%b %e %H:%M:%S %Y} GMT" in stated
    assert ts("ts-verify", "desk/run").stdout == "desk/run: verified\n"
    shutil.copy(lab[1], "desk/signers")
    shutil.copy(authority.ca, "desk/ca.pem")
    assert as_auditor("ts_verify", "desk", "run", "--signers", "signers", "--tsa-ca", "ca.pem").stdout == (
        f"run: verified\n  bundle signed by lab@example.org\n  bundle timestamped {done['time']}\n"
    )


def test_ssh_keygen_and_openssl_check_the_files_by_themselves(lab, authority):
    ts("ts-attest", ".", "--key", lab[0], "--tsa", authority.url, cwd=sealed())
    check = ["-f", lab[1], "-I", "lab@example.org", "-n", "evidence-bundle", "-s", "run.manifest.sig"]
    ts("ssh-keygen", "-Y", "verify", *check, stdin=Path("run/MANIFEST.json").read_text())
    ts(
        "openssl",
        "ts",
        "-verify",
        "-data",
        "run.manifest.sig",
        "-in",
        "run.manifest.sig.tsr",
        "-CAfile",
        authority.ca,
    )


def test_a_bundle_named_through_a_link_is_attested_under_its_own_name(lab):
    os.symlink(sealed(), "latest")
    assert ts_json("ts-attest", "latest", "--key", lab[0])["signature"] == "run.manifest.sig"
    ts("ts-verify", "latest", "--signers", lab[1])


def test_asking_for_what_is_absent_fails(lab, authority):
    sealed()
    assert failure("--signers", lab[1]) == "missing: run.manifest.sig"
    assert failure("--tsa-ca", authority.ca) == "missing: run.manifest.tsr"
    ts("ts-attest", "run", "--key", lab[0])
    assert failure("--signers", lab[1], "--tsa-ca", authority.ca) == "missing: run.manifest.sig.tsr"
    assert not authority.requests
    ts("ts-attest", "run", "--tsa", authority.url)
    ts("ts-verify", "run", "--signers", lab[1], "--tsa-ca", authority.ca)


def test_a_timestamp_alone_dates_the_manifest(authority):
    said = ts("ts-attest", sealed(), "--tsa", authority.url).stdout
    assert re.fullmatch(f"run: bundle timestamped {TIME}, in run.manifest.tsr\n", said)
    ts("ts-verify", "run", "--tsa-ca", authority.ca)
    assert failure("--tsa-ca", Authority("other").ca).startswith("bad timestamp")
    forge()
    assert failure("--tsa-ca", authority.ca).startswith("bad timestamp")


def test_an_old_signatures_timestamp_does_not_date_a_new_manifest(lab, authority):
    ts("ts-attest", sealed(), "--key", lab[0], "--tsa", authority.url)
    forge()
    assert failure("--tsa-ca", authority.ca).startswith("bad timestamp")
    os.rename("run.manifest.sig.tsr", "old.tsr")
    assert "another manifest" in ts("ts-attest", "run", "--tsa", authority.url, status=2).stderr
    os.remove("run.manifest.sig")
    ts("ts-attest", "run", "--key", lab[0])
    os.rename("old.tsr", "run.manifest.sig.tsr")
    assert failure("--signers", lab[1], "--tsa-ca", authority.ca).startswith("bad timestamp")


@pytest.mark.parametrize("options", ['namespaces="git"', 'valid-before="20200101"'])
def test_a_key_counts_only_where_the_auditor_allows_it(options):
    key, signers = ssh_key("lab", options)
    ts("ts-attest", sealed(), "--key", key)
    assert failure("--signers", signers).startswith("bad signature")


def test_a_strangers_signature_fails(lab):
    ts("ts-attest", sealed(), "--key", ssh_key("stranger")[0])
    assert "not made by a valid key" in failure("--signers", lab[1])


def test_trust_never_comes_from_the_bundle(lab):
    sealed(contents={"signers": lab[1].read_text()})
    ts("ts-attest", "run", "--key", lab[0])
    os.symlink("run/signers", "link")
    for option, path in [("--signers", "run/signers"), ("--signers", "link"), ("--tsa-ca", "run/signers")]:
        assert "your own file" in ts("ts-verify", "run", option, path, status=2).stderr


@pytest.fixture
def expired():
    """Attested on 1 June 2020, with a key and a certificate that both ran out a month later."""
    kept.copy(kept.IMPORTED)
    shutil.copytree(kept.KEPT / "expired-0.1.0", ".", dirs_exist_ok=True)
    return ["--signers", "signers", "--tsa-ca", "ca.pem"]


def test_a_timestamp_outlives_the_certificate_and_the_key(expired):
    assert failure("--signers", "signers").startswith("bad signature")
    assert "timestamped 2020-06-01T12:00:00Z" in ts("ts-verify", "run", *expired, env={"TZ": "XYZ-9"}).stdout


def in_place_of(name, script):
    """An environment in which this script runs first, and then the real program."""
    write(f"bin/{name}", f'#!/bin/sh\n{script}\nexec {program(name)} "$@"\n').chmod(0o755)
    return {"PATH": f"{Path('bin').resolve()}:{BIN}:{os.environ['PATH']}"}


LIBRESSL = 'case "$*" in *-attime*|*-partial_chain*) echo "unknown option" >&2; exit 1;; esac'


def test_an_openssl_with_only_libressls_options_attests_and_checks(authority):
    env = in_place_of("openssl", LIBRESSL)
    ts("ts-attest", sealed(), "--tsa", authority.url, env=env)
    assert "timestamped" in ts("ts-verify", "run", "--tsa-ca", authority.ca, env=env).stdout
    ts("ts-verify", "run", "--tsa-ca", Authority("other").ca, env=env, status=1)
    forge()
    ts("ts-verify", "run", "--tsa-ca", authority.ca, env=env, status=1)


@pytest.mark.parametrize(
    ("name", "script", "cause"),
    [
        ("openssl", LIBRESSL, "certificate has expired"),
        ("openssl", "echo \"Invalid command 'ts'\" >&2; exit 1", "Invalid command"),
        ("openssl", "kill -9 $$", "no reason"),
        ("ssh-keygen", "echo 'unknown option -- Y' >&2; exit 1", "unknown option"),
        ("ssh-keygen", "echo 'No user exists for uid 7' >&2; exit 255", "No user exists"),
    ],
)
def test_a_helper_that_cannot_check_is_no_answer(expired, name, script, cause):
    assert cause in ts("ts-verify", "run", *expired, env=in_place_of(name, script), status=2).stderr


def test_an_attestation_that_was_not_checked_is_pointed_out(expired):
    ts("ts-bundle", "run", "--archive", "a.zip")
    for name in ("run", "a.zip"):
        done = ts("ts-verify", name)
        assert done.stdout == f"{name}: verified\n"
        assert done.stderr.splitlines() == [
            "ts-verify: not checked: run.manifest.sig; give --signers FILE",
            "ts-verify: not checked: run.manifest.sig.tsr; give --tsa-ca FILE",
        ]
        assert not ts("ts-verify", name, *expired).stderr


def test_the_unsigned_status_text_of_a_reply_cannot_set_the_time(authority):
    honest = ts_json("ts-attest", sealed(), "--tsa", authority.url)["time"]
    token = authority.openssl("ts -reply -in ../run.manifest.tsr -token_out")
    text = (
        f"\nTime stamp: {datetime.fromisoformat(honest) + timedelta(days=1):%b %d %H:%M:%S %Y} GMT\n".encode()
    )
    status = b"\x02\x01\x00" + bytes([0x30, len(text) + 2, 0x0C, len(text)]) + text
    body = bytes([0x30, len(status)]) + status + token
    Path("run.manifest.tsr").write_bytes(b"\x30\x82" + len(body).to_bytes(2) + body)
    assert ts_json("ts-verify", "run", "--tsa-ca", authority.ca)["attestations"][0]["timestamp"] == honest


@pytest.mark.parametrize("make", [os.mkfifo, lambda path: write(path, "junk")])
def test_a_malformed_attestation_is_a_no(lab, authority, make):
    sealed()
    make("run.manifest.tsr")
    assert "run.manifest.tsr" in failure("--tsa-ca", authority.ca)
    make("run.manifest.sig")
    assert "run.manifest.sig" in failure("--signers", lab[1])


def test_without_ssh_keygen_there_is_no_answer(lab):
    bare = ["env", f"PATH={BIN}"]
    assert "not installed" in ts(*bare, "ts-attest", sealed(), "--key", lab[0], status=2).stderr
    ts("ts-attest", "run", "--key", lab[0])
    assert "ssh-keygen" in ts(*bare, "ts-verify", "run", "--signers", lab[1], status=2).stderr


def test_an_attestation_is_never_replaced(lab):
    ts("ts-attest", sealed(), "--key", lab[0])
    before = Path("run.manifest.sig").read_bytes()
    assert "never replaced" in ts("ts-attest", "run", "--key", ssh_key("other")[0], status=2).stderr
    assert Path("run.manifest.sig").read_bytes() == before


def test_only_a_frozen_plan_or_an_intact_bundle_is_attested(lab):
    write("plain/file", "")
    assert "neither a frozen plan" in ts("ts-attest", "plain", "--key", lab[0], status=2).stderr
    assert "cannot sign" in ts("ts-attest", sealed(), "--key", "absent", status=2).stderr
    assert "--key KEY, --tsa URL or both" in ts("ts-attest", "run", status=2).stderr
    assert "inside the folder" in ts("ts-attest", "run", "--key", "run/key", status=2).stderr
    write("run/items.jsonl", "")
    assert "hash mismatch: items.jsonl" in ts("ts-attest", "run", "--key", lab[0], status=2).stderr
    assert not list(Path().glob("run.*"))


def test_a_bad_answer_from_the_authority_leaves_nothing_behind(lab, authority):
    sealed()
    replayed = authority.reply(authority.openssl("ts -query -data serial -sha256 -cert"))
    answers = [
        (Authority("picky", digests="sha512").reply, "did not grant"),
        (lambda _: (200, {}, b"<html>"), "did not grant"),
        (lambda _: replayed, "does not hold"),
        (lambda _: (503, {}, b""), "HTTP 503"),
        (lambda _: (307, {"Location": authority.url}, b""), "HTTP 307"),
    ]
    for answer, cause in answers:
        with serving(answer) as url:
            assert cause in ts("ts-attest", "run", "--key", lab[0], "--tsa", url, status=2).stderr
    assert len(authority.requests) == 1
    assert not list(Path().glob("run.*"))
