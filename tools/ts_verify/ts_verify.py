#!/usr/bin/env python3
"""usage: ts-verify [--expect HASH] [--signers FILE] [--tsa-ca FILE] [--json] RUN

Check that RUN holds exactly the files that were sealed. Exit 0 if so, 1 if not, 2 for bad usage.

      --expect HASH   require this bundle hash, which you were given some other way
      --signers FILE  require a signature by a key in this OpenSSH allowed_signers file
      --tsa-ca FILE   require a timestamp from an authority under these PEM certificates
      --json          print the result as one JSON object

This file needs only Python 3.9, and can be copied anywhere and run alone. It uses no network and
writes nothing. --signers calls ssh-keygen, and --tsa-ca calls openssl.

example: ts-verify --signers allowed_signers run-004
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import signal
import stat
import sys
import time
from collections import namedtuple
from unicodedata import normalize

VERSION = "0.2.0"
MANIFEST = "MANIFEST.json"
LOCK = "plan.lock.json"
LOCK_ATTESTATION = "attestations/plan.lock.json"
BUNDLE_NAMESPACE, PLAN_NAMESPACE = "evidence-bundle", "evidence-plan"
MANIFEST_KEYS = {"bundle_format", "touchstone_version", "sealed_utc", "run_ledger", "sha256", "files"}
MAX_MANIFEST_BYTES = 256 << 20
MAX_ATTESTATION_BYTES = 1 << 20
BLOCK = 1 << 16
# Should a file turn into a symlink or a FIFO after the walk, it is neither followed nor waited for.
OPEN_FLAGS = os.O_RDONLY | sum(getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
HASH = re.compile("[0-9a-f]{64}")
UTC = "%Y-%m-%dT%H:%M:%SZ"
LITTER = (".DS_Store", "._", "Thumbs.db", "desktop.ini")
VALUED_OPTIONS = ("--expect", "--signers", "--tsa-ca")

Failure = namedtuple("Failure", "label path cause", defaults=[""])
Verdict = namedtuple("Verdict", "failures sha256 files attestations")


class Failed(Exception):
    """A failure after which its check cannot go on. Its arguments are those of a Failure."""


def verify(folder: str, expect: str = "", signers: str = "", tsa_ca: str = "") -> Verdict:
    """Every check. The hash is None if the manifest is unusable; no failures means verified."""
    try:
        manifest = read_plain(os.path.join(folder, MANIFEST), MANIFEST, MAX_MANIFEST_BYTES)
        sha256, recorded = parse_manifest(manifest)
    except Failed as failed:
        return Verdict([Failure(*failed.args)], None, 0, [])
    failures = check_files(folder, recorded)
    if expect and expect != sha256:
        failures.append(Failure("unexpected bundle", MANIFEST, f"its hash is {sha256}"))
    attestations = []
    if not failures and (signers or tsa_ca):
        try:
            attestations.append(bundle_attestation(folder, manifest, signers, tsa_ca))
            if LOCK in recorded:
                attestations.append(plan_attestation(folder, signers, tsa_ca))
        except Failed as failed:
            failures.append(Failure(*failed.args))
    return Verdict(failures, sha256, len(recorded), attestations)


# The manifest


def read_plain(path: str, shown: str, limit: int) -> bytes:
    try:
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode):
            raise Failed("symlink" if stat.S_ISLNK(status.st_mode) else "not a plain file", shown)
        if status.st_size > limit:
            raise Failed("malformed", shown, f"larger than {limit >> 20} MiB")
        with open(os.open(path, OPEN_FLAGS), "rb") as file:
            return file.read()
    except FileNotFoundError:
        raise Failed("missing", shown) from None
    except OSError as error:
        raise Failed("unreadable", shown, error.strerror) from None


def parse_manifest(content: bytes) -> tuple[str, dict[str, tuple[int, str]]]:
    """The bundle hash, and each recorded path's size and hash. No listed file is opened here."""
    try:
        manifest = json.loads(content.decode("utf-8-sig"), object_pairs_hook=without_repeats)
        need(isinstance(manifest, dict), "not a JSON object")
        version = manifest.get("bundle_format")
        need(type(version) is int and version == 1, f"unknown bundle_format {version!r:.40}")
        need(manifest.keys() == MANIFEST_KEYS, f"its keys must be {', '.join(sorted(MANIFEST_KEYS))}")
        for key in ("touchstone_version", "sealed_utc", "sha256"):
            need(isinstance(manifest[key], str), f"{key} is not text")
        need(manifest["run_ledger"] in ("complete", "absent"), "run_ledger is neither complete nor absent")
        recorded = parse_entries(manifest["files"])
    except (ValueError, RecursionError) as error:
        raise Failed("malformed", MANIFEST, str(error)) from None
    canonical = json.dumps(manifest["files"], sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    if hashlib.sha256(canonical.encode()).hexdigest() != manifest["sha256"]:
        raise Failed("hash mismatch", MANIFEST, "its sha256 is not the hash of its file list")
    return manifest["sha256"], recorded


def parse_entries(entries: object) -> dict[str, tuple[int, str]]:
    if not isinstance(entries, list) or not entries:
        raise ValueError("files is not a list of at least one file")
    recorded: dict[str, tuple[int, str]] = {}
    for place, entry in enumerate(entries, 1):
        need(type(entry) is dict and len(entry) == 3, f"entry {place} is not just path, size and sha256")
        path, size, sha256 = entry.get("path"), entry.get("size"), entry.get("sha256")
        if type(path) is not str or not is_clean_path(path) or path == MANIFEST:
            raise ValueError(f"{path!r:.200} is not a path that a bundle may list")
        need(type(size) is int and 0 <= size < 1 << 53, f"the size of {path} is not a whole number of bytes")
        if type(sha256) is not str or not HASH.fullmatch(sha256):
            raise ValueError(f"the sha256 of {path} is not 64 lower-case hex digits")
        need(path not in recorded, f"{path} is listed twice")
        recorded[path] = size, sha256
    return recorded


def is_clean_path(path: str) -> bool:
    """Relative, with one spelling, and written the same way by every JSON encoder."""
    wrapped = f"/{path}/"
    if "//" in wrapped or "/./" in wrapped or "/../" in wrapped or "\\" in path:
        return False
    return path.isprintable() or not re.search("[\x00-\x1f\x7f\ud800-\udfff]", path)


def without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    """Readers disagree on which of two equal keys counts, so a forger could show each a different file."""
    need(len(members := dict(pairs)) == len(pairs), "a JSON key is repeated")
    return members


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)


