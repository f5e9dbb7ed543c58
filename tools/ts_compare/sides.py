"""Which packs of the two sides are compared with one another."""

from collections.abc import Collection

from ts_core.problems import Problem, Refusal
from ts_rows.operands import Side
from ts_rows.packs import Pack
from ts_rows.pooling import pools_of


def pairs(a: Side, b: Side) -> list[tuple[Pack, Pack]]:
    """One pack on each side is a pair whatever they are called. Otherwise packs pair by id. So do pools."""
    found = _matched(a.packs.values(), b.packs.values())
    if not found or found[0][0] is not found[0][1]:
        found += _matched(pools_of(a.packs.values()), pools_of(b.packs.values()))
    if not found or found[0][0] is found[0][1]:
        trouble = "A and B are the same rows" if found else "A and B have no pack id in common"
        held = "; ".join(
            dict.fromkeys(f"{side.sample.name} has {', '.join(side.sample.packs)}" for side in (a, b))
        )
        raise Refusal(Problem("which_packs", f"{trouble}; name two packs as RUN:PACK_ID ({held})"))
    return found


def _matched(before: Collection[Pack], after: Collection[Pack]) -> list[tuple[Pack, Pack]]:
    if len(before) == len(after) == 1:
        return [*zip(before, after, strict=True)]
    by_id = {pack.id: pack for pack in after}
    return [(pack, by_id[pack.id]) for pack in before if pack.id in by_id]
