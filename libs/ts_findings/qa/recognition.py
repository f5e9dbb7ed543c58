"""Which packs are qa, whatever they call themselves, and whether one is the auditor's very own."""

from functools import cache

from ts_core import data, files
from ts_findings.attempts import output_of
from ts_format import layout
from ts_format.reader import Run
from ts_format.records.lock import LockedPack
from ts_format.records.manifest import Manifest
from ts_format.records.run import Attempt

PARAMETERS = {"prompt", "scorer", "target_column", "id_column", "rescore"}
"""Every release of qa has declared these."""


def is_qa(run: Run, pack: LockedPack, attempts: list[Attempt]) -> bool:
    """Any one sign is enough, so that editing the manifest does not take a pack out of the audit."""
    if not pack.emits_items:
        return False
    declared = {parameter.name for parameter in pack.manifest.input_schema}
    if pack.manifest.is_qa or pack.data or layout.PINNED_DATA in pack.inputs or declared >= PARAMETERS:
        return True
    if "system_under_test" not in pack.systems or "prompt" not in pack.params:
        return False
    first_traces = (name for each in attempts for name in run.names(f"{output_of(each)}/traces")[:3])
    return any(b'"question_sha256"' in block for name in first_traces for block in run.blocks(name))


def is_own(run: Run, pack: LockedPack) -> bool:
    """Whether the pack's code is byte for byte the auditor's. That of an image is not in the bundle."""
    folder = f"{layout.PACKS}/{pack.pack}"
    if not (pack.folder and pack.data):
        return False
    code = {name[len(folder) + 1 :]: run.sha256(name) for name in run.names(folder) if name.endswith(".py")}
    return code == _own_code()


@cache
def _own_code() -> dict[str, str]:
    from ts_plan import staging

    libraries_only = Manifest(name="qa", version="any", libraries=["ts_qa", "ts_manifest"])
    staged = staging.pack_files(data.folder("packs") / "qa", libraries_only)
    return {name: files.sha256_file(path) for name, path in staged.items() if name.endswith(".py")}
