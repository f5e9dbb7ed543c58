"""Which packs of the two sides are compared with one another."""

from ts_core.problems import Problem, Refusal
from ts_rows.operands import Side
from ts_rows.packs import Pack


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
