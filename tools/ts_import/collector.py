"""Gathers what the readers of all formats hand in, and makes rows of it.

Packs' names, and whether a log's value is an outcome or a score, are known only at the end. Until then
everything waits in a temporary file.
"""

import re
import tempfile
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import msgspec

from ts_core import cli, files
from ts_core.problems import Problem, Refusal, suggestion
from ts_format.records.manifest import Declaration
from ts_format.records.row import Row
from ts_format.row_rules import MAX_MAGNITUDE, Spellings, folded
from ts_import.keys import Keys
from ts_import.observations import Block, Observation, Said, Values, filled_by_row
from ts_import.source_file import SourceFile, Unusable

MAX_NAME_CHARACTERS = 80


@dataclass(eq=False)
class Pack:
    """One model on one task. `ids` are the names that it could go by, shortest first."""

    number: int
    ids: list[str]
    model: str | None
    id: str = ""
    all_apply: bool = False
    """Whether a name that an observation lacks is missing, rather than not applicable."""
    names: dict[str, None] = field(default_factory=dict)
    higher_is_better: dict[str, bool] = field(default_factory=dict)
    """Only where the log itself says so."""
    seen: defaultdict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """The items of each replicate."""
    incomplete_rows: int = 0
    spellings: defaultdict[str | None, Spellings] = field(default_factory=lambda: defaultdict(Spellings))
    """Of each stratum's values, and under None, of the names."""

    def count_items(self) -> int:
        return self.count_rows() if len(self.seen) == 1 else len(set[str]().union(*self.seen.values()))

    def count_rows(self) -> int:
        return sum(map(len, self.seen.values()))