# The files


def check_files(folder: str, recorded: dict[str, tuple[int, str]]) -> list[Failure]:
    """Only what the walk finds is opened, so no entry of the manifest can lead outside the folder."""
    found, failures = walk(folder)
    actual, unreadable = hash_files({name: path for name, path in found.items() if name in recorded})
    failures += unreadable
    for name, (size, sha256) in actual.items():
        if sha256 != recorded[name][1]:
            failures.append(Failure("hash mismatch", name, why_changed(found[name], size, recorded[name])))
        elif size != recorded[name][0]:
            failures.append(Failure("size mismatch", name))
    added = found.keys() - recorded.keys() - {MANIFEST}
    missing = recorded.keys() - found.keys() - {failure.path for failure in failures}
    renamed = {folded(name): name for name in added}
    for name in sorted(missing):
        twin = renamed.pop(folded(name), None)
        failures.append(Failure("missing", name, why_renamed(name, twin) if twin else ""))
        added.discard(twin or "")
    for name in added:
        litter = name.rpartition("/")[2].startswith(LITTER)
        failures.append(Failure("not recorded", name, "added by a file browser; delete it" if litter else ""))
    return sorted(failures, key=lambda failure: failure.path.split("/"))


def walk(folder: str) -> tuple[dict[str, str], list[Failure]]:
    """Each plain file's name in the bundle and its path on disk, and a failure for everything else."""
    found, failures = {}, []
    pending = [("", folder)]
    while pending:
        prefix, directory = pending.pop()
        try:
            with os.scandir(directory) as entries:
                for entry in entries:
                    name = prefix + os.fsencode(entry.name).decode(errors="surrogateescape")
                    if entry.is_file(follow_symlinks=False):
                        found[name] = entry.path
                    elif entry.is_dir(follow_symlinks=False):
                        pending.append((name + "/", entry.path))
                    else:
                        label = "symlink" if entry.is_symlink() else "not a plain file"
                        failures.append(Failure(label, name))
        except OSError as error:
            failures.append(Failure("unreadable", prefix or "./", error.strerror))
    return found, failures


