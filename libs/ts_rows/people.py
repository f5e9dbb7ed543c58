"""The items that a plan draws for people to label, and their labels. See docs/reference/labels.md."""

import hashlib
import heapq
from collections.abc import Iterator

from ts_core.problems import Problem, Refusal
from ts_format import layout
from ts_format.reader import Run
from ts_rows.packs import Drawn, Pack, People


def draw(run: Run, seed: int, packs: dict[str, Pack]) -> dict[str, People]:
    """By pack."""
    people = {pack.id: dict(_unlabelled(seed, pack)) for pack in packs.values()}
    for label in (label for sheet in (run.labels.sheets if run.labels else ()) for label in sheet.labels):
        drawn = people.get(label.pack_id, {}).get(label.human, {})
        if label.item_id not in drawn or drawn[label.item_id].value is not None:
            fault = "is labelled twice" if label.item_id in drawn else "was not drawn to be labelled"
            message = f"the item {label.item_id!r} of {label.pack_id} {fault} for {label.human!r}"
            raise Refusal(Problem("bad_label", message, run.place(layout.LABELS)))
        drawn[label.item_id] = drawn[label.item_id]._replace(value=label.value)
    return people


def _unlabelled(seed: int, pack: Pack) -> Iterator[tuple[str, dict[str, Drawn]]]:
    counts: dict[str, int] = {}
    for pair in pack.analysis.judged:
        if pair.labels and pair.applies_to(pack.id, pack.outcomes, pack.replicates):
            counts[pair.human] = max(pair.labels, counts.get(pair.human, 0))
    if not counts:
        return
    digests = (
        (hashlib.sha256(f"{seed}:labels:{pack.id}:{item_id}".encode()).digest(), item_id, item)
        for item, item_id in enumerate(pack.columns.ids)
    )
    first = heapq.nsmallest(max(counts.values()), digests)
    for human, count in counts.items():
        yield human, {item_id: Drawn(item, None) for _, item_id, item in first[:count]}
