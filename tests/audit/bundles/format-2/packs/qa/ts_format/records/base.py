"""What all records share."""

from typing import Annotated

from msgspec import Meta, Struct

Name = Annotated[str, Meta(min_length=1)]
Positive = Annotated[int, Meta(ge=1)]
Sha256 = Annotated[str, Meta(min_length=64, max_length=64)]
Stratum = dict[str, str]
Hashes = dict[str, Sha256]
"""Path relative to the run directory, to that file's SHA-256."""


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    """Unknown keys are errors, in every file."""
