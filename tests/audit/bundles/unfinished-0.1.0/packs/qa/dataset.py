"""From rows to items. The whole data set is checked before the first request is paid for."""

import heapq
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import records
from common import Fatal, Json, as_text, digest, shorten
from records import Record
from settings import Settings

MAX_LABEL_CHARACTERS = 1000
FAULTS_SHOWN = 10


class Item(NamedTuple):
    id: str
    record: Record
    targets: list[str]
    stratum: dict[str, str]
    cluster: str | None

    def identity(self) -> Json:
        """A line of expected.jsonl, and the start of a row."""
        fields = {"item_id": self.id, "stratum": self.stratum, "cluster": self.cluster}
        return {name: value for name, value in fields.items() if value}


class Census:
    """What must be known across all rows. It keeps none of them, so a shard holds only its own."""

    def __init__(self, settings: Settings) -> None:
        self._explicit_ids = bool(settings.id_column)
        self._places: dict[str, str] = {}
        self._copies: Counter[str] = Counter()
        self._spellings: dict[tuple[str, str], tuple[str, str]] = {}
        self._unseen = [*settings.strata_columns, *filter(None, [settings.cluster_column])]
        self._columns = ""

    def admit(self, item: Item) -> Item:
        record = item.record
        self._columns = self._columns or record.columns()
        self._unseen = [column for column in self._unseen if record.get(column) in (None, "")]
        for key, value in item.stratum.items():
            loose = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
            spelling, place = self._spellings.setdefault((key, loose), (value, record.place))
            if spelling != value:
                raise record.fault(f"{key} is {value!r} here and {spelling!r} at {place}; spell it one way")
        if (place := self._places.setdefault(item.id, record.place)) == record.place:
            return item
        if self._explicit_ids:
            raise record.fault(f"the id {item.id!r} is also at {place}")
        self._copies[item.id] += 1
        return self.clustered(item)._replace(id=f"{item.id}-{self._copies[item.id] + 1}")

    def clustered(self, item: Item) -> Item:
        """Identical rows form a cluster, since a copy is no new evidence."""
        return item._replace(cluster=item.cluster or item.id) if item.id in self._copies else item

    def finish(self, name: str) -> None:
        if not self._places:
            raise Fatal(f"{name} has no rows")
        if self._unseen:
            raise Fatal(
                f"{name}: no row has a value for {self._unseen[0]!r}; the columns are: {self._columns}"
            )


def load(
    settings: Settings, columns: list[str], check: Callable[[Item], None], *, with_targets: bool
) -> list[Item]:
    """This unit's items. `check` sees every item of the data set. `columns` are those that templates use."""
    path = settings.data_set()
    mapped = [settings.id_column, settings.cluster_column, settings.target_column if with_targets else None]
    needed = dict.fromkeys([*columns, *settings.strata_columns, *filter(None, mapped)])
    census = Census(settings)

    def every_item() -> Iterator[Item]:
        faults: list[str] = []
        for record in records.read(path, list(needed)):
            try:
                item = census.admit(_item(record, settings, with_targets))
                check(item)
                yield item
            except Fatal as fault:
                faults.append(str(fault))
                if len(faults) == FAULTS_SHOWN:
                    break
        if faults:
            raise Fatal("\n".join(faults))

    items = _sample(every_item(), settings.max_items) if settings.max_items else every_item()
    share = list(islice(items, settings.shard, None, settings.shards))
    census.finish(path.name)
    return [census.clustered(item) for item in share]


def _sample(items: Iterable[Item], size: int) -> list[Item]:
    """Files are often sorted by label, so their first rows would be no sample."""
    return heapq.nsmallest(size, items, key=lambda item: digest(item.id))


def _item(record: Record, settings: Settings, with_targets: bool) -> Item:
    item_id = _label(record, settings.id_column) if settings.id_column else record.content_hash()
    if not item_id:
        raise record.fault(f"no id in {settings.id_column!r}; the row has: {record.columns()}")
    targets = []
    if with_targets:
        given = record.value(settings.target_column, "target_column")
        accepted = given if isinstance(given, list) else [given]
        targets = ["" if target is None else tidy(target) for target in accepted]
        if not targets or not all(targets):
            raise record.fault(f"the target in {settings.target_column!r} is empty")
    stratum = {column: value for column in settings.strata_columns if (value := _label(record, column))}
    cluster = _label(record, settings.cluster_column) if settings.cluster_column else None
    return Item(item_id, record, targets, stratum, cluster or None)


def tidy(value: object) -> str:
    return unicodedata.normalize("NFC", as_text(value).strip())


def _label(record: Record, column: str) -> str:
    """An id, a stratum or a cluster. Empty if the row has none."""
    value = record.get(column)
    if isinstance(value, list | dict):
        raise record.fault(f"{column!r} must hold one value, not {shorten(as_text(value), 60)}")
    label = "" if value is None else tidy(value)
    if records.NOT_TEXT.search(label):
        raise record.fault(f"{column!r} holds an escape that is no character")
    if len(label) > MAX_LABEL_CHARACTERS:
        raise record.fault(f"{column!r} is longer than the limit of {MAX_LABEL_CHARACTERS:,} characters")
    return label
