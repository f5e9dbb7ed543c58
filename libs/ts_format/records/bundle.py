"""MANIFEST.json: the seal. Its shape is that of Touchstone 0.8.0, so that each verifies the other's."""

from typing import Annotated, Literal

from msgspec import Meta

from ts_format.records.base import Name, Record, Sha256


class SealedFile(Record, frozen=True, kw_only=True, gc=False):
    """`path` is relative to the bundle, with `/` between its parts."""

    path: Name
    size: Annotated[int, Meta(ge=0)]
    sha256: Sha256


class BundleManifest(Record, frozen=True, kw_only=True):
    """`files` is sorted by path components, and `sha256` is the hash of its canonical JSON."""

    bundle_format: Literal[1]
    touchstone_version: str
    sealed_utc: str
    run_ledger: Literal["complete", "absent"]
    sha256: Sha256
    files: Annotated[list[SealedFile], Meta(min_length=1)]
