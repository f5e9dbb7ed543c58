"""People's labels, for a corrected rate: which items the plan draws, and what labels.json gives for them."""

from __future__ import annotations

from ..bundle import ITEMS, LABELS, LOCK, Bundle, in_seeded_order
from ..findings import ABSENT, reading
from ..pack import Pack
from ..records import Labels, Lock, load
from ..rows import Column
from ..upgrades import read_document


class People:
    def __init__(self, lock: Lock) -> None:
        self.lock = lock
        self.given: dict[tuple[str, str, str], bool] = {}

    def drawn(self, pack: Pack, human: str) -> set[str]:
        counts = [
            e.labels or 0 for e in self.lock.analysis.judged if e.human == human and pack.is_judged_by(e)
        ]
        return set(
            in_seeded_order(f"{self.lock.root_seed}:labels:{pack.id}", pack.ids)[: max(counts, default=0)]
        )

    def column(self, pack: Pack, human: str) -> Column:
        drawn = self.drawn(pack, human)
        return [self.given.get((pack.id, human, item)) if item in drawn else ABSENT for item in pack.ids]


def read_labels(bundle: Bundle, lock: Lock, packs: list[Pack]) -> People:
    findings, people = bundle.findings, People(lock)
    findings.uses("labels", people)
    if LABELS not in bundle.names:
        return people
    with reading(LABELS):
        stated = load(Labels, read_document(bundle, LABELS))
    findings.compare(LABELS, "inputs", stated.inputs, bundle.hashes([LOCK, ITEMS]), "the files")
    humans = {entry.human for entry in lock.analysis.judged if entry.labels}
    waiting = {
        (pack.id, human, item) for pack in packs for human in humans for item in people.drawn(pack, human)
    }
    for label in (label for sheet in stated.sheets for label in sheet.labels):
        if (key := (label.pack_id, label.human, label.item_id)) in waiting and key not in people.given:
            people.given[key] = label.value
        else:
            findings.contradict(
                LABELS, f"{label.pack_id}, item {label.item_id}: was not drawn, or is labelled twice"
            )
    findings.not_checked.append(f"who gave the labels in {LABELS}, and what they had seen")
    return people
