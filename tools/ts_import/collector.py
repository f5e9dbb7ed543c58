"""What the readers of all formats hand in, and the rows that it becomes.

Whether a name is an outcome or a score is known only at the end, so observations wait in a temporary file.
"""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Self

import msgspec

from ts_core import cli
from ts_core.problems import Problem, Refusal, suggestion
from ts_format.records.row import Row
from ts_import.keys import Keys

MAX_NAME_CHARACTERS = 80

Values = dict[str, float | None]


class Unusable(Exception):
    """A fault of the file being read. Whoever opened the file adds its name."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Labels(msgspec.Struct, array_like=True, gc=False):
    item_id: str
    stratum: dict[str, str] = {}
    cluster: str | None = None


class Observation(msgspec.Struct, array_like=True, gc=False):
    """None is a missing value, and with no values at all each one is.

    `error` is always in our own words. The row gets it if a value is missing, or if the attempt `failed`.
    """

    labels: Labels
    replicate: int
    values: Values
    cost: dict[str, float] = {}
    error: str | None = None
    confidence: float | None = None
    failed: bool = False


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
    seen: set[tuple[str, int]] = field(default_factory=set)
    incomplete_rows: int = 0


@dataclass
class Origin:
    """A file that was read."""

    name: str
    tool: str
    version: str | None = None
    sha256: str = ""
    packs: list[Pack] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class Collector:
    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self.origins: list[Origin] = []
        self.packs: list[Pack] = []
        self.scores = set(keys.scores)
        self._renamed = {key: name for name, key in keys.scores.items() if key not in keys.outcomes}
        self._encode = msgspec.msgpack.Encoder().encode

    def __enter__(self) -> Self:
        self._spool = tempfile.TemporaryFile()
        self._waiting: list[tuple[int, Observation]] = []
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def new_pack(self, origin: Origin, task: str | None, model: str | None) -> Pack:
        spellings = [model.rstrip("/").rpartition("/")[2], model] if model else [None]
        ids = [".".join(slug(part) for part in (task, spelling) if part) for spelling in spellings]
        self.packs.append(pack := Pack(len(self.packs), ids, model))
        origin.packs.append(pack)
        return pack

    def add(self, pack: Pack, observation: Observation) -> None:
        key = observation.labels.item_id, observation.replicate
        if key in pack.seen:
            raise Unusable(f"the item {key[0]!r} appears twice")
        pack.seen.add(key)
        for name, value in observation.values.items():
            pack.names[name] = None
            if value not in (0, 1, None):
                self.scores.add(name)
        self._waiting.append((pack.number, observation))
        if len(self._waiting) == 1000:
            self._flush()

    def end_source(self, origin: Origin) -> None:
        """Encodes all that is kept of it, so that text which cannot be written is blamed on its file."""
        self._flush()
        self._encode([origin.version, origin.left_out, [(pack.model, pack.names) for pack in origin.packs]])

    def _flush(self) -> None:
        batch = self._encode(self._waiting)
        self._spool.write(len(batch).to_bytes(8) + batch)
        self._waiting.clear()

    def finish(self) -> None:
        """Name the packs, once all are known."""
        self.packs = [pack for pack in self.packs if pack.names]
        if not self.packs:
            raise Refusal(*map(nothing_in, self.origins))
        names = {name for pack in self.packs for name in pack.names}
        for name, key in self.keys.scores.items():
            if name not in names and key not in names:
                cli.misuse(f"--score {key}: no value has that name{suggestion(key, names)}")
        models = Counter(short for short, _ in {(pack.ids[0], pack.ids[-1]) for pack in self.packs})
        taken: set[str] = set()
        for pack in self.packs:
            pack.id = wanted = pack.ids[0] if models[pack.ids[0]] == 1 else pack.ids[-1]
            copy = 1
            while pack.id in taken:
                pack.id = f"{wanted}-{(copy := copy + 1)}"
            taken.add(pack.id)

    def rows(self) -> Iterator[list[Row]]:
        packs = {pack.number: pack for pack in self.packs}
        decode = msgspec.msgpack.Decoder(list[tuple[int, Observation]]).decode
        self._spool.seek(0)
        while size := int.from_bytes(self._spool.read(8)):
            batch = decode(self._spool.read(size))
            yield [self._row(packs[number], observation) for number, observation in batch if number in packs]

    def _row(self, pack: Pack, observation: Observation) -> Row:
        outcome: dict[str, bool | None] = {}
        score: Values = {}
        values, labels = observation.values, observation.labels
        incomplete = False
        all_apply = pack.all_apply or all(value is None for value in values.values())
        for name in pack.names:
            if all_apply or name in values:
                value = values.get(name)
                incomplete = incomplete or value is None
                if name in self.scores or name in self._renamed:
                    score[name if name in self.keys.scores else self._renamed.get(name, name)] = value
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
            confidence=observation.confidence,
            cost=observation.cost,
            error=observation.error if explained else None,
        )


def slug(name: str) -> str:
    """Safe to type in a shell and after the colon of RUN:PACK_ID."""
    return re.sub(r"[^\w.+-]+", "-", name).strip("-")[:MAX_NAME_CHARACTERS] or "unnamed"


def positional_id(task: str, position: int | str) -> str:
    """A bare number would pair the item with whichever has that place in another task."""
    return f"{slug(task)}/{position}"


def nothing_in(origin: Origin) -> Problem:
    left_out = f"; it has only {', '.join(origin.left_out)}" if origin.left_out else ""
    return Problem("no_values", f"holds no per-item value{left_out}", origin.name)
