"""From the two operands to the pairs of packs that they mean."""

import os
from typing import NamedTuple

from ts_core.problems import Problem, Refusal
from ts_format.records.estimates import Options
from ts_rows import samples
from ts_rows.packs import Pack
from ts_rows.samples import Sample


class Side(NamedTuple):
    """`packs` has the one that the operand named, or else all of the sample's."""

    sample: Sample
    packs: dict[str, Pack]


def load(operands: list[str], options: Options) -> list[Side]:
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


def pairs(a: Side, b: Side) -> list[tuple[Pack, Pack]]:
    """One pack on each side is a pair whatever they are called. Otherwise packs pair by id."""
    if len(a.packs) == len(b.packs) == 1:
        found = [*zip(a.packs.values(), b.packs.values(), strict=True)]
    else:
        found = [(pack, b.packs[pack.id]) for pack in a.packs.values() if pack.id in b.packs]
    if not found or found[0][0] is found[0][1]:
        trouble = "A and B are the same rows" if found else "A and B have no pack id in common"
        held = "; ".join(
            dict.fromkeys(f"{side.sample.name} has {', '.join(side.sample.packs)}" for side in (a, b))
        )
        raise Refusal(Problem("which_packs", f"{trouble}; name two packs as RUN:PACK_ID ({held})"))
    return found
