"""The pinned data set, and its items. docs/reference/qa-data.md gives the format."""

import heapq
import sys
import unicodedata
from collections.abc import Container, Iterator, Sequence
from functools import cached_property

import msgspec

from ts_format import parts
from ts_format.layout import PINNED_DATA
from ts_qa.inputs import Inputs
from ts_qa.item import Item, letter, unpacked
from ts_qa.settings import Settings
from ts_qa.values import Json, Mistake, as_text, digest, shorten

MAX_LABEL_CHARACTERS = 1000
MAX_OPTIONS = 1000


class Line(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """`row` stays as bytes until it is needed, since a shard skips most lines."""

    id: str
    cluster: str | None = None
    decimal_comma: bool = False
    row: msgspec.Raw


class DataSet:
    """Holds no rows: each call reads the file again."""

    def __init__(self, settings: Settings, inputs: Inputs) -> None:
        self._settings, self._inputs = settings, inputs
        if not inputs.exists(PINNED_DATA):
            raise Mistake(f"there is no input {PINNED_DATA}; ts-freeze makes it from the plan's data set")

    def every(self) -> Iterator[Item]:
        return (self._item(number, line) for number, line in self._lines())

    def share(self) -> Iterator[Item]:
        """This unit's items, in the file's order."""
        return self._items(self._chosen[0])

    def due(self) -> Iterator[Item]:
        """Those of them that are in the part which ts-run asked for."""
        return self._items(self._chosen[1])

    @cached_property
    def _chosen(self) -> tuple[Container[int], Container[int]]:
        """The lines of `share` and of `due`."""
        shard, shards, part = self._settings.shard, self._settings.shards, self._settings.part
        numbers: Sequence[int] = range(1, sys.maxsize)
        if size := self._settings.max_items:
            # Files are often sorted by label, so their first rows would be no sample.
            sample = heapq.nsmallest(size, ((digest(line.id), number) for number, line in self._lines()))
            numbers = [number for _, number in sample]
        if not part:
            own = set(numbers[shard::shards]) if size else numbers[shard::shards]
            return own, own
        listed = {number: (line.id, line.cluster) for number, line in self._lines()}
        numbers = numbers[: len(listed)]
        share, due = parts.of_shard(part, [listed[number] for number in numbers], shard, shards)
        return {numbers[place] for place in share}, {numbers[place] for place in due}

    def _items(self, numbers: Container[int]) -> Iterator[Item]:
        return (self._item(number, line) for number, line in self._lines() if number in numbers)

    def _lines(self) -> Iterator[tuple[int, Line]]:
        decode = msgspec.json.Decoder(Line).decode
        with self._inputs.open(PINNED_DATA) as file:
            for number, text in enumerate(file, 1):
                try:
                    yield number, decode(text)
                except (ValueError, RecursionError) as error:
                    raise Mistake(f"{PINNED_DATA}:{number}: {error}") from None

    def _item(self, number: int, line: Line) -> Item:
        place = f"{PINNED_DATA}:{number}"
        try:
            fields = _ROW.decode(line.row)
        except (ValueError, RecursionError) as error:
            raise Mistake(f"{place}: {error}") from None
        bare = Item(line.id, fields, place, cluster=line.cluster, decimal_comma=line.decimal_comma)
        return completed(bare, self._settings)


_ROW = msgspec.json.Decoder(Json)


def own_columns(settings: Settings) -> list[str]:
    """The columns that make an item, whatever is asked about it."""
    labels = [settings.id_column, settings.cluster_column]
    choices = settings.choices_column
    return [
        *filter(None, labels),
        *settings.strata_columns,
        *([choices] if isinstance(choices, str) else choices or []),
    ]


def completed(item: Item, settings: Settings) -> Item:
    """The item, with the stratum and the options that its fields give."""
    if not settings.strata_columns and not settings.choices_column:
        return item
    stratum = {column: value for column in settings.strata_columns if (value := label(item, column))}
    options = _options(item, settings.choices_column) if settings.choices_column else []
    return msgspec.structs.replace(item, stratum=stratum, options=options)


def label(item: Item, column: str | None) -> str:
    """An id, a stratum or a cluster. Empty if the row has none."""
    if not column or (value := item.get(column)) is None:
        return ""
    if isinstance(value, list | dict):
        raise item.mistake(f"{column!r} must hold one value, not {shorten(as_text(value), 60)}")
    text = unicodedata.normalize("NFC", as_text(value).strip())
    if "\0" in text:
        raise item.mistake(f"{column!r} holds an escape that is no character")
    if len(text) > MAX_LABEL_CHARACTERS:
        raise item.mistake(f"{column!r} is longer than the limit of {MAX_LABEL_CHARACTERS:,} characters")
    return text


def _options(item: Item, source: str | list[str]) -> list[str]:
    if isinstance(source, str):
        cells = unpacked(item.value(source, "choices_column"))
        if isinstance(cells, dict) and sorted(cells) == sorted(map(letter, range(len(cells)))):
            cells = [cells[letter(index)] for index in range(len(cells))]
        if not isinstance(cells, list) or any(isinstance(cell, list | dict) for cell in cells):
            found = shorten(as_text(cells), 60)
            raise item.mistake(f'{source!r} must hold a list of texts, such as ["yes", "no"], not {found}')
    else:
        cells = [item.get(column) for column in source]
    options = ["" if cell is None else as_text(cell).strip() for cell in cells]
    while options and not options[-1]:
        options.pop()
    if "" in options:
        raise item.mistake(f"option {letter(options.index(''))} is empty, and a later one is not")
    if not 2 <= len(options) <= MAX_OPTIONS:
        raise item.mistake(f"a row needs 2 to {MAX_OPTIONS:,} options, and this has {len(options):,}")
    return options