@dataclass
class Origin:
    """A file that was read."""

    name: str
    tool: str
    version: str | None = None
    sha256: str = ""
    is_table: bool = False
    packs: list[Pack] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    summary_rows: list[int] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class Collector:
    def __init__(self, keys: Keys, declared: Mapping[str, Declaration] = {}, *, hashed: bool = False) -> None:
        self.keys, self.declared, self._hashed = keys, declared, hashed
        self.origins: list[Origin] = []
        self.by_path: dict[Path, Origin] = {}
        self.packs: list[Pack] = []
        self._ranged = {name for name, given in declared.items() if (given.min, given.max) != (None, None)}
        if both := self._ranged & keys.outcomes.keys():
            cli.misuse(f"{min(both)!r} is an outcome, which has no range; import it with --score")
        self.scores = set(keys.scores) | self._ranged
        renamed = {key: name for name, key in keys.scores.items() if name != key not in keys.outcomes}
        self.scores |= renamed.keys()
        self._renamed = {key: name for key, name in renamed.items() if key not in keys.scores}
        self._encode = msgspec.msgpack.Encoder().encode

    def __enter__(self) -> Self:
        self._spool = tempfile.TemporaryFile()
        self._waiting: list[tuple[int, Observation]] = []
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def read(self, file: SourceFile, tool: str, reader: Callable[[Origin], None]) -> Origin:
        """Calls `reader` once for each file, however many times that is named."""
        if not (origin := self.by_path.get(file.stored.resolve())):
            origin = Origin(file.name, tool, sha256=files.sha256_file(file.stored) if self._hashed else "")
            self.by_path[file.stored.resolve()] = origin
            self.origins.append(origin)
            reader(origin)
            # All that is kept is encoded now, so that text which cannot be written is blamed on its file.
            self._flush()
            self._encode(
                [origin.version, origin.left_out, [(pack.model, pack.names) for pack in origin.packs]]
            )
        return origin

    def new_pack(self, origin: Origin, task: str | None, model: str | None) -> Pack:
        spellings = [model.rstrip("/").rpartition("/")[2], model] if model else [None]
        ids = [".".join(slug(part) for part in (task, spelling) if part) for spelling in spellings]
        self.packs.append(pack := Pack(len(self.packs), ids, model))
        origin.packs.append(pack)
        return pack

    def add(self, pack: Pack, observation: Observation) -> None:
        item_id, seen = observation.labels.item_id, pack.seen[observation.replicate]
        if item_id in seen:
            raise Unusable(f"the item {item_id!r} appears twice")
        seen.add(item_id)
        for key, text in observation.labels.stratum.items():
            if clash := pack.spellings[key].clash(text, f"the item {item_id!r}"):
                raise Unusable(f"the item {item_id!r}: {key}: {clash}")
        for name, value in observation.values.items():
            if name not in pack.names:
                self._add_name(pack, name, observation)
            if value is not None:
                if value not in (0.0, 1.0):
                    self.scores.add(name)
                doubtful = self._ranged or abs(value) > MAX_MAGNITUDE
                if doubtful and (fault := self.out_of_range(self._row_name(name), value)):
                    raise Unusable(f"the item {item_id!r}: {name}: {fault}")
        self._waiting.append((pack.number, observation))
        if len(self._waiting) == 1000:
            self._flush()

    def _add_name(self, pack: Pack, name: str, observation: Observation) -> None:
        """An item that has a value under both spellings shows that both are meant."""
        place = f"the item {observation.labels.item_id!r}"
        clash = pack.spellings[None].clash(name, place)
        if clash and sum(folded(other) == folded(name) for other in observation.values) == 1:
            raise Unusable(f"{place}: the names {clash}")
        pack.names[name] = None

    def _row_name(self, name: str) -> str:
        return self._renamed.get(name, name)

    def out_of_range(self, name: str, value: float) -> str | None:
        if abs(value) > MAX_MAGNITUDE:
            return f"{value:g} is past the limit of {MAX_MAGNITUDE:g}"
        if given := self.declared.get(name):
            if given.min is not None and value < given.min:
                return f"{value:g} is below {given.min:g}, where its --range begins"
            if given.max is not None and value > given.max:
                return f"{value:g} is above {given.max:g}, where its --range ends"
        return None

    def add_block(self, block: Block) -> None:
        """Its reader has checked it, and has noted its items and names in their packs."""
        self._write(block)

    def _flush(self) -> None:
        if self._waiting:
            self._write(self._waiting)
            self._waiting.clear()

    def _write(self, batch: object) -> None:
        data = self._encode(batch)
        self._spool.write(len(data).to_bytes(8) + data)

    def finish(self) -> None:
        """Name the packs, once all are known."""
        self._flush()
        self.packs = [pack for pack in self.packs if pack.names]
        if not self.packs:
            raise Refusal(*map(nothing_in, self.origins))
        names = {name for pack in self.packs for name in pack.names}
        for name, key in self.keys.scores.items():
            if name not in names and key not in names:
                cli.misuse(f"--score {key}: no value has that name{suggestion(key, names)}")
        names = {*map(self._row_name, names), *self.keys.outcomes, *self.keys.classes}
        for name in sorted(self.declared.keys() - names):
            cli.misuse(f"no outcome or score is called {name!r}{suggestion(name, names)}")
        models = Counter(short for short, _ in {(pack.ids[0], pack.ids[-1]) for pack in self.packs})
        taken: set[str] = set()
        for pack in self.packs:
            pack.id = wanted = pack.ids[0] if models[pack.ids[0]] == 1 else pack.ids[-1]
            copy = 1
            while pack.id in taken:
                pack.id = f"{wanted}-{(copy := copy + 1)}"
            taken.add(pack.id)

    def declarations(self) -> list[Declaration]:
        """The user's, and else the direction that the logs of all packs with that name agree on."""
        directions = defaultdict(set)
        for pack in self.packs:
            for name in pack.names:
                directions[self._row_name(name)].add(pack.higher_is_better.get(name))
        declared = dict(self.declared)
        for name, stated in directions.items():
            given = declared.get(name, Declaration(name=name))
            if given.higher_is_better is None and stated in ({True}, {False}):
                declared[name] = msgspec.structs.replace(given, higher_is_better=stated.pop())
        return [declared[name] for name in sorted(declared)]

    def rows(self) -> Iterator[list[Row]]:
        return (rows for rows, _ in self.rows_with_texts())

    def rows_with_texts(self) -> Iterator[tuple[list[Row], Iterable[Said]]]:
        packs = {pack.number: pack for pack in self.packs}
        pack_ids = {number: pack.id for number, pack in packs.items()}
        decode = msgspec.msgpack.Decoder(Block | list[tuple[int, Observation]]).decode
        self._flush()
        self._spool.seek(0)
        while size := int.from_bytes(self._spool.read(8)):
            batch = decode(self._spool.read(size))
            if isinstance(batch, Block):
                yield batch.rows(pack_ids), filled_by_row(batch.said)
            else:
                kept = [(packs[number], observation) for number, observation in batch if number in packs]
                yield [self._row(*pair) for pair in kept], [observation.said for _, observation in kept]

    def _row(self, pack: Pack, observation: Observation) -> Row:
        outcome: dict[str, bool | None] = {}
        score: Values = {}
        values, labels = observation.values, observation.labels
        incomplete = False
        all_apply = pack.all_apply or {*values.values()} <= {None}
        for name in pack.names:
            if all_apply or name in values:
                value = values.get(name)
                incomplete = incomplete or value is None
                if name in self.scores:
                    score[self._row_name(name)] = value
                else:
                    outcome[name] = None if value is None else value == 1
        pack.incomplete_rows += incomplete
        # An error would also make missing the names that do not apply to this item.
        explained = (incomplete or observation.failed) and len(outcome) + len(score) == len(pack.names)
        return Row(
            item_id=labels.item_id,
            pack_id=pack.id,
            replicate=observation.replicate,
            stratum=labels.stratum,
            cluster=labels.cluster,
            outcome=outcome,
            score=score,
            cost=observation.cost,
            error=observation.error if explained else None,
        )


def slug(name: str) -> str:
    """Safe to type in a shell and after the colon of RUN:PACK_ID. Many scripts write vowels as marks."""
    kept = (
        letter
        if letter.isalnum() or letter in "_.+-\u200c\u200d" or unicodedata.category(letter)[0] == "M"
        else " "
        for letter in unicodedata.normalize("NFC", name)
    )
    return re.sub(" +", "-", "".join(kept)).strip("-")[:MAX_NAME_CHARACTERS] or "unnamed"


def id_prefix(task: str) -> str:
    """Goes before a bare number, which would pair the item with whichever has that place in another task."""
    return f"{slug(task)}/"


def nothing_in(origin: Origin) -> Problem:
    left_out = f"; it has only {', '.join(origin.left_out)}" if origin.left_out else ""
    return Problem("no_values", f"holds no per-item value{left_out}", origin.name)
