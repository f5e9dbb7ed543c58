"""Are the rows those of the pinned items, and are those items as many as they look?"""

from collections import Counter
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from ts_figures.wording import count
from ts_findings.attempts import listed_by
from ts_findings.finding import Found, Suspicion, contradiction, harmless
from ts_findings.qa.pack import QaPack
from ts_format import layout
from ts_format.records.row import NotDue, Row
from ts_qa import dataset
from ts_qa.clusters import Clusters, request_key
from ts_qa.item import Item
from ts_qa.records import Prompt

SPACES = b" \t\r\n"


class Items:
    def __init__(self, pack: QaPack) -> None:
        self._pack = pack
        listed = pack.run.lines(layout.NOT_DUE, NotDue)
        self._not_due = {each.item_id: each for each in listed if each.pack_id == pack.id}
        ordered = [each for each in pack.attempts if each.counted and self._not_due]
        self._listed = {(it.item_id, it.cluster) for each in ordered for it in listed_by(pack.run, each)}
        """These set the order, so another cluster would bring an easy item forward."""
        self._clusters = Clusters()
        self._stated: dict[str, str | None] = {}
        """The cluster that each item's rows give it."""
        self._requests: Counter[bytes] = Counter()
        self._dropped: list[Item] = []
        self._misdescribed: list[str] = []

    def __len__(self) -> int:
        return len(self._stated)

    def see(self, item: Item, rows: Mapping[int, Row]) -> bool:
        """`rows` are the item's, by replicate. Returns whether the item counts."""
        settings, first = self._pack.settings, next(iter(rows.values()), None)
        self._listed.discard((item.id, item.cluster))
        if not first and (listed := self._not_due.pop(item.id, None)):
            # A stratum or a class that is still to come holds a look open.
            announced = self._pack.evaluation.checks.targets(item).get("label", {})
            labels = {name: {"target": label.target} for name, label in listed.label.items()}
            if (listed.stratum, listed.cluster, labels) != (item.stratum, item.cluster, announced):
                self._misdescribed.append(item.id)
            return False
        is_disguised = self._pack.locked.private and not self._pack.locked.publish_ids
        is_renamed = settings.id_column and item.id != dataset.label(item, settings.id_column)
        if item.id in self._stated or (is_renamed and not is_disguised):
            self._misdescribed.append(item.id)
            return False
        if not first:
            self._dropped.append(replace(item, fields={}, options=[]))
        self._stated[item.id] = first.cluster if first else item.cluster
        evaluation = self._pack.evaluation
        request = _request_key(evaluation.prompts.prompt(item), list(map(item.get, evaluation.body_columns)))
        self._requests[request] += 1
        self._clusters.add(
            item.id, dataset.label(item, settings.cluster_column) or item.cluster or "", request
        )
        return True

    def finish(self) -> None:
        unknown = {*self._not_due, *(item_id for item_id, _ in self._listed)}
        self._misdescribed = sorted({*self._misdescribed, *unknown})

    def findings(self, strangers: list[Row]) -> Found:
        """`strangers` are the rows that no item claimed."""
        pack, place = self._pack, f"{layout.INPUTS}/{self._pack.id}"
        if wrong := self._misdescribed:
            said = (
                f"The pinned data of {pack.id} does not describe {count(len(wrong), 'item')} as the run does"
            )
            yield contradiction("other_items", f"{said}, such as {wrong[0]!r}.", place)
        yield from self._unmatched([row for row in strangers if row.trace_ref or row.outcome or row.score])
        yield from self._repeats()

    def _unmatched(self, strangers: list[Row]) -> Found:
        """An earlier release read tables in its own way, so with no pinned rows this is only weighed."""
        pack = self._pack
        if self._dropped:
            said = f"{count(len(self._dropped), 'item')} that the plan of {pack.id} calls for had no row"
            said += f", such as {self._dropped[0].id!r}"
            if pack.locked.data:
                yield contradiction("items_dropped", f"{said}.", layout.ITEMS)
            else:
                added = [
                    msgspec.convert(
                        item.identity() | {"pack_id": pack.id, "replicate": n, "error": "lost"}, Row
                    )
                    for n in range(len(pack.locked.seeds))
                    for item in self._dropped
                ]
                said += ". Counting those as missing"
                yield Suspicion("items_dropped", said, layout.ITEMS, added=added, lowers=pack.id)
        if strangers:
            said = f"{count(len(strangers), 'row')} of {pack.id} had no item in the pinned data"
            said += f", such as {strangers[0].item_id!r}"
            if pack.locked.data:
                yield contradiction("other_items", f"{said}.", layout.ITEMS)
            else:
                rows = [(pack.id, row.replicate or 0, row.item_id) for row in strangers]
                yield Suspicion(
                    "other_items", f"{said}. Counting those as missing", None, rows, lowers=pack.id
                )

    def _repeats(self) -> Found:
        pack_id, copies = self._pack.id, len(self._stated) - len(self._requests)
        names = dict(zip(self._stated, self._clusters.names(), strict=True))
        groups = {(name, self._stated[each] or (each,)) for each, name in names.items() if name}
        said = f"In {pack_id}, {copies:,} of {count(len(self._stated), 'item')} repeat another's question"
        if len(groups) > len({name for name, _ in groups}):

            def clustered(row: Row) -> Row:
                is_ours = row.pack_id == pack_id and row.item_id in names
                return replace(row, cluster=names[row.item_id]) if is_ours else row

            said = said if copies else f"The rows of {pack_id} leave out the clusters that its data gives"
            yield Suspicion("repeated_questions", f"{said}. Counting each group as one", edit=clustered)
        elif copies:
            yield harmless("repeated_questions", f"{said}. The intervals allow for that.")


def _request_key(prompt: Prompt, more: list[object]) -> bytes:
    """Copies that differ only in spacing or capitals are copies too."""
    plain = [
        replace(m, text=m.text.encode().translate(None, SPACES).lower().decode()) for m in prompt.messages
    ]
    return request_key(replace(prompt, messages=plain), more)
