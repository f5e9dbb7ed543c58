"""Make a folder's manifest, refusing whatever a verifier or another machine could not take."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from ts_core import __version__, files
from ts_core.problems import Problem, Refusal, refuse_any
from ts_format import layout, trees
from ts_format.records.bundle import BundleManifest, SealedFile
from ts_format.times import utc_now
from ts_verify import ts_verify

STAGE_FILES = {layout.LOCK, layout.PLAN_HASH, layout.SOURCES, layout.ESTIMATES, layout.SCORECARD}


def seal(folder: str) -> BundleManifest:
    target = Path(folder, layout.MANIFEST)
    if os.path.lexists(target):
        raise Refusal(Problem("sealed", f"is already sealed: it has a {layout.MANIFEST}", folder))
    _refuse_inside_bundle(target)
    found, failures = ts_verify.walk(folder)
    refuse_any([*_unusable(folder, failures), *_bad_names(folder, found), *_clashes(folder, found)])
    if not found:
        raise Refusal(Problem("empty", "has no files to seal", folder))
    hashed, failures = ts_verify.hash_files(found)
    refuse_any(_unusable(folder, failures))

    names = sorted(hashed, key=ts_verify.path_order)
    entries = [SealedFile(path=name, size=hashed[name][0], sha256=hashed[name][1]) for name in names]
    manifest = BundleManifest(
        bundle_format=1,
        touchstone_version=__version__,
        sealed_utc=utc_now(),
        run_ledger=_check_stages(Path(folder), hashed),
        sha256=files.sha256(files.canonical_json(entries)),
        files=entries,
    )
    content = files.pretty_json(manifest)
    if len(content) > ts_verify.MAX_MANIFEST_BYTES:
        message = f"has too many files: its manifest would pass {ts_verify.MAX_MANIFEST_BYTES >> 20} MiB"
        raise Refusal(Problem("too_large", message, folder))
    files.write(target, content, replace=False)
    return manifest


def _refuse_inside_bundle(target: Path) -> None:
    """Importing the lock's records would be a good part of the time for a small folder."""
    if any((folder / layout.MANIFEST).is_file() for folder in target.resolve().parents):
        from ts_format import rundir

        rundir.refuse_inside_bundle(target)


def _check_stages(run: Path, hashed: ts_verify.Hashed) -> Literal["complete", "absent"]:
    if STAGE_FILES.isdisjoint(hashed):
        return "absent"
    from ts_bundle import stages
    from ts_format.reader import Run

    return stages.check(Run(run, hashed))


def _unusable(folder: str, failures: Iterable[ts_verify.Failure]) -> Iterator[Problem]:
    for label, name, cause in sorted(failures):
        path = os.path.normpath(os.path.join(folder, name))
        if label == "unreadable":
            yield Problem("io", cause, path)
        else:
            kind = "a symlink" if label == "symlink" else label
            yield Problem("not_plain", f"is {kind}; only plain files can be sealed", path)


def _bad_names(folder: str, names: Iterable[str]) -> Iterator[Problem]:
    for name in names:
        if not ts_verify.is_clean_path(name):
            yield Problem("bad_name", f"{trees.unsealable(name)}; rename it", os.path.join(folder, name))
        elif files.is_unfinished(name.rpartition("/")[2]):
            message = "is half-written: wait for the tool that is writing it, or delete it if that was killed"
            yield Problem("unfinished", message, os.path.join(folder, name))


def _clashes(folder: str, names: Iterable[str]) -> Iterator[Problem]:
    for name, other in trees.twins([layout.MANIFEST, *names]):
        if name == layout.MANIFEST:
            name, other = other, name
        message = f"differs from {other!a} only by letter case or Unicode form; rename one"
        yield Problem("name_clash", message, os.path.join(folder, name))
