"""Are these the files that were sealed, and who vouches for them?"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ts_findings.evidence import AuditOptions, Evidence
from ts_findings.finding import Found, contradiction, note
from ts_format.reader import Run
from ts_format.records.findings import Finding
from ts_format.seekable_gzip import SeekableGzip
from ts_verify import ts_verify

ATTESTED = (".sig", ".tsr")
KEPT_BYTES = 96 << 20


class _KeptZip(ts_verify.Zip):
    """Keeps what it inflates, as far as there is room, since an audit reads most files again."""

    def __init__(self, path: str) -> None:
        self._kept: dict[int, list[bytes]] = {}
        self._free = KEPT_BYTES
        super().__init__(path)

    def content(self, size: int, place: int) -> Iterator[bytes]:
        if place not in self._kept and size <= self._free:
            self._kept[place] = list(super().content(size, place))
            self._free -= size
        return iter(self._kept[place]) if place in self._kept else super().content(size, place)


def verified(path: Path, options: AuditOptions) -> Evidence | list[Finding]:
    opener = partial(ts_verify.open_bundle, gunzip=SeekableGzip, unzip=_KeptZip)
    verdict = ts_verify.verify(str(path), options.expect, options.signers, options.tsa_ca, opener)
    if verdict.failures:
        said = "The files are not those that were sealed"
        if all(
            each.label == "unexpected bundle" or each.path.endswith(ATTESTED) for each in verdict.failures
        ):
            said = "The bundle is not vouched for as you required"
        return [
            contradiction("not_verified", f"{said}: {line}.")
            for line in ts_verify.summarise(verdict.failures)
        ]
    evidence = Evidence(Run(path, verdict.files, verdict.bundle), options)
    if options.expect:
        evidence.established.append("The bundle has the hash that you expected.")
    for found in verdict.attestations:
        if found["signer"]:
            evidence.established.append(f"The {found['subject']} was signed by {found['signer']}.")
        if found["timestamp"]:
            evidence.timestamps[found["subject"]] = found["timestamp"]
            evidence.established.append(f"The {found['subject']} existed by {found['timestamp']}.")
    return evidence


def unchecked_attestations(evidence: Evidence) -> Found:
    """Nobody should take a pass to cover a signature that was not looked at."""
    names, options = evidence.run.attestation_names(), evidence.options
    for end, given, code, what in (
        (".sig", options.signers, "signature_not_checked", "A signature"),
        (".tsr", options.tsa_ca, "timestamp_not_checked", "A timestamp"),
    ):
        if not given and (found := [os.path.basename(name) for name in names if name.endswith(end)]):
            yield note(code, f"{what} came with the bundle and was not checked.", ", ".join(found))