def hash_files(paths: dict[str, str]) -> tuple[dict[str, tuple[int, str]], list[Failure]]:
    """Each file's size and hash. Large ones go to every core; for small ones, threads only cost time."""
    hashed, failures = {}, []

    def finished(name: str, give_up_at: float = float("inf")) -> bool:
        digest, size = hashlib.sha256(), 0
        try:
            descriptor = os.open(paths[name], OPEN_FLAGS)
            try:
                while block := os.read(descriptor, BLOCK if size < BLOCK else 4 * BLOCK):
                    size += len(block)
                    if size >= give_up_at:
                        return False
                    digest.update(block)
            finally:
                os.close(descriptor)
            hashed[name] = size, digest.hexdigest()
        except OSError as error:
            failures.append(Failure("unreadable", name, error.strerror))
        return True

    if large := [name for name in paths if not finished(name, give_up_at=BLOCK)]:
        from threading import Thread

        queue, cores = iter(large), min(len(large), os.cpu_count() or 1)
        threads = [Thread(target=lambda: list(map(finished, queue)), daemon=True) for _ in range(cores)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        # A thread that died must not leave its file looking as if it had passed.
        lost = set(large) - hashed.keys() - {failure.path for failure in failures}
        failures += [Failure("unreadable", name) for name in lost]
    return hashed, failures


def why_changed(path: str, size: int, recorded: tuple[int, str]) -> str:
    """Whether undoing a conversion of line ends gives the recorded hash."""
    if size == recorded[0] or not recorded[0] / 2 <= size <= recorded[0] * 2:
        return ""
    line_end, digest, held = b"\n" if size > recorded[0] else b"\r\n", hashlib.sha256(), b""
    with open(os.open(path, OPEN_FLAGS), "rb") as file:
        while block := file.read(BLOCK):
            text = (held + block).replace(b"\r\n", b"\n")
            held = b"\r" if text.endswith(b"\r") else b""
            digest.update(text.removesuffix(held).replace(b"\n", line_end))
    digest.update(held)
    converted = digest.hexdigest() == recorded[1]
    return "its line ends were converted, as git does; copy it again as binary" if converted else ""


def folded(name: str) -> str:
    """What two names share if some file system takes them for the same."""
    return normalize("NFC", normalize("NFD", name).casefold())


def why_renamed(name: str, twin: str) -> str:
    change = "Unicode form" if normalize("NFC", name) == normalize("NFC", twin) else "letter case"
    return f"its name changed {change} in a copy, to {twin!a}"


# Who and when. The cryptography is that of ssh-keygen and openssl.


def beside(folder: str) -> str:
    """How the names of a bundle's signature and timestamp begin. A link may later name another run."""
    return os.path.realpath(folder) + ".manifest"


def manifest_line(manifest: bytes) -> bytes:
    """Ends a bundle's signature file, so that a timestamp on that file dates the manifest as well.

    The signature alone would not do: with a key made for the purpose, one signature fits two messages.
    """
    return f"{hashlib.sha256(manifest).hexdigest()}  {MANIFEST}\n".encode()


def bundle_attestation(folder: str, manifest: bytes, signers: str, tsa_ca: str) -> dict[str, str | None]:
    signature = beside(folder) + ".sig"
    who = when = None
    if tsa_ca and os.path.lexists(signature):
        signed = read_attestation(signature)
        when = check_timestamp(signature + ".tsr", signed, tsa_ca)
        if not signed.endswith(manifest_line(manifest)):
            raise Failed("bad timestamp", os.path.basename(signature), "it does not name this manifest")
    elif tsa_ca:
        when = check_timestamp(beside(folder) + ".tsr", manifest, tsa_ca)
    if signers:
        who = check_signature(signature, manifest, BUNDLE_NAMESPACE, signers, when)
    return {"subject": "bundle", "signer": who, "timestamp": when}


def plan_attestation(folder: str, signers: str, tsa_ca: str) -> dict[str, str | None]:
    """A plan need not have been attested, but an attestation that is there must hold."""
    lock = read_plain(os.path.join(folder, LOCK), LOCK, MAX_MANIFEST_BYTES)
    stem = os.path.join(folder, LOCK_ATTESTATION)
    who = when = None
    if tsa_ca and os.path.lexists(stem + ".tsr"):
        when = check_timestamp(stem + ".tsr", lock, tsa_ca)
    if signers and os.path.lexists(stem + ".sig"):
        who = check_signature(stem + ".sig", lock, PLAN_NAMESPACE, signers, when)
    return {"subject": "plan", "signer": who, "timestamp": when}


def read_attestation(path: str) -> bytes:
    return read_plain(path, os.path.basename(path), MAX_ATTESTATION_BYTES)


def check_signature(path: str, message: bytes, namespace: str, signers: str, when: str | None) -> str:
    """The signer's name in the auditor's file. The key must be valid now, or at a proven time `when`."""
    read_attestation(path)
    name, options = os.path.basename(path), ["-f", signers, "-s", path]
    if when:
        options.append(time.strftime("-Overify-time=%Y%m%d%H%M%S", time.localtime(seconds(when))))
    known, principals = call(["ssh-keygen", "-Y", "find-principals", *options])
    if not known:
        raise Failed("bad signature", name, f"not made by a valid key in {signers}")
    # Finding a principal only looks the key up. This is the step that reads the message.
    for principal in principals.splitlines():
        if call(["ssh-keygen", "-Y", "verify", "-I", principal, "-n", namespace, *options], message)[0]:
            return principal
    raise Failed("bad signature", name, f"not over this file, or its key may not sign for {namespace}")


def check_timestamp(path: str, message: bytes, tsa_ca: str) -> str:
    """The time that the authority vouches for."""
    name, when = os.path.basename(path), stated_time(path)
    # An authority's certificate must have been valid when it signed; it may have expired since.
    at = str(seconds(when))
    options = ["-digest", hashlib.sha256(message).hexdigest(), "-in", path, "-CAfile", tsa_ca, "-attime", at]
    if not call(["openssl", "ts", "-verify", *options])[0]:
        raise Failed("bad timestamp", name, f"not over this file, or not from an authority under {tsa_ca}")
    return when


def stated_time(path: str) -> str:
    """The time in a timestamp, not yet checked."""
    read_attestation(path)
    # Only the token is printed: the status text around it is unsigned, and could say anything.
    readable, text = call(["openssl", "ts", "-reply", "-in", path, "-token_out", "-text"])
    found = re.search(r"^Time stamp: (\w+ +\d+ [\d:]+)[.\d]* (\d+) GMT$", text, re.MULTILINE)
    try:
        when = time.strptime(" ".join(found.groups()) if readable and found else "", "%b %d %H:%M:%S %Y")
    except ValueError:
        raise Failed("bad timestamp", os.path.basename(path), "not a granted RFC 3161 reply") from None
    return time.strftime(UTC, when)


def seconds(when: str) -> int:
    import calendar

    return calendar.timegm(time.strptime(when, UTC))


def call(command: list[str], message: bytes = b"") -> tuple[bool, str]:
    import subprocess

    done = subprocess.run(command, input=message, capture_output=True)
    return done.returncode == 0, done.stdout.decode(errors="replace").replace("\r\n", "\n")


# The command


def parse_arguments(words: list[str]) -> tuple[str, dict[str, str]]:
    operands: list[str] = []
    options = {}
    while words:
        word = words.pop(0)
        name, equals, value = word.partition("=")
        if word == "--":
            operands, words = operands + words, []
        elif word in ("-h", "--help", "--version", "--json"):
            options[word] = ""
        elif name in VALUED_OPTIONS:
            need(name not in options, f"give {name} only once")
            options[name] = value if equals or not words else words.pop(0)
            need(options[name], f"{name} needs a value")
        else:
            need(word == "-" or not word.startswith("-"), f"unknown option {word}")
            operands.append(word)
    if options.keys() & {"-h", "--help", "--version"}:
        return "", options
    need(len(operands) == 1 and operands[0], "name one RUN")
    if "--expect" in options:
        options["--expect"] = options["--expect"].lower().removeprefix("sha256").strip(": ")
        need(HASH.fullmatch(options["--expect"]), "--expect takes the 64 hex digits of a bundle hash")
    inside = os.path.join(os.path.realpath(operands[0]), "")
    for name in options.keys() & {"--signers", "--tsa-ca"}:
        trusted = options[name]
        need(os.path.isfile(trusted) and os.access(trusted, os.R_OK), f"{name}: cannot read {trusted}")
        from_bundle = os.path.realpath(trusted).startswith(inside)
        need(not from_bundle, f"{name} must be your own file, not the bundle's")
    return operands[0].rstrip("/") or "/", options


def describe(failure: Failure) -> str:
    return f"{failure.label}: {failure.path}" + (f" ({failure.cause})" if failure.cause else "")


def as_problem(code: str, message: str, path: str | None = None) -> dict[str, object]:
    return {"code": code.replace(" ", "_"), "message": message, "path": path, "line": None, "column": None}


def report(folder: str, verdict: Verdict, options: dict[str, str]) -> None:
    if "--json" in options:
        problems = [as_problem(f.label, describe(f), f.path) for f in verdict.failures]
        result = {"verified": not problems, "sha256": verdict.sha256, "files": verdict.files}
        print(json.dumps({**result, "attestations": verdict.attestations, "problems": problems}, indent=2))
        return
    lines = [f"{folder}: {len(verdict.failures)} failure(s)" if verdict.failures else f"{folder}: verified"]
    lines += [f"  {describe(failure)}" for failure in verdict.failures]
    for found in [] if verdict.failures else verdict.attestations:
        subject, signer, when = found["subject"], found["signer"], found["timestamp"]
        if "--signers" in options:
            lines.append(f"  {subject} signed by {signer}" if signer else f"  {subject} not signed")
        if "--tsa-ca" in options:
            lines.append(f"  {subject} timestamped {when}" if when else f"  {subject} not timestamped")
    # A name from a bundle must not be able to drive the terminal, or to pass for a line of ours.
    for line in lines:
        print("".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line))


