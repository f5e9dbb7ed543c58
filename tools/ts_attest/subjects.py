"""What may be attested, when, and under which names."""

import os
from pathlib import Path
from typing import NamedTuple

from ts_attest import authority
from ts_core import files
from ts_core.problems import Problem, Refusal, refuse_any
from ts_format import layout, signing
from ts_format.reader import Run, open_run
from ts_verify import ts_verify


class Attested(NamedTuple):
    """`signature` and `timestamp` are the files that were written."""

    subject: str
    signature: str | None
    timestamp: str | None
    time: str | None


def attest(folder: str, key: str | None, url: str | None) -> Attested:
    run = Path(folder)
    if key and Path(key).resolve().is_relative_to(run.resolve()):
        raise Refusal(Problem("key_inside", "is inside the folder that will be handed over; move it", key))
    opened = open_run(run)
    return _attest_bundle(opened, key, url) if opened.sealed else _attest_plan(opened, key, url)


def _attest_bundle(run: Run, key: str | None, url: str | None) -> Attested:
    assert run.bundle
    if isinstance(run.bundle, ts_verify.Archive) and run.bundle.entries.keys() & run.bundle.own.values():
        message = "holds attestations already; attest the folder, and write the archive again"
        raise Refusal(Problem("attested", message, str(run.path)))
    manifest = run.read(layout.MANIFEST)
    shown = os.path.abspath if run.path.is_absolute() else os.path.relpath
    paths = {end: Path(shown(run.bundle.stem + end)) for end in ts_verify.BUNDLE_ATTESTATIONS}
    signature = paths[ts_verify.SIGNATURE]
    timestamp = paths[ts_verify.SIGNATURE_STAMP if key or signature.exists() else ts_verify.STAMP]
    _refuse_to_replace(signature if key else None, timestamp)

    signed = None
    if key:
        signed = signing.sign(manifest, key, ts_verify.BUNDLE_NAMESPACE) + ts_verify.manifest_line(manifest)
    elif signature.exists() and not signature.read_bytes().endswith(ts_verify.manifest_line(manifest)):
        raise Refusal(Problem("stale", "is the signature of another manifest; move it away", str(signature)))
    stamp = None
    if url:
        stamp = authority.stamp(signed or (signature.read_bytes() if signature.exists() else manifest), url)
    return _keep("bundle", (signature, signed), (timestamp, stamp))


def _attest_plan(opened: Run, key: str | None, url: str | None) -> Attested:
    run = opened.path
    if not opened.lock:
        raise Refusal(Problem("nothing_to_attest", "is neither a frozen plan nor a sealed bundle", str(run)))
    _refuse_begun(run)
    opened.check_pins(opened.lock)
    lock = opened.read(layout.LOCK)
    signature, timestamp = (run / f"{ts_verify.LOCK_ATTESTATION}.{end}" for end in ("sig", "tsr"))
    _refuse_to_replace(signature if key else None, timestamp if url else None)

    signed = signing.sign(lock, key, ts_verify.PLAN_NAMESPACE) if key else None
    stamp = authority.stamp(lock, url) if url else None
    # A passphrase or a slow authority leaves time for a run to start.
    _refuse_begun(run)
    signature.parent.mkdir(exist_ok=True)
    return _keep("plan", (signature, signed), (timestamp, stamp))


def _refuse_begun(run: Path) -> None:
    if (run / layout.ITEMS).exists() or any(run.glob(f"{layout.RUNS}/*/*")):
        message = "the run has begun, so it is too late to attest the plan; seal it and attest the bundle"
        raise Refusal(Problem("run_begun", message, str(run)))


def _refuse_to_replace(*paths: Path | None) -> None:
    refuse_any(
        Problem("attested", "exists already, and an attestation is never replaced", str(path))
        for path in paths
        if path and os.path.lexists(path)
    )


def _keep(
    subject: str, signature: tuple[Path, bytes | None], timestamp: tuple[Path, authority.Stamp | None]
) -> Attested:
    """Nothing is written until everything is in hand, so a command that failed can simply be run again."""
    (signature_path, signed), (timestamp_path, stamp) = signature, timestamp
    if signed:
        files.write(signature_path, signed, replace=False)
    if stamp:
        files.write(timestamp_path, stamp.reply, replace=False)
    return Attested(
        subject,
        str(signature_path) if signed else None,
        str(timestamp_path) if stamp else None,
        stamp.time if stamp else None,
    )
