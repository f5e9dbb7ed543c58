"""From operands such as RUN and RUN:PACK_ID to the packs that they mean."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from ts_format.records.estimates import Options
from ts_rows import samples
from ts_rows.packs import Pack
from ts_rows.samples import Sample


class Side(NamedTuple):
    """`packs` has the one that the operand named, or else all of the sample's."""

    sample: Sample
    packs: dict[str, Pack]


def load(operands: Sequence[str], options: Options) -> list[Side]:
    read: dict[str, Sample] = {}
    sides = []
    for source, pack_id in map(_split, operands):
        if source not in read:
            read[source] = samples.load(source, options)
        sample = read[source]
        sides.append(Side(sample, sample.packs if pack_id is None else {pack_id: sample.pack(pack_id)}))
    return sides


def _split(operand: str) -> tuple[str, str | None]:
    """Paths and imported packs' ids may both have colons, so take the longest path that exists."""
    source = operand
    while source != samples.STDIN and not os.path.exists(source):
        if ":" not in source:
            return operand, None
        source = source.rpartition(":")[0]
    return source, None if source == operand else operand[len(source) + 1 :]
