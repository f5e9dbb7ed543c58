"""Write a sealed bundle and its attestations as the one zip file to hand over."""

import hashlib
import os
import stat
import zipfile
from pathlib import Path
from typing import BinaryIO

from ts_core import files
from ts_core.problems import Problem, Refusal, refuse_any
from ts_format import layout, rundir
from ts_format.reader import Run
from ts_verify import ts_verify

LEVEL = 3
"""The last of zlib's fast levels."""


def refuse_unfit(folder: Path, target: Path) -> None:
    """Whatever can be known beforehand, since a seal cannot be taken back."""
    if os.path.lexists(target):
        raise Refusal(Problem("exists", "exists already, and an archive is never replaced", str(target)))
    if target.resolve().is_relative_to(folder.resolve()):
        raise Refusal(Problem("sealed", "would be inside the bundle; write it elsewhere", str(target)))
    if not os.access(target.parent / ".", os.W_OK) or not target.parent.is_dir():
        raise Refusal(Problem("io", "is not a folder that can be written to", str(target.parent)))
    rundir.refuse_inside_bundle(target)
    if folder.is_dir() and not rundir.is_sealed(folder):
        _attestations(ts_verify.Folder(str(folder)), manifest=b"")


def write(run: Run, target: Path) -> list[str]:
    """Gives the names of the attestations that went in. The same bundle always makes the same bytes."""
    assert run.bundle
    manifest = run.read(layout.MANIFEST)
    attestations = _attestations(run.bundle, manifest)
    inside = run.bundle.top[:-1] if isinstance(run.bundle, ts_verify.Archive) else ""
    top = os.path.basename(inside or run.bundle.stem)
    if not ts_verify.is_clean_path(top) or top.endswith(":"):
        top = "bundle"
    beside = {top + end: attestation.content for end, attestation in attestations.items()}
    names = [layout.MANIFEST, *run.names()]
    if len(names) + len(beside) > ts_verify.MAX_ENTRIES:
        message = f"has more files than an archive's limit of {ts_verify.MAX_ENTRIES:,}"
        raise Refusal(Problem("too_large", message, str(run.path)))
    size = sum(map(run.size, names)) + sum(map(len, beside.values()))
    with files.writing(target, replace=False) as file:
        _pack(run, file, {f"{top}/{name}": name for name in names}, beside, zipfile.ZIP_DEFLATED)
        if size > file.tell() * ts_verify.MAX_EXPANSION + ts_verify.EXPANSION_ALLOWANCE:
            # It shrank so far that a reader would refuse it.
            file.seek(0)
            file.truncate()
            _pack(run, file, {f"{top}/{name}": name for name in names}, beside, zipfile.ZIP_STORED)
    return list(beside)


def _pack(run: Run, file: BinaryIO, names: dict[str, str], beside: dict[str, bytes], method: int) -> None:
    def entry(name: str, size: int) -> zipfile.ZipInfo:
        info = zipfile.ZipInfo(name)
        info.file_size, info.compress_type, info.external_attr = size, method, (stat.S_IFREG | 0o644) << 16
        info._compresslevel = LEVEL  # type: ignore[attr-defined]  # public only from Python 3.13
        return info

    with zipfile.ZipFile(file, "w") as archive:
        for packed_name, name in names.items():
            with archive.open(entry(packed_name, run.size(name)), "w") as packed:
                packed.writelines(run.blocks(name))
        for name, content in beside.items():
            archive.writestr(entry(name, len(content)), content)


def _attestations(
    bundle: ts_verify.Folder | ts_verify.Archive, manifest: bytes
) -> dict[str, ts_verify.Attestation]:
    """Refuses those that an earlier bundle of this name left. Who made them is for the auditor to check."""
    try:
        found = bundle.attestations()
    except ts_verify.Failed as failed:
        raise Refusal(Problem("io", ts_verify.describe(ts_verify.Failure(*failed.args)))) from None
    signed = found[ts_verify.SIGNATURE].content if ts_verify.SIGNATURE in found else b""
    subjects = {
        ts_verify.SIGNATURE: ts_verify.manifest_line(manifest),
        ts_verify.SIGNATURE_STAMP: hashlib.sha256(signed).digest(),
        ts_verify.STAMP: hashlib.sha256(manifest).digest(),
    }
    refuse_any(
        Problem("stale", "attests another manifest; move it away", attestation.path or attestation.name)
        for end, attestation in found.items()
        if subjects[end] not in attestation.content
    )
    return found
