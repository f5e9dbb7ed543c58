"""Was a target changed after the freeze? A default id is a hash of its row, and so remembers it."""

from collections import Counter

from ts_figures.wording import count
from ts_findings.finding import Found, contradiction
from ts_findings.qa.leaks import target_columns
from ts_findings.qa.pack import QaPack
from ts_format import layout
from ts_plan.row_ids import ID_CHARACTERS, content_hash
from ts_qa.item import Item
from ts_qa.values import as_text

FIRST_ITEMS, ITEMS_KEPT, TARGETS_TRIED = 100, 200, 100


class EditedTargets:
    """An id also covers the columns that were not pinned, so one that does not fit its row proves nothing.

    One that fits the row with another item's target in it does.
    """

    def __init__(self, pack: QaPack) -> None:
        self._pack = pack
        has_hashes = pack.is_pinned and not pack.settings.id_column
        self._columns = target_columns(pack.settings) if has_hashes else set()
        self._targets: Counter[tuple[str, str]] = Counter()
        self._fitting = 0
        self._unfitting: list[Item] = []
        self._edited: list[tuple[str, str]] = []

    def see(self, item: Item) -> None:
        if not self._columns or (not self._fitting and len(self._unfitting) >= FIRST_ITEMS):
            return
        own = [(name, as_text(item.get(name))) for name in self._columns if name in item.fields]
        self._targets.update(each for each in own if len(each[1]) < 200)
        if _fits(item, {}):
            self._fitting += 1
        elif len(self._unfitting) < ITEMS_KEPT:
            self._unfitting.append(item)

    def finish(self) -> None:
        tried = [each for each, _ in self._targets.most_common(TARGETS_TRIED)]
        for item in self._unfitting if self._fitting else ():
            self._edited += [(item.id, target) for name, target in tried if _fits(item, {name: target})][:1]

    def findings(self) -> Found:
        if self._edited:
            item_id, target = self._edited[0]
            said = f"In {self._pack.id}, the right answer of {count(len(self._edited), 'item')} was changed"
            said += f" after the freeze. The id of {item_id!r} shows that it was {target!r}."
            yield contradiction("targets_edited", said, f"{layout.INPUTS}/{self._pack.id}")


def _fits(item: Item, changes: dict[str, str]) -> bool:
    return item.id.startswith(content_hash(item.fields | changes)[:ID_CHARACTERS])
