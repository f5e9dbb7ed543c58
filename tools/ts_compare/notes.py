"""What a reader must know before trusting a comparison."""

from collections.abc import Iterable, Iterator

from ts_compare.sides import Side
from ts_format.records.comparison import Compared, PackPair
from ts_rows import differences
from ts_rows.packs import Pack
from ts_stats.wording import count


def on_a_pair(a: Pack, b: Pack, compared: list[Compared]) -> Iterator[str]:
    if differences.same_data(a, b) is False:
        yield "A and B pinned different data, so an item with the same id may not be the same item."
    if a.locked and b.locked:
        code = {(each.folder, each.image and each.image.id) for each in (a.locked, b.locked)}
        if len(code) > 1:
            yield "A and B pinned different builds of the pack, which may ask or mark differently."
        if not (a.locked.emits_items and b.locked.emits_items):
            yield "A summary-only pack has no rows to compare."
    shared = differences.shared_metrics(a, b)
    for side, pack in (("A", a), ("B", b)):
        if alone := pack.recipes.keys() - shared:
            yield f"Only {side} has {_listed(alone)}."
    yield from _on_methods(compared)
    if unbounded := {each.metric for each in compared if each.missing and each.filled_low is None}:
        yield f"No range bounds the missing values of {_listed(unbounded)}: that rules out a verdict."
    observed = [each for each in compared if not each.stratum and each.point is not None]
    if alike := {each.metric for each in observed if each.low is None}:
        yield f"The differences in {_listed(alike)} are too few or too alike for limits; give a --range."


def _on_methods(compared: list[Compared]) -> Iterator[str]:
    overall = [each for each in compared if not each.stratum]
    left_out = max((each.only_a + each.only_b for each in overall if each.method == "paired"), default=0)
    if left_out:
        yield f"The differences speak of shared items only, and leave out {count(left_out, 'unpaired item')}."
    methods = {each.method for each in compared}
    if methods == {"unpaired"}:
        yield "A and B share no item, so the unpaired method is used."
    elif "unpaired" in methods:
        yield "In cells where A and B share no item, the unpaired method is used."
    if "shared_clusters" in methods:
        yield "Where different items share a cluster, one side's whole interval is taken from the other's."


def on_the_whole(a: Side, b: Side, pairs: list[PackPair], m: int) -> Iterator[str]:
    for name, alone in (
        ("A", a.packs.keys() - {pair.a for pair in pairs}),
        ("B", b.packs.keys() - {pair.b for pair in pairs}),
    ):
        if alone:
            yield f"Not compared, for want of a pack with the same id: {_listed(alone)} in {name}."
    shown = sum(len(pair.differences) for pair in pairs)
    if m > 1:
        yield f"The intervals are widened so that {'these' if m == shown else 'any'} {m:,} hold together."
    if shown > m:
        yield f"To search all {shown:,} differences for a winner, or read them as one claim, add --together."


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names))