def answer(words: list[str]) -> int:
    try:
        folder, options = parse_arguments(list(words))
    except ValueError as error:
        return no_answer("usage", f"{error} (see ts-verify --help)", "--json" in words)
    if not folder:
        print(f"ts-verify {VERSION}" if "--version" in options else (__doc__ or "").strip())
        return 0
    try:
        verdict = verify(folder, *(options.get(name, "") for name in VALUED_OPTIONS))
    except OSError as error:
        return no_answer("io", f"{error.filename}: {error.strerror}", "--json" in words)
    report(folder, verdict, options)
    return 1 if verdict.failures else 0


def no_answer(code: str, message: str, as_json: bool) -> int:
    if as_json:
        print(json.dumps({"problems": [as_problem(code, message)]}, indent=2))
    else:
        print(f"ts-verify: {message}", file=sys.stderr)
    return 2


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        status = answer(sys.argv[1:])
        sys.stdout.flush()
    except (OSError, MemoryError) as error:
        if isinstance(error, BrokenPipeError) and hasattr(signal, "SIGPIPE"):
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            signal.raise_signal(signal.SIGPIPE)
        print(f"ts-verify: no answer: {str(error) or 'out of memory'}", file=sys.stderr)
        os._exit(2)  # a normal exit would try a failed flush again
    sys.exit(status)


if __name__ == "__main__":
    main()
