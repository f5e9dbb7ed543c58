"""What a reader must know before trusting a comparison."""

from collections.abc import Iterator

from ts_figures.differences import Pair
from ts_figures.wording import count
from ts_format.records.comparison import Compared, Note, NoteCode, PackPair
from ts_rows.operands import Side

WORDS: dict[NoteCode, str] = {
    "different_data": "A and B pinned different data, so an item with the same id may not be the same item.",
    "different_builds": "A and B pinned different builds of the pack, which may ask or mark differently.",
    "summary_only": "A summary-only pack has no rows to compare.",
    "not_due": "{side} did not ask {count:,} of its items, which count on neither side.",
    "looks": "The intervals are widened to allow for stopping early.",
    "one_side_only": "Only {side} has {names}.",
    "unpaired_items": "The differences speak of shared items only, and leave out {unpaired_items}.",
    "all_unpaired": "A and B share no item, so the unpaired method is used.",
    "some_unpaired": "In cells where A and B share no item, the unpaired method is used.",
    "shared_clusters": (
        "Where different items share a cluster, one side's whole interval is taken from the other's."
    ),
    "missing_without_range": "No range bounds the missing values of {names}: that rules out a verdict.",
    "no_limits": "The differences in {names} are too few or too alike for limits; give a --range.",
    "depends_on_load": (
        "No verdict on {names}: the load at the time moves it, and the interval leaves that out."
    ),
    "packs_not_compared": "Not compared, for want of a pack with the same id: {names} in {side}.",
    "widened_for_these": "The intervals are widened so that these {count:,} hold together.",
    "widened_for_any": "The intervals are widened so that any {count:,} hold together.",
    "not_widened": (
        "To search all {count:,} differences for a winner, or read them as one claim, add --together."
    ),
}


def in_words(notes: list[Note]) -> list[str]:
    return [
        WORDS[note.code].format(
            side=note.side,
            names=", ".join(note.names),
            count=note.count,
            unpaired_items=count(note.count or 0, "unpaired item"),
        )
        for note in notes
    ]


def on_a_pair(pair: Pair, compared: list[Compared]) -> Iterator[Note]:
    if pair.same_data is False:
        yield Note(code="different_data")
    if (a := pair.a.locked) and (b := pair.b.locked):
        if len({(each.folder, each.image and each.image.id) for each in (a, b)}) > 1:
            yield Note(code="different_builds")
        if not (a.emits_items and b.emits_items):
            yield Note(code="summary_only")
    if pair.looks_m > 1:
        yield Note(code="looks")
    for index, figures in enumerate(pair.sides):
        if not_due := pair.packs[index].not_due:
            yield Note(code="not_due", side="B" if index else "A", count=len(not_due))
        if alone := figures.keys() - pair.shared:
            yield Note(code="one_side_only", side="B" if index else "A", names=sorted(alone))
    yield from _on_methods(compared)
    if unbounded := {each.metric for each in compared if each.missing and each.filled_low is None}:
        yield Note(code="missing_without_range", names=sorted(unbounded))
    observed = [each for each in compared if not each.stratum and each.point is not None]
    if alike := {each.metric for each in observed if each.low is None}:
        yield Note(code="no_limits", names=sorted(alike))
    if loaded := {each.metric for each in compared if each.depends_on_load}:
        yield Note(code="depends_on_load", names=sorted(loaded))


def _on_methods(compared: list[Compared]) -> Iterator[Note]:
    overall = [each for each in compared if not each.stratum]
    left_out = max((each.only_a + each.only_b for each in overall if each.method == "paired"), default=0)
    if left_out:
        yield Note(code="unpaired_items", count=left_out)
    methods = {each.method for each in compared}
    if "unpaired" in methods:
        yield Note(code="all_unpaired" if len(methods) == 1 else "some_unpaired")
    if "shared_clusters" in methods:
        yield Note(code="shared_clusters")


def on_the_whole(a: Side, b: Side, pairs: list[PackPair], m: int) -> Iterator[Note]:
    if alone := a.packs.keys() - {pair.a for pair in pairs}:
        yield Note(code="packs_not_compared", side="A", names=sorted(alone))
    if alone := b.packs.keys() - {pair.b for pair in pairs}:
        yield Note(code="packs_not_compared", side="B", names=sorted(alone))
    shown = sum(len(pair.differences) for pair in pairs)
    if m > 1:
        yield Note(code="widened_for_these" if m == shown else "widened_for_any", count=m)
    if shown > m:
        yield Note(code="not_widened", count=shown)
